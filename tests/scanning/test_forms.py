"""However a picture was saved, the same objects come out in the same place on the ground."""

import pytest
import shapely

import geodetect
from tests.scanning.forms import FORMS
from tests.scanning.running import run_scan
from tests.scanning.shapes import UTM, assert_boxes, draw, on_map

BOXES = [(40, 50, 90, 80), (780, 300, 920, 360), (400, 500, 430, 560), (960, 540, 990, 590)]


@pytest.mark.parametrize("form", FORMS)
def test_same_objects_and_coverage(form, tmp_path, detector):
    path = FORMS[form](tmp_path, draw(1020, 620, BOXES), 1.0)
    layers = run_scan(path, model=detector).layers
    found = layers["detections"]
    assert_boxes(found, BOXES, tolerance=1.6)
    assert sorted(found["width_m"]) == pytest.approx([30, 30, 50, 140], abs=2)
    assert not found["clipped"].any()
    coverage, truth = layers["coverage"].to_crs(UTM).geometry.item(), on_map(0, 0, 1020, 620)
    assert coverage.is_valid
    assert shapely.symmetric_difference(coverage, truth).area < 0.004 * truth.area
    assert layers["coverage"]["approximate"].item() == (form in ("gcps_only", "rpc_only"))


@pytest.mark.parametrize("gsd", [0.25, 0.3, 0.7, 2.0])
@pytest.mark.parametrize("form", ["clean", "vrt", "jpeg_tiles"])
def test_any_resolution(form, gsd, tmp_path, detector):
    scale = 1 / gsd
    boxes_px = [[round(side * scale) for side in box] for box in [(20, 20, 60, 50), (560, 150, 600, 190)]]
    path = FORMS[form](tmp_path, draw(round(611 * scale), round(203 * scale), boxes_px), gsd)
    expected = [[side * gsd for side in box] for box in boxes_px]
    assert_boxes(geodetect.scan(path, model=detector), expected, tolerance=1.1)


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("tagged_bgr", "bands 3,2,1"),
        ("named_bands", "bands 4,5,3"),
        ("worldview_8_bands", "bands 5,3,2"),
        ("panchromatic", "band 1 (panchromatic), stretched"),
        ("rpc_only", "Placement is approximate"),
        ("gcps_only", "Placement is approximate"),
    ],
)
def test_notes_say_how_it_was_read(form, words, tmp_path, detector):
    assert words in " ".join(run_scan(FORMS[form](tmp_path, draw(100, 100), 1.0), model=detector).notes)
