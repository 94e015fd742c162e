"""Plans a second look at objects that the edge between scenes cuts, as the tiles of an orthophoto do."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import shapely

from geodetect.geometry import boxes
from geodetect.geometry.coverage import shapes_of
from geodetect.geometry.lonlat_boxes import beside, neighbours, sizes_m
from geodetect.inventories.stacking import Stack
from geodetect.inventories.visibility import Visibility
from geodetect.models.card import Card
from geodetect.scanning.records import Record

_WORTHWHILE = 0.05  # of a find's context: what the scenes together must add to the best one alone
_SURROUNDINGS_PX = 320


@dataclass(frozen=True)
class Seam:
    """One window that is put together from several scenes of one moment."""

    key: str
    centre_lon_lat: tuple[float, float]
    side_px: int
    scenes: tuple[str, ...]  # where they overlap, the first is used

    @property
    def name(self) -> str:
        return f"seam {self.key[:16]}"


def plan_seams(records: Mapping[str, Record], card: Card) -> list[Seam]:
    stack = Stack.of(list(records.values()))
    visibility, scenes = Visibility.of(stack, card), stack.finds["scene_row"].to_numpy()
    moment, names = stack.scenes["acquisition"].to_numpy(), stack.scenes["scene"].to_numpy()
    is_cut = ~visibility.has_room & visibility.any_of(visibility.share > 0) & ~visibility.any_of(visibility.share == 1)
    cut = np.flatnonzero(is_cut)
    cut = cut[[_is_better_together(visibility, find, scenes[find]) for find in cut.tolist()]]
    context_deg = visibility.context_deg[cut]
    reach_m = card.window_px * card.gsd_m / 2
    near = neighbours(context_deg, context_deg, reach_m)
    near = near[moment[scenes[cut[near.first]]] == moment[scenes[cut[near.second]]]]
    touches = near.gap_m == 0

    seams, is_planned = [], np.zeros(len(cut), bool)
    for index in np.argsort(-sizes_m(context_deg).prod(axis=1), kind="stable"):
        if is_planned[index]:
            continue
        rows = slice(*np.searchsorted(near.first, [index, index + 1]))
        others_deg = beside(context_deg[near.second[rows]], context_deg[index, 0])
        pieces_deg = others_deg[touches[rows]]
        whole_deg = np.concatenate([pieces_deg[:, :2].min(axis=0), pieces_deg[:, 2:].max(axis=0)])[None]
        size_px = sizes_m(whole_deg) / card.gsd_m
        side_px = min(card.window_px, round(1.5 * size_px.max()) + _SURROUNDINGS_PX)
        window_deg = boxes.scaled(whole_deg, side_px / size_px)
        is_planned[near.second[rows][boxes.share_inside(others_deg, window_deg) > 0.99]] = True

        own = scenes[cut[index]]
        others = [row for row in sorted(visibility.coverage.touching(window_deg)[1]) if row != own]
        members = tuple(names[[own, *(row for row in others if moment[row] == moment[own])]])
        lon, lat = boxes.centres(whole_deg)[0].round(6).tolist()
        facts = ([records[name].key for name in members], lon, lat, side_px)
        seams.append(Seam(hashlib.sha256(repr(facts).encode()).hexdigest(), (lon, lat), side_px, members))
    return seams


def _is_better_together(visibility: Visibility, find: int, own_scene: int) -> bool:
    rows = slice(*np.searchsorted(visibility.find_of, [find, find + 1]))
    (context,) = shapes_of(visibility.context_deg[[find]])
    shown = shapely.intersection(visibility.coverage.polygons_deg[[own_scene, *visibility.scene_of[rows]]], context)
    return shapely.union_all(shown).area > shapely.area(shown).max() + _WORTHWHILE * context.area
