"""XYZ, WMTS and WMS layers, which the command fetches by itself from a server on loopback."""

from base64 import b64encode

import geopandas
import pytest
import shapely

from examples.draw_scenes import CRS, TOP_LEFT
from geodetect.geometry import boxes
from tests.qgis_plugin.finds import MIN_SCORE, read

WEST, NORTH = TOP_LEFT
EXTENT = f"{WEST},{WEST + 500},{NORTH - 500},{NORTH} [{CRS}]"


def assert_finds_of_the_file(outcome, by_command):
    assert outcome["results"], outcome
    found = read(outcome["results"]["OUTPUT"]).to_crs(CRS).bounds.to_numpy()
    surest = read(by_command("aircraft")).nlargest(5, "score").bounds.to_numpy()
    assert boxes.iou(surest[:, None], found).max(axis=1).min() > 0.5


@pytest.mark.parametrize("kind", ["wmts_source", "wms_source"])
def test_a_service_gives_the_finds_of_the_file(kind, qgis, tiles, scenes, by_command):
    layer = qgis.call("window.add_raster", getattr(tiles, kind)(scenes["aircraft"]), "wms")
    outcome = qgis.call("running.in_background", "detectaircraft", {"INPUT": layer, "EXTENT": EXTENT})
    assert_finds_of_the_file(outcome, by_command)
    assert not any(stage.startswith("Rendering") for stage, _ in outcome["steps"])


def test_three_circles_far_apart_are_scanned_and_the_whole_world_is_not(qgis, tiles, scenes, by_command, tmp_path):
    layer = qgis.call("window.add_raster", tiles.layer_source(scenes["aircraft"]), "wms")
    [error] = qgis.call("running.in_background", "detectaircraft", {"INPUT": layer})["errors"]
    assert "Choose an extent" in error
    centres = [(WEST + 250, NORTH - 250), (WEST + 260_000, NORTH), (WEST, NORTH - 430_000)]
    geopandas.GeoSeries(shapely.points(centres), crs=CRS).buffer(400).to_file(tmp_path / "circles.gpkg")
    outcome = qgis.call("running.in_background", "detectaircraft", {"INPUT": layer, "AOI": tmp_path / "circles.gpkg"})
    assert_finds_of_the_file(outcome, by_command)
    assert read(outcome["results"]["OUTPUT"], "counts")["count"].isna().tolist() == [False, True, True]


def test_a_login_reaches_its_server_and_nothing_else(qgis, tiles, scenes, by_command, tmp_path):
    token = b64encode(b"ada:sesame").decode()
    source = tiles.layer_source(scenes["aircraft"], login=f"Basic {token}")
    layer = qgis.call("window.add_raster", f"{source}&authcfg={qgis.call('window.add_login', 'ada', 'sesame')}", "wms")
    parameters = {"LAYERS": [layer], "TARGET": 1, "EXTENT": EXTENT, "OUTPUT": tmp_path / "out.gpkg"}
    outcome = qgis.call("running.in_background", "inventory", parameters)
    assert_finds_of_the_file(outcome, by_command)
    written = outcome["log"].encode() + (tmp_path / "out.gpkg").read_bytes()
    assert not any(secret.encode() in written for secret in ("sesame", token, "authcfg"))
    elsewhere = f"http://localhost:{tiles.server_port}/other.tif"
    [error] = qgis.call("running.in_background", "inventory", {**parameters, "SOURCES": elsewhere})["errors"]
    assert "could reach other servers" in error


def test_a_register_is_looked_up_on_tiles_and_reviewed_without_fetching_again(
    qgis, tiles, scenes, by_command, tmp_path
):
    plant = read(by_command("tpp")).nlargest(1, "score").iloc[0]
    (tmp_path / "sites.csv").write_text(f"name,lat,lon\nHere,{plant.lat},{plant.lon}\nFar,10,10\n")
    layer = qgis.call("window.add_raster", tiles.layer_source(scenes["tpp"]), "wms")
    out = tmp_path / "out.gpkg"
    parameters = {"LAYERS": [layer], "REGISTER": tmp_path / "sites.csv", "MIN_SCORE": MIN_SCORE, "OUTPUT": out}
    log = qgis.call("running.in_dialog", "inventory", parameters)
    assert read(out, "register").gd_status.tolist() == ["detected", "not covered"], log
    qgis.call("panels.remove_layer", layer)
    qgis.call("panels.wait_for_map")
    tiles.tiles_asked.clear()
    qgis.call("panels.open_review")
    state = qgis.call("panels.wait_for_map")
    assert "scanned imagery" in state["layers"] and tiles.tiles_asked == [], state
    assert qgis.call("panels.colours_at", [state["centre"]]) != [[255, 255, 255]]
