"""Layers of objects, given as boxes or outlines: finds, true objects, or labels to train on."""

import os

import geopandas
import numpy as np
import pandas
import shapely

from geodetect.errors import UsageError, VectorError
from geodetect.geometry import boxes
from geodetect.inputs.vector_files import read_features

type Objects = str | os.PathLike[str] | geopandas.GeoDataFrame | geopandas.GeoSeries


_CLOSE_SCALE = 1.5  # parts are close if their boxes meet when they are enlarged by this
_CLASS_FIELDS = ("label", "class_name", "classname", "class", "category", "class_id", "classvalue")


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
    return _one_object_a_row(_with_area(table, name_of(given, option)).reset_index(drop=True))


def _one_object_a_row(table: geopandas.GeoDataFrame) -> geopandas.GeoDataFrame:
    """The parts of a multipolygon are one object only where they lie close together, for their size."""
    shapes = table.geometry.to_numpy()
    objects = [
        _objects_in(shape) if count > 1 else [shape]
        for shape, count in zip(shapes, shapely.get_num_geometries(shapes), strict=True)
    ]
    rows = np.repeat(np.arange(len(table)), list(map(len, objects)))
    if len(rows) == len(table):
        return table
    split = geopandas.array.from_shapely([shape for own in objects for shape in own], table.crs)
    return table.iloc[rows].reset_index(drop=True).set_geometry(split)


def _objects_in(shape: shapely.Geometry) -> list[shapely.Geometry]:
    parts = shapely.get_parts(shape)
    if shape.bounds[::2] == (-180, 180):  # GeoJSON cuts an object at the antimeridian
        return [shape]
    surroundings = shapely.box(*boxes.scaled(shapely.bounds(parts), _CLOSE_SCALE).T)
    groups = shapely.get_parts(shapely.union_all(surroundings))
    return [shapely.union_all(shapely.make_valid(parts[shapely.intersects(group, parts)])) for group in groups]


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
    if values is None and (others := class_field(table)) is not None and others.nunique() > 1:
        values = others  # which must be told apart, whatever the field is called
    if values is None:
        return np.full(len(table), "", object)
    texts = values.convert_dtypes().astype("string").fillna("")
    return texts.str.normalize("NFC").str.strip().str.lower().to_numpy(object)


def class_field(table: pandas.DataFrame) -> pandas.Series | None:
    """Under one of the names that labelling tools give it."""
    return next((values for name in _CLASS_FIELDS if (values := field(table, name)) is not None), None)
