import numpy as np
import pytest

from geodetect.models.refine import refine_boxes


def box_the_bright_pixels(crops):
    bright = crops[..., 0] / 255
    sides = []
    for profile in (bright.max(axis=1), bright.max(axis=2)):
        middle = (profile * (np.arange(profile.shape[1]) + 0.5)).sum(axis=1) / profile.sum(axis=1)
        sides.append((middle - profile.sum(axis=1) / 2, middle + profile.sum(axis=1) / 2))
    return [np.ones(len(crops)), np.column_stack([sides[0][0], sides[1][0], sides[0][1], sides[1][1]])]


@pytest.mark.parametrize("views", [1, 2, 4, 8])
@pytest.mark.parametrize("side", [48, 160])
def test_every_flip_and_turn_maps_back_to_the_same_window_pixels(views, side):
    rgba = np.zeros((200, 300, 4), np.uint8)
    rgba[20:50, 110:170], rgba[..., 3] = 255, 1
    rough_px = np.array([[100.0, 5, 160, 45]] * 9)  # its crop runs off the top
    [(logits, found_px)] = refine_boxes(box_the_bright_pixels, [rgba], [rough_px], 1.8, side, views)
    np.testing.assert_allclose(found_px, [[110, 20, 170, 50]] * 9, atol=0.3)
    assert logits.tolist() == [1] * 9


def test_the_crops_of_several_windows_share_a_batch_and_each_gets_its_own_back():
    pictures, calls = np.zeros((3, 200, 200, 4), np.uint8), []
    pictures[..., 3] = 1
    pictures[0, 40:80, 50:90, :3] = pictures[2, 100:140, 20:60, :3] = 255
    true_px = [np.array([[50.0, 40, 90, 80]]), np.zeros((0, 4)), np.array([[20.0, 100, 60, 140]] * 2)]

    def network(crops):
        calls.append(len(crops))
        return box_the_bright_pixels(crops)

    answers = refine_boxes(network, list(pictures), [own + 4 for own in true_px], 1.8, 64, views=1)
    assert calls == [3]
    for (logits, found_px), own_px in zip(answers, true_px, strict=True):
        assert len(logits) == len(own_px)
        np.testing.assert_allclose(found_px, own_px, atol=1.5)
