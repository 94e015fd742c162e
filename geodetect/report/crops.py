"""Small pictures of finds, as the model saw them."""

import math
from contextlib import ExitStack
from typing import Self

import cv2
import numpy as np
import shapely
from pyproj import CRS

from geodetect.geometry import boxes
from geodetect.geometry.geodesy import project
from geodetect.raster.reader import Reader
from geodetect.scanning.prepared import PreparedScene


class Crops:
    """Cheapest when the finds are asked for from north to south."""

    def __init__(self, prepared: PreparedScene) -> None:
        self._prepared = prepared
        self._readers: dict[int, Reader] = {}
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def around(
        self, polygon: shapely.Geometry, crs: CRS | None, side_px: int = 160, margin: float = 1.5
    ) -> tuple[np.ndarray, np.ndarray]:
        """A square RGB picture `margin` times the polygon's size, and the polygon's box in that picture's pixels."""
        corners = project(shapely.get_coordinates(polygon), crs, self._prepared.scene.crs)
        longest_px = np.ptp(self._reader(1).grid.from_map(corners), axis=0).max()
        reader = self._reader(2 ** math.floor(math.log2(max(longest_px * margin / side_px, 1))))
        corners = reader.grid.from_map(corners)
        box = np.concatenate([corners.min(axis=0), corners.max(axis=0)])
        side = max(math.ceil(boxes.sizes(box).max() * margin), 8)
        left, top = np.round(boxes.centres(box) - side / 2).astype(int).tolist()
        rgb = reader.read((left, top, left + side, top + side)).rgb
        rgb = cv2.resize(rgb, (side_px, side_px), interpolation=cv2.INTER_AREA if side > side_px else cv2.INTER_LINEAR)
        return rgb, (box - (left, top, left, top)) * side_px / side

    def _reader(self, shrink: int) -> Reader:
        if shrink not in self._readers:
            self._readers[shrink] = self._open.enter_context(self._prepared.reader(self._prepared.grid.gsd_m * shrink))
        return self._readers[shrink]
