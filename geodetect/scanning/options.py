"""The options that shape a scan's result, checked and read once."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date as Day
from datetime import datetime
from numbers import Real
from pathlib import Path
from typing import Any, Self

from pyproj import CRS
from pyproj.exceptions import CRSError

from geodetect.errors import UsageError
from geodetect.inputs.areas import Areas, Features, read_areas
from geodetect.raster.band_files import BandFiles
from geodetect.raster.dates import in_utc
from geodetect.raster.fingerprints import digest
from geodetect.raster.masks import Mask, digest_of, read_mask
from geodetect.raster.scene import Scene
from geodetect.raster.source import Source
from geodetect.sources.delivery_clouds import with_own_cloud_mask

_LOWEST_M, _HIGHEST_M = -600, 9000


@dataclass(frozen=True)
class ScanOptions:
    """It can be sent to another process. Make it with `ScanOptions.of`."""

    min_score: float | None = None  # None is the model's own threshold
    aoi: Areas | None = None
    mask: Areas | Source | None = None
    gsd: float | None = None  # metres
    crs: str | None = None
    bands: tuple[int, ...] | None = None
    date: datetime | None = None
    height: float | str | None = None  # of the ground under an RPC scene: metres, or the path of a DEM
    finds_cloud: bool = True

    @classmethod
    def of(
        cls,
        *,
        min_score: float | None = None,
        aoi: Features | None = None,
        buffer: float | None = None,
        mask: Features | None = None,
        gsd: float | None = None,
        crs: object = None,
        bands: str | int | Sequence[int] | None = None,
        date: str | Day | None = None,
        height: float | str | os.PathLike[str] | None = None,
        clouds: str = "auto",
    ) -> Self:
        """From values as the command line or a Python caller gives them."""
        if metres("--buffer", buffer) and aoi is None:
            raise UsageError("--buffer grows the features of --aoi. Give --aoi too.")
        if isinstance(mask, str | os.PathLike) and "://" in os.fspath(mask):
            raise UsageError("--mask takes a file, not a URL. Download the file first.")
        if clouds not in ("auto", "off"):
            raise UsageError(f"--clouds is {clouds!r}. Give auto or off.")
        return cls(
            height=None if height is None else _height(height),
            finds_cloud=clouds == "auto",
            min_score=None if min_score is None else _score(min_score),
            gsd=metres("--gsd", gsd),
            crs=None if crs is None else _crs(crs),
            bands=None if bands is None else _bands(bands),
            date=None if date is None else _date(date),
            aoi=None if aoi is None else read_areas(aoi, "aoi", buffer),
            mask=None if mask is None else read_mask(mask),
        )

    def open(self, source: Source) -> Scene:
        source = replace(with_own_cloud_mask(source), acquired=self.date or source.acquired)
        if source.tiles:
            from geodetect.raster.remote.tile_scene import TileScene

            return TileScene(source, source.tiles, self.bands)
        if source.green_blue:
            return BandFiles(source, self.crs, self.gsd, self.height)
        return Scene(source, self.crs, self.gsd, self.bands, self.height)

    @property
    def files(self) -> list[str | None]:
        given = filter(None, (self.aoi, self.mask))
        files = [each.location if isinstance(each, Source) else each.path for each in given]
        return [*files, self.height] if isinstance(self.height, str) else files

    def fingerprint(self, scene: Scene) -> str:
        """Changes with any option. Areas count by their shapes, since QGIS hands them over in a new file each time."""
        dem = Source.of(self.height) if isinstance(self.height, str) else None
        inputs = [each and digest_of(each) for each in (self.aoi, self.mask, dem, *own_cloud_masks(scene))]
        inputs += [digest(ground)] if (ground := scene.source.ground_wkb) else []
        plain = replace(self, aoi=None, mask=None, date=scene.acquired, height=None if dem else self.height)
        return repr((plain, inputs, scene.source.bands))


def own_cloud_masks(scene: Scene) -> list[Mask]:
    """Those that came with it."""
    masks: list[Mask] = [read_mask(mask) for mask in scene.source.masks]
    outlines = scene.dimap.clouds() if scene.dimap else None
    return [*masks, outlines] if outlines else masks


def metres(option: str, value: float | None) -> float | None:
    if value is not None and not (isinstance(value, Real) and 0 < value < math.inf):
        raise UsageError(f"{option} is {value!r}. Give a positive number of metres.")
    return None if value is None else float(value)


def _score(value: float) -> float:
    if not (isinstance(value, Real) and 0 <= value <= 1):
        raise UsageError(f"--min-score is {value!r}. Give a number from 0 to 1.")
    return float(value)


def _height(value: object) -> float | str:
    if isinstance(value, str | os.PathLike) and (path := Path(value).expanduser()).is_file():
        return str(path.absolute())
    try:
        height_m = float(str(value))
    except ValueError:
        height_m = math.nan
    if not _LOWEST_M <= height_m <= _HIGHEST_M:
        raise UsageError(
            f"--height is {value!r}. Give the ground's height in metres, or the path of a DEM that exists."
        )
    return height_m


def _crs(value: Any) -> str:
    try:
        crs = CRS.from_user_input(value)
    except CRSError:
        crs = None
    if crs is None or not (crs.is_projected or crs.is_geographic):
        raise UsageError(f"--crs {value!r} is no geographic or projected CRS. Give one such as EPSG:32633.")
    return crs.srs


def _bands(value: str | int | Sequence[int]) -> tuple[int, ...]:
    texts = [str(number) for number in value] if isinstance(value, list | tuple) else str(value).split(",")
    if len(texts) not in (1, 3) or not all(text.strip().isdecimal() and int(text) > 0 for text in texts):
        raise UsageError(f"--bands is {value!r}. Give red, green and blue, as in 5,3,2, or one band; the first is 1.")
    return tuple(map(int, texts))


def _date(value: str | Day) -> datetime:
    if not (moment := in_utc(value.isoformat() if isinstance(value, Day) else str(value))):
        raise UsageError(f"--date is {value!r}. Give the year first, as in 2024-05-31 or 2024-05-31T10:20:00Z.")
    return moment
