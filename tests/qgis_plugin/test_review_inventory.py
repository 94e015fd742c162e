"""Reviewing inventories: each find on its own scene and date, corrections, and the sites that have no find."""

import shutil

import numpy as np
import pytest

import geodetect
from tests.inventories.scenes import lon_lat, read, scene
from tests.scanning.shapes import NORTH, UTM, WEST, ShapeDetector, assert_boxes, draw, north_up, save

MARCH, JUNE = (100, 100, 140, 140), (160, 100, 200, 140)


def at(x_m, y_m):
    return WEST + x_m, NORTH - y_m


def are_bright(qgis, *boxes):
    colours = qgis.call("panels.colours_at", [at((box[0] + box[2]) / 2, (box[1] + box[3]) / 2) for box in boxes])
    return [185 < red < 250 for red, _, _ in colours]  # the empty map is white


def review(qgis, path):
    qgis.call("window.add_vector", f"{path}|layername=detections")
    qgis.call("panels.open_review", UTM)
    return qgis.call("panels.wait_for_map")


@pytest.fixture
def two_dates(tmp_path, aircraft):
    """March's aircraft is a near miss, so it comes first."""
    scene(tmp_path / "imagery" / "apron_2024-03-02.tif", weak=[MARCH])
    scene(tmp_path / "imagery" / "apron_2024-06-09.tif", [JUNE])
    geodetect.inventory(tmp_path / "imagery", model=aircraft, output=tmp_path / "out.gpkg")
    return tmp_path / "out.gpkg"


def test_each_find_is_shown_on_its_own_scene_with_only_that_dates_boxes(qgis, two_dates):
    qgis.call("window.add_raster", two_dates.parent / "imagery" / "apron_2024-06-09.tif", name="June")
    state = review(qgis, two_dates)
    assert (state["date"], state["scene"], state["boxes"]) == ("2024-03-02", "apron_2024-03-02.tif", 1)
    assert are_bright(qgis, MARCH, JUNE) == [True, False]
    qgis.call("panels.press", "n")
    assert qgis.call("panels.wait_for_map")["date"] == "2024-06-09"
    assert are_bright(qgis, MARCH, JUNE) == [False, True]
    assert sorted(qgis.call("window.ungrouped")) == ["June", "vector"]
    qgis.call("panels.close_review")
    assert sorted(qgis.call("panels.wait_for_map")["layers"]) == ["June", "vector"]


def test_a_drawn_box_gets_the_date_on_the_map_and_a_verdict_needs_the_finds_own(qgis, two_dates):
    review(qgis, two_dates)
    for keys, left in (("d", 60), ("tad", 80)):
        qgis.call("panels.press", keys)
        qgis.call("panels.drag", at(left, 150), at(left + 30, 180))
    assert "Go back to 2024-03-02" in qgis.call("panels.wait_for_refresh")["scene"]
    drawn = read(two_dates).query("review == 'drawn'")
    assert drawn.acquired.astype(str).tolist() == ["2024-03-02 00:00:00+00:00", "2024-06-09 00:00:00+00:00"]
    assert [name[-14:] for name in drawn.scene] == ["2024-03-02.tif", "2024-06-09.tif"]
    assert read(two_dates, "candidates").review.isna().all()


def test_a_box_on_ground_that_was_not_scanned_is_refused(qgis, two_dates):
    review(qgis, two_dates)
    qgis.call("panels.zoom_to", [*at(-200, 200), *at(200, -200)])
    qgis.call("panels.press", "d")
    qgis.call("panels.drag", at(-100, 50), at(-50, 100))
    assert "not scanned on 2024-03-02" in qgis.call("panels.review_state")["bar"][0]
    assert len(read(two_dates)) == 1


def test_the_picture_has_the_scans_bands_crs_and_stretch_and_crosses_tiles(qgis, tmp_path, detector):
    pixels = draw(400, 400, weak=[(180, 100, 230, 140)]).astype(np.uint16)[::-1] * 16
    for name, left in (("west", 0), ("east", 200)):
        transform = north_up(1, WEST + left)
        save(tmp_path / f"{name}.tif", pixels[..., left : left + 200], crs=None, transform=transform)
    geodetect.inventory(tmp_path / "*.tif", model=detector, crs=UTM, bands=(3, 2, 1), output=tmp_path / "out.gpkg")
    review(qgis, tmp_path / "out.gpkg")
    for red, _, blue in qgis.call("panels.colours_at", [at(190, 120), at(215, 120)]):
        assert red > blue + 10 and red > 185


def test_imagery_that_has_gone_is_named_and_the_users_layers_stay(qgis, two_dates):
    shutil.rmtree(two_dates.parent / "imagery")
    state = review(qgis, two_dates)
    assert "may be of another date" in state["scene"] and "apron_2024-03-02.tif" in state["scene"]
    assert state["layers"] == ["vector"]


def test_a_map_of_a_whole_region_reads_no_scene(qgis, two_dates):
    review(qgis, two_dates)
    qgis.call("panels.zoom_to", [*at(-50_000, 50_000), *at(50_000, -50_000)])
    state = qgis.call("panels.wait_for_map")
    assert "Zoom in" in state["scene"] and state["layers"] == ["vector"]


def test_a_box_is_resized_and_moved_and_each_step_can_be_undone(qgis, two_dates):
    review(qgis, two_dates)
    qgis.call("panels.press", "ne")
    pixel_m = qgis.call("panels.drag", at(200, 140), at(220, 150))
    assert_boxes(read(two_dates), [(160, 100, 220, 150)], 2 * pixel_m)
    qgis.call("panels.wait_for_refresh")
    assert read(two_dates).width_m[0] == pytest.approx(60, abs=1)
    qgis.call("panels.drag", at(190, 120), at(180, 120))
    assert_boxes(read(two_dates), [(150, 100, 210, 150)], 3 * pixel_m)
    qgis.call("panels.press", "d")
    qgis.call("panels.drag", at(120, 160), at(150, 190))
    qgis.call("panels.wait_for_refresh")
    assert len(read(two_dates)) == 2
    assert qgis.call("panels.press", "uuu")["bar"] == []
    assert_boxes(read(two_dates), [JUNE])


def test_drawing_round_a_find_corrects_it_and_leaves_one_box(qgis, two_dates):
    review(qgis, two_dates)
    qgis.call("panels.press", "nd")
    pixel_m = qgis.call("panels.drag", at(155, 98), at(205, 143))
    assert read(two_dates).review.tolist() == ["accepted"]
    assert_boxes(read(two_dates), [(155, 98, 205, 143)], pixel_m)


def test_confident_finds_are_accepted_together_and_a_copy_of_the_file_has_every_verdict(qgis, tmp_path, detector):
    boxes = [
        (20 + 40 * column, 20 + 40 * row, 40 + 40 * column, 40 + 40 * row) for column in range(9) for row in range(5)
    ]
    out = tmp_path / "out.gpkg"
    geodetect.inventory(scene(tmp_path / "a.tif", boxes, weak=[(50, 300, 80, 330)]), model=detector, output=out)

    def in_a_copy():
        return read(shutil.copy(out, tmp_path / "copy.gpkg")).review.value_counts().to_dict()

    review(qgis, out)
    qgis.call("panels.press", "nrrr")
    assert in_a_copy() == {"rejected": 3}
    assert qgis.call("panels.accept_from", 0.1) == "Accept 42 from score"
    assert in_a_copy() == {"accepted": 42, "rejected": 3}
    assert "Near miss" in qgis.call("panels.wait_for_refresh")["text"]
    qgis.call("panels.press", "u")
    assert in_a_copy() == {"rejected": 3}


@pytest.fixture
def sites(tmp_path):
    """A plant is found at Ash and nearly found at Birch and Cedar. Damson and Elm have no find."""
    places = {"Ash": 500, "Birch": 3000, "Cedar": 5500, "Damson": 8000, "Elm": 10500}
    boxes = [(x // 2 - 50, 200, x // 2 + 50, 300) for x in places.values()]
    imagery = save(tmp_path / "valley_2024-06-09T102030.tif", draw(5600, 500, boxes[:1], boxes[1:3]), gsd=2)
    rows = ["{},{},{}".format(name, *lon_lat(x, 500)) for name, x in places.items()]
    (tmp_path / "sites.csv").write_text("\n".join(["name,lon,lat", *rows]))

    def run():
        plants = ShapeDetector(gsd_m=2.0)
        geodetect.inventory(imagery, model=plants, register=tmp_path / "sites.csv", output=tmp_path / "out.gpkg")
        return tmp_path / "out.gpkg"

    return run


def test_the_sites_without_a_find_are_settled_one_by_one(qgis, sites):
    out = sites()
    assert "Site: Birch" in review(qgis, out)["text"]
    state = qgis.call("panels.open_sites")
    assert state["text"].startswith("1 of 4. Site: Birch") and "Uncertain: only near miss" in state["text"]
    assert "Cedar" in qgis.call("panels.press", "a")["text"]
    state = qgis.call("panels.press", "r")
    assert "Damson" in state["text"] and state["centre"] == pytest.approx(at(8000, 500), abs=1)
    qgis.call("panels.press", "d")
    qgis.call("panels.drag", at(7900, 400), at(8200, 700))
    assert "All are decided" in qgis.call("panels.press", "r")["text"]
    assert qgis.call("panels.wait_for_refresh")["bar"] == []

    for register in (read(out, "register"), read(sites(), "register")):
        assert register.gd_status.tolist() == ["detected", "detected", "not detected", "detected", "not detected"]
        assert register.confirmed_none.notna().tolist() == [False, False, True, False, True]
    state = qgis.call("panels.open_review")
    assert "1 of 2" in state["text"] and "All are decided" in state["text"]
    qgis.call("panels.press", "c")
    qgis.call("panels.wait_for_refresh")
    assert read(out, "register").gd_status[2] == "uncertain"


def test_zooming_far_into_the_picture_takes_no_memory(qgis, two_dates):
    review(qgis, two_dates)
    before_mib = qgis.call("window.peak_mib")
    for side_m in (0.03, 0.01):
        qgis.call("panels.zoom_to", [*at(120, 120 + side_m), *at(120 + side_m, 120)])
        qgis.call("panels.draw_at_once")
    assert qgis.call("window.peak_mib") - before_mib < 100
