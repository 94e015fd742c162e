"""Where a run writes: checked before any work, and held by one run at a time."""

import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from pyogrio.errors import DataLayerError, DataSourceError

from geodetect.errors import OutputError
from geodetect.results.geopackage import remedy_for

Inputs = Iterable[str | os.PathLike[str] | None]


def check_destination(path: Path, overwrite: bool, inputs: Inputs = ()) -> None:
    """Refuse a file that could not, or must not, be written."""
    if not os.path.isdir(path.parent):  # noqa: PTH112 (Path.is_dir raises on a forbidden folder)
        raise OutputError(f"The folder {path.parent} does not exist. Create it, or write somewhere else.")
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise OutputError(f"The folder {path.parent} is not writable. Write somewhere else.")
    if not os.path.lexists(path):
        return
    if _is_among(path, inputs):
        raise OutputError(f"{path} is also an input. Give the output another name.")
    if path.is_dir():
        raise OutputError(f"{path} is a folder. Give the name of a file.")
    if not overwrite:
        raise OutputError(f"{path} exists. Add --overwrite to replace its results, or give another name.")
    if not os.access(path, os.W_OK):
        raise OutputError(f"{path} is read-only. Make it writable, or give another name.")
    if _is_held_open(path):
        raise OutputError(f"{path} is open in another program. Close it there, or give another name.")


def _is_held_open(path: Path) -> bool:
    """Windows replaces no file that is open. A GeoPackage is changed in place, so it need not be replaced."""
    if os.name != "nt" or path.suffix.lower() == ".gpkg":
        return False
    try:
        path.rename(path)
    except PermissionError:
        return True
    return False


def _is_among(path: Path, inputs: Inputs) -> bool:
    return any(place and os.path.exists(place) and path.samefile(place) for place in inputs)  # noqa: PTH110


class Destination:
    """A context manager. `folder`, hidden beside the file, holds the lock, and stays while anything else is in it."""

    def __init__(self, path: str | os.PathLike[str], overwrite: bool = False, inputs: Inputs = ()) -> None:
        self.path = Path(path).expanduser().resolve()
        self.folder = self.path.parent / f".{self.path.name}.geodetect"
        self._overwrite, self._inputs = overwrite, list(inputs)
        self._stage, self._ready = self.folder / "stage", self.folder / "ready"
        self._lock = FileLock(self.folder / "lock", timeout=0, thread_local=False)

    def __enter__(self) -> Self:
        check_destination(self.path, True, self._inputs)
        with self.failures():
            self.folder.mkdir(exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout:
                raise OutputError(f"Another run is writing {self.path}. Wait for it, or give another name.") from None
        try:  # only now, since the run that held the lock may have written the file
            with self.failures():
                self._move_into_place()
            check_destination(self.path, self._overwrite)
        except OutputError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._stage, ignore_errors=True)
        self._lock.release()
        with suppress(OSError):
            (self.folder / "lock").unlink(missing_ok=True)
            self.folder.rmdir()

    def fresh_stage(self) -> Path:
        """A name in an empty folder on the same disk, from which a finished file is renamed into place."""
        shutil.rmtree(self._stage, ignore_errors=True)
        self._stage.mkdir()
        return self._stage / f"result{self.path.suffix.lower()}"

    def publish(self) -> None:
        """Put the staged files in place. From the first rename on, the next run finishes this if it is interrupted."""
        for file in self._stage.iterdir():
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())
        self._stage.rename(self._ready)
        self._move_into_place()

    def _move_into_place(self) -> None:
        if not self._ready.is_dir():
            return
        main = self._ready / f"result{self.path.suffix.lower()}"
        if main.exists():
            files = sorted(
                self._ready.iterdir(), key=lambda file: (file == main, file.name)
            )  # the main file comes last
            self._clear_the_way(files)
            for file in files:
                beside = self.path.with_name(self.path.stem + file.name.removeprefix(main.stem))
                file.replace(self.path if file == main else beside)
        self._ready.rmdir()

    def _clear_the_way(self, arriving: list[Path]) -> None:
        """Remove what must not outlive the files that are about to be replaced."""

    def is_input(self, path: Path) -> bool:
        return _is_among(path, self._inputs)

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Turns a failure to write into one line."""
        try:
            yield
        except (OSError, sqlite3.Error, DataSourceError, DataLayerError) as error:
            cause = " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")[-200:]
            raise OutputError(f"{self.path} cannot be written ({cause}). {remedy_for(error)}") from error
