"""Some tiles of one level of a service: where they lie, and their pictures, from the cache or else from the server."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
import shapely
import simplejpeg

from geodetect.errors import SceneError
from geodetect.raster.remote import cache
from geodetect.raster.remote.addresses import HIDDEN, host_of, public
from geodetect.raster.remote.client import SHARED, Client

Tile = tuple[int, int]  # column and row
Run = tuple[int, int, int]  # a row, and the first and last of some columns in it

MISSING = b"missing"  # in the cache, for a tile that the server does not have


@dataclass(frozen=True)
class TileMatrix:
    """One level. Coordinates are in its CRS, east first."""

    level: int
    address: str  # of a tile, with {x}, {y}, {-y}, {q} or {bbox}
    crs: str
    west: float
    north: float
    pixel_size: float
    tile_width: int
    tile_height: int
    columns: int
    rows: int
    is_north_first: bool = False  # in {bbox}

    @property
    def steps(self) -> np.ndarray:
        """From one tile to the next, across and down."""
        return np.array([self.tile_width, -self.tile_height]) * self.pixel_size

    def address_of(self, tile: Tile) -> str:
        column, row = tile
        corners = np.array([(column, row), (column + 1, row + 1)])
        (west, north), (east, south) = np.add(corners * self.steps, (self.west, self.north)).tolist()
        bbox = (south, west, north, east) if self.is_north_first else (west, south, east, north)
        quadkey = "".join(str((column >> bit & 1) + 2 * (row >> bit & 1)) for bit in reversed(range(self.level)))
        values = {"x": column, "y": row, "-y": self.rows - 1 - row, "q": quadkey, "bbox": ",".join(map(repr, bbox))}
        address = self.address
        for name, value in values.items():
            address = address.replace(f"{{{name}}}", str(value))
        return address

    def runs_under(self, ground: shapely.Geometry) -> tuple[Run, ...]:
        """The tiles that a geometry in this CRS touches."""
        ground = shapely.transform(ground, lambda points: (points - (self.west, self.north)) / self.steps)
        if ground.is_empty:
            return ()
        top, bottom = np.clip(ground.bounds[1::2], 0, self.rows)
        rows = np.arange(int(top), np.ceil(bottom), dtype=np.int64)
        strips = shapely.intersection(ground, shapely.box(0, rows, self.columns, rows + 1))
        parts, strip_of = shapely.get_parts(strips, return_index=True)
        has_area = shapely.area(parts) > 0
        left, _, right, _ = shapely.bounds(parts[has_area]).reshape(-1, 4).T
        runs = np.column_stack([rows[strip_of[has_area]], np.floor(left), np.ceil(right) - 1]).astype(np.int64)
        return joined(map(tuple, runs.tolist()))


def joined(runs: Iterable[Run]) -> tuple[Run, ...]:
    """In reading order, and with no tile twice."""
    result: list[Run] = []
    for row, first, last in sorted(runs):
        if result and result[-1][0] == row and first <= result[-1][2] + 1:
            result[-1] = (row, result[-1][1], max(last, result[-1][2]))
        else:
            result.append((row, first, last))
    return tuple(result)


def count_of(runs: Iterable[Run]) -> int:
    return sum(last - first + 1 for _, first, last in runs)


@dataclass(frozen=True, repr=False)
class TileSet:
    """The tiles that make one scene. No others are fetched, or read from the cache."""

    service: str  # the same for all of its levels and dates
    matrix: TileMatrix
    runs: tuple[Run, ...]
    copy: str  # its folder in the cache
    client: Client = field(default=SHARED, compare=False)
    mark: str = ""  # tells it from the service's other scenes, even after it has gained tiles

    def __iter__(self) -> Iterator[Tile]:
        return ((column, row) for row, first, last in self.runs for column in range(first, last + 1))

    def __contains__(self, tile: Tile) -> bool:
        return any(first <= tile[0] <= last for _, first, last in self._runs_by_row.get(tile[1], ()))

    @cached_property
    def _runs_by_row(self) -> dict[int, list[Run]]:
        return {row: list(runs) for row, runs in groupby(self.runs, lambda run: run[0])}

    @cached_property
    def extent(self) -> tuple[int, int, int, int]:
        """The first column and row, and those after the last."""
        rows, firsts, lasts = zip(*self.runs, strict=True)
        return min(firsts), min(rows), max(lasts) + 1, max(rows) + 1

    @property
    def folder(self) -> Path:
        return cache.folder_of(self.copy)

    def with_ground(self, ground: shapely.Geometry) -> Self:
        return replace(self, runs=joined(self.runs + self.matrix.runs_under(ground)))

    def _path(self, tile: Tile) -> Path:
        return self.folder.joinpath(*map(str, tile))

    def is_cached(self, tile: Tile) -> bool:
        return self._path(tile).is_file()

    def content(self, tile: Tile) -> bytes:
        """The tile's file, or MISSING."""
        path = self._path(tile)
        with self.client.turn_at(path):
            if (content := cache.load(path)) is None:
                cache.store(path, content := self._fetch(tile))
        return content

    def picture(self, tile: Tile) -> np.ndarray | None:
        """(height, width, 4) RGBA in the size that the server sent. None if it has no such tile."""
        if (content := self.content(tile)) == MISSING:
            return None
        if (rgba := _decoded(content)) is None:  # damaged in the cache, since it was sound when it came
            cache.store(self._path(tile), self._fetch(tile))
            return self.picture(tile)
        return rgba

    def _fetch(self, tile: Tile) -> bytes:
        address = self.matrix.address_of(tile)
        if HIDDEN in address:
            raise SceneError(
                f"Tiles from {host_of(address)} are no longer in the cache, and the result does not hold their key. "
                "Run the command that made the result again."
            )
        reply = self.client.request(address)
        is_empty = reply.status == 200 and not reply.body
        if reply.status in (204, 404) or is_empty or b"TileOutOfRange" in reply.body[:1000]:
            return MISSING
        if reply.status != 200 or _decoded(reply.body) is None:
            raise reply.refusal("a tile as a whole 8-bit JPEG, PNG or WebP")
        return reply.body

    def stored(self) -> dict[str, Any]:
        """As JSON for a result, with no key."""
        matrix = asdict(self.matrix) | {"address": public(self.matrix.address)}
        plain = {"service": self.service, "copy": self.copy, "mark": self.mark}
        return plain | {"matrix": matrix, "runs": list(map(list, self.runs))}

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> Self:
        matrix, runs = TileMatrix(**stored["matrix"]), joined(map(tuple, stored["runs"]))
        return cls(stored["service"], matrix, runs, stored["copy"], mark=stored["mark"])


def _decoded(content: bytes) -> np.ndarray | None:
    if content.startswith(b"\xff\xd8"):
        try:
            return simplejpeg.decode_jpeg(content, "RGBA")  # unlike OpenCV, it does not fill in what is cut off
        except ValueError:
            return None
    if content.startswith(b"\x89PNG") and b"IEND" not in content[-64:]:
        return None
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.dtype != np.uint8:
        return None
    bands = pixels.shape[2] if pixels.ndim == 3 else 1
    return cv2.cvtColor(pixels, {1: cv2.COLOR_GRAY2RGBA, 3: cv2.COLOR_BGR2RGBA, 4: cv2.COLOR_BGRA2RGBA}[bands])
