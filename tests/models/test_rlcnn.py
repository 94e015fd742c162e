from dataclasses import replace

import cv2
import numpy as np
import torch

from geodetect.geometry import boxes
from geodetect.learning.cards import rlcnn_card
from geodetect.models.aircraft.actions import ACTIONS, STOP, acted, locate
from geodetect.models.aircraft.agent import sampled
from geodetect.models.aircraft.detector import AircraftDetector
from geodetect.models.aircraft.proposals import EDGE_STRIDE, proposals_at_spots, proposals_in_window, within_limits
from geodetect.models.aircraft.settings import COMPACT, PAPER
from geodetect.models.detector import Window


def test_five_actions_keep_three_quarters_and_the_sixth_keeps_all():
    assert acted(torch.tensor([[0.0, 0, 80, 40]]), torch.arange(ACTIONS)).tolist() == [
        [0, 0, 60, 30],
        [20, 0, 80, 30],
        [0, 10, 60, 40],
        [20, 10, 80, 40],
        [10, 5, 70, 35],
        [0, 0, 80, 40],
    ]


def test_proposals_step_as_one_batch_for_at_most_seven_steps_and_remember_five():
    calls = []

    def shrink_wide_boxes(boxes_px, history):
        calls.append(history)
        return torch.eye(ACTIONS)[torch.where(boxes_px[:, 2] > 60, 0, STOP)]

    located, worth = locate(torch.tensor([[0.0, 0, 80, 80], [0, 0, 4096, 4096]]), shrink_wide_boxes)
    assert located[:, 2].tolist() == [60, 4096 * 0.75**6]
    assert worth.tolist() == [1, 0]
    assert [len(history) for history in calls] == [2] * 7
    assert calls[-1].tolist() == [[0] * 24 + [1, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0] * 5]


def test_state_is_pooled_from_inside_the_box():
    columns = torch.arange(10.0).expand(1, 1, 6, 10) + 0.5
    assert sampled(columns, torch.tensor([[2.0, 1, 6, 5]]), 2)[0, 0].round(decimals=4).tolist() == [[3, 5], [3, 5]]


def test_edgeboxes_encloses_each_outline_although_the_spots_are_rough():
    true_px = np.array([[40.0, 40, 100, 88], [104, 40, 164, 88], [60, 150, 88, 182]])
    edges = np.zeros((110, 110), np.float32)
    for box in true_px / EDGE_STRIDE:
        cv2.ellipse(edges, ((boxes.centres(box) - 0.5).tolist(), boxes.sizes(box).tolist(), 0), (1.0,))
    proposals_px, spots = proposals_at_spots(cv2.blur(edges, (2, 2)), boxes.scaled(true_px, 1.2) + 3, most=1)
    assert spots.tolist() == [0, 1, 2]
    assert boxes.iou(proposals_px, true_px).min() > 0.7


def test_without_a_screen_edgeboxes_searches_the_pictures_own_edges():
    rgb = cv2.circle(np.zeros((120, 160, 3), np.uint8), (100, 50), 20, (255, 255, 255), -1)
    assert boxes.iou(proposals_in_window(rgb, replace(PAPER, proposals=5))[0], np.array([80, 30, 121, 71])) > 0.7


def test_restriction_drops_boxes_too_small_too_large_or_too_long():
    sizes = np.array([[40, 50], [15, 25], [150, 170], [30, 70]])
    assert within_limits(boxes.around(np.zeros((4, 2)), sizes), PAPER).tolist() == [True, False, False, False]


def test_only_the_spots_that_pass_the_sieve_reach_vgg():
    spots_px = np.array([[10, 10, 40, 40], [100, 100, 130, 130]], np.float32)
    rgb = np.zeros((160, 160, 3), np.uint8)
    rgb[100:130, 100:130] = 255
    shown = []

    def screen(rgba):
        return np.ones((1, 2), np.float32), spots_px[None], np.zeros((1, 80, 80), np.float32), np.zeros((1, 1))

    def sieve(crops):
        return np.where(crops[:, 16, 16, 0], 2.0, -20.0), np.zeros((len(crops), 4))

    def vgg(crops):
        shown.extend(crops)
        return np.full(len(crops), 3.0), np.tile([8, 8, 40, 40], (len(crops), 1))

    networks = {"screen": screen, "sieve": sieve, "agent": lambda _, boxes_px: (boxes_px, 0), "vgg": vgg}
    card = rlcnn_card("aircraft", 1.0, replace(COMPACT, sieve_widths=(8,)))
    found = AircraftDetector(card, networks).raw_detections([Window.all_valid(rgb)])[0]["aircraft"]
    assert len(shown) == 1 and found.logits.tolist() == [[1, 3]]
    np.testing.assert_allclose(found.boxes_px, spots_px[1:], atol=0.01)
