"""The training algorithm. A real run takes minutes, so the real command is only asked for what it refuses."""

from pathlib import Path

import geopandas
import shapely

from examples.draw_scenes import CRS, TOP_LEFT


def test_a_result_goes_whole_and_one_without_verdicts_is_refused(qgis, scenes, by_command):
    labels = qgis.call("window.add_vector", f"{by_command('aircraft')}|layername=detections")
    outcome = qgis.call("running.in_background", "train", {"LAYERS": [scenes["aircraft"]], "LABELS": labels})
    [error] = outcome["errors"]
    assert error.startswith(f"{by_command('aircraft')} has too few labels: 0") and "Accept or draw more" in error


def test_any_other_polygon_layer_is_handed_over(qgis, scenes, tmp_path):
    box = shapely.Point(TOP_LEFT[0] + 100, TOP_LEFT[1] - 100).buffer(20).envelope
    geopandas.GeoDataFrame({"label": ["aircraft"]}, geometry=[box], crs=CRS).to_file(tmp_path / "labels.shp")
    parameters = {"LAYERS": [scenes["aircraft"]], "LABELS": tmp_path / "labels.shp"}
    [error] = qgis.call("running.in_background", "train", parameters)["errors"]
    assert "too few labels: 1" in error


def test_the_options_reach_the_command_and_its_model_comes_back(qgis, scenes, by_command, set_variable, stand_in):
    set_variable("GEODETECT_EXE", stand_in('all="$*"; until [ "$1" = -o ]; do shift; done; echo "$all" > "$2"'))
    parameters = {"LAYERS": [scenes["tpp"]], "LABELS": by_command("tpp"), "START": 2, "MINUTES": 3}
    model = Path(qgis.call("running.in_background", "train", parameters)["results"]["OUTPUT"])
    assert model.suffix == ".safetensors"
    assert "--minutes 3.0" in model.read_text() and "--from tpp" in model.read_text()


def test_the_dialog_starts_at_the_result_and_a_model_beside_it(qgis, scenes, tmp_path):
    (tmp_path / "out-model-1.safetensors").touch()
    parameters = {"INPUT": scenes["aircraft"], "MIN_SCORE": 0.99, "OUTPUT": tmp_path / "out.gpkg"}
    qgis.call("running.seconds_taken", "detectaircraft", parameters)
    defaults = qgis.call("running.dialog_defaults", "train")
    assert "detections" in defaults["LABELS"] and defaults["OUTPUT"] == str(tmp_path / "out-model-2.safetensors")
    [error] = qgis.call("running.in_background", "train", defaults)["errors"]
    assert "holds no verdict" in error  # so the command has taken the result, with no list of scenes
