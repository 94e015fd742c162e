import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from geodetect.geometry import boxes

seeded = settings(derandomize=True, max_examples=40, deadline=None)


def random_boxes(seed, count=40):
    rng = np.random.default_rng(seed)
    return boxes.around(rng.uniform(0, 100, (count, 2)), rng.uniform(5, 50, (count, 2))), rng.random(count)


@seeded
@given(st.integers(0, 10**6))
def test_iou_agrees_with_polygon_geometry(seed):
    found, _ = random_boxes(seed, 12)
    shapes = shapely.box(*found.T)
    shared, joined = (shapely.area(how(shapes[:, None], shapes)) for how in (shapely.intersection, shapely.union))
    np.testing.assert_allclose(boxes.iou(found[:, None], found), shared / joined, atol=1e-12)


@seeded
@given(st.integers(0, 10**6), st.floats(0.1, 0.7), st.floats(0.5, 1.0))
def test_suppression_keeps_exactly_the_boxes_with_no_better_kept_duplicate(seed, max_iou, max_cover):
    found, scores = random_boxes(seed)
    expected = []
    for row in np.argsort(-scores):
        if not boxes.are_duplicates(found[expected], found[row], max_iou, max_cover).any():
            expected.append(row)
    assert boxes.nms(found, scores, max_iou, max_cover).tolist() == expected


def test_nothing_to_suppress():
    assert boxes.nms(np.zeros((0, 4)), np.zeros(0), 0.5).tolist() == []


def test_suppression_in_rounds_is_that_of_comparing_every_pair():
    rng = np.random.default_rng(0)
    crowd, scores = boxes.around(rng.uniform(0, 600, (1500, 2)), rng.uniform(10, 60, (1500, 2))), rng.random(1500)
    pairs = np.array(np.nonzero(boxes.are_duplicates(crowd[:, None], crowd, 0.3, 0.6)))
    assert boxes.nms(crowd, scores, 0.3, 0.6).tolist() == boxes.nms_of_pairs(scores, pairs).tolist()
