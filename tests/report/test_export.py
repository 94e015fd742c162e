"""`export` to each format, and the workbook and the KMZ as outputs of any command."""

import shutil
import zipfile
from contextlib import closing
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pandas
import pyogrio
import pytest

import geodetect
from geodetect.errors import OutputError, UsageError, VectorError
from tests.inputs.files import connect_like_qgis, save_areas
from tests.inventories.scenes import lon_lat, read, run, scene
from tests.report.pages import middle, rows
from tests.results.gis import assert_sound, edit
from tests.scanning.shapes import ShapeDetector, assert_boxes, draw, on_map, save

BOXES, NEAR_MISS = [(20, 20, 60, 50), (120, 20, 160, 60), (220, 20, 260, 70)], (20, 120, 60, 160)
KML = {"": "http://www.opengis.net/kml/2.2"}
AWKWARD = ["=1+1", "<b>]]>&\x01", "<r>x</r>", "007"]
SUFFIXES = [".gpkg", ".geojson", ".fgb", ".shp", ".kml", ".csv", ".xlsx", ".kmz", ".html"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Find 1 is rejected and the near miss accepted, with no refresh since."""
    folder = tmp_path_factory.mktemp("private")
    scene(folder / "in/a_2024-05-31.tif", BOXES, weak=[NEAR_MISS], parts=[(22, 22, 28, 28), (122, 22, 128, 28)])
    (folder / "in/broken.tif").write_bytes(b"")
    places = [lon_lat(140, 40), (10, 10), (11, 11), (None, None)]
    register = pandas.DataFrame(places, columns=["lon", "lat"]).assign(name=AWKWARD)
    options = {"aoi": save_areas(folder / "aoi.gpkg", [on_map(0, 0, 400, 400)], name=["All"]), "register": register}
    with pytest.warns(UserWarning, match="failed"):
        geodetect.inventory(folder / "in", model=ShapeDetector(), output=(path := folder / "a.gpkg"), **options)
    for field in ("code INTEGER", "visited DATE", "photo BLOB"):
        edit(path, f"ALTER TABLE detections ADD COLUMN {field}")
    edit(path, "UPDATE detections SET code = 9007199254740993, visited = '2025-01-02', photo = x'00ff' WHERE id = 2")
    edit(path, "UPDATE detections SET review = 'rejected' WHERE id = 1")
    edit(path, "UPDATE candidates SET review = 'accepted'")
    return path


@pytest.fixture
def result(original, tmp_path):
    return Path(shutil.copy(original, tmp_path / "result.gpkg"))


def contents(folder):
    for file in folder.iterdir():
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                yield from map(archive.read, archive.namelist())
        yield file.read_bytes()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_follows_the_verdicts_and_names_no_folder(suffix, original, tmp_path, capsys):
    before, out = original.read_bytes(), tmp_path / f"out{suffix}"
    for _ in range(2):
        status, events = run(capsys, "export", original, "-o", out, "--overwrite")
        assert (status, events[-1]["detections"], events[-1]["detected"]) == (0, 3, 1)
    assert original.read_bytes() == before
    assert not any(b"private" in content for content in contents(tmp_path))
    if suffix == ".html":
        found = pandas.DataFrame(rows(out, "finds"))
    elif suffix == ".xlsx":
        found = pandas.read_excel(out)
    else:
        found = pyogrio.read_dataframe(out, layer=0)
    assert found["scene"].tolist() == ["a_2024-05-31.tif"] * 3
    assert sorted(found["height (m)" if suffix == ".html" else "height_m"].astype(float).round()) == [40, 40, 50]
    assert (tmp_path / "out_register.csv").exists() == (suffix in SUFFIXES[1:6])


def test_the_workbook_has_the_totals_and_types_of_the_geopackage(result, tmp_path):
    geodetect.export(result, out := tmp_path / "a.xlsx")
    layers, book = geodetect.refresh(result), openpyxl.load_workbook(out)
    sheets = {
        sheet.title: [dict(zip(next(sheet.values), row, strict=True)) for row in list(sheet.values)[1:]]
        for sheet in book
    }
    assert [row["id"] for row in sheets["detections"]] == layers["detections"].query("review != 'rejected'")[
        "id"
    ].tolist()
    assert [row["count"] for row in sheets["counts"]] == layers["counts"]["count"].tolist() == [3]
    assert [row["gd_status"] for row in sheets["register"]] == layers["register"]["gd_status"].tolist()
    assert [len(sheets[name]) for name in ("candidates", "parts", "coverage", "failed scenes")] == [0, 1, 1, 1]
    expected = {"acquired": datetime(2024, 5, 31), "visited": datetime(2025, 1, 2), "code": "9007199254740993"}
    assert sheets["detections"][0].items() >= (expected | {"clipped": False, "score": 0.9, "review": None}).items()
    assert [row["name"].replace("_x0001_", "\x01") for row in sheets["register"]] == AWKWARD
    assert "f" not in {cell.data_type for sheet in book for row in sheet for cell in row}
    assert book["summary"]["A2"].value == "3 “thing” objects were found."


def test_the_kmz_has_named_styled_and_dated_placemarks_with_pictures(result, tmp_path):
    geodetect.export(result, out := tmp_path / "a.kmz")
    with zipfile.ZipFile(out) as archive:
        document, files = ElementTree.fromstring(archive.read(archive.namelist()[0]))[0], archive.namelist()
    folders = {
        each.findtext("name", None, KML): each.findall("Placemark", KML) for each in document.findall("Folder", KML)
    }
    names = {name: [each.findtext("name", None, KML) for each in own] for name, own in folders.items()}
    assert sorted(names["detections"]) == ["thing 2, =1+1", "thing 3", "thing 4"]
    assert (names["counts"], sorted(names["register"])) == (
        ["All: 3"],
        sorted(name.replace("\x01", "\ufffd") for name in AWKWARD),
    )
    styles = {f"#{each.get('id')}" for each in document.findall("StyleMap", KML)}
    for placemark in (*folders["detections"], folders["register"][0]):
        assert placemark.findtext("styleUrl", None, KML) in styles
        assert placemark.findtext("TimeStamp/when", None, KML) == "2024-05-31T00:00:00Z"
        assert placemark.findtext("description", None, KML).split('"')[1] in files
    assert "&lt;b&gt;]]&gt;" in folders["register"][1].findtext("description", None, KML)
    assert {each.text for each in document.iter(f"{{{KML['']}}}href")} <= set(files)
    assert_boxes(read(out), [*BOXES[1:], NEAR_MISS], tolerance=0.05)


def test_an_exported_geopackage_is_a_result_that_can_be_worked_in(result, tmp_path):
    geodetect.export(result, out := tmp_path / "sent.gpkg")
    assert_sound(out)
    edit(out, "UPDATE detections SET review = 'rejected' WHERE id = 3")
    with pytest.raises(OutputError, match="may hold work"):
        geodetect.export(result, out, overwrite=True)
    layers = geodetect.refresh(out)
    assert (layers["counts"]["count"].item(), layers["detections"]["code"][0]) == (2, 9007199254740993)


def test_verdicts_that_qgis_has_saved_to_its_log_are_exported(result, tmp_path):
    with closing(connect_like_qgis(result)) as qgis:
        qgis.execute("UPDATE detections SET review = 'rejected'")
        assert geodetect.export(result, tmp_path / "a.csv")["detections"]["id"].tolist() == [4]


@pytest.mark.parametrize(("column", "named"), [("review", "verdicts"), ("remark", "a field `remark`")])
def test_work_in_an_earlier_export_is_not_replaced(column, named, result, tmp_path):
    geodetect.export(result, out := tmp_path / "a.csv")
    pandas.read_csv(out).assign(**{column: "rejected"}).to_csv(out, index=False)
    with pytest.raises(OutputError, match=f"has {named} that the result lacks"):
        geodetect.export(result, out, overwrite=True)


def test_a_workbook_that_was_saved_since_is_not_replaced(tmp_path, detector):
    imagery, out = scene(tmp_path / "a.tif", BOXES), tmp_path / "a.xlsx"
    geodetect.scan(imagery, model=detector, output=out)
    openpyxl.load_workbook(out).save(out)
    calls = detector.calls
    with pytest.raises(OutputError, match="last saved by another program"):
        geodetect.scan(imagery, model=detector, output=out, overwrite=True)
    assert detector.calls == calls


@pytest.mark.parametrize("suffix", [".xlsx", ".kmz", ".html", ".kml"])
@pytest.mark.parametrize("boxes", [BOXES, []])
def test_scan_inventory_and_changes_take_the_same_suffixes(suffix, boxes, tmp_path, detector):
    imagery = scene(tmp_path / "private/a.tif", boxes)
    geodetect.scan(imagery, model=detector, output=(result := tmp_path / "private/a.gpkg"))
    (sent := tmp_path / "sent").mkdir()
    assert len(geodetect.scan(imagery, model=detector, output=sent / f"scan{suffix}")) == len(boxes)
    geodetect.inventory(imagery, model=detector, output=sent / f"inventory{suffix}")
    geodetect.changes(result, result, output=sent / f"changes{suffix}")
    assert len(list(sent.iterdir())) == 3
    assert not any(b"private" in content for content in contents(sent))
    for file in sent.iterdir() if boxes else ():
        assert len(rows(file, "finds") if suffix == ".html" else pyogrio.read_dataframe(file, layer=0)) == 3


def test_an_array_has_pictures(tmp_path, detector):
    geodetect.scan(draw(400, 400, BOXES).transpose(1, 2, 0), model=detector, gsd=1, output=tmp_path / "a.html")
    assert middle(rows(tmp_path / "a.html", "finds")[0]["picture"]) > 200


def test_what_cannot_be_exported_is_refused(result, tmp_path, detector):
    geodetect.scan(save(tmp_path / "a.tif", draw(99, 99), crs=None), model=detector, gsd=1, output=tmp_path / "b.gpkg")
    (tmp_path / "there.html").write_text("mine")
    for source, name, error, cause in (
        (result, "a.pdf", UsageError, r"Use .gpkg, .* .xlsx, .kmz, .html"),
        (result, result.name, OutputError, "also an input"),
        (result, "there.html", OutputError, "exists"),
        (tmp_path / "a.tif", "a.html", VectorError, "Give a GeoPackage"),
        (tmp_path / "b.gpkg", "a.kmz", OutputError, "has no CRS"),
    ):
        with pytest.raises(error, match=cause):
            geodetect.export(source, tmp_path / name)
    with pytest.raises(OutputError, match="may hold work"):
        geodetect.export(result, tmp_path / "b.gpkg", overwrite=True)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("name", ["scan", "inventory", "changes"])
def test_files_of_format_1_are_exported(name, tmp_path):
    stored = Path(shutil.copy(Path(__file__).parents[1] / f"released/format1/{name}.gpkg", tmp_path))
    for suffix in (".html", ".xlsx", ".kmz"):
        layers = geodetect.export(stored, tmp_path / f"a{suffix}")
    assert len(rows(tmp_path / "a.html", "finds")) == len(next(iter(layers.values()))) > 0
