"""The inventory and changes algorithms, with the real command."""

import re
import shutil

import geopandas
import pytest
import rasterio
import shapely

from examples.draw_scenes import CRS, TOP_LEFT
from tests.qgis_plugin.finds import MIN_SCORE, read


@pytest.fixture
def plant(by_command):
    return read(by_command("tpp")).nlargest(1, "score").iloc[0]


def test_an_inventory_names_a_bad_scene_and_loads_the_rest_with_its_register(qgis, scenes, by_command, plant, tmp_path):
    folder = tmp_path / "scenes"
    folder.mkdir()
    shutil.copy(scenes["tpp"], folder / "again.tif")
    (folder / "broken.tif").write_bytes(b"not a picture")
    (tmp_path / "sites.csv").write_text(f"name,lat,lon\nHere,{plant.lat},{plant.lon}\nFar,10,10\n")
    parameters = {
        "LAYERS": [qgis.call("window.add_raster", scenes["tpp"])],
        "FOLDER": folder,
        "REGISTER": tmp_path / "sites.csv",
        "MIN_SCORE": MIN_SCORE,
        "OUTPUT": tmp_path / "sites.gpkg",
    }
    log = qgis.call("running.in_dialog", "inventory", parameters)
    assert "broken.tif" in log and re.search("COMPLETE'?: False", log), log
    assert read(parameters["OUTPUT"]).sightings.tolist() == [2] * len(read(by_command("tpp")))
    assert read(parameters["OUTPUT"], "register").gd_status.tolist() == ["detected", "not covered"]
    group = qgis.call("window.groups")["Inventory of power plants (incomplete)"]
    assert "gd_status" in group["register"]["renderer"]

    (folder / "broken.tif").unlink()
    again = qgis.call("running.in_background", "inventory", parameters)
    assert again["results"]["COMPLETE"] and "0 scanned, 2 unchanged" in again["log"]


def test_a_pattern_and_a_register_layer_reach_the_command(qgis, scenes, plant, tmp_path):
    points = [plant.geometry.centroid, shapely.Point(TOP_LEFT[0], 0)]
    geopandas.GeoDataFrame({"name": ["Here", "Far"]}, geometry=points, crs=CRS).to_file(tmp_path / "sites.fgb")
    register = qgis.call("window.add_vector", tmp_path / "sites.fgb", select="name = 'Here'")
    parameters = {"SOURCES": f"{scenes['tpp'].parent}/tp*.tif\n\n", "REGISTER_LAYER": register, "MIN_SCORE": MIN_SCORE}
    outcome = qgis.call("running.in_background", "inventory", parameters, selected=["REGISTER_LAYER"])
    sites = read(outcome["results"]["OUTPUT"], "register")
    assert sites[["name", "gd_status"]].to_numpy().tolist() == [["Here", "detected"]]


def test_an_inventory_refuses_no_scenes_and_a_service_with_no_ground(qgis, tiles, scenes):
    [error] = qgis.call("running.in_background", "inventory", {})["errors"]
    assert "nothing to scan" in error
    layer = qgis.call("window.add_raster", tiles.layer_source(scenes["tpp"]), "wms", name="tiles")
    [error] = qgis.call("running.in_background", "inventory", {"LAYERS": [layer]})["errors"]
    assert "Choose a register, an extent or an area of interest" in error


def test_hundreds_of_layers_fit_on_the_command_line(qgis, scenes, set_variable, stand_in, tmp_path):
    layers = [tmp_path / f"{'long name ' * 20}{number}.tif" for number in range(200)]
    for path in layers:
        path.symlink_to(scenes["tpp"])
    set_variable("GEODETECT_EXE", stand_in('echo "$*" | wc -c; cat "$2"; exit 1'))
    _, length, *listed = qgis.call("running.in_background", "inventory", {"LAYERS": layers})["log"].splitlines()
    assert int(length) < 1000 and listed == list(map(str, layers))


def test_changes_shows_a_removed_plant_as_gone(qgis, scenes, by_command, tmp_path):
    with rasterio.open(shutil.copy(scenes["tpp"], tmp_path / "later.tif"), "r+") as later:
        later.write(later.read() * 0 + 90)
    after = qgis.call("running.in_background", "detectpowerplants", {"INPUT": tmp_path / "later.tif"})["results"]
    parameters = {
        "BEFORE": qgis.call("window.add_vector", f"{by_command('tpp')}|layername=coverage"),
        "AFTER": after["OUTPUT"],
        "OUTPUT": tmp_path / "changes.gpkg",
    }
    qgis.call("running.seconds_taken", "changes", parameters)
    assert "gone" in set(read(parameters["OUTPUT"], "changes").change)
    group = qgis.call("window.groups")["Changes"]
    assert list(group) == ["changes", "coverage"] and "gone" in group["changes"]["renderer"]
