"""The one training loop: seeded, run by the clock, and resumable from its checkpoint."""

import copy
import io
import itertools
import logging
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

log = logging.getLogger(__name__)

ECHOED_BATCHES = 100

Arrays = dict[str, np.ndarray]
Batch = dict[str, Tensor]  # the same, on the network's device


class Task(Protocol):
    """One network and what it is trained for."""

    @property
    def network(self) -> nn.Module: ...

    @property
    def frozen(self) -> Sequence[nn.Module]:
        """Layers that keep their weights, which spares the costliest part of the backward pass."""

    def draw(self, rng: np.random.Generator) -> Arrays:
        """A batch's inputs and targets. It may run in a worker process, so it must not use the network."""

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """The batch's weighted losses. `progress` runs from 0 to 1 over the run."""


@dataclass(frozen=True)
class Schedule:
    minutes: float
    learning_rate: float = 1e-3
    backbone_rate: float = 0.4  # of `learning_rate`, for the pretrained layers; 0 freezes them and their statistics
    weight_decay: float = 0.05
    averaged_share: float = 0.05  # the result averages the weights over about this share of the run
    seed: int = 0
    max_steps: int | None = None  # follow steps instead of the clock, which makes a run repeatable
    device: str = "cpu"
    checkpoint_seconds: float = 30.0
    workers: int = 0  # processes that draw batches ahead, for a GPU that would otherwise wait
    echoes: int = 0  # for such a GPU too: how many recent batches are learnt again after each new one

    def progress(self, seconds: float, steps: int) -> float:
        return steps / self.max_steps if self.max_steps else seconds / (60 * self.minutes)

    def rate(self, progress: float) -> float:
        warm_up = min(1.0, 0.02 + progress / 0.02)
        return self.learning_rate * warm_up * (0.02 + 0.98 * (1 + math.cos(math.pi * progress)) / 2)


class _Steps(Dataset):
    """Each step's batch follows from the seed and its number, so that neither workers nor resuming change it."""

    def __init__(self, task: Task, seed: int) -> None:
        self.task, self.seed = task, seed

    def __getitem__(self, step: int) -> Arrays:
        return self.task.draw(np.random.default_rng([self.seed, step]))


def batches(task: Task, schedule: Schedule, first_step: int = 0) -> Iterator[Batch]:
    steps, rng = _Steps(task, schedule.seed), np.random.default_rng(schedule.seed)
    recent: deque[Batch] = deque(maxlen=ECHOED_BATCHES if schedule.echoes else 1)
    for batch in DataLoader(steps, None, sampler=itertools.count(first_step), num_workers=schedule.workers):
        recent.append({name: values.to(schedule.device, non_blocking=True) for name, values in batch.items()})
        yield recent[-1]
        yield from (recent[index] for index in rng.integers(len(recent), size=schedule.echoes))


def train(
    task: Task,
    schedule: Schedule,
    checkpoint: Path | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> int:
    """Train `task.network` in place, resuming from `checkpoint` if it exists. Returns the number of steps taken."""
    torch.manual_seed(schedule.seed)
    network = task.network.to(schedule.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    backbones = [layers for name, layers in network.named_modules() if name.split(".")[-1] == "backbone"]
    for layers in [*task.frozen, *(() if schedule.backbone_rate else backbones)]:
        layers.requires_grad_(False).eval()
    optimiser = _optimiser(network, schedule)
    average = copy.deepcopy(network.state_dict())
    seconds, steps = 0.0, 0
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, map_location=schedule.device)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        average, seconds, steps = saved["average"], saved["seconds"], saved["steps"]
    started, reported = time.monotonic() - seconds, seconds
    recent: dict[str, list[Tensor]] = defaultdict(list)
    progress = schedule.progress(seconds, steps)
    drawn = batches(task, schedule, steps)
    while progress < 1:
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate(progress) * group["share"]
        with torch.autocast(torch.device(schedule.device).type, torch.bfloat16, _has_bfloat16(schedule.device)):
            losses = task.losses(next(drawn), progress)
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5.0, error_if_nonfinite=True)
        optimiser.step()
        seconds, steps = time.monotonic() - started, steps + 1
        progress = schedule.progress(seconds, steps)
        blend(average, network.state_dict(), min(1.0, max(progress / schedule.averaged_share, 8) / steps))
        if on_progress:
            on_progress(progress)
        for name, loss in losses.items():
            recent[name].append(loss.detach())
        if seconds - reported >= schedule.checkpoint_seconds or progress >= 1:
            means = "  ".join(f"{name} {torch.stack(values).mean():.3f}" for name, values in recent.items())
            log.info("%3.0f%%  step %d  %s", 100 * min(progress, 1), steps, means)
            recent.clear()
            reported = seconds
            if checkpoint:
                state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "average": average}
                # Through memory, because PyTorch reports a full disk as an obscure RuntimeError.
                torch.save({**state, "seconds": seconds, "steps": steps}, content := io.BytesIO())
                (staged := checkpoint.with_suffix(".part")).write_bytes(content.getbuffer())
                staged.replace(checkpoint)
    network.load_state_dict(average)
    network.eval()
    return steps


def batch_of(arrays: Sequence[np.ndarray] | np.ndarray, network: nn.Module) -> Tensor:
    """Stack arrays on the device that `network` is on."""
    return torch.from_numpy(np.asarray(arrays)).to(next(network.parameters()).device)


def _optimiser(network: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    groups = defaultdict(list)
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            share = schedule.backbone_rate if "backbone" in name.split(".") else 1.0
            groups[share, schedule.weight_decay if parameter.ndim > 1 else 0.0].append(parameter)
    return torch.optim.AdamW(
        [{"params": members, "share": share, "weight_decay": decay} for (share, decay), members in groups.items()],
        fused=True,
    )


def _has_bfloat16(device: str) -> bool:
    """Emulated bfloat16 is slower than float32."""
    if device == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.cuda.is_bf16_supported(False)


def blend(state: dict[str, Tensor], other: dict[str, Tensor], share: float) -> None:
    """Move a network's state, in place, by `share` of the way to another."""
    for name, value in other.items():
        if value.is_floating_point():
            state[name].lerp_(value, share)
