"""What `geodetect train` achieves in ten minutes, scored through `geodetect.scan` on sites that it was not given.

adapt: a model trained `--without` an aircraft source gets a few of its scenes.
towers: a new target, from ImageNet.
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
from geodetect.learning.data.images import IGNORED, LabelledImage
from geodetect.models.loading import load_detector
from training.accuracy import ap50_interval
from training.data import NAMES, add_data_option, read_split
from training.scanned import TOP_LEFT, print_table, scanned_overlaps

APART_M = 5000


def as_users_files(images: Sequence[LabelledImage], label: str, folder: Path) -> tuple[list[Path], Path]:
    """GeoTIFFs, and their labels as COCO JSON. Images of one site lie on the same ground."""
    scenes, annotations, sites = [], [], sorted({image.site for image in images})
    for number, image in enumerate(images):
        row, column = divmod(sites.index(image.site), 16)
        corner = (TOP_LEFT[0] + APART_M * column, TOP_LEFT[1] - APART_M * row)
        scenes.append(write_geotiff(folder / f"{number}.tif", image.rgb, image.gsd_m, corner))
        for box, kind in zip(image.boxes_px, image.labels, strict=True):
            bbox = [*box[:2].tolist(), *boxes.sizes(box).tolist()]
            annotations.append({"image_id": number, "category_id": 1, "bbox": bbox, "iscrowd": int(kind == IGNORED)})
    listed = [{"id": number, "file_name": scene.name} for number, scene in enumerate(scenes)]
    coco = {"images": listed, "annotations": annotations, "categories": [{"id": 1, "name": label}]}
    (labels := folder / "labels.json").write_text(json.dumps(coco))
    return scenes, labels


def towers_only(images: Sequence[LabelledImage]) -> list[LabelledImage]:
    chosen = []
    for image in images:
        rows = np.isin(image.labels, [NAMES["tpp"].index("cooling_tower"), IGNORED])
        if image.parts_labelled:
            chosen.append(replace(image, boxes_px=image.boxes_px[rows], labels=image.labels[rows].clip(max=0)))
    return chosen


def scored(name: str, model: Path, images: Sequence[LabelledImage]) -> list[object]:
    overlaps = scanned_overlaps(images, load_detector(None, model))
    measured = metrics.summary(metrics.Overlaps.joined(overlaps))
    return [name, measured["truths"], measured["ap50"], ap50_interval(images, overlaps), measured["map"]]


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
        label, start, rows = "aircraft", given.model, [scored("before", given.model, unseen)]
    else:
        training, unseen = towers_only(training), towers_only(unseen)
        label, start, rows = "cooling_tower", "imagenet", []
    print(f"{len(training)} scenes, with {sum(len(image.targets_px) for image in training)} labels", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        scenes, labels = as_users_files(training, label, Path(folder))
        geodetect.train(scenes, labels, model := Path(folder) / "own.safetensors", start=start, minutes=given.minutes)
        print_table(["model", "objects", "ap50", "90% interval", "map"], [*rows, scored("after", model, unseen)])


if __name__ == "__main__":
    main()
