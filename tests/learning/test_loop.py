import copy
from collections import OrderedDict
from itertools import islice

import numpy as np
import pytest
import torch

from geodetect.learning.calibration import fit_logistic
from geodetect.learning.loop import Schedule, batches, train
from geodetect.models.raw_detections import sigmoid


class Line:
    frozen = ()

    def __init__(self, interrupt_at=2.0):
        torch.manual_seed(0)
        self.network, self.interrupt_at = torch.nn.Linear(1, 1), interrupt_at

    def draw(self, rng):
        return {"x": rng.normal(size=(16, 1))}

    def losses(self, batch, progress):
        if progress >= self.interrupt_at:
            raise KeyboardInterrupt
        x = batch["x"].float()
        return {"error": (self.network(x) - (3 * x - 1)).square().mean()}


def test_an_interrupted_run_ends_with_the_weights_of_a_whole_one(tmp_path):
    schedule = Schedule(minutes=1, learning_rate=0.2, weight_decay=0, max_steps=100, checkpoint_seconds=0)
    train(whole := Line(), schedule)
    with pytest.raises(KeyboardInterrupt):
        train(Line(interrupt_at=0.5), schedule, tmp_path / "checkpoint")
    assert train(resumed := Line(), schedule, tmp_path / "checkpoint") == 100
    assert resumed.network.weight.item() == whole.network.weight.item() == pytest.approx(3, abs=0.05)


def test_workers_draw_the_same_batches_and_echoes_repeat_earlier_ones():
    def first(count, **options):
        return [batch["x"].sum().item() for batch in islice(batches(Line(), Schedule(1, **options)), count)]

    fresh, echoed = first(4), first(12, workers=1, echoes=2)
    assert echoed[::3] == fresh
    assert all(total in fresh[: index // 3 + 1] for index, total in enumerate(echoed))


def test_the_clock_ends_a_run():
    assert train(Line(), Schedule(minutes=1e-9)) == 1


def test_calibration_recovers_the_true_odds():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (20_000, 2))
    hits = rng.random(len(logits)) < sigmoid(logits @ [0.3, 1.2] - 1)
    np.testing.assert_allclose(fit_logistic(logits, hits), [0.3, 1.2, -1], atol=0.06)


def test_a_backbone_with_no_rate_keeps_its_weights_and_its_statistics():
    task = Line()
    task.network = torch.nn.Sequential(OrderedDict(backbone=torch.nn.BatchNorm1d(1), head=task.network))
    before = copy.deepcopy(task.network.state_dict())
    train(task, Schedule(minutes=1, backbone_rate=0, max_steps=5))
    changed = {name for name, values in task.network.state_dict().items() if not values.equal(before[name])}
    assert changed == {"head.weight", "head.bias"}
