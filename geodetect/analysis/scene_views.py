"""Any rectangle of a result's map, as its scenes showed it to the model. The review in QGIS draws these."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_bounds

from geodetect.errors import SceneError
from geodetect.geometry.geodesy import project
from geodetect.raster.source import Source
from geodetect.results.result import Result
from geodetect.scanning.prepared import PreparedScene, prepared_again

_MOST_SCENE_PX = 200e6  # a scene with no overviews takes seconds to decode that many

Bounds = Sequence[float]  # west, south, east and north in the result's CRS


def write_view(result: Result, scenes: Sequence[str], bounds: Bounds, size_px: Sequence[int], path: Path) -> None:
    """A GeoTIFF of that width and height. The first scene lies on top, and ground that none shows is transparent."""
    readings = {facts.scene: facts.reading for facts in reversed(result.scene_facts)}
    (width, height), (west, south, east, north) = size_px, bounds
    corners = np.array([[west, north], [east, north], [east, south], [west, south]])
    view = np.zeros((height, width, 4), np.uint8)
    for name in scenes:
        is_blank = view[..., 3] == 0
        if not is_blank.any():
            break
        with prepared_again(Source.of(name), readings.get(name)) as prepared:
            rgba = _seen_between(prepared, project(corners, result.crs, prepared.scene.crs), width, height)
        np.copyto(view, rgba, where=is_blank[..., None])
    place = {"crs": result.crs, "transform": from_bounds(*bounds, width, height), "width": width, "height": height}
    with rasterio.open(path, "w", "GTiff", count=4, dtype="uint8", photometric="rgb", alpha="yes", **place) as file:
        file.write(view.transpose(2, 0, 1))


def _seen_between(prepared: PreparedScene, corners: np.ndarray, width: int, height: int) -> np.ndarray:
    """RGBA. `corners` are in the scene's CRS, clockwise from the view's top left."""
    finest_px = prepared.grid.from_map(corners)
    if np.ptp(finest_px.clip(0, prepared.grid.size), axis=0).prod() > _MOST_SCENE_PX:
        raise SceneError("The map shows too much ground. Zoom in.")
    scene_px_per_view_px = np.linalg.norm(finest_px[1] - finest_px[0]) / width
    shrink = 2 ** math.floor(math.log2(max(scene_px_per_view_px, 1)))
    with prepared.reader(prepared.grid.gsd_m * shrink) as reader:
        corners_px = reader.grid.from_map(corners)
        low = (np.floor(corners_px.min(axis=0)) - 2).clip(0, reader.grid.size).astype(int)
        high = (np.ceil(corners_px.max(axis=0)) + 2).clip(0, reader.grid.size).astype(int)
        if (low >= high).any():
            return np.zeros((height, width, 4), np.uint8)
        pixels = reader.read((*low.tolist(), *high.tolist()))
    view_px = np.array([[0, 0], [width, 0], [width, height], [0, height]])
    # OpenCV counts from a pixel's centre, not from its corner.
    from_px, to_px = ((each - 0.5).astype(np.float32) for each in (corners_px - low, view_px))
    to_view = cv2.getPerspectiveTransform(from_px, to_px)
    size = (width, height)
    rgb = cv2.warpPerspective(pixels.rgb, to_view, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    alpha = cv2.warpPerspective(pixels.valid * np.uint8(255), to_view, size, flags=cv2.INTER_NEAREST)
    return np.dstack([rgb, alpha])
