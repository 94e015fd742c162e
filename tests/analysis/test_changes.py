"""Only a change on the ground passes for one."""

import geopandas
import numpy as np
import pytest

import geodetect
from examples.draw_scenes import true_boxes, write_geotiff
from examples.drawing import draw_airfield, draw_plants
from geodetect.errors import OutputError, VectorError
from tests.inventories.scenes import cut, read, review, run, scene
from tests.scanning.shapes import UTM, ShapeDetector, draw, in_metres, on_map, save

STAYS, GOES, COMES, FADES, CLOUDED = ((x, 50, x + 40, 90) for x in range(20, 360, 70))
OFF_SCENE = (50, 320, 90, 360)


@pytest.fixture
def scanned(tmp_path, detector):
    def scan(imagery, target=None, **options):
        out = tmp_path / f"{imagery.stem}.gpkg"
        geodetect.scan(imagery, target, output=out, **({} if target else {"model": detector}) | options)
        return out

    return scan


def by_left(changes):
    return dict(zip(in_metres(changes)[:, 0].round(-1), changes["change"], strict=True))


def test_each_kind_of_change(tmp_path, scanned, capsys):
    geopandas.GeoSeries([on_map(290, 30, 330, 110)], crs=UTM).to_file(tmp_path / "cloud.geojson")
    before = scanned(scene(tmp_path / "2023-05-01.tif", [STAYS, GOES, FADES, CLOUDED, OFF_SCENE]))
    later = scene(tmp_path / "2024-05-01.tif", [STAYS, COMES], (0, 0, 400, 300), weak=[FADES])
    after = scanned(later, mask=tmp_path / "cloud.geojson")
    status, events = run(capsys, "changes", before, after, "-o", tmp_path / "out.gpkg")
    changes = read(tmp_path / "out.gpkg", "changes")
    expected = {20: "unchanged", 90: "gone", 160: "appeared", 230: "uncertain", 300: "not covered", 50: "not covered"}
    assert (status, by_left(changes), changes.crs) == (0, expected, UTM)
    assert [events[-1][name] for name in ("appeared", "gone", "not_covered")] == [1, 1, 2]
    unchanged = changes[changes["change"] == "unchanged"].iloc[0]
    assert (unchanged["acquired_before"].year, unchanged["acquired_after"].year) == (2023, 2024)
    assert read(tmp_path / "out.gpkg", "coverage")["period"].tolist() == ["before", "after"]
    assert by_left(geodetect.changes(after, before)) == expected | {90: "appeared", 160: "gone"}


def test_results_in_different_crss(tmp_path, scanned):
    before = scanned(scene(tmp_path / "a.tif", [STAYS, GOES]))
    later = cut(scene(tmp_path / "whole.tif", [STAYS, COMES]), tmp_path / "b.tif", (0, 0, 400, 400), "EPSG:3857")
    changes = geodetect.changes(before, scanned(later))
    assert (by_left(changes), changes.crs) == ({20: "unchanged", 90: "gone", 160: "appeared"}, "EPSG:4326")


def test_verdicts_count(tmp_path, scanned):
    before = scanned(scene(tmp_path / "a.tif", [STAYS, GOES]))
    after = scanned(scene(tmp_path / "b.tif", weak=[STAYS]))
    review(before, {2: "rejected"})
    review(after, {1: "accepted"}, "candidates")
    assert by_left(geodetect.changes(before, after)) == {20: "unchanged"}


def test_a_shift_a_low_score_or_coarse_imagery_is_no_change(tmp_path, scanned):
    small = (100, 100, 110, 110)
    before = scanned(scene(tmp_path / "a.tif", [small], weak=[COMES]), min_score=0.2)
    shifted = geodetect.changes(before, scanned(scene(tmp_path / "b.tif", [(109, 106, 119, 116)])))
    coarse = geodetect.changes(before, scanned(save(tmp_path / "c.tif", draw(200, 200), gsd=2)))
    assert (shifted["change"].tolist(), coarse["change"].tolist()) == (["uncertain"] * 3, ["uncertain"] * 2)
    assert set(coarse["reason"]) == {"its score is low", "the later imagery is too coarse to be sure"}


def test_inventories_and_empty_results_compare_too(tmp_path, scanned, detector):
    scenes = [
        scene(tmp_path / "west.tif", [STAYS], (0, 0, 40, 400)),
        scene(tmp_path / "east.tif", [STAYS], (40, 0, 400, 400)),
    ]
    geodetect.inventory(scenes, model=detector, output=tmp_path / "all.gpkg")
    empty = scanned(scene(tmp_path / "bare.tif"))
    assert by_left(geodetect.changes(empty, tmp_path / "all.gpkg")) == {20: "appeared"}
    assert geodetect.changes(empty, empty, output=tmp_path / "none.gpkg", report=tmp_path / "none.html").empty


def test_what_cannot_be_compared_is_refused(tmp_path, scanned):
    imagery = scene(tmp_path / "a.tif", [STAYS])
    things = scanned(imagery)
    others = scanned(scene(tmp_path / "b.tif"), model=ShapeDetector(name="aircraft", labels=("aircraft",)))
    with pytest.raises(VectorError, match=r"lists thing and .* lists aircraft"):
        geodetect.changes(things, others)
    with pytest.raises(VectorError, match="Give a GeoPackage that scan or inventory wrote"):
        geodetect.changes(things, imagery)
    with pytest.raises(OutputError, match="also an input"):
        geodetect.changes(things, things, output=things, overwrite=True)


@pytest.mark.parametrize(
    ("target", "drawing"),
    [("aircraft", lambda: draw_airfield(5, 800, 1.0, 16)), ("tpp", lambda: draw_plants(5, 1800, 2.0, 3))],
)
def test_with_the_bundled_models_radiometry_is_no_change_and_a_removal_is(tmp_path, scanned, target, drawing):
    drawn = drawing()
    before = scanned(write_geotiff(tmp_path / "a.tif", drawn.rgb, drawn.gsd_m), target)
    hazy = (255 * (drawn.rgb / 255) ** 1.3 * (0.8, 0.75, 0.7) + 25).astype(np.uint8)
    changes = geodetect.changes(before, scanned(write_geotiff(tmp_path / "b.tif", hazy, drawn.gsd_m), target))
    assert "unchanged" in set(changes["change"]) <= {"unchanged", "uncertain"}

    truth, found = true_boxes(drawn), read(before)
    whole = truth[truth["label"] == target]
    removed, masked = (whole.distance(find.centroid).idxmin() for find in found.geometry[:2])
    left, top, right, bottom = (drawn.boxes_px[removed] + (-4, -4, 4, 4)).clip(min=0).astype(int)
    hazy[top:bottom, left:right] = np.median(hazy[top:bottom, left], axis=0)
    truth.loc[[masked]].to_file(tmp_path / "cloud.gpkg")
    after = scanned(write_geotiff(tmp_path / "c.tif", hazy, drawn.gsd_m), target, mask=tmp_path / "cloud.gpkg")
    changes = geodetect.changes(before, after).set_index("id_before")["change"]
    assert changes.loc[found["id"][:2]].tolist() == ["gone", "not covered"]
    assert (changes.isin(["gone", "appeared"])).sum() == 1


@pytest.mark.parametrize("suffix", [".geojson", ".fgb", ".shp", ".kml", ".csv"])
def test_other_formats_hold_the_main_layer(tmp_path, scanned, detector, suffix):
    scenes = [scene(tmp_path / "2023-05-01.tif", [STAYS, GOES]), scene(tmp_path / "b.tif", [STAYS, COMES])]
    geodetect.changes(*map(scanned, scenes), output=tmp_path / f"changes{suffix}")
    assert geopandas.read_file(tmp_path / f"changes{suffix}")["change"].tolist() == ["appeared", "gone", "unchanged"]
    geodetect.inventory(scenes, model=detector, output=tmp_path / f"all{suffix}")
    assert sorted(geopandas.read_file(tmp_path / f"all{suffix}")["sightings"].astype(int)) == [1, 1, 2]
