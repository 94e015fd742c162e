"""The cache on disk: a folder for each layer or file, and in it one for each time that it was fetched afresh.

A result names the copy that it was scanned from, so its report and its training see the pixels that were reviewed.
"""

import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from geodetect.errors import OutputError, SceneError

FRESH_DAYS = 30  # providers renew their imagery under the same address
_COPY = re.compile(r"[0-9a-f]+/\d+")


def cache_root() -> Path:
    given = os.environ.get("GEODETECT_CACHE")
    return Path(given).expanduser() if given else platformdirs.user_cache_path("geodetect", appauthor=False)


def current_copy(key: str, expires: bool = True) -> str:
    """The folder, relative to the cache, that a new run should use."""
    now = time.time_ns() // 1_000_000
    folder = cache_root() / key
    newest = max((int(copy.name) for copy in folder.glob("*") if copy.name.isdecimal()), default=None)
    if newest is None or (expires and now - newest > FRESH_DAYS * 86_400_000):
        store(folder / str(newest := now) / "started", b"")
    return f"{key}/{newest}"


def folder_of(copy: str) -> Path:
    if not _COPY.fullmatch(copy):
        raise SceneError("The result's record of a scene was edited. Scan it again.")
    return cache_root() / copy


def load(path: Path) -> bytes | None:
    """None if it is not there. A power cut may leave an empty file, which counts as none."""
    try:
        return path.read_bytes() or None
    except OSError:
        return None


def store(path: Path, content: bytes) -> None:
    """The file appears whole or not at all, also to another run."""
    staged = path.with_name(f".{os.getpid()}-{threading.get_ident()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        staged.write_bytes(content)
        staged.replace(path)
    except OSError as error:
        with suppress(OSError):
            staged.unlink()
        raise OutputError(
            f"The cache of imagery in {cache_root()} cannot be written ({error.strerror}). "
            "Free some space there or set GEODETECT_CACHE, then run the same command to resume."
        ) from error
