"""What a rerun or a refresh does with each kind of edit, and what it refuses."""

import os
import shutil
from contextlib import closing
from datetime import date, datetime
from pathlib import Path

import geopandas
import openpyxl
import pandas
import pyogrio
import pytest
import rasterio.shutil
import shapely

import geodetect
from geodetect.errors import OutputError, VectorError
from geodetect.inputs.register import read_register
from geodetect.inputs.vector_files import read_layer
from tests.inputs.files import connect_like_qgis, save_areas
from tests.inventories.scenes import lon_lat, read, review, run, scene
from tests.results.gis import assert_sound, blob, columns, edit, query
from tests.scanning.shapes import UTM, ShapeDetector, assert_boxes, on_map
from tests.sources.test_gathering import item, write_json

BOXES = [(20, 20, 60, 50), (120, 20, 160, 60), (220, 20, 260, 70)]
WEAK = (20, 120, 60, 160)
ALL = on_map(0, 0, 400, 400)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.gpkg"


@pytest.fixture
def may(tmp_path):
    return scene(tmp_path / "in/2024-05-01.tif", BOXES, weak=[WEAK])


@pytest.fixture
def scan(may, out, aircraft):
    def rescan(imagery=may, output=out, **options):
        return geodetect.scan(imagery, **{"model": aircraft, "aoi": ALL, "overwrite": True} | options, output=output)

    return rescan


def counts(path):
    return read(path, "counts")["count"].tolist()


def test_refresh_follows_verdicts_moved_boxes_and_drawn_ones_with_no_imagery(scan, may, out, capsys):
    scan()
    may.unlink()
    edit(out, "ALTER TABLE candidates ADD COLUMN photo BLOB")
    edit(out, "UPDATE candidates SET review = 'Accepted', photo = x'00ff'")
    edit(out, "UPDATE detections SET review = ' Rejected' WHERE id = 1")
    edit(out, "UPDATE detections SET geom = ? WHERE id = 2", blob(on_map(100, 20, 180, 60)))
    edit(out, "INSERT INTO detections (geom) VALUES (?)", blob(on_map(300, 300, 350, 320)))
    status, events = run(capsys, "refresh", out)
    assert (status, events[-1]["detections"], events[-1]["by_date"], counts(out)) == (0, 4, {"2024-05-01": 4}, [4])
    found = read(out).set_index("id")
    assert (found.loc[4, "photo"], len(read(out, "candidates"))) == (b"\0\xff", 0)
    assert found.loc[[2, 5], "width_m"].tolist() == pytest.approx([80, 50], abs=0.05)
    assert found.loc[5, ["label", "review", "scene"]].tolist() == ["aircraft", "drawn", str(may)]
    assert found.loc[5, ["lon", "lat"]].tolist() == pytest.approx(lon_lat(325, 310))

    edit(out, "UPDATE detections SET review = NULL WHERE id = 4")
    assert geodetect.refresh(out)["candidates"][["id", "photo"]].to_numpy().tolist() == [[4, b"\0\xff"]]
    assert_sound(out)


def test_a_word_that_is_no_verdict_is_named_before_any_scanning(scan, out, aircraft):
    scan()
    edit(out, "UPDATE detections SET review = 'wrong' WHERE id = 1")
    aircraft.calls = 0
    for attempt in (scan, lambda: geodetect.refresh(out)):
        with pytest.raises(VectorError, match="'wrong' in its `review` field"):
            attempt()
    assert aircraft.calls == 0


def test_a_moved_or_relabelled_find_is_not_listed_again_beside_itself(scan, out):
    scan()
    edit(out, "UPDATE detections SET geom = ? WHERE id = 1", blob(on_map(300, 300, 380, 340)))
    edit(out, "UPDATE detections SET label = 'airliner', review = 'accepted' WHERE id = 2")
    found = scan()
    assert_boxes(found, [(300, 300, 380, 340), *BOXES[1:]])
    assert (found["label"].tolist(), counts(out)) == (["aircraft", "airliner", "aircraft"], [3])


def test_a_deleted_find_stays_deleted_and_a_copied_one_gets_its_own_id(scan, out):
    scan()
    edit(out, "DELETE FROM detections WHERE id = 1")
    copy = blob(on_map(300, 300, 340, 340))
    fields = "id, label, score, scene, acquired"
    edit(out, f"INSERT INTO detections (geom, {fields}) SELECT ?, {fields} FROM detections WHERE id = 2", copy)
    for _ in range(2):
        assert (scan()["id"].tolist(), counts(out)) == ([2, 3, 5], [3])
        review(out, {})  # rewrites the layer, and so renumbers its rows


def test_notes_outlast_a_smaller_aoi_and_a_mask_without_counting_there(may, out, aircraft):
    def inventory(**options):
        geodetect.inventory(may, model=aircraft, output=out, **{"aoi": ALL} | options)
        return query(out, "SELECT id, tail FROM detections ORDER BY id")

    geodetect.inventory(may, model=aircraft, output=out)
    edit(out, "ALTER TABLE detections ADD COLUMN tail TEXT")
    edit(out, "UPDATE detections SET tail = 'D-A' || id")
    noted = inventory()
    assert (inventory(aoi=on_map(0, 0, 100, 100)), counts(out)) == (noted, [1])
    assert (inventory(mask=on_map(0, 0, 100, 100)), counts(out)) == (noted[1:], [2])
    assert (inventory(), counts(out)) == (noted, [3])


@pytest.mark.parametrize("names", [("2024-05-01.tif", "2024-06-01.tif"), ("first.tif", "second.tif")])
def test_accepted_aircraft_do_not_count_in_other_imagery(scan, out, tmp_path, names):
    scan(scene(tmp_path / names[0], BOXES))
    edit(out, "UPDATE detections SET review = 'accepted'")
    assert (len(scan(scene(tmp_path / names[1]))), counts(out)) == (3, [0])
    assert (len(scan(tmp_path / names[0])), counts(out)) == (3, [3])


def test_a_summary_gives_aircraft_by_date(may, out, aircraft, capsys):
    geodetect.inventory([may, scene(may.with_name("2024-06-01.tif"), BOXES[:2])], model=aircraft, output=out)
    assert "Found aircraft by date: 3 (2024-05-01), 2 (2024-06-01)." in run(capsys, "refresh", out)[1][-1]["text"]


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson"])
def test_one_file_holds_one_target(scan, out, suffix):
    scan(output=(path := out.with_suffix(suffix)))
    found = geopandas.read_file(path, layer="detections").assign(review="accepted")
    found.to_file(path, layer="detections")
    with pytest.raises(OutputError, match="one file holds one target"):
        scan(output=path, model=(other := ShapeDetector(labels=("tpp",))))
    assert other.calls == 0


def test_finds_that_nobody_touched_give_way_to_another_target(scan, detector):
    scan()
    assert scan(model=detector)[["id", "label"]].to_numpy().tolist() == [[1, "thing"], [2, "thing"], [3, "thing"]]


@pytest.mark.parametrize("name", ["counts", "Coverage", "parts"])
def test_the_users_layer_of_one_of_our_names_is_refused_before_scanning(scan, out, aircraft, name):
    save_areas(out, [ALL], layer=name, what=["my survey"])
    with pytest.raises(OutputError, match=f"(?i)layer of your own called {name}"):
        scan()
    assert (aircraft.calls, read(out, name)["what"].tolist()) == (0, ["my survey"])


def test_a_field_of_the_users_keeps_a_name_that_we_come_to_need(scan, out):
    scan(aoi=None)
    edit(out, "ALTER TABLE detections ADD COLUMN Zone INTEGER DEFAULT 7")
    found = scan(aoi=geopandas.GeoDataFrame({"name": ["apron"]}, geometry=[ALL], crs=UTM))
    assert (set(found["Zone"]), set(found["gd_zone"])) == ({7}, {"apron"})


def test_notes_stay_on_their_rows_of_every_layer_through_a_move_and_a_corrected_date(tmp_path, detector):
    def inventory(folder):
        sites = pandas.DataFrame([("A", *lon_lat(30, 30)), ("B", 12, 47)], columns=["name", "lon", "lat"])
        geodetect.inventory(folder / "in", model=detector, register=sites, aoi=ALL, output=folder / "out.gpkg")
        return {name: query(folder / "out.gpkg", f"SELECT * FROM {name}") for name in layers}

    layers = ("detections", "register", "counts", "parts", "coverage", "sightings")
    scene(tmp_path / "a/in/2024-05-31.tif", BOXES, parts=[(22, 22, 28, 28)])
    before = inventory(tmp_path / "a")
    for name in layers:
        edit(tmp_path / "a/out.gpkg", f"ALTER TABLE {name} ADD COLUMN note TEXT")
        edit(tmp_path / "a/out.gpkg", f"UPDATE {name} SET note = 'row ' || fid")
    moved = (tmp_path / "a").rename(tmp_path / "b")
    (moved / "in/2024-05-31.tif").rename(moved / "in/2024-06-01.tif")
    for name, rows in inventory(moved).items():
        assert [row[-1] for row in rows] == [f"row {row[0]}" for row in before[name]]
    assert read(moved / "out.gpkg", "counts")[["count", "acquired"]].to_numpy().tolist() == [
        [3, pandas.Timestamp("2024-06-01", tz="UTC")]
    ]


def test_a_moved_project_is_not_scanned_again_and_with_a_mask_is_as_a_fresh_run(may, tmp_path, out, aircraft):
    geodetect.inventory(may.parent, model=aircraft, output=out)
    edit(out, "UPDATE detections SET review = 'rejected' WHERE id = 3")
    first = Path(shutil.copytree(may.parent, tmp_path / "first", copy_function=shutil.copy))
    (first / "link.tif").symlink_to(first / may.name)
    (first / "link.tif").rename(first / "same 2024-05-01.tif")
    assert not geodetect.inventory(first, model=aircraft, output=out).scenes.scanned
    second = first.rename(tmp_path / "second")
    (second / "same 2024-05-01.tif").unlink()
    found = geodetect.inventory(second, model=aircraft, output=out, mask=on_map(0, 0, 100, 100)).detections
    assert found[["id", "sightings", "scene"]].to_numpy().tolist() == [[n, 1, str(second / may.name)] for n in (2, 3)]
    assert found["review"].fillna("").tolist() == ["", "rejected"]


def test_a_mask_that_is_edited_while_it_is_open_is_noticed(may, tmp_path, out, aircraft):
    mask = save_areas(tmp_path / "clouds.gpkg", [on_map(0, 0, 100, 100), on_map(390, 390, 400, 400)], layer="c")
    with closing(connect_like_qgis(mask)) as qgis:
        assert len(geodetect.inventory(may, model=aircraft, mask=mask, output=out).detections) == 2
        qgis.execute("DELETE FROM c WHERE fid = 1")
        assert len(geodetect.inventory(may, model=aircraft, mask=mask, output=out).detections) == 3


def test_a_tile_that_is_replaced_under_nested_vrts_is_noticed(may, tmp_path, out, aircraft):
    rasterio.shutil.copy(may, inner := tmp_path / "inner.vrt", driver="VRT")
    (outer := tmp_path / "outer.vrt").write_text(inner.read_text().replace(f"in/{may.name}", "inner.vrt"))
    geodetect.inventory(outer, model=aircraft, output=out)
    scene(may, BOXES[:1])
    assert len(geodetect.inventory(outer, model=aircraft, output=out).detections) == 1


def test_a_judged_change_keeps_its_fields_and_id(scan, out, tmp_path):
    scan()
    scan(scene(tmp_path / "2024-06-01.tif", BOXES[1:]), output=(later := tmp_path / "later.gpkg"))
    geodetect.changes(out, later, output=(compared := tmp_path / "changes.gpkg"))
    edit(compared, "ALTER TABLE changes ADD COLUMN review TEXT")
    edit(compared, "UPDATE changes SET review = 'seen' WHERE change = 'gone'")
    scan(scene(tmp_path / "2024-06-01.tif", [*BOXES[1:], (300, 300, 340, 340)]), output=later)
    geodetect.changes(out, later, output=compared, overwrite=True)
    assert query(compared, "SELECT id, change FROM changes WHERE review = 'seen'") == [(1, "gone")]
    assert sorted(read(compared, "changes")["id"]) == [1, 2, 3, 4]
    with pytest.raises(OutputError, match="holds a comparison"):
        scan(output=compared)


@pytest.mark.parametrize("renames", range(6))
def test_killed_at_any_rename_a_shapefile_keeps_its_verdicts(scan, out, monkeypatch, renames):
    scan(output=(path := out.with_suffix(".shp")))
    geopandas.read_file(path).assign(review="rejected").to_file(path)
    left, replace = iter(range(renames)), os.replace

    def replace_or_die(*arguments):
        if next(left, None) is None:
            raise KeyboardInterrupt
        replace(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", replace_or_die)
        scan(output=path)
    assert scan(output=path)["review"].tolist() == ["rejected"] * 3
    assert geopandas.read_file(path).crs == UTM


@pytest.mark.parametrize("suffix", [".shp", ".geojson", ".fgb"])
def test_added_fields_keep_their_types_in_other_formats(scan, out, suffix):
    scan(output=(path := out.with_suffix(suffix)))
    table = geopandas.read_file(path)
    added = [
        [9007199254740993, 0, 5],
        [True, False, False],
        pandas.to_datetime(["2024-05-31"] * 3).to_numpy("datetime64[D]"),
    ]
    names = [name for name in table.columns if name not in ("geometry", "acquired")]
    values = (
        [table[name].to_numpy() for name in names] + [pandas.Series(each).to_numpy() for each in added[:2]] + added[2:]
    )
    masks = [None] * len(names) + [pandas.Series([False, True, False]).to_numpy()] * 3
    shapes, crs = shapely.to_wkb(table.geometry.to_numpy()), table.crs.to_wkt()
    path.unlink()
    pyogrio.raw.write(
        str(path), shapes, values, [*names, "big", "flag", "day"], masks, geometry_type="Polygon", crs=crs
    )
    before = read_layer(path).sort_values("lon", ignore_index=True)[["big", "flag", "day"]]
    scan(scene(out.with_name("undated.tif"), BOXES), output=path)
    pandas.testing.assert_frame_equal(
        read_layer(path).sort_values("lon", ignore_index=True)[["big", "flag", "day"]], before
    )
    day = datetime(2024, 5, 31) if suffix == ".fgb" else date(2024, 5, 31)  # FlatGeobuf has no type for a date alone
    assert (before["big"][0], before["day"][0]) == (9007199254740993, day)


@pytest.mark.parametrize(
    "save",
    [
        lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
        lambda table, path: table.assign(acquired="01/05/2024").drop(columns="WKT").to_csv(path, index=False),
    ],
)
def test_a_csv_that_was_reviewed_in_a_spreadsheet(scan, out, save):
    scan(output=(path := out.with_suffix(".csv")))
    table = pandas.read_csv(path).assign(review=["Rejected", None, None], note=[None, "1.10", None])
    save(table, path)
    scan(output=path)
    kept = pandas.read_csv(path, dtype=str)[["review", "note"]].fillna("").to_numpy().tolist()
    assert kept == [["Rejected", ""], ["", "1.10"], ["", ""]]
    assert pandas.read_csv(out.with_name("out_counts.csv"))["count"].tolist() == [2]

    table.assign(note="geprüft").to_csv(path, index=False, encoding="cp1252")
    with pytest.raises(VectorError, match="not UTF-8"):
        scan(output=path)


def test_counts_beside_a_result_go_with_its_aoi_unless_they_hold_notes(scan, out):
    scan(output=(path := out.with_suffix(".geojson")))
    table = pandas.read_csv(beside := out.with_name("out_counts.csv"))
    table.assign(note="mine").to_csv(beside, index=False)
    with pytest.raises(OutputError, match="your field `note`"):
        scan(output=path, aoi=None)
    table.to_csv(beside, index=False)
    assert "zone" not in scan(output=path, aoi=None)
    assert not beside.exists()


def test_an_output_may_not_replace_a_stac_document_or_a_rasters_prj(may, tmp_path, aircraft):
    stac = write_json(tmp_path / "item.geojson", item("a", visual={"href": f"in/{may.name}"}))
    with pytest.raises(OutputError, match="also an input"):
        geodetect.inventory(stac, model=aircraft, output=stac, overwrite=True)
    rasterio.shutil.copy(may, tmp_path / "site.bil", driver="EHdr")
    with pytest.raises(OutputError, match=r"share its \.prj with site\.bil"):
        geodetect.scan(tmp_path / "site.bil", model=aircraft, output=tmp_path / "site.shp", overwrite=True)


def test_zones_with_no_coordinates_are_listed_and_codes_stay_text(scan, out, tmp_path):
    lon, lat = lon_lat(40, 40)
    (zones := tmp_path / "zones.csv").write_text(f"name,code,lat,lon\nA,1.10,{lat},{lon}\nB,1.1,,\n")
    assert scan(aoi=zones, buffer=50)["zone"].tolist() == ["A"]
    assert query(out, "SELECT name, code, count FROM counts") == [("A", "1.10", 1), ("B", "1.1", None)]
    assert columns(out, "counts")["code"] == "TEXT"


def test_a_formatted_cell_in_the_last_row_of_a_workbook_is_no_row(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    for row in (["name", "lat", "lon"], ["North", 45, 15]):
        book.active.append(row)
    book.active["T1048576"].font = openpyxl.styles.Font(bold=True)
    book.save(tmp_path / "sites.xlsx")
    monkeypatch.setattr(openpyxl.cell.cell.Cell, "__init__", lambda *_, **__: pytest.fail("it built the sheet's cells"))
    assert read_register(tmp_path / "sites.xlsx")["name"].tolist() == ["North"]
