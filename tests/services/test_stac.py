"""STAC APIs, and the assets of items."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import geodetect
from geodetect.errors import SceneError, UsageError
from geodetect.raster.source import Source
from geodetect.results.reading import read_result
from geodetect.scanning.prepared import prepared_again
from geodetect.sources.gathering import gather
from geodetect.sources.stac_links import resolved
from tests.inventories.scenes import lon_lat
from tests.scanning.shapes import assert_boxes, draw, north_up, save
from tests.services.ground import BOXES, areas, imagery, item, publish, sites, statuses

FAR = (9570, 580, 9630, 620)


@pytest.fixture
def years(server):
    """One plant goes after 2020, and one far away comes in 2022. Another collection shows the first place too."""
    items = []
    for year in (2018, 2020, 2022):
        when = f"{year}-06-01T00:00:00Z"
        items.append(item(imagery(server.folder / f"near{year}.tif", BOXES[:1] * (year < 2022)), when))
        items.append(
            item(imagery(server.folder / f"far{year}.tif", [FAR] * (year == 2022), (9000, 0, 10_200, 1200)), when)
        )
    publish(server, *items, item(imagery(server.folder / "other.tif"), collection="other"))
    return server


def names(result):
    return sorted(Path(record.scene).stem for record in result.scenes.records)


def test_each_site_gets_its_history_from_a_troubled_api(years, detector):
    years.behave(flaky=True)
    register = sites(old=(170, 170), new=(9600, 600), unseen=(50_000, 0))
    result = geodetect.inventory(
        f"{years.url}/stac", model=detector, register=register, collection="aerial", when="2019/2022"
    )
    assert statuses(result) == {"old": "gone", "new": "detected", "unseen": "not covered"}
    assert result.layers["register"]["gd_last_seen"].dt.year.tolist()[:2] == [2020, 2022]
    assert names(result) == ["far2020", "far2022", "near2020", "near2022"]
    assert_boxes(result.detections, [BOXES[0], FAR])
    assert {429, 500} <= {request["status"] for request in years.requests("files")}
    assert all(
        each["method"] == "POST" and {"bbox", "datetime"} <= set(each["body"]) for each in years.requests("search")
    )


@pytest.mark.parametrize("path", ["search?collections=aerial&bbox={}", "collections/aerial/items?bbox={}"])
def test_an_address_is_searched_and_its_filter_goes_with_each_post(years, detector, path):
    bbox = ",".join(map(str, (*lon_lat(100, 500), *lon_lat(500, 100))))
    result = geodetect.inventory(f"{years.url}/stac/{path.format(bbox)}", model=detector)
    assert names(result) == ["near2018", "near2020", "near2022"]
    assert [request["method"] for request in years.requests("stac")] == ["GET", "POST", "POST"]


def test_a_collection_is_searched_by_ground_and_a_scan_takes_it(years, detector):
    found = geodetect.scan(f"{years.url}/stac/collections/aerial", model=detector, aoi=areas(), when="2018")
    assert_boxes(found, BOXES[:1])
    assert {request["path"] for request in years.requests("files")} == {"/files/near2018.tif"}


def test_a_page_in_a_file_is_followed_by_post(years, tmp_path):
    body = {"collections": ["other"]}
    links = [{"rel": "next", "href": f"{years.url}/stac/search", "method": "POST", "body": body}]
    (tmp_path / "page.json").write_text(json.dumps({"type": "FeatureCollection", "features": [], "links": links}))
    assert list(gather([tmp_path / "page.json"]).sources) == [f"{years.url}/files/other.tif"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, SceneError, "--collection with one of: aerial, other"),
        ({"collection": "aerial", "when": "2001/2002"}, SceneError, "no item of that ground"),
        ({"when": "2024/2018"}, UsageError, "START/END"),
        ({"when": "last year"}, UsageError, "START/END"),
    ],
)
def test_a_search_that_cannot_work(years, detector, options, error, message):
    with pytest.raises(error, match=message):
        geodetect.scan(f"{years.url}/stac", model=detector, aoi=areas(), **options)


def test_only_the_ground_round_a_site_is_fetched_and_a_result_is_shown_from_the_cache(server, detector, tmp_path):
    scene = imagery(server.folder / "a.tif", [BOXES[0], (3000, 3000, 3050, 3050)], (0, 0, 4000, 4000))
    publish(server, item(scene, image={"href": "/files/a.tif?sig=hunter2"}))
    result = geodetect.inventory(
        f"{server.url}/stac", model=detector, register=sites(a=(170, 170)), output=tmp_path / "a.gpkg"
    )
    assert_boxes(result.detections, BOXES[:1])
    assert sum(request["bytes"] for request in server.requests("files")) < 0.15 * scene.stat().st_size
    assert b"hunter2" not in (tmp_path / "a.gpkg").read_bytes()

    server.behave(key="hunter2")
    (facts,) = read_result(tmp_path / "a.gpkg").result.scene_facts
    with prepared_again(Source.of(facts.scene), facts.reading) as prepared, prepared.reader() as reader:
        assert reader.read(BOXES[0]).rgb.min() >= 240
        assert not server.requests()
        with pytest.raises(SceneError, match="HTTP 403"):
            reader.read((3000, 3000, 3050, 3050))


def test_a_file_that_is_replaced_is_not_mixed_with_its_earlier_self(server, detector):
    publish(server, item(imagery(server.folder / "a.tif", BOXES, (0, 0, 3000, 3000))))
    geodetect.scan(f"{server.url}/stac", model=detector, aoi=areas((100, 100, 300, 300)))
    imagery(server.folder / "a.tif", BOXES[1:], (0, 0, 3000, 3000))
    with pytest.raises(SceneError, match="replaced"):
        geodetect.scan(f"{server.url}/stac", model=detector, aoi=areas((0, 0, 3000, 3000)))
    assert_boxes(geodetect.scan(f"{server.url}/stac", model=detector, aoi=areas()), BOXES[1:])


def scanned(folder, detector, scene, links=(), **assets):
    (folder / "item.json").write_text(json.dumps(item(scene, **assets) | {"links": list(links)}))
    return geodetect.inventory(folder / "item.json", model=detector)


def test_both_tiles_of_an_item_are_scanned(tmp_path, detector):
    west = imagery(tmp_path / "west.tif")
    imagery(tmp_path / "east.tif", [FAR], (9000, 0, 10_200, 1200))
    result = scanned(tmp_path, detector, west, tile1={"href": "west.tif"}, tile2={"href": "east.tif"})
    assert_boxes(result.detections, [*BOXES, FAR])


@pytest.mark.parametrize("is_stated", [False, True])
def test_the_finer_asset_is_scanned(tmp_path, detector, is_stated):
    coarse = save(tmp_path / "coarse.tif", draw(200, 200), gsd=2)
    save(tmp_path / "fine.tif", draw(800, 800), gsd=0.5)
    first, second = ({"gsd": 2, "roles": ["visual"]}, {"gsd": 0.5}) if is_stated else ({}, {})
    result = scanned(tmp_path, detector, coarse, a={"href": "coarse.tif"} | first, b={"href": "fine.tif"} | second)
    assert names(result) == ["fine"]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_an_asset_for_each_band_makes_colour(server, detector, tmp_path, dtype):
    """In red alone, the weak box and the sure one are alike."""
    pixels = draw(2400, 2400, [(300, 300, 380, 380)], weak=[(1200, 640, 1360, 720)]).astype(dtype)
    assets = {"nir": {"href": "/files/absent.tif"}}
    for key, colour, plane in zip(("B04", "B03", "B02"), ("red", "green", "blue"), pixels, strict=True):
        path = save(
            server.folder / f"{key}.tif", plane[None], transform=north_up(0.5), driver="COG", RESAMPLING="AVERAGE"
        )
        assets[key] = {"href": f"/files/{key}.tif", "eo:bands": [{"common_name": colour}]}
    publish(server, item(path, **dict(reversed(assets.items()))))
    result = geodetect.inventory(f"{server.url}/stac", model=detector, aoi=areas(), output=tmp_path / "a.gpkg")
    assert_boxes(result.detections, BOXES[:1])
    assert_boxes(result.layers["candidates"], BOXES[1:2])

    (facts,) = read_result(tmp_path / "a.gpkg").result.scene_facts
    with prepared_again(Source.of(facts.scene), facts.reading) as prepared, prepared.reader() as reader:
        assert reader.read((1250, 660, 1251, 661)).rgb.tolist() == [[[240, 240, 150]]]


def test_hrefs_that_are_encoded_or_start_at_the_items_own_address(server, tmp_path, detector):
    scene = imagery(tmp_path / "my scene.tif")
    assert names(scanned(tmp_path, detector, scene, image={"href": "./my%20scene.tif"})) == ["my scene"]
    imagery(server.folder / "there.tif")
    own = [{"rel": "self", "href": f"{server.url}/items/one.json"}]
    result = scanned(tmp_path, detector, scene, own, image={"href": "../files/there.tif"})
    assert [record.scene for record in result.scenes.records] == [f"{server.url}/files/there.tif"]


@pytest.mark.parametrize("has_alternate", [False, True])
def test_public_s3_assets_are_read_unsigned(server, detector, monkeypatch, has_alternate):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"{server.url}/s3")
    alternate = {"alternate": {"https": {"href": f"{server.url}/mirror/a.tif"}}} if has_alternate else {}
    publish(server, item(imagery(server.folder / "a.tif"), image={"href": "s3://bucket/x/a.tif"} | alternate))
    assert_boxes(geodetect.scan(f"{server.url}/stac", model=detector, aoi=areas()), BOXES)
    assert {(each["path"], "Authorization" in each["headers"]) for each in server.requests("tif")} == {
        ("/mirror/a.tif" if has_alternate else "/s3/bucket/x/a.tif", False)
    }


def test_the_https_address_of_an_s3_object(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    places = [resolved(f"s3://{bucket}/a b.tif", Source.of("item.json")).location for bucket in ("one", "o.ne")]
    assert places == ["https://one.s3.amazonaws.com/a%20b.tif", "https://s3.amazonaws.com/o.ne/a%20b.tif"]
