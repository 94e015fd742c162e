"""What differs between Linux, macOS and Windows, through the installed command and the bundled models."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from unittest.mock import patch

import geopandas
import numpy as np
import pytest
import shapely

import geodetect
from examples.draw_scenes import TOP_LEFT, write_geotiff
from examples.drawing import draw_airfield
from geodetect.geometry import boxes
from qgis_plugin.programs import run_program, without_qgis
from tests.inventories.scenes import read
from tests.results.gis import edit
from tests.scanning.shapes import NORTH, UTM, WEST, draw, save

COMMAND = shutil.which("geodetect", path=sysconfig.get_path("scripts"))
windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows does that")


def run(*arguments, **options):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, timeout=200, **options)


@pytest.mark.parametrize("target", ["aircraft", "tpp"])
def test_the_finds_are_those_of_linux(target, tmp_path):
    if not (folder := os.environ.get("GEODETECT_REFERENCE")):
        pytest.skip("set GEODETECT_REFERENCE to the folder that tests.platforms.reference wrote on Linux")
    done = run("scan", Path(folder, f"{target}.tif"), "--target", target, "-o", tmp_path / "out.geojson")
    assert done.returncode == 0, done.stderr
    found, expected = (
        geopandas.read_file(path) for path in (tmp_path / "out.geojson", Path(folder, f"{target}.geojson"))
    )
    assert len(found) == len(expected) > 0
    ious = boxes.iou(expected.bounds.to_numpy()[:, None] * 1e5, found.bounds.to_numpy() * 1e5)
    assert ious.max(axis=1).min() > 0.95  # other processors round differently
    assert found.score.to_numpy()[ious.argmax(axis=1)] == pytest.approx(expected.score, abs=0.02)


def test_a_killed_inventory_resumes_and_a_rerun_keeps_the_verdicts(tmp_path):
    folder, out = tmp_path / "影像 é", tmp_path / "结果.gpkg"
    folder.mkdir()
    drawing, count = draw_airfield(0, size_m=400, count=4), 24  # so many that the run cannot end before it is killed
    for number in range(count):
        write_geotiff(
            folder / f"机场{number}.tif", drawing.rgb, drawing.gsd_m, (TOP_LEFT[0] + 1000 * number, TOP_LEFT[1])
        )
    arguments = ["inventory", str(folder / "*.tif"), "--target", "aircraft", "-o", str(out), "--progress", "json"]

    def stop_after_two_scenes(line):
        if json.loads(line).get("done", 0) >= 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):  # as the plugin's Cancel does, which on Windows kills
        run_program([COMMAND, *arguments], without_qgis(os.environ), stop_after_two_scenes, lambda: None)
    assert not out.exists()
    model = geodetect.load_detector("aircraft")
    with patch.object(model, "detect", wraps=model.detect) as detect:
        geodetect.inventory(folder / "*.tif", model=model, output=out)
        resumed_windows = detect.call_count
        afresh = geodetect.inventory(folder, model=model).detections
    assert resumed_windows <= detect.call_count - resumed_windows - 2
    assert len(afresh) > 12 and np.array_equal(read(out).bounds, afresh.bounds)
    assert {Path(scene).parent for scene in read(out).scene} == {folder}

    edit(out, "UPDATE detections SET review = 'rejected' WHERE id = 3")
    summary = json.loads(run(*arguments, "--report", tmp_path / "报告.html").stderr.splitlines()[-1])
    assert (summary["scanned"], summary["unchanged"]) == (0, count)
    assert read(out).set_index("id").review.dropna().to_dict() == {3: "rejected"}
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted([folder.name, out.name, "报告.html"])


def test_a_name_that_the_code_page_lacks_is_printed_whole(tmp_path):
    scene = save(tmp_path / "机场.tif", draw(64, 64))
    legacy = {**os.environ, "PYTHONIOENCODING": "cp1252"}  # what Windows gives to redirected output
    described, refused = run("info", scene, env=legacy), run("info", scene.with_stem("没有"), env=legacy)
    assert described.returncode == 0 and "机场.tif" in described.stdout.decode(), described.stderr
    assert "没有.tif" in refused.stderr.decode()


def test_training_expands_a_pattern_that_no_shell_has(tmp_path, monkeypatch):
    for name in ("a.tif", "b.tif"):
        save(tmp_path / name, draw(64, 64))
    geopandas.GeoSeries([shapely.box(WEST, NORTH - 20, WEST + 20, NORTH)], crs=UTM).to_file(tmp_path / "labels.gpkg")
    given = []
    monkeypatch.setattr("geodetect.learning.user_training.train_on_scenes", lambda found, *_: given.append(found))
    geodetect.train(str(tmp_path / "*.tif"), labels=tmp_path / "labels.gpkg", output=tmp_path / "model.safetensors")
    assert [Path(source.location).name for source in given[0].sources.values()] == ["a.tif", "b.tif"]


@windows
def test_every_spelling_of_a_path_is_one_scene(tmp_path, detector):
    scene, out = save(tmp_path / "Scene.tif", draw(200, 200, [(50, 50, 90, 90)])), tmp_path / "out.gpkg"
    for spelling in (str(scene), scene.as_posix(), str(scene).lower(), f"\\\\?\\{scene}"):
        geodetect.inventory(spelling, model=detector, output=out)
        assert (len(read(out)), len(read(out, "coverage"))) == (1, 1), spelling


@windows
@pytest.mark.parametrize(("name", "held"), [("out.shp", "out.dbf"), ("out.csv", "out.csv"), ("out.fgb", "out.fgb")])
def test_an_output_that_another_program_holds_open_is_refused_before_the_scan(name, held, tmp_path, detector):
    scene = save(tmp_path / "scene.tif", draw(200, 200, [(50, 50, 90, 90)]))
    geodetect.scan(scene, model=detector, output=tmp_path / name)
    before, detector.calls = {path: path.read_bytes() for path in tmp_path.iterdir()}, 0
    with (tmp_path / held).open("rb"), pytest.raises(geodetect.GeodetectError, match="open in another program"):
        geodetect.scan(scene, model=detector, output=tmp_path / name, overwrite=True)
    assert detector.calls == 0 and {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_geopackage_that_another_program_holds_open_is_updated(tmp_path, detector):
    scene, out = save(tmp_path / "scene.tif", draw(200, 200, [(50, 50, 90, 90)])), tmp_path / "out.gpkg"
    geodetect.scan(scene, model=detector, output=out)
    save(scene, draw(200, 200, [(50, 50, 90, 90), (120, 120, 160, 160)]))
    with out.open("rb"):
        geodetect.scan(scene, model=detector, output=out, overwrite=True)
    assert len(read(out)) == 2
