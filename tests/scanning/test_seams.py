"""The window grid leaves no trace in the result."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import geodetect
from geodetect.geometry import boxes
from geodetect.scanning.detections import GridDetections
from geodetect.scanning.merge import merge
from tests.scanning.running import run_scan
from tests.scanning.shapes import CARD, ShapeDetector, assert_boxes, draw, save


@pytest.mark.parametrize("context", [1.0, 1.8])
@pytest.mark.parametrize(
    "box",
    [(880, 100, 920, 140), (830, 830, 870, 870), (700, 700, 1000, 1000), (500, 500, 1200, 1200), (300, 780, 1150, 920)],
    ids=["on a seam", "in four windows", "on a corner", "1.4 km plant on a corner", "nearly a window long"],
)
def test_one_box(box, context, tmp_path):
    path = save(tmp_path / "a.tif", draw(1800, 1800, [box]), gsd=2.0)
    found = geodetect.scan(path, model=ShapeDetector(gsd_m=2.0, context=context), min_score=0)
    assert_boxes(found, np.multiply(box, 2))
    assert not found["clipped"].item()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    shift=st.tuples(st.integers(0, 800), st.integers(0, 800)),
    seed=st.integers(0, 1000),
    context=st.sampled_from([1.0, 1.8]),
    batch_size=st.sampled_from([1, 4]),
)
def test_sliding_a_picture_changes_nothing(shift, seed, context, batch_size, tmp_path_factory):
    random = np.random.default_rng(seed)
    placed = np.zeros((0, 4), int)
    for longest in [700, 400, 300, *[150] * 10, *[40] * 30]:
        size = random.integers(14, longest, 2)
        corner = random.integers(0, 1100 - size) + shift
        box = np.array([*corner, *(corner + size)])
        if not boxes.areas(boxes.intersections(placed, np.add(box, (-2, -2, 2, 2)))).any():
            placed = np.vstack([placed, box])
    parts = [(left + 1, top + 1, left + 5, top + 5) for left, top, _, _ in placed[::2]]
    parts += [(right - 5, bottom - 5, right - 1, bottom - 1) for _, _, right, bottom in placed[::2]]
    path = save(tmp_path_factory.mktemp("slid") / "a.tif", draw(1900, 1900, placed[::2], placed[1::2], parts))
    layers = run_scan(path, model=ShapeDetector(batch_size, context=context)).layers
    path.unlink()
    assert_boxes(layers["detections"], placed[::2])
    assert_boxes(layers["candidates"], placed[1::2])
    assert_boxes(layers["parts"], parts)
    assert (layers["detections"]["tower"] == 2).all()
    owners = layers["detections"].set_index("id").geometry[layers["parts"]["detection_id"]]
    assert owners.contains(layers["parts"].geometry, align=False).all()


def test_no_second_look_at_what_a_neighbour_saw_whole(tmp_path, detector):
    result = run_scan(
        save(tmp_path / "a.tif", draw(1600, 400, [(880, 100, 920, 140), (790, 200, 830, 240)])), model=detector
    )
    assert (len(result.layers["detections"]), result.second_looks, detector.calls) == (2, 0, 2)


def test_one_second_look_serves_many(tmp_path, detector):
    row = [(780, top, 920, top + 20) for top in range(20, 800, 25)]
    result = run_scan(save(tmp_path / "a.tif", draw(1600, 850, row)), model=detector)
    assert_boxes(result.layers["detections"], row)
    assert result.second_looks == 1


def test_wingtip_to_wingtip_rows_are_neither_capped_nor_fused(tmp_path, detector):
    rows = [(x, y, x + 19, y + 19) for x in range(5, 1180, 20) for y in range(5, 1180, 20)]
    assert_boxes(geodetect.scan(save(tmp_path / "a.tif", draw(1200, 1200, rows)), model=detector), rows)


@pytest.mark.parametrize("size", [(37, 23), (901, 901), (1701, 300)])
def test_scanned_to_the_last_pixel(size, tmp_path, detector):
    width, height = size
    box = (width - 9, height - 9, width, height)
    layers = run_scan(save(tmp_path / "a.tif", draw(width, height, [box])), model=detector).layers
    assert_boxes(layers["detections"], box)
    assert layers["detections"]["clipped"].item()
    assert layers["coverage"].area.item() == width * height


def test_min_score_divides_detections_from_candidates(tmp_path, detector):
    path = save(tmp_path / "a.tif", draw(200, 200, [(10, 10, 40, 40)], weak=[(100, 100, 140, 140)]))
    assert geodetect.scan(path, model=detector)["score"].tolist() == [0.9]
    assert geodetect.scan(path, model=detector, min_score=0)["score"].tolist() == [0.9, 0.3]
    assert run_scan(path, model=detector, min_score=0.95).layers["candidates"]["id"].tolist() == [1, 2]


def sightings(boxes_px, scores, window, label=0):
    count = len(scores)
    return GridDetections.of(
        np.array(boxes_px, float), np.array(scores), np.full(count, label), np.zeros(count), window
    )


def test_the_end_of_a_plant_gives_way_to_the_whole_even_if_it_scores_higher():
    end = sightings([(600, 100, 800, 300)], [0.9], (0, 0, 900, 900))
    whole = sightings([(600, 100, 1200, 300)], [0.7], (450, 0, 1350, 900))
    assert merge(GridDetections.joined([end, whole]), CARD).boxes_px.tolist() == [[600, 100, 1200, 300]]


def test_different_labels_are_not_merged():
    both = [sightings([(0, 0, 10, 10)], [0.9], (0, 0, 900, 900), label) for label in (0, 1)]
    assert len(merge(GridDetections.joined(both), CARD)) == 2


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(0, 80))
def test_merging_through_the_index_equals_comparing_every_pair(seed, count):
    random = np.random.default_rng(seed)
    boxes_px, scores = (
        boxes.around(random.uniform(50, 200, (count, 2)), random.uniform(5, 60, (count, 2))),
        random.random(count),
    )
    expected = boxes_px[boxes.nms(boxes_px, scores, CARD.duplicate_iou, CARD.duplicate_cover)]
    assert merge(sightings(boxes_px, scores, (0, 0, 900, 900)), CARD).boxes_px.tolist() == expected.tolist()


def test_200_000_boxes_all_survive():
    corners = np.stack(np.meshgrid(np.arange(500), np.arange(400)), axis=-1).reshape(-1, 2) * 30.0
    found = sightings(np.hstack([corners, corners + 31]), np.full(len(corners), 0.9), (0, 0, 20_000, 20_000))
    assert len(merge(found, CARD)) == 200_000
