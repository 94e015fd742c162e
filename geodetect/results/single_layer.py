"""Reads the user's work back from a format that holds only `detections`."""

import warnings
from pathlib import Path

import geopandas
import numpy as np
import pandas
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from geodetect.errors import OutputError, VectorError
from geodetect.geometry import boxes
from geodetect.geometry.geodesy import WGS84
from geodetect.geometry.lonlat_boxes import metres_per_degree
from geodetect.inputs.paths import plain
from geodetect.inputs.spreadsheet import read_table
from geodetect.inputs.vector_files import read_layer
from geodetect.models.tpp.settings import COMPACT
from geodetect.results import format1
from geodetect.results.poses import SHAPEFILE_NAME_LENGTH, own_pose_columns, possibly_the_users
from geodetect.results.result import Result, Target
from geodetect.results.schema import (
    DATETIME,
    FINDS,
    POSE_FIELDS,
    REAL,
    SCENE_FIELDS,
    SIZE_FIELDS,
    TEXT,
    Schema,
    column,
)
from geodetect.results.stored_finds import finds_table
from geodetect.results.user_work import with_blanks_filled

_KML_FIELDS = {"timestamp", "begin", "end", "altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon"}
_FLAGS = {"true": 1, "wahr": 1, "false": 0, "falsch": 0}


def read_earlier_layer(path: Path, schema: Schema) -> pandas.DataFrame | None:
    """None if the file is no such layer of ours. A CSV's cells are text."""
    if path.suffix.lower() == ".csv":
        table = read_table(path, lambda headings: set(schema.signature) <= set(headings))
        return table and pandas.DataFrame(list(table.rows.values()), columns=table.header, dtype=object)
    try:
        with plain(path) as file, warnings.catch_warnings(action="ignore"):
            layer = read_layer(file)
    except (DataSourceError, DataLayerError):  # a file that is no vector holds no reviews
        return None
    if path.suffix.lower() == ".kml":  # GDAL adds the fields of a placemark
        is_empty = [name in ("Name", "Description", "description") and not layer[name].any() for name in layer.columns]
        layer = layer.drop(columns=[*layer.columns[is_empty], *_KML_FIELDS], errors="ignore")
        if "id2" in layer:  # from GDAL 3.12 on, `id` is the placemark's own, and ours is renamed
            layer = layer.assign(id=layer["id2"]).drop(columns="id2")
    if not isinstance(layer, geopandas.GeoDataFrame):
        return None
    # GeoJSON and KML leave out a field that is null throughout, as `review` may be.
    return layer if set(schema.signature) - {"review"} <= set(layer.columns) else None


def users_fields(layer: pandas.DataFrame, schema: Schema, more_of_ours: tuple[str, ...] = ()) -> pandas.DataFrame:
    names = {*schema.fields, *filter(schema.owns, layer.columns), *more_of_ours, "geometry", "WKT"}
    names -= possibly_the_users(layer.columns)
    ours = {*names, *(name[:SHAPEFILE_NAME_LENGTH] for name in names), *own_pose_columns(layer.columns).values()}
    return pandas.DataFrame(layer)[[name for name in layer.columns if name not in ours]]


def read_earlier_finds(
    path: Path, target: Target, new_scenes: pandas.DataFrame | None, place_fields: list[str]
) -> tuple[Result, pandas.DataFrame] | None:
    """The result as far as the file tells, and the fields that the user added, by `stored_row`.

    `place_fields` says which of `zone` and `site` are ours, and not the user's.
    """
    layer = read_earlier_layer(path, FINDS)
    if layer is None:
        return None

    poses = own_pose_columns(layer.columns)

    def values_of(name: str) -> list[object]:
        stored = layer.get(name, layer.get(name[:SHAPEFILE_NAME_LENGTH]))
        if name in POSE_FIELDS:
            stored = layer.get(poses.get(name))
        values = [None] * len(layer) if stored is None else stored.tolist()
        if FINDS.fields.get(name) in (TEXT, DATETIME):
            return [value or None if isinstance(value, str) else value for value in values]
        return [
            _FLAGS.get(value.lower(), value.replace(",", ".")) if isinstance(value, str) else value for value in values
        ]

    crs = layer.crs if isinstance(layer, geopandas.GeoDataFrame) else WGS84 if any(values_of("lon")) else None
    if isinstance(layer, geopandas.GeoDataFrame):
        shapes = layer.geometry.to_numpy()
    else:
        shapes = _shapes_in_csv(layer, np.column_stack([column(values_of(name), REAL) for name in SIZE_FIELDS]))
    finds = finds_table(values_of, shapes, target.part_labels, str(path))
    if new_scenes is not None:  # a spreadsheet rewrites dates in its own way
        is_garbled = finds["acquired"].isna() & pandas.notna(np.array(values_of("acquired"), object))
        dates = new_scenes.set_index("scene")["acquired"]
        finds.loc[is_garbled, "acquired"] = dates.reindex(finds["scene"][is_garbled]).array

    added = users_fields(layer, FINDS, _part_fields(target)).drop(columns=place_fields, errors="ignore")
    scenes = _scenes_of(finds)
    earlier_target = format1.target_of(finds, scenes, target.part_labels)
    finds, scale = format1.with_edits_found(finds, earlier_target, crs)
    finds["is_touched"] |= added.notna().any(axis="columns")
    finds["is_remeasured"] = finds["verdict"].notna() & finds[list(POSE_FIELDS)].notna().any(axis="columns")
    if (finds["is_touched"] & finds["geometry"].isna()).any():
        raise VectorError(
            f"{path} holds your work, but has lost its WKT, lon and lat. Restore them, or give another name."
        )
    facts, sightings = format1.facts_of(scenes, scale), format1.sightings_of(finds, None)
    return with_blanks_filled(Result(earlier_target, crs, False, scenes, facts, finds, sightings)), added


def _part_fields(target: Target) -> tuple[str, ...]:
    """The file may be from a model that reported other kinds of part."""
    return (*target.part_labels, *COMPACT.part_kinds)


def _shapes_in_csv(layer: pandas.DataFrame, sizes: np.ndarray) -> np.ndarray:
    """Where the WKT column has been deleted, a box is made again from its centre and size."""
    centres = sizes[:, 2:]
    remade = shapely.box(*boxes.around(centres, sizes[:, :2] / metres_per_degree(np.tile(centres, 2))).T)
    if "WKT" not in layer:
        return remade
    shapes = shapely.from_wkt(layer["WKT"].to_numpy(object), on_invalid="ignore")
    return np.where(shapely.is_missing(shapes), remade, shapes)


def _scenes_of(finds: pandas.DataFrame) -> pandas.DataFrame:
    found = finds[finds["scene"].notna()]
    scenes = found.drop_duplicates(["scene", "acquired"]).reset_index(drop=True)
    outlines = {
        name: shapely.GeometryCollection(list(own.dropna())).envelope
        for name, own in found["geometry"].groupby(found["scene"])
    }
    fields = {name: column(scenes.get(name, [None] * len(scenes)), kind) for name, kind in SCENE_FIELDS.items()}
    return pandas.DataFrame(fields | {"geometry": np.array([outlines[name] for name in scenes["scene"]], object)})


def refuse_losing_notes(path: Path, schema: Schema) -> None:
    """For a file that is written afresh each time. In a table beside a result, the user's columns stand after ours."""
    layer = read_earlier_layer(path, schema) if path.is_file() else None
    if layer is None:
        return
    if schema.has_source_fields:
        layer = layer.iloc[:, min(layer.columns.get_loc(name) for name in schema.fields if name in layer) :]
    added = users_fields(layer, schema).dropna(axis="columns", how="all")
    if len(added.columns):
        raise OutputError(
            f"{path} has your field `{added.columns[0]}`, which only a GeoPackage keeps through a rerun. "
            "Rename that file, or write a .gpkg."
        )
