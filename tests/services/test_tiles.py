"""XYZ, WMTS and WMS as sources."""

import cv2
import numpy as np
import pytest
import rasterio
import shapely

import geodetect
from examples.drawing import draw_airfield
from geodetect.errors import SceneError, UsageError
from geodetect.raster.source import Source
from geodetect.results.reading import read_result
from geodetect.scanning.prepared import prepared_again
from tests.inventories.scenes import read, review, run, texts
from tests.scanning.shapes import UTM, WEST, ShapeDetector, assert_boxes, north_up, on_map, save
from tests.services.ground import BOXES, areas, imagery, sites, statuses

ADDRESSES = {
    "xyz": "{}/xyz/{{z}}/{{x}}/{{y}}.png",
    "xyz as QGIS encodes it": "{}/xyz/%7Bz%7D/%7Bx%7D/%7By%7D.png",
    "tms": "{}/tms/{{z}}/{{x}}/{{-y}}.png",
    "quadkey": "{}/quad/{{q}}",
    "wmts": "{}/wmts?service=WMTS&request=GetCapabilities",
    "wmts in degrees": "{}/rest/WMTSCapabilities.xml?TILEMATRIXSET=degrees",
    "wmts as GDAL names it": "WMTS:{}/kvp/WMTSCapabilities.xml,layer=ortho,tilematrixset=utm",
    "wms": "{}/wms",
    "wms that does not say so": "{}/maps",
    "wms in degrees": "{}/maps?SERVICE=WMS&LAYERS=ortho&CRS=EPSG:4326",
    "wms 1.1.1": "WMS:{}/maps?VERSION=1.1.1&LAYERS=ortho&SRS=EPSG:4326",
}


@pytest.mark.parametrize("kind", ADDRESSES)
def test_a_troubled_service_gives_the_finds_of_the_file(server, detector, kind):
    assert_boxes(geodetect.scan(imagery(server.folder / "a.tif"), model=detector, aoi=areas()), BOXES)
    server.behave(flaky=True)
    result = geodetect.inventory(ADDRESSES[kind].format(server.url), model=detector, aoi=areas())
    assert_boxes(result.detections, BOXES, tolerance=2)
    assert result.layers["counts"][["count", "covered"]].to_numpy().tolist() == [[4, 1]]
    assert {429, 500} <= {request["status"] for request in server.requests()}
    assert len(server.served()) == len(set(server.served()))


@pytest.mark.parametrize("kind", ["wmts in degrees", "wmts as GDAL names it", "wms in degrees"])
def test_pixels_lie_where_gdals_own_drivers_put_them(server, detector, tmp_path, kind):
    imagery(server.folder / "a.tif")
    geodetect.scan(ADDRESSES[kind].format(server.url), model=detector, aoi=areas(), output=tmp_path / "a.gpkg")
    (facts,) = read_result(tmp_path / "a.gpkg").result.scene_facts
    with prepared_again(Source.of(facts.scene), facts.reading) as prepared:
        scene = prepared.scene
        ours = scene.full.read([1, 2, 3], (512, 512, 768, 768))
        bounds, (size, _) = scene.dataset.window_bounds(((512, 768), (512, 768))), scene.dataset.res
    name = {
        "wmts in degrees": f"WMTS:{server.url}/rest/WMTSCapabilities.xml,tilematrixset=degrees,zoom_level=16",
        "wmts as GDAL names it": f"WMTS:{server.url}/kvp/WMTSCapabilities.xml,tilematrixset=utm",
        "wms in degrees": f"WMS:{server.url}/wms?SERVICE=WMS&VERSION=1.3.0&LAYERS=ortho&CRS=EPSG:4326&FORMAT=image/png"
        f"&BBOX={bounds[1]},{bounds[0]},{bounds[3]},{bounds[2]}&MINRESOLUTION={size}",
    }[kind]
    with rasterio.Env(GDAL_ENABLE_WMS_CACHE="NO"), rasterio.open(name) as gdal:
        theirs = gdal.read([1, 2, 3], window=gdal.window(*bounds).round_lengths(), out_shape=ours.shape)
    assert ours.std() > 3
    assert np.abs(ours.astype(int) - theirs).mean() < 1


@pytest.mark.parametrize(
    ("rules", "options", "level"),
    [
        ({}, {}, 16),  # 1.2 m at 60 degrees north
        ({}, {"zoom": 17}, 17),
        ({"tile_px": 512}, {}, 15),
        ({"levels": [17]}, {}, 17),
        ({"levels": [15]}, {}, 15),
    ],
)
def test_the_level_suits_the_model_and_the_service(server, detector, rules, options, level):
    imagery(server.folder / "a.tif")
    server.behave(**rules)
    found = geodetect.scan(server.xyz, model=detector, aoi=areas((100, 100, 700, 400)), **options)
    assert_boxes(found, BOXES[:2], tolerance=3)
    assert all(f"#{level}/" in name for name in found["scene"])


def test_a_layers_finest_level_can_be_stated(server, detector):
    imagery(server.folder / "a.tif")
    assert len(geodetect.scan(f"{server.xyz}#maxzoom=15", model=detector, aoi=areas())) == 4
    assert len(server.requests("/15/")) == len(server.requests())


def test_sites_on_other_continents_and_across_the_antimeridian(server, detector, tmp_path):
    places = {"north": (15.2, 69.0), "south": (-58.4, -34.6), "date line": (179.9999, -16.8), "pole": (0.0, 89.0)}
    for name, (lon, lat) in list(places.items())[:3]:
        crs = f"+proj=tmerc +lon_0={lon} +lat_0={lat} +datum=WGS84"
        imagery(server.folder / f"{name}.tif", [(570, 580, 630, 620)], crs=crs, transform=north_up(1, -600, 600))
    register = sites().reindex(range(4)).assign(name=list(places))
    register[["lon", "lat"]] = list(places.values())
    result = geodetect.inventory(server.xyz, model=detector, register=register, output=tmp_path / "a.gpkg")
    assert statuses(result) == {**dict.fromkeys(places, "detected"), "pole": "not covered"}
    assert result.detections["width_m"].tolist() == pytest.approx([60] * 3, abs=3)
    assert len(server.requests()) < 3 * 50


@pytest.mark.parametrize("placeholder", [False, True])
def test_missing_tiles_and_placeholders_are_not_covered(server, detector, placeholder):
    imagery(server.folder / "a.tif", BOXES[:1])
    server.behave(placeholder=placeholder)
    register = sites(there=(170, 170), empty=(900, 800), beyond=(1600, 600), far=(9000, 0))
    result = geodetect.inventory(server.xyz, model=detector, register=register)
    assert statuses(result) == {
        "there": "detected",
        "empty": "not detected",
        "beyond": "not covered",
        "far": "not covered",
    }
    assert_boxes(result.detections, BOXES[:1], tolerance=2)
    assert result.layers["coverage"].to_crs(UTM).union_all().within(on_map(-3, -3, 1203, 1203))


@pytest.mark.parametrize("resampling", ["nearest", "bilinear"])
def test_a_wms_that_enlarges_has_not_shown_the_ground(server, detector, resampling):
    imagery(server.folder / "fine.tif", BOXES[:1])
    coarse = cv2.resize(draw_airfield(0, 1200, 2).rgb, (120, 120), interpolation=cv2.INTER_AREA)
    save(server.folder / "coarse.tif", coarse.transpose(2, 0, 1), transform=north_up(10, WEST + 5000))
    server.behave(resampling=resampling)
    register = sites(fine=(900, 800), coarse=(5600, 600))
    result = geodetect.inventory(f"{server.url}/wms", model=detector, register=register)
    assert statuses(result) == {"fine": "not detected", "coarse": "not covered"}
    with pytest.raises(SceneError, match="too coarse"):
        geodetect.scan(f"{server.url}/wms", model=detector, aoi=areas((5100, 100, 6100, 1100)))


def test_an_object_that_reaches_beyond_the_grounds_tiles_is_whole(server, detector):
    imagery(server.folder / "a.tif", [long := (250, 580, 950, 620)])
    found = geodetect.scan(server.xyz, model=detector, aoi=areas((400, 590, 800, 610)))
    assert_boxes(found, [long], tolerance=2)
    assert not found["clipped"].any()


def test_a_scan_of_areas_far_apart_fetches_only_their_ground(server, cheap_commands, capsys, tmp_path):
    far = (90_150, 150, 90_190, 190)
    imagery(server.folder / "a.tif")
    imagery(server.folder / "b.tif", [far], (90_000, 0, 90_600, 600))
    areas((100, 100, 500, 500), (90_100, 100, 90_500, 500)).to_file(aoi := tmp_path / "aoi.gpkg")
    command = ["scan", server.xyz, "--target", "tpp", "--aoi", aoi, "-o", tmp_path / "a.gpkg"]
    status, events = run(capsys, *command, "--report", tmp_path / "a.html")
    assert (status, events[-1]["area_km2"]) == (0, pytest.approx(0.32, abs=0.003))
    assert_boxes(read(tmp_path / "a.gpkg"), [BOXES[0], far], tolerance=2)
    assert read(tmp_path / "a.gpkg", "counts")["count"].tolist() == [1, 1]
    # The first tile has been fetched by then, to learn the size of tiles.
    assert texts(events, "message")[0].startswith(f"{len(server.requests()) - 1} requests to {server.host}")
    assert len(server.requests()) <= 2 * 9

    review(tmp_path / "a.gpkg", {1: "accepted", 2: "rejected"})
    assert run(capsys, *command, "--overwrite")[0] == 0
    assert read(tmp_path / "a.gpkg")["review"].tolist() == ["accepted", "rejected"]


def test_a_rerun_keeps_its_register_and_its_verdicts_as_the_register_grows(server, aircraft, tmp_path):
    imagery(server.folder / "a.tif", BOXES[:2])
    options = {"model": aircraft, "output": tmp_path / "a.gpkg"}
    geodetect.inventory(server.xyz, register=sites(one=(170, 170)), **options)
    review(tmp_path / "a.gpkg", {1: "accepted", 2: "accepted"})
    server.behave()
    again = geodetect.inventory(server.xyz, **options)
    assert (len(again.scenes.unchanged), server.requests(), statuses(again)) == (1, [], {"one": "detected"})

    grown = geodetect.inventory(server.xyz, register=sites(one=(170, 170), two=(900, 900)), **options)
    assert (len(grown.scenes.records), len(grown.derived.counted)) == (1, 2)
    assert grown.detections["review"].tolist() == ["accepted"] * 2


def test_each_date_is_fetched_for_itself_and_makes_a_history(server, detector, tmp_path):
    options = {"model": detector, "output": tmp_path / "a.gpkg", "register": sites(one=(170, 170))}
    for date, boxes in (("2020-06-01", BOXES[:1]), ("2024-06-01", [])):
        imagery(server.folder / "a.tif", boxes)
        result = geodetect.inventory(server.xyz, date=date, **options)
    assert statuses(result) == {"one": "gone"}


def test_undated_tiles_are_fetched_afresh_after_a_month(server, detector, tmp_path, monkeypatch):
    imagery(server.folder / "a.tif")
    options = {"model": detector, "aoi": areas(), "output": tmp_path / "a.gpkg"}
    geodetect.inventory(server.xyz, **options)
    imagery(server.folder / "a.tif", BOXES[:1])
    assert len(geodetect.inventory(server.xyz, **options).detections) == 4
    monkeypatch.setattr("geodetect.raster.remote.cache.FRESH_DAYS", 0)
    assert len(geodetect.inventory(server.xyz, **options).detections) == 1


def test_a_wms_address_with_a_box_needs_no_aoi(server, detector):
    imagery(server.folder / "a.tif")
    server.behave(systems=[UTM])
    bbox = ",".join(map(str, shapely.bounds(on_map(100, 100, 700, 400))))
    address = f"{server.url}/wms?REQUEST=GetMap&LAYERS=ortho&CRS={UTM}&BBOX={bbox}&WIDTH=9&HEIGHT=9&TIME=2021-07-01"
    found = geodetect.scan(address, model=detector)
    assert_boxes(found, BOXES[:2], tolerance=2)
    assert set(found["acquired"].dt.year) == {2021}


@pytest.mark.parametrize(
    ("path", "rules", "options", "error", "message"),
    [
        ("/xyz/{z}/{x}/{y}.png", {}, {"aoi": None}, UsageError, "say where to look"),
        ("/xyz/17/{x}/{y}.png", {}, {}, UsageError, "lacks one of"),
        ("/xyz/{z}/{x}/{y}.png", {}, {"zoom": 40}, UsageError, "levels 0 to 23"),
        ("/xyz/{z}/{x}/{y}.png", {}, {"zoom": 12}, SceneError, "too coarse"),
        ("/xyz/{z}/{x}/{y}.png", {}, {"when": "2020"}, UsageError, "no STAC is given"),
        ("/xyz/{z}/{x}/{y}.png", {}, {"aoi": areas((0, 0, 900_000, 900_000))}, SceneError, "the limit is 2,000,000"),
        ("/a.tif", {}, {"zoom": 17}, UsageError, "Leave it out"),
        ("/wrong/{z}/{x}/{y}.png", {}, {}, SceneError, "none of the tiles"),
        ("/xyz/{z}/{x}/{y}.png", {"broken": "xyz", "status": 200, "text": "<html>"}, {}, SceneError, "not send a tile"),
        ("/wms", {"layers": ["roads", "ortho"]}, {}, SceneError, "LAYERS=.* roads, ortho"),
        ("/wms?LAYERS=ortho&CRS=EPSG:32633", {}, {}, SceneError, "No such map"),
        ("/wmts?LAYER=roads", {}, {}, SceneError, "has no roads.* ortho"),
        ("/wmts", {}, {"aoi": areas((900_000, 0, 900_100, 100))}, SceneError, "no imagery where"),
    ],
)
def test_what_cannot_work_is_said_in_one_line(server, tmp_path, path, rules, options, error, message):
    imagery(server.folder / "a.tif")
    server.behave(**rules)
    with pytest.raises(error, match=message):
        geodetect.scan(
            server.url + path, model=ShapeDetector(), output=tmp_path / "a.gpkg", **{"aoi": areas()} | options
        )
    assert not (tmp_path / "a.gpkg").exists()
