"""Decoding a scene in chunks of whole blocks, each reduced to about the working resolution and to 8 bits."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from geodetect.raster.levels import pixel_bytes
from geodetect.raster.scene import Scene
from geodetect.raster.stretch import Stretch
from geodetect.raster.validity import GAP

_CHUNK_BYTES = 16 << 20
_RESIZABLE = (np.uint8, np.uint16, np.int16, np.float32)


@dataclass(frozen=True)
class ChunkAxis:
    """How one axis of a level is cut into chunks and reduced."""

    length: int  # of the level
    span: int  # of a chunk, in the level's pixels
    ratio: float  # the level's pixels for one reduced pixel

    @property
    def side(self) -> int:
        """Of a chunk, in reduced pixels."""
        return self.reduced(self.span)

    def reduced(self, length: int) -> int:
        return math.ceil(length / self.ratio - 1e-6)

    def limits(self, index: int) -> tuple[int, int]:
        return index * self.span, min((index + 1) * self.span, self.length)


def _axis(length: int, block: int, ratio: float, least: float, most: float) -> ChunkAxis:
    """Choose a chunk of whole blocks that reduces to whole pixels at nearly `ratio`, so that chunks abut exactly."""
    ratio = max(ratio, 1)
    if abs(ratio / round(ratio) - 1) < 0.01:
        ratio = round(ratio)
    first = math.ceil(max(least, ratio) / block)
    spans = np.arange(first, max(first, int(most // block)) + 1) * block
    if length <= max(int(spans[0]), most):  # one chunk, and so the same pixels whatever the blocks
        return ChunkAxis(length, length, ratio)
    ratios = spans / np.round(spans / ratio)
    best = np.abs(ratios / ratio - 1).clip(min=0 if ratio == round(ratio) else 0.002).argmin()
    return ChunkAxis(length, int(spans[best]), float(ratios[best]))


@dataclass(frozen=True)
class Pixels:
    rgb: np.ndarray  # (height, width, 3) uint8
    kinds: np.ndarray | None  # (height, width) kinds of pixel, as in `validity`; None where all are plain ground


class Chunks:
    """The scene in its own orientation, shrunk by about `shrink` across and down. It is never enlarged here."""

    def __init__(self, scene: Scene, shrink: np.ndarray) -> None:
        self._scene = scene
        self.level = level = scene.level_for(float(shrink.min()))
        ratio_x, ratio_y = (shrink / level.scene_px_per_px).clip(min=1)
        (width, height), (block_x, block_y) = level.size, level.block
        most_px = _CHUNK_BYTES / max(pixel_bytes(scene.dataset), 3)
        widest = min(most_px**0.5, 1024 * ratio_x)
        self.across = _axis(width, block_x, ratio_x, min(widest / 2, 1024), widest)
        tallest = min(most_px / max(self.across.span, most_px**0.5), 1024 * ratio_y)
        self.down = _axis(height, block_y, ratio_y, min(tallest / 2, 1024), tallest)
        self.size = (self.across.reduced(width), self.down.reduced(height))
        self.scene_px_per_px = np.multiply(level.scene_px_per_px, (self.across.ratio, self.down.ratio))

    def decode(self, column: int, row: int, stretch: Stretch | None) -> Pixels:
        (left, right), (top, bottom) = self.across.limits(column), self.down.limits(row)
        with self._scene.source.reading():
            planes, gaps = self._scene.decode(self.level, (left, top, right, bottom))
        kinds = self._scene.fill.kinds(self._nearest(planes))
        if gaps is not None:
            planes[:, gaps] = 0
        if planes.dtype not in _RESIZABLE:
            planes = planes.astype(np.float32)
        reduced = [self._averaged(plane) for plane in planes]
        if gaps is not None:
            # Average over ground alone, so that the edge of a gap is not a dark line.
            weight = self._averaged((~gaps).view(np.uint8) * np.uint8(255))
            reduced = [cv2.divide(plane, weight.clip(min=1).astype(plane.dtype), scale=255) for plane in reduced]
            kinds[weight < 128] = GAP
        if stretch:
            reduced = [stretch.apply(plane, index) for index, plane in enumerate(reduced)]
        return Pixels(cv2.merge(reduced * (3 // len(reduced))), kinds if kinds.any() else None)

    def _nearest(self, planes: np.ndarray) -> np.ndarray:
        for dimension, axis in ((1, self.down), (2, self.across)):
            if axis.ratio != 1:
                centres = (np.arange(axis.reduced(planes.shape[dimension])) + 0.5) * axis.ratio
                planes = planes.take(centres.astype(np.intp), axis=dimension, mode="clip")
        return planes

    def _averaged(self, plane: np.ndarray) -> np.ndarray:
        across, down = self.across, self.down
        if across.ratio == down.ratio == 1:
            return plane
        height, width = down.reduced(plane.shape[0]), across.reduced(plane.shape[1])
        # The scene's last pixels may not fill a reduced one.
        short_y = math.ceil(height * down.ratio - 1e-6) - plane.shape[0]
        short_x = math.ceil(width * across.ratio - 1e-6) - plane.shape[1]
        if short_x or short_y:
            plane = cv2.copyMakeBorder(plane, 0, short_y, 0, short_x, cv2.BORDER_REPLICATE)
        reduced = cv2.resize(plane, None, fx=1 / across.ratio, fy=1 / down.ratio, interpolation=cv2.INTER_AREA)
        return reduced[:height, :width]
