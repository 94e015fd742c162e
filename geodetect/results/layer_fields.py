"""Which columns of a stored layer are ours, and which the user's."""

import json
import sqlite3
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from geodetect.errors import VectorError
from geodetect.results import geopackage
from geodetect.results.geopackage import Database, Table, quoted
from geodetect.results.poses import possibly_the_users
from geodetect.results.schema import FORMAT_VERSION, Schema

_FORMAT_1_FIELDS_KEY = "GEODETECT_FIELDS"


@dataclass
class LayerFields:
    database: Database
    schema: Schema
    table: Table
    columns: dict[str, str]  # by the name of our field. They differ where the user had taken that name
    has_ledger: bool

    @classmethod
    def of(cls, database: Database, schema: Schema, name: str) -> Self | None:
        """None if there is no such layer, or if it is the user's own."""
        if (table := geopackage.table_of(database, name)) is None:
            return None
        marks, columns = geopackage.marks_of(database, name), geopackage.read_state(database, f"fields of {name}")
        if int(marks.get(geopackage.FORMAT_KEY) or 0) > FORMAT_VERSION:
            raise VectorError("The GeoPackage was written by a newer geodetect. Upgrade geodetect to use it.")
        if not marks and not set(schema.signature) <= set(table.columns):
            return None
        has_ledger = columns is not None
        if not has_ledger:
            listed = json.loads(marks.get(_FORMAT_1_FIELDS_KEY) or "null") or _likely_fields(schema, table)
            columns = {field: field for field in listed}
        return cls(database, schema, table, {f: c for f, c in columns.items() if c in table.columns}, has_ledger)

    @property
    def editable(self) -> set[str]:
        return {*filter(self._is_source_field, self.columns), *self.schema.editable}

    def _is_source_field(self, field: str) -> bool:
        return self.schema.has_source_fields and not self.schema.owns(field)

    @property
    def users_columns(self) -> list[str]:
        return [name for name in self.table.columns if name not in self.columns.values()]

    @property
    def notes_test(self) -> str:
        """SQL for whether a row has a value in a field of the user's."""
        tests = [f"{quoted(name)} IS NOT {self.table.columns[name][1] or 'NULL'}" for name in self.users_columns]
        return f"({' OR '.join(tests) or 0})"

    def add_column(self, name: str, kind: str, prefix: str) -> str:
        """Returns its name, which gets the prefix if it is taken."""
        taken = {column.lower() for column in (self.table.key, self.table.geometry, *self.table.columns)}
        while name.lower() in taken:
            name = prefix + name
        self._alter(f"ADD COLUMN {quoted(name)} {kind}")
        self.table.columns[name] = (kind, None)
        return name

    def column_of(self, field: str) -> str:
        return self.table.geometry if field == "geometry" else self.columns[field]

    def column_for(self, name: str, kind: str, prefix: str) -> str:
        """The user's column for the values of another layer's. In one of another type, SQLite would alter them."""
        for column in self.users_columns:
            if column.lower() in (name.lower(), (prefix + name).lower()) and self.table.columns[column][0] == kind:
                return column
        return self.add_column(name, kind, prefix)

    def provide(self, field: str, kind: str) -> None:
        """Make sure of a column for one of our fields."""
        if field not in self.columns:
            self.columns[field] = self.add_column(field, kind, "gd_")
        elif self._is_source_field(field):
            self._retype(self.columns[field], kind)

    def _retype(self, name: str, kind: str) -> None:
        """SQLite would turn the code 1.10 into 1.1 in a column that was made for numbers."""
        if self.table.columns[name][0].upper().startswith("TEXT") or kind != "TEXT":
            return
        earlier = self.add_column(name, kind, "gd_")
        self.database.execute(f"UPDATE {quoted(self.table.name)} SET {quoted(earlier)} = {quoted(name)}")
        self._alter(f"DROP COLUMN {quoted(name)}")
        self._alter(f"RENAME COLUMN {quoted(earlier)} TO {quoted(name)}")
        self.table.columns[name] = self.table.columns.pop(earlier)

    def drop_all_but(self, fields: Collection[str]) -> None:
        """A field of an earlier AOI or register stays while it has a value."""
        for field in set(self.columns) - set(fields):
            name, table = quoted(self.columns[field]), quoted(self.table.name)
            if not self._is_source_field(field):
                self.database.execute(f"UPDATE {table} SET {name} = NULL")
            if not self.database.execute(f"SELECT 1 FROM {table} WHERE {name} NOT NULL").fetchone():
                with suppress(sqlite3.OperationalError):  # an index or a view of the user's needs it
                    self._alter(f"DROP COLUMN {name}")
                    del self.table.columns[self.columns.pop(field)]

    def widen_geometry_type(self) -> None:
        statement = "UPDATE gpkg_geometry_columns SET geometry_type_name = 'GEOMETRY' WHERE table_name = ?"
        self.database.execute(statement, (self.table.name,))
        self.table = replace(self.table, geometry_type="GEOMETRY")

    def save(self) -> None:
        geopackage.write_state(self.database, f"fields of {self.table.name}", self.columns)
        geopackage.mark_format(self.database, self.table.name)

    def _alter(self, change: str) -> None:
        self.database.execute(f"ALTER TABLE {quoted(self.table.name)} {change}")


def _likely_fields(schema: Schema, table: Table) -> list[str]:
    """Where nothing says. The fields of an AOI or a register stand before ours, and the user's are added after."""
    names = list(table.columns)
    own = [name for name in names if name in schema.fields and name not in possibly_the_users(names)]
    return names[: names.index(own[0])] + own if schema.has_source_fields and own else own
