"""A reviewed result as COCO and as YOLO chips, read back as `train` reads labels."""

import json
import shutil

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
import yaml

import geodetect
from geodetect.errors import OutputError, SceneError, VectorError
from geodetect.learning.data.labels import OBJECT, read_labels
from geodetect.raster.grid import Grid
from geodetect.raster.source import Source
from geodetect.scanning.options import ScanOptions
from tests.inventories.scenes import read, run, scene
from tests.learning.prepared import prepared
from tests.results.gis import edit
from tests.scanning.shapes import UTM, draw, in_metres, north_up, on_map, save

BOXES = [(20, 20, 60, 50), (490, 300, 540, 330), (700, 490, 760, 540), (1000, 100, 1030, 160), (1100, 600, 1140, 640)]
UNJUDGED, REJECTED = (300, 100, 351, 151), (300, 300, 333, 333)


def reviewed(tmp_path, detector, imagery, **options):
    geodetect.scan(imagery, model=detector, output=(path := tmp_path / "a.gpkg"), **options)
    edit(path, "UPDATE detections SET review = 'accepted'")
    return path


@pytest.fixture
def result(tmp_path, detector):
    imagery = scene(tmp_path / "a.tif", [*BOXES, UNJUDGED, REJECTED], (0, 0, 1200, 700))
    path = reviewed(tmp_path, detector, imagery, mask=on_map(0, 600, 200, 700))
    edit(path, "UPDATE detections SET review = NULL WHERE round(height_m) = 51")
    edit(path, "UPDATE detections SET review = 'rejected' WHERE round(height_m) = 33")
    edit(path, "UPDATE detections SET label = 'tall: one' WHERE round(height_m) = 60")
    return path


def as_train_reads(labels, images):
    """The objects, on the map."""
    labels, shapes = read_labels(labels), []
    for image in images:
        with ScanOptions().open(Source.of(image)) as opened:
            grid = Grid(opened, 1.0)
            boxes_px, rows = labels.on_scenes([opened]).on_grid(grid)
            shapes += [grid.on_map(shapely.box(*box)) for box in boxes_px[rows["role"] == OBJECT]]
    return geopandas.GeoSeries(shapes, crs=UTM)


def assert_same_boxes(found, expected):
    apart = np.abs(in_metres(found)[:, None] - np.array(expected, float)).max(axis=2)
    assert max(apart.min(axis=0).max(), apart.min(axis=1).max()) < 1


def test_coco_holds_the_verdicts_in_the_scenes_pixels(result, tmp_path, capsys):
    status, events = run(capsys, "export", result, "-o", (out := tmp_path / "a.coco.json"))
    assert (status, events[-1]["text"].partition(" Wrote")[0]) == (0, "Labels: 5; scenes: 1; regions to ignore: 2.")
    coco = json.loads(out.read_text())
    assert coco["images"] == [{"id": 1, "file_name": "a.tif", "width": 1200, "height": 700}]
    assert [each["name"] for each in coco["categories"]] == ["tall: one", "thing"]
    ignored = [each["bbox"] for each in coco["annotations"] if each["iscrowd"]]
    assert ignored == [[300, 100, 51, 51], pytest.approx([0, 600, 200, 100], abs=3)]
    assert_same_boxes(as_train_reads(out, [tmp_path / "a.tif"]), BOXES)


@pytest.mark.parametrize("labels", ["labels.coco.json", "labels"])
def test_yolo_chips_hold_each_object_whole_and_hide_what_nobody_judged(labels, result, tmp_path):
    geodetect.export(result, out := tmp_path / "chips", format="yolo")
    assert yaml.safe_load((out / "data.yaml").read_text())["names"] == ["tall: one", "thing"]
    training, validation = (sorted(out.glob(f"images/{split}/*.tif")) for split in ("train", "val"))
    assert_same_boxes(as_train_reads(out / labels, training), BOXES[:4])
    assert_same_boxes(as_train_reads(out / labels, validation), BOXES[4:])
    with rasterio.open(training[0]) as chip:
        places = [on_map(*box).centroid.coords[0] for box in (BOXES[0], REJECTED, UNJUDGED)]
        assert [pixel[0] for pixel in chip.sample(places)] == [240, 240, 114]
    with pytest.raises(OutputError, match="not empty"):
        geodetect.export(result, out, format="yolo", overwrite=True)


def test_on_a_turned_and_finer_scene_the_boxes_come_back_too(tmp_path, detector):
    transform = north_up(0.5) @ rasterio.Affine.rotation(30)
    imagery = save(
        tmp_path / "a.tif", draw(900, 900, [(200, 200, 300, 260), (600, 500, 660, 600)]), transform=transform
    )
    found = in_metres(read(path := reviewed(tmp_path, detector, imagery)))
    geodetect.export(path, tmp_path / "a.coco.json")
    geodetect.export(path, tmp_path / "chips", format="yolo")
    assert_same_boxes(as_train_reads(tmp_path / "a.coco.json", [imagery]), found)
    assert_same_boxes(as_train_reads(tmp_path / "chips", tmp_path.glob("chips/images/*/*")), found)


@pytest.mark.parametrize("name", ["a.coco.json", "chips", "chips/labels"])
def test_training_on_an_export_starts_from_the_same_boxes(name, tmp_path, detector):
    stands = [(x, y, x + 41, y + 37) for x in range(30, 1100, 157) for y in (50, 490)]
    result = reviewed(tmp_path, detector, scene(tmp_path / "a.tif", stands, (0, 0, 1200, 700)))
    geodetect.export(result, tmp_path / name.split("/")[0], format=None if name.endswith(".json") else "yolo")
    _, labelled = prepared([], tmp_path / name)
    shapes = [each.grid.on_map(shapely.box(*box)) for each in labelled for box in each.boxes_px]
    assert_same_boxes(geopandas.GeoSeries(shapes, crs=UTM), stands)


def test_labels_that_would_mislead_are_refused(result, tmp_path, detector):
    scenes = [scene(tmp_path / f"{year}/b.tif", BOXES[:1], (0, 0, 100 + year % 10, 99)) for year in (2023, 2024)]
    geodetect.inventory(scenes, model=detector, output=(both := tmp_path / "b.gpkg"))
    with pytest.raises(VectorError, match="Review it first"):
        geodetect.export(both, tmp_path / "b.coco.json")
    edit(both, "UPDATE detections SET review = 'accepted'")
    with pytest.raises(VectorError, match="--format yolo"):
        geodetect.export(both, tmp_path / "b.coco.json")
    shutil.copy(scenes[0], tmp_path / "a.tif")
    with pytest.raises(SceneError, match="no longer holds the imagery"):
        geodetect.export(result, tmp_path / "chips", format="yolo")
    assert not [*tmp_path.glob("*chips*"), *tmp_path.glob("*coco*")]
