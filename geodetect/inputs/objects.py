"""Layers of objects, given as boxes or outlines: finds, true objects, or labels to train on."""

import os
from typing import TypeAlias

import geopandas
import numpy as np
import pandas
import shapely

from geodetect.errors import UsageError, VectorError
from geodetect.inputs.vector_files import read_features

Objects: TypeAlias = str | os.PathLike[str] | geopandas.GeoDataFrame | geopandas.GeoSeries


def name_of(given: Objects, option: str) -> str:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else f"`{option}`"


def read_objects(given: Objects, option: str) -> geopandas.GeoDataFrame:
    """From a vector file or a table in memory. `option` names the latter in messages."""
    if isinstance(given, str | os.PathLike):
        table = read_features(os.fspath(given))
    elif isinstance(given, geopandas.GeoSeries):
        table = geopandas.GeoDataFrame(geometry=given.array)
    elif isinstance(given, geopandas.GeoDataFrame) and given.active_geometry_name:
        table = given
    else:
        raise UsageError(f"`{option}` is of type {type(given).__name__}. Give a path, a GeoDataFrame or a geometry.")
    return _with_area(table, name_of(given, option)).reset_index(drop=True)


def _with_area(table: geopandas.GeoDataFrame, name: str) -> geopandas.GeoDataFrame:
    """The features that have a geometry, which must be more than a point or a line."""
    table = table[~shapely.is_missing(table.geometry.to_numpy()) & ~table.geometry.is_empty]
    if (shapely.get_dimensions(table.geometry.to_numpy()) < 2).any():
        raise VectorError(
            f"{name} holds points or lines, which give no extent. Draw each object as a box or an outline."
        )
    return table


def field(table: pandas.DataFrame, name: str) -> pandas.Series | None:
    """Shapefiles and spreadsheets change the case of a field's name."""
    return next((table[column] for column in table.columns if str(column).lower() == name), None)


def label_names(table: pandas.DataFrame) -> np.ndarray:
    """Each feature's label, trimmed and in lower case; empty where it has none."""
    values = field(table, "label")
    if values is None:
        return np.full(len(table), "", object)
    return values.astype("string").fillna("").str.strip().str.lower().to_numpy(object)
