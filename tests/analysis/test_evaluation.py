import json

import geopandas
import numpy as np
import pytest
import shapely
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import geodetect
from geodetect.cli import main
from geodetect.errors import VectorError
from geodetect.geometry import boxes

ORIGIN = np.array([500_000, 5_600_000] * 2)
TWO = np.array([[0, 0, 40, 40], [100, 0, 140, 40]])


def layer(boxes_m, crs="EPSG:32633", origin=ORIGIN, **fields):
    return geopandas.GeoDataFrame(fields, geometry=shapely.box(*(np.reshape(boxes_m, (-1, 4)) + origin).T), crs=crs)


def coco(boxes_m, labels, **fields):
    rows = [
        {"id": row + 1, "image_id": 1, "category_id": int(labels[row]), "area": float(boxes.areas(box))}
        | {"bbox": [*box[:2], *boxes.sizes(box)]}
        | {name: values[row].item() for name, values in fields.items()}
        for row, box in enumerate(boxes_m)
    ]
    dataset = COCO()
    dataset.dataset = {"images": [{"id": 1}], "categories": [{"id": 0}, {"id": 1}], "annotations": rows}
    dataset.createIndex()
    return dataset


@pytest.mark.parametrize("seed", range(6))
def test_agrees_with_pycocotools(seed):
    rng = np.random.default_rng(seed)
    true = boxes.around(rng.uniform(0, 400, (90, 2)), rng.uniform(25, 70, (90, 2)))
    true_labels, crowd = rng.integers(1 + seed % 2, size=90), (rng.random(90) < 0.1).astype(int)
    copied = rng.integers(90, size=220)
    found, labels, scores = true[copied] + rng.normal(0, 4, (220, 4)), true_labels[copied], rng.random(220).round(2)
    found[::5] += 33
    reference = COCOeval(coco(true, true_labels, iscrowd=crowd), coco(found, labels, score=scores), "bbox")
    reference.params.maxDets = [1000]
    reference.evaluate()
    reference.accumulate()
    precision = np.ma.masked_less(reference.eval["precision"][:, :, :, 0, 0], 0)
    measured = geodetect.evaluate(
        layer(found, score=scores, label=labels), layer(true, label=true_labels, iscrowd=crowd)
    )
    expected = precision[0].mean(), precision[5].mean(), precision.mean()
    assert (measured["ap50"], measured["ap75"], measured["map"]) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("name", "crs"), [("truth.geojson", 4326), ("truth.shp", 3857), ("truth.gpkg", 32632)])
def test_the_command_takes_truth_in_any_format_and_crs(tmp_path, capsys, name, crs):
    layer([*TWO[:1], [300, 0, 340, 40]], score=[0.9, 0.4], label="aircraft").to_file(tmp_path / "found.gpkg")
    layer(TWO).to_crs(crs).to_file(tmp_path / name)
    arguments = ["evaluate", str(tmp_path / "found.gpkg"), str(tmp_path / name)]
    assert main([*arguments, "--json"]) == 0
    measured = json.loads(capsys.readouterr().out)
    assert (measured["precision"], measured["recall"], measured["mean_iou"]) == pytest.approx((0.5, 0.5, 1), abs=1e-3)
    assert main(arguments) == 0
    assert ["recall", "0.500"] in [line.split() for line in capsys.readouterr().out.splitlines()]


def test_rejected_finds_and_ground_that_was_not_scanned_count_nowhere(tmp_path):
    result = tmp_path / "result.gpkg"
    found = layer([TWO[0], [50, 0, 70, 20]], score=[0.9, 0.95], review=[None, "rejected"])
    found.to_file(result, layer="detections")
    layer([-10, -10, 80, 80]).to_file(result, layer="coverage")
    measured = geodetect.evaluate(result, layer(TWO))
    assert (measured["truths"], measured["not_covered"], measured["ap50"]) == (1, 1, 1)


def test_a_box_across_the_antimeridian_matches():
    found = layer([179.999, 50, 180.001, 50.001], "EPSG:4326", 0)
    assert geodetect.evaluate(found, found.to_crs(32660))["mean_iou"] == pytest.approx(1, abs=1e-4)


def test_labels_that_the_model_does_not_find_are_named_and_left_out():
    measured = geodetect.evaluate(layer(TWO[:1], label=["tpp"]), layer(TWO, LABEL=["TPP", "chimney"]))
    assert (measured["ap50"], measured["unscored_labels"]) == (1, ["chimney"])


def test_nothing_found_scores_zero():
    assert geodetect.evaluate(layer([]), layer(TWO))["ap50"] == 0


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        (layer(TWO, label=["plane", "plane"]), "labelled aircraft, but the truth plane"),
        (layer(TWO, crs=None), "no CRS"),
        (layer(TWO).set_geometry(layer(TWO).centroid), "points or lines"),
        ("absent.gpkg", "absent.gpkg"),
    ],
)
def test_bad_truth_names_the_cause(truth, cause):
    with pytest.raises(VectorError, match=cause):
        geodetect.evaluate(layer(TWO, label=["aircraft"] * 2), truth)
