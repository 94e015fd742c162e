"""A remote GeoTIFF that is read through the cache, in pages, so that no byte of it is fetched twice."""

import io
import json
import re
import shutil
from copy import copy
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import rasterio

from geodetect.errors import SceneError
from geodetect.raster.remote import cache
from geodetect.raster.remote.addresses import host_of
from geodetect.raster.remote.client import SHARED, Client

_PAGE_BYTES = 64 << 10
_NAME = "scene.tif"  # all that GDAL learns of the address, so no message of its own can hold a secret


@dataclass(frozen=True, repr=False)
class CachedFile:
    address: str
    copy: str  # its folder in the cache
    client: Client = field(default=SHARED, compare=False)
    # GDAL cannot pass on an exception from our reads, so it waits here until GDAL has reported a short read.
    failures: list[BaseException] = field(default_factory=list, compare=False)

    def open(self, **options: Any) -> rasterio.DatasetReader:
        """rasterio ties the file to the thread that opens it, which must close it too. Any thread may read."""
        size = self.version()["size"]

        def opener(path: str, mode: str = "rb") -> io.RawIOBase:
            if Path(path).name != _NAME:
                raise FileNotFoundError(path)
            return _Stream(self, size)

        dataset = rasterio.open(_NAME, driver="GTiff", opener=opener, **options)
        if self.failures:
            dataset.close()
        return dataset

    def raise_any_failure(self) -> None:
        if self.failures:
            raise copy(self.failures[0]) from None

    @property
    def is_started(self) -> bool:
        return (cache.folder_of(self.copy) / "version").is_file()

    def version(self) -> dict[str, Any]:
        """The file's `size`, and the server's `etag` and `modified` for it."""
        path = cache.folder_of(self.copy) / "version"
        with self.client.turn_at(self.copy):
            if cache.load(path) is None:
                self._fetch(0, 0)
        return json.loads(path.read_bytes())

    def read(self, start: int, end: int) -> bytes:
        folder, numbers = cache.folder_of(self.copy), range(start // _PAGE_BYTES, (end - 1) // _PAGE_BYTES + 1)
        pages: list[bytes] = []
        with self.client.turn_at(self.copy):
            cached = [(number, cache.load(folder / str(number))) for number in numbers]
            for is_absent, group in groupby(cached, lambda page: page[1] is None):
                run = list(group)
                pages += [self._fetch(run[0][0], run[-1][0])] if is_absent else [page or b"" for _, page in run]
        return b"".join(pages)[start % _PAGE_BYTES :][: end - start]

    def _fetch(self, first: int, last: int) -> bytes:
        start, end = first * _PAGE_BYTES, (last + 1) * _PAGE_BYTES
        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        reply = self.client.request(self.address, headers=headers, most_bytes=end - start)
        sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", reply.headers.get("Content-Range", ""))
        if (
            reply.status != 206
            or not sent
            or (int(sent[1]), len(reply.body)) != (start, min(end, int(sent[2])) - start)
        ):
            raise reply.refusal("the range of bytes that was asked for")
        folder = cache.folder_of(self.copy)
        version = {
            "size": int(sent[2]),
            "etag": reply.headers.get("ETag"),
            "modified": reply.headers.get("Last-Modified"),
        }
        known = cache.load(folder / "version")
        if known and json.loads(known) != version:
            shutil.rmtree(folder, ignore_errors=True)
            raise SceneError(f"A file on {host_of(self.address)} has been replaced. Run the same command again.")
        if not known:
            cache.store(folder / "version", json.dumps(version).encode())
        for offset in range(0, len(reply.body), _PAGE_BYTES):
            cache.store(folder / str(first + offset // _PAGE_BYTES), reply.body[offset : offset + _PAGE_BYTES])
        return reply.body


class _Stream(io.RawIOBase):
    def __init__(self, file: CachedFile, size: int) -> None:
        self._file, self._size, self._position = file, size, 0
        self._header = b""  # GDAL reads it a few bytes at a time

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> bytes:
        start, end = self._position, self._size if size < 0 else min(self._position + size, self._size)
        if end <= start or self._file.failures:
            return b""
        try:
            self._header = self._header or self._file.read(0, min(_PAGE_BYTES, self._size))
            content = self._header[start:end] if end <= len(self._header) else self._file.read(start, end)
        except BaseException as error:  # noqa: BLE001 (it is raised again by `Source`)
            self._file.failures.append(copy(error))  # without its traceback, which holds the dataset
            return b""
        self._position = end
        return content
