"""Models of several classes, trained for a few steps on drawn boxes: checks of the wiring, not of accuracy."""

import json

import cv2
import geopandas
import numpy as np
import pandas
import pytest

import geodetect
from examples.draw_scenes import true_boxes, write_geotiff
from examples.drawing import draw_airfield, draw_plants
from geodetect.cli import main
from geodetect.learning.data.tiling import cut_into_tiles
from geodetect.models.loading import bundled_path, read_card
from tests.learning.prepared import prepared
from tests.scanning.shapes import UTM, draw, on_map, save


def yard(folder, side_px, gsd_m, step_px):
    """White barns and yellow silos, in turn."""
    corners = [(x * step_px + 20, y * step_px + 20) for x in range(6) for y in range(5)]
    boxes = np.array([(x, y, x + side_px, y + side_px) for x, y in corners])
    scene = save(folder / "yard.tif", draw(6 * step_px, 5 * step_px, boxes[::2], weak=boxes[1::2]), gsd_m)
    shapes = [on_map(*box) for box in boxes * gsd_m]
    return scene, geopandas.GeoDataFrame({"Kind": ["Barn", "silo"] * 15}, geometry=shapes, crs=UTM)


def test_classes_and_parts_are_numbered_apart_and_each_class_is_held_out(tmp_path):
    scene, labels = yard(tmp_path, 100, 2, 400)
    towers = labels[:4].assign(Kind="cooling_tower").set_geometry(labels[:4].scale(0.2, 0.2))
    labels = pandas.concat([labels, towers]).rename(columns={"Kind": "class"})
    card, labelled = prepared([scene], labels, parent=read_card(bundled_path("tpp")))
    assert card.labels == ("barn", "silo")
    assert labelled[0].labels.tolist() == [0] * 30 + [1] * 4
    for side in cut_into_tiles(labelled, card.labels, geodetect.Progress()):
        blues = {
            (image.class_of(row), int(image.rgb[int(image.boxes_px[row, 1] + 30), int(image.boxes_px[row, 0] + 30), 2]))
            for image in side
            for row in np.flatnonzero(image.labels == 0)
            if image.valid is None and image.boxes_px[row].min() >= 0
        }
        assert blues <= {(0, 240), (1, 150)}
        assert {image.class_of(row) for image in side for row in np.flatnonzero(image.labels == 0)} == {0, 1}


def airfield(folder):
    drawing = draw_airfield(5, size_m=1100, count=24)
    return write_geotiff(folder / "a.tif", drawing.rgb, drawing.gsd_m), true_boxes(drawing)


def plants(folder):
    """One small drawn plant, again and again."""
    drawing = draw_plants(0, 900, 2, 1)
    box = true_boxes(drawing)[:1]
    copies = [box.translate(900 * column, -900 * row) for row in range(4) for column in range(5)]
    scene = write_geotiff(folder / "a.tif", np.tile(drawing.rgb, (4, 5, 1)), 2)
    return scene, geopandas.GeoDataFrame(geometry=pandas.concat(copies, ignore_index=True))


@pytest.mark.parametrize(("start", "drawn"), [("aircraft", airfield), ("tpp", plants)])
def test_two_classes_are_trained_and_scanned(tmp_path, capsys, monkeypatch, start, drawn):
    """The classes are dealt out in turn, over objects that the starting model can propose already."""
    monkeypatch.setattr("geodetect.learning.trainer.SAMPLES", 1)  # each is run through every network twice
    scene, labels = drawn(tmp_path)
    labels = labels.assign(Kind=["Barn", "silo"] * (len(labels) // 2))
    labels.to_file(file := tmp_path / "labels.gpkg")
    model = tmp_path / "m.safetensors"
    command = ["train", scene, "--labels", file, "--label-field", "kind", "--from", start, "-o", model]
    assert main([*map(str, command), "--minutes", "0.05", "--progress", "json"]) == 0
    summary = json.loads(capsys.readouterr().err.splitlines()[-1])
    assert all(summary["by_label"][name]["truths"] and name in summary["text"] for name in ("barn", "silo"))
    assert cv2.imread(str(tmp_path / "m.labels.png")).shape[1] == 8 * 160

    detector = geodetect.load_detector(None, model)
    assert detector.card.labels == ("barn", "silo")
    found = geodetect.scan(scene, model=detector, min_score=0, aoi=labels[:1].buffer(100))
    assert len(found)
    assert set(found["label"]) <= {"barn", "silo"}
