"""Between masks of pixels and polygons."""

import threading

import numpy as np
import shapely
import shapely.geometry
from rasterio import Affine, features

from geodetect.raster.levels import Span

# rasterio changes the warning filters for the length of these calls, and two threads would undo each other's change.
_one_at_a_time = threading.Lock()


def outline(mask: np.ndarray, left: float = 0, top: float = 0) -> shapely.MultiPolygon:
    """The true pixels of a mask whose corner is at `left`, `top`."""
    if mask.all():
        return shapely.MultiPolygon([shapely.box(left, top, left + mask.shape[1], top + mask.shape[0])])
    if not mask.any():
        return shapely.MultiPolygon()
    # Shifted by one, because rasterio warns of a transform that looks like none.
    with _one_at_a_time:
        shapes = list(features.shapes(mask.view(np.uint8), mask=mask, transform=Affine.translation(1, 1)))
    polygons = shapely.MultiPolygon([shapely.geometry.shape(shape) for shape, _ in shapes])
    return shapely.transform(polygons, lambda points: np.add(points, (left - 1, top - 1)))


def pixels_in(geometry: shapely.Geometry, span: Span) -> np.ndarray:
    left, top, right, bottom = span
    part = shapely.clip_by_rect(geometry, *span)
    if not part.area:
        return np.zeros((bottom - top, right - left), bool)
    part = shapely.transform(part, lambda points: np.add(points, (1 - left, 1 - top)))
    shape = (bottom - top, right - left)
    with _one_at_a_time:
        return features.rasterize([part], shape, transform=Affine.translation(1, 1), dtype="uint8").view(bool)
