"""Finds plants and their parts with PCAN, then settles each plant's extent with the refiner."""

from collections.abc import Sequence

import cv2
import numpy as np

from geodetect.geometry import boxes
from geodetect.models.card import Card
from geodetect.models.crops import padded_batch, with_alpha
from geodetect.models.detector import Window
from geodetect.models.raw_detections import CalibratedDetector, RawDetections, by_class, likely, peaks
from geodetect.models.refine import Pictures, refine_boxes
from geodetect.models.runtime import Networks
from geodetect.models.tpp.settings import PcanSettings

PART_FLOOR = 0.05
NO_PART_LOGIT = -3.0  # that of the floor
PART_INSIDE = 0.7  # a part belongs to a plant whose box holds this share of its own
PART_MARGIN_PX = 40  # round a plant: a tower on its edge is seen whole
HOPELESS_LOGIT = -2.6  # of PCAN's logit plus half the refiner's: too low to end even as a near miss
SETTLED_IOU = 0.8  # a box that a later round moves less than this needs no more


def _proposals(logits: np.ndarray, boxes_px: np.ndarray, floor: float) -> RawDetections:
    """The best anchors, each with the weighted mean of the boxes round it, which moves less as the window does."""
    best, voters = peaks(logits, boxes_px, floor, max_iou=0.35), likely(logits, boxes_px, floor / 3)
    votes = voters.scores(None) ** 2
    means_px = [
        np.average(voters.boxes_px, 0, votes * (boxes.iou(box, voters.boxes_px) > 0.25)) for box in best.boxes_px
    ]
    return RawDetections(np.array(means_px, np.float32).reshape(-1, 4), best.logits)


def _with_parts_logit(plants: RawDetections, by_kind: Sequence[RawDetections]) -> RawDetections:
    """The mean, over the kinds, of the surest part in each plant's box. It goes after PCAN's own logit."""
    surest = [
        np.where(
            boxes.share_inside(parts.boxes_px, plants.boxes_px[:, None]) > PART_INSIDE, parts.logits.T, NO_PART_LOGIT
        ).max(axis=1, initial=NO_PART_LOGIT)
        for parts in by_kind
    ]
    return RawDetections(plants.boxes_px, np.insert(plants.logits, 1, np.mean(surest, axis=0), axis=1))


class _Refining:
    """One window's proposals, between the refiner's rounds."""

    def __init__(self, plants: RawDetections, class_logits: int) -> None:
        count = len(plants.boxes_px)
        self.boxes_px = plants.boxes_px.copy()
        self.logits = np.column_stack([plants.logits, np.zeros((count, 1 + class_logits))])
        self.kept, self.settled = np.arange(count), np.zeros(count, bool)

    def moving(self) -> np.ndarray:
        return self.kept[~self.settled[self.kept]]

    def take(self, verdicts: np.ndarray, better_px: np.ndarray, may_settle: bool) -> None:
        """The refiner's answers for the rows that are `moving`."""
        if not len(moving := self.moving()):
            return
        self.settled[moving] = may_settle & (boxes.iou(self.boxes_px[moving], better_px) >= SETTLED_IOU)
        self.boxes_px[moving], self.logits[moving, 1:] = better_px, verdicts.reshape(len(moving), -1)
        kept = self.kept[self.logits[self.kept, :2] @ [1, 0.5] > HOPELESS_LOGIT]
        # Proposals that have converged on one plant go on as the one that PCAN was surest of.
        self.kept = kept[boxes.nms(self.boxes_px[kept], self.logits[kept, 0], max_iou=0.6)]


class PlantDetector(CalibratedDetector):
    def __init__(self, card: Card, networks: Networks, batch_size: int = 1) -> None:
        super().__init__(card, batch_size)
        self.networks, self.settings = networks, PcanSettings(**card.settings)
        self._kinds = range(len(self.settings.part_kinds))

    def raw_detections(self, windows: Sequence[Window]) -> list[dict[str, RawDetections]]:
        settings, scale = self.settings, self.settings.input_scale
        pictures = [with_alpha(window) for window in windows]
        shrunk = [cv2.resize(p, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for p in pictures]
        logits, found_px, *part_maps = self.networks["pcan"](padded_batch(shrunk))
        found = [_proposals(*own, settings.proposal_floor) for own in zip(logits, found_px / scale, strict=True)]
        if settings.refiner:
            found = self._refined(pictures, found)
        answers = []
        for rgba, plants, *parts in zip(pictures, found, *part_maps, strict=True):
            if settings.part_finder and settings.part_kinds:
                by_kind = self._parts_of(rgba, plants.boxes_px)
            else:
                by_kind = [likely(parts[0][..., kind], parts[1] / scale, PART_FLOOR) for kind in self._kinds]
            if settings.parts_in_score and by_kind:
                plants = _with_parts_logit(plants, by_kind)
            answers.append(by_class(plants, self.card.labels) | dict(zip(settings.part_kinds, by_kind, strict=True)))
        return answers

    def _parts_of(self, rgba: np.ndarray, plants_px: np.ndarray) -> list[RawDetections]:
        """By kind. Only the ground round the plants is searched."""
        by_kind = [[RawDetections(np.zeros((0, 4), np.float32), np.zeros((0, 1), np.float32))] for _ in self._kinds]
        regions_px = plants_px + np.array([-1, -1, 1, 1]) * PART_MARGIN_PX
        for left, top, right, bottom in regions_px.clip(0, rgba.shape[1::-1] * 2).astype(int):
            if right > left and bottom > top:
                logits, parts_px = self.networks["parts"](padded_batch([rgba[top:bottom, left:right]]))
                parts_px = parts_px + np.array([left, top] * 2, np.float32)
                for kind in self._kinds:
                    by_kind[kind].append(likely(logits[..., kind], parts_px, PART_FLOOR))
        return [RawDetections(*map(np.concatenate, zip(*pieces, strict=True))) for pieces in by_kind]

    def _refined(self, pictures: Pictures, plants: Sequence[RawDetections]) -> list[RawDetections]:
        settings = self.settings
        states = [_Refining(own, settings.classes if settings.classes > 1 else 0) for own in plants]
        for done, views in enumerate(settings.refiner_views):
            moving_px = [state.boxes_px[state.moving()] for state in states]
            answers = refine_boxes(
                self.networks["refiner"], pictures, moving_px, settings.refiner_span, settings.refiner_crop_px, views
            )
            for state, (verdicts, better_px) in zip(states, answers, strict=True):
                state.take(verdicts, better_px, may_settle=done > 0)
        return [RawDetections(state.boxes_px, state.logits).rows(state.kept) for state in states]
