"""Small vector files, and edits to a result as a GIS makes them."""

import sqlite3
import warnings

import geopandas

from tests.scanning.shapes import UTM


def save_areas(path, geometries, crs=UTM, to_crs=None, layer=None, **fields):
    table = geopandas.GeoDataFrame(fields, geometry=geometries, crs=crs)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        (table.to_crs(to_crs) if to_crs else table).to_file(path, layer=layer)
    return path


def connect_like_qgis(path):
    """In write-ahead mode. The stand-ins are for the index's triggers, which a change of fields does not fire."""
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("PRAGMA journal_mode = WAL")
    for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):
        database.create_function(name, 1, lambda _: 0)
    return database
