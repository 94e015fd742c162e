"""The detection algorithms with the real command, started in each way that QGIS offers."""

from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import shapely

from examples.draw_scenes import CRS, TOP_LEFT, write_geotiff
from examples.drawing import draw_airfield
from geodetect.models.loading import bundled_path
from tests.qgis_plugin.finds import MIN_SCORE, assert_same_finds, read
from tests.scanning.forms import rpc_only
from tests.scanning.shapes import draw
from tests.scanning.test_clarity import under_cloud

ALGORITHMS = {"aircraft": "detectaircraft", "tpp": "detectpowerplants"}
WEST, NORTH = TOP_LEFT


@pytest.fixture
def detect(qgis, scenes):
    def run(cancel_in=None, selected=(), **parameters):
        parameters = {"INPUT": scenes["aircraft"], "MIN_SCORE": MIN_SCORE, **parameters}
        return qgis.call("running.in_background", "detectaircraft", parameters, cancel_in, selected)

    return run


def test_every_algorithm_has_help_and_an_icon(qgis):
    algorithms = qgis.call("window.algorithms")
    assert set(algorithms) == {*ALGORITHMS.values(), "inventory", "changes", "train"}
    assert all(len(about["help"]) > 100 and about["icon"] for about in algorithms.values())


@pytest.mark.parametrize("target", ALGORITHMS)
def test_qgis_process_gives_what_the_command_gives(qgis, scenes, by_command, target, tmp_path):
    parameters = [f"--INPUT={scenes[target]}", f"--MIN_SCORE={MIN_SCORE}", f"--OUTPUT={tmp_path / 'out.gpkg'}"]
    run = qgis.qgis_process("run", f"geodetect:{ALGORITHMS[target]}", *parameters)
    assert run.returncode == 0, run.stdout + run.stderr
    assert_same_finds(tmp_path / "out.gpkg", by_command(target))


def test_the_dialog_loads_a_styled_and_labelled_group(qgis, scenes, by_command):
    layer = qgis.call("window.add_raster", scenes["tpp"], name="valley")
    parameters = {"INPUT": layer, "MIN_SCORE": MIN_SCORE, "OUTPUT": "TEMPORARY_OUTPUT"}
    log = qgis.call("running.in_dialog", "detectpowerplants", parameters)
    groups = qgis.call("window.groups")
    assert list(groups) == ["Power plants in valley"], log
    assert qgis.call("window.ungrouped") == ["valley"]
    group = groups["Power plants in valley"]
    tables = ["detections", "candidates", "parts", "coverage"]
    counts = {table: len(read(by_command("tpp"), table)) for table in tables}
    assert [(name, about["count"]) for name, about in group.items()] == [item for item in counts.items() if item[1]]
    assert "score" in group["detections"]["renderer"] and "score" in group["detections"]["label"]


def test_a_format_without_styles_is_styled_too(qgis, scenes, tmp_path):
    qgis.call("running.seconds_taken", "detectaircraft", {"INPUT": scenes["aircraft"], "OUTPUT": tmp_path / "a.shp"})
    [group] = qgis.call("window.groups").values()
    assert list(group) == ["detections"] and "score" in group["detections"]["label"]
    assert qgis.call("window.open_groups") == ["Aircraft in aircraft"]  # as the first in an empty project


def test_batch_mode_runs_each_row(qgis, scenes, by_command, tmp_path):
    outputs = [tmp_path / "first.gpkg", tmp_path / "second.geojson"]
    rows = [{"INPUT": scenes["aircraft"], "MIN_SCORE": MIN_SCORE, "OUTPUT": output} for output in outputs]
    log = qgis.call("running.in_batch", "detectaircraft", rows)
    assert all(output.exists() for output in outputs), log
    assert_same_finds(outputs[0], by_command("aircraft"))
    assert len(geopandas.read_file(outputs[1])) == len(read(outputs[0]))


def test_a_model_feeds_the_finds_to_another_algorithm(qgis, scenes, by_command, tmp_path):
    qgis.call("running.in_model", "detectaircraft", scenes["aircraft"], MIN_SCORE, tmp_path / "centres.gpkg")
    centres, expected = geopandas.read_file(tmp_path / "centres.gpkg"), read(by_command("aircraft"))
    assert len(expected) > 0
    assert centres.get_coordinates().to_numpy() == pytest.approx(expected.centroid.get_coordinates(), abs=0.01)


def test_only_the_selected_polygons_are_scanned(qgis, detect, tmp_path):
    halves = [shapely.box(WEST + left, NORTH - 500, WEST + left + 250, NORTH) for left in (0, 250)]
    zones = geopandas.GeoDataFrame({"name": ["west", "east"]}, geometry=halves, crs=CRS)
    zones.to_crs(4326).to_file(tmp_path / "zones.geojson")
    layer = qgis.call("window.add_vector", tmp_path / "zones.geojson", select="name = 'east'")
    output = detect(AOI=layer, selected=["AOI"])["results"]["OUTPUT"]
    assert read(output, "coverage").total_bounds == pytest.approx(halves[1].bounds, abs=5)
    assert read(output, "counts")[["name", "count"]].to_numpy().tolist() == [["east", len(read(output))]]


def test_the_other_parameters_reach_the_command(detect, tmp_path):
    extent = f"{WEST + 100},{WEST + 400},{NORTH - 300},{NORTH} [{CRS}]"
    outcome = detect(
        EXTENT=extent,
        MODEL=bundled_path("aircraft"),
        BANDS="3,2,1",
        DEVICE=1,
        DATE="2024-05-31",
        REPORT=tmp_path / "report.html",
    )
    coverage = read(outcome["results"]["OUTPUT"], "coverage")
    assert coverage.total_bounds == pytest.approx([WEST + 100, NORTH - 300, WEST + 400, NORTH], abs=5)
    assert (coverage.min_score[0], str(coverage.acquired[0])[:10]) == (MIN_SCORE, "2024-05-31")
    assert "<html" in Path(outcome["results"]["REPORT"]).read_text()
    assert "--bands 3,2,1" in outcome["log"] and "--device cpu" in outcome["log"] and "--model" in outcome["log"]


def test_cloud_is_left_out_of_the_coverage_unless_that_is_turned_off(detect, tmp_path):
    airfield = draw_airfield(0)
    overcast = write_geotiff(tmp_path / "overcast.tif", under_cloud(airfield.rgb), airfield.gsd_m)
    left_out, scanned = (
        read(detect(INPUT=overcast, **given)["results"]["OUTPUT"], "coverage") for given in ({}, {"CLOUDS": False})
    )
    assert left_out.cloud_share[0] > 0.1 and scanned.cloud_share.isna().all()
    assert left_out.area.sum() < 0.9 * scanned.area.sum()


def test_the_height_of_the_ground_places_a_scene_that_has_only_rpcs(detect, tmp_path):
    scene = rpc_only(tmp_path, draw(300, 300), 1.0)  # of ground that is 800 m high
    usual, right, low = (
        read(detect(INPUT=scene, HEIGHT=height)["results"]["OUTPUT"], "coverage").to_crs(CRS).total_bounds
        for height in ("", "800", "-20")
    )
    assert right == pytest.approx(usual, abs=1) and abs(low[0] - right[0]) > 50
    [error] = detect(INPUT=scene, HEIGHT="high")["errors"]
    assert "high" in error


def test_a_crs_assigned_in_qgis_is_used(qgis, detect, scenes, by_command, tmp_path):
    with (
        rasterio.open(scenes["aircraft"]) as scene,
        rasterio.open(tmp_path / "no-crs.tif", "w", **{**scene.profile, "crs": None}) as copy,
    ):
        copy.write(scene.read())
    outcome = detect(INPUT=qgis.call("window.add_raster", tmp_path / "no-crs.tif", crs=CRS))
    assert_same_finds(outcome["results"]["OUTPUT"], by_command("aircraft"))


def test_the_commands_error_is_one_line_in_the_log(detect, tmp_path):
    outcome = detect(INPUT=write_geotiff(tmp_path / "coarse.tif", np.full((64, 64, 3), 90, np.uint8), gsd_m=30))
    [error] = outcome["errors"]
    assert outcome["results"] is None and "too coarse" in error and "\n" not in error


def test_after_cancel_the_next_run_goes_on_even_into_a_temporary_output(detect, tmp_path):
    rgb = np.zeros((4000, 4000, 3), np.uint8) + np.uint8(90)
    rgb[:400, :400] = rgb[-400:, -400:] = draw_airfield(4, size_m=400, gsd_m=1, count=4).rgb
    scene = write_geotiff(tmp_path / "large.tif", rgb, gsd_m=1)
    cancelled = detect(INPUT=scene, cancel_in="Scanning")
    assert cancelled["results"] is None
    resumed, afresh = detect(INPUT=scene), detect(INPUT=scene)
    assert "Resuming an earlier run" in resumed["log"] and "Resuming" not in afresh["log"]
    assert_same_finds(resumed["results"]["OUTPUT"], afresh["results"]["OUTPUT"])


def test_verdicts_outlive_a_new_scan_into_the_open_file(qgis, scenes, by_command, tmp_path):
    output = tmp_path / "out.gpkg"
    parameters = {"INPUT": scenes["aircraft"], "MIN_SCORE": MIN_SCORE, "DATE": "2024-05-31T10:00Z", "OUTPUT": output}
    qgis.call("running.seconds_taken", "detectaircraft", parameters)
    x, y = qgis.call("panels.open_review", CRS)["centre"]
    qgis.call("panels.press", "d")
    qgis.call("panels.drag", (x - 10, y - 10), (x + 10, y + 10))
    qgis.call("panels.press", "r")
    compared = qgis.call("running.in_background", "changes", {"BEFORE": by_command("aircraft"), "AFTER": output})
    assert compared["results"], compared
    qgis.call("running.seconds_taken", "detectaircraft", parameters)
    [group] = qgis.call("window.groups").values()
    assert next(iter(group)) == "detections" and qgis.call("window.ungrouped") == []
    reviews = [review for table in ("detections", "candidates") for review in read(output, table).review.dropna()]
    assert sorted(reviews) == ["drawn", "rejected"]
    assert set(read(output).acquired.astype(str)) == {"2024-05-31 10:00:00+00:00"}
