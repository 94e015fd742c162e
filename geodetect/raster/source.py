"""Where a raster is, what it may be called in public, and how its failures read."""

import os
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.env import PROJDataFinder, set_proj_data_search_path
from rasterio.errors import NotGeoreferencedWarning, RasterioError

import geodetect
from geodetect.errors import SceneError

if TYPE_CHECKING:
    from geodetect.raster.remote.cached_file import CachedFile
    from geodetect.raster.remote.tiles import TileSet

USER_AGENT = f"geodetect/{geodetect.__version__}"
RETILE = "Save it in tiles: gdal_translate -of COG IN OUT.tif"

_URL = re.compile(r"https?://", re.IGNORECASE)
_URL_SECRETS = re.compile(r"(https?://)(?:[^/\s]*@)?([^?#\s'\"]*)(?:[?#][^\s'\"]*)?", re.IGNORECASE)
ARCHIVES = ("/vsizip/", "/vsitar/", "/vsigzip/", "/vsimem/")
_VECTOR_SUFFIXES = {".shp", ".geojson", ".json", ".gpkg", ".fgb", ".kml", ".kmz", ".gml", ".csv", ".dxf", ".gpx"}

_NOT_BUILT_IN = {".pdf", ".ecw", ".sid"}
_SETTINGS = {
    "GDAL_CACHEMAX": 32 << 20,  # the reader keeps what it decodes, so the default 5% of RAM would be wasted
}
# With any other values GDAL passes over damage without a word, so the user's environment does not override these.
_STRICT_SETTINGS = {
    "GDAL_NUM_THREADS": "1",  # a GeoTIFF's threads do report errors, so it is opened with its own number
    "VRT_NUM_THREADS": "1",
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
    "GTIFF_IGNORE_READ_ERRORS": "NO",
}
_HTTP_SETTINGS = {
    "GDAL_HTTP_USERAGENT": USER_AGENT,
    "GDAL_HTTP_MAX_RETRY": 3,
    "GDAL_HTTP_RETRY_DELAY": 0.5,
    "GDAL_HTTP_CONNECTTIMEOUT": 15,
    "GDAL_HTTP_LOW_SPEED_TIME": 30,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
}

# OpenJPEG's own threads, which work within a tile, report errors too.
os.environ.setdefault("OPJ_NUM_THREADS", "ALL_CPUS")
# PROJ_LIB or PROJ_DATA may be left over from another GIS, whose database the PROJ in rasterio's wheel cannot read.
# The GeoTIFF driver takes the path from the environment alone.
if (_OWN_PROJ_DATA := PROJDataFinder().search_wheel()) and os.environ.keys() & {"PROJ_DATA", "PROJ_LIB"}:
    os.environ["PROJ_DATA"] = _OWN_PROJ_DATA
    set_proj_data_search_path(_OWN_PROJ_DATA)


def read_side_car(path: str) -> bytes | None:
    """A small file that came with a raster, in a zip or not. None if there is none."""
    try:
        if member := re.fullmatch(r"(?i)/vsizip/(.*?\.zip)/(.*)", path):
            with zipfile.ZipFile(member[1]) as archive:
                return archive.read(member[2])
        return Path(path).read_bytes()
    except (OSError, KeyError, zipfile.BadZipFile):
        return None


def printable(path: str) -> str:
    """A file's name may hold bytes that are no UTF-8, which no result could store."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def without_secrets(text: str) -> str:
    """Strip the user, password, query and fragment from every URL in the text."""
    return _URL_SECRETS.sub(r"\1\2", text)


@dataclass(frozen=True, repr=False)
class Source:
    """One raster to scan. `Source.of` makes it from a path or URL; catalogues and deliveries fill in the rest."""

    location: str  # an absolute path, a URL with its secrets, a path inside an archive, or the text of a VRT
    name: str  # the `scene` field of a result, and what messages call it
    acquired: datetime | None = None
    bands: tuple[int, ...] | None = None
    masks: tuple[str, ...] = ()  # cloud masks that came with it
    green_blue: "tuple[Source, ...]" = ()  # the other two files, if this one holds only red
    # Of a service's scene:
    ground_wkb: bytes | None = None  # the part that is to be looked at, in degrees
    tiles: "TileSet | None" = None  # its pixels, if `location` is only a header
    cached: "CachedFile | None" = None  # the way to `location` through the cache

    @classmethod
    def of(cls, place: "str | os.PathLike[str] | Source") -> "Source":
        if isinstance(place, Source):
            return place
        text = os.fspath(place).removeprefix("/vsicurl/")
        if _URL.match(text):
            parts = urlsplit(text)
            return cls(text, f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")
        if text.startswith(ARCHIVES):
            return cls(text, without_secrets(text))
        if text.startswith("/vsi") or re.match(r"\w{2,}://", text):
            kind = re.split(r"[:/?]", text.lstrip("/"))[0]
            raise SceneError(f"{kind} addresses are not read. Give a file, or an http(s) URL, which may be signed.")
        path = os.path.abspath(Path(text).expanduser())  # noqa: PTH100 (side-car files lie beside a link, not its target)
        return cls(path, printable(path))

    def __repr__(self) -> str:
        return f"Source({self.name!r})"

    @property
    def is_remote(self) -> bool:
        return bool(_URL.match(self.location))

    @property
    def is_file(self) -> bool:
        return not (self.is_remote or self.location.startswith((*ARCHIVES, "<")))

    @property
    def _gdal_path(self) -> str:
        # Spelt out, because rasterio would look for cloud credentials on seeing a cloud provider's host name.
        return f"/vsicurl/{self.location.replace(' ', '%20')}" if self.is_remote else self.location

    def open(self, **options: Any) -> rasterio.DatasetReader:
        remedy = "Check that it is a whole raster that GDAL reads, such as a GeoTIFF."
        if self.is_remote:
            remedy = "Check the address, that its signature is still valid, and that the server allows range requests."
        elif self.is_file:
            path = Path(self.location)
            if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a forbidden folder)
                raise SceneError(f"{self.name} does not exist. Check the path.")
            if not os.access(path, os.R_OK):
                raise SceneError(f"{self.name} may not be read. Check its permissions.")
            if printable(self.location) != self.location:
                raise SceneError(f"{self.name} has a name that is not UTF-8, which GDAL cannot open. Rename it.")
            if path.suffix.lower() in _NOT_BUILT_IN:
                remedy = "This build of GDAL cannot read that format. Open it in QGIS, and export it as a GeoTIFF."
            if path.suffix.lower() in _VECTOR_SUFFIXES:
                remedy = "It seems to be a vector file: give a raster as the scene, and areas with --aoi."
        with self._gdal("cannot be opened as a raster", remedy), warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            if self.name.lower().endswith((".tif", ".tiff")):
                options["NUM_THREADS"] = os.environ.get("GDAL_NUM_THREADS", "ALL_CPUS")
            return self.cached.open(**options) if self.cached else rasterio.open(self._gdal_path, **options)

    def reading(self) -> Any:
        """The context for any read of pixels or metadata, in whichever thread."""
        if self.is_remote:
            return self._gdal("could not be read", "Run the same command again to resume.")
        return self._gdal("is truncated or corrupt", "Copy or download it again.")

    @contextmanager
    def _gdal(self, failure: str, remedy: str) -> Iterator[None]:
        settings: dict[str, Any] = _SETTINGS | _HTTP_SETTINGS
        if self.is_remote:
            has_side_cars = self.name.lower().endswith((".jpg", ".jpeg", ".png"))
            settings["GDAL_DISABLE_READDIR_ON_OPEN"] = "TRUE" if has_side_cars else "EMPTY_DIR"
            settings["CPL_VSIL_CURL_NON_CACHED"] = "/vsicurl/"  # a retry in this process must ask the server afresh
        try:
            with rasterio.Env(
                **{key: value for key, value in settings.items() if key not in os.environ}, **_STRICT_SETTINGS
            ):
                yield
            if self.cached:
                self.cached.raise_any_failure()
        except (RasterioError, CPLE_BaseError, UnicodeError, OSError) as error:
            if self.cached:
                self.cached.raise_any_failure()
            if re.search("too large block|integer overflow", cause := self._cause(error), re.IGNORECASE):
                remedy = f"The limit is 2 GiB a block. {RETILE}"
            # Not chained: GDAL's own text holds the URL's secrets.
            raise SceneError(f"{self.name} {failure} ({cause}). {remedy}") from None

    def _cause(self, error: BaseException) -> str:
        member = None
        while error.__cause__ is not None:
            error = error.__cause__
            member = member or re.match(r"(.+), band \d+: IReadBlock failed", str(error))
        text = str(error)
        if member and not self.is_remote and Path(member[1]).name not in (Path(self.location).name, *text.split()):
            text = f"in {Path(member[1]).name}: {text}"
        text = text.replace(self._gdal_path, "the file").replace("'the file'", "the file")
        if self.is_remote:
            parts = urlsplit(self.location)
            # GDAL also names a file by what follows the last slash, which may be the tail of a signature.
            for secret in filter(None, (parts.query, parts.query.rpartition("/")[2], parts.password)):
                text = text.replace(secret, "")
        return " ".join(without_secrets(text).split()).rstrip(".")[:200]
