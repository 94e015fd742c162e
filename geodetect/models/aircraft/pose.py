"""The network that gives an aircraft's heading, length and span."""

import torch
from torch import Tensor, nn

from geodetect.models.aircraft.classifier import narrow_blocks
from geodetect.models.aircraft.settings import RlCnnSettings
from geodetect.models.layers import conv_bn_relu, normalised

HIDDEN = 128


class PoseNet(nn.Module):
    """Takes (batch, side, side, 4) uint8 crops, cut as VGG's are. Vectors are x to the right and y down.

    The fuselage's axis is clear long before its nose is, so the two are given apart: the axis as a vector at twice
    its angle, which is the same for either end.
    """

    def __init__(self, settings: RlCnnSettings) -> None:
        super().__init__()
        self.box_px, channels = settings.crop_px / settings.crop_span, settings.pose_widths[-1]
        cells = settings.crop_px >> (len(settings.pose_widths) + 1)
        self.layers = nn.Sequential(
            *narrow_blocks(settings.pose_widths),
            conv_bn_relu(channels, channels, stride=2),
            conv_bn_relu(channels, channels, stride=2),
            nn.Flatten(),
            nn.Linear(channels * cells**2, HIDDEN),
            nn.BatchNorm1d(HIDDEN),
            nn.ReLU(),
        )
        self.answer = nn.Linear(HIDDEN, 6)

    def forward(self, rgba: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns (batch, 2) each: the nose's vector, shorter where unsure; the axis's; length and span in pixels."""
        features = self.layers(normalised(rgba))
        with torch.autocast(rgba.device.type, enabled=False):  # half precision would round a heading by a degree
            nose, axis, growth = self.answer(features.float()).chunk(3, dim=1)
        return nose, axis, self.box_px * torch.exp(growth / 4)
