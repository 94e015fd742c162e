"""Edits to a result as a GIS makes them: by SQL, in place, with the spatial index kept up."""

import sqlite3
import struct
from contextlib import closing

import shapely

from geodetect.results import geopackage


def edit(path, statement, *values):
    with closing(geopackage.connect(path)) as database:
        database.execute(statement, values)


def query(path, statement, *values):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(statement, values).fetchall()


def blob(shape, srs_id=32633):
    west, south, east, north = shape.bounds
    return struct.pack("<2sBBi4d", b"GP", 0, 3, srs_id, west, east, south, north) + shapely.to_wkb(shape)


def columns(path, layer):
    return {name: kind for _, name, kind, *_ in query(path, f'PRAGMA table_info("{layer}")')}


def assert_sound(path):
    """The file, its spatial indexes and GDAL's feature counts agree with the rows."""
    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    assert query(path, "PRAGMA foreign_key_check") == []
    for (layer,) in query(path, "SELECT table_name FROM gpkg_geometry_columns"):
        placed = query(path, f'SELECT fid FROM "{layer}" WHERE geom NOT NULL ORDER BY 1')
        assert query(path, f'SELECT id FROM "rtree_{layer}_geom" ORDER BY 1') == placed
        stated = query(path, "SELECT feature_count FROM gpkg_ogr_contents WHERE table_name = ?", layer)
        assert stated == query(path, f'SELECT count(*) FROM "{layer}"')
