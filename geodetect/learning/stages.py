"""The stages of training, one for each network: how fast it learns, and its task."""

from dataclasses import dataclass, replace
from typing import Any

from torch import nn

from geodetect.learning.agent_task import AgentTask
from geodetect.learning.data.hard_negatives import with_hard_negatives
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.loop import Task
from geodetect.learning.pcan_task import PcanTask
from geodetect.learning.refiner_task import RefinerTask
from geodetect.learning.screen_task import ScreenTask
from geodetect.learning.vgg_task import VggTask
from geodetect.models.aircraft.detector import AircraftDetector
from geodetect.models.card import Card
from geodetect.models.torch_runtime import wrapped
from geodetect.models.tpp.detector import PlantDetector
from geodetect.models.tpp.settings import PcanSettings


@dataclass(frozen=True)
class Stage:
    learning_rate: float
    backbone_rate: float  # of the learning rate, for the pretrained layers
    time_share: float  # of the minutes given to its model


STAGES = {
    "pcan": Stage(1e-3, 0.4, 0.65),
    "refiner": Stage(1e-3, 0.4, 0.35),
    "screen": Stage(2e-3, 0.6, 0.55),
    "agent": Stage(1e-3, 0.0, 0.08),
    "vgg": Stage(1.5e-3, 0.15, 0.37),
}


def task_for(name: str, networks: nn.ModuleDict, card: Card, sampler: Sampler, **options: Any) -> Task:
    """Later stages learn from what the earlier ones, as they are now, hand them."""
    network: Any = networks[name]

    # Networks seldom err on images that they have learnt, so their fainter finds stand in for mistakes on new ground.
    match name:
        case "pcan" | "refiner":
            fainter = card.settings | {"refiner": False, "proposal_floor": 0.06}
            eager = PlantDetector(replace(card, settings=fainter), wrapped(networks))
            task = PcanTask if name == "pcan" else RefinerTask
            return task(
                network, PcanSettings(**card.settings), with_hard_negatives(sampler, eager), card.gsd_m, **options
            )
        case "screen":
            return ScreenTask(network, sampler, card.gsd_m)
        case "agent":
            return AgentTask(network, AircraftDetector(card, wrapped(networks)), sampler, **options)
        case _:
            fainter = card.settings | {"spot_floor": card.settings["apron_floor"]}
            return VggTask(
                network, AircraftDetector(replace(card, settings=fainter), wrapped(networks)), sampler, **options
            )
