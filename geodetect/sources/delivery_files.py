"""Lists the files of a folder or a zip by the paths under which GDAL opens them."""

import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from geodetect.errors import SceneError

_IN_ZIP = re.compile(r"/vsizip/(.*?\.zip)/", re.IGNORECASE)


def files_in(place: Path, unlisted: dict[str, str]) -> list[str]:
    """Every file at or below `place`, those in zips too. What cannot be listed goes into `unlisted`, with the cause."""
    files = []
    for file in _walked(place, unlisted) if place.is_dir() else [place]:
        try:
            files += members_of(file) if file.suffix.lower() == ".zip" else [str(file)]
        except SceneError as error:
            unlisted[str(file)] = str(error)
    return files


def _walked(folder: Path, unlisted: dict[str, str]) -> Iterator[Path]:
    def note(error: OSError) -> None:
        unlisted[error.filename] = f"{error.filename} cannot be listed: {error.strerror}. Check its permissions."

    walked = set()
    for parent, folders, names in os.walk(folder, onerror=note, followlinks=True):
        walked.add(Path(parent).resolve())
        folders[:] = [name for name in sorted(folders) if name[0] != "." and Path(parent, name).resolve() not in walked]
        yield from (Path(parent, name) for name in sorted(names) if name[0] != ".")


def members_of(archive: Path) -> list[str]:
    try:
        with zipfile.ZipFile(archive) as opened:
            names = sorted(opened.namelist())
    except (OSError, zipfile.BadZipFile) as error:
        raise SceneError(f"{archive} cannot be read as a zip ({error}). Download it again.") from error
    # macOS adds a hidden `._name` for each file.
    return [f"/vsizip/{archive}/{name}" for name in names if name[-1] != "/" and Path(name).name[0] != "."]


def archive_of(path: str) -> Path | None:
    match = _IN_ZIP.match(path)
    return Path(match[1]) if match else None
