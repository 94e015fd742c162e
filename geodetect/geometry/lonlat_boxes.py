"""Compares boxes from any CRS, anywhere on the Earth.

A box in degrees is west, south, east, north. One that crosses the antimeridian reaches past 180 and is not cut.
"""

from dataclasses import dataclass
from typing import Self

import geopandas
import numpy as np
import shapely
from pyproj import CRS

from geodetect.geometry import boxes
from geodetect.geometry.geodesy import WGS84, lon_lat, off_the_earth, offsets_m, unwrapped
from geodetect.geometry.matching import greedy_match
from geodetect.geometry.spatial_index import overlapping

_STEP_DEG = 1e-4


def in_degrees(geometries: np.ndarray, crs: CRS | None) -> np.ndarray:
    """Small geometries in WGS 84, each in one piece."""
    if crs is None:
        return off_the_earth(geometries)
    points, owners = shapely.get_coordinates(geometries, return_index=True)
    points = lon_lat(points, crs)
    points = unwrapped(points, points[np.searchsorted(owners, owners), 0], WGS84)
    return shapely.set_coordinates(shapely.force_2d(geometries), points)


def boxes_deg_of(table: geopandas.GeoDataFrame) -> np.ndarray:
    return shapely.bounds(in_degrees(table.geometry.to_numpy(), table.crs)).reshape(-1, 4)


def metres_per_degree(boxes_deg: np.ndarray) -> np.ndarray:
    """(n, 2), eastwards and northwards at each box."""
    start = boxes.centres(boxes_deg).clip((-360, -89.999), (360, 89.999))
    return offsets_m(start, start + _STEP_DEG) / _STEP_DEG


def sizes_m(boxes_deg: np.ndarray) -> np.ndarray:
    return boxes.sizes(boxes_deg) * metres_per_degree(boxes_deg)


def grown(boxes_deg: np.ndarray, margin_m: float | np.ndarray) -> np.ndarray:
    margin_deg = np.reshape(margin_m, (-1, 1)) / metres_per_degree(boxes_deg)
    return boxes_deg + np.hstack([-margin_deg, margin_deg])


def beside(boxes_deg: np.ndarray, lon: float | np.ndarray) -> np.ndarray:
    """The same boxes, written on the side of the antimeridian where `lon` is."""
    turns = np.round((boxes_deg[:, 0] - lon) / 360)
    return boxes_deg - 360 * turns[:, None] * (1, 0, 1, 0)


def envelopes(boxes_deg: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """At each index that `groups` names, the box round all members of that group."""
    members, result = beside(boxes_deg, boxes_deg[groups, 0]), boxes_deg.copy()
    np.minimum.at(result[:, :2], groups, members[:, :2])
    np.maximum.at(result[:, 2:], groups, members[:, 2:])
    return result


@dataclass(frozen=True)
class Pairs:
    """Indices of neighbouring boxes, and both boxes in metres east and north of the first one's corner."""

    first: np.ndarray
    second: np.ndarray
    first_m: np.ndarray
    second_m: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.first[rows], self.second[rows], self.first_m[rows], self.second_m[rows])

    @property
    def iou(self) -> np.ndarray:
        return boxes.iou(self.first_m, self.second_m)

    @property
    def shared_m(self) -> np.ndarray:
        """(n, 2) lengths that the two have in common along each axis; negative for a gap."""
        return boxes.sizes(boxes.intersections(self.first_m, self.second_m))

    @property
    def gap_m(self) -> np.ndarray:
        return np.hypot(*self.shared_m.clip(max=0).T)

    @property
    def centres_apart_m(self) -> np.ndarray:
        return np.hypot(*(boxes.centres(self.first_m) - boxes.centres(self.second_m)).T)

    def one_to_one(self, merit: np.ndarray) -> Self:
        """The best pairs, with no box in two."""
        return self[greedy_match(self.first, self.second, np.argsort(-merit, kind="stable"))]

    def best_for_each_first(self, merit: np.ndarray) -> Self:
        order = np.argsort(-merit, kind="stable")
        return self[order[np.unique(self.first[order], return_index=True)[1]]]


def neighbours(first_deg: np.ndarray, second_deg: np.ndarray, within_m: float | np.ndarray = 0) -> Pairs:
    """The pairs whose gap is at most `within_m`, in a fixed order. A box of NaN has no neighbour."""
    placed = [np.flatnonzero(np.isfinite(side).all(axis=1)) for side in (first_deg, second_deg)]
    reach = grown(first_deg, within_m)[placed[0]]
    at_edge = placed[1][np.abs(second_deg[placed[1], 0]) > 170]
    copied = np.concatenate([placed[1], at_edge])
    copies = np.vstack([second_deg[placed[1]], beside(second_deg[at_edge], -second_deg[at_edge, 0])])
    found = overlapping(reach, copies)
    # Each pair as one number, which sorts many times as fast.
    first, second = np.divmod(np.unique(placed[0][found[0]] * len(second_deg) + copied[found[1]]), len(second_deg))
    corner, scale = np.tile(first_deg[first, :2], 2), np.tile(metres_per_degree(first_deg)[first], 2)
    second_m = (beside(second_deg[second], corner[:, 0]) - corner) * scale
    pairs = Pairs(first, second, (first_deg[first] - corner) * scale, second_m)
    return pairs[pairs.gap_m <= np.broadcast_to(within_m, len(first_deg))[first]]
