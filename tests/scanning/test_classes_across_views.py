"""Two windows or scenes may give one object different classes, or boxes that differ more than a model's duplicates."""

from dataclasses import replace

import numpy as np
import pytest

import geodetect
from tests.inventories.scenes import scene
from tests.scanning.shapes import ShapeDetector


class Wavering(ShapeDetector):
    """What lies in the left half of a window is another class, or has a box that is longer by a half."""

    def __init__(self, changes):
        super().__init__(labels=("tank", "silo"), part_labels=(), duplicate_iou=0.7, duplicate_cover=1.0)
        self.changes = changes

    def detect_one(self, window):
        found = super().detect_one(window)
        is_left = found.boxes_px[:, 0] < window.valid.shape[1] / 2
        if self.changes == "class":
            return replace(found, labels=is_left.astype(np.int64))
        return replace(found, boxes_px=found.boxes_px + np.outer(is_left, [0, 0, 0, 20]).astype(np.float32))


@pytest.mark.parametrize("changes", ["class", "box"])
def test_an_object_in_two_windows_stands_once(tmp_path, changes):
    path = scene(tmp_path / "a.tif", [(830, 100, 870, 140)], (0, 0, 1700, 300))
    assert len(geodetect.scan(path, model=Wavering(changes))) == 1


@pytest.mark.parametrize("changes", ["class", "box"])
def test_an_object_in_two_scenes_stands_once(tmp_path, changes):
    paths = [scene(tmp_path / f"{left}.tif", [(280, 100, 320, 140)], (left, 0, left + 400, 300)) for left in (0, 200)]
    assert geodetect.inventory(paths, model=Wavering(changes)).detections["sightings"].tolist() == [2]
