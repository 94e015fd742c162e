"""Scenes of bright rectangles on grey ground, and a detector that finds them in the pixels."""

import warnings
from dataclasses import replace

import cv2
import numpy as np
import rasterio
import shapely

from geodetect.models.card import Card
from geodetect.models.detector import WINDOW_PX, Detections

UTM = "EPSG:32633"
WEST, NORTH = 500_000.0, 6_650_000.0  # at 60 degrees north
SURE, WEAK, PART = (240, 240, 240), (240, 240, 150), (240, 60, 240)
CARD = Card("shapes", "test", ("thing",), 1.0, 2.5, 100, 1.0, 0.5, 0.8, part_labels=("tower",), digest="0" * 64)


class ShapeDetector:
    """Whatever is bright in red is a thing: sure if it is bright in blue too. A patch that lacks green is a part."""

    def __init__(self, batch_size=1, **card_fields):
        self.card = replace(CARD, **card_fields)
        self.batch_size = batch_size
        self.calls = 0

    def detect(self, windows):
        return [self.detect_one(window) for window in windows]

    def detect_one(self, window):
        assert window.rgb.dtype == np.uint8
        assert window.rgb.shape == (*window.valid.shape, 3)
        assert max(window.valid.shape) <= WINDOW_PX
        assert window.valid.any()
        self.calls += 1
        red, green, blue = cv2.split(window.rgb)
        bright = (red > 185) & window.valid
        rows = []
        for label, mask in enumerate([bright, bright & (green < 100)]):
            statistics = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)[2]
            for left, top, width, height, area in statistics[1:]:
                if area >= 6:
                    score = 0.9 if blue[top + height // 2, left + width // 2] > 195 else 0.3
                    rows.append((left, top, left + width, top + height, score, label))
        table = np.array(rows, np.float32).reshape(-1, 6)
        return Detections(table[:, :4], table[:, 4], table[:, 5].astype(np.int64))


def draw(width, height, boxes=(), weak=(), parts=()):
    """(3, height, width) pixels; boxes are left, top, right, bottom."""
    ground = np.random.default_rng(0).integers(70, 95, (32, 32), np.uint8)
    grain = np.tile(ground % 6, (height // 32 + 1, width // 32 + 1))[:height, :width]  # or it is enlarged imagery
    pixels = np.stack([cv2.resize(ground, (width, height)) + grain] * 3)
    for colour, group in ((SURE, boxes), (WEAK, weak), (PART, parts)):
        for left, top, right, bottom in group:
            pixels[:, max(top, 0) : bottom, max(left, 0) : right] = np.array(colour)[:, None, None]
    return pixels


def north_up(gsd=1.0, west=WEST, north=NORTH):
    return rasterio.Affine(gsd, 0, west, 0, -gsd, north)


def save(path, pixels, gsd=1.0, colours=None, names=None, mask=None, tags=None, **profile):
    count, height, width = pixels.shape
    profile = {"driver": "GTiff", "crs": UTM, "transform": north_up(gsd)} | profile
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with rasterio.open(
            path, "w", width=width, height=height, count=count, dtype=pixels.dtype, **profile
        ) as dataset:
            if colours:
                dataset.colorinterp = [rasterio.enums.ColorInterp[colour] for colour in colours]
            if names:
                dataset.descriptions = names
            dataset.write(pixels)
            dataset.update_tags(**tags or {})
            if mask is not None:
                dataset.write_mask(mask)
    return path


def on_map(left, top, right, bottom):
    """A box of metres from the scene's corner, in UTM."""
    return shapely.box(WEST + left, NORTH - bottom, WEST + right, NORTH - top)


def in_metres(layer, crs=UTM, west=WEST, north=NORTH):
    """A layer's boxes as left, top, right, bottom, in metres from the scene's corner."""
    left, bottom, right, top = layer.to_crs(crs).bounds.to_numpy().reshape(-1, 4).T
    return np.column_stack([left - west, north - top, right - west, north - bottom])


def assert_boxes(layer, expected, tolerance=0.01, **frame):
    found, expected = in_metres(layer, **frame), np.array(expected, float).reshape(-1, 4)
    assert len(found) == len(expected), found
    if len(expected):
        assert np.abs(found[:, None] - expected).max(axis=2).min(axis=0).max() <= tolerance, found
