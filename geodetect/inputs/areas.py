"""Areas of interest and masks, from any vector file in any CRS."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import geopandas
import numpy as np
import pandas
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError

from geodetect.errors import UsageError, VectorError
from geodetect.geometry.geodesy import ground_steps_m, period, project, project_bounds, unit_m
from geodetect.inputs.register import read_sites_from_table, read_spreadsheet_of_sites
from geodetect.inputs.spreadsheet import TEXT_SUFFIXES, WORKBOOK_SUFFIXES
from geodetect.inputs.vector_files import path_of, read_features

type Features = str | os.PathLike[str] | pandas.DataFrame | geopandas.GeoSeries


@dataclass(frozen=True, eq=False)
class Areas:
    name: str
    table: geopandas.GeoDataFrame  # valid polygons, or None for a row with no coordinates, with the user's fields
    path: str | None = None

    @cached_property
    def _index(self) -> shapely.STRtree:
        return shapely.STRtree(self.table.geometry.to_numpy())

    @cached_property
    def digest(self) -> str:
        shapes = self.table.geometry.dropna().to_wkb()
        return hashlib.sha256(b"".join([str(self.table.crs).encode(), *shapes])).hexdigest()

    def holding(self, points: np.ndarray, crs: CRS | None) -> np.ndarray:
        """The (2, m) index pairs of a point and an area that it lies in."""
        points, shifts = project(points, crs, self.table.crs), self.shifts()
        copies = shapely.points(np.concatenate([np.add(points, (shift, 0)) for shift in shifts]))
        area_of, copy_of = shapely.STRtree(copies).query(self.table.geometry.to_numpy(), "intersects")
        return np.unique([copy_of % max(len(points), 1), area_of], axis=1)

    def shifts(self) -> list[float]:
        """What to add to an x to meet the areas, which may be written on either side of the antimeridian."""
        turn = self.table.crs and period(self.table.crs)
        return [0, -turn, turn] if turn else [0]

    def near(self, bounds: tuple[float, ...], crs: CRS | None) -> np.ndarray:
        """The parts that lie near a scene, in its CRS.

        They are cut before projecting: the far end of a country has no place in a scene's UTM zone.
        """
        own_crs = self.table.crs
        if crs and not own_crs:
            raise VectorError(f"{self.name} has no CRS. Assign one in your GIS, or restore its .prj file.")
        if not crs and own_crs and own_crs.is_geographic:
            raise VectorError(f"{self.name} is in degrees, but the scene has no CRS. Name the scene's with --crs.")
        try:
            west, south, east, north = project_bounds(bounds, crs, own_crs) if crs else bounds
        except ProjError as error:
            raise VectorError(f"{self.name} has a CRS that cannot be converted. Save it in another.") from error
        if not np.isfinite([west, south, east, north]).all():
            return np.zeros(0, object)
        turn = period(own_crs) if crs else None
        east += turn if turn and east < west else 0
        pad_x, pad_y = (east - west) * 0.05, (north - south) * 0.05
        shifts = np.array([-turn, 0, turn] if turn else [0])
        frames = shapely.box(west - pad_x + shifts, south - pad_y, east + pad_x + shifts, north + pad_y)
        frame_of, rows = self._index.query(frames, "intersects")
        cut = shapely.get_parts(shapely.intersection(self._index.geometries[rows], frames[frame_of]))
        cut = shapely.segmentize(cut[shapely.area(cut) > 0], max(pad_x, pad_y) / 2)
        return shapely.transform(cut, lambda points: project(points, own_crs, crs))


def read_areas(given: Features, option: str, buffer_m: float | None = None, may_be_empty: bool = False) -> Areas:
    """From a vector file, a spreadsheet of coordinates, or a table in memory. `option` names it in messages."""
    place, table = _table_of(given, option)
    geometries = shapely.force_2d(table.geometry.to_numpy())
    is_placed = ~shapely.is_missing(geometries) & ~shapely.is_empty(geometries)
    if not is_placed.any() and not may_be_empty:
        raise VectorError(f"{place} holds no geometry. Give a file of polygons, or of points with --buffer.")
    geometries[~is_placed] = None
    geometries[is_placed] = _as_polygons(geometries[is_placed], table.crs, place, buffer_m, may_be_empty)
    table = table.reset_index(drop=True).set_geometry(geopandas.array.from_shapely(geometries, crs=table.crs))
    return Areas(place, table, path_of(place) if isinstance(given, str | os.PathLike) else None)


def _table_of(given: Features, option: str) -> tuple[str, geopandas.GeoDataFrame]:
    if isinstance(given, geopandas.GeoSeries):
        given = geopandas.GeoDataFrame(geometry=given.array)
    if isinstance(given, geopandas.GeoDataFrame) and given.active_geometry_name:
        return f"`{option}`", given
    if isinstance(given, pandas.DataFrame):
        return f"`{option}`", read_sites_from_table(given, f"`{option}`")
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"`{option}` is of type {type(given).__name__}. Give a path, a GeoDataFrame or a geometry.")
    if "://" in os.fspath(given):
        raise UsageError(f"--{option} takes a file, not a URL. Download the file first.")
    place = str(Path(given).expanduser().absolute())
    if not (path := Path(path_of(place))).exists():
        raise VectorError(f"{path} does not exist. Check the path.")
    is_spreadsheet = path.suffix.lower() in TEXT_SUFFIXES + WORKBOOK_SUFFIXES
    return place, read_spreadsheet_of_sites(path) if is_spreadsheet else read_features(place)


def _as_polygons(
    geometries: np.ndarray, crs: CRS | None, place: str, buffer_m: float | None, may_be_empty: bool
) -> np.ndarray:
    if crs and crs.is_geographic:
        if np.abs(shapely.get_coordinates(geometries)[:, 1]).max(initial=0) > 100:
            raise VectorError(f"{place} is said to be in degrees, but its coordinates are not. Assign the right CRS.")
        geometries = _the_short_way(geometries)
    is_polygon = shapely.get_dimensions(geometries) == 2
    geometries[is_polygon] = shapely.make_valid(geometries[is_polygon], method="structure")
    if buffer_m:
        geometries = _buffered(geometries, buffer_m, crs, place)
    if (flat := int((shapely.area(geometries) == 0).sum())) and not (may_be_empty and flat < len(geometries)):
        raise VectorError(
            f"{place} has {flat} points or lines, which enclose nothing. Give polygons, or --buffer METRES."
        )
    return geometries


def _the_short_way(geometries: np.ndarray) -> np.ndarray:
    """A zone from 179.9 to -179.9 degrees is meant to cross the antimeridian, not to circle the Earth."""
    points, owners = shapely.get_coordinates(geometries, return_index=True)
    west, _, east, _ = shapely.bounds(geometries).T
    has_middle = np.bincount(owners, np.abs(points[:, 0]) < 150, len(geometries)) > 0
    crosses = (east - west > 300) & (east - west < 360) & ~has_middle
    points[:, 0] += 360 * (crosses[owners] & (points[:, 0] < 0))
    return shapely.set_coordinates(geometries.copy(), points)


def _buffered(geometries: np.ndarray, buffer_m: float, crs: CRS | None, name: str) -> np.ndarray:
    """Buffer in true metres, each feature on the plane that touches the Earth at its centre."""
    if crs is None:
        raise VectorError(f"{name} has no CRS, so --buffer cannot measure metres in it. Assign one in your GIS.")
    centres = shapely.get_coordinates(shapely.centroid(geometries))
    step = 1 / unit_m(crs)
    to_metres = ground_steps_m(centres, np.add(centres, (step, 0)), np.add(centres, (0, step)), crs) / step
    if not np.isfinite(to_metres).all():
        raise VectorError(f"{name} has coordinates that are not on the Earth. Assign the right CRS.")
    points, owners = shapely.get_coordinates(geometries, return_index=True)
    in_metres = np.einsum("nij,nj->ni", to_metres[owners], points - centres[owners])
    grown = shapely.buffer(shapely.set_coordinates(geometries.copy(), in_metres), buffer_m, quad_segs=16)
    points, owners = shapely.get_coordinates(grown, return_index=True)
    return shapely.set_coordinates(
        grown, np.einsum("nij,nj->ni", np.linalg.inv(to_metres)[owners], points) + centres[owners]
    )
