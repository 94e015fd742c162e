"""The resolutions at which a raster can be decoded, and the blocks it is decoded in."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import Interleaving
from rasterio.windows import Window

from geodetect.errors import SceneError
from geodetect.raster import jpeg_blocks, overviews
from geodetect.raster.checksums import CONTAINERS, Checksums
from geodetect.raster.integrity import strictly
from geodetect.raster.source import RETILE, Source, without_secrets

MAX_BLOCK_BYTES = 2 << 30
_MAX_BLOCKS_LISTED = 4_000_000
_IMAGE_SUFFIXES = (".tif", ".tiff", ".jpg", ".jpeg", ".png", ".jp2", ".ntf", ".img")

Span = tuple[int, int, int, int]  # left, top, right, bottom


@dataclass(frozen=True)
class Level:
    """A raster at full resolution, or one of its overviews. Pairs are x, y."""

    dataset: rasterio.DatasetReader
    size: tuple[int, int]
    block: tuple[int, int]
    scene_px_per_px: tuple[float, float] = (1.0, 1.0)

    @property
    def is_striped(self) -> bool:
        return self.block[0] >= self.size[0]

    def read(self, bands: Sequence[int], span: Span) -> np.ndarray:
        if len({self.dataset.dtypes[band - 1] for band in bands}) > 1:
            return np.concatenate([self.read([band], span) for band in bands])
        with strictly():
            planes = self.dataset.read(list(bands), window=Window.from_slices(span[1::2], span[::2]))
        self._checksums.verify(span)
        return planes

    @cached_property
    def _checksums(self) -> Checksums:
        return Checksums(self.dataset)

    def scene_window(self, span: Span) -> Window:
        """The same ground at full resolution."""
        left, top, right, bottom = np.multiply(span, self.scene_px_per_px * 2).round(6).tolist()
        return Window(left, top, right - left, bottom - top)


class _ReducedJpeg(Level):
    def read(self, bands: Sequence[int], span: Span) -> np.ndarray:
        planes = jpeg_blocks.read_reduced(self.dataset, int(self.scene_px_per_px[0]), span)
        return planes if tuple(bands) == (1, 2, 3) else planes[np.subtract(bands, 1)]


def pixel_bytes(dataset: rasterio.DatasetReader) -> int:
    """What one pixel of a block takes when decoded, which includes bands that were not asked for."""
    return np.dtype(dataset.dtypes[0]).itemsize * (1 if dataset.interleaving == Interleaving.band else dataset.count)


def full_level(source: Source, dataset: rasterio.DatasetReader) -> Level:
    height, width = dataset.block_shapes[0]
    if (size := width * height * pixel_bytes(dataset)) > MAX_BLOCK_BYTES:
        raise SceneError(
            f"{source.name} is stored in blocks of {size / 2**30:.1f} GiB, and the limit is 2 GiB a block. {RETILE}"
        )
    if dataset.driver in CONTAINERS and (member := _first_member(dataset)):
        # A container reports blocks of its own, but it is its members' blocks that get decoded.
        with member.open() as inner:
            width, height = full_level(member, inner).block
    return Level(dataset, (dataset.width, dataset.height), (width, height))


def _first_member(dataset: rasterio.DatasetReader) -> Source | None:
    names = [name for name in dataset.files if name.lower().endswith(_IMAGE_SUFFIXES)]
    is_at_hand = names and not names[0].startswith("http") and re.match(r"(?!/vsi)|/vsizip/", names[0])
    return Source(names[0], without_secrets(names[0])) if is_at_hand else None


def overview(source: Source, full: Level, index: int) -> Level:
    dataset = source.open(overview_level=index)
    height, width = dataset.block_shapes[0]
    block = (dataset.width, 1) if full.is_striped and full.dataset.driver in CONTAINERS else (width, height)
    scale = (full.size[0] / dataset.width, full.size[1] / dataset.height)
    return Level(dataset, (dataset.width, dataset.height), block, scale)


def level_for(source: Source, full: Level, shrink: float) -> Level:
    """The cheapest level that still holds the detail of a picture `shrink` times smaller than the file."""
    dataset = full.dataset
    shrink *= 1.01
    factors = dataset.overviews(1)
    for index in sorted(range(len(factors)), key=factors.__getitem__, reverse=True):
        if factors[index] <= shrink:
            level = overview(source, full, index)
            # An overview made by dropping pixels is jagged: averaging it down by two mends that.
            is_smooth = factors[index] * 2 <= shrink or _is_averaged(dataset, level.dataset)
            if is_smooth and overviews.are_current(dataset, level.dataset):
                return level
            level.dataset.close()
            if is_smooth:  # the others are as old
                break
    factor = max((factor for factor in jpeg_blocks.FACTORS if factor <= shrink), default=0)
    if factor and source.is_file and jpeg_blocks.has_jpeg_blocks(dataset):
        width, height, block_width, block_height = (math.ceil(side / factor) for side in (*full.size, *full.block))
        return _ReducedJpeg(dataset, (width, height), (block_width, block_height), (factor, factor))
    return full


def _is_averaged(dataset: rasterio.DatasetReader, reduced: rasterio.DatasetReader) -> bool:
    tags = dataset.tags() | dataset.tags(ns="IMAGE_STRUCTURE") | reduced.tags(1)
    methods = [value for key, value in tags.items() if "RESAMPLING" in key]
    if methods:
        return not any(method.upper().startswith("NEAR") for method in methods)
    return tags.get("LAYOUT") == "COG" or dataset.driver in ("JPEG", "JP2OpenJPEG")


def stored_blocks(source: Source, full: Level, bands: Sequence[int]) -> np.ndarray | None:
    """Which blocks of a sparse GeoTIFF exist, by row and column; None if all do. Refuses a file that is cut short."""
    dataset = full.dataset
    columns, rows = (math.ceil(size / block) for size, block in zip(full.size, full.block, strict=True))
    if dataset.driver != "GTiff" or not source.is_file or rows * columns > _MAX_BLOCKS_LISTED:
        return None
    offsets = np.zeros((rows, columns), np.int64)
    for band in bands if dataset.interleaving == Interleaving.band else bands[:1]:
        listed = [
            dataset.get_tag_item(f"BLOCK_OFFSET_{column}_{row}", "TIFF", band) or 0
            for row in range(rows)
            for column in range(columns)
        ]
        offsets = np.maximum(offsets, np.array(listed, np.int64).reshape(rows, columns))
    if offsets.max() >= Path(source.location).stat().st_size:
        raise SceneError(f"{source.name} is truncated: it ends before its last block. Copy or download it again.")
    # One long compressed strip is presented as rows, of which only the first has an offset.
    if offsets.all() or (full.block[1] == 1 and offsets[0].any() and not offsets[1:].any()):
        return None
    # A damaged block table also looks like missing blocks, but then reading one of them fails.
    row, column = np.argwhere(offsets == 0)[-1] * full.block[::-1]
    full.read(bands, (column, row, column + 1, row + 1))
    return offsets > 0
