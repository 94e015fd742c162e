"""What the report says and shows. `test_browser.py` has how it behaves."""

import shutil

import cv2
import geopandas
import numpy as np
import pytest
import rasterio

import geodetect
from geodetect import scan
from geodetect.errors import OutputError, UsageError
from geodetect.report import page
from geodetect.results.folders import text_without_folders
from tests.inputs.files import save_areas
from tests.inventories.scenes import review, scene
from tests.report.pages import decoded, map_data, middle, rows, section, words
from tests.results.gis import edit
from tests.results.test_register import write_register
from tests.scanning.shapes import UTM, ShapeDetector, draw, north_up, on_map, save

BOXES = [(20, 50, 29, 90), (100, 50, 200, 90), (250, 50, 280, 90)]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "report.html"


def test_it_opens_with_the_answer_and_explains_each_status(tmp_path, out):
    scene(tmp_path / "in/2023-05-01.tif", BOXES[:2])
    scene(tmp_path / "in/2024-05-01.tif", BOXES)
    (tmp_path / "in/broken.tif").write_bytes(b"")
    register = write_register(tmp_path / "sites.csv", Drax=(150, 70), Abroad=(50_000, 0), Lost=None)
    scores = {"tpp": {"truths": 40, "precision": 0.72, "recall": 0.63}}
    model = ShapeDetector(labels=("tpp",), scores=scores, terms="Research only.")
    with pytest.warns(UserWarning, match="failed"):
        geodetect.inventory(tmp_path / "in", model=model, register=register, output=tmp_path / "a.gpkg")
    geodetect.export(tmp_path / "a.gpkg", out)  # with no model to ask

    for sentence in (
        "Power plants 3 power plants were found.",
        "0.16 km² were searched, in imagery from 1 May 2023 to 1 May 2024 (2 scenes).",
        "Of 3 known sites, clear imagery shows 1: 1 detected. Nothing is known of the other 2. 2 finds match no",
        "1 scene could not be scanned",
        "72% of its finds were right, and it found 63% of the power plants",
    ):
        assert sentence in words(out)
    assert "not covered (1) No clear imagery shows the place" in words(out, "register")
    assert "Research only." in words(out, "model")
    assert [(row["width (m)"], row["site"]) for row in rows(out, "finds")] == [("9", ""), ("30", ""), ("100", "Drax")]
    assert [(row["date"], row["count"]) for row in rows(out, "dates")] == [("2023-05-01", "2"), ("2024-05-01", "3")]
    assert rows(out, "failures")[0]["cause"].startswith("broken.tif cannot be opened")
    assert tmp_path.name not in out.read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("/home/me/My Scans (old)/a.tif is cut (/mnt/x y/b.tif: no).", "a.tif is cut (b.tif: no)."),
        (r"C:\Users\O'Brien\a.vrt (in '\\nas\share\b.tif')", "a.vrt (in 'b.tif')"),
        ("/vsizip//data/order.zip/a.tif is cut", "a.tif is cut"),
        ("https://example.org/a/b.tif is gone", "https://example.org/a/b.tif is gone"),
    ],
)
def test_a_message_loses_its_folders(text, sent):
    assert text_without_folders(text) == sent


def test_aircraft_of_several_dates_are_charted_and_never_summed(tmp_path, out, aircraft):
    scenes = [scene(tmp_path / "2024-05-01.tif", BOXES), scene(tmp_path / "2024-06-01.tif", BOXES, (0, 0, 80, 400))]
    aoi = save_areas(tmp_path / "aoi.gpkg", [on_map(0, 0, 80, 400), on_map(80, 0, 400, 400)], name=["West", "East"])
    geodetect.inventory(scenes, model=aircraft, aoi=aoi, output=out)
    assert (
        "1 aircraft was found on 1 June 2024, the latest of 2 dates, which shows 20% of the ground. "
        "Before that: 3 on 1 May 2024." in words(out)
    )
    assert "East 2024-05-01: 2 2 2024-05-01 2024-06-01: not seen \N{EN DASH}" in words(out, "dates")
    assert section(out, "dates").count('class="partial"') == 1
    assert map_data(out)["marks"]["finds"]["isPast"] == [0, 1, 0, 0]  # June's imagery lies over one of May's


def test_a_picture_has_the_scenes_own_pixels(tmp_path, out, detector):
    scan(scene(tmp_path / "a.tif", [(300, 400, 700, 600)], (0, 0, 1000, 1000)), model=detector, output=out)
    picture = rows(out, "finds")[0]["picture"]
    assert picture.shape == (680, 680)
    down, across = np.nonzero(picture > 160)
    assert (across.min(), down.min(), across.max(), down.max()) == pytest.approx((140, 240, 540, 440), abs=3)
    assert "680 m across, at 1 m a pixel" in section(out, "finds")


def test_every_covered_site_has_a_picture_and_one_that_is_gone_has_two(tmp_path, out, detector):
    for day, boxes in (("2020-01-01", [(200, 200, 400, 400)]), ("2024-01-01", [])):
        scene(tmp_path / f"in/{day}.tif", boxes, (0, 0, 2000, 600))
    register = write_register(tmp_path / "sites.csv", Far=(90_000, 0), Empty=(1600, 300), Razed=(300, 300))
    geodetect.inventory(tmp_path / "in", model=detector, register=register, output=out)
    razed, empty, far = rows(out, "register")
    assert [row["status"] for row in (razed, empty, far)] == ["gone", "not detected", "not covered"]
    assert razed["when last seen"][250, 250] > 200 > 120 > razed["latest imagery"][250, 250]
    assert empty["latest imagery"].shape == pytest.approx((600, 600), abs=3)
    assert (empty["when last seen"], far["latest imagery"]) == ("", "")


def test_a_register_with_nothing_detected_and_imagery_with_no_date(tmp_path, out, detector):
    register = write_register(tmp_path / "sites.csv", Empty=(200, 200))
    for name in ("2024-01-01", "undated"):
        options = {"register": register, "output": tmp_path / f"{name}.gpkg", "report": out, "overwrite": True}
        geodetect.inventory(scene(tmp_path / f"{name}.tif"), model=detector, **options)
        assert rows(out, "register")[0]["picture"].shape == (400, 400)


def test_pictures_that_have_no_room_are_named(tmp_path, out, detector, monkeypatch):
    monkeypatch.setattr(page, "_MOST_PICTURE_BYTES", 200_000)
    boxes = [(x, y, x + 5, y + 5) for x in range(2, 400, 20) for y in range(2, 400, 20)]
    scan(scene(tmp_path / "a.tif", boxes), model=detector, output=out)
    is_left_out = [isinstance(row["picture"], str) for row in rows(out, "finds")]
    shown = is_left_out.index(True)
    assert all(is_left_out[shown:]) and shown > 20
    assert f"only the first {shown} rows have pictures. Those of the other {400 - shown} are left out" in words(
        out, "finds"
    )


@pytest.mark.parametrize(
    ("crs", "west", "north"),
    [(UTM, 500_000, 6_650_000), ("EPSG:32760", 819_600, 8_140_000), ("EPSG:3031", 300_000, 100), (None, 0, 0)],
    ids=["utm", "antimeridian", "pole", "no crs"],
)
def test_on_the_map_a_find_lies_on_its_imagery_and_cloud_is_drawn(crs, west, north, tmp_path, out, detector):
    transform = north_up(1, west, north) if crs else rasterio.Affine.identity()
    imagery = save(tmp_path / "a.tif", draw(400, 400, [(300, 40, 340, 80)]), crs=crs, transform=transform)
    cloud = geopandas.GeoSeries.from_xy(*zip(transform @ (100, 300), strict=True), crs=crs).buffer(50)
    scan(imagery, model=detector, mask=cloud, gsd=None if crs else 1, output=out)
    data = map_data(out)
    ((image,),), marks = [each["images"] for each in data["scenes"]], data["marks"]["finds"]
    (left, bottom, right, top), pixels = image["box"], decoded(image["source"])
    across, down = (marks["x"][0] - left) / (right - left), (top - marks["y"][0]) / (top - bottom)
    assert pixels[int(down * len(pixels)), int(across * pixels.shape[1])] > 200
    assert marks["width"][0] / (right - left) == pytest.approx(0.1, abs=0.02)
    assert crs == "EPSG:3031" or (across, down) == pytest.approx((0.8, 0.15), abs=0.02)
    assert [len(data["scenes"][0][name]) for name in ("seen", "hidden")] == [1, 1]
    assert (data["world"] is None) == (crs is None)


def test_the_map_shows_no_imagery_that_was_not_scanned(tmp_path, out, detector):
    scan(scene(tmp_path / "a.tif"), model=detector, aoi=on_map(0, 0, 200, 200).centroid.buffer(100), output=out)
    opacity = decoded(map_data(out)["scenes"][0]["images"][0]["source"], cv2.IMREAD_UNCHANGED)[..., 3]
    assert (opacity[3, 3], middle(opacity), len(opacity)) == (0, 255, pytest.approx(200, abs=3))
    assert "No “thing” objects were found." in words(out)


@pytest.fixture
def compared(tmp_path, out, detector):
    def compare(before, after, **options):
        for name, scenes in (("before", before), ("after", after)):
            geodetect.inventory(scenes, model=detector, output=tmp_path / f"{name}.gpkg", **options)
        geodetect.changes(tmp_path / "before.gpkg", tmp_path / "after.gpkg", output=tmp_path / "c.gpkg", report=out)
        return rows(out, "finds")

    return compare


def test_changes_show_both_dates_and_warn_of_a_reverse_order(tmp_path, out, compared):
    gone, same = compared(scene(tmp_path / "2024-05-01.tif", BOXES[1:]), scene(tmp_path / "2020-05-01.tif", BOXES[2:]))
    assert (gone["change"], same["change"]) == ("gone", "unchanged")
    assert middle(gone["before"]) > 200 > middle(gone["after"])
    assert "0 “thing” objects appeared, 1 is gone and 1 is unchanged." in words(out)
    assert "Before: 0.16 km² were searched, in imagery of 1 May 2024 (1 scene)." in words(out)
    assert "reverse order" in words(out)

    edit(tmp_path / "c.gpkg", "UPDATE changes SET change = 'uncertain' WHERE change = 'gone'")
    geodetect.export(tmp_path / "c.gpkg", out, overwrite=True)
    assert "0 are gone" in words(out)
    assert middle(rows(out, "finds")[0]["before"]) > 200


def test_a_file_that_was_replaced_or_removed_gives_no_picture(tmp_path, out, detector):
    for name, boxes in (("before", BOXES[1:2]), ("after", [])):
        scan(scene(tmp_path / "latest.tif", boxes), model=detector, output=tmp_path / f"{name}.gpkg")
    geodetect.changes(tmp_path / "before.gpkg", tmp_path / "after.gpkg", output=out)
    (gone,) = rows(out, "finds")
    assert (gone["before"], middle(gone["after"]) < 120) == ("no picture", True)
    assert "no pictures from latest.tif: the source no longer holds the imagery" in words(out, "overview")

    (tmp_path / "latest.tif").unlink()
    geodetect.export(tmp_path / "before.gpkg", out, overwrite=True)
    assert "no pictures from latest.tif: the source cannot be read now" in words(out, "overview")


def test_a_project_that_was_moved_keeps_its_pictures(tmp_path, out, detector):
    scan(scene(tmp_path / "old/imagery/a.tif", BOXES[1:2]), model=detector, output=tmp_path / "old/a.gpkg")
    shutil.move(tmp_path / "old", tmp_path / "new")
    geodetect.export(tmp_path / "new/a.gpkg", out)
    assert middle(rows(out, "finds")[0]["picture"]) > 200


def test_a_picture_at_the_edge_of_a_tile_is_filled_from_the_next(tmp_path, compared):
    box, extents = (160, 150, 260, 250), [(0, 0, 220, 400), (200, 0, 400, 400)]
    tiles = [
        [scene(tmp_path / f"{number}_{day}.tif", boxes, extent) for number, extent in enumerate(extents)]
        for day, boxes in (("2020-01-01", [box]), ("2024-01-01", []))
    ]
    (gone,) = compared(*tiles)
    inside = np.s_[45:125, 45:125]
    assert gone["before"][inside].min() > 200
    assert 50 < gone["after"][inside].min() < gone["after"][inside].max() < 120


def test_changes_show_the_scenes_as_their_scans_read_them(tmp_path, compared):
    pixels = [draw(400, 400, boxes)[0] for boxes in (BOXES[1:2], [])]
    scenes = [
        save(tmp_path / f"{number}.tif", np.stack([own // 9, own]), crs=None) for number, own in enumerate(pixels)
    ]
    (gone,) = compared(*scenes, crs=32633, bands=2)
    assert middle(gone["before"]) > 200 > middle(gone["after"]) > 60


def test_it_follows_the_verdicts_with_no_rerun(tmp_path, out, detector):
    scan(scene(tmp_path / "a.tif", BOXES[:2], weak=BOXES[2:]), model=detector, output=tmp_path / "a.gpkg")
    edit(tmp_path / "a.gpkg", "UPDATE detections SET review = 'Rejected' WHERE id = 1")
    review(tmp_path / "a.gpkg", {3: "accepted"}, "candidates")
    geodetect.export(tmp_path / "a.gpkg", out)
    assert [(row["id"], row["status"]) for row in rows(out, "finds")] == [("2", "confident"), ("3", "accepted")]
    assert "A person has accepted 1 and rejected 1. What was rejected counts nowhere. 1 find is not" in words(out)
    assert "It is not known how often." in words(out)


def test_a_report_that_cannot_be_written_is_refused_before_scanning(tmp_path, detector):
    imagery, mine = scene(tmp_path / "a.tif"), tmp_path / "mine.html"
    mine.write_text("my own page")
    for place, error in ((mine, OutputError), (tmp_path / "no/a.html", OutputError), (imagery, UsageError)):
        with pytest.raises(error):
            scan(imagery, model=detector, report=place)
    assert detector.calls == 0
    for _ in range(2):
        geodetect.inventory(imagery, model=detector, output=tmp_path / "a.gpkg", report=tmp_path / "a.html")
    with pytest.raises(OutputError, match="exists"):
        geodetect.inventory(imagery, model=detector, output=tmp_path / "a.gpkg", report=mine)
