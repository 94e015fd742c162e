"""Where an RPC scene's pixels lie, which depends on how high the ground is."""

import warnings
from collections.abc import Callable

import numpy as np
import rasterio
from rasterio.rpc import RPC
from rasterio.transform import GCPTransformer, RPCTransformer

from geodetect.errors import SceneError
from geodetect.geometry.geodesy import offsets_m
from geodetect.raster.source import Source

PointMap = Callable[[np.ndarray], np.ndarray]
Heights = Callable[[np.ndarray], np.ndarray]  # metres above the ellipsoid, at points in the file's pixels

_PRECISION = {"RPC_PIXEL_ERROR_THRESHOLD": 0.001, "RPC_MAX_ITERATIONS": 40}
_ROUNDS = 6  # of finding a point's pixel, whose height in turn depends on the pixel
_MOST_MISFIT_M = 30  # a tie point that no height brings this near is not of this image


def level(height_m: float) -> Heights:
    return lambda points: np.full(len(points), height_m)


def model_maps(model: GCPTransformer | RPCTransformer, heights: Heights, rounds: int = 1) -> tuple[PointMap, PointMap]:
    """From pixels to the map, and back."""

    def to_map(points: np.ndarray) -> np.ndarray:
        if not len(points):
            return points
        return np.column_stack(model.xy(points[:, 1], points[:, 0], heights(points), offset="ul"))

    def to_px(points: np.ndarray) -> np.ndarray:
        pixels = np.zeros_like(points)
        for _ in range(rounds if len(points) else 0):
            rows, columns = model.rowcol(points[:, 0], points[:, 1], heights(pixels), op=np.positive)
            pixels = np.column_stack([columns, rows])
        return pixels

    return to_map, to_px


def maps_at(rpcs: RPC, height_m: float) -> tuple[PointMap, PointMap]:
    return model_maps(RPCTransformer(rpcs, **_PRECISION), level(height_m))


def maps_through(rpcs: RPC, ties_px: np.ndarray, ties_lon_lat: np.ndarray) -> tuple[PointMap, PointMap] | None:
    """On ground that passes through the tie points' heights. None if they do not fit the RPCs."""
    low_m, high_m = rpcs.height_off - rpcs.height_scale, rpcs.height_off + rpcs.height_scale
    low, high = (maps_at(rpcs, height_m)[0](ties_px) for height_m in (low_m, high_m))
    sight_m, tie_m = offsets_m(low, high), offsets_m(low, ties_lon_lat)
    shares = (tie_m * sight_m).sum(axis=1) / np.maximum((sight_m**2).sum(axis=1), 1e-9)  # along each line of sight
    if not (np.linalg.norm(tie_m - shares[:, None] * sight_m, axis=1) < _MOST_MISFIT_M).all():
        return None
    heights_m = low_m + shares.clip(-0.5, 1.5) * (high_m - low_m)

    def heights(points: np.ndarray) -> np.ndarray:
        weights = 1 / (((np.nan_to_num(points, posinf=0, neginf=0)[:, None] - ties_px) ** 2).sum(axis=2) + 1)
        return weights @ heights_m / weights.sum(axis=1)

    return model_maps(RPCTransformer(rpcs, **_PRECISION), heights, _ROUNDS)


def maps_on_dem(dataset: rasterio.DatasetReader, dem: str, name: str) -> tuple[PointMap, PointMap]:
    """Beyond the DEM and in its voids, the RPCs' own mean height stands in."""
    rpcs, centre_px = dataset.rpcs, np.array([[dataset.width, dataset.height]]) / 2
    with Source.of(dem).open():
        exact = model_maps(RPCTransformer(rpcs, RPC_DEM=dem, RPC_PIXEL_ERROR_THRESHOLD=0.1), level(0))
    rough = maps_at(rpcs, rpcs.height_off)
    if not np.isfinite(_quietly(exact[1], rough[0](centre_px))).all():
        raise SceneError(f"The DEM {dem} has no height at the centre of {name}. Give one that covers it, or a number.")

    def with_fallback(way: int) -> PointMap:
        def convert(points: np.ndarray) -> np.ndarray:
            converted = _quietly(exact[way], points)
            failed = ~np.isfinite(converted).all(axis=1)
            converted[failed] = rough[way](points[failed])
            return converted

        return convert

    return with_fallback(0), with_fallback(1)


def _quietly(convert: PointMap, points: np.ndarray) -> np.ndarray:
    with rasterio.Env(), warnings.catch_warnings(action="ignore"):  # of points that have no height
        return np.array(convert(points), float)
