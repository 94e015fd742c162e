"""Moving coordinates between systems, and measuring them on the ground. Points are (n, 2) arrays, east first."""

import math
from functools import lru_cache

import numpy as np
import shapely
from pyproj import CRS, Geod, Transformer

_EARTH = Geod(ellps="WGS84")
_EQUATOR_M = 2 * math.pi * _EARTH.a


@lru_cache(maxsize=256)
def parsed_crs(text: str) -> CRS:
    """Cached, like the transformers: either costs more to make than a small scene does to read."""
    return CRS.from_user_input(text)


WGS84 = parsed_crs("EPSG:4326")


@lru_cache(maxsize=512)
def _transformer(source: str, target: str) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def project(points: np.ndarray, source: CRS | None, target: CRS | None) -> np.ndarray:
    """Where either CRS is unknown the points stay as they are."""
    if source is None or target is None or source.srs == target.srs or not len(points):
        return points
    return np.column_stack(_transformer(source.srs, target.srs).transform(*points.T.tolist()))


def project_bounds(bounds: tuple[float, ...], source: CRS, target: CRS) -> tuple[float, ...]:
    """West exceeds east where the result is in degrees and crosses the antimeridian."""
    west, south, east, north = bounds
    return _transformer(source.srs, target.srs).transform_bounds(west, south, east, north)


def unit_m(crs: CRS) -> float:
    """The nominal length of one unit; for an angle, at the equator."""
    return crs.axis_info[0].unit_conversion_factor * (_EARTH.a if crs.is_geographic else 1)


@lru_cache(maxsize=256)
def _period(text: str) -> float | None:
    crs = parsed_crs(text)
    method = crs.coordinate_operation.method_name if crs.coordinate_operation else ""
    return round(_EQUATOR_M / unit_m(crs), 6) if crs.is_geographic or "Pseudo Mercator" in method else None


def period(crs: CRS) -> float | None:
    """How far x runs once round the Earth, in systems that jump at the antimeridian."""
    return _period(crs.srs)


def unwrapped(points: np.ndarray, near_x: float | np.ndarray, crs: CRS) -> np.ndarray:
    """The same places, written on the side of the antimeridian where `near_x` is."""
    turn = period(crs)
    if turn is None:
        return points
    with np.errstate(invalid="ignore"):
        return np.column_stack([points[:, 0] - turn * np.round((points[:, 0] - near_x) / turn), points[:, 1]])


def lon_lat(points: np.ndarray, crs: CRS) -> np.ndarray:
    return unwrapped(project(points, crs, WGS84), 0, WGS84)


def offsets_m(from_lon_lat: np.ndarray, to_lon_lat: np.ndarray) -> np.ndarray:
    """How far east and north each second point lies from the first. NaN for points that are not on the Earth."""
    azimuth, _, distance = _EARTH.inv(*from_lon_lat.T.tolist(), *to_lon_lat.T.tolist())
    angle = np.radians(azimuth)
    return np.column_stack([np.sin(angle), np.cos(angle)]) * np.array(distance)[:, None]


def ground_steps_m(points: np.ndarray, along_x: np.ndarray, along_y: np.ndarray, crs: CRS) -> np.ndarray:
    """(n, 2, 2) matrices whose columns are the steps from `points` to `along_x` and `along_y`, east and north."""
    start, *ends = np.split(project(np.concatenate([points, along_x, along_y]), crs, WGS84), 3)
    return np.stack([offsets_m(start, end) for end in ends], axis=-1)


def off_the_earth(geometries: np.ndarray) -> np.ndarray:
    """Coordinates with no CRS, shrunk to pass for degrees. Overlaps and shares keep their values; metres do not."""
    return shapely.transform(geometries, lambda points: points * 1e-6)


def to_wgs84(polygons: np.ndarray, crs: CRS | None) -> np.ndarray:
    """Polygons in degrees from -180 to 180, cut where they cross the antimeridian."""
    if crs is None:
        return off_the_earth(polygons)
    polygons = shapely.segmentize(polygons, 5000 / unit_m(crs))
    points, owners = shapely.get_coordinates(polygons, return_index=True)
    points = lon_lat(points, crs)
    points = unwrapped(points, points[np.searchsorted(owners, owners), 0], WGS84)
    polygons = shapely.set_coordinates(polygons.copy(), points)
    for index in np.unique(owners[np.abs(points[:, 0]) > 180]):
        whole = shapely.make_valid(polygons[index])
        copies = [shapely.transform(whole, lambda xy, by=shift: np.add(xy, (by, 0))) for shift in (-360, 0, 360)]
        polygons[index] = polygonal(shapely.union_all(shapely.intersection(copies, shapely.box(-180, -90, 180, 90))))
    return polygons


def reprojected(geometries: np.ndarray, source: CRS | None, target: CRS | None) -> np.ndarray:
    """Small geometries in another CRS, each in one piece. Where either CRS is unknown they stay as they are."""
    if source is None or target is None or source.equals(target):
        return geometries
    points, owners = shapely.get_coordinates(geometries, return_index=True)
    points = project(points, source, target)
    points = unwrapped(points, points[np.searchsorted(owners, owners), 0], target)
    return shapely.set_coordinates(shapely.force_2d(geometries), points)


def polygonal(geometry: shapely.Geometry) -> shapely.MultiPolygon:
    """The parts that have an area, which is all that we want of an intersection."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return shapely.MultiPolygon(list(parts[shapely.area(parts) > 0]))
