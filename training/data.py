"""The labelled imagery that the bundled models are trained, tuned and scored on."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from examples.drawing import Drawing
from geodetect.learning.data.images import LabelledImage, read_coco, split_by_site

NAMES = {"tpp": ("tpp", "cooling_tower", "chimney", "coal_yard"), "aircraft": ("aircraft",), "land": ()}
VALIDATION_SHARE = {"tpp": 0.16, "aircraft": 0.12, "land": 0.2}
FIRST_DRAWN_SEED = 1_000_000  # the demo and the tests draw from smaller seeds
TERMS = (
    "For research and non-commercial use only: trained on imagery that is licensed for non-commercial use "
    "(CC BY-NC-SA 4.0), for research only, or under no stated terms."
    " For other uses, make your own with `geodetect train --from imagenet`."
)


def read_split(data: Path, target: str, split: str, finest_gsd_m: float = 0.0) -> list[LabelledImage]:
    """`split` is "train", "validation" (held out of the training file by site), "both" or "test"."""
    if split == "test":
        return read_coco(data / target / "test.json", NAMES[target], finest_gsd_m)
    images = read_coco(data / target / "train.json", NAMES[target], finest_gsd_m)
    training, validation = split_by_site(images, VALIDATION_SHARE[target])
    return {"train": training, "validation": validation, "both": images}[split]


def as_image(drawing: Drawing, names: Sequence[str]) -> LabelledImage:
    labels = np.array([names.index(label) for label in drawing.labels], np.int64)
    return LabelledImage(drawing.rgb, drawing.gsd_m, drawing.boxes_px.astype(np.float32), labels, "drawn", "drawn")


def add_data_option(parser: argparse.ArgumentParser) -> None:
    default = os.environ.get("GEODETECT_DATA")
    parser.add_argument("--data", type=Path, default=default, required=not default, help="default: $GEODETECT_DATA")
