"""Scanned ground in degrees, and how much of a box it holds."""

from functools import cached_property
from typing import Self

import geopandas
import numpy as np
import shapely

from geodetect.geometry.geodesy import WGS84, to_wgs84
from geodetect.geometry.spatial_index import subdivided


class Coverage:
    """One polygon, or None, for each scene or acquisition. They are in WGS 84, cut at the antimeridian."""

    def __init__(self, polygons_deg: np.ndarray) -> None:
        self.polygons_deg = shapely.make_valid(polygons_deg, method="structure", keep_collapsed=False)
        shapely.prepare(self.polygons_deg)
        self._index = shapely.STRtree(self.polygons_deg)

    @classmethod
    def of(cls, layer: geopandas.GeoDataFrame) -> Self:
        return cls(to_wgs84(layer.geometry.to_numpy(), layer.crs))

    def dissolved(self, groups: np.ndarray, count: int) -> Self:
        """One polygon for each of `count` groups. `groups` names each scene's."""
        members = (self.polygons_deg[groups == group] for group in range(count))
        return type(self)(np.array([own[0] if len(own) == 1 else shapely.union_all(own) for own in members], object))

    @cached_property
    def _pieces(self) -> tuple[shapely.STRtree, np.ndarray]:
        """Cloud and zones can give a scene thousands of vertices, and an overlay would visit them all for each box."""
        pieces, scenes = subdivided(self.polygons_deg)
        return shapely.STRtree(pieces), scenes

    def meeting(self, shapes_deg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Indices of each shape and scene that meet."""
        shape_of, scene_of = self._index.query(shapes_deg)
        meet = shapely.intersects(self.polygons_deg[scene_of], shapes_deg[shape_of])
        return shape_of[meet], scene_of[meet]

    def touching(self, boxes_deg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Indices of each box and scene that meet."""
        return self.meeting(shapes_of(boxes_deg))

    def shares_in(self, boxes_deg: np.ndarray, scenes: np.ndarray) -> np.ndarray:
        """How much of each box lies in the scene that is named with it."""
        return self.shares_of_shapes(shapes_of(boxes_deg), scenes)

    def shares_of_shapes(self, shapes_deg: np.ndarray, scenes: np.ndarray) -> np.ndarray:
        shares = np.ones(len(shapes_deg))
        partly = np.flatnonzero(~shapely.contains(self.polygons_deg[scenes], shapes_deg))
        if len(partly):
            shapes, (pieces, scene_of_piece) = shapes_deg[partly], self._pieces
            pairs = pieces.query(shapes)
            shape_of, piece_of = pairs[:, scene_of_piece[pairs[1]] == scenes[partly][pairs[0]]]
            seen = shapely.area(shapely.intersection(shapes[shape_of], pieces.geometries[piece_of]))
            shares[partly] = np.bincount(shape_of, seen, len(partly)) / shapely.area(shapes).clip(min=1e-300)
        return shares

    def shares(self, boxes_deg: np.ndarray) -> np.ndarray:
        """How much of each box the scenes saw between them."""
        shapes = shapes_of(boxes_deg)
        box_of, scene_of = self.meeting(shapes)
        shares = np.zeros(len(shapes))
        shares[box_of[shapely.contains(self.polygons_deg[scene_of], shapes[box_of])]] = 1
        for index in np.unique(box_of[shares[box_of] == 0]):
            shape, pieces = shapes[index], self._pieces[0]
            seen = shapely.union_all(shapely.intersection(pieces.geometries[pieces.query(shape)], shape))
            shares[index] = seen.area / shape.area if shape.area else 1
        return shares

    def without_holes(self) -> Self:
        """The outline of each stretch of scanned ground, with whatever cloud took out of it put back."""
        outlines = (shapely.union_all(shapely.convex_hull(shapely.get_parts(own))) for own in self.polygons_deg)
        return type(self)(np.array(list(outlines), object))


def shapes_of(boxes_deg: np.ndarray) -> np.ndarray:
    shapes = shapely.box(*boxes_deg.T)
    crosses = np.abs(boxes_deg[:, ::2]).max(axis=1) > 180
    shapes[crosses] = to_wgs84(shapes[crosses], WGS84)
    return shapes
