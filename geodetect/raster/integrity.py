"""Damage that GDAL would pass over, and files that hold more than it would show."""

import logging
import re
import threading
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

import numpy as np
import rasterio
from rasterio.errors import RasterioIOError

from geodetect.errors import SceneError
from geodetect.raster.fingerprints import files_of
from geodetect.raster.source import Source

# What libjpeg, libtiff, libpng and OpenJPEG say where they carry on with made-up pixels.
_DAMAGE = re.compile(
    r"corrupt|premature|truncat|not enough data|too short|not terminated|crc|bad huffman|invalid sos", re.IGNORECASE
)
_LEAST_SHARE = 1 / 16  # of the first image's pixels: a smaller one is a thumbnail or a grid of cloud cover
_MOST_LOOKED_AT = 20
_reading = threading.local()


class _Complaints(logging.Filter):
    """rasterio only logs what GDAL says without failing: warnings as such, and errors at the level INFO."""

    def __init__(self, logger: logging.Logger) -> None:
        super().__init__()
        self._logger, self._level = logger, logger.level
        logger.addFilter(self)
        logger.setLevel(min(logging.INFO, logger.getEffectiveLevel()))

    def filter(self, record: logging.LogRecord) -> bool:
        heard = getattr(_reading, "complaints", None)
        if heard is not None and record.levelno >= logging.INFO and _DAMAGE.search(text := record.getMessage()):
            heard.append(text)
        return record.levelno >= (self._level or (self._logger.parent or self._logger).getEffectiveLevel())


for _name in ("rasterio._env", "rasterio._err"):
    _Complaints(logging.getLogger(_name))


@contextmanager
def strictly() -> Iterator[None]:
    """Round a read of pixels: a decoder's complaint about the data is a failure."""
    complaints: list[str] = []
    _reading.complaints = complaints
    try:
        yield
    finally:
        _reading.complaints = None
    if complaints:
        raise RasterioIOError(re.sub(r"^CPLE_\w+( in |:)", "", complaints[0]))


def refuse_short_raw_files(dataset: rasterio.DatasetReader, name: str) -> None:
    """GDAL takes the missing end of an ENVI file for zeros, in a mosaic too."""
    members = files_of(dataset)[1:] if dataset.driver == "VRT" else []
    for member in members:
        if not member.startswith("/vsi") and any(Path(header).is_file() for header in _headers_of(member)):
            with Source.of(member).open() as inner:
                refuse_short_raw_files(inner, f"{member}, a part of {name},")
    header = dataset.tags(ns="ENVI") if dataset.driver == "ENVI" else {}
    if header and header.get("file_compression", "0") == "0" and Path(dataset.name).is_file():
        pixel_bytes = dataset.count * np.dtype(dataset.dtypes[0]).itemsize
        needed = int(header.get("header_offset", 0)) + dataset.width * dataset.height * pixel_bytes
        if Path(dataset.name).stat().st_size < needed:
            raise SceneError(f"{name} is truncated: it is shorter than its header says. Copy or download it again.")


def _headers_of(path: str) -> list[str]:
    return (
        []
        if path.lower().endswith((".hdr", ".vrt", ".xml"))
        else [f"{path}.hdr", str(PurePath(path).with_suffix(".hdr"))]
    )


def refuse_several_images(source: Source, dataset: rasterio.DatasetReader) -> None:
    """GDAL opens the first image of a TIFF or NITF, and only lists the others."""
    if dataset.driver not in ("GTiff", "NITF") or source.is_remote:
        return
    images = 0
    for name in dataset.subdatasets[:_MOST_LOOKED_AT]:
        with warnings.catch_warnings(action="ignore"), rasterio.open(name) as image:
            is_placed_alike = image.transform.is_identity <= dataset.transform.is_identity
            images += is_placed_alike and image.width * image.height >= _LEAST_SHARE * dataset.width * dataset.height
    if images > 1:
        raise SceneError(
            f"{source.name} holds {images} images, of which only 1 would be read. "
            "Split it with `gdal_translate -sds IN OUT.tif`, and give the parts to `geodetect inventory`."
        )


def refuse_misplaced_overlays(source: Source) -> None:
    """GDAL reads one overlay of a KML or KMZ, and ignores its rotation."""
    suffix = PurePath(source.location).suffix.lower()
    if not source.is_file or suffix not in (".kml", ".kmz"):
        return
    try:
        document = _main_document(source.location) if suffix == ".kmz" else Path(source.location).read_bytes()
    except (OSError, zipfile.BadZipFile):  # opening it names the cause
        return
    remedy = "Open it in QGIS, and export it as a GeoTIFF."
    overlays = re.findall(rb"<(?:\w+:)?GroundOverlay\b.*?GroundOverlay>", document, re.DOTALL)
    if len(overlays) > 1 and not re.search(rb"<(\w+:)?(Region|NetworkLink)\b", document):  # those make a pyramid
        raise SceneError(f"{source.name} holds {len(overlays)} image overlays, and only a single one is read. {remedy}")
    if any(re.search(rb"rotation>\s*[-+]?[0.]*[1-9]", overlay) for overlay in overlays):
        remedy = "Georeference its picture in QGIS, and save it as a GeoTIFF."
        raise SceneError(f"{source.name} has an overlay with a rotation, which would be placed wrongly. {remedy}")


def _main_document(path: str) -> bytes:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.lower().endswith(".kml")]
        return archive.read(names[0]) if names else b""
