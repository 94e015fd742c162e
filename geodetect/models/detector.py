"""What the scanner knows of a model: pixels go in, boxes in those pixels come out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from geodetect.models.card import WINDOW_PX, Card

__all__ = ["WINDOW_PX", "Detections", "Detector", "Window"]


@dataclass(frozen=True)
class Window:
    """A north-up picture at the model's working resolution, of any size up to `Card.window_px` a side."""

    rgb: np.ndarray  # (height, width, 3) uint8; what invalid pixels hold does not matter
    valid: np.ndarray  # (height, width) bool

    @classmethod
    def all_valid(cls, rgb: np.ndarray) -> Self:
        return cls(rgb, np.ones(rgb.shape[:2], bool))


@dataclass(frozen=True)
class Detections:
    """What a detector found in one window."""

    boxes_px: np.ndarray  # (n, 4) left, top, right, bottom in window pixels; a cut object's box may reach outside
    scores: np.ndarray  # (n,)
    labels: np.ndarray  # (n,) indices into `Card.labels + Card.part_labels`
    # (n, 3), if `Card.measures`: heading in radians clockwise from up (NaN if unsure), and length and span in pixels.
    poses: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        poses = None if self.poses is None else self.poses[rows]
        return type(self)(self.boxes_px[rows], self.scores[rows], self.labels[rows], poses)

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int64))

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        pieces = [cls.empty(), *pieces]
        return cls(
            np.concatenate([piece.boxes_px for piece in pieces]),
            np.concatenate([piece.scores for piece in pieces]),
            np.concatenate([piece.labels for piece in pieces]),
        )


class Detector(Protocol):
    card: Card
    batch_size: int  # how many windows a call should carry on this device

    def detect(self, windows: Sequence[Window]) -> list[Detections]:
        """Return each window's finds: duplicates suppressed, scores calibrated and at least `card.floor`."""
