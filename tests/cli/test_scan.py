"""The command as a user runs it, with the bundled models on drawn scenes."""

import json
import os
import pickle
import subprocess
import sys

import pyogrio
import pytest

from examples.drawing import draw_plants
from geodetect.cli import main
from tests.inputs.files import save_areas
from tests.scanning.shapes import draw, on_map, save


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "scene.tif", draw(200, 200))
    return tmp_path


def run(*arguments, code="import sys, geodetect.cli; sys.exit(geodetect.cli.main())"):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=False)


def test_a_scan_with_json_progress_and_no_torch(folder):
    save(folder / "plants.tif", draw_plants(1, size_m=2000, gsd_m=2.0, count=2).rgb.transpose(2, 0, 1), gsd=2.0)
    without_torch = "import sys, geodetect.cli; sys.modules['torch'] = None; sys.exit(geodetect.cli.main())"
    arguments = ["scan", "plants.tif", "--target", "tpp", "-o", "out.gpkg", "--progress", "json", "--device", "cpu"]
    done = run(*arguments, code=without_torch)
    assert (done.returncode, done.stdout) == (0, "")
    events = [json.loads(line) for line in done.stderr.splitlines()]
    assert [(event["done"], event["total"]) for event in events if event["event"] == "progress"][::4] == [
        (0, 4),
        (4, 4),
    ]
    assert events[-1]["event"] == "summary"
    assert events[-1]["detections"] == len(pyogrio.read_dataframe("out.gpkg", layer="detections")) > 0


def test_help_imports_nothing_heavy():
    code = "import sys, geodetect.cli; geodetect.cli.main(); print({'numpy', 'rasterio', 'rich'} & set(sys.modules))"
    assert run("--help", code=code).stdout.endswith("set()\n")


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out.startswith("geodetect 0.")


@pytest.mark.parametrize("target", ["aircraft", "tpp"])
def test_nothing_found_is_a_success(target, folder, capfd):
    assert main(["scan", "scene.tif", "--target", target, "-o", "out.gpkg"]) == 0
    out, err = capfd.readouterr()
    assert out == ""
    assert "bands 1,2,3" in err
    assert {"aircraft": "Found 0 aircraft", "tpp": "Found 0 power plants"}[target] in err
    assert pyogrio.read_dataframe("out.gpkg", layer="detections").empty
    assert pyogrio.read_dataframe("out.gpkg", layer="coverage").area.item() == 200 * 200


REFUSALS = [
    ("missing.tif", 1, "missing.tif does not exist"),
    ("corrupt.tif", 1, "corrupt.tif cannot be opened"),
    ("cut.tif", 1, "cut.tif cannot be opened"),
    ("bare.tif", 1, "--gsd"),
    ("coarse.tif", 1, "resolution is too coarse"),
    ("empty", 1, "folder"),
    ("zones.geojson", 1, "vector file"),
    ("scene.tif --model model.pkl", 1, "model.pkl"),
    ("scene.tif -o zones.geojson", 1, "--overwrite"),
    ("scene.tif -o scene.tif --overwrite", 1, "also an input"),
    ("scene.tif --aoi zones.geojson -o zones.geojson --overwrite", 1, "also an input"),
    ("scene.tif -o nowhere/out.gpkg", 1, "does not exist"),
    ("scene.tif -o empty --overwrite", 1, "is a folder"),
    ("scene.tif --mask missing.tif", 1, "missing.tif does not exist"),
    ("scene.tif -o out.docx", 2, ".gpkg"),
    ("scene.tif --target ships", 2, "aircraft"),
    ("scene.tif --min-score 50", 2, "0 to 1"),
    ("scene.tif --min-score nan", 2, "0 to 1"),
    ("scene.tif --gsd 0", 2, "positive"),
    ("scene.tif --bands 1,2", 2, "5,3,2"),
    ("scene.tif --crs Mars", 2, "EPSG"),
    ("scene.tif --date 03/04/2021", 2, "year first"),
    ("scene.tif --colour red", 2, "--colour"),
]


@pytest.mark.parametrize(("arguments", "status", "words"), REFUSALS)
def test_one_line_and_nothing_left_behind(arguments, status, words, folder, capfd):
    (folder / "corrupt.tif").write_bytes(b"II*\0" + bytes(range(200)))
    (folder / "cut.tif").write_bytes((folder / "scene.tif").read_bytes()[:50_000])
    save(folder / "bare.tif", draw(50, 50), crs=None, transform=None)
    save(folder / "coarse.tif", draw(50, 50), gsd=10)
    (folder / "empty").mkdir()
    save_areas(folder / "zones.geojson", [on_map(0, 0, 9, 9)], to_crs=4326)
    (folder / "model.pkl").write_bytes(pickle.dumps({"weights": [1] * 100}))
    before = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    assert main(["scan", "--target", "tpp", "-o", "out.gpkg", *arguments.split()]) == status
    out, err = capfd.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert words in err
    assert {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")} == before


def test_an_unwritable_folder(folder, capfd, monkeypatch):
    (locked := folder / "locked").mkdir(mode=0o555)
    if os.access(locked, os.W_OK):  # permissions do not bind the superuser
        monkeypatch.setattr(os, "access", lambda path, mode: path != locked)
    assert main(["scan", "scene.tif", "--target", "tpp", "-o", "locked/out.gpkg"]) == 1
    assert capfd.readouterr().err == f"Error: The folder {locked} is not writable. Write somewhere else.\n"


@pytest.mark.parametrize("arguments", ["missing.tif -o out.gpkg --target tpp", "scene.tif"])
def test_errors_come_as_json_too(arguments, folder, capfd):
    assert main(["scan", "--progress", "json", *arguments.split()]) != 0
    assert json.loads(capfd.readouterr().err)["event"] == "error"


def test_a_misplaced_url_is_not_echoed_with_its_secret(folder, capfd):
    assert main(["scan", "scene.tif", "http://ann:hunter2@127.0.0.1/a.tif?sig=s3cr3t", "-o", "out.gpkg"]) == 2
    err = capfd.readouterr().err
    assert "(http://127.0.0.1/a.tif" in err
    assert "s3cr3t" not in err
