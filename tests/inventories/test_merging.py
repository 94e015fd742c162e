"""An object stands once, however the scenes cut it."""

import geopandas
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import geodetect
from examples.draw_scenes import write_geotiff
from examples.drawing import draw_airfield, draw_plants
from tests.inventories.scenes import SYSTEMS, quarters, scene
from tests.scanning.shapes import UTM, ShapeDetector, assert_boxes, draw, north_up, on_map, save


@pytest.mark.parametrize("label", ["thing", "aircraft"])
@pytest.mark.parametrize("overlap_px", [0, 10, 120])
def test_pieces_in_four_crss_list_what_the_whole_lists(tmp_path, label, overlap_px):
    boxes = [(x, y, x + 36, y + 30) for x in range(14, 560, 45) for y in range(15, 560, 45)]
    whole = save(tmp_path / "whole.tif", draw(600, 600, boxes))
    result = geodetect.inventory(
        quarters(whole, tmp_path / "in", 600, overlap_px), model=ShapeDetector(labels=(label,))
    )
    assert result.detections.crs == "EPSG:4326"
    assert_boxes(result.detections, boxes, tolerance=4)  # a box in UTM 32 is turned by 5 degrees
    assert result.detections["sightings"].max() == 4
    assert not result.detections["clipped"].any()
    assert result.detections["sightings"].sum() == len(result.layers["sightings"])


@pytest.mark.parametrize(
    ("target", "drawing", "overlap_px"),
    [("aircraft", lambda: draw_airfield(3, 900, 1.0, 30), 160), ("tpp", lambda: draw_plants(3, 1800, 2.0, 4), 300)],
)
def test_with_the_bundled_models_pieces_list_what_the_whole_lists(tmp_path, target, drawing, overlap_px):
    drawn = drawing()
    whole = write_geotiff(tmp_path / "whole.tif", drawn.rgb, drawn.gsd_m)
    expected = geodetect.scan(whole, target, min_score=0.05)
    found = geodetect.inventory(quarters(whole, tmp_path / "in", 900, overlap_px), target, min_score=0.05).detections
    found = found.to_crs(expected.crs)
    for sure, others in ((expected, found), (found, expected)):
        centres = sure[sure["score"] >= 0.7].centroid
        assert len(centres)
        assert all(others.contains(centre).sum() == 1 for centre in centres)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(60, 240), st.integers(60, 240), st.integers(0, 40))
def test_any_cut_gives_the_same_boxes(tmp_path_factory, x, y, overlap):
    folder = tmp_path_factory.mktemp("cut")
    boxes = [(20, 20, 130, 110), (140, 30, 280, 160), (30, 125, 120, 280), (135, 175, 270, 270)]
    for number, (left, right) in enumerate([(0, x + overlap), (x, 300)]):
        scene(folder / f"north{number}.tif", boxes, (left, 0, right, y + overlap))
        scene(folder / f"south{number}.tif", boxes, (left, y, right, 300))
    assert_boxes(geodetect.inventory(folder, model=ShapeDetector()).detections, boxes, tolerance=0.5)


def test_a_joined_object_has_its_whole_size_and_each_part_once(tmp_path, detector):
    boxes, parts = [(100, 100, 300, 180)], [(110, 110, 130, 130), (190, 110, 210, 130), (270, 110, 290, 130)]
    scene(tmp_path / "west.tif", boxes, (0, 0, 200, 300), parts=parts)
    scene(tmp_path / "east.tif", boxes, (200, 0, 400, 300), parts=parts)
    result = geodetect.inventory(tmp_path, model=detector)
    (row,) = result.detections.itertuples()
    assert (row.width_m, row.height_m) == pytest.approx((200, 80), abs=0.5)
    assert (row.tower, row.sightings, row.clipped) == (3, 2, False)
    assert result.detections.crs == UTM
    assert_boxes(result.layers["parts"], parts, tolerance=0.1)


def test_an_object_that_runs_off_all_scenes_stays_clipped(tmp_path, detector):
    for number, extent in enumerate([(0, 0, 200, 150), (200, 0, 400, 150)]):
        scene(tmp_path / f"{number}.tif", [(100, 100, 300, 180)], extent)
    assert geodetect.inventory(tmp_path, model=detector).detections["clipped"].tolist() == [True]


def test_a_piece_is_no_detection_where_another_scene_shows_that_ground_whole(tmp_path, detector):
    scene(tmp_path / "cut.tif", [(180, 100, 260, 150)], (0, 0, 200, 300))
    scene(tmp_path / "whole.tif", [], (100, 0, 400, 300))
    result = geodetect.inventory(tmp_path, model=detector)
    assert (len(result.detections), len(result.layers["candidates"])) == (0, 1)


def test_a_plant_is_one_row_over_the_years_and_an_aircraft_one_an_acquisition(tmp_path, detector, aircraft):
    for name in ("20230501_100000", "20230501_100002", "20230501_140000", "20240501_100000"):
        scene(tmp_path / f"{name}.tif", [(100, 100, 140, 140)])
    assert geodetect.inventory(tmp_path, model=detector).detections["sightings"].tolist() == [4]
    assert geodetect.inventory(tmp_path, model=aircraft).detections["sightings"].tolist() == [2, 1, 1]


@pytest.mark.parametrize("day", ["", "2024-05-01"])
def test_untimed_scenes_with_other_aircraft_are_other_moments(tmp_path, aircraft, day):
    stands = [(x, 100, x + 30, 130) for x in range(20, 340, 40)]
    scene(tmp_path / f"early{day}.tif", stands[:6])
    scene(tmp_path / f"late{day}.tif", stands[2:])
    assert len(geodetect.inventory(tmp_path, model=aircraft).detections) == 12


def test_a_weak_sighting_neither_doubles_nor_demotes_a_detection(tmp_path, detector):
    scene(tmp_path / "2023-05-01.tif", [(100, 100, 140, 140)], weak=[(200, 200, 240, 240)])
    scene(tmp_path / "2024-05-01.tif", weak=[(100, 100, 140, 140), (200, 200, 240, 240)])
    layers = geodetect.inventory(tmp_path, model=detector).layers
    assert (layers["detections"]["sightings"].tolist(), layers["candidates"]["sightings"].tolist()) == ([1], [2])


def test_an_object_on_the_antimeridian_stands_once(tmp_path, detector):
    step = 1e-5
    for name, west, box in (("west", 180 - 200 * step, (170, 50, 200, 90)), ("east", -180, (0, 50, 30, 90))):
        save(tmp_path / f"{name}.tif", draw(200, 200, [box]), crs="EPSG:4326", transform=north_up(step, west, 0.001))
    (row,) = geodetect.inventory(tmp_path, model=detector).detections.itertuples()
    assert (abs(row.lon), row.sightings) == pytest.approx((180, 2), abs=2e-5)
    assert row.width_m == pytest.approx(66.8, abs=2)
    assert np.ptp(shapely.get_coordinates(row.geometry)[:, 0]) < 1


class WholeOnly(ShapeDetector):
    """Like a real model, it is sure of an object only when it sees all of it."""

    def detect_one(self, window):
        finds = super().detect_one(window)
        finds.scores[(finds.boxes_px[:, 2:] - finds.boxes_px[:, :2]).min(axis=1) < 95] = 0.1
        return finds


@pytest.mark.parametrize("systems", [[UTM] * 4, SYSTEMS])
def test_tiles_are_put_together_where_none_alone_shows_the_object(tmp_path, systems):
    box, detector, out = (240, 260, 340, 360), WholeOnly(), tmp_path / "out.gpkg"
    tiles = quarters(save(tmp_path / "whole.tif", draw(600, 600, [box])), tmp_path / "in", 600, 0, systems)
    result = geodetect.inventory(tiles, model=detector, output=out)
    assert_boxes(result.detections, [box], tolerance=2)
    assert result.detections[["scene", "sightings"]].to_numpy().tolist() == [[str(tiles / "piece2.tif"), 4]]
    assert (len(result.layers["candidates"]), len(result.layers["coverage"]), detector.calls) == (0, 4, 5)
    assert_boxes(geodetect.inventory(tiles, model=detector, output=out).detections, [box], tolerance=2)
    assert detector.calls == 5


def test_tiles_of_different_dates_are_not_put_together_but_a_plants_pieces_are_joined(tmp_path, detector):
    boxes, parts = [(100, 100, 300, 180)], [(190, 110, 210, 130)]
    scene(tmp_path / "2023-05-01.tif", boxes, (0, 0, 200, 300), parts=parts)
    scene(tmp_path / "2024-05-01.tif", boxes, (200, 0, 400, 300), parts=parts)
    found = geodetect.inventory(tmp_path, model=detector).detections
    assert_boxes(found, boxes, tolerance=0.1)
    assert (detector.calls, found[["tower", "sightings", "clipped"]].to_numpy().tolist()) == (2, [[1, 2, False]])
    assert found["width_m"].tolist() == pytest.approx([200], abs=0.5)


def test_a_second_look_sees_nothing_under_cloud_and_counts_once_in_a_zone(tmp_path, detector):
    boxes = [(260, 200, 340, 240), (280, 260, 320, 280)]
    tiles = quarters(save(tmp_path / "whole.tif", draw(600, 600, boxes)), tmp_path / "in", 600, 0)
    for name, box in (("cloud", (270, 250, 330, 290)), ("zone", (100, 100, 500, 500))):
        geopandas.GeoSeries([on_map(*box)], crs=UTM).to_file(tmp_path / f"{name}.gpkg")
    result = geodetect.inventory(tiles, model=detector, mask=tmp_path / "cloud.gpkg", aoi=tmp_path / "zone.gpkg")
    assert result.scenes.seams
    assert_boxes(result.detections, boxes[:1], tolerance=2)
    assert result.layers["counts"][["count", "covered"]].iloc[0].tolist() == pytest.approx([1, 0.985], abs=0.01)
