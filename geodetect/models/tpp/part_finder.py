"""Finds towers, stacks and coal yards round a plant, at the working resolution. PCAN sees too coarsely for stacks."""

from torch import Tensor, nn

from geodetect.models.layers import CentreHead, conv_bn_relu, doubled, normalised
from geodetect.models.tpp.backbone import ResNetStages
from geodetect.models.tpp.settings import PcanSettings

STRIDE = 8
WIDE, NARROW = 128, 64


class PartFinder(nn.Module):
    """Takes (batch, height, width, 4) uint8 with sides that are multiples of 32. Returns as a `CentreHead` does."""

    def __init__(self, settings: PcanSettings, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone = ResNetStages(settings.backbone, pretrained, with_c5=False, last_channels=WIDE)
        self.context = nn.ModuleList(conv_bn_relu(WIDE, WIDE, dilation=dilation) for dilation in (2, 3))
        self.from_coarse = conv_bn_relu(WIDE, NARROW, 1)
        self.from_fine = conv_bn_relu(self.backbone.channels[0], NARROW, 1)
        self.blend = nn.Sequential(conv_bn_relu(NARROW, NARROW), conv_bn_relu(NARROW, NARROW))
        self.parts = CentreHead(NARROW, len(settings.part_kinds), STRIDE)

    def forward(self, rgba: Tensor) -> tuple[Tensor, Tensor]:
        fine, coarse = self.backbone(normalised(rgba))
        for block in self.context:
            coarse = coarse + block(coarse)
        return self.parts(self.blend(doubled(self.from_coarse(coarse)) + self.from_fine(fine)))
