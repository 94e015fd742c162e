"""Detections on the working grid, each with the window that it was seen in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from geodetect.geometry import boxes
from geodetect.models.detector import Detections
from geodetect.raster.levels import Span

_LEAST_VALID_SHARE = 0.5
_TOUCH_PX = 1.5
_ROW = np.dtype(
    [("box", "<f8", 4), ("score", "<f8"), ("label", "<i8"), ("clipped", "?"), ("window", "<f8", 4), ("pose", "<f8", 3)]
)


@dataclass(frozen=True)
class GridDetections:
    table: np.ndarray  # (n,) records of `_ROW`

    @property
    def boxes_px(self) -> np.ndarray:
        return self.table["box"]

    @property
    def centres_px(self) -> np.ndarray:
        return boxes.centres(self.boxes_px)

    @property
    def scores(self) -> np.ndarray:
        return self.table["score"]

    @property
    def labels(self) -> np.ndarray:
        return self.table["label"]

    @property
    def clipped(self) -> np.ndarray:
        return self.table["clipped"]

    @property
    def windows_px(self) -> np.ndarray:
        return self.table["window"]

    @property
    def poses(self) -> np.ndarray:
        """As in `Detections`; NaN where the model gives none."""
        return self.table["pose"]

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.table[rows])

    @classmethod
    def of(
        cls,
        boxes_px: np.ndarray,
        scores: np.ndarray,
        labels: np.ndarray,
        clipped: np.ndarray,
        window: Span,
        poses: np.ndarray | None = None,
    ) -> Self:
        table = np.zeros(len(scores), _ROW)
        columns = (boxes_px, scores, labels, clipped, window, np.nan if poses is None else poses)
        for name, values in zip(_ROW.names or (), columns, strict=True):
            table[name] = values
        return cls(table)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(np.frombuffer(data, _ROW))

    def to_bytes(self) -> bytes:
        return self.table.tobytes()

    @classmethod
    def joined(cls, pieces: Sequence[Self] = ()) -> Self:
        return cls(np.concatenate([np.zeros(0, _ROW), *(piece.table for piece in pieces)]))


def on_the_ground(
    detections: Detections, valid: np.ndarray, window: Span, extent_px: tuple[float, ...]
) -> GridDetections:
    """Move a window's detections to the grid, clip them to the imagery, and drop those that lie mostly off it."""
    corner = np.array(window[:2] * 2)
    boxes_px = detections.boxes_px.astype(np.float64) + corner
    low, high = np.array(extent_px[:2] * 2), np.array(extent_px[2:] * 2)
    clipped = ((boxes_px < low + _TOUCH_PX) | (boxes_px > high - _TOUCH_PX)).any(axis=1)
    boxes_px = boxes_px.clip(low, high)
    keep = (boxes_px[:, 2:] > boxes_px[:, :2]).all(axis=1)
    if keep.any() and not valid.all():
        sums = cv2.integral(valid.view(np.uint8))
        local = np.nan_to_num(boxes_px - corner)
        inner, rim = (_whole_pixels(local, margin, valid.shape) for margin in (0, 1))
        keep &= _valid_share(sums, inner) >= _LEAST_VALID_SHARE
        touching = keep & (_valid_share(sums, rim) < 1)
        for index in np.flatnonzero(touching):
            left, top, right, bottom = inner[index]
            x, y, width, height = cv2.boundingRect(np.ascontiguousarray(valid[top:bottom, left:right]).view(np.uint8))
            tight = np.array([left + x, top + y, left + x + width, top + y + height])
            boxes_px[index] = np.where(tight != inner[index], tight + corner, boxes_px[index])
        clipped |= touching
    return GridDetections.of(boxes_px, detections.scores, detections.labels, clipped, window, detections.poses)[keep]


def _whole_pixels(boxes_px: np.ndarray, margin: int, shape: tuple[int, ...]) -> np.ndarray:
    grown = np.hstack([np.floor(boxes_px[:, :2]) - margin, np.ceil(boxes_px[:, 2:]) + margin])
    return grown.clip(0, shape[::-1] * 2).astype(int)


def _valid_share(sums: np.ndarray, spans: np.ndarray) -> np.ndarray:
    left, top, right, bottom = spans.T
    count = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return count / np.maximum((right - left) * (bottom - top), 1)
