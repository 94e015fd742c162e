"""`geodetect train` on drawn scenes: checks of behaviour, not measures of accuracy."""

import json

import geopandas
import numpy as np
import pandas
import pytest
import shapely

import geodetect
from examples.draw_scenes import true_boxes, write_geotiff
from examples.drawing import draw_airfield
from geodetect.cli import main
from geodetect.learning import user_training
from geodetect.learning.data.images import IGNORED
from geodetect.learning.data.labels import read_labels
from geodetect.learning.data.tiling import cut_into_tiles
from geodetect.learning.fitting import card_for
from geodetect.models.loading import read_card
from geodetect.raster.source import Source
from geodetect.scanning.options import ScanOptions
from geodetect.scanning.progress import Progress
from tests.inventories.scenes import scene as drawn_scene
from tests.learning.prepared import AIRCRAFT, prepared
from tests.results.gis import edit
from tests.scanning.shapes import ShapeDetector

DRAWING = draw_airfield(5, size_m=1100, count=24)
TRUTH = true_boxes(DRAWING)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    write_geotiff(path := tmp_path_factory.mktemp("scene") / "apron.tif", DRAWING.rgb, DRAWING.gsd_m)
    return path


@pytest.fixture
def labels(tmp_path):
    TRUTH.to_file(path := tmp_path / "labels.gpkg")
    return path


def as_coco(path):
    rows = [
        {"image_id": 7, "category_id": 1, "bbox": [*b[:2], *(b[2:] - b[:2])]} for b in DRAWING.boxes_px.astype(float)
    ]
    images, categories = [{"id": 7, "file_name": "images\\apron.png"}], [{"id": 1, "name": "Aircraft"}]
    path.write_text(json.dumps({"images": images, "categories": categories, "annotations": rows}), "utf-8-sig")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("degrees.json", lambda path: TRUTH.to_crs(4326).to_file(path, driver="GeoJSON")),
        ("no label.shp", lambda path: TRUTH[["geometry"]].to_crs(3857).to_file(path)),
        ("coco.json", as_coco),
    ],
)
def test_labels_in_any_form_land_on_the_same_pixels(scene, tmp_path, name, save):
    save(tmp_path / name)
    card, (labelled,) = prepared([scene], tmp_path / name)
    assert (card.labels, card.gsd_m) == (("aircraft",), AIRCRAFT.gsd_m)
    np.testing.assert_allclose(labelled.boxes_px, DRAWING.boxes_px * DRAWING.gsd_m / card.gsd_m, atol=0.05)


def test_a_review_gives_positives_hard_negatives_and_ground_that_says_nothing(scene, tmp_path):
    result = tmp_path / "reviewed.gpkg"
    review = ["accepted"] * 15 + ["drawn", None] + ["rejected"] * 2 + [None] * 5
    finds = TRUTH.assign(review=review, score=[0.9] * 15 + [None] * 2 + [0.9] * 7, scene=None)
    finds.to_file(result, layer="detections")
    geopandas.GeoDataFrame(geometry=[TRUTH.union_all().envelope], crs=TRUTH.crs).to_file(result, layer="coverage")
    _, (labelled,) = prepared([scene], result)
    assert labelled.labels.tolist() == [0] * 17 + [IGNORED] * 5
    assert len(labelled.hard_negatives_px) == 2
    assert labelled.ground_px.area == pytest.approx(TRUTH.union_all().envelope.area, rel=0.01)


def reviewed_inventory(folder, days, moves):
    """A scene a day, of sure and weak boxes. All that is found is accepted."""
    scenes = [drawn_scene(folder / f"{day}.tif", sure, weak=weak) for day, (sure, weak) in days.items()]
    geodetect.inventory(scenes, model=ShapeDetector(moves=moves), output=(result := folder / "result.gpkg"))
    edit(result, "UPDATE detections SET review = 'accepted'")
    return scenes, result


STANDS = [(x, y, x + 30, y + 30) for x in range(20, 340, 80) for y in range(20, 260, 80)]


def test_an_accepted_plant_is_an_object_wherever_it_was_sighted_and_never_background(tmp_path):
    days = {"2023-05-01": (STANDS, []), "2024-05-01": (STANDS[:9], STANDS[9:10])}
    _, (first, second) = prepared(*reviewed_inventory(tmp_path, days, moves=False), parent=None)
    assert sorted(first.labels) == [0] * 12
    assert sorted(second.labels) == [IGNORED] * 3 + [0] * 9


def test_an_empty_apron_inherits_no_aircraft_even_after_a_move(tmp_path):
    scenes, result = reviewed_inventory(tmp_path, {"2023-05-01": (STANDS, []), "2024-05-01": ([], [])}, moves=True)
    scenes = [scene.rename(scene.with_name(f"moved {scene.name}")) for scene in scenes]
    _, (full, empty) = prepared(scenes, result, parent=None)
    assert (len(full.labels), len(empty.labels)) == (12, 0)
    with pytest.raises(geodetect.GeodetectError, match="none of the scenes"):
        prepared([drawn_scene(tmp_path / "2025-05-01.tif", STANDS[:1])], result, parent=None)


@pytest.mark.parametrize(
    ("label", "parent", "given", "moves"),
    [
        ("aircraft", AIRCRAFT, None, True),
        ("avion", AIRCRAFT, None, True),
        ("aircraft_hangar", AIRCRAFT, False, False),
        ("aircraft_hangar", None, None, False),
        ("airliner", None, None, True),
        ("object", None, True, True),
    ],
)
def test_the_card_says_whether_its_objects_move(scene, label, parent, given, moves):
    with ScanOptions().open(Source.of(scene)) as opened:
        assert card_for(read_labels(TRUTH.assign(label=label)), [opened], parent, given).moves is moves


def test_ground_outside_the_aoi_teaches_nothing(scene, labels, tmp_path):
    east = np.sort(TRUTH.centroid.x)[17] + 1
    area = shapely.box(499_000, 5_590_000, east, 5_601_000)
    geopandas.GeoDataFrame(geometry=[area], crs=TRUTH.crs).to_file(tmp_path / "aoi.gpkg")
    _, labelled = prepared([scene], labels, aoi=tmp_path / "aoi.gpkg")
    assert (labelled[0].labels == 0).sum() == (TRUTH.centroid.x <= east).sum() < len(TRUTH)
    training, _ = cut_into_tiles(labelled, ["aircraft"], Progress())
    cut = [picture for picture in training if picture.valid is not None and not picture.valid[:, -1].any()]
    assert cut
    assert not any(picture.rgb[~picture.valid].any() for picture in cut)


def test_a_held_out_object_is_trained_on_in_no_scene(scene, tmp_path):
    def objects(pictures):
        return {round(float(box[2] - box[0]), 1) for picture in pictures for box in picture.targets_px}

    told_apart_by_width = TRUTH.centroid.buffer(15 + np.arange(len(TRUTH)) / 4).envelope
    told_apart_by_width.to_file(labels := tmp_path / "labels.gpkg")
    training, validation = cut_into_tiles(prepared([scene, scene], labels)[1], ["aircraft"], Progress())
    assert objects(validation)
    assert not objects(training) & objects(validation)


def test_a_new_target_gets_its_own_resolution_and_none_of_our_terms(scene, tmp_path):
    TRUTH.assign(label="hangar").set_geometry(TRUTH.scale(3, 3)).to_file(tmp_path / "hangars.gpkg")
    card, (labelled,) = prepared([scene], tmp_path / "hangars.gpkg", parent=None)
    assert card.labels == ("hangar",)
    assert np.median((labelled.boxes_px[:, 2:] - labelled.boxes_px[:, :2]).max(axis=1)) == pytest.approx(40, rel=0.05)
    assert "non-commercial" not in card.terms


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (TRUTH[:5], "too few labels: 5"),
        (TRUTH.set_geometry(TRUTH.translate(90_000, 0)), "None of the 24 labels"),
        (TRUTH.assign(label=["ship"] * 20 + ["tank"] * 4), "4 of the class tank"),
        (TRUTH.assign(label=["ship", "tank", None] * 8), "have no label"),
        (
            pandas.concat([TRUTH, TRUTH.iloc[[0] * 12].assign(label="tank")]),
            "tank on valid imagery all lie in one place",
        ),
        (TRUTH.set_geometry(TRUTH.centroid), "points or lines"),
        (TRUTH.set_geometry(TRUTH.scale(0.02, 0.02)), "too coarse"),
        (TRUTH.iloc[[0] * 12], "one place"),
    ],
)
def test_bad_labels_get_one_line_and_leave_nothing(scene, tmp_path, capsys, table, cause):
    table.to_file(labels := tmp_path / "labels.gpkg")
    assert main(["train", str(scene), "--labels", str(labels), "-o", str(tmp_path / "m.safetensors")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert list(tmp_path.iterdir()) == [labels]


def test_without_pytorch_the_remedy_is_named(scene, labels, tmp_path, monkeypatch):
    monkeypatch.setattr(user_training, "find_spec", lambda name: None)
    with pytest.raises(geodetect.GeodetectError, match=r"\[torch\]"):
        geodetect.train(scene, labels, tmp_path / "m.safetensors")


def test_an_interrupted_run_goes_on_and_its_model_scans(scene, labels, tmp_path, capsys):
    class StopAtVgg(Progress):
        def advance(self, stage, done, total):
            if stage == "training vgg":
                raise KeyboardInterrupt

    model = tmp_path / "mine.safetensors"
    with pytest.raises(KeyboardInterrupt):
        geodetect.train(scene, labels, model, minutes=0.05, progress=StopAtVgg())
    assert not model.exists()
    arguments = ["train", str(scene), "--labels", str(labels), "-o", str(model), "--minutes", "0.05"]
    assert main([*arguments, "--progress", "json"]) == 0
    events = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert {event["stage"] for event in events if "stage" in event} == {"reading", "training vgg"}
    assert events[-1]["before"]["truths"] == events[-1]["after"]["truths"] > 0
    card = read_card(model)
    assert card.terms == AIRCRAFT.terms
    assert f"model {AIRCRAFT.identity}" in card.lineage
    assert len(card.recipe["screen"]) == len(AIRCRAFT.recipe["screen"]) + 1
    assert geodetect.evaluate(geodetect.scan(scene, model=model), TRUTH)["recall"] > 0.8
    assert sorted(tmp_path.iterdir()) == [labels, tmp_path / "mine.labels.png", model]
