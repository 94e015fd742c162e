from dataclasses import replace

import numpy as np
import pytest
import torch
from torchvision.ops import deform_conv2d

from geodetect.learning.cards import pcan_card
from geodetect.models.architectures import build_networks
from geodetect.models.detector import Window
from geodetect.models.tpp.cmn import ContextGate, DeformableConv
from geodetect.models.tpp.detector import NO_PART_LOGIT, PlantDetector
from geodetect.models.tpp.part_loss import kmeans, part_anchors
from geodetect.models.tpp.settings import COMPACT, PAPER


def test_deformable_layer_equals_torchvisions_with_its_gradients():
    torch.manual_seed(0)
    layer = DeformableConv(6)
    torch.nn.init.normal_(layer.offsets.weight, std=0.3)  # offsets of several pixels, some off the map
    features = torch.randn(2, 6, 9, 13, requires_grad=True)
    ours = layer(features)
    theirs = deform_conv2d(features, layer.offsets(features), layer.mix.weight.view(6, 6, 3, 3), padding=1)
    torch.testing.assert_close(ours, theirs, atol=2e-5, rtol=0)
    for of in (features, layer.offsets.weight):
        gradients = (torch.autograd.grad(out.square().sum(), of, retain_graph=True)[0] for out in (ours, theirs))
        torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_global_context_ignores_ground_without_imagery():
    torch.manual_seed(0)
    gate, features = ContextGate(8), torch.randn(1, 8, 4, 4)
    padded = torch.cat([features, 9 * torch.randn(1, 8, 4, 4)], dim=3)
    valid = torch.cat([torch.ones(1, 1, 4, 4), torch.zeros(1, 1, 4, 4)], dim=3)
    torch.testing.assert_close(gate(padded, valid)[..., :4], gate(features, valid[..., :4]))


def test_paper_setting_has_the_papers_size():
    parameters = sum(parameter.numel() for parameter in build_networks(PAPER).parameters())
    assert parameters == pytest.approx(35.28e6, rel=0.005)


def test_kmeans_finds_separate_clusters():
    centres = np.array([[2.0, 3], [20, 4], [11, 30]])
    points = np.repeat(centres, 20, axis=0) + np.random.default_rng(0).normal(0, 0.3, (60, 2))
    found = kmeans(torch.tensor(points[None]).float(), 3)[0].numpy()
    np.testing.assert_allclose(sorted(found.tolist()), sorted(centres.tolist()), atol=0.3)


def test_part_loss_applies_at_the_anchors_where_channels_peak():
    pyramid = [torch.zeros(1, 16, side, side) for side in (8, 4, 2)]
    pyramid[0][0, :, 5, 2] = pyramid[1][0, :, 1, 3] = pyramid[2][0, :, 1, 0] = 1
    cells = (part_anchors(pyramid)[0] // 9).unique().tolist()
    assert cells == [5 * 8 + 2, 64 + 1 * 4 + 3, 64 + 16 + 1 * 2]


def test_a_plant_is_scored_by_the_surest_part_of_each_kind_in_its_box():
    plants_px = np.array([[0, 0, 100, 100], [200, 200, 300, 300]], np.float32)
    parts_px = np.array([[10, 10, 20, 20], [30, 30, 40, 40], [95, 95, 125, 125]], np.float32)
    part_logits = np.array([[1, -9], [2, -9], [5, 5]], np.float32)

    def pcan(rgba):
        return np.ones((1, 2), np.float32), plants_px[None], part_logits[None], parts_px[None]

    settings = replace(COMPACT, input_scale=1, refiner=False, part_kinds=("tower", "stack"), parts_in_score=True)
    detector = PlantDetector(pcan_card("tpp", 2.0, settings), {"pcan": pcan})
    found = detector.raw_detections([Window.all_valid(np.zeros((320, 320, 3), np.uint8))])[0]["tpp"]
    assert found.logits.tolist() == [[1, (2 + NO_PART_LOGIT) / 2], [1, NO_PART_LOGIT]]
