"""Patterns, lists, URLs and STAC."""

import json
import socket
from datetime import UTC, datetime

import numpy as np
import openpyxl
import pytest

import geodetect
from geodetect.sources.gathering import gather
from tests.inventories.scenes import read, run, scene, texts
from tests.scanning.server import FileServer
from tests.scanning.shapes import assert_boxes, draw, save
from tests.sources.test_deliveries import udm2

BOX = (150, 50, 190, 90)
MAY = datetime(2024, 5, 31, tzinfo=UTC)


@pytest.fixture
def server(tmp_path):
    (tmp_path / "served").mkdir()
    with FileServer(tmp_path / "served") as running:
        yield running


def item(name, when="2024-05-31T00:00:00Z", **assets):
    fields = {"type": "Feature", "stac_version": "1.0.0", "id": name, "geometry": None, "links": []}
    return fields | {"properties": {"datetime": when}, "assets": assets}


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def test_patterns_and_repeats(tmp_path):
    first, second = scene(tmp_path / "in [1]/a.tif"), scene(tmp_path / "in [1]/deep/b.TIF")
    gathered = gather([tmp_path / "in [1]/**/*", first, tmp_path / "none*"])
    assert sorted(gathered.sources) == [str(first), str(second)]
    assert "Nothing matches" in gathered.failures[str(tmp_path / "none*")]


@pytest.mark.parametrize(
    ("text", "acquired"),
    [
        ("in/a b.tif\n\n", None),
        ('"in\\a b.tif"\r\n', None),
        ("path\nin/a b.tif\n", None),
        ("scene,path,date\nfirst,in/a b.tif,2024-05-31\n", MAY),
        ("\ufeffScene list;\n;\nFile Name;Acquisition Date\nin/a b.tif;31.05.2024\n;\n", MAY),
        ("URL\tacquired\nin/a b.tif\t5/31/2024 2:00 +02:00\n", MAY),
        ("path,date\nin/a b.tif,31 May 2024\n", MAY),
    ],
)
def test_lists_as_they_are_saved(tmp_path, text, acquired):
    (tmp_path / "list.csv").write_text(text, encoding="utf-8", newline="")
    gathered = gather([tmp_path / "list.csv"])
    assert [(name, source.acquired) for name, source in gathered.sources.items()] == [
        (str(tmp_path / "in/a b.tif"), acquired)
    ]
    assert not gathered.failures


@pytest.mark.parametrize("date", ["05/06/2024", "45443", "May 2024", "24-05-06", "soon"])
def test_an_ambiguous_date_fails_its_row_alone(tmp_path, date):
    (tmp_path / "list.csv").write_text(f"path,date\na.tif,{date}\nb.tif,\n")
    gathered = gather([tmp_path / "list.csv"])
    assert list(gathered.sources) == [str(tmp_path / "b.tif")]
    assert f"row 2: the date '{date}' is ambiguous" in next(iter(gathered.failures.values()))


def test_a_workbook_gives_dates_and_masks(tmp_path, detector):
    scene(tmp_path / "a.tif", [BOX, (20, 20, 60, 60)])
    udm2(tmp_path / "late_udm2.tif", (0, 0, 25, 100))
    book = openpyxl.Workbook()
    book.active.append(["Mask file", "Image", "Date"])
    book.active.append(["late_udm2.tif", "a.tif", datetime(2024, 5, 31)])
    book.save(tmp_path / "list.xlsx")
    found = geodetect.inventory(tmp_path / "list.xlsx", model=detector).detections
    assert_boxes(found, [BOX])
    assert found["acquired"].tolist() == [MAY]


def test_a_table_with_no_scenes_is_named(tmp_path):
    (tmp_path / "sites.csv").write_text("name,lat,lon\na,1.5,2.25\n")
    assert "no column of scenes" in gather([tmp_path / "sites.csv"]).failures[str(tmp_path / "sites.csv")]


def test_a_collection_gives_assets_dates_bands_and_cloud_and_nothing_is_fetched(tmp_path, detector, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it went to the network"))
    elsewhere = [{"rel": rel, "href": "http://127.0.0.1/catalog.json"} for rel in ("root", "self", "parent")]
    colours = draw(400, 400, [BOX, (20, 20, 60, 60)])
    save(tmp_path / "ms.tif", np.stack([colours[0] // 9, colours[2], colours[1] // 2, colours[0]]))
    udm2(tmp_path / "usable.tif", (0, 0, 25, 100), names=["clear", *"2345678"])
    bands = [{"common_name": name} for name in ("coastal", "blue", "green", "red")]
    assets = {
        "thumbnail": {"href": "../small.png", "type": "image/png"},
        "data": {"href": "../ms.tif", "eo:bands": bands},
        "udm2": {"href": "../usable.tif"},
    }
    write_json(tmp_path / "items/one.json", item("one", **assets) | {"links": elsewhere})
    write_json(tmp_path / "items/bare.json", item("bare", thumbnail=assets["thumbnail"]))
    links = [{"rel": "item", "href": f"./items/{name}.json"} for name in ("bare", "lost", "one")]
    collection = write_json(tmp_path / "collection.json", {"type": "Collection", "links": links + elsewhere})
    with pytest.warns(UserWarning, match="failed: 2"):
        found = geodetect.inventory(collection, model=detector).detections
    assert_boxes(found, [BOX])
    assert found["acquired"].tolist() == [MAY]


def test_the_visual_asset_of_each_item_on_each_page(tmp_path):
    pages = {"1": ("a", [{"rel": "next", "href": "2.json"}]), "2": ("b", [{"rel": "next", "href": "1.json"}])}
    for page, (name, links) in pages.items():
        assets = {key: {"href": f"{name}-{key}.tif"} for key in ("ms", "pan", "visual", "cloud-mask")}
        content = {"type": "FeatureCollection", "features": [item(name, **assets)], "links": links}
        write_json(tmp_path / f"{page}.json", content)
    assert list(gather([tmp_path / "1.json"]).sources) == [str(tmp_path / f"{name}-visual.tif") for name in "ab"]


@pytest.mark.parametrize("text", ["not json", "[1]", '{"a": 1}', '{"type": "FeatureCollection", "features": []}'])
def test_other_json_is_named(tmp_path, text):
    (tmp_path / "x.json").write_text(text)
    assert "STAC" in gather([tmp_path / "x.json"]).failures[str(tmp_path / "x.json")]


@pytest.mark.parametrize("secret_in", ["query", "login"])
def test_no_secret_is_in_any_output_or_message(tmp_path, server, cheap_commands, capsys, secret_in):
    login, query = ("me:hunter2@", "") if secret_in == "login" else ("", "?sig=hunter2")
    server.behave(login.rstrip("@"), query.lstrip("?"))
    for name in ("a", "b", "c"):
        scene(server.folder / f"{name}.tif", [BOX])
    write_json(server.folder / "item.json", item("c", visual={"href": f"c.tif{query}"}))
    url = f"http://{login}{server.host}/{{}}{query}".format
    (tmp_path / "list.csv").write_text(f"url\n{url('b.tif')}\n{url('lost.tif')}\n")
    (out := tmp_path / "out").mkdir()
    sources = [url("a.tif"), tmp_path / "list.csv", url("item.json"), url("lost.json")]
    command = ["inventory", *sources, "--target", "tpp", "-o", out / "a.gpkg", "--report", out / "a.html"]
    status, events = run(capsys, *command)
    assert (status, len(texts(events, "error"))) == (1, 2)
    assert read(out / "a.gpkg", "coverage")["scene"].tolist() == [f"http://{server.host}/{name}.tif" for name in "abc"]
    assert "hunter2" not in json.dumps(events)
    assert not any(b"hunter2" in file.read_bytes() for file in out.rglob("*") if file.is_file())
    assert run(capsys, *command)[1][-1]["unchanged"] == 3


def test_urls_that_differ_only_in_their_query_are_all_scanned(server):
    url = f"http://{server.host}/download"
    scene(server.folder / "download")
    assert list(gather([f"{url}?id={number}" for number in (1, 2, 1)]).sources) == [url, f"{url} (2)"]
