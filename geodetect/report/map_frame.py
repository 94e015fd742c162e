"""The plane on which the report's map is drawn, in metres east and north."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from pyproj import CRS

from geodetect.geometry.geodesy import WGS84, off_the_earth, parsed_crs, project, unwrapped
from geodetect.report.handout import Handout
from geodetect.report.imagery import Imagery, OpenScene

EARTH_RADIUS_M = 6378137
_MERCATOR_LIMIT, _POLAR_FROM, _POLAR_REACH = 85, 80, 50  # degrees of latitude


@dataclass(frozen=True)
class MapFrame:
    """Mercator; stereographic round a pole; or, with no CRS, the file's own coordinates."""

    crs: CRS | None
    bounds_deg: tuple[float, float, float, float] = (-180, -90, 180, 90)  # what it can show; west may be past 180
    is_mercator: bool = False
    metres_a_unit: tuple[float, float] = (1, 1)  # with no CRS. Negative where y runs down the picture

    @classmethod
    def of(cls, handout: Handout, imagery: Imagery) -> Self:
        if not handout.crs:
            across, down = handout.scenes["facts"][0].scale if len(handout.scenes) else (1, 1)
            is_flipped = len(handout.scenes) and imagery.read(0, _y_runs_down)
            return cls(None, metres_a_unit=(across, -down if is_flipped else down))
        bounds = shapely.bounds(shapely.get_parts(handout.imaged.polygons_deg)).reshape(-1, 4)
        bounds = bounds[np.isfinite(bounds).all(axis=1)]
        for pole in (1, -1):
            lats = bounds[:, 1::2] * pole
            if len(lats) and lats.max() > _POLAR_FROM and lats.min() > _POLAR_REACH:
                crs = parsed_crs(f"+proj=stere +lat_0={90 * pole} +lon_0={bounds[0, 0]:.3f} +datum=WGS84")
                south, north = sorted((_POLAR_REACH * pole, 90 * pole))
                return cls(crs, (-180, south, 180, north))
        west = _western_edge(bounds)
        return cls(parsed_crs("EPSG:3857"), (west, -_MERCATOR_LIMIT, west + 360, _MERCATOR_LIMIT), is_mercator=True)

    def points(self, points_deg: np.ndarray) -> np.ndarray:
        west, south, east, north = self.bounds_deg
        if self.crs:
            points_deg = unwrapped(points_deg, (west + east) / 2, WGS84)
            points_deg[:, 1] = points_deg[:, 1].clip(south, north)
        return self._projected(points_deg)

    def shapes(self, shapes_deg: np.ndarray) -> np.ndarray:
        """Shapes from -180 to 180, of any size. What crosses the map's edge is cut there."""
        if self.crs and self.bounds_deg[0] != -180:
            copies = [shapely.transform(shapes_deg, lambda xy, x=shift: np.add(xy, (x, 0))) for shift in (0, 360)]
            pieces = [shapely.clip_by_rect(copy, *self.bounds_deg) for copy in copies]
            shapes_deg = shapely.union(*shapely.make_valid(np.array(pieces)))
        elif self.crs:
            shapes_deg = shapely.clip_by_rect(shapes_deg, *self.bounds_deg)
        return shapely.transform(shapes_deg, self._projected)

    def to_source(self, points_m: np.ndarray) -> np.ndarray:
        """Into WGS 84, or with no CRS into the file's coordinates."""
        if self.is_mercator:
            xs, ys = points_m.T / EARTH_RADIUS_M
            return np.degrees(np.column_stack([xs, np.arctan(np.sinh(ys))]))
        return project(points_m, self.crs, WGS84) if self.crs else points_m / self.metres_a_unit

    def _projected(self, points_deg: np.ndarray) -> np.ndarray:
        if self.is_mercator:  # by hand, since PROJ would bring a longitude past 180 back
            lons, lats = np.radians(points_deg).T
            return np.column_stack([lons, np.arcsinh(np.tan(lats))]) * EARTH_RADIUS_M
        if self.crs:
            return project(points_deg, WGS84, self.crs)
        degrees_a_unit = shapely.get_x(off_the_earth(np.array([shapely.Point(1, 0)])))
        return points_deg / degrees_a_unit * self.metres_a_unit


def _y_runs_down(scene: OpenScene) -> bool:
    top, below = scene.grid.to_map(np.array([[0.0, 0], [0, 1]]))[:, 1]
    return bool(below > top)


def _western_edge(bounds_deg: np.ndarray) -> float:
    """The usual one, unless imagery lies across it or on both sides of it: then in the widest gap between scenes."""
    lons = np.sort(bounds_deg[:, ::2].ravel())
    if not len(lons):
        return -180
    gaps = np.diff(lons, append=lons[0] + 360)
    if gaps[-1] > 1 and (gaps.argmax() == len(gaps) - 1 or gaps.max() < 180):
        return -180
    return float((lons[gaps.argmax()] + gaps.max() / 2 + 180) % 360 - 180)
