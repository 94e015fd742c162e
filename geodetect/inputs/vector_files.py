"""Reads vector files, with each field in the type that the file gives it."""

import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path

import geopandas
import pandas
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from geodetect.errors import VectorError
from geodetect.geometry.geodesy import WGS84
from geodetect.inputs.paths import plain

_LAYER_MARK = "|layername="  # as QGIS writes a layer's source
_EXACT_IN_A_FLOAT = 2**53


def path_of(place: str) -> str:
    return place.partition(_LAYER_MARK)[0]


def read_features(place: str) -> geopandas.GeoDataFrame:
    """The one layer of a vector file that has geometry, or the one named as in `zones.gpkg|layername=north`."""
    path, _, layer = place.partition(_LAYER_MARK)
    suffix = Path(path).suffix.lower()
    try:
        with plain(path) as file, warnings.catch_warnings(action="ignore"):
            file = _inside_zip(file) if suffix == ".zip" else file
            layers = [layer] if layer else [name for name, kind in pyogrio.list_layers(file) if kind]
            # A KML's layers are merely its folders.
            if len(layers) > 1 and suffix not in (".kml", ".kmz"):
                raise VectorError(
                    f"{path} has the layers {', '.join(layers)}. Name one: '{path}{_LAYER_MARK}{layers[0]}'."
                )
            tables = [read_layer(file, name) for name in layers]
    except (DataSourceError, DataLayerError, UnicodeError, zipfile.BadZipFile) as error:
        cause = " ".join(str(error).split(";")[0].split()).rstrip(".")
        raise VectorError(f"{path} cannot be read as a vector file ({cause}). Save it as a GeoPackage.") from error
    if not tables or not isinstance(tables[0], geopandas.GeoDataFrame):
        raise VectorError(f"{path} holds no geometry. Give a vector file, such as a GeoPackage.")
    table = pandas.concat(tables, ignore_index=True)
    return table.set_crs(WGS84) if suffix == ".csv" and not table.crs else table


def _inside_zip(archive: str | Path) -> str | Path:
    """GDAL looks only at the top of a zip, but people zip the folder that holds their Shapefile."""
    with zipfile.ZipFile(archive) as opened:
        members = [Path(name) for name in opened.namelist() if name.lower().endswith(".shp")]
    folders = {member.parent.as_posix() for member in members if not member.name.startswith(".")}
    return f"/vsizip/{archive}/{folders.pop()}" if len(folders) == 1 and folders != {"."} else archive


def read_layer(file: str | Path, layer: str | None = None) -> geopandas.GeoDataFrame:
    """pyogrio makes floats of integers and flags that have nulls, and times of dates. This gives them back."""
    table = pyogrio.read_dataframe(file, layer=layer, on_invalid="fix")
    facts = pyogrio.read_info(file, layer=layer)
    for name, kind in zip(facts["fields"], facts["dtypes"], strict=True):
        if kind == "datetime64[D]":
            table[name] = pandas.to_datetime(table[name]).dt.date.astype(object).where(table[name].notna(), None)
        elif kind == "bool" and table[name].dtype != bool:
            table[name] = table[name].astype("boolean")
        elif kind.startswith("int") and table[name].dtype.kind == "f":
            if (table[name].abs() >= _EXACT_IN_A_FLOAT).any():
                table[name] = _long_integers(file, facts["layer_name"], name)
            table[name] = table[name].astype(kind.capitalize())
    return table


def _long_integers(file: str | Path, layer: str, field: str) -> pandas.api.extensions.ExtensionArray:
    layer, field = (name.replace("\\", "\\\\").replace('"', '\\"') for name in (layer, field))
    query = f'SELECT CAST("{field}" AS character(24)) FROM "{layer}"'
    (texts,) = pyogrio.raw.read(file, sql=query, sql_dialect="OGRSQL", read_geometry=False)[3]
    return pandas.array([int(text) if text else None for text in texts], "Int64")


def with_free_names(table: geopandas.GeoDataFrame, taken: Collection[str], prefix: str) -> geopandas.GeoDataFrame:
    """Rename the user's fields that clash with ours, with each other or with a GeoPackage's own; case is ignored."""
    used = {"fid", "geom", "geometry", *(name.lower() for name in taken)}
    names = []
    for column in table.columns:
        name = "geometry" if column == table.geometry.name else str(column)
        while name.lower() in used and column != table.geometry.name:
            name = prefix + name
        used.add(name.lower())
        names.append(name)
    return geopandas.GeoDataFrame(pandas.DataFrame(table).set_axis(names, axis="columns"), crs=table.crs)
