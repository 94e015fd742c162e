import sqlite3
from contextlib import closing

import geopandas
import numpy as np
import pyproj
import pytest
import shapely

import geodetect
from examples.draw_scenes import write_geotiff
from tests.inventories.scenes import scene
from tests.qgis_plugin.finds import read
from tests.scanning.shapes import on_map

CRS = "EPSG:32633"
WEST, SOUTH = 500_000, 5_600_000


def centre(slot):
    return [WEST + 100 * slot + 20, SOUTH + 20]


def write_boxes(path, layer, scores_by_slot):
    boxes = [shapely.Point(centre(slot)).buffer(20).envelope for slot in scores_by_slot]
    columns = {"label": "aircraft", "score": list(scores_by_slot.values()), "width_m": 40.0, "lat": 0.0}
    frame = geopandas.GeoDataFrame({**columns, "scene": "a.tif", "review": None}, geometry=boxes, crs=CRS)
    frame.to_file(path, layer=layer)


def verdicts(path):
    frames = (read(path, layer).dropna(subset=["score", "review"]) for layer in ("detections", "candidates"))
    return {score: verdict for frame in frames for score, verdict in zip(frame.score, frame.review, strict=True)}


@pytest.fixture
def result(tmp_path):
    """In order of doubt: slots 1, 3, 2, 4, 0."""
    path = tmp_path / "result.gpkg"
    write_boxes(path, "detections", {0: 0.95, 1: 0.52, 2: 0.7})
    write_boxes(path, "candidates", {3: 0.45, 4: 0.1})
    return path


@pytest.fixture
def layer(qgis, result):
    return qgis.call("window.add_vector", f"{result}|layername=detections")


def test_finds_and_near_misses_come_most_doubtful_first_and_the_map_follows(qgis, layer):
    states = [qgis.call("panels.open_review", CRS), *(qgis.call("panels.press", "n") for _ in range(5))]
    assert [state["centre"] for state in states] == [pytest.approx(centre(slot)) for slot in (1, 3, 2, 4, 0, 1)]
    assert "Find: aircraft, score 0.52" in states[0]["text"]
    assert "Near miss: aircraft, score 0.45" in states[1]["text"]


def test_one_key_saves_a_verdict_and_moves_on(qgis, layer, result):
    qgis.call("panels.open_review", CRS)
    qgis.call("panels.press", "ra")
    qgis.call("panels.press", "a", on_map=True)
    assert verdicts(result) == {0.52: "rejected", 0.45: "accepted", 0.7: "accepted"}
    qgis.call("panels.press", "bc")
    assert verdicts(result) == {0.52: "rejected", 0.45: "accepted"}
    assert "score 0.70" in qgis.call("panels.open_review")["text"]  # it goes on at the first undecided
    assert "All are decided" in qgis.call("panels.press", "rrr")["text"]


def test_keys_do_nothing_while_the_panel_is_closed(qgis, layer, result):
    qgis.call("panels.open_review", CRS)
    qgis.call("panels.close_review")
    qgis.call("panels.press", "a", on_map=True)
    assert verdicts(result) == {}


def test_a_missed_object_is_drawn_on_a_map_in_another_crs(qgis, layer, result):
    to_map = pyproj.Transformer.from_crs(CRS, "EPSG:3857").transform
    x, y = centre(1)
    assert qgis.call("panels.open_review", "EPSG:3857")["centre"] == pytest.approx(to_map(x, y), abs=0.1)
    qgis.call("panels.press", "d")
    pixel_m = qgis.call("panels.drag", to_map(x + 25, y + 10), to_map(x + 55, y - 30))
    drawn = read(result).iloc[3]
    assert (drawn.label, drawn.review) == ("aircraft", "drawn") and read(result).score.isna().sum() == 1
    assert drawn.geometry.bounds == pytest.approx((x + 25, y - 30, x + 55, y + 10), abs=pixel_m)
    assert (drawn.width_m, drawn.lat) == (pytest.approx(30, abs=2 * pixel_m), pytest.approx(50.55, abs=0.01))


def test_a_plant_drawn_where_nothing_was_found_gets_the_scans_label_and_date(qgis, tmp_path):
    scene = write_geotiff(tmp_path / "bare.tif", np.full((200, 200, 3), 90, np.uint8), gsd_m=2)
    parameters = {"INPUT": scene, "DATE": "2024-05-31", "OUTPUT": tmp_path / "out.gpkg"}
    qgis.call("running.seconds_taken", "detectpowerplants", parameters)
    state = qgis.call("panels.open_review", CRS)
    assert "Nothing was found" in state["text"]
    qgis.call("panels.zoom_to", [WEST, SOUTH - 400, WEST + 400, SOUTH])
    qgis.call("panels.press", "d")
    qgis.call("panels.drag", (WEST + 100, SOUTH - 100), (WEST + 300, SOUTH - 300))
    [drawn] = read(parameters["OUTPUT"]).itertuples()
    assert (drawn.label, drawn.scene, str(drawn.acquired)[:19]) == ("tpp", str(scene), "2024-05-31 00:00:00")


def test_counts_and_statuses_follow_the_verdicts(qgis, tmp_path, detector):
    imagery, out = scene(tmp_path / "a.tif", weak=[(100, 100, 140, 140)]), tmp_path / "out.gpkg"
    geodetect.inventory(
        imagery, model=detector, register=on_map(110, 110, 120, 120), aoi=on_map(0, 0, 400, 400), output=out
    )

    def totals():
        return len(read(out)), read(out, "counts")["count"].item(), read(out, "register").gd_status.item()

    assert totals() == (0, 0, "uncertain")
    qgis.call("window.add_vector", f"{out}|layername=detections")
    qgis.call("panels.open_review", CRS)
    for key, expected in (("a", (1, 1, "detected")), ("r", (0, 0, "not detected")), ("c", (0, 0, "uncertain"))):
        qgis.call("panels.press", key)
        assert qgis.call("panels.wait_for_refresh")["bar"] == []
        assert totals() == expected


def test_a_verdict_joins_the_users_own_unsaved_edits_and_no_scan_may_run_under_them(qgis, layer, result, scenes):
    qgis.call("panels.open_review", CRS)
    qgis.call("panels.edit_layer", layer, "startEditing")
    qgis.call("panels.press", "r")
    assert verdicts(result) == {}
    scan = qgis.call("running.on_main_thread", "detectaircraft", {"INPUT": scenes["aircraft"], "OUTPUT": result})
    assert scan["results"] is None and "unsaved edits" in scan["errors"][0]
    qgis.call("panels.edit_layer", layer, "commitChanges")
    assert verdicts(result) == {0.52: "rejected"}


def test_a_verdict_never_lands_on_a_row_that_a_new_scan_has_replaced(qgis, layer, result):
    qgis.call("panels.open_review", CRS)
    with closing(sqlite3.connect(result)) as database, database:
        database.execute("DELETE FROM detections WHERE score = 0.52")
    state = qgis.call("panels.press", "r")
    assert verdicts(result) == {}
    assert "not saved" in state["bar"][0] and "1 of 4" in state["text"]


def test_the_panel_lets_go_of_a_removed_layer(qgis, layer):
    qgis.call("panels.open_review", CRS)
    assert "Run a detection" in qgis.call("panels.remove_layer", layer)["text"]
    assert "Run a detection" in qgis.call("panels.press", "and")["text"]
