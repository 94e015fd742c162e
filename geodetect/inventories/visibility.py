"""How well each scene shows the ground round each find. A model needs that ground to judge an object."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from geodetect.geometry import boxes
from geodetect.geometry.coverage import Coverage
from geodetect.geometry.lonlat_boxes import grown
from geodetect.inventories.stacking import Stack, boxes_deg
from geodetect.models.card import Card

EDGE_PX = 3
BETTER_BY = 0.02
_LEAST_CONTEXT = 1.2  # a model may end its box somewhat short of where the scene cuts the object
_AS_FINE = 1.25


@dataclass(frozen=True)
class Visibility:
    """The first arrays have an entry for each find; the others for each further scene of that find's moment."""

    finds_deg: np.ndarray
    context_deg: np.ndarray
    own_share: np.ndarray  # of the context, in the find's own scene
    coverage: Coverage

    find_of: np.ndarray
    scene_of: np.ndarray
    share: np.ndarray

    @classmethod
    def of(cls, stack: Stack, card: Card) -> Self:
        finds_deg, scenes = boxes_deg(stack.finds), stack.finds["scene_row"].to_numpy()
        coverage, moment = Coverage(stack.scenes["geometry_deg"].to_numpy()), stack.scenes["acquisition"].to_numpy()
        gsd_m = stack.scenes["gsd_m"].to_numpy().clip(min=card.gsd_m)
        context_deg = grown(boxes.scaled(finds_deg, max(card.context, _LEAST_CONTEXT)), EDGE_PX * gsd_m[scenes])
        find_of, scene_of = coverage.touching(context_deg)
        own = scenes[find_of]
        is_peer = (own != scene_of) & (moment[own] == moment[scene_of]) & (gsd_m[scene_of] <= _AS_FINE * gsd_m[own])
        find_of, scene_of = find_of[is_peer], scene_of[is_peer]
        own_share, share = coverage.shares_in(context_deg, scenes), coverage.shares_in(context_deg[find_of], scene_of)
        return cls(finds_deg, context_deg, own_share, coverage, find_of, scene_of, share)

    @property
    def has_room(self) -> np.ndarray:
        return self.own_share == 1

    def any_of(self, is_chosen: np.ndarray) -> np.ndarray:
        """For each find, whether one of its further scenes is among those chosen."""
        return np.isin(np.arange(len(self.finds_deg)), self.find_of[is_chosen])
