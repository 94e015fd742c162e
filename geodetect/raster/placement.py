"""Where a raster's pixels lie on the ground."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import rasterio
from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.transform import GCPTransformer

from geodetect.errors import SceneError
from geodetect.geometry.geodesy import WGS84, ground_steps_m, parsed_crs, unwrapped
from geodetect.raster import terrain
from geodetect.raster.dimap import Dimap
from geodetect.raster.terrain import PointMap

# Grid north is within this of true north in UTM and national grids, and boxes should follow the user's map.
_NORTH_TOLERANCE = np.cos(np.radians(5))
_SCALE_TOLERANCE = 0.025
_PROBES = np.array([[0.5, 0.5], [0.05, 0.05], [0.9, 0.05], [0.05, 0.9], [0.9, 0.9]])


@dataclass(frozen=True)
class Placement:
    method: str  # "transform", "gcps", "rpc", or "gsd" where there is no CRS
    crs: CRS | None
    to_map: PointMap  # from the file's pixels: column and row, with 0, 0 at the outer corner of the first
    to_px: PointMap
    ground_m: np.ndarray  # (2, 2): metres east and north for a step of one column and of one row, at the centre
    is_curved: bool = False  # the pixel size changes so much across the scene that one matrix cannot stand for it
    stated_scale: float = 1.0  # the stated resolution over the measured one
    terrain: str = ""  # for RPCs: how high the ground is taken to be, in words

    @property
    def approximate(self) -> bool:
        return self.method in ("gcps", "rpc")

    @property
    def pixel_m(self) -> np.ndarray:
        """A pixel's width and height on the ground."""
        return np.linalg.norm(self.ground_m, axis=0)


def place(
    dataset: rasterio.DatasetReader,
    name: str,
    crs_text: str | None,
    gsd_m: float | None,
    height: float | str | None = None,
    dimap: Dimap | None = None,
) -> Placement:
    """`height`, in metres or as a DEM, is for a scene that only RPCs place."""
    transform = dataset.transform
    has_transform = not (transform.is_identity or transform.is_degenerate)
    gcps, gcp_crs = dataset.gcps
    try:
        if has_transform and (crs := _earth_crs(crs_text or dataset.crs)):
            return _measured(dataset, "transform", crs, *affine_maps(transform), gsd_m)
        if dataset.rpcs:
            return _by_rpcs(dataset, name, gsd_m, height, dimap)
        if len(gcps) >= 3 and (crs := _earth_crs(crs_text or gcp_crs or dataset.crs)):
            for gcp, point in zip(gcps, unwrapped(np.array([(g.x, g.y) for g in gcps]), gcps[0].x, crs), strict=True):
                gcp.x = point[0]
            return _measured(dataset, "gcps", crs, *terrain.model_maps(GCPTransformer(gcps), terrain.level(0)), gsd_m)
    except (ProjError, CPLE_BaseError, RasterioError, ValueError, KeyError) as error:
        raise SceneError(
            f"{name} cannot be placed on the Earth: its coordinates, control points or CRS are wrong. "
            "Give the right CRS with --crs, or georeference it again."
        ) from error
    if crs_text:
        raise SceneError(
            f"{name} has no geotransform or world file, so --crs cannot place it. "
            "Georeference it, or give --gsd METRES without --crs for results in pixels."
        )
    if gsd_m is None:
        lack = "has coordinates but no CRS" if has_transform or len(gcps) >= 3 else "has no georeferencing"
        raise SceneError(
            f"{name} {lack}. Name the CRS of its world file or geotransform with --crs, "
            "or give its pixel size with --gsd METRES for results in the file's own coordinates."
        )
    transform = transform if has_transform else rasterio.Affine.identity()
    aspect = np.hypot(transform.b, transform.e) / np.hypot(transform.a, transform.d)
    return Placement("gsd", None, *affine_maps(transform), np.diag([gsd_m, -gsd_m * aspect]))


def _earth_crs(given: str | rasterio.CRS | None) -> CRS | None:
    crs = parsed_crs(given if isinstance(given, str) else given.to_wkt()) if given else None
    return crs if crs and (crs.is_projected or crs.is_geographic) else None


def affine_maps(transform: rasterio.Affine) -> tuple[PointMap, PointMap]:
    """From pixels to the map, and back."""
    matrix = np.array([[transform.a, transform.b, transform.c], [transform.d, transform.e, transform.f], [0, 0, 1]])
    return partial(_apply, matrix), partial(_apply, np.linalg.inv(matrix))


def _apply(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points[:, :1] * matrix[:2, 0] + points[:, 1:] * matrix[:2, 1] + matrix[:2, 2]


def _by_rpcs(
    dataset: rasterio.DatasetReader, name: str, gsd_m: float | None, height: float | str | None, dimap: Dimap | None
) -> Placement:
    """The pixel size is measured on level ground, so that no slope distorts it."""
    rpcs = dataset.rpcs
    height_m = rpcs.height_off if height is None or isinstance(height, str) else height
    flat = _measured(dataset, "rpc", WGS84, *terrain.maps_at(rpcs, height_m), gsd_m)
    maps, ground = None, f"a height of {height_m:g} m"
    if isinstance(height, str):
        maps, ground = terrain.maps_on_dem(dataset, height, name), "the heights of the DEM"
    elif height is None and dimap and len((ties := dimap.tie_points())[0]):
        maps = terrain.maps_through(rpcs, *ties)
        ground = "the heights of the product's corners and centre" if maps else ground
    to_map, to_px = maps or (flat.to_map, flat.to_px)
    return replace(flat, to_map=to_map, to_px=to_px, terrain=ground)


def _measured(
    dataset: rasterio.DatasetReader, method: str, crs: CRS, to_map: PointMap, to_px: PointMap, gsd_m: float | None
) -> Placement:
    size = np.array([dataset.width, dataset.height])
    step = min(size.min() / 20, 16)
    here, along_x, along_y = (to_map(_PROBES * size + shift) for shift in ((0, 0), (step, 0), (0, step)))
    centre, *others = ground_steps_m(here, along_x, along_y, crs) / step
    if not abs(np.linalg.det(np.nan_to_num(centre))) > 0:
        raise ValueError("the centre is not on the Earth")

    scales = [np.linalg.svd(other @ np.linalg.inv(centre))[1] for other in others if np.isfinite(other).all()]
    is_curved = bool(scales and np.abs(np.array(scales) - 1).max() > _SCALE_TOLERANCE)

    map_steps = np.column_stack([along_x[0] - here[0], along_y[0] - here[0]]) / step
    if method == "transform":  # exactly, since subtracting large coordinates leaves noise
        map_steps = np.array([dataset.transform[0:2], dataset.transform[3:5]])
    map_axes_m = centre @ np.linalg.inv(map_steps)
    lengths = np.linalg.norm(map_axes_m, axis=0)
    if (np.diag(map_axes_m) / lengths > _NORTH_TOLERANCE).all():
        centre = np.diag(lengths) @ map_steps

    stated = gsd_m / np.sqrt(abs(np.linalg.det(centre))) if gsd_m else 1.0
    return Placement(method, crs, to_map, to_px, centre * stated, is_curved, float(stated))
