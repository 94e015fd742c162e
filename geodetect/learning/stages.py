"""The stages of training, one for each network: how fast it learns, and its task."""

from dataclasses import dataclass, replace
from typing import Any

from torch import nn

from geodetect.learning.agent_task import AgentTask
from geodetect.learning.data.hard_negatives import Mistakes, false_aircraft, false_plants, with_mistakes
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.loop import Task
from geodetect.learning.parts_task import PartsTask
from geodetect.learning.pcan_task import PcanTask
from geodetect.learning.pose_task import PoseTask
from geodetect.learning.refiner_task import RefinerTask
from geodetect.learning.screen_task import ScreenTask
from geodetect.learning.vgg_task import VggTask
from geodetect.models.aircraft.detector import AircraftDetector
from geodetect.models.architectures import settings_of
from geodetect.models.card import Card
from geodetect.models.torch_runtime import wrapped
from geodetect.models.tpp.detector import PlantDetector


@dataclass(frozen=True)
class Stage:
    learning_rate: float
    backbone_rate: float  # of the learning rate, for the pretrained layers
    time_share: float  # its model's minutes are shared out in this proportion


STAGES = {
    "pcan": Stage(1e-3, 0.4, 0.65),
    "refiner": Stage(1e-3, 0.4, 0.35),
    "parts": Stage(1.5e-3, 0.4, 0.15),
    "screen": Stage(2e-3, 0.6, 0.55),
    "sieve": Stage(3e-3, 1.0, 0.12),
    "agent": Stage(1e-3, 0.0, 0.08),
    "vgg": Stage(1.5e-3, 0.15, 0.37),
    "pose": Stage(2e-3, 1.0, 0.2),
}


def task_for(name: str, networks: nn.ModuleDict, card: Card, sampler: Sampler, **options: Any) -> Task:
    """Later stages learn from what the earlier ones, as they are now, hand them."""
    network: Any = networks[name]
    settings: Any = settings_of(card)
    match name:
        case "agent":
            return AgentTask(network, AircraftDetector(card, wrapped(networks)), sampler, **options)
        case "pose":
            return PoseTask(network, settings, sampler, card.gsd_m, **options)
    sampler = with_mistakes(sampler, mistakes(networks, card, sampler))
    if name == "screen":
        return ScreenTask(network, sampler, card.gsd_m, **options)
    if name == "sieve":
        return VggTask(network, settings.of_sieve(), sampler, card.gsd_m, **options)
    task = {"pcan": PcanTask, "refiner": RefinerTask, "parts": PartsTask, "vgg": VggTask}[name]
    return task(network, settings, sampler, card.gsd_m, **options)


def mistakes(networks: nn.ModuleDict, card: Card, sampler: Sampler) -> Mistakes:
    """Networks seldom err on images that they have learnt, so their fainter finds stand in for new mistakes."""
    if card.architecture == "pcan":
        fainter = card.settings | {"refiner": False, "part_kinds": (), "proposal_floor": 0.06}
        of_any_class = replace(card, labels=card.labels[:1], settings=fainter)
        return false_plants(sampler, PlantDetector(of_any_class, wrapped(networks)))
    fainter = card.settings | {"spot_floor": 0.08, "apron_floor": 0.08, "sieve_widths": ()}
    return false_aircraft(sampler, AircraftDetector(replace(card, settings=fainter), wrapped(networks)))
