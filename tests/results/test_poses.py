"""Headings, lengths, spans and size classes in a result, beside the user's own."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pyogrio
import pytest

import geodetect
from geodetect.results.poses import size_classes
from tests.inputs.files import save_areas
from tests.inventories.scenes import read, scene
from tests.report.pages import rows, words
from tests.results.gis import columns, edit, query
from tests.scanning.shapes import ShapeDetector, on_map

# They point east, so a box's height is the span: 20, 40 and 70 m. The last is too small to measure.
BOXES = [(20, 20, 50, 40), (120, 20, 160, 60), (220, 20, 290, 90), (20, 200, 26, 206)]
MEASURED = ["heading_deg", "length_m", "span_m", "size_class"]
SINGLE_LAYERS = [".csv", ".shp", ".geojson", ".fgb"]


class Measurer(ShapeDetector):
    def __init__(self, **card_fields):
        super().__init__(labels=("aircraft",), settings={"pose_widths": [1]}, **card_fields)

    def detect_one(self, window):
        found = super().detect_one(window)
        sizes = found.boxes_px[:, 2:] - found.boxes_px[:, :2]
        return replace(found, poses=np.column_stack([np.full(len(sizes), np.pi / 2), sizes]).astype(np.float32))


@pytest.fixture
def rescan(tmp_path):
    imagery = scene(tmp_path / "a.tif", BOXES)

    def run(suffix=".gpkg", model=None, **options):
        geodetect.scan(imagery, model=model or Measurer(), output=tmp_path / f"out{suffix}", overwrite=True, **options)
        return tmp_path / f"out{suffix}"

    return run


def table_of(path):
    return pandas.read_csv(path) if path.suffix == ".csv" else pyogrio.read_dataframe(path, layer=0)


def save_table(table, path):
    table.to_csv(path, index=False) if path.suffix == ".csv" else pyogrio.write_dataframe(table, path)


def test_size_classes_are_icaos():
    spans = pandas.Series([14.9, 15, 23.9, 24, 35.8, 36, 51.9, 52, 64.8, 65, 88, np.nan, 0])
    assert size_classes(spans).tolist() == [*"ABBCCDDEEFF", None, None]


def test_finds_and_counts_have_them_only_if_the_model_measures(rescan, tmp_path):
    aoi = save_areas(tmp_path / "aoi.gpkg", [on_map(0, 0, 400, 400), on_map(900, 0, 950, 50)])
    path = rescan(aoi=aoi)
    expected = [(90, 30, 20, "B"), (90, 40, 40, "D"), (90, 70, 70, "F"), (None,) * 4]
    assert query(path, f"SELECT {', '.join(MEASURED)} FROM detections") == expected
    by_class = "SELECT count, count_a, count_b, count_c, count_d, count_e, count_f FROM counts"
    assert query(path, by_class) == [(4, 0, 1, 0, 1, 0, 1), (None,) * 7]
    assert set(MEASURED) <= set(columns(path, "candidates"))  # which is empty

    geodetect.export(path, page := tmp_path / "a.html")
    assert "1 of class B, 1 of class D, 1 of class F and 1 not measured" in words(page)
    assert (rows(page, "finds")[0]["wingspan (m)"], rows(page, "zones")[0]["class B"]) == ("20", "1")

    rescan(aoi=aoi, model=ShapeDetector(labels=("aircraft",), digest="2" * 64))
    assert not {*MEASURED, "count_a"} & {*columns(path, "detections"), *columns(path, "counts")}


def test_a_corrected_span_survives_and_its_class_follows(rescan, tmp_path):
    aoi = save_areas(tmp_path / "aoi.gpkg", [on_map(0, 0, 400, 400)])
    edit(path := rescan(aoi=aoi), "UPDATE detections SET span_m = 34, heading_deg = 270 WHERE id = 1")
    for again in (lambda: geodetect.refresh(path), lambda: rescan(aoi=aoi, model=Measurer(digest="1" * 64))):
        again()
        assert query(path, "SELECT heading_deg, span_m, size_class FROM detections")[:2] == [
            (270, 34, "C"),
            (90, 40, "D"),
        ]
        assert query(path, "SELECT count_b, count_c FROM counts") == [(0, 1)]
    rescan(aoi=aoi, model=ShapeDetector(labels=("aircraft",), digest="2" * 64))
    assert query(path, "SELECT span_m FROM detections") == [(34,), (None,), (None,), (None,)]


@pytest.mark.parametrize("suffix", SINGLE_LAYERS)
def test_in_a_single_layer_a_correction_survives_and_no_field_is_doubled(suffix, rescan):
    table = table_of(path := rescan(suffix))
    table.loc[0, "span_m"] = 34
    save_table(table, path)
    again = table_of(rescan(suffix))
    assert list(again.columns) == list(table.columns)
    assert (again["span_m"][:2].tolist(), again["size_class"][:2].tolist()) == ([34, 40], ["C", "D"])


@pytest.mark.parametrize("suffix", SINGLE_LAYERS)
def test_the_users_fields_of_those_names_survive_in_a_single_layer(suffix, rescan, aircraft):
    heading = "heading_de" if suffix == ".shp" else "heading_deg"
    path = rescan(suffix, aircraft)
    save_table(table_of(path).assign(**{"length_m": [1, 2, 3, 4], heading: "north"}), path)
    for _ in range(2):
        table = table_of(rescan(suffix))
        assert (table["length_m"].tolist(), set(table[heading])) == ([1, 2, 3, 4], {"north"})
        assert (table.filter(like="gd_length").iloc[0].tolist(), table["span_m"][0]) == ([30], 20)


@pytest.mark.parametrize("has_marks", [True, False])
def test_the_users_fields_of_those_names_survive_in_format_1(has_marks, tmp_path):
    path = Path(shutil.copy(Path(__file__).parents[1] / "released/format1/scan.gpkg", tmp_path))
    for name in MEASURED:
        edit(path, f"ALTER TABLE detections ADD COLUMN {name} TEXT")
        edit(path, f"UPDATE detections SET {name} = 'mine'")
    if not has_marks:
        edit(path, "DELETE FROM gpkg_metadata_reference")
    count = len(read(path))
    geodetect.refresh(path)
    geodetect.scan(scene(tmp_path / "a.tif", BOXES), model=Measurer(), output=path, overwrite=True)
    assert (read(path)[MEASURED] == "mine").all(axis="columns").sum() == count
    assert sorted(read(path)["gd_span_m"].dropna()) == [20, 40, 70]
