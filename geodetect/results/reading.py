"""Opens a stored result for the commands that use one."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pyogrio

from geodetect.errors import UsageError, VectorError
from geodetect.inputs.paths import plain
from geodetect.inputs.vector_files import read_layer
from geodetect.results import geopackage
from geodetect.results.derived import Derived, derive
from geodetect.results.result import Comparison, Result
from geodetect.results.schema import CHANGES, COVERAGE, FINDS, PARTS, SIGHTINGS, Layers
from geodetect.results.store import Store

_REMEDY = "Give a GeoPackage that scan or inventory wrote."


def as_path(place: object, option: str) -> Path:
    if not isinstance(place, str | os.PathLike):
        raise UsageError(f"`{option}` is of type {type(place).__name__}. Give a path.")
    return Path(place).expanduser()


@contextmanager
def _opened(
    path: Path, writes: bool, main_layer: str = FINDS.name, place: Path | None = None
) -> Iterator[Store | None]:
    """`place` is what messages call a copy."""
    if not path.is_file():
        raise VectorError(f"{path} does not exist. Check the path.")
    try:
        if not geopackage.is_geopackage(path):
            yield None
            return
        with geopackage.transaction(path, writes) as database:
            store = Store(database, str(place or path))
            yield store if store.has(main_layer) and store.has(COVERAGE.name) else None
    except sqlite3.Error as error:
        verb = "changed" if writes else "read"
        raise VectorError(f"{path} cannot be {verb} ({error}). {geopackage.remedy_for(error)}") from error


def _result_in(store: Store | None, path: Path) -> Result:
    if store is None or store.result is None:
        raise _no_result(path)
    return store.result


def _no_result(path: Path) -> VectorError:
    return VectorError(f"{path} has no `detections` layer with its `coverage`. {_REMEDY}")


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


def read_comparison(path: Path) -> Comparison | None:
    """None if the file holds none."""
    with _opened(path, writes=False, main_layer=CHANGES.name) as store:
        return store.comparison() if store else None


def read_refreshed(path: Path) -> tuple[Derived, Layers, dict[str, str]]:
    """What a refresh would leave in the file, and the scenes that failed. The file itself is not changed."""
    with tempfile.TemporaryDirectory(prefix="geodetect-") as folder:
        copy = Path(folder, "result.gpkg")
        with _opened(path, writes=False) as store:
            if store is None:
                raise _no_result(path)
            with closing(geopackage.connect(path)) as source, closing(geopackage.connect(copy)) as target:
                source.backup(target)  # unlike a copy of the file, this has what QGIS has saved to its log
        with _opened(copy, writes=True, place=path) as store:
            assert store
            failures, derived = store.failures(), store.refresh(_result_in(store, path))
        return derived, read_layers(copy, [*derived.layer_names, PARTS.name, SIGHTINGS.name]), failures


def read_layers(path: Path, names: list[str]) -> Layers:
    """As a GIS shows them, with the user's fields. For looking at only: they are never written back."""
    with plain(path) as file:
        present = set(pyogrio.list_layers(file)[:, 0])
        return {name: read_layer(file, name) for name in names if name in present}
