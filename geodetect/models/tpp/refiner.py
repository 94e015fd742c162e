"""The refiner: re-boxes and rescores a plant on a crop at the plant's own scale."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from geodetect.models.layers import (
    CentreHead,
    cell_centres,
    conv_bn_relu,
    doubled,
    normalised,
    start_quiet,
    with_class_logits,
)
from geodetect.models.tpp.backbone import ResNetStages
from geodetect.models.tpp.settings import PcanSettings

STRIDE = 8
WIDE, NARROW = 128, 48


class Refined(NamedTuple):
    logits: Tensor  # whether a plant is centred here, as `with_class_logits` gives them
    boxes: Tensor  # (batch, 4) crop pixels
    mask_logits: Tensor  # (batch, cells, cells) inside the plant's box or not
    features: Tensor  # (batch, channels, cells, cells)


class Refiner(nn.Module):
    """Takes (batch, side, side, 4) uint8 crops.

    It is not told the box that the crop was cut round, so repeating it settles on one answer from any start.
    """

    def __init__(self, settings: PcanSettings, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone = ResNetStages(settings.backbone, pretrained, with_c5=False)
        fine, coarse = self.backbone.channels
        self.reduce = conv_bn_relu(coarse, WIDE, 1)
        cells = settings.refiner_crop_px // (2 * STRIDE)
        self.position = nn.Parameter(torch.zeros(1, WIDE, cells, cells))  # of two plants, the central one is meant
        self.context = nn.ModuleList(conv_bn_relu(WIDE, WIDE, dilation=dilation) for dilation in (1, 2, 4, 1))
        self.from_coarse = conv_bn_relu(WIDE, NARROW, 1)
        self.from_fine = conv_bn_relu(fine, NARROW, 1)
        self.blend = nn.Sequential(conv_bn_relu(NARROW, NARROW), conv_bn_relu(NARROW, NARROW))
        self.maps = start_quiet(nn.Conv2d(NARROW, 5, 3, padding=1))  # four edges and the mask
        self.verdict = nn.Sequential(nn.Dropout(0.2), nn.Linear(2 * WIDE, 1))
        self.classes = nn.Linear(2 * WIDE, settings.classes) if settings.classes > 1 else None
        # Only trained, never reported: finding towers and coal teaches what the plant's box must hold.
        self.parts = CentreHead(NARROW, len(settings.part_kinds), STRIDE) if settings.part_kinds else None

    def predict(self, rgba: Tensor) -> Refined:
        fine, coarse = self.backbone(normalised(rgba))
        coarse = self.reduce(coarse) + self.position
        for block in self.context:
            coarse = coarse + block(coarse)
        features = self.blend(doubled(self.from_coarse(coarse)) + self.from_fine(fine))
        maps = self.maps(features).float()
        # Each edge is the expected x or y under its own map, which is finer than a cell.
        positions = cell_centres(maps, STRIDE).flatten(0, 1).transpose(0, 1).repeat(2, 1)
        boxes = (maps[:, :4].flatten(2).softmax(dim=-1) * positions).sum(dim=-1)
        inside = nn.functional.avg_pool2d(torch.sigmoid(maps[:, 4:]).detach(), 2)
        plant = (coarse * inside).sum(dim=(2, 3)) / (inside.sum(dim=(2, 3)) + 1)
        pooled = torch.cat([plant, coarse.mean(dim=(2, 3))], dim=1)
        return Refined(with_class_logits(self.verdict(pooled), self.classes, pooled), boxes, maps[:, 4], features)

    def forward(self, rgba: Tensor) -> tuple[Tensor, Tensor]:
        refined = self.predict(rgba)
        return refined.logits, refined.boxes
