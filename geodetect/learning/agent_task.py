"""Deep Q-learning for the agent: the paper's rewards, experience replay, a target network and an expert to imitate."""

import copy
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from geodetect.errors import ModelError
from geodetect.geometry import boxes
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.loop import Arrays, Batch, batch_of
from geodetect.learning.screen_task import SIDE_PX, apron_sample
from geodetect.models.aircraft.actions import ACTIONS, HISTORY, MAX_STEPS, STOP, acted, remembered
from geodetect.models.aircraft.agent import Agent
from geodetect.models.aircraft.detector import AircraftDetector

DISCOUNT = 0.9
END_REWARD = 3.0
MOST_VIEWS = 200  # explored for one update
TARGET_REFRESH = 200  # updates between copies into the target network

# The paper gives two rules. "expert": explore with the expert, otherwise follow Q (its section 4.2.1).
# "random": explore at random, otherwise follow the expert (its Algorithm 1).
Exploration = Literal["expert", "random"]


def ious_after(boxes_px: np.ndarray, true_px: np.ndarray) -> np.ndarray:
    """(n, 6): the IoU that each action would leave. The expert takes the highest."""
    return boxes.iou(acted(torch.from_numpy(boxes_px[:, None]), torch.arange(ACTIONS)).numpy(), true_px[:, None])


def rewards(ious: np.ndarray, actions: np.ndarray, end_iou: float) -> np.ndarray:
    """A move earns 1 if it raises the IoU, else -1. Stopping earns 3 from `end_iou` up, else -3."""
    before, after = ious[:, STOP], ious[np.arange(len(actions)), actions]
    at_end = np.where(before >= end_iou, END_REWARD, -END_REWARD)
    return np.where(actions == STOP, at_end, np.where(after > before, 1.0, -1.0)).astype(np.float32)


class Replay:
    """A ring of the latest transitions: columns of state, action, reward and next state."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.pushed = capacity, 0
        self._columns: list[Tensor] = []

    def push(self, *columns: Tensor) -> None:
        if not self._columns:
            self._columns = [column.new_empty(self.capacity, *column.shape[1:]) for column in columns]
        slots = torch.arange(self.pushed, self.pushed + len(columns[0])) % self.capacity
        for stored, column in zip(self._columns, columns, strict=True):
            stored[slots] = column
        self.pushed += len(slots)

    def sample(self, count: int, rng: np.random.Generator) -> list[Tensor]:
        slots = torch.from_numpy(rng.integers(min(self.pushed, self.capacity), size=count))
        return [stored[slots] for stored in self._columns]


class AgentTask:
    def __init__(
        self,
        network: Agent,
        detector: AircraftDetector,
        sampler: Sampler,
        exploration: Exploration = "expert",
        batch: int = 256,
    ) -> None:
        """`detector` supplies the earlier stages, so that episodes start from the proposals that a scan gives."""
        self.network, self.detector, self.sampler = network, detector, sampler
        self.exploration, self.end_iou, self.batch = exploration, detector.settings.agent_end_iou, batch
        self.frozen: list[nn.Module] = [] if network.backbone is None else [network.backbone]
        self.replay, self.updates = Replay(capacity=400 * batch), 0

    def draw(self, rng: np.random.Generator) -> Arrays:
        """Only a seed: the agent gathers its own experience, with the network."""
        return {"seed": rng.integers(2**62, size=1)}

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        rng = np.random.default_rng(int(batch["seed"]))
        if self.updates % TARGET_REFRESH == 0:
            self._target = copy.deepcopy(self.network.q).eval()
        self.updates += 1
        for _ in range(MOST_VIEWS):
            if self.replay.pushed >= self.batch * (1 + self.updates / 8):  # a transition is replayed about 8 times
                break
            self.explore(rng, epsilon=max(0.1, 0.9 - 3 * progress))
        if not self.replay.pushed:
            raise ModelError("The first stage has not learnt to propose these objects yet. Train for more --minutes.")
        states, actions, earned, next_states = self.replay.sample(self.batch, rng)
        with torch.no_grad():
            wanted = earned + DISCOUNT * self._target(next_states.float()).amax(dim=1) * (actions != STOP)
        values = self.network.q(states.float()).float().gather(1, actions[:, None])[:, 0]
        return {"bellman": nn.functional.mse_loss(values, wanted)}

    @torch.no_grad()
    def explore(self, rng: np.random.Generator, epsilon: float) -> None:
        sample = apron_sample(self.sampler, self.detector.card.gsd_m, True, rng, SIDE_PX)
        seen, true_px = self.detector.screen([sample.rgba])[0], sample.boxes_px[sample.labels == 0]
        boxes_px = self.detector.restrict(self.detector.propose(seen)).boxes_px
        ious = boxes.iou(boxes_px[:, None], true_px)
        on_aircraft = np.flatnonzero(ious.max(axis=1, initial=0) > 0.1)[: self.batch]
        if len(on_aircraft):
            window = torch.as_tensor(seen.agent_view, device=next(self.network.parameters()).device)
            self._play(window, boxes_px[on_aircraft], true_px[ious[on_aircraft].argmax(axis=1)], rng, epsilon)

    def _play(
        self, window: Tensor, boxes_px: np.ndarray, true_px: np.ndarray, rng: np.random.Generator, epsilon: float
    ) -> None:
        history = np.zeros((len(boxes_px), HISTORY), np.float32)
        states = self._states(window, boxes_px, history)
        for step in range(MAX_STEPS):
            ious = ious_after(boxes_px, true_px)
            actions = self._choose(states, ious, rng, epsilon) if step < MAX_STEPS - 1 else np.full(len(ious), STOP)
            chosen = torch.from_numpy(actions)
            boxes_px = acted(torch.from_numpy(boxes_px), chosen).numpy()
            history = remembered(torch.from_numpy(history), chosen).numpy()
            next_states = self._states(window, boxes_px, history)
            taken, earned = (
                batch_of(column, self.network) for column in (actions, rewards(ious, actions, self.end_iou))
            )
            self.replay.push(states.half(), taken, earned, next_states.half())
            moving = actions != STOP
            if not moving.any():
                break
            boxes_px, true_px, history, states = boxes_px[moving], true_px[moving], history[moving], next_states[moving]

    def _states(self, window: Tensor, boxes_px: np.ndarray, history: np.ndarray) -> Tensor:
        return self.network.state(window, batch_of(boxes_px, self.network).float(), batch_of(history, self.network))

    def _choose(self, states: Tensor, ious: np.ndarray, rng: np.random.Generator, epsilon: float) -> np.ndarray:
        exploring, expert = rng.random(len(ious)) < epsilon, ious.argmax(axis=1)
        if self.exploration == "random":
            return np.where(exploring, rng.integers(ACTIONS, size=len(ious)), expert)
        return np.where(exploring, expert, self.network.q(states).argmax(dim=1).cpu().numpy())
