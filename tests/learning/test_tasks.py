"""Every network takes real training steps, in both settings, from random weights on drawn pictures."""

from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from examples.drawing import draw_airfield, draw_plants
from geodetect.learning.agent_task import AgentTask, Replay, ious_after, rewards
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.loop import Schedule, batches, train
from geodetect.learning.parts_task import PartsTask
from geodetect.learning.pcan_task import PcanTask
from geodetect.learning.refiner_task import RefinerTask
from geodetect.learning.screen_task import ScreenTask
from geodetect.learning.vgg_task import VggTask
from geodetect.models.aircraft import settings as aircraft
from geodetect.models.aircraft.actions import ACTIONS
from geodetect.models.architectures import build_networks, settings_of
from geodetect.models.crops import square_crops, squares, with_alpha
from geodetect.models.detector import Window
from geodetect.models.export import exported
from geodetect.models.file import read_card, read_model
from geodetect.models.loading import bundled_path, detector_for
from geodetect.models.onnx_runtime import onnx_networks
from geodetect.models.torch_runtime import load_weights, wrapped
from geodetect.models.tpp import settings as tpp
from training.data import NAMES, as_image

PLANTS = Sampler([as_image(draw_plants(1, size_m=1400, count=1), NAMES["tpp"]).at(2.0)])
AIRFIELD = Sampler([as_image(draw_airfield(1, size_m=400, count=4), NAMES["aircraft"]).at(1.0)])


def untrained(target, settings):
    torch.manual_seed(0)
    networks = build_networks(settings).eval()
    card = replace(read_card(bundled_path(target)), settings=asdict(settings), calibration={}, floor=0.0)
    return networks, detector_for(replace(card, part_labels=(), part_thresholds=()), wrapped(networks))


def learns(task, layer, steps=2):
    before = layer.weight.detach().clone()
    train(task, Schedule(minutes=1, max_steps=steps, weight_decay=0))
    return not torch.equal(before, layer.weight) and bool(layer.weight.isfinite().all())


def test_paper_pcan_trains_its_offsets_and_runs():
    networks, detector = untrained("tpp", replace(tpp.PAPER, proposal_floor=0.005))
    task = PcanTask(networks["pcan"], tpp.PAPER, PLANTS, 4.0, batch_shapes=[(160, 2)])
    assert learns(task, networks["pcan"].cmn[0].deformable[0].offsets)
    assert len(detector.detect([Window(PLANTS.images[0].rgb[:64, :64], np.ones((64, 64), bool))])[0])


@pytest.mark.parametrize("cmn", [True, False])
@pytest.mark.parametrize("part_loss_weight", [0.25, 0])
def test_cmn_and_the_part_loss_are_switches(cmn, part_loss_weight):
    settings = replace(tpp.COMPACT, cmn=cmn, part_loss_weight=part_loss_weight, refiner=False)
    network = untrained("tpp", settings)[0]["pcan"]
    task = PcanTask(network, settings, PLANTS, 2.0, [(160, 2)])
    losses = task.losses(next(batches(task, Schedule(minutes=1))), 0)
    assert ("attention" in losses) == bool(part_loss_weight)
    assert all(loss > 0 and loss.requires_grad for loss in losses.values())
    assert any("offsets" in name for name in network.state_dict()) == cmn


def test_refiner_trains():
    refiner = untrained("tpp", tpp.COMPACT)[0]["refiner"]
    assert learns(RefinerTask(refiner, tpp.COMPACT, PLANTS, 2.0), refiner.maps)


def test_the_part_finder_trains_and_is_asked_only_round_plants():
    networks, detector = untrained("tpp", replace(tpp.COMPACT, part_finder=True))
    assert learns(PartsTask(networks["parts"], detector.settings, PLANTS, 2.0, batch=2), networks["parts"].parts.heat)
    detector.networks["parts"] = None
    assert not len(detector.detect([Window.all_valid(PLANTS.images[0].rgb[:64, :64])])[0])


def test_paper_rlcnn_trains_and_runs():
    networks, detector = untrained("aircraft", replace(aircraft.PAPER, proposals=6))
    assert [layer.out_features for layer in networks["agent"].q[::3]] == [4096, 1024, 6]
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in networks["vgg"].backbone) == 13
    picture = AIRFIELD.images[0]
    left, top = (picture.targets_px[0, :2] - 30).clip(0).astype(int)
    small = replace(picture, rgb=picture.rgb[top : top + 128, left : left + 128].copy())
    small = replace(small, boxes_px=picture.boxes_px - np.array([left, top] * 2, np.float32))
    assert len(detector.detect([Window(small.rgb, np.ones((128, 128), bool))])[0])
    assert learns(
        VggTask(networks["vgg"], detector.settings, Sampler([small]), 1.0, batch=3), networks["vgg"].verdict[1], steps=1
    )
    assert learns(AgentTask(networks["agent"], detector, Sampler([small]), batch=2), networks["agent"].q[0], steps=1)


def test_the_bundled_aircraft_model_trains_on_and_exports():
    model = read_model(bundled_path("aircraft"))
    networks = load_weights(build_networks(settings_of(model.card)), model).eval()
    detector = detector_for(model.card, wrapped(networks))
    for exploration in ("expert", "random"):
        assert learns(AgentTask(networks["agent"], detector, AIRFIELD, exploration, batch=8), networks["agent"].q[0])
    assert learns(VggTask(networks["vgg"], detector.settings, AIRFIELD, 1.0, batch=8), networks["vgg"].box)
    assert learns(ScreenTask(networks["screen"], AIRFIELD, 1.0), networks["screen"].spots.heat)
    saved = exported(model.card, networks, [AIRFIELD.images[0].window(1.0)])
    assert not any(b"site-packages" in graph.onnx for graph in saved.graphs.values())
    assert len(saved.graphs["vgg"].onnx) < 100_000, "the integer graph holds its own copy of the kernels"
    picture = AIRFIELD.images[0]
    crops = square_crops(with_alpha(picture.window(1.0)), squares(picture.targets_px, 1.5), 48)
    np.testing.assert_allclose(onnx_networks(saved)["vgg"](crops)[1], wrapped(networks)["vgg"](crops)[1], atol=0.5)


def test_rewards_are_the_papers():
    box, in_its_corner = np.array([[0.0, 0, 80, 80]] * ACTIONS), np.array([[0.0, 0, 60, 60]] * ACTIONS)
    ious = ious_after(box, in_its_corner)
    assert ious[0].argmax() == 0
    assert rewards(ious, np.arange(ACTIONS), end_iou=0.6).tolist() == [1, -1, -1, -1, -1, -3]
    assert rewards(ious_after(box, box), np.arange(ACTIONS), end_iou=0.6).tolist() == [-1, -1, -1, -1, -1, 3]


def test_replay_keeps_the_latest_transitions_whole():
    replay = Replay(capacity=4)
    for first in (0, 3):
        replay.push(torch.arange(first, first + 3), -torch.arange(first, first + 3))
    numbers, negated = replay.sample(100, np.random.default_rng(0))
    assert set(numbers.tolist()) == {2, 3, 4, 5}
    assert torch.equal(numbers, -negated)
