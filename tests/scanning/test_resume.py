"""An interrupted scan loses nothing, and never leaves a result that is not whole."""

import errno
import io
import os
import random
import signal
import tempfile
import time

import pyogrio
import pytest
import rasterio
from geopandas.testing import assert_geodataframe_equal

import geodetect
from geodetect.errors import OutputError
from geodetect.raster import chunk_cache
from geodetect.results.geopackage import is_geopackage
from geodetect.results.output import Output
from tests.inputs.files import save_areas
from tests.scanning.child import start_scan
from tests.scanning.shapes import ShapeDetector, assert_boxes, draw, on_map, save

BOXES = [(x, y, x + 170, y + 60) for x in range(30, 2400, 250) for y in range(30, 1100, 200)]
LAYERS = ("detections", "candidates", "parts", "coverage")
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture
def scene(tmp_path):
    pixels = draw(2500, 1200, BOXES[1:], BOXES[:1], [(x + 5, y + 5, x + 15, y + 15) for x, y, _, _ in BOXES[1:]])
    pixels[:, 1130:, 600:2000] = 0
    return save(tmp_path / "scene.tif", pixels, nodata=0)


def layers_of(path):
    return [pyogrio.read_dataframe(path, layer=name) for name in LAYERS]


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        assert_geodataframe_equal(one, other)


class Interrupted(ShapeDetector):
    def detect_one(self, window):
        if self.calls >= 5:
            raise KeyboardInterrupt
        return super().detect_one(window)


def interrupt(scene, output, **options):
    """Returns how many windows were finished: five, or six if two began at once."""
    detector = Interrupted()
    with pytest.raises(KeyboardInterrupt):
        geodetect.scan(scene, model=detector, output=output, **options)
    return detector.calls


def test_the_same_call_goes_on_after_ctrl_c(scene, tmp_path, detector):
    geodetect.scan(scene, model=(whole := ShapeDetector()), output=tmp_path / "whole.gpkg")
    finished = interrupt(scene, tmp_path / "out.gpkg")
    assert not (tmp_path / "out.gpkg").exists()
    geodetect.scan(scene, model=detector, output=tmp_path / "out.gpkg")
    assert detector.calls == whole.calls - finished
    assert_same(layers_of(tmp_path / "out.gpkg"), layers_of(tmp_path / "whole.gpkg"))
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    "change",
    ["scene", "side-car", "model", "option", "aoi", "damaged journal", "only the aoi's name", "only statistics"],
)
def test_a_change_starts_afresh(change, scene, tmp_path):
    output, card = tmp_path / "out.gpkg", {}
    options = {"aoi": save_areas(tmp_path / "aoi.gpkg", [on_map(0, 0, 2500, 1200)])}
    finished = interrupt(scene, output, **options)
    match change:
        case "scene":
            save(scene, draw(2500, 1200, BOXES[:3]), nodata=0)
        case "side-car":
            scene.with_suffix(".tif.aux.xml").write_text("<PAMDataset><SRS>EPSG:25833</SRS></PAMDataset>")
        case "model":
            card = {"digest": "1" * 64}
        case "option":
            options["bands"] = "3,2,1"
        case "aoi":
            save_areas(options["aoi"], [on_map(0, 0, 2499, 1200)])
        case "damaged journal":
            (tmp_path / ".out.gpkg.geodetect" / "journal.sqlite").write_bytes(b"garbage" * 1000)
        case "only statistics":
            with rasterio.open(scene) as dataset:
                dataset.stats()
            assert scene.with_suffix(".tif.aux.xml").exists()
        case _:
            options["aoi"] = options["aoi"].rename(tmp_path / "other.gpkg")
    geodetect.scan(scene, model=(whole := ShapeDetector(**card)), **options)
    geodetect.scan(scene, model=(again := ShapeDetector(**card)), output=output, **options)
    assert whole.calls - again.calls == (finished if change.startswith("only") else 0)


@posix
def test_killed_at_20_random_moments(scene, tmp_path, detector):
    child, began = start_scan(scene, tmp_path / "whole.gpkg"), time.monotonic()
    child.join()
    duration, whole = time.monotonic() - began, layers_of(tmp_path / "whole.gpkg")
    geodetect.scan(scene, model=detector, output=tmp_path / "old.gpkg", min_score=0)
    old, moments, kills = layers_of(tmp_path / "old.gpkg"), random.Random(0), 0
    for attempt in range(100):
        output, replaces = tmp_path / f"{attempt}.gpkg", attempt % 2
        if replaces:
            output.write_bytes((tmp_path / "old.gpkg").read_bytes())
        child = start_scan(scene, output)
        child.join(moments.uniform(0, duration))
        child.kill()
        child.join()
        kills += child.exitcode == -signal.SIGKILL
        assert output.exists() or not replaces
        if output.exists():
            # After a kill in mid-commit, SQLite rolls back as soon as a program that may write opens the file.
            assert is_geopackage(output)
            left = layers_of(output)
            assert_same(left, old if replaces and left[1].empty else whole)
        geodetect.scan(scene, model=detector, output=output, overwrite=True)
        assert_same(layers_of(output), whole)
        if kills == 20:
            break
    assert kills == 20


@posix
def test_a_disk_that_fills_during_the_scan(scene, tmp_path, detector):
    child = start_scan(scene, tmp_path / "out.gpkg", full_disk=(50_000, False))
    child.join()
    assert child.exitcode == 3
    assert not (tmp_path / "out.gpkg").exists()
    assert_boxes(geodetect.scan(scene, model=detector, output=tmp_path / "out.gpkg"), BOXES[1:])


@posix
@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".kml", ".shp", ".fgb", ".csv"])
@pytest.mark.parametrize("share", [0.5, 0.98])
def test_a_disk_that_fills_during_the_write_leaves_the_old_result(suffix, share, tmp_path, detector):
    boxes = [(x, y, x + 10, y + 10) for x in range(10, 800, 20) for y in range(10, 300, 20)]
    scene, output = save(tmp_path / "scene.tif", draw(820, 320, boxes)), tmp_path / f"out{suffix}"
    geodetect.scan(scene, model=detector, output=tmp_path / f"whole{suffix}")
    room = int(max(file.stat().st_size for file in tmp_path.glob("whole.*")) * share)
    geodetect.scan(save(tmp_path / "old.tif", draw(50, 50, boxes[:1])), model=detector, output=output)
    before = {file: file.read_bytes() for file in tmp_path.glob("out.*")}
    # The journal is complete, so that only the result meets the limit.
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Output, "write_run", lambda *_: 1 / 0)
        geodetect.scan(scene, model=detector, output=output, overwrite=True)
    child = start_scan(scene, output, full_disk=(room, True))
    child.join()
    assert child.exitcode == 4
    assert {file: file.read_bytes() for file in tmp_path.glob("out.*")} == before
    assert_boxes(geodetect.scan(scene, model=(again := ShapeDetector()), output=output, overwrite=True), boxes)
    assert again.calls == 0


def test_a_full_temporary_folder_is_named(scene, detector, monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(chunk_cache, "_IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Full())
    with pytest.raises(OutputError, match=r"No space left.*TMPDIR"):
        geodetect.scan(scene, model=detector)
