"""Reads windows of the working grid."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from geodetect.raster.chunk_cache import ChunkCache
from geodetect.raster.chunks import Pixels
from geodetect.raster.grid import Grid
from geodetect.raster.levels import Span
from geodetect.raster.stretch import Stretch
from geodetect.raster.validity import GAP, OUTSIDE, collars, needs_judging

_HALO_PX = 128  # how far past a window a patch of black is followed, to tell a collar's corner from a shadow
_LATTICE_PX = 16
_SPECK_PX = 4


@dataclass(frozen=True)
class WindowPixels:
    rgb: np.ndarray  # (height, width, 3) uint8
    valid: np.ndarray  # (height, width) bool
    gaps: np.ndarray | None = None  # the invalid pixels within the scene's outline, if any, and a little beyond it


class Reader:
    """Decodes each block of the scene once, as long as windows are asked for roughly row by row."""

    def __init__(self, grid: Grid, stretch: Stretch | None) -> None:
        self.grid = grid
        width, height = grid.size
        top_left, top_right, bottom_left = grid.to_reduced_px(np.array([[0, 0], [width, 0], [0, height]]))[:, 1]
        in_order = abs(top_right - top_left) < 1000 and bottom_left > top_left
        self._cache = ChunkCache(grid.chunks, stretch, in_order)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cache.close()

    def cancel(self) -> None:
        """Make a read in another thread end soon, with `CancelledError`."""
        self._cache.is_cancelled = True

    def read(self, span: Span) -> WindowPixels:
        pixels = self._pixels(span)
        if pixels.kinds is None:
            return WindowPixels(pixels.rgb, np.ones(pixels.rgb.shape[:2], bool))
        outside = pixels.kinds == OUTSIDE
        gaps = _without_specks(pixels.kinds == GAP)
        at_edge = min(span[:2]) <= 0 or span[2] >= self.grid.size[0] or span[3] >= self.grid.size[1]
        if needs_judging(pixels.kinds, self.grid.gsd_m, at_edge):
            gaps |= self._collars(span) & ~outside
        valid = ~(gaps | outside)
        if not gaps.any():
            return WindowPixels(pixels.rgb, valid)
        # The outline is exact and the pixels are steps: gaps reach over it, so that no slivers are left between.
        gaps |= outside & cv2.dilate(gaps.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
        return WindowPixels(pixels.rgb, valid, gaps)

    def _collars(self, span: Span) -> np.ndarray:
        grid = self.grid
        left, top = (min(max(side - _HALO_PX, -1), side) for side in span[:2])
        right, bottom = (
            max(min(side + _HALO_PX, end + 1), side) for side, end in zip(span[2:], grid.size, strict=True)
        )
        kinds = self._pixels((left, top, right, bottom)).kinds
        if kinds is None:
            return np.zeros((span[3] - span[1], span[2] - span[0]), bool)
        found = collars(kinds, grid.gsd_m, min(grid.size) * grid.gsd_m, grid.scene.is_lossy)
        return found[span[1] - top : span[3] - top, span[0] - left : span[2] - left]

    def _pixels(self, span: Span) -> Pixels:
        if self.grid.is_direct:
            return self._cache.read(span)
        nodes = self._lattice(span)
        size = np.array(self.grid.chunks.size)
        low = np.floor(nodes.min(axis=(0, 1))).clip(0, size - 1).astype(int)
        high = (np.ceil(nodes.max(axis=(0, 1))) + 1).clip(low + 1, size).astype(int)
        source = self._cache.read((low[0], low[1], high[0], high[1]))
        places = cv2.resize((nodes - low).astype(np.float32), None, fx=_LATTICE_PX, fy=_LATTICE_PX)
        places = places[_LATTICE_PX:, _LATTICE_PX:][: span[3] - span[1], : span[2] - span[0]]
        # Bilinear turning would blur a picture more than the file's own pixels do.
        method = cv2.INTER_CUBIC if self.grid.is_turned else cv2.INTER_LINEAR
        rgb = cv2.remap(source.rgb, places, None, method, borderMode=cv2.BORDER_REPLICATE)
        kinds = np.zeros(source.rgb.shape[:2], np.uint8) if source.kinds is None else source.kinds
        kinds = cv2.remap(kinds, places, None, cv2.INTER_NEAREST, borderValue=OUTSIDE)
        return Pixels(rgb, kinds if kinds.any() else None)

    def _lattice(self, span: Span) -> np.ndarray:
        """Where points of the window lie among the reduced pixels, spaced so that enlarging them gives every pixel."""
        left, top, right, bottom = span
        xs = left + (np.arange(math.ceil((right - left) / _LATTICE_PX) + 2) - 0.5) * _LATTICE_PX
        ys = top + (np.arange(math.ceil((bottom - top) / _LATTICE_PX) + 2) - 0.5) * _LATTICE_PX
        nodes = self.grid.to_reduced_px(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)) - 0.5
        return np.nan_to_num(nodes, nan=-1e9, posinf=-1e9, neginf=-1e9).reshape(len(ys), len(xs), 2)


def _without_specks(gaps: np.ndarray) -> np.ndarray:
    """A dead pixel hides no object, and thousands of them would riddle the coverage with holes."""
    if gaps.all() or not gaps.any():
        return gaps
    _, patches, statistics, _ = cv2.connectedComponentsWithStats(gaps.view(np.uint8))
    return gaps & (statistics[:, cv2.CC_STAT_AREA] > _SPECK_PX)[np.asarray(patches, np.int32)]
