"""Reads a register of known sites: a spreadsheet with coordinates, or any vector file."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas
import shapely

from geodetect.errors import UsageError, VectorError
from geodetect.geometry.geodesy import WGS84
from geodetect.inputs.degrees import LATITUDE, LONGITUDE, Coordinate
from geodetect.inputs.spreadsheet import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, Table, read_table
from geodetect.inputs.vector_files import path_of, read_features, with_free_names

_WKT_HEADINGS = ("wkt", "geometry", "geom", "wkt_geom")
_TOTAL = re.compile(r"(grand )?total|sum|gesamt|ergebnis", re.IGNORECASE)
_NO_COORDINATES = "has no latitude and longitude columns. Head two columns `latitude` and `longitude`."
_NOT_DEGREES = "Mend it; or, if these are not degrees, save the register as a GeoPackage with its CRS."


def read_register(
    given: str | os.PathLike[str] | pandas.DataFrame | geopandas.GeoSeries, our_fields: Collection[str] = ()
) -> geopandas.GeoDataFrame:
    """Every row with the user's own fields, in WGS 84. A row without coordinates has no geometry.

    A register that is an earlier result's has `our_fields`, which are left out.
    """
    name = "`register`"
    if isinstance(given, geopandas.GeoSeries):
        given = geopandas.GeoDataFrame(geometry=given.array)
    if isinstance(given, geopandas.GeoDataFrame) and given.active_geometry_name:
        sites = _in_degrees(given.reset_index(drop=True), name)
    elif isinstance(given, pandas.DataFrame):
        sites = read_sites_from_table(given, name)
    elif isinstance(given, str | os.PathLike):
        name = os.path.expanduser(given)  # noqa: PTH111 (it may be a URL, or name a layer)
        sites = _from_file(name)
    else:
        raise UsageError(f"{name} is of type {type(given).__name__}. Give a path, a DataFrame or a GeoDataFrame.")
    if sites.geometry.isna().all():
        raise VectorError(f"{name} has no row with coordinates. Fill them in, or give another register.")
    return with_free_names(sites.drop(columns=list(our_fields), errors="ignore"), our_fields, "site_")


def _from_file(place: str) -> geopandas.GeoDataFrame:
    path = Path(path_of(place))
    if "://" in place:
        raise VectorError("--register takes a file, not a URL. Download it first.")
    if not path.exists():
        raise VectorError(f"{path} does not exist. Check the path.")
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise VectorError(f"{path} is in a spreadsheet format that is not read. Save it as XLSX.")
    is_spreadsheet = path.suffix.lower() in TEXT_SUFFIXES + WORKBOOK_SUFFIXES
    return read_spreadsheet_of_sites(path) if is_spreadsheet else _in_degrees(read_features(place), place)


def _in_degrees(sites: geopandas.GeoDataFrame, place: str) -> geopandas.GeoDataFrame:
    if sites.crs is None:
        raise VectorError(f"{place} has no CRS. Assign one in your GIS, or restore its .prj file.")
    sites = sites.set_geometry(sites.geometry.force_2d().where(~sites.geometry.is_empty, None)).to_crs(WGS84)
    if not _are_degrees(sites.geometry.to_numpy()):
        raise VectorError(f"{place} has coordinates that are not on the Earth. Assign the right CRS.")
    return sites


def _are_degrees(geometries: np.ndarray) -> bool:
    return bool((np.abs(shapely.get_coordinates(geometries)) <= (360, 90)).all())


def _wkt_columns(headings: list[str]) -> list[int]:
    return [index for index, heading in enumerate(headings) if heading.lower() in _WKT_HEADINGS]


def _has_coordinates(headings: list[str]) -> bool:
    latitudes, longitudes = LATITUDE.columns_in(headings), LONGITUDE.columns_in(headings)
    return bool(latitudes and longitudes and set(latitudes).isdisjoint(longitudes))


def _is_header(headings: list[str]) -> bool:
    return _has_coordinates(headings) or bool(_wkt_columns(headings))


def read_spreadsheet_of_sites(path: Path) -> geopandas.GeoDataFrame:
    return _sites_in(read_table(path, _is_header), str(path))


def read_sites_from_table(frame: pandas.DataFrame, name: str) -> geopandas.GeoDataFrame:
    """Coordinates are found as in a spreadsheet. The fields keep their types."""
    header = [str(column) for column in frame.columns]
    if not _is_header(header):
        raise VectorError(f"{name} {_NO_COORDINATES}")
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    geometry = _sites_in(Table(header, dict(enumerate(cells))), name).geometry
    fields = pandas.DataFrame(frame).reset_index(drop=True).iloc[: len(geometry)]
    return geopandas.GeoDataFrame(fields.set_axis(_field_names(header), axis="columns"), geometry=geometry)


def _field_names(header: list[str]) -> list[str]:
    return [f"site_{name}" if name.lower() == "geometry" else name for name in header]


def _sites_in(table: Table | None, path: str) -> geopandas.GeoDataFrame:
    if table is None:
        raise VectorError(f"{path} {_NO_COORDINATES}")
    table = _without_total(table)
    columns = [table.column(index) for index in range(len(table.header))]
    has_decimal_commas = False
    if _has_coordinates(table.header):
        lon_lat = []
        for axis in (LONGITUDE, LATITUDE):
            index = _column_of(axis, table, path)
            has_decimal_commas |= any("," in str(cell) for cell in columns[index])
            columns[index] = [_degrees(axis, table, number, index, path) for number in table.rows]
            lon_lat.append(columns[index])
        points = np.array(lon_lat, float).T
        # Databases write 0, 0 where they know no place.
        geometries = shapely.points(points)
        geometries[~np.isfinite(points).all(axis=1) | ~points.any(axis=1)] = None
    else:
        geometries = _from_wkt(table, path)
    fields = pandas.concat([_typed(cells, has_decimal_commas) for cells in columns], axis="columns")
    names = _field_names(table.header)
    return geopandas.GeoDataFrame(fields.set_axis(names, axis="columns"), geometry=list(geometries), crs=WGS84)


def _without_total(table: Table) -> Table:
    """A last row of sums is no site. The word alone would not do: there are plants called Total."""
    if len(table.rows) < 3 or not _has_coordinates(table.header):
        return table
    texts = pandas.Series(table.column(LATITUDE.columns_in(table.header)[0]), dtype="string")
    *latitudes, last = pandas.to_numeric(texts.str.replace(",", "."), errors="coerce").astype(float)
    is_sum = np.count_nonzero(np.nan_to_num(latitudes)) > 1 and np.isclose(np.nansum(latitudes), last, 0, 1e-6)
    is_named = any(_TOTAL.match(str(cell)) for cell in table.rows[max(table.rows)])
    return Table(table.header, dict(list(table.rows.items())[:-1])) if is_sum and is_named else table


def _column_of(axis: Coordinate, table: Table, path: str) -> int:
    first, *others = axis.columns_in(table.header)
    if others:
        headings = ", ".join(table.header[index] for index in (first, *others))
        raise VectorError(f"{path} has several {axis.name} columns: {headings}. Head just the right one `{axis.name}`.")
    return first


def _degrees(axis: Coordinate, table: Table, number: int, index: int, path: str) -> float | None:
    cell = table.rows[number][index]
    try:
        return axis.degrees(cell)
    except ValueError:
        raise VectorError(
            f"{path}, row {number}: {cell!r} under {table.header[index]!r} is no {axis.name}. {_NOT_DEGREES}"
        ) from None


def _from_wkt(table: Table, path: str) -> np.ndarray:
    texts = [cell and str(cell) for cell in table.column(_wkt_columns(table.header)[0])]
    geometries = shapely.force_2d(shapely.from_wkt(np.array(texts, object), on_invalid="ignore"))
    for number, text, geometry in zip(table.rows, texts, geometries, strict=True):
        if text and (geometry is None or not _are_degrees(geometry)):
            raise VectorError(f"{path}, row {number}: {text[:40]!r} is no WKT in degrees. {_NOT_DEGREES}")
    geometries[shapely.is_empty(geometries)] = None
    return geometries


def _typed(cells: list[Any], has_decimal_commas: bool) -> pandas.Series:
    """Numbers if all cells are, else text. Codes stay text: 007, one too long for a number, 1.10 beside 1.1."""
    number = re.compile(rf"-?(0|[1-9]\d{{0,14}})({',' if has_decimal_commas else '[.]'}\d+(E[-+]\d+)?)?")
    filled = [cell for cell in cells if cell is not None]
    are_numbers = all(type(cell) in (int, float) or number.fullmatch(str(cell)) for cell in filled)
    if filled and are_numbers and not _would_merge_codes(filled):
        values = pandas.Series([np.nan if cell is None else float(str(cell).replace(",", ".")) for cell in cells])
        is_whole = all(str(cell).lstrip("-").isdigit() and len(str(cell)) < 17 for cell in filled)
        return values.astype("Int64") if is_whole else values
    return pandas.Series([None if cell is None else _as_text(cell) for cell in cells], dtype=object)


def _would_merge_codes(numbers: list[Any]) -> bool:
    """Whether two different texts with decimals are one number. 720 beside 720.0 is only a change of style."""
    texts = {cell.replace(",", ".") for cell in numbers if isinstance(cell, str) and re.search(r"[.,]0*[1-9]", cell)}
    return len({float(text) for text in texts}) < len(texts)


def _as_text(cell: Any) -> str:
    return cell.isoformat().removesuffix("T00:00:00") if hasattr(cell, "isoformat") else str(cell)
