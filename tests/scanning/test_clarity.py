"""Cloud and enlarged imagery are not covered. These scenes are drawn: `training.clarity_accuracy` has real ones."""

import re
from dataclasses import replace

import cv2
import geopandas
import numpy as np
import pytest
import shapely

import geodetect
from examples.drawing import draw_airfield
from geodetect.cli import main
from geodetect.errors import SceneError
from geodetect.models.clarity.judge import ENLARGED, SHARP, UNSURE
from geodetect.models.detector import Detections
from geodetect.scanning.clarity import CELL_PX, enlarged_ground
from tests.scanning.running import run_scan
from tests.scanning.shapes import UTM, WEST, ShapeDetector, on_map, save


@pytest.fixture(scope="module")
def airfield():
    return draw_airfield(0)


def saved(path, rgb, gsd_m):
    return save(path, np.ascontiguousarray(rgb.transpose(2, 0, 1)), gsd_m)


def under_cloud(rgb, opacity=1.0):
    """The western half."""
    height, width = rgb.shape[:2]
    billows = cv2.resize(
        np.random.default_rng(0).uniform(215, 245, (9, 9)), (width, height), interpolation=cv2.INTER_CUBIC
    )
    share = opacity * np.clip((width / 2 + 30 - np.arange(width)) / 30, 0, 1)[:, None]
    return (rgb * (1 - share) + billows[..., None] * share).astype(np.uint8)


def enlarged(rgb, factor, kernel=cv2.INTER_CUBIC):
    coarse = cv2.resize(rgb, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return cv2.resize(coarse, rgb.shape[1::-1], interpolation=kernel)


def covered_halves(layers, drawing):
    height_m, width_m = np.multiply(drawing.rgb.shape[:2], drawing.gsd_m)
    halves = [on_map(left, 0, left + width_m / 2, height_m) for left in (0, width_m / 2)]
    return [half.intersection(layers["coverage"].union_all()).area / half.area for half in halves]


def test_aircraft_under_cloud_are_not_covered_and_not_gone(tmp_path, airfield):
    for name, rgb in (("before", airfield.rgb), ("after", under_cloud(airfield.rgb))):
        scene = saved(tmp_path / f"{name}.tif", rgb, airfield.gsd_m)
        geodetect.scan(scene, "aircraft", output=tmp_path / f"{name}.gpkg")
    changes = geodetect.changes(tmp_path / "before.gpkg", tmp_path / "after.gpkg")
    hidden = changes[changes.bounds["maxx"] < WEST + airfield.rgb.shape[1] * airfield.gsd_m / 2]
    assert len(hidden) > 3
    assert set(hidden["change"]) == {"not covered"}
    assert "unchanged" in set(changes["change"])


def test_a_site_and_a_zone_under_cloud_were_not_seen(tmp_path, airfield):
    place = geopandas.GeoDataFrame({"name": ["apron"]}, geometry=[on_map(100, 200, 200, 300)], crs=UTM)
    scene = saved(tmp_path / "scene.tif", under_cloud(airfield.rgb), airfield.gsd_m)
    assert geodetect.inventory(scene, "aircraft", register=place).layers["register"]["gd_status"].tolist() == [
        "not covered"
    ]
    counts = geodetect.inventory(scene, "aircraft", aoi=place).layers["counts"]
    assert counts["count"].isna().all()
    assert counts["covered"].tolist() == [0]


@pytest.mark.parametrize(("opacity", "clouds", "west"), [(1, "auto", 0), (1, "off", 1), (0.2, "auto", 1)])
def test_only_what_hides_the_ground_leaves_the_coverage(tmp_path, airfield, opacity, clouds, west):
    scene = saved(tmp_path / "scene.tif", under_cloud(airfield.rgb, opacity), airfield.gsd_m)
    layers = run_scan(scene, "aircraft", clouds=clouds).layers
    assert covered_halves(layers, airfield) == [pytest.approx(west, abs=0.02), pytest.approx(1, abs=0.1)]
    assert layers["coverage"]["cloud_share"].isna().all() == (clouds == "off")


def test_a_find_under_detected_cloud_was_seen(tmp_path, airfield):
    class Seer(ShapeDetector):
        def detect_one(self, window):
            is_first, self.calls = self.calls == 0, self.calls + 1
            found = Detections(np.float32([[100, 100, 140, 140]]), np.float32([0.9]), np.int64([0]))
            return found if is_first else Detections.empty()

    overcast = under_cloud(np.tile(airfield.rgb[:600, :600], (1, 2, 1)))[:, :600]
    layers = run_scan(saved(tmp_path / "scene.tif", overcast, 1), model=Seer()).layers
    coverage = layers["coverage"].union_all()
    assert coverage.covers(layers["detections"].geometry.item())
    assert coverage.area < 0.05 * 600**2


def test_a_scene_of_nothing_but_cloud_is_scanned_and_said_to_be_so(tmp_path, airfield, capsys):
    overcast = under_cloud(airfield.rgb)[:, : airfield.rgb.shape[1] // 2]
    scene, out, page = (
        saved(tmp_path / "scene.tif", overcast, airfield.gsd_m),
        tmp_path / "out.gpkg",
        tmp_path / "r.html",
    )
    assert main(["scan", str(scene), "--target", "aircraft", "-o", str(out), "--report", str(page)]) == 0
    assert re.search(r"Cloud hides (9\d|100)%", capsys.readouterr().err)
    geodetect.refresh(out)
    geodetect.scan(saved(tmp_path / "clear.tif", airfield.rgb, airfield.gsd_m), "aircraft", output=tmp_path / "a.gpkg")
    changes = geodetect.changes(tmp_path / "a.gpkg", out, output=tmp_path / "c.gpkg", report=tmp_path / "c.html")
    assert set(changes["change"]) == {"not covered"}


@pytest.mark.parametrize("kernel", [cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR, cv2.INTER_CUBIC])
def test_imagery_enlarged_from_ten_metres_is_refused(tmp_path, airfield, kernel):
    scene = saved(tmp_path / "scene.tif", enlarged(airfield.rgb, 10 / airfield.gsd_m, kernel), airfield.gsd_m)
    with pytest.raises(SceneError, match="enlarged"):
        geodetect.scan(scene, "aircraft")


def test_the_enlarged_part_of_a_mosaic_is_not_covered(tmp_path, airfield):
    mosaic = replace(airfield, rgb=np.hstack([enlarged(airfield.rgb, 10 / airfield.gsd_m), airfield.rgb]))
    layers = run_scan(saved(tmp_path / "scene.tif", mosaic.rgb, airfield.gsd_m), "aircraft").layers
    assert covered_halves(layers, mosaic) == [pytest.approx(0, abs=0.15), pytest.approx(1, abs=0.15)]


def cells_of(*rows):
    states = {"#": ENLARGED, "?": UNSURE, ".": SHARP}
    return [np.array([(x, y, states[mark]) for y, row in enumerate(rows) for x, mark in enumerate(row)], np.int32)]


def test_smooth_ground_is_judged_by_its_surroundings():
    ground = enlarged_ground(cells_of("#?#???..?", "##????.??", "#?#???..?"))
    assert shapely.contains_xy(ground, 1.5 * CELL_PX, 0.5 * CELL_PX)
    assert not shapely.contains_xy(ground, 8.5 * CELL_PX, 1.5 * CELL_PX)


@pytest.mark.parametrize("rows", [("???", "???"), ("???", "?#?"), ("#.#.", ".#.#")])
def test_smooth_ground_and_stray_soft_patches_stay_covered(rows):
    assert enlarged_ground(cells_of(*rows)).is_empty
