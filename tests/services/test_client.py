"""How a service is treated, and what is kept of its address."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import geodetect
from geodetect.errors import OutputError, SceneError, UsageError
from geodetect.raster.remote.addresses import identity, public
from geodetect.raster.remote.client import CONNECTIONS
from geodetect.raster.source import Source
from geodetect.results.reading import read_result
from geodetect.scanning.prepared import prepared_again
from tests.inventories.scenes import read, run, texts
from tests.scanning.shapes import assert_boxes
from tests.services.ground import BOXES, areas, imagery, item, publish, sites, statuses

KEY = "hunter2Hunter2xx"


def cached_files():
    return [file for file in Path(os.environ["GEODETECT_CACHE"]).rglob("*") if file.is_file()]


def test_few_connections_our_name_and_the_pause_that_is_asked_for(server, detector, monkeypatch):
    imagery(server.folder / "a.tif")
    server.behave(busy_at=9, delay=0.05)
    monkeypatch.setenv("GDAL_HTTP_HEADERS", "Referer: https://example.org/a,b\r\nX-Login: me")
    geodetect.scan(server.xyz, model=detector, aoi=areas())
    requests = server.requests()
    assert 1 < max(request["at_once"] for request in requests) <= CONNECTIONS
    names = ("User-Agent", "Referer", "X-Login")
    assert {tuple(request["headers"][name] for name in names) for request in requests} == {
        (f"geodetect/{geodetect.__version__}", "https://example.org/a,b", "me")
    }
    (refused,) = (request["answered"] for request in requests if request["status"] == 429)
    assert not [request for request in requests if refused + 0.5 < request["time"] < refused + 1]


def test_a_long_wait_ends_the_run_at_once(server, detector):
    server.behave(broken="xyz", status=429, headers={"Retry-After": "Fri, 31 Dec 2100 23:59:59 GMT"})
    with pytest.raises(SceneError, match="asks to be left alone"):
        geodetect.inventory(
            server.xyz, model=detector, register=sites(**{str(x): (x, 0) for x in range(0, 50_000, 5000)})
        )
    assert len(server.requests()) == 1


def test_a_proxy_is_used(server, detector, monkeypatch):
    imagery(server.folder / "a.tif")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    monkeypatch.setenv("http_proxy", server.url)
    assert len(geodetect.scan(server.xyz, model=detector, aoi=areas())) == 4
    assert all(request["path"].startswith("http://") for request in server.requests())  # as only a proxy is asked


def test_a_tile_that_keeps_failing_fails_its_site_alone_and_is_tried_again(server, detector, tmp_path):
    imagery(server.folder / "a.tif", BOXES[:1])
    imagery(server.folder / "b.tif", [], (9000, 0, 10_200, 1200))
    options = {"model": detector, "register": sites(one=(170, 170), two=(9600, 600)), "output": tmp_path / "a.gpkg"}
    server.behave(broken="/16/35530/")
    with pytest.warns(UserWarning, match="failed: 1"):
        result = geodetect.inventory(server.xyz, **options)
    assert statuses(result) == {"one": "detected", "two": "not covered"}
    assert "HTTP 500" in next(iter(result.failures.values()))
    before = server.served()
    server.behave()
    assert statuses(geodetect.inventory(server.xyz, **options)) == {"one": "detected", "two": "not detected"}
    assert not set(before) & set(server.served())


@pytest.mark.parametrize("path", ["/xyz/{z}/{x}/{y}.png", "/stac"])
def test_a_killed_run_resumes_without_fetching_again(server, detector, tmp_path, path):
    publish(server, item(imagery(server.folder / "a.tif")))
    areas().to_file(aoi := tmp_path / "aoi.gpkg")
    server.behave(delay=0.1)
    script = (
        "import sys, geodetect; from tests.scanning.shapes import ShapeDetector; "
        "geodetect.inventory(sys.argv[1], model=ShapeDetector(), aoi=sys.argv[2], output=sys.argv[3])"
    )
    command = [sys.executable, "-c", script, server.url + path, aoi, tmp_path / "a.gpkg"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as process:
        while len(server.served("xyz|files")) < 12 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    time.sleep(0.3)
    assert not (tmp_path / "a.gpkg").exists()
    before = server.served("xyz|files")
    server.behave()
    result = geodetect.inventory(server.url + path, model=detector, aoi=aoi, output=tmp_path / "a.gpkg")
    assert_boxes(result.detections, BOXES, tolerance=2)
    assert len(set(before) & set(server.served())) <= CONNECTIONS  # those that were under way

    server.behave()
    geodetect.scan(server.url + path, model=detector, aoi=aoi, report=tmp_path / "a.html")
    assert not server.requests("xyz|files")


@pytest.mark.parametrize(
    "address",
    [
        "http://{host}/xyz/{{z}}/{{x}}/{{y}}.png?access_token={key}",
        "http://{host}/xyz/{{z}}/{{x}}/{{y}}.png?x={key}",
        "http://{host}/{key}/xyz/{{z}}/{{x}}/{{y}}.png",
        "http://{host}/rest/WMTSCapabilities.xml?api_key={key}",
        "http://me:{key}@{host}/wms?connectId={key}",
    ],
)
def test_a_key_is_in_no_output_and_a_result_needs_none_to_be_shown(server, cheap_commands, capsys, tmp_path, address):
    imagery(server.folder / "a.tif")
    (out := tmp_path / "out").mkdir()
    areas((100, 100, 400, 400)).to_file(aoi := tmp_path / "aoi.gpkg")
    command = ["inventory", address.format(host=server.host, key=KEY), "--target", "tpp", "--aoi", aoi]
    command += ["-o", out / "a.gpkg", "--report", out / "a.html"]
    server.behave(key="another")
    status, refused = run(capsys, *command)
    assert status == 1
    assert "its key" in texts(refused, "error")[-1]
    server.behave(key=KEY)
    status, events = run(capsys, *command)
    assert (status, len(read(out / "a.gpkg"))) == (0, 1)
    assert KEY not in json.dumps(refused + events)
    assert not any(KEY.encode() in file.read_bytes() + bytes(file) for file in (*out.iterdir(), *cached_files()))

    server.behave()
    (facts,) = read_result(out / "a.gpkg").result.scene_facts

    def pixels():
        with prepared_again(Source.of(facts.scene), facts.reading) as prepared, prepared.reader() as reader:
            return reader.read((0, 0, *prepared.grid.size)).rgb

    assert pixels().max() > 230
    for file in cached_files():
        file.unlink()
    with pytest.raises(SceneError, match="does not hold their key"):
        pixels()
    assert not server.requests()


def test_info_names_no_key_either(server):
    with pytest.raises(UsageError, match=r"/\*\*\*/xyz.* is a service"):
        geodetect.info(server.xyz.replace("xyz", f"{KEY}/xyz"))


@pytest.mark.parametrize("path", ["/xyz/{z}/{x}/{y}.png", "/stac"])
def test_a_cluster_scans_a_service(server, detector, path):
    distributed = pytest.importorskip("distributed")
    publish(server, item(imagery(server.folder / "a.tif")))
    addresses = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **addresses) as cluster:
        options = {"model": detector, "aoi": areas(), "scheduler": cluster.scheduler_address}
        assert_boxes(geodetect.inventory(server.url + path, **options).detections, BOXES, tolerance=2)


def test_a_renewed_key_finds_the_cache_and_other_imagery_does_not():
    address = "https://h/{z}/{x}/{y}?year=2020&token=a&X-Amz-Date=1"
    assert identity(address) == identity("https://me:pw@h/{z}/{x}/{y}?token=b&year=2020")
    assert identity(address) != identity(address.replace("2020", "2024"))


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("https://h/arcgis/rest/services/USGSImageryOnly/MapServer/tile/{z}/{y}/{x}", None),
        ("https://h/wms?SERVICE=WMS&LAYERS=ortho_2023&TIME=2023-01-01", None),
        ("https://h/vt?x={x}&y={y}&z={z}&k=abc&abcd", "https://h/vt?x={x}&y={y}&z={z}&k=***&***"),
        ("https://h/ogc/wms/0b1c2d3e-1a2b-4c5d-8e9f-aabbccddeeff", "https://h/ogc/wms/***"),
        ("https://me:pw@h/key/abc/{z}/{x}/{y}", "https://h/key/***/{z}/{x}/{y}"),
    ],
)
def test_what_is_shown_of_an_address(address, shown):
    assert public(address) == (shown or address)


def test_a_damaged_cache_is_mended_and_one_that_cannot_be_written_is_named(server, detector, tmp_path, monkeypatch):
    imagery(server.folder / "a.tif")
    server.behave(jpeg=True)
    geodetect.scan(server.xyz, model=detector, aoi=areas())
    for number, file in enumerate(cached_files()):
        file.write_bytes(file.read_bytes()[: 900 * (number % 2)])
    assert_boxes(geodetect.scan(server.xyz, model=detector, aoi=areas()), BOXES, tolerance=2)

    monkeypatch.setenv("GEODETECT_CACHE", str(server.folder / "a.tif"))
    with pytest.raises(OutputError, match="GEODETECT_CACHE"):
        geodetect.scan(server.xyz, model=detector, aoi=areas())
