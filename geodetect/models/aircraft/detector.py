"""RL-CNN's stages, each fed by the one before: screen, sieve, restricted EdgeBoxes, agent, VGG."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from geodetect.geometry import boxes
from geodetect.models.aircraft.measuring import measure
from geodetect.models.aircraft.proposals import proposals_at_spots, proposals_in_window, within_limits
from geodetect.models.aircraft.settings import RlCnnSettings
from geodetect.models.card import Card
from geodetect.models.crops import padded_batch, with_alpha
from geodetect.models.detector import Detections, Window
from geodetect.models.raw_detections import CalibratedDetector, RawDetections, by_class, peaks, sigmoid
from geodetect.models.refine import Pictures, by_picture, refine_boxes
from geodetect.models.runtime import Networks

APRON_PX = 64
POSE_VIEWS = 2
LEAST_SURE_NOSE = 0.3  # below this, the nose is nearly as often at the other end
AGENT_BATCH_SAMPLES = 1_000_000  # bounds memory where the agent's state is a whole crop


@dataclass(frozen=True)
class Screened:
    """One window after the screen. With no screen, `spots` and `edges` are None and the agent sees pixels."""

    rgba: np.ndarray
    agent_view: np.ndarray
    spots: RawDetections | None = None
    edges: np.ndarray | None = None


@dataclass(frozen=True)
class Candidates:
    boxes_px: np.ndarray
    spots: np.ndarray  # the spot that each came from; with no screen, each has a number of its own

    def rows(self, chosen: np.ndarray) -> "Candidates":
        return Candidates(self.boxes_px[chosen], self.spots[chosen])

    def best_of_each_spot(self, worth: np.ndarray) -> "Candidates":
        order = np.argsort(-worth, kind="stable")
        spots = self.spots[order]
        _, firsts = np.unique(spots, return_index=True)
        return self.rows(order[firsts])


class AircraftDetector(CalibratedDetector):
    def __init__(self, card: Card, networks: Networks, batch_size: int = 1) -> None:
        super().__init__(card, batch_size)
        self.networks, self.settings = networks, RlCnnSettings(**card.settings)

    def raw_detections(self, windows: Sequence[Window]) -> list[dict[str, RawDetections]]:
        screened = self.screen([with_alpha(window) for window in windows])
        located = [self.locate(seen, self.restrict(self.propose(seen))) for seen in screened]
        return [by_class(raw, self.card.labels) for raw in self.classify(screened, located)]

    def detect(self, windows: Sequence[Window]) -> list[Detections]:
        found = super().detect(windows)
        if not (self.card.measures and any(map(len, found))):
            return found
        pictures, boxes_px = [with_alpha(window) for window in windows], [each.boxes_px for each in found]
        poses, sureness = measure(self.networks["pose"], pictures, boxes_px, self.settings, POSE_VIEWS)
        poses[sureness < LEAST_SURE_NOSE, 0] = np.nan
        return [replace(each, poses=own) for each, own in zip(found, by_picture(poses, boxes_px), strict=True)]

    def screen(self, pictures: Pictures) -> list[Screened]:
        if not self.settings.screen:
            return [Screened(rgba, rgba[None]) for rgba in pictures]
        logits, spots_px, edges, features = self.networks["screen"](padded_batch(pictures))
        spots = list(map(self._spots, logits, spots_px))
        if self.settings.sieve_widths:
            spots = self._sieved(pictures, spots)
        return list(map(Screened, pictures, features[:, None], spots, edges))

    def _spots(self, logits: np.ndarray, boxes_px: np.ndarray) -> RawDetections:
        spots = peaks(logits, boxes_px, self.settings.apron_floor, max_iou=0.4)
        scores, centres = spots.scores(None), boxes.centres(spots.boxes_px)
        sure_centres = centres[scores >= 0.5]
        offsets = centres[:, None] - sure_centres
        beside_sure = (np.abs(offsets) < APRON_PX).all(axis=2).any(axis=1)
        return spots.rows(beside_sure | (scores >= self.settings.spot_floor))

    def _sieved(self, pictures: Pictures, spots: Sequence[RawDetections]) -> list[RawDetections]:
        """Without the hopeless spots, which over ordinary land are most."""
        settings, spots_px = self.settings.of_sieve(), [own.boxes_px for own in spots]
        answers = refine_boxes(self.networks["sieve"], pictures, spots_px, settings.crop_span, settings.crop_px, 1)
        return [
            own.rows(sigmoid((own.logits[:, 0] + logits) / 2) >= settings.sieve_floor)
            for own, (logits, _) in zip(spots, answers, strict=True)
        ]

    def propose(self, seen: Screened) -> Candidates:
        if seen.spots is None or seen.edges is None:
            proposals_px = proposals_in_window(seen.rgba[..., :3], self.settings)
            return Candidates(proposals_px, np.arange(len(proposals_px)))
        found_px, spots = proposals_at_spots(seen.edges, own_px := seen.spots.boxes_px, self.settings.proposals)
        # Each spot's own box comes last: it saves the aircraft whose outline is too faint for EdgeBoxes.
        return Candidates(np.concatenate([found_px, own_px]), np.concatenate([spots, np.arange(len(own_px))]))

    def restrict(self, proposals: Candidates) -> Candidates:
        return proposals.rows(within_limits(proposals.boxes_px, self.settings))

    def step(self, seen: Screened, proposals: Candidates) -> tuple[Candidates, np.ndarray]:
        """Where the agent takes every proposal, and what it thinks each is worth there."""
        count = max(1, AGENT_BATCH_SAMPLES // self.settings.agent_grid**2)
        located_px, worth = proposals.boxes_px.astype(np.float32), np.zeros(len(proposals.spots), np.float32)
        for first in range(0, len(worth), count):
            rows = slice(first, first + count)
            located_px[rows], worth[rows] = self.networks["agent"](seen.agent_view, located_px[rows])
        return Candidates(located_px, proposals.spots), worth

    def locate(self, seen: Screened, proposals: Candidates) -> Candidates:
        located, worth = self.step(seen, proposals)
        return located.best_of_each_spot(worth)

    def classify(self, screened: Sequence[Screened], located: Sequence[Candidates]) -> list[RawDetections]:
        settings, found = self.settings, []
        pictures, located_px = [seen.rgba for seen in screened], [own.boxes_px for own in located]
        answers = refine_boxes(self.networks["vgg"], pictures, located_px, settings.crop_span, settings.crop_px, 1)
        for seen, own, (logits, boxes_px) in zip(screened, located, answers, strict=True):
            if not len(logits) and settings.classes > 1:
                logits = np.zeros((0, 1 + settings.classes), np.float32)
            earlier = [] if seen.spots is None else [seen.spots.logits[own.spots]]
            found.append(RawDetections(boxes_px, np.column_stack([*earlier, logits])))
        return found
