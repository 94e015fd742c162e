"""A model's errors at its default threshold, counted by kind, and drawn on their images for a look."""

import argparse
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from geodetect.geometry import boxes
from geodetect.learning.data.images import IGNORED, LabelledImage
from geodetect.models.loading import TARGETS, load_detector
from training.data import add_data_option, read_split
from training.scanned import print_table, scan_image

FOUND = "found"
GREEN, RED = (0, 255, 0), (255, 0, 0)


def outcomes(image: LabelledImage, found_px: np.ndarray, scores: np.ndarray, threshold: float) -> list[str]:
    """What became of each true object, then the kind of each find that answers to none."""
    ious, shown = boxes.iou(image.targets_px[:, None], found_px), scores >= threshold
    kinds, spare = [], shown.copy()
    for true_px, own in zip(image.targets_px, ious, strict=True):
        if not (own * spare > 0.1).any():
            kinds.append("missed, but a near miss" if (own * ~shown > 0.1).any() else "missed")
            continue
        spare[best := (own * spare).argmax()] = False
        is_smaller = boxes.sizes(found_px[best]).prod() < boxes.sizes(true_px).prod()
        kinds.append(FOUND if own[best] >= 0.5 else "boxed too small" if is_smaller else "boxed too large")
    for box_px in found_px[spare]:
        if not (boxes.share_inside(box_px, image.boxes_px[image.labels == IGNORED]) > 0.5).any():
            on_object = (boxes.share_inside(box_px, image.targets_px) > 0.3).any()
            kinds.append("false, on a true object" if on_object else "false, elsewhere")
    return kinds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path, help="gets each image that has an error: truth in green, finds in red")
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    parser.add_argument("--model", help="default: the bundled one")
    add_data_option(parser)
    given = parser.parse_args()
    detector, counts = load_detector(given.target, given.model), Counter[str]()
    given.folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(read_split(given.data, given.target, given.split)):
        found_px, scores = scan_image(image, detector)
        counts.update(kinds := outcomes(image, found_px, scores, detector.card.threshold))
        if set(kinds) - {FOUND}:
            rgb = image.rgb.copy()
            for boxes_px, colour in ((image.targets_px, GREEN), (found_px[scores >= detector.card.threshold], RED)):
                for box in boxes_px.round().astype(int).tolist():
                    cv2.rectangle(rgb, box[:2], box[2:], colour, 2)
            cv2.imwrite(str(given.folder / f"{image.source}-{number}.jpg"), rgb[..., ::-1])
    print_table(["outcome", "count"], counts.most_common())


if __name__ == "__main__":
    main()
