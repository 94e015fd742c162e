"""Runs the detector on one window that is put together from several scenes."""

from collections.abc import Sequence

import cv2
import numpy as np

from geodetect.geometry.geodesy import WGS84, project
from geodetect.inventories.scene_edges import Seam
from geodetect.models.detector import Detector, Window
from geodetect.raster.grid import Grid
from geodetect.raster.levels import Span
from geodetect.raster.outlines import outline, pixels_in
from geodetect.scanning.detections import on_the_ground
from geodetect.scanning.prepared import PreparedScene
from geodetect.scanning.records import Columns, observed_layers
from geodetect.scanning.seen_ground import Seen

_CRACK = np.ones((5, 5), np.uint8)  # tiles that meet leave up to this much between them, once resampled


def scan_mosaic(seam: Seam, scenes: Sequence[PreparedScene], detector: Detector) -> dict[str, Columns]:
    """A record's layers, on the working grid and in the CRS of the first scene."""
    grid = scenes[0].grid
    centre_px = grid.from_map(project(np.array([seam.centre_lon_lat]), WGS84, grid.scene.crs))[0]
    left, top = np.round(centre_px - seam.side_px / 2).astype(int).tolist()
    window, (x, y) = _mosaic(scenes, (left, top, left + seam.side_px, top + seam.side_px))
    span = (left + x, top + y, left + x + window.valid.shape[1], top + y + window.valid.shape[0])

    found = on_the_ground(detector.detect([window])[0], window.valid, span, span)
    # An object outside the area of interest must still overrule its pieces. It is left out after that.
    return observed_layers(scenes[0], detector.card, found, Seen(outline(window.valid, *span[:2])), aoi_px=None)


def _mosaic(scenes: Sequence[PreparedScene], span: Span) -> tuple[Window, tuple[int, int]]:
    """The window, trimmed to the imagery as a scene's own are, and where it starts within `span`."""
    side = span[2] - span[0]
    # Colours are weighted by validity, so that no black from beyond a scene's edge runs in.
    weighted = np.zeros((side, side, 4), np.float32)
    for scene in scenes:
        weighted += _resampled(scene, scenes[0].grid, span) * (1 - weighted[..., 3:])
    is_shown = weighted[..., 3] > 0.5
    valid = cv2.morphologyEx(is_shown.view(np.uint8), cv2.MORPH_CLOSE, _CRACK)
    weighted = np.where(is_shown[..., None], weighted, cv2.blur(weighted, _CRACK.shape))
    rgb = (weighted[..., :3] / np.maximum(weighted[..., 3:], 1e-6)).round().clip(0, 255).astype(np.uint8)
    x, y, width, height = cv2.boundingRect(valid)
    inner = np.s_[y : y + height, x : x + width]
    return Window(rgb[inner].copy(), valid[inner].astype(bool)), (x, y)


def _resampled(prepared: PreparedScene, target: Grid, span: Span) -> np.ndarray:
    """(side, side, 4): a scene's red, green, blue and validity at a span of the target grid."""
    grid, masked = prepared.grid, prepared.masked_px
    side, corners = span[2] - span[0], np.array(span, float)[[0, 1, 2, 1, 0, 3, 2, 3]].reshape(4, 2)
    own_px = grid.from_map(project(target.to_map(corners), target.scene.crs, grid.scene.crs))
    low = np.floor(own_px.min(axis=0) - 1).clip(0, np.subtract(grid.size, 1)).astype(int)
    high = np.ceil(own_px.max(axis=0) + 1).clip(low + 1, grid.size).astype(int)
    own_span = (*low.tolist(), *high.tolist())
    with prepared.reader() as reader:
        pixels = reader.read(own_span)
    valid = pixels.valid if masked.is_empty else pixels.valid & ~pixels_in(masked, own_span)
    steps = (own_px[1:3] - own_px[0]).T / side
    # OpenCV counts from the centre of the first pixel, and the grids from its corner.
    matrix = np.column_stack([steps, own_px[0] - low + steps.sum(axis=1) / 2 - 0.5])
    planes = np.dstack([pixels.rgb * valid[..., None], valid]).astype(np.float32)
    return cv2.warpAffine(planes, matrix, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
