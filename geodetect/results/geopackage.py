"""A GeoPackage as the SQLite database that it is, so that it can be changed in place and in one transaction.

GDAL still decides what a layer consists of: each new one is a copy of an empty layer that GDAL wrote.
"""

import hashlib
import io
import json
import sqlite3
import struct
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyogrio
import shapely
from pyproj import CRS

from geodetect.geometry.geodesy import parsed_crs
from geodetect.results.schema import FORMAT_VERSION

Database = sqlite3.Connection

FORMAT_KEY = "GEODETECT_FORMAT"
_STYLES = Path(__file__).with_name("styles")
_PATIENCE_S = 30
_TEMPLATE = "geodetect_template"
_REGISTRIES = ("gpkg_contents", "gpkg_geometry_columns", "gpkg_ogr_contents", "gpkg_extensions")
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)  # by the code in a geometry's flags
_EMPTY_FLAG = 0x10


@dataclass(frozen=True)
class Table:
    name: str
    key: str  # the name of its primary key
    geometry: str  # and of its geometry column
    geometry_type: str
    srs_id: int
    columns: dict[str, tuple[str, str | None]]  # the others, each with its type and its default as SQL


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def connect(path: Path | str) -> Database:
    database = sqlite3.connect(path, timeout=_PATIENCE_S, isolation_level=None)
    database.text_factory = partial(str, encoding="utf-8", errors="replace")
    # The triggers of the spatial index call these.
    database.create_function("ST_IsEmpty", 1, lambda blob: blob and bool(blob[3] & _EMPTY_FLAG), deterministic=True)
    for index, name in enumerate(("ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY")):
        database.create_function(name, 1, partial(_envelope_side, index), deterministic=True)
    return database


@contextmanager
def transaction(path: Path, writes: bool) -> Iterator[Database]:
    """While it writes, other programs wait to save their edits, so none is lost between our reading and writing."""
    with closing(connect(path)) as database:
        database.execute("PRAGMA cache_spill = OFF")  # the file stays readable, and untouched, until the commit
        database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
        yield database
        database.execute("COMMIT")
        if writes:  # while QGIS has the file open, a commit goes to a `-wal` file, which a copy would lack
            database.execute("PRAGMA wal_checkpoint(PASSIVE)")


def remedy_for(error: BaseException) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return "Save your edits in the program that has it open, then run the same command again."
    if name.startswith("SQLITE_CORRUPT"):
        return "It is damaged: restore it from a copy, or use another name."
    return "Check free space and permissions, then run the same command to resume."


def is_geopackage(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with closing(connect(path)) as database:
            return has_table(database, "gpkg_contents")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_NOTADB":
            return False
        raise


def has_table(database: Database, name: str) -> bool:
    query = "SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type IN ('table', 'view')"
    return database.execute(query, (name,)).fetchone() is not None


def table_of(database: Database, name: str) -> Table | None:
    """None unless it is a layer with geometry."""
    query = "SELECT column_name, geometry_type_name, srs_id FROM gpkg_geometry_columns WHERE table_name = ?"
    layer = database.execute(query, (name,)).fetchone() if has_table(database, "gpkg_geometry_columns") else None
    described = database.execute(f"PRAGMA table_info({quoted(name)})").fetchall()
    key = next((column for _, column, _, _, _, is_key in described if is_key), None)
    if not (layer and key):
        return None
    columns = {column: (kind, default) for _, column, kind, _, default, _ in described if column not in (key, layer[0])}
    return Table(name, key, layer[0], layer[1].upper(), layer[2], columns)


def to_blobs(wkbs: list[bytes | None], srs_id: int) -> list[bytes | None]:
    west, south, east, north = shapely.bounds(shapely.from_wkb(np.array(wkbs, object))).T.tolist()
    header = struct.Struct("<2sBBi4d")
    return [
        wkb and header.pack(b"GP", 0, 0b11 if x0 == x0 else 0b11 | _EMPTY_FLAG, srs_id, x0, x1, y0, y1) + wkb
        for wkb, x0, x1, y0, y1 in zip(wkbs, west, east, south, north, strict=True)
    ]


def wkb_of(blob: bytes | None) -> bytes | None:
    return blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :] if blob else None


def _envelope_side(index: int, blob: bytes | None) -> float | None:
    if blob and blob[3] & 0b1110:
        return struct.unpack_from("<d" if blob[3] & 1 else ">d", blob, 8 + 8 * index)[0]
    return shapely.from_wkb(wkb_of(blob)).bounds[(0, 2, 1, 3)[index]] if blob else None


@cache
def _template(srs: str | None) -> bytes:
    with warnings.catch_warnings(action="ignore"):  # that there is no CRS
        pyogrio.raw.write(
            file := io.BytesIO(),
            np.zeros(0, object),
            [],
            [],
            layer=_TEMPLATE,
            driver="GPKG",
            geometry_type="Polygon",
            crs=srs,
            layer_metadata={FORMAT_KEY: str(FORMAT_VERSION)},
            dataset_options={"VERSION": "1.2"},  # the GDAL in older QGIS releases warns about anything newer
        )
    return file.getvalue()


@contextmanager
def _opened_template(crs: CRS | None) -> Iterator[Database]:
    with closing(connect(":memory:")) as template:
        code = crs and crs.to_epsg(min_confidence=100)
        template.deserialize(_template(f"EPSG:{code}" if code else crs and crs.to_wkt()))
        yield template


def create(path: Path, crs: CRS | None) -> None:
    with _opened_template(crs) as template:
        drop_layer(template, _TEMPLATE)
        path.write_bytes(template.serialize())


def create_layer(database: Database, name: str, geometry_type: str, crs: CRS | None) -> None:
    """With no fields yet."""
    srs_id = srs_id_of(database, crs)
    with _opened_template(crs) as template:
        for object_name, kind, statement in template.execute("SELECT name, type, sql FROM sqlite_master"):
            is_made_by_the_index = object_name.endswith(("_rowid", "_node", "_parent"))
            if _TEMPLATE in object_name and not is_made_by_the_index:
                database.execute(statement.replace(_TEMPLATE, name).replace("POLYGON", geometry_type))
            elif kind == "table" and object_name.startswith("gpkg_") and not has_table(database, object_name):
                database.execute(statement)
        own = {"table_name": name, "identifier": None, "srs_id": srs_id, "geometry_type_name": geometry_type}
        for registry in _REGISTRIES:
            for row in _rows(template, f"SELECT * FROM {registry} WHERE table_name = '{_TEMPLATE}'"):
                _insert(database, registry, row | own)
        (marks,) = _rows(template, "SELECT * FROM gpkg_metadata")
        (reference,) = _rows(template, "SELECT * FROM gpkg_metadata_reference")
        marks_id = _insert(database, "gpkg_metadata", marks | {"id": None})
        _insert(database, "gpkg_metadata_reference", reference | {"table_name": name, "md_file_id": marks_id})


def _rows(database: Database, query: str) -> list[dict[str, Any]]:
    cursor = database.execute(query)
    return [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in cursor]


def _insert(database: Database, table: str, row: dict[str, Any]) -> int | None:
    """Of the row's cells, those that the table has columns for."""
    names = [column[1] for column in database.execute(f"PRAGMA table_info({table})") if column[1] in row]
    statement = f"INSERT OR REPLACE INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
    return database.execute(statement, [row[name] for name in names]).lastrowid


def srs_id_of(database: Database, crs: CRS | None) -> int:
    """It is added to the file if need be."""
    with _opened_template(crs) as template:
        (wanted,) = _rows(template, "SELECT s.* FROM gpkg_spatial_ref_sys s JOIN gpkg_geometry_columns USING (srs_id)")
    known = _rows(database, "SELECT * FROM gpkg_spatial_ref_sys")
    same = ("organization", "organization_coordsys_id") if wanted["organization"] == "EPSG" else ("definition",)
    for row in known:
        if all(row[name] == wanted[name] for name in same):
            return row["srs_id"]
    if wanted["srs_id"] in (taken := [row["srs_id"] for row in known]):
        wanted["srs_id"] = max(100_000, *taken) + 1
    _insert(database, "gpkg_spatial_ref_sys", wanted)
    return wanted["srs_id"]


def crs_of(database: Database, srs_id: int) -> CRS | None:
    for row in _rows(database, f"SELECT * FROM gpkg_spatial_ref_sys WHERE srs_id = {int(srs_id)}"):
        if row["organization"].upper() == "EPSG":
            return parsed_crs(f"EPSG:{row['organization_coordsys_id']}")
        for text in (row.get("definition_12_063"), row["definition"]):
            if srs_id > 0 and text not in (None, "undefined") and not text.startswith(("LOCAL_CS", "ENGCRS")):
                return parsed_crs(text)
    return None


def drop_layer(database: Database, name: str) -> None:
    for table in (name, f"rtree_{name}_geom"):
        database.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
    for marks_id, _ in _marks_rows(database, name):
        database.execute("DELETE FROM gpkg_metadata WHERE id = ?", (marks_id,))
    for registry in ("gpkg_metadata_reference", "gpkg_data_columns", *reversed(_REGISTRIES)):
        if has_table(database, registry):
            database.execute(f"DELETE FROM {registry} WHERE table_name = ?", (name,))


def record_extent(database: Database, table: Table) -> None:
    """A GIS zooms to this."""
    index = f"rtree_{table.name}_{table.geometry}"
    query = f"SELECT min(minx), min(miny), max(maxx), max(maxy) FROM {quoted(index)}"
    extent = database.execute(query).fetchone() if has_table(database, index) else (None,) * 4
    statement = "UPDATE gpkg_contents SET min_x = ?, min_y = ?, max_x = ?, max_y = ? WHERE table_name = ?"
    database.execute(statement, (*extent, table.name))


def _marks_rows(database: Database, name: str) -> list[tuple[int, str]]:
    query = """SELECT id, metadata FROM gpkg_metadata JOIN gpkg_metadata_reference ON id = md_file_id
        WHERE table_name = ? AND instr(metadata, ?)"""
    has_metadata = has_table(database, "gpkg_metadata_reference")
    return database.execute(query, (name, FORMAT_KEY)).fetchall() if has_metadata else []


def marks_of(database: Database, name: str) -> dict[str | None, str | None]:
    """A layer's metadata as GDAL shows it, if we wrote it."""
    items = (item for _, text in _marks_rows(database, name) for item in ElementTree.fromstring(text).iter("MDI"))
    return {item.get("key"): item.text for item in items}


def mark_format(database: Database, name: str) -> None:
    for marks_id, text in _marks_rows(database, name):
        if (marked := text.replace(f'"{FORMAT_KEY}">1<', f'"{FORMAT_KEY}">{FORMAT_VERSION}<')) != text:
            database.execute("UPDATE gpkg_metadata SET metadata = ? WHERE id = ?", (marked, marks_id))


def read_state(database: Database, key: str) -> Any:
    """A fact that we keep in the file, in a table that a GIS does not list."""
    if not has_table(database, "geodetect_state"):
        return None
    row = database.execute("SELECT value FROM geodetect_state WHERE key = ?", (key,)).fetchone()
    return row and json.loads(row[0])


def write_state(database: Database, key: str, value: Any) -> None:
    database.execute("CREATE TABLE IF NOT EXISTS geodetect_state (key TEXT PRIMARY KEY, value TEXT)")
    database.execute(
        """INSERT INTO geodetect_state VALUES (?, ?)
        ON CONFLICT (key) DO UPDATE SET value = excluded.value WHERE value != excluded.value""",
        (key, json.dumps(value, separators=(",", ":"))),
    )


def add_style(database: Database, name: str, outdated: frozenset[str]) -> None:
    """Store a default style where QGIS looks for one. Only one whose SHA-256 is among the `outdated` is replaced."""
    if not has_table(database, "layer_styles"):
        database.execute(
            """CREATE TABLE layer_styles (
                id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256), f_table_schema TEXT(256),
                f_table_name TEXT(256), f_geometry_column TEXT(256), styleName TEXT(30), styleQML TEXT, styleSLD TEXT,
                useAsDefault BOOLEAN, description TEXT, owner TEXT(30), ui TEXT(30),
                update_time DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')))"""
        )
        database.execute(
            "INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id)"
            " VALUES ('layer_styles', 'attributes', 'layer_styles', 0)"
        )
    if not (file := _STYLES / f"{name}.qml").is_file():
        return
    style = file.read_text(encoding="utf-8")
    stored = database.execute("SELECT id, styleQML FROM layer_styles WHERE f_table_name = ?", (name,)).fetchall()
    for style_id, text in stored:
        if hashlib.sha256(str(text).encode()).hexdigest() in outdated:
            database.execute("UPDATE layer_styles SET styleQML = ? WHERE id = ?", (style, style_id))
    if not stored:
        row = {"f_table_catalog": "", "f_table_schema": "", "f_table_name": name, "f_geometry_column": "geom"}
        _insert(database, "layer_styles", row | {"styleName": "geodetect", "styleQML": style, "useAsDefault": 1})
