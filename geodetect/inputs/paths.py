"""Paths that pyogrio would misread."""

import glob
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_URL_MARKS = re.compile("[!;]")


@contextmanager
def plain(path: str | Path) -> Iterator[str | Path]:
    """Another way to the same file if need be: except on Windows, pyogrio parses a path as if it were a URL."""
    if not _URL_MARKS.search(str(path)) or os.name == "nt":
        yield path
        return
    path = Path(path).absolute()
    with tempfile.TemporaryDirectory() as folder:
        if not _URL_MARKS.search(path.name):
            (link := Path(folder, "folder")).symlink_to(path.parent)
            yield link / path.name
            return
        for file in path.parent.glob(f"{glob.escape(path.stem)}.*"):  # a Shapefile is several
            Path(folder, _URL_MARKS.sub("_", file.name)).symlink_to(file)
        yield Path(folder, _URL_MARKS.sub("_", path.name))
