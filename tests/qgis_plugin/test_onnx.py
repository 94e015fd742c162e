"""A YOLO detector as ONNX, chosen in the dialogs."""

import numpy as np
import pytest

from examples.draw_scenes import CRS, TOP_LEFT, write_geotiff
from tests.models.test_yolo import graph, picture
from tests.qgis_plugin.finds import read

WEST, NORTH = TOP_LEFT


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return graph(tmp_path_factory.mktemp("yolo"), "v8")


@pytest.fixture
def scene(tmp_path):
    """One red square, 4 m across, which is one cell of the model at 0.5 m a pixel."""
    grain = np.random.default_rng(0).integers(0, 30, (128, 128, 1), np.uint8)
    return write_geotiff(tmp_path / "tanks.tif", np.maximum(picture(128, red=[(64, 32)]), grain) - grain, gsd_m=0.5)


@pytest.mark.parametrize("algorithm", ["detectaircraft", "inventory"])
def test_the_dialog_takes_the_model_and_its_resolution(algorithm, qgis, model, scene, tmp_path):
    layer = qgis.call("window.add_raster", scene)
    imagery = {"LAYERS": [layer]} if algorithm == "inventory" else {"INPUT": layer}
    parameters = {**imagery, "MODEL": model, "MODEL_GSD": 0.5, "OUTPUT": tmp_path / "out.gpkg"}
    log = qgis.call("running.in_dialog", algorithm, parameters)
    assert "--model-gsd 0.5" in log and "Wrote" in log, log
    found = read(tmp_path / "out.gpkg")
    assert found["label"].tolist() == ["tank"]
    assert found.total_bounds == pytest.approx([WEST + 32, NORTH - 20, WEST + 36, NORTH - 16], abs=0.5)


@pytest.mark.parametrize("is_rendered", [False, True])
def test_without_its_resolution_the_model_is_refused_in_one_line(is_rendered, qgis, tiles, model, scene):
    source = (tiles.layer_source(scene), "wms") if is_rendered else (scene,)
    layer = qgis.call("window.add_raster", *source, is_temporal=is_rendered)
    parameters = {"INPUT": layer, "MODEL": model, "EXTENT": f"{WEST},{WEST + 64},{NORTH - 64},{NORTH} [{CRS}]"}
    [error] = qgis.call("running.in_background", "detectaircraft", parameters)["errors"]
    assert "Give --model-gsd" in error and "\n" not in error, error
