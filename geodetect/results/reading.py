"""Opens a stored result for the commands that use one."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyogrio

from geodetect.errors import UsageError, VectorError
from geodetect.inputs.paths import plain
from geodetect.inputs.vector_files import read_layer
from geodetect.results import geopackage
from geodetect.results.derived import Derived, derive
from geodetect.results.result import Result
from geodetect.results.schema import COVERAGE, FINDS, Layers
from geodetect.results.store import Store

_REMEDY = "Give a GeoPackage that scan or inventory wrote."


def as_path(place: object, option: str) -> Path:
    if not isinstance(place, str | os.PathLike):
        raise UsageError(f"`{option}` is of type {type(place).__name__}. Give a path.")
    return Path(place).expanduser()


@contextmanager
def _opened(path: Path, writes: bool) -> Iterator[Store | None]:
    if not path.is_file():
        raise VectorError(f"{path} does not exist. Check the path.")
    try:
        if not geopackage.is_geopackage(path):
            yield None
            return
        with geopackage.transaction(path, writes) as database:
            store = Store(database, str(path))
            yield store if store.has(FINDS.name) and store.has(COVERAGE.name) else None
    except sqlite3.Error as error:
        verb = "changed" if writes else "read"
        raise VectorError(f"{path} cannot be {verb} ({error}). {geopackage.remedy_for(error)}") from error


def _result_in(store: Store | None, path: Path) -> Result:
    if store is None or store.result is None:
        raise VectorError(f"{path} has no `detections` layer with its `coverage`. {_REMEDY}")
    return store.result


def is_result(path: Path) -> bool:
    if not path.is_file():
        return False
    with _opened(path, writes=False) as store:
        return store is not None


def read_result(path: Path) -> Derived:
    """With the verdicts as they stand. The file is not changed."""
    with _opened(path, writes=False) as store:
        return derive(_result_in(store, path))


def refresh_result(path: Path) -> Derived:
    with _opened(path, writes=True) as store:
        result = _result_in(store, path)
        return store.refresh(result)  # type: ignore[union-attr]


def read_layers(path: Path, names: list[str]) -> Layers:
    """As a GIS shows them, with the user's fields. For looking at only: they are never written back."""
    with plain(path) as file:
        present = set(pyogrio.list_layers(file)[:, 0])
        return {name: read_layer(file, name) for name in names if name in present}
