"""Recognises a raster by what it holds, wherever it lies. No pixel is decoded."""

import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import rasterio

from geodetect.errors import SceneError
from geodetect.raster.bands import band_descriptions
from geodetect.raster.source import Source, without_secrets

_WHOLE_BYTES = 8 << 20  # larger files are sampled. Both this and the samples halve with every 8 files of a mosaic
_SAMPLES, _FEWEST_SAMPLES, _SAMPLE_BYTES = 64, 4, 16 << 10


@dataclass(frozen=True)
class Fingerprint:
    content: str  # the same for the same imagery, after a move, a copy or new overviews
    revision: str  # changes whenever a scan's result could. A sampled file adds its time of change


def fingerprint_of(source: Source, dataset: rasterio.DatasetReader) -> Fingerprint:
    if tiles := source.tiles:  # a copy in the cache never changes
        return Fingerprint(digest(tiles.copy, tiles.mark), digest(tiles.copy, tiles.mark, tiles.runs))
    own = _of_one_file(source, dataset)
    for band in source.green_blue:
        with band.open() as band_dataset:
            own = Fingerprint(own.content, digest(own.revision, _of_one_file(band, band_dataset).revision))
    return own


def _of_one_file(source: Source, dataset: rasterio.DatasetReader) -> Fingerprint:
    with source.reading():
        placement, bands = _header_marks(dataset)
        # QGIS rewrites .aux.xml whenever it has shown a raster, so that file counts only by its effect.
        files = [name for name in files_of(dataset) if not name.lower().endswith(".aux.xml")]
        if source.is_remote:
            content, revision = _remote_marks(source)
        else:
            marks = {name: _file_marks(name, len(files)) for name in files}
            content = repr([mark[0] for name, mark in marks.items() if not name.lower().endswith(".ovr")])
            revision = repr(list(marks.values()))
    return Fingerprint(digest(content, placement), digest(revision, placement, bands))


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def files_of(dataset: rasterio.DatasetReader) -> list[str]:
    """GDAL names a VRT's members, but not those of the VRTs among them."""
    files = list(dict.fromkeys(dataset.files))
    known = set(files)
    for name in files:  # which grows as it is read
        if name.lower().endswith(".vrt") and name != dataset.name and os.path.isfile(name):  # noqa: PTH113
            with Source.of(name).open() as member:
                files += [own for own in member.files if own not in known]
                known.update(member.files)
    return files


def _header_marks(dataset: rasterio.DatasetReader) -> tuple[str, str]:
    gcps, gcp_crs = dataset.gcps
    systems = [crs and crs.to_wkt() for crs in (dataset.crs, gcp_crs)]
    placement = (tuple(dataset.transform), [(g.row, g.col, g.x, g.y) for g in gcps], dataset.tags(ns="RPC"))
    bands = (dataset.nodatavals, dataset.colorinterp, band_descriptions(dataset))
    return repr(placement), repr((systems, bands, sorted(dataset.tags().items())))


def _file_marks(place: str, file_count: int) -> tuple[str, int | None]:
    """A hash, and the time of change if the hash is of samples. A member of an archive counts as the archive."""
    path = Path(
        re.sub(r"^/vsi\w+/", "", place).replace("{", "").replace("}", "") if place.startswith("/vsi") else place
    )
    # Not Path.is_file, which raises on a name that is too long.
    holder = next((each for each in (path, *path.parents) if os.path.isfile(each)), None)  # noqa: PTH113
    if holder is None:
        return without_secrets(place), None
    status = holder.stat()
    hashed = hashlib.sha256(f"{status.st_size} {path.relative_to(holder).as_posix()}".encode())
    if status.st_size <= _WHOLE_BYTES // 2 ** (file_count // 8):
        hashed.update(holder.read_bytes())
        return hashed.hexdigest(), None
    for sample in _samples(holder, status.st_size, max(_SAMPLES >> (file_count // 8), _FEWEST_SAMPLES)):
        hashed.update(sample)
    return hashed.hexdigest(), status.st_mtime_ns


def _samples(path: Path, size: int, count: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        for index in range(count):
            file.seek(max(size - _SAMPLE_BYTES, 0) * index // (count - 1))
            yield file.read(_SAMPLE_BYTES)


def _remote_marks(source: Source) -> tuple[str, str]:
    if source.cached:
        version = source.cached.version()
        content = repr((source.name, version["size"], source.cached.read(0, min(_SAMPLE_BYTES, version["size"]))))
        return content, repr((content, version))
    from geodetect.raster.remote.client import SHARED

    with suppress(SceneError):
        reply = SHARED.request(
            source.location, headers={"Range": f"bytes=0-{_SAMPLE_BYTES - 1}"}, most_bytes=_SAMPLE_BYTES
        )
        if reply.status in (200, 206):
            content = repr((source.name, reply.headers.get("Content-Range"), reply.body[:_SAMPLE_BYTES]))
            return content, repr((content, reply.headers.get("ETag"), reply.headers.get("Last-Modified")))
    return source.name, uuid.uuid4().hex  # not known to be unchanged, so nothing is reused
