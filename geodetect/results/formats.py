"""Writes the formats that hold one layer, and a layer with no ledger."""

import warnings
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas
import pyogrio
import shapely

from geodetect.geometry.geodesy import WGS84, to_wgs84
from geodetect.inputs.paths import plain
from geodetect.results.cells import type_of
from geodetect.results.folders import without_folders
from geodetect.results.schema import Layers

DRIVERS = {
    ".gpkg": "GPKG",
    ".geojson": "GeoJSON",
    ".fgb": "FlatGeobuf",
    ".shp": "ESRI Shapefile",
    ".kml": "KML",
    ".csv": "CSV",
}
IN_DEGREES = (".geojson", ".kml")
TABLES_BESIDE = ("counts", "register")
_GDAL_UTC = 100  # its flag for that time zone
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_layer(table: geopandas.GeoDataFrame, path: Path, name: str, options: dict[str, Any] | None = None) -> None:
    kinds = set(table.geom_type.dropna()) or {"Polygon"}
    families = {kind.removeprefix("Multi") for kind in kinds}
    kind = "Unknown" if len(families) > 1 else max(kinds, key=len)
    names = [field for field in table.columns if field != table.geometry.name]
    in_utc = [field for field in names if isinstance(table[field].dtype, pandas.DatetimeTZDtype)]
    with plain(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a missing CRS and shortened Shapefile names are as documented
        pyogrio.raw.write(
            str(file),
            shapely.to_wkb(table.geometry.to_numpy()),
            [_field_values(table[field]) for field in names],
            names,
            field_mask=[table[field].isna().to_numpy() for field in names],
            layer=name,
            driver=DRIVERS[path.suffix.lower()],
            geometry_type=kind,
            crs=table.crs and table.crs.to_wkt(),
            promote_to_multi=kind.startswith("Multi"),
            layer_options=options,
            gdal_tz_offsets={field: np.full(len(table), _GDAL_UTC) for field in in_utc},
        )


def _field_values(values: pandas.Series) -> np.ndarray:
    """In the NumPy type from which GDAL makes the field that it was. Nulls are masked apart from this."""
    if isinstance(values.array, pandas.arrays.IntegerArray | pandas.arrays.BooleanArray):
        return values.to_numpy(values.dtype.numpy_dtype, na_value=0)
    if values.dtype.kind == "M":
        return values.to_numpy("datetime64[ms]")
    if type_of(values) == "DATE":
        return pandas.to_datetime(values).to_numpy("datetime64[D]")
    return values.to_numpy() if values.dtype.kind in "biuf" else values.to_numpy(object, na_value=None)


def write_single(layers: Layers, path: Path) -> None:
    """Write the first layer in a format that holds one, and the tables that go with it beside it as CSV."""
    suffix = path.suffix.lower()
    name, table = next(iter((without_folders(layers) if suffix == ".kml" else layers).items()))
    if suffix == ".csv":
        write_csv(table, path, with_geometry=True)
    else:
        if suffix in IN_DEGREES:
            polygons = to_wgs84(table.geometry.to_numpy(), table.crs)
            table = table.set_geometry(geopandas.array.from_shapely(polygons, crs=WGS84))
        if suffix in (".shp", ".kml"):  # neither has a type for a time
            table = _with_times_as_text(table)
        options = {".geojson": {"RFC7946": "YES", "COORDINATE_PRECISION": "8"}, ".fgb": {"SPATIAL_INDEX": "NO"}}
        write_layer(table, path, name, options.get(suffix))
        if len(table):
            _check_whole(table, path)
    for beside in TABLES_BESIDE:
        if beside in layers:
            write_csv(layers[beside], path_beside(path, beside))


def _check_whole(table: geopandas.GeoDataFrame, path: Path) -> None:
    """Most drivers do not notice a full disk, and a Shapefile whose table is cut short opens with no fields."""
    with plain(path) as file:
        written = pyogrio.read_dataframe(file)
    is_whole = len(written) == len(table)
    if path.suffix == ".shp":
        is_whole = written.shape == table.shape and written.iloc[:, 0].count() == table.iloc[:, 0].count()
    if not is_whole:
        raise OSError("it was cut short")


def path_beside(path: Path, layer: str) -> Path:
    return path.with_name(f"{path.stem}_{layer}.csv")


def write_csv(table: geopandas.GeoDataFrame, path: Path, with_geometry: bool = False) -> None:
    fields = pandas.DataFrame(_with_times_as_text(table).drop(columns=table.geometry.name))
    for name in fields.columns[[kind.kind == "O" for kind in fields.dtypes]]:
        fields[name] = fields[name].map(_as_text)
    fields = fields.rename(columns=_as_text)
    if with_geometry:  # GDAL and QGIS take a column of this name as the geometry
        polygons = table.geometry.to_numpy()
        fields["WKT"] = shapely.to_wkt(to_wgs84(polygons, table.crs) if table.crs else polygons, rounding_precision=8)
    text = fields.to_csv(index=False, lineterminator="\n")
    # Excel reads UTF-8 only after a byte order mark, which trips simple scripts: so only where it is needed.
    path.write_text(text, encoding="ascii" if text.isascii() else "utf-8-sig", newline="")


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from running the user's text as a formula. A negative number is left alone."""
    is_risky = isinstance(value, str) and value.startswith(_FORMULA_STARTS)
    return f"'{value}" if is_risky and not value.removeprefix("-").replace(".", "", 1).isdigit() else value


def _with_times_as_text(table: geopandas.GeoDataFrame) -> geopandas.GeoDataFrame:
    names = [name for name, kind in table.dtypes.items() if isinstance(kind, pandas.DatetimeTZDtype)]
    return table.assign(**{name: table[name].dt.tz_convert("UTC").dt.strftime("%Y-%m-%dT%H:%M:%SZ") for name in names})
