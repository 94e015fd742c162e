"""An inventory carries on past bad scenes, and from one run to the next."""

import shutil

import geopandas
import pyogrio
import pytest
import shapely

import geodetect
from geodetect.errors import OutputError, SceneError, VectorError
from geodetect.scanning.progress import Progress
from tests.inventories.scenes import read, review, run, scene, texts
from tests.scanning.shapes import UTM, ShapeDetector, assert_boxes, in_metres, on_map

A, B, C = (50, 50, 90, 90), (550, 50, 590, 90), (1050, 50, 1090, 90)


@pytest.fixture
def folder(tmp_path):
    scene(tmp_path / "in/m.tif", [A])
    scene(tmp_path / "in/n.tif", [B], (500, 0, 900, 400))
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.gpkg"


def ids_by_left(path):
    found = read(path)
    return dict(zip(in_metres(found)[:, 0].round(), found["id"], strict=True))


def test_bad_scenes_are_named_and_the_others_finish(folder, out, cheap_commands, capsys):
    (folder / "broken.tif").write_bytes(b"II*\0 and no more")
    (folder / "short.tif").write_bytes((folder / "m.tif").read_bytes()[:100_000])
    scene(folder / "unplaced.tif", crs=None)
    status, events = run(capsys, "inventory", folder, folder / "absent.tif", "--target", "tpp", "-o", out)
    assert status == 1
    errors = sorted(texts(events, "error"))
    names = ["absent.tif", "broken.tif", "short.tif", "unplaced.tif"]
    assert [error.split()[0] for error in errors] == [str(folder / name) for name in names]
    assert events[-1] | {"event": "summary", "detections": 2, "scanned": 2, "failed": 4} == events[-1]
    assert_boxes(read(out), [A, B])
    assert read(out, "inventory_scenes")["error"].dropna().tolist() == errors

    for name in names[1:]:
        (folder / name).unlink()
    status, events = run(capsys, "inventory", folder, "--target", "tpp", "-o", out)
    assert (status, events[-1]["scanned"], events[-1]["unchanged"]) == (0, 0, 2)
    assert sorted(path.name for path in out.parent.iterdir()) == ["in", "out.gpkg"]


def test_a_fault_in_one_scene_spares_the_others(folder, detector, monkeypatch):
    scene(folder / "odd.tif", extent=(0, 0, 77, 77))
    detect = detector.detect_one
    monkeypatch.setattr(detector, "detect_one", lambda window: 1 / (len(window.rgb) - 77) and detect(window))
    with pytest.warns(UserWarning, match="failed: 1"):
        result = geodetect.inventory(folder, model=detector)
    assert "ZeroDivisionError" in result.failures[str(folder / "odd.tif")]
    assert_boxes(result.detections, [A, B])


def test_with_no_good_scene_nothing_is_written(tmp_path, out, detector):
    with pytest.raises(SceneError, match="No scene could be scanned"):
        geodetect.inventory(tmp_path / "absent.tif", model=detector, output=out)
    assert not list(tmp_path.iterdir())


def test_nothing_found_is_an_empty_layer_with_its_fields(tmp_path, out, detector):
    geodetect.inventory(scene(tmp_path / "bare.tif"), model=detector, output=out, report=tmp_path / "report.html")
    facts = pyogrio.read_info(out, layer="detections")
    assert (facts["features"], facts["geometry_type"]) == (0, "Polygon")
    kinds = dict(zip(facts["fields"], facts["dtypes"], strict=True))
    assert (kinds["id"], kinds["sightings"], kinds["tower"], kinds["unregistered"]) == ("int64",) * 3 + ("bool",)


def test_a_rerun_scans_only_what_is_new_or_changed_and_keeps_ids_and_verdicts(folder, out, detector):
    geodetect.inventory(folder, model=detector, output=out)
    first = ids_by_left(out)
    review(out, {first[50]: "rejected", first[550]: "accepted"})
    scene(folder / "a.tif", [C], (1000, 0, 1400, 400))
    scene(folder / "n.tif", [(510, 10, 540, 40), B], (500, 0, 900, 400))
    detector.calls = 0
    scenes = geodetect.inventory(folder, model=detector, output=out).scenes
    assert (detector.calls, [record.scene for record in scenes.unchanged]) == (2, [str(folder / "m.tif")])
    assert ids_by_left(out) == first | {1050: 3, 510: 4}
    assert read(out)["review"].fillna("").tolist() == ["rejected", "accepted", "", ""]


def test_another_option_or_model_scans_afresh_and_keeps_ids(folder, out, detector):
    geodetect.inventory(folder, model=detector, output=out)
    assert len(geodetect.inventory(folder, model=detector, output=out, min_score=0.95).scenes.scanned) == 2
    assert read(out, "candidates")["id"].tolist() == [1, 2]
    assert len(geodetect.inventory(folder, model=ShapeDetector(digest="1" * 64), output=out).scenes.scanned) == 2
    assert ids_by_left(out) == {50: 1, 550: 2}


def test_a_verdict_stays_with_its_own_date(tmp_path, out, aircraft):
    scene(tmp_path / "in/2024-05-01.tif", [A])
    geodetect.inventory(tmp_path / "in", model=aircraft, output=out)
    review(out, {1: "rejected"})
    scene(tmp_path / "in/2023-05-01.tif", [A])
    scene(tmp_path / "in/2025-05-01.tif", [A])
    for _ in range(2):
        found = geodetect.inventory(tmp_path / "in", model=aircraft, output=out).detections
        assert [(row.id, row.acquired.year) for row in found.itertuples() if row.review == "rejected"] == [(1, 2024)]
        review(out, {3: "accepted"})
    assert found.loc[found["review"] == "accepted", "acquired"].dt.year.tolist() == [2025]


def test_ids_and_drawn_features_outlast_a_change_of_crs(folder, out, detector):
    geodetect.inventory(folder, model=detector, output=out)
    drawn = geopandas.GeoDataFrame({"label": ["thing"], "review": ["drawn"]}, geometry=[on_map(200, 200, 240, 240)])
    pyogrio.write_dataframe(drawn.set_crs(UTM), out, layer="detections", append=True)
    scene(folder / "far.tif", [A], crs="EPSG:32634")
    geodetect.inventory(folder, model=detector, output=out)
    ids = ids_by_left(out)
    assert (read(out).crs, ids[50], ids[550], ids[200]) == ("EPSG:4326", 1, 2, 3)
    geodetect.inventory(folder, model=detector, output=out)
    assert ids_by_left(out) == ids


def test_scenes_not_named_again_stay_until_overwrite_and_their_ids_are_never_reused(folder, out, detector):
    geodetect.inventory(folder, model=detector, output=out)
    (folder / "n.tif").unlink()
    assert_boxes(geodetect.inventory(folder, model=detector, output=out).detections, [A, B])
    assert_boxes(geodetect.inventory(folder, model=detector, output=out, overwrite=True).detections, [A])
    scene(folder / "o.tif", [C], (1000, 0, 1400, 400))
    geodetect.inventory(folder, model=detector, output=out)
    assert ids_by_left(out) == {50: 1, 1050: 3}


def test_a_scene_that_cannot_be_read_today_keeps_its_finds(folder, out, detector):
    geodetect.inventory(folder, model=detector, output=out)
    (folder / "n.tif").write_bytes(b"")
    with pytest.warns(UserWarning, match="failed"):
        assert_boxes(geodetect.inventory(folder, model=detector, output=out).detections, [A, B])


def test_a_moved_folder_counts_once(folder, out, detector):
    geodetect.inventory(folder, model=detector, output=out)
    found = geodetect.inventory(shutil.move(folder, folder.with_name("moved")), model=detector, output=out).detections
    assert (found["id"].tolist(), found["sightings"].tolist()) == ([1, 2], [1, 1])


def test_an_interrupted_run_goes_on(folder, out, detector):
    class Interrupt(Progress):
        def advance(self, stage, done, total):
            if done:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        geodetect.inventory(folder, model=detector, output=out, progress=Interrupt())
    assert not out.exists()
    result = geodetect.inventory(folder, model=detector, output=out)
    assert result.scenes.unchanged
    assert_boxes(result.detections, [A, B])


def test_only_its_own_inventory_of_that_target_is_updated(folder, out, detector, aircraft):
    geodetect.scan(folder / "m.tif", model=detector, output=out)
    with pytest.raises(OutputError, match="exists"):
        geodetect.inventory(folder, model=detector, output=out)
    geodetect.inventory(folder, model=detector, output=out, overwrite=True)
    with pytest.raises(OutputError, match="inventory of thing, not of aircraft"):
        geodetect.inventory(folder, model=aircraft, output=out)
    assert aircraft.calls == 0


def test_counts_stand_for_each_date_and_cloud_is_no_zero(tmp_path, out, detector):
    zones = geopandas.GeoDataFrame(
        {"name": ["yard", "field", "far"]},
        geometry=[on_map(10, 10, 190, 190), on_map(210, 10, 390, 190), on_map(9000, 0, 9100, 100)],
        crs=UTM,
    )
    zones.to_crs(4326).to_file(tmp_path / "zones.geojson")
    scene(tmp_path / "2023-05-01.tif", [A])
    scene(tmp_path / "2024-05-01.tif", [A, (120, 120, 150, 150)], (0, 0, 200, 400))
    scene(tmp_path / "elsewhere.tif", extent=(5000, 0, 5100, 100))
    result = geodetect.inventory(tmp_path / "*.tif", model=detector, output=out, aoi=tmp_path / "zones.geojson")
    counts = read(out, "counts").assign(year=lambda table: table["acquired"].dt.year)
    rows = counts[["name", "year", "count", "covered"]].fillna(-1).to_numpy().tolist()
    assert rows == [["yard", 2023, 1, 1], ["yard", 2024, 2, 1], ["field", 2023, 0, 1], ["far", -1, -1, 0]]
    assert not result.failures


def test_an_area_that_misses_every_scene_is_an_error(folder, tmp_path, detector):
    geopandas.GeoSeries([shapely.box(1, 1, 2, 2)], crs=4326).to_file(tmp_path / "zone.geojson")
    with pytest.raises(VectorError, match="misses every scene"):
        geodetect.inventory(folder, model=detector, aoi=tmp_path / "zone.geojson")
