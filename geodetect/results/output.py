"""Writes a result whole or not at all, and keeps the user's work in the one that it replaces."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas
from pyproj import CRS

from geodetect.errors import OutputError, UsageError
from geodetect.results import formats, geopackage
from geodetect.results.derived import Derived, derive
from geodetect.results.destination import Destination, Inputs, check_destination
from geodetect.results.poses import SHAPEFILE_NAME_LENGTH
from geodetect.results.reading import read_layers
from geodetect.results.result import Comparison, Result, Target
from geodetect.results.schema import CHANGES, FINDS, MEASURED_FIELDS, REGISTER, SCHEMA_OF, TABLE, Layers, as_layer
from geodetect.results.single_layer import read_earlier_finds, read_earlier_layer, refuse_losing_notes
from geodetect.results.store import Store, are_for_one_target, refuse_other_target
from geodetect.results.user_work import with_blanks_filled, with_earlier_work

_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
_SHAPEFILE_INDEXES = (".qix", ".sbn", ".sbx")
_RASTERS_WITH_PRJ = (".bil", ".bip", ".bsq", ".asc", ".flt", ".hdr", ".sdat")


@dataclass(frozen=True, eq=False)
class Written:
    derived: Derived
    make_layers: Callable[[], Layers]

    @cached_property
    def layers(self) -> Layers:
        """With the user's own fields."""
        return self.make_layers()


class Output(Destination):
    """A destination for layers, in the format that its suffix names."""

    written_suffixes: tuple[str, ...] = tuple(formats.DRIVERS)

    def __init__(self, path: str | os.PathLike[str], overwrite: bool = False, inputs: Inputs = ()) -> None:
        super().__init__(path, overwrite, inputs)
        self._suffix = self.path.suffix.lower()
        self.journal_path = self.folder / "journal.sqlite"

    def __enter__(self) -> Self:
        if self._suffix not in self.written_suffixes:
            check_destination(self.path, True, self._inputs)
            suffixes = ", ".join(self.written_suffixes)
            raise UsageError(f"{self.path.name} is in no format that is written. Use {suffixes}.")
        return super().__enter__()

    def needs_crs_because(self) -> str | None:
        if self._suffix in formats.IN_DEGREES:
            return f"{formats.DRIVERS[self._suffix]}, which holds longitude and latitude, will not do. Write a .gpkg"
        return None

    def check_room(self, layer_names: list[str], target: Target | None) -> None:
        """Refuse, before any scanning, a run that would destroy something. A comparison has no `target`."""
        with self.failures():
            if self._is_geopackage():
                with self._store(writes=False) as store:
                    store.check_room(layer_names, target)
            elif self._suffix != ".gpkg":
                self._check_files(layer_names, target)

    def check_files_beside(self, layer_names: list[str]) -> None:
        if self._suffix == ".shp":
            for raster in filter(Path.exists, map(self.path.with_suffix, _RASTERS_WITH_PRJ)):
                raise OutputError(f"{self.path.name} would share its .prj with {raster.name}. Give it another name.")
            for part in map(self.path.with_suffix, _SHAPEFILE_PARTS):
                check_destination(part, self._overwrite, self._inputs)
        for name in formats.TABLES_BESIDE:
            if name in layer_names:
                check_destination(formats.path_beside(self.path, name), self._overwrite, self._inputs)

    def _check_files(self, layer_names: list[str], target: Target | None) -> None:
        self.check_files_beside(layer_names)
        for name in formats.TABLES_BESIDE:
            if name in layer_names or self.path.exists():
                refuse_losing_notes(formats.path_beside(self.path, name), SCHEMA_OF[name])
        if target is None:
            refuse_losing_notes(self.path, CHANGES)
        elif earlier := self._earlier_finds(target, None):
            refuse_other_target(earlier[0], target, str(self.path))

    def stored_inventory(self) -> tuple[list[str], bool] | None:
        """If the file is an inventory: the records of its scenes, and whether it has a register."""
        with self.failures():
            if not self._is_geopackage():
                return None
            with self._store(writes=False) as store:
                records = store.records()
                return (records, store.has(REGISTER.name)) if records else None

    def write_run(self, observed: Result, scenes_table: pandas.DataFrame | None, keeps_register: bool) -> Written:
        with self.failures():
            if self._suffix != ".gpkg":
                return self._write_single(observed)
            is_new = not self._is_geopackage()
            with self._writing(observed.crs) as store:
                derived = store.write_run(observed, scenes_table, keeps_register)
        if is_new and observed.sites is None:
            return Written(derived, derived.layers)
        return Written(derived, lambda: read_layers(self.path, derived.layer_names))

    def write_comparison(
        self, changes: pandas.DataFrame, coverage: pandas.DataFrame, crs: CRS | None
    ) -> pandas.DataFrame:
        return self.write_changes(Comparison(Target((), (), False, 1, 0.5), crs, changes, coverage, {})).changes

    def write_changes(self, comparison: Comparison) -> Comparison:
        with self.failures():
            if self._suffix == ".gpkg":
                with self._writing(comparison.crs) as store:
                    return store.write_comparison(comparison)
            self.publish_single({CHANGES.name: as_layer(comparison.changes, comparison.crs)})
            return comparison

    def _is_geopackage(self) -> bool:
        return self._suffix == ".gpkg" and geopackage.is_geopackage(self.path)

    @contextmanager
    def _store(self, writes: bool, path: Path | None = None) -> Iterator[Store]:
        with geopackage.transaction(path or self.path, writes) as database:
            yield Store(database, str(self.path))

    @contextmanager
    def _writing(self, crs: CRS | None) -> Iterator[Store]:
        """QGIS may hold an existing file open, and renaming over it would corrupt it. A new one appears by rename."""
        staged = None if self._is_geopackage() else self.fresh_stage()
        if staged:
            geopackage.create(staged, crs)
        with self._store(True, staged) as store:
            yield store
        if staged:
            self.publish()

    def _earlier_finds(self, target: Target, scenes: pandas.DataFrame | None) -> tuple[Result, pandas.DataFrame] | None:
        if not self.path.exists():
            return None
        own = [field for field, name in (("zone", "counts"), ("site", "register")) if self._has_beside(name)]
        return read_earlier_finds(self.path, target, scenes, own)

    def _has_beside(self, name: str) -> bool:
        path = formats.path_beside(self.path, name)
        return path.is_file() and read_earlier_layer(path, SCHEMA_OF[name]) is not None

    def _write_single(self, observed: Result) -> Written:
        result, added = observed, pandas.DataFrame()
        if earlier := self._earlier_finds(observed.target, observed.scenes):
            refuse_other_target(earlier[0], observed.target, str(self.path))
            if are_for_one_target(earlier[0].target, observed.target):
                result, added = with_blanks_filled(with_earlier_work(observed, earlier[0])), earlier[1]
        derived = derive(result)
        table = derived.tables[FINDS.name]
        # With no `candidates` to wait in, whatever the user has touched stays here.
        table = table[(table[TABLE] == "detections") | result.finds["is_touched"]]
        own = added.reindex(result.finds["stored_row"][table.index]).reset_index(drop=True)
        taken = {str(name).lower()[:SHAPEFILE_NAME_LENGTH] for name in own.columns}
        table = table.rename(
            columns={name: f"gd_{name}" for name in MEASURED_FIELDS if name[:SHAPEFILE_NAME_LENGTH] in taken}
        )
        finds = as_layer(table.drop(columns=[name for name in own.columns if name in table]), result.crs)
        layers = derived.layers() | {"detections": finds.assign(**own)}
        self.publish_single(layers)
        return Written(derived, lambda: layers)

    def publish_single(self, layers: Layers) -> None:
        """The first layer, and the tables that go beside it."""
        stale = [
            name
            for name in formats.TABLES_BESIDE
            if name not in layers and self.path.exists() and self._has_beside(name)
        ]
        formats.write_single(layers, self.fresh_stage())
        self.publish()
        for name in stale:
            if not self.is_input(path := formats.path_beside(self.path, name)):
                path.unlink()

    def _clear_the_way(self, arriving: list[Path]) -> None:
        """A Shapefile's old parts must never be read with the new ones."""
        if self._suffix == ".shp":
            suffixes = {file.suffix for file in arriving}
            is_complete = suffixes >= {".cpg", ".dbf", ".shx"}  # else an interrupted move is being finished
            for suffix in (self.path.suffix, *_SHAPEFILE_INDEXES, *[".prj"] * is_complete):
                self.path.with_suffix(suffix).unlink(missing_ok=True)
