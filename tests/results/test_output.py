"""Formats, and what a rerun keeps."""

import json
import sqlite3
import threading
from contextlib import closing
from xml.etree import ElementTree

import geopandas
import pandas
import pyogrio
import pytest

import geodetect
from geodetect.errors import OutputError
from geodetect.results import geopackage, store
from geodetect.results.output import Output
from tests.inputs.files import connect_like_qgis, save_areas
from tests.scanning.shapes import UTM, assert_boxes, draw, in_metres, on_map, save

BOXES = [(20, 20, 60, 50), (120, 20, 160, 60), (220, 20, 260, 70)]
NEAR_MISS = (20, 120, 60, 160)
FIELDS = [
    "id",
    "label",
    "score",
    "width_m",
    "height_m",
    "lon",
    "lat",
    "clipped",
    "scene",
    "acquired",
    "model",
    "review",
    "tower",
]
SUFFIXES = [".gpkg", ".geojson", ".fgb", ".shp", ".kml", ".csv"]


@pytest.fixture
def scene(tmp_path):
    return save(tmp_path / "机场 2024-05-31.tif", draw(300, 200, BOXES, [NEAR_MISS], parts=[(22, 22, 28, 28)]))


@pytest.fixture
def rerun(scene, tmp_path, detector):
    def run(path=scene, suffix=".gpkg", **options):
        geodetect.scan(path, model=detector, output=tmp_path / f"out{suffix}", overwrite=True, **options)
        return tmp_path / f"out{suffix}"

    return run


def read(path, layer="detections"):
    encoding = "utf-8" if path.suffix == ".csv" else None  # else pyogrio takes the code page on Windows
    table = pyogrio.read_dataframe(path, layer=layer if path.suffix == ".gpkg" else None, encoding=encoding)
    return table.set_crs(4326) if path.suffix == ".csv" else table


def verdicts(path, layer="detections"):
    table = read(path, layer)
    return {round(box[0]): review for box, review in zip(in_metres(table), table["review"].fillna(""), strict=True)}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format(suffix, rerun, scene, tmp_path):
    found = read(rerun(suffix=suffix))
    assert_boxes(found, BOXES)
    assert set(FIELDS) <= set(found.columns) | {"id"}
    assert found["scene"].tolist() == [scene.name if suffix == ".kml" else str(scene)] * 3  # a KML is sent on
    assert pandas.to_datetime(found["acquired"]).tolist() == [pandas.Timestamp("2024-05-31", tz="UTC")] * 3
    assert found.crs == (4326 if suffix in (".geojson", ".kml", ".csv") else UTM)
    assert not list(tmp_path.glob(".*"))


def test_geojson_follows_rfc_7946(rerun):
    collection = json.loads(rerun(suffix=".geojson").read_text(encoding="utf-8"))
    assert "crs" not in collection
    assert all(polygon.exterior.is_ccw for polygon in geopandas.GeoDataFrame.from_features(collection).geometry)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_nothing_found_twice(suffix, rerun, tmp_path):
    for _ in range(2):
        path = rerun(save(tmp_path / "empty.tif", draw(100, 100)), suffix)
    assert path.exists()
    if suffix not in (".geojson", ".kml"):  # these store fields only with a feature
        assert set(FIELDS) <= set(read(path).columns)
        assert read(path).empty


def test_empty_layers_keep_their_types(rerun, tmp_path):
    def schema(path):
        facts = [pyogrio.read_info(path, layer=name) for name in ("detections", "candidates", "parts", "coverage")]
        return [(fact["geometry_type"], list(fact["fields"]), list(fact["ogr_types"])) for fact in facts]

    full = schema(rerun())
    assert [kind for kind, *_ in full] == ["Polygon", "Polygon", "Polygon", "MultiPolygon"]
    assert full[0][1] == FIELDS
    assert full[3][1] == ["scene", "acquired", "gsd_m", "approximate", "model", "min_score", "cloud_share"]
    path = rerun(save(tmp_path / "empty.tif", draw(100, 100)))
    assert schema(path) == full
    assert read(path, "coverage").area.item() == 100 * 100


def test_a_default_style_is_stored_once_and_the_users_is_kept(rerun):
    with closing(connect_like_qgis(rerun())) as database:
        database.execute("UPDATE layer_styles SET styleQML = '<mine/>' WHERE f_table_name = 'parts'")
        rerun()
        styles = database.execute("SELECT f_table_name, styleQML FROM layer_styles WHERE useAsDefault").fetchall()
    roots = [(name, ElementTree.fromstring(style).tag) for name, style in styles]
    assert roots == [("detections", "qgis"), ("candidates", "qgis"), ("parts", "mine"), ("coverage", "qgis")]


def test_a_rerun_keeps_the_users_work_while_the_file_is_open(rerun, tmp_path):
    aoi = save_areas(tmp_path / "aoi.gpkg", [on_map(0, 0, 300, 200)])
    path = rerun(aoi=aoi)
    save_areas(path, [on_map(0, 0, 5, 5)], layer="my notes", note=["mine"])
    drawn = geopandas.GeoDataFrame(geometry=[on_map(200, 150, 230, 180)], crs=UTM)
    pyogrio.write_dataframe(drawn, path, layer="detections", append=True)
    with closing(connect_like_qgis(path)) as qgis:
        qgis.execute("ALTER TABLE detections ADD COLUMN remark TEXT")
        qgis.execute("UPDATE detections SET review = 'rejected' WHERE height_m BETWEEN 29 AND 31")
        qgis.execute("UPDATE detections SET review = 'accepted' WHERE height_m BETWEEN 39 AND 41")
        qgis.execute("UPDATE detections SET remark = 'odd' WHERE height_m > 49")
        qgis.execute("UPDATE candidates SET review = 'accepted'")
        for _ in range(2):
            rerun(aoi=aoi)
            assert qgis.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert qgis.execute('SELECT "count" FROM counts').fetchall() == [(4,)]
            assert qgis.execute("SELECT count(DISTINCT id), count(*) FROM detections").fetchall() == [(5, 5)]
    assert read(path)["review"].fillna("").tolist() == ["rejected", "accepted", "", "drawn", "accepted"]
    assert_boxes(read(path), [*BOXES, (200, 150, 230, 180), NEAR_MISS])
    assert verdicts(path, "candidates") == {}  # the accepted near miss has joined the detections
    assert read(path)["remark"].dropna().tolist() == ["odd"]
    assert read(path, "my notes")["note"].tolist() == ["mine"]
    types = dict(zip(*map(pyogrio.read_info(path, layer="detections").get, ("fields", "ogr_types")), strict=True))
    assert (types["id"], types["tower"], types["acquired"]) == ("OFTInteger64", "OFTInteger64", "OFTDateTime")


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".fgb", ".shp"])
def test_a_reviewed_box_keeps_its_shape_even_if_it_is_not_found_again(suffix, rerun, tmp_path):
    table = read(path := rerun(suffix=suffix)).to_crs(UTM)
    table["review"] = ["accepted", "rejected", None]
    table.loc[0, "geometry"] = on_map(18, 18, 64, 52)
    table.to_crs(read(path).crs).to_file(path, layer="detections")
    assert_boxes(read(rerun(suffix=suffix)), [(18, 18, 64, 52), *BOXES[1:]])
    rerun(save(tmp_path / "later.tif", draw(300, 200)), suffix)
    assert verdicts(path) == {18: "accepted", 120: "rejected"}


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        (".csv", "00000000,,1,", "00000000,rejected,1,"),
        (
            ".kml",
            '<SimpleData name="tower">1',
            '<SimpleData name="review">rejected</SimpleData><SimpleData name="tower">1',
        ),
    ],
)
def test_verdicts_in_text_formats_are_kept(suffix, old, new, rerun):
    path = rerun(suffix=suffix)
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    assert verdicts(rerun(suffix=suffix)) == {20: "rejected", 120: "", 220: ""}
    assert b"id2" not in path.read_bytes()


def test_a_verdict_saved_during_the_write_is_not_lost(rerun, monkeypatch):
    """A save made while we write has to wait, so it lands after our changes and not under them."""
    path, derive = rerun(), store.derive

    def save_a_verdict():
        with closing(connect_like_qgis(path)) as qgis:
            qgis.execute("UPDATE candidates SET review = 'rejected' WHERE review IS NULL")

    user = threading.Thread(target=save_a_verdict)

    def derive_while_the_user_saves(result):
        user.start()
        user.join(0.3)
        return derive(result)

    connect_like_qgis(path).close()
    monkeypatch.setattr(store, "derive", derive_while_the_user_saves)
    rerun()
    user.join()
    assert verdicts(path, "candidates") == {20: "rejected"}


def test_a_locked_file_is_left_intact(rerun, monkeypatch):
    monkeypatch.setattr(geopackage, "_PATIENCE_S", 0.1)
    with closing(connect_like_qgis(path := rerun())) as qgis:
        qgis.execute("BEGIN IMMEDIATE")
        with pytest.raises(OutputError, match="locked"):
            rerun(min_score=0)
    assert len(read(path)) == 3


def test_our_stale_layers_go(rerun, tmp_path):
    rerun(aoi=save_areas(tmp_path / "aoi.gpkg", [on_map(0, 0, 300, 200)]))
    path = rerun()
    assert "counts" not in pyogrio.list_layers(path)[:, 0]
    with closing(sqlite3.connect(path)) as database:
        assert not database.execute("SELECT name FROM sqlite_master WHERE name LIKE '%counts%'").fetchall()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("content", [b"", b"not a result, but long enough to be taken for a header" * 9])
def test_overwrite_replaces_a_file_that_is_no_result(suffix, content, rerun, tmp_path):
    (tmp_path / f"out{suffix}").write_bytes(content)
    assert len(read(rerun(suffix=suffix))) == 3


@pytest.mark.parametrize("name", ["o ut.GPKG", "v1.2!.shp", "北;京.geojson", "a!b.csv"])
def test_awkward_names(name, scene, tmp_path, detector):
    (folder := tmp_path / "!données #1").mkdir()
    for _ in range(2):
        geodetect.scan(scene, model=detector, output=folder / name, overwrite=True)
    aoi = f"{folder / name}{'|layername=detections' * name.endswith('GPKG')}"
    assert_boxes(geodetect.scan(scene, model=detector, aoi=aoi, buffer=1), BOXES)


def test_the_second_of_two_runs_is_refused(rerun, tmp_path):
    with Output(tmp_path / "out.gpkg"), pytest.raises(OutputError, match="Another run"):
        rerun()
    assert rerun().exists()
