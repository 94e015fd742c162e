"""Tells the user's work in a layer from ours.

The ledger is a hidden table with an entry for each row that we wrote, as we wrote it. A row that differs from its
entry was edited, a row with no entry is the user's own, and an entry with no row was deleted.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from geodetect.results import geopackage
from geodetect.results.cells import Cells
from geodetect.results.geopackage import Database, quoted
from geodetect.results.layer_fields import LayerFields
from geodetect.results.schema import PRIVATE, Schema

_EDITED = PRIVATE + "edited"


@dataclass(slots=True)
class Entry:
    number: int | None  # None until it is stored
    table: str
    fid: int | None
    cells: Cells  # the anchor, the editable fields, private columns and the geometry


@dataclass(slots=True)
class Row:
    table: str
    fid: int | None  # None if the user has deleted it
    cells: Cells  # our fields as they stand
    has_notes: bool = False  # a field of the user's has a value
    entry: Entry | None = None
    edited: set[str] = field(default_factory=set)  # the editable fields that hold the user's value
    is_in_place: bool = False  # its entry is stored, and has its table, fid and anchor

    @property
    def is_touched(self) -> bool:
        return self.has_notes or self.entry is None or bool(self.edited)

    @property
    def as_written(self) -> Cells:
        return self.cells | self.entry.cells if self.entry else self.cells


def read_rows(database: Database, schema: Schema, layers: Iterable[LayerFields]) -> list[Row]:
    """Ours first, then the user's own. In a layer from before there was a ledger, every row passes for ours."""
    rows, entries, editable = [], [], set()
    for layer in layers:
        editable |= layer.editable
        rows += (own := _rows_in(database, layer))
        if layer.has_ledger:
            entries += _entries_of(database, layer.table.name)
        else:
            entries += [
                Entry(None, row.table, row.fid, entry_cells(row.cells, schema, frozenset(layer.editable)))
                for row in own
            ]
    deleted = _link(rows, entries, schema.anchor)
    for row in rows:
        if row.entry is None:
            row.edited = {name for name in editable if row.cells.get(name) is not None}
        else:
            written = row.entry.cells
            unequal = (name for name in editable if name in row.cells and row.cells[name] != written.get(name))
            row.edited = {name for name in unequal if _differs(row.cells[name], written, name)}
            row.edited.update(written.get(_EDITED, ()))
    gone = [Row(entry.table, None, dict(entry.cells), entry=entry) for entry in deleted]
    return sorted(rows + gone, key=lambda row: row.entry is None)


def _differs(value: object, written: Cells, name: str) -> bool:
    return (value.hex() if isinstance(value, bytes) and name != "geometry" else value) != written.get(name)


def _rows_in(database: Database, layer: LayerFields) -> list[Row]:
    table, names = layer.table, list(layer.columns)
    selected = ", ".join(map(quoted, [table.key, table.geometry, *layer.columns.values()]))
    rows = []
    for has_notes, fid, blob, *values in database.execute(
        f"SELECT {layer.notes_test}, {selected} FROM {quoted(table.name)}"
    ):
        cells = dict(zip(names, values, strict=True))
        cells["geometry"] = geopackage.wkb_of(blob)
        rows.append(Row(table.name, fid, cells, bool(has_notes)))
    return rows


def _entries_of(database: Database, table: str) -> list[Entry]:
    stored = database.execute(
        "SELECT rowid, fid, geometry, cells FROM geodetect_ledger WHERE layer = ?", (table,)
    ).fetchall()
    parsed = json.loads(f"[{','.join(text for *_, text in stored)}]")  # one call is several times as fast as one a row
    for cells, (_, _, wkb, _) in zip(parsed, stored, strict=True):
        cells["geometry"] = wkb
    return [Entry(number, table, fid, cells) for (number, fid, _, _), cells in zip(stored, parsed, strict=True)]


def _link(rows: list[Row], entries: list[Entry], anchor: Sequence[str]) -> list[Entry]:
    """Give each row its entry, and return those left over. A program that rewrites a layer renumbers its rows."""
    in_place = {(entry.table, entry.fid, *map(entry.cells.get, anchor)): entry for entry in reversed(entries)}
    for row in rows:
        row.entry = in_place.get((row.table, row.fid, *map(row.cells.get, anchor)))
        row.is_in_place = row.entry is not None and row.entry.number is not None
    linked = {id(row.entry) for row in rows}
    entries = [entry for entry in entries if id(entry) not in linked]
    for by_place in (False, True) if entries else ():

        def key_of(item: Row | Entry, by_place: bool = by_place) -> tuple:
            return (item.table, item.fid) if by_place else tuple(map(item.cells.get, anchor))

        waiting = defaultdict(list)
        for entry in reversed(entries):
            waiting[key_of(entry)].append(entry)
        for row in rows:
            if row.entry is None and (fitting := waiting.get(key_of(row))):
                row.entry = fitting.pop()
        entries = [entry for left in waiting.values() for entry in left]
    return sorted(entries, key=lambda entry: entry.number or 0)


def entry_cells(cells: Cells, schema: Schema, editable: frozenset[str]) -> Cells:
    names = _recorded(tuple(cells), schema, editable)
    return {
        name: value.hex() if isinstance(value := cells[name], bytes) and name != "geometry" else value for name in names
    }


@lru_cache
def _recorded(names: tuple[str, ...], schema: Schema, editable: frozenset[str]) -> list[str]:
    return [
        name
        for name in names
        if name in editable or name in schema.anchor or name == "geometry" or name.startswith(PRIVATE)
    ]


def with_edits_noted(cells: Cells, row: Row) -> Cells:
    """An edited cell keeps the value that we last wrote, and stays the user's even if they set it back."""
    if not (row.edited and row.entry):
        return cells
    return cells | {name: row.entry.cells.get(name) for name in row.edited} | {_EDITED: sorted(row.edited)}


def save_entries(database: Database, changed: Iterable[Entry], dropped: Iterable[Entry]) -> None:
    database.execute("CREATE TABLE IF NOT EXISTS geodetect_ledger (layer TEXT, fid INTEGER, geometry BLOB, cells TEXT)")
    database.executemany("DELETE FROM geodetect_ledger WHERE rowid = ?", [(entry.number,) for entry in dropped])
    database.executemany(
        "INSERT OR REPLACE INTO geodetect_ledger (rowid, layer, fid, geometry, cells) VALUES (?, ?, ?, ?, ?)",
        (
            (
                entry.number,
                entry.table,
                entry.fid,
                entry.cells["geometry"],
                json.dumps(entry.cells | {"geometry": None}),
            )
            for entry in changed
        ),
    )


def forget_layer(database: Database, table: str) -> None:
    if geopackage.has_table(database, "geodetect_ledger"):
        database.execute("DELETE FROM geodetect_ledger WHERE layer = ?", (table,))


def convert_geometries(
    database: Database, table: str, convert: Callable[[list[bytes | None]], list[bytes | None]]
) -> None:
    stored = database.execute("SELECT geometry, rowid FROM geodetect_ledger WHERE layer = ?", (table,)).fetchall()
    converted = zip(convert([wkb for wkb, _ in stored]), (number for _, number in stored), strict=True)
    database.executemany("UPDATE geodetect_ledger SET geometry = ? WHERE rowid = ?", converted)
