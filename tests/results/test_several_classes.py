"""Totals, counts and scores of a model with several classes."""

from dataclasses import replace

import geopandas
import pandas
import pytest

import geodetect
from geodetect.cli.totals import totals_of
from geodetect.results.reading import read_result
from tests.inputs.files import save_areas
from tests.inventories.scenes import scene
from tests.report.pages import rows, words
from tests.results.gis import columns, edit, query
from tests.scanning.shapes import UTM, ShapeDetector, on_map

SHIPS, TANKS = [(20, 20, 80, 40), (120, 20, 180, 40)], [(300, 20, 320, 40)]
COUNTS = "SELECT count, count_label_ship, count_label_oil_tank, count_label_crane FROM counts"


class Harbour(ShapeDetector):
    """What is wide is a ship."""

    def __init__(self, **card_fields):
        super().__init__(labels=("ship", "Oil tank", "crane"), part_labels=(), **card_fields)

    def detect_one(self, window):
        found = super().detect_one(window)
        return replace(found, labels=(found.boxes_px[:, 2] - found.boxes_px[:, 0] < 40).astype(int))


@pytest.fixture
def rescan(tmp_path):
    imagery = scene(tmp_path / "a.tif", SHIPS + TANKS)
    zones = [on_map(0, 0, 100, 400), on_map(100, 0, 400, 400), on_map(900, 0, 950, 50)]

    def run(suffix=".gpkg", model=None, first_zone=0):
        names, own = ["West", "East", "Far"][first_zone:], [7, 8, 9][first_zone:]
        aoi = save_areas(tmp_path / f"aoi{first_zone}.gpkg", zones[first_zone:], name=names, count_label_ship=own)
        geodetect.scan(imagery, model=model or Harbour(), aoi=aoi, output=tmp_path / f"out{suffix}", overwrite=True)
        return tmp_path / f"out{suffix}"

    return run


def test_totals_and_counts_go_by_label_and_follow_a_corrected_one(rescan, tmp_path):
    path = rescan()
    assert query(path, COUNTS) == [(1, 1, 0, 0), (2, 1, 1, 0), (None,) * 4]
    assert query(path, "SELECT zone_count_label_ship FROM counts") == [(7,), (8,), (9,)]
    totals = totals_of(read_result(path))
    assert (totals.found, totals.more) == ("Found 3 objects", " By label: 2 ship, 1 Oil tank.")
    assert totals.figures["by_label"] == {"ship": 2, "Oil tank": 1, "crane": 0}

    edit(path, "UPDATE detections SET label = 'crane' WHERE zone = 'West'")
    for again in (lambda: geodetect.refresh(path), rescan):
        again()
        assert query(path, COUNTS)[0] == (1, 0, 0, 1)
    geodetect.export(path, page := tmp_path / "a.html")
    assert "1 “crane” object" in words(page)
    assert [(row["name"], row["ship"], row["crane"]) for row in rows(page, "zones")] == [
        ("West", "0", "1"),
        ("East", "1", "0"),
        ("Far", "", ""),
    ]


def test_no_count_outlasts_its_zone_or_its_model(rescan):
    edit(path := rescan(), "ALTER TABLE counts ADD COLUMN note TEXT")
    edit(path, "UPDATE counts SET note = 'mine' WHERE name = 'West'")
    assert query(rescan(first_zone=1), f"{COUNTS} WHERE note = 'mine'") == [(None,) * 4]
    rescan(model=ShapeDetector(labels=("ship",), digest="1" * 64))
    assert [name for name in columns(path, "counts") if "label" in name] == ["zone_count_label_ship"]


def test_the_table_beside_a_single_layer_has_them_and_is_replaced(rescan, tmp_path):
    for _ in range(2):
        rescan(".csv")
        assert pandas.read_csv(tmp_path / "out_counts.csv")["count_label_oil_tank"].tolist()[:2] == [0, 1]


def test_objects_that_move_are_counted_on_the_latest_date(tmp_path):
    scenes = [scene(tmp_path / "2024-05-01.tif", SHIPS + TANKS), scene(tmp_path / "2024-06-01.tif", SHIPS[:1])]
    geodetect.inventory(scenes, model=Harbour(moves=True), output=(path := tmp_path / "a.gpkg"))
    assert totals_of(read_result(path)).more == " On the latest date, by label: 1 ship."


def test_evaluate_scores_each_label_even_one_that_was_never_found(rescan):
    boxes = [on_map(*box) for box in (*SHIPS, *TANKS, (20, 200, 60, 240))]
    truth = geopandas.GeoDataFrame({"label": ["ship", "Oil tank", "Oil tank", "crane"]}, geometry=boxes, crs=UTM)
    scores = geodetect.evaluate(rescan(), truth)
    assert {label: (own["truths"], own["hits"], own["false_alarms"]) for label, own in scores["by_label"].items()} == {
        "ship": (1, 1, 1),
        "oil tank": (2, 1, 0),
        "crane": (1, 0, 0),
    }
    assert (scores["recall"], scores["unscored_labels"]) == (0.5, [])
