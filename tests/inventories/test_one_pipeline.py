"""A scan is an inventory of one scene, and everything that reads a scene sees the same pixels."""

import numpy as np
import pytest
from geopandas.testing import assert_geodataframe_equal
from hypothesis import given, settings
from hypothesis import strategies as st

import geodetect
from tests.inventories.scenes import scene
from tests.scanning.running import run_scan
from tests.scanning.shapes import WEST, ShapeDetector, assert_boxes, draw, north_up, on_map, save

OPTIONS = {
    "min_score": st.sampled_from([0, 0.5, 0.95]),
    "aoi": st.sampled_from([on_map(0, 0, 500, 300), on_map(700, 50, 1000, 250)]),
    "mask": st.sampled_from([on_map(200, 0, 420, 150), on_map(850, 0, 880, 300)]),
    "gsd": st.just(1.25),
    "crs": st.just("EPSG:32634"),
    "bands": st.sampled_from(["3,2,1", 1]),
    "date": st.just("2024-05-31T10:20Z"),
}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.booleans(), st.booleans(), st.fixed_dictionaries({}, optional=OPTIONS))
def test_scan_and_inventory_of_one_scene_agree_under_every_option(
    tmp_path_factory, seed, is_deep, is_buffered, options
):
    corners = np.random.default_rng(seed).integers(0, (1080, 280), (14, 2))
    boxes = [(x, y, x + 45, y + 30) for x, y in corners.tolist()]
    pixels = draw(1100, 300, boxes[:9], boxes[9:], [(x + 2, y + 2, x + 8, y + 8) for x, y, _, _ in boxes[:3]])
    path = save(tmp_path_factory.mktemp("one") / "a.tif", pixels * np.uint16(8) if is_deep else pixels)
    options = options | {"model": ShapeDetector(), "buffer": 30 if is_buffered and "aoi" in options else None}
    scanned, listed = run_scan(path, **options).layers, geodetect.inventory(path, **options).layers
    assert set(listed) - set(scanned) == {"sightings"}
    for name, layer in scanned.items():
        assert_geodataframe_equal(listed[name][layer.columns], layer)


def test_a_look_across_a_seam_uses_the_scans_stretch(tmp_path, detector):
    """Bright cloud under the mask would darken the object out of sight."""
    box = (170, 100, 230, 140)
    for name, left in (("west", 0), ("east", 200)):
        pixels = draw(400, 400, [box])[:, :, left : left + 200] * np.uint16(8)
        pixels[:, 300:] = 12_000
        save(tmp_path / f"{name}.tif", pixels, transform=north_up(1, WEST + left))
    result = geodetect.inventory(tmp_path, model=detector, mask=on_map(-9, 295, 409, 409))
    assert result.scenes.seams
    assert_boxes(result.detections, [box], tolerance=1)


@pytest.mark.parametrize(
    ("aoi", "is_listed"), [((0, 0, 400, 110), False), ((0, 0, 205, 300), False), ((0, 0, 400, 130), True)]
)
def test_on_a_seam_too_an_objects_centre_must_be_in_the_aoi(tmp_path, detector, aoi, is_listed):
    boxes = [(150, 40, 250, 70), (160, 100, 260, 140)]
    whole = scene(tmp_path / "whole.tif", boxes)
    tiles = [scene(tmp_path / f"{left}.tif", boxes, (left, 0, left + 200, 400)) for left in (0, 200)]
    expected = geodetect.scan(whole, model=detector, aoi=on_map(*aoi))
    found = geodetect.inventory(tiles, model=detector, aoi=on_map(*aoi)).detections
    assert found.intersects(on_map(200, 120, 210, 125)).any() == is_listed
    assert len(found) == len(expected)


@pytest.mark.parametrize(("label", "moves"), [("aircraft_hangar", False), ("aircraft", False), ("object", True)])
def test_the_card_says_whether_a_label_moves(tmp_path, label, moves):
    scenes = [scene(tmp_path / f"{year}-05-01.tif", [(100, 100, 140, 140)]) for year in (2023, 2024)]
    assert len(geodetect.inventory(scenes, model=ShapeDetector(labels=(label,), moves=moves)).detections) == 1 + moves
