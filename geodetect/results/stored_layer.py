"""Brings a layer in a GeoPackage up to date in place. The user's cells are never rewritten."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import pandas
import shapely
from pyproj import CRS

from geodetect.geometry import boxes
from geodetect.geometry.geodesy import reprojected
from geodetect.geometry.matching import greedy_match
from geodetect.geometry.spatial_index import overlapping
from geodetect.results import format1, geopackage, ledger
from geodetect.results.cells import cells_of, type_of
from geodetect.results.geopackage import Database, quoted
from geodetect.results.layer_edits import LayerEdits
from geodetect.results.layer_fields import LayerFields
from geodetect.results.ledger import Row
from geodetect.results.result import NEW
from geodetect.results.schema import IS_DELETED, PRIVATE, TABLE, Schema

_SAME_IOU = 0.3


Renames = Mapping[str, Mapping[object, object]]  # by field: what an earlier value is called now


class StoredLayer:
    """The tables of one schema. It is read once and written once."""

    def __init__(self, database: Database, schema: Schema) -> None:
        self._database, self.schema = database, schema
        found = {name: LayerFields.of(database, schema, name) for name in schema.tables}
        self.layers = {name: layer for name, layer in found.items() if layer}

    @cached_property
    def rows(self) -> list[Row]:
        return ledger.read_rows(self._database, self.schema, self.layers.values())

    @cached_property
    def _cells_by_field(self) -> dict[str, np.ndarray]:
        """In one pass over the rows, which is several times as fast as a pass for each field."""
        names = list(set[str]().union(*(row.cells for row in self.rows)))
        cells = chain.from_iterable(map(row.cells.get, names) for row in self.rows)
        return dict(zip(names, np.fromiter(cells, object).reshape(len(self.rows), len(names)).T, strict=True))

    def cells(self, name: str) -> np.ndarray:
        """A field of ours: one value for each row, or None."""
        return self._cells_by_field[name] if name in self._cells_by_field else np.full(len(self.rows), None)

    def foreign_tables(self) -> list[str]:
        """The user's own layers that have one of our names."""
        return [
            name
            for name in self.schema.tables
            if name not in self.layers and geopackage.has_table(self._database, name)
        ]

    def crs_of(self, table: str) -> CRS | None:
        return geopackage.crs_of(self._database, self.layers[table].table.srs_id)

    def shapes(self, wkbs: Sequence[bytes | None], crs: CRS | None) -> np.ndarray:
        """One geometry for each row, in `crs`."""
        shapes = shapely.from_wkb(np.array(wkbs, object), on_invalid="ignore")
        tables = np.array([row.table for row in self.rows], object)
        for name in self.layers:
            shapes[tables == name] = reprojected(shapes[tables == name], self.crs_of(name), crs)
        return shapes

    def values_of(self, name: str) -> np.ndarray:
        """A field that the user may have added: one value for each row, or None."""
        values: dict[tuple[str, int | None], object] = {}
        for table in (layer.table for layer in self.layers.values() if name in layer.table.columns):
            rows = self._database.execute(f"SELECT {quoted(table.key)}, {quoted(name)} FROM {quoted(table.name)}")
            values |= {(table.name, fid): value for fid, value in rows}
        return np.array([values.get((row.table, row.fid)) for row in self.rows], object)

    def convert_to(self, crs: CRS | None) -> None:
        """Reproject every row, and its entry with it. Call it before the rows are read."""
        srs_id = geopackage.srs_id_of(self._database, crs) if self.layers else None
        for name, layer in self.layers.items():
            if srs_id is None or layer.table.srs_id == srs_id:
                continue
            key, geometry, source = quoted(layer.table.key), quoted(layer.table.geometry), self.crs_of(name)

            def converted(wkbs: list[bytes | None], source: CRS | None = source) -> list[bytes | None]:
                shapes = reprojected(shapely.from_wkb(np.array(wkbs, object), on_invalid="ignore"), source, crs)
                return cells_of(pandas.Series(shapes, name="geometry", dtype=object))

            rows = self._database.execute(f"SELECT {geometry}, {key} FROM {quoted(name)}").fetchall()
            blobs = geopackage.to_blobs(converted([geopackage.wkb_of(blob) for blob, _ in rows]), srs_id)
            statement = f"UPDATE {quoted(name)} SET {geometry} = ? WHERE {key} = ?"
            self._database.executemany(statement, zip(blobs, (fid for _, fid in rows), strict=True))
            if layer.has_ledger:
                ledger.convert_geometries(self._database, name, converted)
            for registry in ("gpkg_contents", "gpkg_geometry_columns"):
                self._database.execute(f"UPDATE {registry} SET srs_id = ? WHERE table_name = ?", (srs_id, name))
            self.layers[name] = self._fields_of(name)
            geopackage.record_extent(self._database, layer.table)

    def _fields_of(self, name: str) -> LayerFields:
        if (layer := LayerFields.of(self._database, self.schema, name)) is None:
            raise LookupError(f"{name} is no layer of ours")
        return layer

    def partners(self, table: pandas.DataFrame, *keys: Sequence[str], renames: Renames | None = None) -> np.ndarray:
        """For each row of `table`, the stored row that it is, or NEW. Each key is tried on the rows still unpaired."""
        partners = np.full(len(table), NEW)
        waiting = {index: row.as_written for index, row in enumerate(self.rows) if row.entry and row.fid is not None}
        for key in keys if waiting else ():
            by_key = defaultdict(list)
            for index, cells in reversed(waiting.items()):
                values = ((cells.get(name), (renames or {}).get(name, {})) for name in key)
                by_key[tuple(now_called.get(value, value) for value, now_called in values)].append(index)
            for row, wanted in enumerate(zip(*(cells_of(table[name]) for name in key), strict=True)):
                if partners[row] == NEW and by_key.get(wanted):
                    partners[row] = by_key[wanted].pop()
                    del waiting[partners[row]]
        return partners

    def partners_by_overlap(self, table: pandas.DataFrame, *keys: Sequence[str]) -> np.ndarray:
        """For rows that their place identifies. They must also agree in a key, and the earlier the key the better."""
        stored = [index for index, row in enumerate(self.rows) if row.entry and row.fid is not None]
        written = [self.rows[index].as_written for index in stored]
        old = shapely.from_wkb(np.array([cells["geometry"] for cells in written], object))
        new, old = (np.nan_to_num(shapely.bounds(shapes)) for shapes in (np.asarray(table["geometry"], object), old))
        first, second = overlapping(new, old)
        ious, agreement = boxes.iou(new[first], old[second]), np.zeros(len(first))
        for worth, key in enumerate(reversed(keys), 1):
            values = list(zip(*(cells_of(table[name]) for name in key), strict=True))
            agree = [
                values[row] == tuple(map(written[other].get, key)) for row, other in zip(first, second, strict=True)
            ]
            agreement[np.array(agree, bool)] = worth
        order = np.argsort(-agreement - ious, kind="stable")
        matches = greedy_match(first, second, order[((agreement > 0) & (ious > _SAME_IOU))[order]])
        partners = np.full(len(table), NEW)
        partners[first[matches]] = np.array(stored, int)[second[matches]]
        return partners

    def update(self, table: pandas.DataFrame, partners: np.ndarray) -> None:
        """Set some fields of the rows that are there. None is added or removed."""
        self._provide(table, None)
        self._apply(table[partners != NEW], partners[partners != NEW], retires_others=False)

    def replace(self, table: pandas.DataFrame, partners: np.ndarray, crs: CRS | None) -> None:
        """Make the layer hold `table`, and the stored rows that the user has touched."""
        self._provide(table, crs)
        self._apply(table, partners, retires_others=True)
        for layer in self.layers.values():
            layer.drop_all_but(table.columns)
            layer.save()

    def remove(self) -> None:
        """The layer goes, unless the user has added fields to it or touched its rows."""
        if self.layers:
            self._apply(pandas.DataFrame(), np.zeros(0, int), retires_others=True)
        for name, layer in list(self.layers.items()):
            layer.save()
            if not layer.users_columns and not self._database.execute(f"SELECT 1 FROM {quoted(name)}").fetchone():
                geopackage.drop_layer(self._database, name)
                del self.layers[name]

    def create_tables(self, crs: CRS | None, geometry_type: str | None = None) -> None:
        """Those that are missing, with no fields yet."""
        _ = self.rows  # which are read before anything changes
        for name in self.schema.tables:
            if name not in self.layers:
                ledger.forget_layer(self._database, name)
                geopackage.create_layer(self._database, name, geometry_type or self.schema.geometry_type, crs)
                geopackage.write_state(self._database, f"fields of {name}", {})
                self.layers[name] = self._fields_of(name)

    def _provide(self, table: pandas.DataFrame, crs: CRS | None) -> None:
        """The tables, columns and styles that `table` needs."""
        schema, kinds = self.schema, shapely.get_type_id(np.asarray(table.get("geometry", []), object))
        self.create_tables(crs, "MULTIPOLYGON" if shapely.GeometryType.MULTIPOLYGON in kinds else None)
        for name, layer in self.layers.items():
            if not layer.has_ledger:
                ledger.forget_layer(self._database, name)
            for field in table.columns:
                if field != "geometry" and not field.startswith(PRIVATE):
                    layer.provide(field, schema.fields.get(field) or type_of(table[field]))
            layer.save()
            geopackage.add_style(self._database, name, format1.STYLE_DIGESTS)

    def _apply(self, table: pandas.DataFrame, partners: np.ndarray, retires_others: bool) -> None:
        edits = LayerEdits(self._database, self.schema, self.layers)
        for index in np.setdiff1d(np.arange(len(self.rows)), partners).tolist() if retires_others else ():
            edits.retire(self.rows[index])
        wanted = {name: np.fromiter(cells_of(table[name]), object) for name in table.columns}
        due = ~self._are_up_to_date(wanted, partners)
        for index, *values in zip(partners[due].tolist(), *(cells[due] for cells in wanted.values()), strict=True):
            edits.put(dict(zip(wanted, values, strict=True)), None if index == NEW else self.rows[index])
        edits.finish()

    def _are_up_to_date(self, wanted: dict[str, np.ndarray], partners: np.ndarray) -> np.ndarray:
        """Which partners hold the wanted cells already, and so do their entries. After a review, nearly all do."""
        are_same = np.zeros(len(partners), bool)
        is_untouched = np.array([row.is_in_place and not row.edited for row in self.rows], bool)
        rows = np.flatnonzero(np.isin(partners, np.flatnonzero(is_untouched)))
        stored = {TABLE: np.array([row.table for row in self.rows], object), IS_DELETED: np.zeros(len(self.rows), bool)}
        are_same[rows] = True
        for name, cells in wanted.items():
            if name.startswith(PRIVATE) and name not in stored:  # only the entry has it
                return np.zeros(len(partners), bool)
            are_same[rows] &= stored.get(name, self.cells(name))[partners[rows]] == cells[rows]
        return are_same
