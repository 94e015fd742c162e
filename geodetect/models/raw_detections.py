"""From the networks' raw answers to calibrated detections."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geodetect.geometry import boxes
from geodetect.models.card import Card
from geodetect.models.detector import Detections, Window


class RawDetections(NamedTuple):
    """One label's boxes in one window, with the logit that each scoring stage gave them."""

    boxes_px: np.ndarray  # (n, 4)
    logits: np.ndarray  # (n, stages)

    def rows(self, chosen: np.ndarray) -> "RawDetections":
        return RawDetections(self.boxes_px[chosen], self.logits[chosen])

    def scores(self, calibration: Sequence[float] | None) -> np.ndarray:
        """A model that has not been calibrated yet averages its stages."""
        if calibration is None:
            return sigmoid(self.logits.mean(axis=1))
        return sigmoid(self.logits @ np.array(calibration[:-1]) + calibration[-1])


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def likely(logits: np.ndarray, boxes_px: np.ndarray, floor: float) -> RawDetections:
    """What scores at least `floor` in a dense head, given one logit and one box for each cell or anchor."""
    rows = np.flatnonzero(logits.ravel() >= np.log(floor / (1 - floor)))
    return RawDetections(boxes_px.reshape(-1, 4)[rows], logits.reshape(-1, 1)[rows])


def peaks(logits: np.ndarray, boxes_px: np.ndarray, floor: float, max_iou: float) -> RawDetections:
    found = likely(logits, boxes_px, floor)
    return found.rows(boxes.nms(found.boxes_px, found.logits[:, 0], max_iou))


def by_class(raw: RawDetections, labels: Sequence[str]) -> dict[str, RawDetections]:
    """With several labels, the last logits are one for each, and a box goes to the likeliest."""
    if len(labels) == 1:
        return dict.fromkeys(labels, raw)
    stages, classes = np.split(raw.logits, [-len(labels)], axis=1)
    scored = RawDetections(raw.boxes_px, stages)
    return {label: scored.rows(classes.argmax(axis=1) == index) for index, label in enumerate(labels)}


class CalibratedDetector(ABC):
    def __init__(self, card: Card, batch_size: int) -> None:
        self.card, self.batch_size = card, batch_size

    @abstractmethod
    def raw_detections(self, windows: Sequence[Window]) -> list[dict[str, RawDetections]]:
        """For each window, the raw detections by label."""

    def nms(self, label: str, raw: RawDetections) -> RawDetections:
        scores = raw.scores(self.card.calibration.get(label))
        return raw.rows(boxes.nms(raw.boxes_px, scores, self.card.duplicate_iou, self.card.duplicate_cover))

    def detect(self, windows: Sequence[Window]) -> list[Detections]:
        return [self._calibrated(by_label) for by_label in self.raw_detections(windows)]

    def _calibrated(self, by_label: dict[str, RawDetections]) -> Detections:
        card, finds = self.card, []
        floors = (card.floor,) * len(card.labels) + card.part_thresholds
        for index, (label, floor) in enumerate(zip(card.labels + card.part_labels, floors, strict=True)):
            raw, calibration = by_label[label], card.calibration.get(label)
            raw = self.nms(label, raw.rows(raw.scores(calibration) >= floor))
            scores = raw.scores(calibration).astype(np.float32)
            finds.append(Detections(raw.boxes_px, scores, np.full(len(scores), index)))
        return Detections.joined(finds)
