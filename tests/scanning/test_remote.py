"""Scenes by URL, from a server on this machine."""

import traceback

import numpy as np
import pytest

import geodetect
from geodetect.errors import SceneError
from tests.inputs.files import save_areas
from tests.scanning.forms import FORMS, copied
from tests.scanning.server import FileServer
from tests.scanning.shapes import assert_boxes, draw, on_map, save

BOXES = [(100, top, 150, top + 40) for top in range(100, 4000, 500)]
SIGNATURE = "X-Sig=s3cr3t/Tail%2Bz&Expires=9"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GDAL_HTTP_RETRY_DELAY", "0.01")
    (folder := tmp_path / "served").mkdir()
    pixels = draw(600, 4000, BOXES) + np.random.default_rng(0).integers(0, 4, (1, 4000, 600), np.uint8)
    plain = save(tmp_path / "plain.tif", pixels)
    copied(plain, folder / "cog.tif", driver="COG", COMPRESS="DEFLATE", LEVEL=1, BLOCKSIZE=256, OVERVIEWS="NONE")
    plain.unlink()
    with FileServer(folder) as server:
        yield server


def test_a_cog_is_fetched_only_where_needed(server, tmp_path, detector):
    url = f"http://{server.host}/cog.tif"
    found = geodetect.scan(url, model=detector, aoi=save_areas(tmp_path / "a.gpkg", [on_map(0, 0, 600, 700)]))
    assert_boxes(found, BOXES[:2])
    assert set(found["scene"]) == {url}
    assert server.bytes_sent < 0.35 * (server.folder / "cog.tif").stat().st_size


@pytest.mark.parametrize("form", ["vrt", "jpeg_2000", "jpeg_with_world_file"])
def test_other_formats_by_url(form, server, detector):
    path = FORMS[form](server.folder, draw(300, 200, BOXES[:1]), 1.0)
    assert_boxes(geodetect.scan(f"http://{server.host}/{path.name}", model=detector), BOXES[0], tolerance=1)


@pytest.mark.parametrize("failure", ["cut", "silence", 403, 503])
def test_a_dropped_read_stops_the_scan_and_the_next_goes_on(failure, server, tmp_path, detector):
    server.behave("ann:hunter2", SIGNATURE, 0.7 * (server.folder / "cog.tif").stat().st_size, failure)
    url, output = f"http://ann:hunter2@{server.host}/cog.tif?", tmp_path / "out" / "out.gpkg"
    output.parent.mkdir()

    def assert_no_secret(*texts):
        stored = [file.read_bytes().decode("latin-1") for file in output.parent.rglob("*") if file.is_file()]
        assert stored
        assert not any(secret in text for text in (*texts, *stored) for secret in ("s3cr3t", "Tail", "hunter2"))

    with pytest.raises(SceneError, match="same command") as caught:
        geodetect.scan(url + SIGNATURE, model=detector, output=output)
    assert not output.exists()
    assert_no_secret("".join(traceback.format_exception(caught.value)))
    assert detector.calls > 0

    server.behave("ann:hunter2", signed_again := SIGNATURE + "9")
    found = geodetect.scan(url + signed_again, model=detector, output=output)
    assert_boxes(found, BOXES)
    assert detector.calls == 5
    assert set(found["scene"]) == {f"http://{server.host}/cog.tif"}
    assert_no_secret()


@pytest.mark.parametrize("name", ["missing.tif", "text.tif", "cut.tif"])
def test_no_secret_in_a_refusal(name, server, detector):
    (server.folder / "text.tif").write_text("<html>Sign in</html>")
    (server.folder / "cut.tif").write_bytes((server.folder / "cog.tif").read_bytes()[:300])
    with pytest.raises(SceneError, match=name) as caught:
        geodetect.scan(f"http://ann:hunter2@{server.host}/{name}?{SIGNATURE}", model=detector)
    assert not any(secret in str(caught.value) for secret in ("s3cr3t", "Tail", "hunter2"))
