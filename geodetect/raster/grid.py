"""The working grid: square, north-up pixels of a chosen size on the ground, laid over a scene."""

from functools import cached_property

import numpy as np
import shapely

from geodetect.geometry.geodesy import lon_lat, parsed_crs, project, unwrapped
from geodetect.raster.chunks import Chunks
from geodetect.raster.scene import Scene

_SNAP = 0.01  # a grid this close to the file's own is not worth the blur of resampling
_ROTATION_HEADROOM = 1.5  # turning a picture blurs it, so it is turned before the last of the shrinking


class Grid:
    """Maps between grid pixels, the reduced pixels of `chunks`, the file's pixels and the map. Points are (n, 2)."""

    def __init__(self, scene: Scene, gsd_m: float) -> None:
        self.scene = scene
        self.gsd_m = gsd_m
        self._placement = placement = scene.placement
        from_scene = np.diag([1, -1]) @ placement.ground_m / gsd_m
        self.is_turned = (
            placement.is_curved or abs(from_scene[0, 1]) + abs(from_scene[1, 0]) > _SNAP * abs(from_scene).max()
        )
        self.chunks = Chunks(scene, gsd_m / placement.pixel_m / (_ROTATION_HEADROOM if self.is_turned else 1))

        linear = from_scene * self.chunks.scene_px_per_px
        is_whole = np.abs(linear - np.round(linear).clip(-1, 1)) < _SNAP
        self._from_reduced = np.where(is_whole, np.round(linear), linear)
        self._to_reduced = np.linalg.inv(self._from_reduced)
        self.is_direct = not placement.is_curved and bool((self._from_reduced == np.eye(2)).all())
        self.pixel_m = np.linalg.norm(from_scene * self.chunks.scene_px_per_px @ self._to_reduced, axis=0) * gsd_m

        size = np.array(scene.full.size)
        self._centre_x = placement.to_map(size[None] / 2)[0, 0]
        self._local_crs = None
        if placement.is_curved and scene.crs:
            lon, lat = lon_lat(placement.to_map(size[None] / 2), scene.crs)[0]
            self._local_crs = parsed_crs(f"+proj=aeqd +lon_0={lon:.8f} +lat_0={lat:.8f} +datum=WGS84")
            self._local_m = np.array([gsd_m, -gsd_m]) / placement.stated_scale

        self._origin = np.zeros(2)
        self._origin = np.floor(np.array(self.from_scene_px(shapely.box(0, 0, *size)).bounds[:2]) + 1e-6)
        self.footprint = self.from_scene_px(shapely.box(0, 0, *size))
        width, height = np.ceil(np.array(self.footprint.bounds[2:]) - 1e-6).clip(min=1)
        self.size = (int(width), int(height))

    def to_reduced_px(self, points: np.ndarray) -> np.ndarray:
        if self._local_crs is None:
            return (points + self._origin) @ self._to_reduced.T
        return self._placement.to_px(self.to_map(points)) / self.chunks.scene_px_per_px

    def to_map(self, points: np.ndarray) -> np.ndarray:
        if self._local_crs is None or self.scene.crs is None:
            return self._placement.to_map(self.to_reduced_px(points) * self.chunks.scene_px_per_px)
        on_map = project((points + self._origin) * self._local_m, self._local_crs, self.scene.crs)
        return unwrapped(on_map, self._centre_x, self.scene.crs)

    def from_map(self, points: np.ndarray) -> np.ndarray:
        if self._local_crs is None or self.scene.crs is None:
            points = unwrapped(points, self._centre_x, self.scene.crs) if self.scene.crs else points
            return self._from_scene_points(self._placement.to_px(points))
        return project(points, self.scene.crs, self._local_crs) / self._local_m - self._origin

    def _from_scene_points(self, points: np.ndarray) -> np.ndarray:
        if self._local_crs is None:
            return points / self.chunks.scene_px_per_px @ self._from_reduced.T - self._origin
        return self.from_map(self._placement.to_map(points))

    def from_scene_px(self, geometry: shapely.Geometry) -> shapely.Geometry:
        if self._local_crs is not None:
            geometry = shapely.segmentize(geometry, max(self.scene.full.size) / 200)
        return shapely.transform(geometry, self._from_scene_points)

    def to_scene_px(self, geometry: shapely.Geometry) -> shapely.Geometry:
        return shapely.transform(geometry, lambda points: self.to_reduced_px(points) * self.chunks.scene_px_per_px)

    def on_map(self, geometry: shapely.Geometry) -> shapely.Geometry:
        """A geometry of grid pixels in the scene's CRS."""
        if self._local_crs is not None or self._placement.approximate:
            geometry = shapely.segmentize(geometry, max(self.size) / 100)
        return shapely.transform(geometry, self.to_map)

    @cached_property
    def map_bounds(self) -> tuple[float, ...]:
        return self.on_map(self.footprint).bounds
