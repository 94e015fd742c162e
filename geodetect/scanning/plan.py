"""Which windows a scan takes, and the ground that they cover. All geometry here is in grid pixels."""

import math
from collections.abc import Iterator

import numpy as np
import shapely

from geodetect.raster.levels import Span
from geodetect.scanning.prepared import PreparedScene, refuse_too_many_windows


class Plan:
    """Overlapping windows in rows. Each answers for the ground of its cell, which ends in the middle of the overlap."""

    def __init__(self, prepared: PreparedScene, window_px: int, overlap_px: int) -> None:
        self._grid, self._ground = prepared.grid, prepared.ground_px
        self._side, self._overlap = window_px, overlap_px
        self.stride = self._side - overlap_px
        self._counts = [max(1, math.ceil((side - overlap_px) / self.stride)) for side in self._grid.size]
        self._columns_by_row = dict(self._touched())
        refuse_too_many_windows(prepared.scene, len(self))

    def __len__(self) -> int:
        return sum(map(len, self._columns_by_row.values()))

    def _index(self, position: np.ndarray, axis: int) -> np.ndarray:
        return np.clip((position - self._overlap // 2) // self.stride, 0, self._counts[axis] - 1).astype(int)

    def _edges(self, index: int, axis: int) -> tuple[int, int]:
        start = index * self.stride + self._overlap // 2
        # The outer cells reach past the grid, so that the scene's exact outline is never trimmed.
        is_last = index == self._counts[axis] - 1
        return start if index else -1, self._grid.size[axis] + 1 if is_last else start + self.stride

    def _touched(self) -> Iterator[tuple[int, np.ndarray]]:
        extents = shapely.bounds(shapely.get_parts(self._ground))
        for row in self._spanned(extents[:, 1::2], 1).tolist():
            top, bottom = self._edges(row, 1)
            parts = shapely.get_parts(shapely.clip_by_rect(self._ground, -1, top, self._grid.size[0] + 1, bottom))
            if len(parts):
                yield row, self._spanned(shapely.bounds(parts)[:, ::2], 0)

    def _spanned(self, ranges: np.ndarray, axis: int) -> np.ndarray:
        cells = [np.arange(first, last + 1) for first, last in self._index(np.add(ranges, (1e-6, -1e-6)), axis)]
        return np.unique(np.concatenate([np.zeros(0, int), *cells]))

    def rows(self) -> Iterator[list[Span]]:
        width, height = self._grid.size
        for row, columns in self._columns_by_row.items():
            top = row * self.stride
            lefts = (columns * self.stride).tolist()
            yield [(left, top, min(left + self._side, width), min(top + self._side, height)) for left in lefts]

    def has(self, window: Span) -> bool:
        return window[0] % self.stride == window[1] % self.stride == 0

    def cell(self, window: Span) -> shapely.Polygon:
        (left, right), (top, bottom) = (self._edges(window[axis] // self.stride, axis) for axis in (0, 1))
        return shapely.box(left, top, right, bottom)
