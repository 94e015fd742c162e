"""Changes to the rows of a stored layer, and to their entries in the ledger, collected so as to be made in bulk."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from geodetect.results import geopackage, ledger
from geodetect.results.cells import Cells, are_one_time
from geodetect.results.geopackage import Database, quoted
from geodetect.results.layer_fields import LayerFields
from geodetect.results.ledger import Entry, Row
from geodetect.results.schema import DATETIME, IS_DELETED, PRIVATE, TABLE, Schema

_POLYGON_WKB, _ONE_PART_WKB = struct.pack("<BI", 1, 3), struct.pack("<BII", 1, 6, 1)


class LayerEdits:
    def __init__(self, database: Database, schema: Schema, layers: dict[str, LayerFields]) -> None:
        self._database, self._schema, self._layers = database, schema, layers
        self._editable = frozenset(name for layer in layers.values() for name in layer.editable)
        self._changes: dict[tuple[str, tuple[str, ...]], list[tuple[int, Cells]]] = defaultdict(list)
        self._additions: dict[str, list[tuple[Cells, Entry]]] = defaultdict(list)
        self._entries: list[Entry] = []
        self._dropped_entries: list[Entry] = []
        self._reshaped: set[str] = set()

    def put(self, cells: Cells, row: Row | None) -> None:
        """Add a row, or give a stored one these cells, except where the user has edited it."""
        name = cells.pop(TABLE, None) or (row.table if row else self._schema.name)
        if cells.pop(IS_DELETED, False):
            if row and row.entry and row.entry.fid is not None:  # its entry stays, which keeps it deleted
                self._entries.append(replace(row.entry, fid=None))
            return
        if wkb := cells.get("geometry"):
            cells["geometry"] = self._fitted(wkb, self._layers[name])
        written = ledger.entry_cells(cells, self._schema, self._editable)
        if row is None or row.fid is None:
            self._additions[name].append((cells, Entry(None, name, None, written)))
            return
        fid = row.fid if row.table == name else self._move(row, name)
        if changed := self._changed(cells, row):
            self._changes[name, tuple(changed)].append((fid, changed))
        if row.entry:
            entry = Entry(row.entry.number, name, fid, ledger.with_edits_noted(row.entry.cells | written, row))
            if entry != row.entry or entry.number is None:
                self._entries.append(entry)

    def retire(self, row: Row) -> None:
        """A row that has left the result is deleted, unless the user has touched it."""
        if row.entry is None:
            return
        if row.fid is not None and row.is_touched:
            more = dict.fromkeys(name for name in row.cells if name.startswith(self._schema.more_fields))
            self.put(self._schema.retired | more, row)
            return
        self._dropped_entries.append(row.entry)
        if row.fid is not None:
            self._delete(row)

    def finish(self) -> None:
        for (name, fields), rows in self._changes.items():
            self._update(self._layers[name], fields, rows)
        for name, added in self._additions.items():
            self._insert(self._layers[name], added)
        # Those that have a number go first, or a new one could take a number that is about to be used.
        self._entries.sort(key=lambda entry: entry.number is None)
        ledger.save_entries(self._database, self._entries, self._dropped_entries)
        for name in self._reshaped:
            geopackage.record_extent(self._database, self._layers[name].table)

    def _fitted(self, wkb: bytes, layer: LayerFields) -> bytes:
        """A layer holds one type of geometry, unless it says that it holds any."""
        is_polygon = wkb.startswith(_POLYGON_WKB)
        if layer.table.geometry_type == "POLYGON" and not is_polygon and self._schema.has_source_fields:
            layer.widen_geometry_type()
        return _ONE_PART_WKB + wkb if is_polygon and layer.table.geometry_type == "MULTIPOLYGON" else wkb

    def _changed(self, cells: Cells, row: Row) -> Cells:
        stored, kinds = row.cells, self._schema.fields
        return {
            name: value
            for name, value in cells.items()
            if stored.get(name) != value
            and name not in row.edited
            and not name.startswith(PRIVATE)
            and not (kinds.get(name) == DATETIME and are_one_time(stored.get(name), value))
        }

    def _delete(self, row: Row) -> None:
        table = self._layers[row.table].table
        self._database.execute(f"DELETE FROM {quoted(table.name)} WHERE {quoted(table.key)} = ?", (row.fid,))
        self._reshaped.add(row.table)

    def _move(self, row: Row, name: str) -> int:
        """Copied within SQLite, so that each value stays as it is. The user's fields go along. Returns the new fid."""
        source, target = self._layers[row.table], self._layers[name]
        columns = {source.table.geometry: target.table.geometry}
        columns |= {
            column: target.columns[field] for field, column in source.columns.items() if field in target.columns
        }
        for column in source.users_columns:
            columns[column] = target.column_for(column, source.table.columns[column][0], f"{row.table}_")
        (fid,) = self._database.execute(
            f"INSERT INTO {quoted(name)} ({', '.join(map(quoted, columns.values()))}) "
            f"SELECT {', '.join(map(quoted, columns))} FROM {quoted(row.table)} WHERE {quoted(source.table.key)} = ? "
            f"RETURNING {quoted(target.table.key)}",
            (row.fid,),
        ).fetchone()
        self._delete(row)
        self._reshaped.add(name)
        return fid

    def _by_field(self, layer: LayerFields, fields: Sequence[str], rows: list[Cells]) -> list[list[Any]]:
        values = {field: [cells[field] for cells in rows] for field in fields}
        if "geometry" in values:
            values["geometry"] = geopackage.to_blobs(values["geometry"], layer.table.srs_id)
            self._reshaped.add(layer.table.name)
        return list(values.values())

    def _update(self, layer: LayerFields, fields: Sequence[str], rows: list[tuple[int, Cells]]) -> None:
        settings = ", ".join(f"{quoted(layer.column_of(field))} = ?" for field in fields)
        values = self._by_field(layer, fields, [cells for _, cells in rows])
        statement = f"UPDATE {quoted(layer.table.name)} SET {settings} WHERE {quoted(layer.table.key)} = ?"
        self._database.executemany(statement, zip(*values, (fid for fid, _ in rows), strict=True))

    def _insert(self, layer: LayerFields, added: list[tuple[Cells, Entry]]) -> None:
        fields = [field for field in added[0][0] if not field.startswith(PRIVATE)]
        names = ", ".join(quoted(layer.column_of(field)) for field in fields)
        statement = f"INSERT INTO {quoted(layer.table.name)} ({names}) VALUES ({', '.join('?' * len(fields))})"
        values = self._by_field(layer, fields, [cells for cells, _ in added])
        for row, (_, entry) in zip(zip(*values, strict=True), added, strict=True):
            entry.fid = self._database.execute(statement, row).lastrowid
            self._entries.append(entry)
