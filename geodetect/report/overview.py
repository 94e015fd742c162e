"""The overview map's coverage and points, in degrees; or in the file's own coordinates where there is no CRS."""

from typing import Any

import geopandas
import numpy as np
import pandas
import shapely

from geodetect.geometry import boxes
from geodetect.geometry.geodesy import to_wgs84
from geodetect.geometry.lonlat_boxes import boxes_deg_of

_DETAIL = 1 / 500  # of each scene's size


class Overview:
    def __init__(self, coverage: geopandas.GeoDataFrame) -> None:
        self._coverage = coverage
        polygons = coverage.geometry.to_numpy()
        self._polygons = to_wgs84(polygons, coverage.crs) if coverage.crs else polygons
        # The map's edge lies in the widest stretch of longitude with no coverage.
        lons = np.sort(shapely.get_coordinates(self._polygons)[:, 0])
        gaps = np.diff(lons, append=lons[:1] + 360)
        self._west = lons[gaps.argmax()] + gaps.max() / 2 - 360 if len(lons) else -180

    def _on_map(self, points: np.ndarray) -> np.ndarray:
        if self._coverage.crs:
            points = np.column_stack([(points[:, 0] - self._west) % 360 + self._west, points[:, 1]])
        return points.round(6)

    def points(self, table: geopandas.GeoDataFrame) -> list[list[float] | None]:
        extents = boxes_deg_of(table) if table.crs else shapely.bounds(table.geometry.to_numpy()).reshape(-1, 4)
        centres = self._on_map(boxes.centres(extents))
        return [
            point if is_placed else None
            for point, is_placed in zip(centres.tolist(), np.isfinite(centres).all(axis=1), strict=True)
        ]

    def data(self) -> dict[str, Any]:
        periods = self._coverage.get("period", pandas.Series("scanned", self._coverage.index))
        simple = shapely.simplify(self._polygons, np.sqrt(shapely.area(self._polygons)) * _DETAIL)
        return {
            "inDegrees": bool(self._coverage.crs),
            "coverage": [
                {
                    "period": period,
                    "rings": [
                        self._on_map(shapely.get_coordinates(ring)).tolist()
                        for ring in shapely.get_rings(shapely.get_parts(polygon))
                    ],
                }
                for period, polygon in zip(periods, simple, strict=True)
            ],
        }
