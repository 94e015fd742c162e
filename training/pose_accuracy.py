"""Measures the aircraft's headings and sizes through `geodetect.scan`, against labels that the network had no part in.

Headings are compared with those of mirror symmetry, which are themselves sometimes wrong: look at the contact sheet.
Sizes are read from a scene that has been turned, so that the box gives nothing away.
"""

import argparse
from dataclasses import replace

import cv2
import numpy as np
import pandas

from geodetect.geometry import boxes
from geodetect.learning.augment.augmenter import moved
from geodetect.learning.data.images import LabelledImage
from geodetect.models.crops import warped
from geodetect.models.detector import Detector
from geodetect.models.loading import load_detector
from training import poses
from training.data import add_data_option, read_split
from training.scanned import boxes_in, print_table, scanned

TURN_DEG = 37
LEAST_M = 20
FIELDS = ["heading_deg", "length_m", "span_m"]


def turned(image: LabelledImage) -> LabelledImage:
    """Clockwise, on a canvas that holds all of it."""
    cos, sin = np.cos(np.radians(TURN_DEG)), np.sin(np.radians(TURN_DEG))
    linear, side = np.array([[cos, -sin], [sin, cos]]), int(np.hypot(*image.size_px))
    shift = side / 2 - linear @ image.size_px / 2
    return replace(image, rgb=warped(image.rgb, linear, shift, side), boxes_px=moved(image.boxes_px, linear, shift))


def measured(image: LabelledImage, detector: Detector) -> pandas.DataFrame:
    """A row for each labelled box: whether it was found, and the fields of its find."""
    found = scanned(image, detector, min_score=None).reset_index(drop=True)
    ious = np.pad(boxes.iou(image.boxes_px[:, None], boxes_in(found, image)), ((0, 0), (0, 1)), constant_values=0.4)
    best = ious.argmax(axis=1)
    return found[FIELDS].astype(float).reindex(best).reset_index(drop=True).assign(is_found=best < len(found))


def degrees_apart(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.abs((first - second + 180) % 360 - 180)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    parser.add_argument("--model", help="default: the bundled one")
    parser.add_argument("--sheet", default="headings.png", help="where to draw aircraft with their noses turned up")
    add_data_option(parser)
    given = parser.parse_args()
    detector = load_detector("aircraft", given.model)
    images = [image for image in read_split(given.data, "aircraft", given.split) if len(image.targets_px)]
    tables, as_measured = [], []
    for image in poses.labelled_by_symmetry(images):
        upright, longer_m = measured(image, detector), boxes.sizes(image.boxes_px).max(axis=1) * image.gsd_m
        heading, length, span = np.asarray(image.poses).T
        labels = {"true_heading": np.degrees(heading), "true_length": length * longer_m, "true_span": span * longer_m}
        counts = (image.labels == 0) & (longer_m > LEAST_M) & upright["is_found"]
        tables.append(upright.join(measured(turned(image), detector).add_prefix("turned_")).assign(**labels)[counts])
        as_measured.append(poses.with_headings(image, np.radians(upright["heading_deg"].where(counts)).to_numpy()))
    cv2.imwrite(given.sheet, poses.contact_sheet(as_measured)[..., ::-1])

    table = pandas.concat(tables)
    labelled, twice = table.dropna(subset="true_heading"), table[table["turned_is_found"]]
    sized = twice.dropna(subset=["true_length", "turned_length_m"])
    near_label = degrees_apart(labelled["heading_deg"], labelled["true_heading"]) <= 10
    follows_turn = degrees_apart(twice["turned_heading_deg"], twice["heading_deg"] + TURN_DEG) <= 10
    rows = [
        ["has a heading", len(table), table["heading_deg"].notna().mean()],
        ["within 10 degrees of the label", len(labelled), near_label.mean()],
        ["follows the turn within 10 degrees", len(twice), follows_turn.mean()],
    ]
    for name in ("length", "span"):
        errors = (sized[f"turned_{name}_m"] / sized[f"true_{name}"] - 1).abs()
        rows.append([f"median error of {name}", len(sized), errors.median()])
    print_table([f"found aircraft over {LEAST_M} m", "aircraft", "share"], rows)


if __name__ == "__main__":
    main()
