"""A service's tiles as a scene. GDAL holds only its georeferencing; the pixels come from the tiles."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import product
from xml.sax.saxutils import escape

import cv2
import numpy as np
import shapely

from geodetect.raster.levels import Level, Span
from geodetect.raster.remote import cache
from geodetect.raster.remote.client import CONNECTIONS
from geodetect.raster.remote.tiles import Tile, TileSet
from geodetect.raster.scene import Scene
from geodetect.raster.source import Source

_COLOURS = ("Red", "Green", "Blue", "Alpha")
_REMEMBERED_TILES = 10_000


def header_of(tiles: TileSet) -> str:
    """The text of a VRT that has the tiles' place and bands, and no pixels."""
    matrix, (left, top, right, bottom) = tiles.matrix, tiles.extent
    west, north = np.add(matrix.steps * (left, top), (matrix.west, matrix.north)).tolist()
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{number}"><ColorInterp>{colour}</ColorInterp></VRTRasterBand>'
        for number, colour in enumerate(_COLOURS, 1)
    )
    return (
        f'<VRTDataset rasterXSize="{(right - left) * matrix.tile_width}" '
        f'rasterYSize="{(bottom - top) * matrix.tile_height}"><SRS>{escape(matrix.crs)}</SRS>'
        f"<GeoTransform>{west!r},{matrix.pixel_size!r},0,{north!r},0,{-matrix.pixel_size!r}</GeoTransform>"
        f"{bands}</VRTDataset>"
    )


class TileScene(Scene):
    """All that a file's sample would decide is known, so no tile is read before a window needs it."""

    def __init__(self, source: Source, tiles: TileSet, bands: tuple[int, ...] | None) -> None:
        super().__init__(source, bands=bands)
        block = (tiles.matrix.tile_width, tiles.matrix.tile_height)
        self.full = self._sample_level = _TileLevel(self.dataset, self.full.size, block, tiles=tiles)
        self.acquired, self.is_lossy = source.acquired, True
        self.alpha, self.has_mask = (len(_COLOURS), 127), False

    def level_for(self, shrink: float) -> Level:
        return self.full

    def fit_stretch(
        self, wanted_px: tuple[float, ...] | None = None, masked_px: shapely.Geometry | None = None
    ) -> None:
        return None


@dataclass(frozen=True, kw_only=True)
class _TileLevel(Level):
    tiles: TileSet
    _digests: dict[Tile, str] = field(default_factory=dict)

    def read(self, bands: Sequence[int], span: Span) -> np.ndarray:
        """Transparent wherever there is no tile, or only a placeholder."""
        (width, height), (first_column, first_row, _, _) = self.block, self.tiles.extent
        columns = range(first_column + span[0] // width, first_column + (span[2] - 1) // width + 1)
        rows = range(first_row + span[1] // height, first_row + (span[3] - 1) // height + 1)
        wanted = [(column, row) for row in rows for column in columns if (column, row) in self.tiles]
        self._fetch({near for tile in wanted for near in self._around(tile)})

        rgba = np.zeros((len(rows) * height, len(columns) * width, len(_COLOURS)), np.uint8)
        for tile in wanted:
            picture = self.tiles.picture(tile)
            if picture is not None and not self._is_placeholder(tile, picture):
                if picture.shape[:2] != (height, width):
                    picture = cv2.resize(picture, self.block, interpolation=cv2.INTER_AREA)
                x, y = (tile[0] - columns[0]) * width, (tile[1] - rows[0]) * height
                rgba[y : y + height, x : x + width] = picture
        x, y = span[0] % width, span[1] % height
        planes = cv2.split(rgba[y : y + span[3] - span[1], x : x + span[2] - span[0]])
        return np.stack([planes[band - 1] for band in bands])

    def _around(self, tile: Tile) -> list[Tile]:
        """The tile itself, and its neighbours in the scene."""
        near = product(range(tile[0] - 1, tile[0] + 2), range(tile[1] - 1, tile[1] + 2))
        return [each for each in near if each in self.tiles]

    def _fetch(self, tiles: set[Tile]) -> None:
        if absent := sorted(tile for tile in tiles if not self.tiles.is_cached(tile)):
            with ThreadPoolExecutor(CONNECTIONS, "geodetect-fetch") as pool:
                list(pool.map(self.tiles.content, absent))

    def _is_placeholder(self, tile: Tile, picture: np.ndarray) -> bool:
        """No ground is of one colour, or the same twice over. A picture that has been repeated is then known alone."""
        pixels = picture.view(np.uint32)
        if pixels.min() == pixels.max():
            return True
        digest = self._digest(tile)
        mark = self.tiles.folder / "placeholders" / digest
        if mark.is_file():
            return True
        is_repeated = sum(self._digest(near) == digest for near in self._around(tile)) > 1
        if is_repeated:
            cache.store(mark, b"")
        return is_repeated

    def _digest(self, tile: Tile) -> str:
        if len(self._digests) > _REMEMBERED_TILES:
            self._digests.clear()
        if tile not in self._digests:
            self._digests[tile] = hashlib.sha256(self.tiles.content(tile)).hexdigest()[:32]
        return self._digests[tile]
