"""Labelled images, read from COCO files and cut into training and validation sets by site."""

import json
import zlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from geodetect.models.detector import Window

IGNORED = -1  # the label of a region that training and scoring ignore


@dataclass(frozen=True, eq=False)
class LabelledImage:
    rgb: np.ndarray  # (height, width, 3) uint8
    gsd_m: float
    boxes_px: np.ndarray  # (n, 4)
    labels: np.ndarray  # (n,) 0 is the target, 1 and up its parts, or IGNORED
    source: str = ""
    site: str = ""
    parts_labelled: bool = True
    valid: np.ndarray | None = None  # (height, width) bool, where some ground has no imagery or is ignored
    hard_negatives_px: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # finds that a user rejected
    kind: str = ""  # of scene, such as "desert", where the data say
    # (n, 3): the nose's heading in radians clockwise from up, and length and span as shares of the box's longer side.
    poses: np.ndarray | None = None  # NaN where one is not known
    classes: np.ndarray | None = None  # (n,) which of several labels each target has

    @property
    def size_px(self) -> np.ndarray:
        return np.array(self.rgb.shape[1::-1])

    @property
    def targets_px(self) -> np.ndarray:
        return self.boxes_px[self.labels == 0]

    def at(self, gsd_m: float) -> Self:
        """The same image at another resolution."""
        factor = self.gsd_m / gsd_m
        method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
        rgb = cv2.resize(self.rgb, None, fx=factor, fy=factor, interpolation=method)
        valid = self.valid
        if valid is not None:
            valid = cv2.resize(valid.view(np.uint8), rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
        scaled = {"boxes_px": self.boxes_px * factor, "hard_negatives_px": self.hard_negatives_px * factor}
        return replace(self, rgb=rgb, gsd_m=gsd_m, valid=valid, **scaled)

    def window(self, gsd_m: float) -> Window:
        """The whole image, as a detector that works at `gsd_m` takes it."""
        image = self.at(gsd_m)
        return Window.all_valid(image.rgb) if image.valid is None else Window(image.rgb, image.valid)

    def class_of(self, row: int) -> int:
        return 0 if self.classes is None else int(self.classes[row])

    def with_a_label_for_each_class(self, count: int) -> Self:
        """Its `labels` index `Card.trained_labels`, as scoring needs."""
        if self.classes is None:
            return self
        labels = np.select([self.labels == 0, self.labels > 0], [self.classes, self.labels + count - 1], IGNORED)
        return replace(self, labels=labels, classes=None)

    def only(self, row: int) -> Self:
        """The image with one of its boxes."""
        return replace(self, boxes_px=self.boxes_px[[row]], labels=self.labels[[row]], poses=None, classes=None)

    def as_background(self) -> Self:
        """The image without its labels, as a negative for another target."""
        return replace(self, boxes_px=self.boxes_px[:0], labels=self.labels[:0], poses=None, classes=None)


def read_coco(path: Path, names: Sequence[str], finest_gsd_m: float = 0.0) -> list[LabelledImage]:
    """Read a COCO file whose images carry `gsd`, `source` and `site`. Finer images are shrunk, to save memory."""
    coco = json.loads(path.read_bytes())
    label_of = {category["id"]: names.index(category["name"]) for category in coco["categories"]}
    annotations = defaultdict(list)
    for annotation in coco["annotations"]:
        annotations[annotation["image_id"]].append(annotation)

    def read(listed: dict[str, Any]) -> LabelledImage:
        rows = annotations[listed["id"]]
        boxes = np.array([row["bbox"] for row in rows], np.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        labels = np.array([IGNORED if row.get("iscrowd") else label_of[row["category_id"]] for row in rows], np.int64)
        rgb = cv2.imdecode(np.fromfile(path.parent / listed["file_name"], np.uint8), cv2.IMREAD_COLOR_RGB)
        if rgb is None:
            raise ValueError(f"{listed['file_name']} in {path} is not an image")
        about = {name: listed[name] for name in ("source", "site", "parts_labelled", "kind") if name in listed}
        image = LabelledImage(rgb, listed["gsd"], boxes, labels, **about)
        return image.at(finest_gsd_m) if image.gsd_m < finest_gsd_m else image

    with ThreadPoolExecutor() as pool:
        return list(pool.map(read, coco["images"]))


def split_by_site(
    images: Sequence[LabelledImage], share: float, fold: int = 0
) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """Return training and validation images: the `fold`th `share` of each source's sites is held out."""
    sites = defaultdict(set)
    for image in images:
        sites[image.source].add(image.site)
    held_out: set[str] = set()
    for names in sites.values():
        shuffled, count = sorted(names, key=lambda site: zlib.crc32(site.encode())), share * len(names)
        held_out.update(shuffled[round(fold * count) : round((fold + 1) * count)])
    return [p for p in images if p.site not in held_out], [p for p in images if p.site in held_out]
