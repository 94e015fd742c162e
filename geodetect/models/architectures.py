"""Builds each architecture's PyTorch networks from its settings."""

import logging

from torch import nn

from geodetect.models.aircraft.agent import Agent
from geodetect.models.aircraft.classifier import Classifier
from geodetect.models.aircraft.pose import PoseNet
from geodetect.models.aircraft.screen import Screen
from geodetect.models.aircraft.settings import RlCnnSettings
from geodetect.models.card import Card
from geodetect.models.tpp.part_finder import PartFinder
from geodetect.models.tpp.pcan import Pcan
from geodetect.models.tpp.refiner import Refiner
from geodetect.models.tpp.settings import PcanSettings

logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of the classifier weights, which are dropped on purpose


def settings_of(card: Card) -> PcanSettings | RlCnnSettings:
    return {"pcan": PcanSettings, "rlcnn": RlCnnSettings}[card.architecture](**card.settings)


def build_networks(settings: PcanSettings | RlCnnSettings, pretrained: bool = False) -> nn.ModuleDict:
    """`pretrained` downloads ImageNet weights for the backbones; a model file's weights need none."""
    networks = nn.ModuleDict()
    if isinstance(settings, PcanSettings):
        networks["pcan"] = Pcan(settings, pretrained)
        if settings.refiner:
            networks["refiner"] = Refiner(settings, pretrained)
        if settings.part_finder:
            networks["parts"] = PartFinder(settings, pretrained)
    else:
        if settings.screen:
            networks["screen"] = Screen(settings, pretrained)
        if settings.sieve_widths:
            networks["sieve"] = Classifier(settings.of_sieve())
        networks["agent"] = Agent(settings, pretrained)
        networks["vgg"] = Classifier(settings, pretrained)
        if settings.pose_widths:
            networks["pose"] = PoseNet(settings)
    return networks
