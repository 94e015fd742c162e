"""Verifies deflate's checksum, which libtiff skips once it has a block's worth of pixels, right or wrong.

Decompressing everything twice would be slow. So only a block that holds a run of zeros is verified: that is what an
interrupted download or a bad sector leaves.
"""

import zlib
from functools import cached_property
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio.enums import Compression, Interleaving
from rasterio.errors import RasterioIOError

from geodetect.raster.source import Source

CONTAINERS = ("VRT", "TIL", "DIMAP")
_ZEROS = bytes(16)


class Checksums:
    """Of a GeoTIFF, or of the members of a mosaic. Spans are left, top, right, bottom in its pixels."""

    def __init__(self, dataset: rasterio.DatasetReader) -> None:
        self._dataset = dataset
        self._verified: set[str] = set()

    def verify(self, span: tuple[int, int, int, int]) -> None:
        if self._dataset.driver in CONTAINERS:
            self._verify_members(span)
        elif self._is_local_deflate:
            self._verify_blocks(span)

    @cached_property
    def _is_local_deflate(self) -> bool:
        dataset = self._dataset
        return dataset.driver == "GTiff" and dataset.compression == Compression.deflate and Path(dataset.name).is_file()

    def _verify_blocks(self, span: tuple[int, int, int, int]) -> None:
        dataset, (left, top, right, bottom) = self._dataset, span
        height, width = dataset.block_shapes[0]
        bands = dataset.indexes if dataset.interleaving == Interleaving.band else (1,)
        rows, columns = range(top // height, -(-bottom // height)), range(left // width, -(-right // width))
        with Path(dataset.name).open("rb") as file:
            for band, row, column in product(bands, rows, columns):
                offset, size = (
                    int(dataset.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", band) or 0)
                    for item in ("OFFSET", "SIZE")
                )
                file.seek(offset)
                if _ZEROS in (stream := file.read(size)):
                    try:
                        zlib.decompress(stream)
                    except zlib.error as error:
                        raise RasterioIOError(f"a block of {Path(dataset.name).name} fails its checksum") from error

    def _verify_members(self, span: tuple[int, int, int, int]) -> None:
        """Each member is verified whole, when it is first read from."""
        paths, spans = self._members
        is_read = (spans[:, :2] < span[2:]).all(axis=1) & (spans[:, 2:] > span[:2]).all(axis=1)
        for path in {paths[row] for row in np.flatnonzero(is_read)} - self._verified:
            self._verified.add(path)
            if path.lower().endswith((".tif", ".tiff", ".vrt")) and Path(path).is_file():
                with Source.of(path).open() as member:
                    Checksums(member).verify((0, 0, member.width, member.height))

    @cached_property
    def _members(self) -> tuple[list[str], np.ndarray]:
        dataset = self._dataset
        whole = (0.0, 0.0, dataset.width, dataset.height)
        if dataset.driver != "VRT" or not dataset.name.lower().endswith(".vrt") or not Path(dataset.name).is_file():
            return dataset.files[1:], np.tile(whole, (len(dataset.files[1:]), 1))
        paths, spans = [], []
        # Only the paths matter, and a band's description may be in any code page.
        text = Path(dataset.name).read_text(encoding="utf-8", errors="replace")
        for source in ElementTree.fromstring(text).iterfind(".//*[SourceFilename]"):
            place = source.find("DstRect")
            left, top, width, height = (
                whole if place is None else (float(place.attrib[key]) for key in ("xOff", "yOff", "xSize", "ySize"))
            )
            paths.append(str(Path(dataset.name).parent / source.findtext("SourceFilename", "")))
            spans.append((left, top, left + width, top + height))
        return paths, np.reshape(spans, (-1, 4))
