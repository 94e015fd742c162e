import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from geodetect.geometry import boxes
from geodetect.learning.augment.augmenter import Augmenter, Sample, random_turn
from geodetect.learning.augment.copy_paste import with_pasted_parts
from geodetect.learning.centre_loss import centre_targets
from geodetect.learning.data.images import IGNORED, LabelledImage, split_by_site
from geodetect.learning.data.sampler import Sampler


def bright_box(site="a", source="one"):
    rgb = np.full((120, 160, 3), 40, np.uint8)
    rgb[30:60, 70:120] = 220
    return LabelledImage(rgb, 1.0, np.array([[70, 30, 120, 60]], np.float32), np.array([0]), source, site)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 10**6), st.floats(0.4, 1.6))
def test_the_box_follows_its_object_through_any_flip_turn_and_zoom(seed, zoom):
    rng = np.random.default_rng(seed)
    view = Augmenter([]).sample(bright_box(), rng.uniform([85, 35], [105, 55]), random_turn(rng) * zoom, 128, rng)
    grey = view.rgba[..., :3].mean(axis=2)
    rows, columns = np.nonzero(grey > (grey.min() + grey.max()) / 2)
    np.testing.assert_allclose(
        view.boxes_px[0], [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1.5
    )


def test_ground_off_the_picture_is_invalid_and_an_object_that_barely_shows_is_ignored():
    view = Augmenter([]).sample(bright_box(), np.array([16.0, 64]), np.eye(2), 128, np.random.default_rng(0))
    assert not view.rgba[:, :47, 3].any()
    assert view.rgba[:119, 49:, 3].all()
    assert view.labels.tolist() == [IGNORED]


def test_a_picture_without_part_labels_teaches_nothing_of_parts():
    boxes_px = boxes.around(np.array([[20.0, 44]]), np.array([[16.0, 16]]))
    for labelled in (True, False):
        heat, counted, *_ = centre_targets(
            Sample(np.zeros((64, 64, 4)), boxes_px, np.array([1]), labelled), range(1, 2), 8
        )
        assert np.argwhere(heat == 1).tolist() == [[5, 2, 0]]
        assert (counted == labelled).all()


def test_no_site_is_on_both_sides_of_the_split():
    pictures = [bright_box(f"{source}{index // 3}", source) for source in "xy" for index in range(30)]
    training, validation = split_by_site(pictures, 0.2)
    assert not {p.site for p in training} & {p.site for p in validation}
    assert [p.source for p in validation] == ["x"] * 6 + ["y"] * 6


def test_a_recomposed_plant_holds_the_parts_that_it_was_given_and_no_plain_ground():
    rgb = np.full((600, 600, 3), 90, np.uint8)
    rgb[260:300, 260:300] = 250
    boxes_px = np.array([[250, 250, 350, 350], [260, 260, 300, 300]], np.float32)
    plant = LabelledImage(rgb, 2.0, boxes_px, np.array([0, 1]))
    sampler = Sampler([plant, LabelledImage(np.full_like(rgb, 90), 2.0, boxes_px[:0], np.zeros(0, int))])
    added = []
    for seed in range(20):
        new = with_pasted_parts(plant, 0, sampler, np.random.default_rng(seed))
        added.append(len(new.labels) - 2)
        assert new.boxes_px[0].tolist() == [
            *np.vstack([boxes_px, new.boxes_px[1:]])[:, :2].min(axis=0),
            *np.vstack([boxes_px, new.boxes_px[1:]])[:, 2:].max(axis=0),
        ]
        for left, top, right, bottom in new.boxes_px[2:].astype(int):
            assert new.rgb[top:bottom, left:right].mean() > 200
    assert min(added) == 0 < max(added)
    assert (rgb > 90).sum() == 40 * 40 * 3
    assert plant.boxes_px[0].tolist() == [250, 250, 350, 350]
