"""`coverage` is the ground that the imagery shows, however the rest is marked."""

import numpy as np
import pytest
import rasterio
import shapely

from geodetect.models.detector import Detections
from geodetect.scanning import seen_ground
from tests.scanning.running import run_scan
from tests.scanning.shapes import NORTH, WEST, assert_boxes, draw, on_map, save

WIDTH, HEIGHT = 1300, 1000
BOX = (600, 500, 650, 540)
GROUND = shapely.Polygon([(300, 0), (WIDTH, 250), (1000, HEIGHT), (0, 750)])
VALID = shapely.contains_xy(GROUND, *np.meshgrid(np.arange(WIDTH) + 0.5, np.arange(HEIGHT) + 0.5))
ALPHA = VALID[None].astype(np.uint8) * 255
RGBA = ("red", "green", "blue", "alpha")


def filled(value, dtype=np.uint8, gain=1):
    return np.where(VALID, draw(WIDTH, HEIGHT, [BOX]).astype(dtype) * gain, value).astype(dtype)


def side_car_mask(path):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        save(path, filled(240), mask=VALID)
    assert path.with_suffix(".tif.msk").exists()


# A collar of 240 would be found as an object if it were taken for ground.
MARKINGS = {
    "alpha": lambda path: save(path, np.vstack([filled(240), ALPHA]), colours=RGBA),
    "untagged alpha": lambda path: save(path, np.vstack([filled(240), ALPHA]), photometric="minisblack"),
    "lossy alpha": lambda path: save(path, np.vstack([filled(0), ALPHA]), colours=RGBA, compress="jpeg", tiled=True),
    "16-bit alpha": lambda path: save(
        path, np.vstack([filled(1900, np.uint16, 8), ALPHA * np.uint16(257)]), colours=RGBA
    ),
    "16-bit alpha of 255": lambda path: save(path, np.vstack([filled(1900, np.uint16, 8), ALPHA]), colours=RGBA),
    "grey and alpha": lambda path: save(path, np.vstack([filled(240)[:1], ALPHA])),
    "internal mask": lambda path: save(path, filled(240), mask=VALID),
    "side-car mask": side_car_mask,
    "nodata 0": lambda path: save(path, filled(0), nodata=0),
    "nodata 255": lambda path: save(path, filled(255), nodata=255),
    "nodata 65535": lambda path: save(path, filled(65535, np.uint16, 8), nodata=65535),
    "lowest float": lambda path: save(path, filled(-3.4e38, np.float32, 0.001), nodata=-3.4e38),
    "undeclared black": lambda path: save(path, filled(0)),
    "undeclared black, lossy": lambda path: save(path, filled(0), compress="jpeg", photometric="ycbcr", tiled=True),
    "undeclared 1": lambda path: save(path, filled(1, np.uint16, 8)),
    "undeclared white": lambda path: save(path, filled(255)),
}


@pytest.mark.parametrize("marking", MARKINGS)
def test_collar(marking, tmp_path, detector):
    MARKINGS[marking](path := tmp_path / "a.tif")
    layers = run_scan(path, model=detector).layers
    assert_boxes(layers["detections"], BOX, tolerance=1)
    assert layers["candidates"].empty
    coverage = layers["coverage"].geometry.item()
    truth = shapely.transform(GROUND, lambda points: points * (1, -1) + (WEST, NORTH))
    assert shapely.symmetric_difference(coverage, truth).area < (0.01 if "lossy" in marking else 0.002) * truth.area
    assert [len(polygon.interiors) for polygon in coverage.geoms] == [0]


@pytest.mark.parametrize("nodata", [0, None])
def test_shadows_make_no_holes(nodata, tmp_path, detector):
    pixels = draw(1300, 400, [(100, 100, 140, 140)])
    pixels[:, 5:-5, 5:-5][:, np.random.default_rng(0).random((390, 1290)) < 0.01] = 0
    pixels[:, 200:230, 830:910] = 0  # across a window's edge
    pixels[0, 300:, :300] = 0  # dark in one band only
    layers = run_scan(save(tmp_path / "a.tif", pixels, nodata=nodata), model=detector).layers
    assert layers["coverage"].geometry.item().equals(on_map(0, 0, 1300, 400))
    assert not layers["detections"]["clipped"].any()


@pytest.mark.parametrize(("value", "dtype", "nodata"), [(0, np.uint8, 0), (np.nan, np.float32, None)])
def test_a_missing_tile_is_a_hole(value, dtype, nodata, tmp_path, detector):
    pixels = draw(1300, 400).astype(dtype)
    pixels[:, 100:200, 790:890] = value
    coverage = run_scan(save(tmp_path / "a.tif", pixels, nodata=nodata), model=detector).layers["coverage"]
    assert coverage.geometry.item().equals(on_map(0, 0, 1300, 400).difference(on_map(790, 100, 890, 200)))


def test_boxes_are_clipped_to_the_imagery_and_dropped_when_mostly_off_it(tmp_path, detector):
    mask = np.ones((300, 400), bool)
    mask[:, 300:] = False
    boxes_px = np.array([(-10, 20, 50, 50), (240, 100, 310, 130), (280, 200, 390, 230)], np.float32)
    detector.detect = lambda windows: [Detections(boxes_px, np.full(3, 0.9), np.zeros(3, int))]
    found = run_scan(save(tmp_path / "a.tif", draw(400, 300), mask=mask), model=detector).layers["detections"]
    assert_boxes(found, [(0, 20, 50, 50), (240, 100, 300, 130)])
    assert found["clipped"].all()


def test_a_scene_with_no_ground_says_so(tmp_path, detector):
    result = run_scan(save(tmp_path / "a.tif", np.zeros((3, 300, 1000), np.uint16)), model=detector)
    assert result.layers["coverage"].empty
    assert "No valid pixel" in result.notes[-1]
    assert detector.calls == 0


def test_a_long_slanting_collar_is_a_line_and_not_a_staircase(tmp_path, detector, monkeypatch):
    monkeypatch.setattr(seen_ground, "_MOST_STEPS", 100)
    coverage = run_scan(save(tmp_path / "a.tif", filled(0)), model=detector).layers["coverage"].geometry.item()
    assert shapely.get_num_coordinates(coverage) < 40
    assert coverage.area == pytest.approx(GROUND.area, rel=0.003)
