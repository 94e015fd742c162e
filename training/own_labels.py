"""What `geodetect train` achieves in some minutes, scored through `geodetect.scan` on sites that it was not given.

adapt: a model trained `--without` an aircraft source gets a few of its scenes.
towers: cooling towers and coal yards as two new classes, from ImageNet.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import geodetect
from examples.draw_scenes import write_geotiff
from geodetect import metrics
from geodetect.geometry import boxes
from geodetect.learning.calibration import overlaps_in
from geodetect.learning.data.images import IGNORED, LabelledImage
from geodetect.models.detector import Detector
from geodetect.models.loading import load_detector
from training.accuracy import ap50_interval
from training.data import NAMES, add_data_option, read_split
from training.scanned import TOP_LEFT, print_table

APART_M = 5000
PART_CLASSES = ("coal_yard", "cooling_tower")  # in the order that a model sorts its labels in


def as_users_files(images: Sequence[LabelledImage], names: Sequence[str], folder: Path) -> tuple[list[Path], Path]:
    """GeoTIFFs, and their labels as COCO JSON. Images of one site lie on the same ground."""
    scenes, annotations, sites = [], [], sorted({image.site for image in images})
    for number, image in enumerate(images):
        row, column = divmod(sites.index(image.site), 16)
        corner = (TOP_LEFT[0] + APART_M * column, TOP_LEFT[1] - APART_M * row)
        scenes.append(write_geotiff(folder / f"{number}.tif", image.rgb, image.gsd_m, corner))
        for index, (box, kind) in enumerate(zip(image.boxes_px, image.labels, strict=True)):
            bbox = [*box[:2].tolist(), *boxes.sizes(box).tolist()]
            annotations.append(
                {
                    "image_id": number,
                    "category_id": image.class_of(index),
                    "bbox": bbox,
                    "iscrowd": int(kind == IGNORED),
                }
            )
    listed = [{"id": number, "file_name": scene.name} for number, scene in enumerate(scenes)]
    categories = [{"id": number, "name": name} for number, name in enumerate(names)]
    coco = {"images": listed, "annotations": annotations, "categories": categories}
    (labels := folder / "labels.json").write_text(json.dumps(coco))
    return scenes, labels


def parts_as_classes(images: Sequence[LabelledImage]) -> list[LabelledImage]:
    numbers = [NAMES["tpp"].index(name) for name in PART_CLASSES]
    chosen = []
    for image in (image for image in images if image.parts_labelled):
        rows = np.isin(image.labels, [*numbers, IGNORED])
        classes = (image.labels[rows, None] == numbers).argmax(axis=1)
        chosen.append(
            replace(image, boxes_px=image.boxes_px[rows], labels=image.labels[rows].clip(max=0), classes=classes)
        )
    return chosen


def scored(title: str, model: Path, images: Sequence[LabelledImage]) -> list[list[object]]:
    """A row for each of the model's labels."""
    detector = load_detector(None, model)
    names, scans = detector.card.labels, [_scanned(image, detector) for image in images]
    rows: list[list[object]] = []
    for number, name in enumerate(names):
        overlaps = [
            overlaps_in(
                image.with_a_label_for_each_class(len(names)), boxes_px[labels == name], scores[labels == name], number
            )
            for image, (boxes_px, scores, labels) in zip(images, scans, strict=True)
        ]
        measured = metrics.summary(metrics.Overlaps.joined(overlaps))
        rows.append(
            [title, name, measured["truths"], measured["ap50"], ap50_interval(images, overlaps), measured["map"]]
        )
    return rows


def _scanned(image: LabelledImage, detector: Detector) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Boxes in the image's pixels, scores and labels."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_geotiff(Path(folder) / "image.tif", image.rgb, image.gsd_m, TOP_LEFT)
        found = geodetect.scan(path, model=detector, min_score=0)
    west, south, east, north = ((found.bounds.to_numpy() - TOP_LEFT * 2) / image.gsd_m).T
    return np.column_stack([west, -north, east, -south]), found["score"].to_numpy(), found["label"].to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=["adapt", "towers"])
    parser.add_argument("--model", type=Path, help="adapt: the model that has not seen the source")
    parser.add_argument("--source", default="gdit")
    parser.add_argument("--scenes", type=int, default=12, help="adapt: how many it is given")
    parser.add_argument("--minutes", type=float, default=10)
    add_data_option(parser)
    given = parser.parse_args()
    target = "aircraft" if given.trial == "adapt" else "tpp"
    training, *others = (read_split(given.data, target, split) for split in ("train", "validation", "test"))
    unseen = [image for split in others for image in split]
    if given.trial == "adapt":
        training, unseen = ([p for p in images if p.source == given.source] for images in (training, unseen))
        training = [training[index] for index in np.random.default_rng(0).permutation(len(training))[: given.scenes]]
        names: Sequence[str] = ["aircraft"]
        start, rows = given.model, scored("before", given.model, unseen)
    else:
        training, unseen = parts_as_classes(training), parts_as_classes(unseen)
        names, start, rows = PART_CLASSES, "imagenet", []
    print(f"{len(training)} scenes, with {sum(len(image.targets_px) for image in training)} labels", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        scenes, labels = as_users_files(training, names, Path(folder))
        geodetect.train(scenes, labels, model := Path(folder) / "own.safetensors", start=start, minutes=given.minutes)
        print_table(["model", "label", "objects", "ap50", "90% interval", "map"], rows + scored("after", model, unseen))


if __name__ == "__main__":
    main()
