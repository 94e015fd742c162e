"""The bundled models on real test images: neither the file's form nor the window grid changes what is found."""

import json
from itertools import islice

import cv2
import numpy as np
import pytest

import geodetect
from geodetect.geometry import boxes
from geodetect.learning.data.images import read_coco
from geodetect.models.loading import load_detector
from geodetect.results.schema import CONFIDENT_SCORE
from tests.inventories.scenes import quarters
from tests.scanning.forms import FORMS
from tests.scanning.shapes import in_metres, on_map, save
from training.data import NAMES


def images(data, target, source):
    """The pixels and resolution of a source's test images, those with most objects first."""
    coco = json.loads((data / target / "test.json").read_text())
    truth = {image["id"]: [] for image in coco["images"] if image["source"] == source}
    for note in coco["annotations"]:
        if note["image_id"] in truth and note["category_id"] == 1:
            truth[note["image_id"]].append(note["bbox"])
    by_id = {image["id"]: image for image in coco["images"]}
    for key in sorted(truth, key=lambda key: -len(truth[key])):
        rgb = cv2.imread(data / target / by_id[key]["file_name"], cv2.IMREAD_COLOR)[..., ::-1]
        yield rgb.transpose(2, 0, 1), by_id[key]["gsd"]


def scan(path, detector):
    found = geodetect.scan(path, model=detector)
    return in_metres(found), found["score"].to_numpy() >= CONFIDENT_SCORE


def best_overlaps(these, those):
    return boxes.iou(these[:, None], those).max(axis=1, initial=0)


# The share of confident finds that every form must keep. On the fullest `rsod` picture small aircraft stand wingtip to
# wingtip, and turning it resamples them twice.
LEAST_KEPT = {"pleiades": 0.95, "rsod": 0.84}


@pytest.fixture(scope="module", params=LEAST_KEPT)
def airport(request, data, tmp_path_factory):
    detector, (pixels, gsd) = load_detector("aircraft", None, "cpu"), next(images(data, "aircraft", request.param))
    clean = scan(FORMS["clean"](tmp_path_factory.mktemp("clean"), pixels, gsd), detector)
    return detector, pixels, gsd, clean, LEAST_KEPT[request.param]


@pytest.mark.parametrize("form", [form for form in FORMS if form != "clean"])
def test_every_form_agrees_with_the_clean_file(form, airport, tmp_path):
    detector, pixels, gsd, (clean, clean_is_sure), least_kept = airport
    found, is_sure = scan(FORMS[form](tmp_path, pixels, gsd), detector)
    assert clean_is_sure.sum() >= 20
    # Confident finds, either way round: one that is near the threshold may cross it on any change of a pixel.
    assert np.mean(best_overlaps(clean[clean_is_sure], found) >= 0.5) >= least_kept
    assert np.mean(best_overlaps(found[is_sure], clean) >= 0.5) >= least_kept


@pytest.mark.parametrize(("target", "source", "count"), [("tpp", "muren", 25), ("aircraft", "rsod", 3)])
def test_a_picture_slid_across_the_window_grid(target, source, count, data, tmp_path):
    detector = load_detector(target, None, "cpu")
    gsd = detector.card.gsd_m
    overlaps = []
    for pixels, source_gsd in islice(images(data, target, source), count):
        scale = source_gsd / gsd
        picture = cv2.resize(np.dstack(list(pixels)), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        height, width, _ = picture.shape
        results = []
        # In a window of its own, then on the corner of four windows.
        for left, top in [(0, 0), (871 - width // 2, 838 - height // 2)]:
            canvas = np.zeros((3, top + height, left + width), np.uint8)
            canvas[:, top : top + height, left : left + width] = picture.transpose(2, 0, 1)
            found, is_sure = scan(save(tmp_path / "slid.tif", canvas, gsd, nodata=0), detector)
            results.append((found - np.multiply((left, top, left, top), gsd), is_sure))
        (first, is_sure), *others = results
        for found, found_is_sure in others:
            overlaps.extend(best_overlaps(first[is_sure], found))
            pieces = boxes.share_inside(found[found_is_sure], first[is_sure][:, None]) > 0.6
            assert (pieces.sum(axis=1) <= 1).all(), "an object was split or doubled"
    assert len(overlaps) >= 10
    assert np.mean(np.array(overlaps) >= 0.7) >= 0.97


def test_a_plant_of_1400_m_on_the_corner_of_four_windows_is_one_box(data, tmp_path):
    """The only plant that long is a training one, so this checks the seams, not the accuracy."""
    pictures = read_coco(data / "tpp" / "train.json", NAMES["tpp"], 2.0)
    picture = max(pictures, key=lambda each: boxes.sizes(each.targets_px * each.gsd_m).max(initial=0)).at(2.0)
    (true_px,) = picture.targets_px
    assert boxes.sizes(true_px).max() * 2 > 1400
    left, top = (852 - boxes.centres(true_px)).astype(int)
    canvas = cv2.copyMakeBorder(picture.rgb, top, 400, left, 400, cv2.BORDER_CONSTANT, value=cv2.mean(picture.rgb))
    found, _ = scan(save(tmp_path / "corner.tif", canvas.transpose(2, 0, 1), 2.0), load_detector("tpp", None, "cpu"))
    true_m = (true_px + np.array([left, top, left, top])) * 2
    (on_plant,) = found[boxes.share_inside(found, true_m) > 0.3]
    assert boxes.iou(on_plant, true_m) > 0.7


def test_airports_cut_into_pieces_in_four_crss_list_what_the_whole_lists(data, tmp_path):
    detector, (whole, listed) = load_detector("aircraft", None, "cpu"), (0, 0)
    for number, (pixels, gsd) in enumerate(islice(images(data, "aircraft", "pleiades"), 4)):
        scene = save(tmp_path / f"{number}.tif", pixels, gsd)
        pieces = quarters(scene, tmp_path / str(number), pixels.shape[1], 200)
        whole += len(geodetect.scan(scene, model=detector))
        listed += len(geodetect.inventory(pieces, model=detector).detections)
    assert whole > 100
    assert listed == pytest.approx(whole, rel=0.02)


def test_a_small_scene_gives_the_same_boxes_in_tiles_and_in_strips(data, tmp_path):
    detector, (pixels, gsd) = load_detector("aircraft", None, "cpu"), next(images(data, "aircraft", "rsod"))
    tiled, striped = (scan(FORMS[form](tmp_path, pixels, gsd), detector)[0] for form in ("clean", "one_strip"))
    assert len(tiled) >= 20
    np.testing.assert_array_equal(tiled, striped)


@pytest.mark.parametrize(("site", "standing"), [("us-brayton", 2018), ("us-mount-tom", 2014)])
def test_a_demolished_plant_is_gone_if_it_was_seen_standing(data, tmp_path, site, standing):
    coco = [json.loads((data / "tpp" / name).read_text()) for name in ("train.json", "test.json")]
    gsd_of = {image["file_name"]: image["gsd"] for each in coco for image in each["images"]}
    for year in (standing, 2022):
        name = f"images/{site}-{year}.webp"
        rgb = cv2.imread(data / "tpp" / name, cv2.IMREAD_COLOR_RGB)
        save(tmp_path / f"{year}-06-01.tif", rgb.transpose(2, 0, 1), gsd_of[name])
    register = on_map(0, 0, *np.multiply(rgb.shape[1::-1], gsd_of[name])).centroid
    (row,) = geodetect.inventory(tmp_path, "tpp", register=register).layers["register"].itertuples()
    assert row.gd_status == "gone", row.gd_reason
    assert (row.gd_first_seen.year, row.gd_last_seen.year, row.gd_last_looked.year) == (standing, standing, 2022)
