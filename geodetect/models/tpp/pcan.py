"""PCAN: RetinaNet with CMN on C3-C5, and beside it an optional head for the plant's parts."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from geodetect.models.layers import CentreHead, cell_centres, conv_bn_relu, decoded, doubled, normalised, start_quiet
from geodetect.models.tpp.backbone import ResNetStages
from geodetect.models.tpp.cmn import Cmn
from geodetect.models.tpp.settings import PcanSettings

STRIDES = (8, 16, 32, 64, 128)
# Width and height of RetinaNet's nine anchors, in strides.
ANCHOR_SHAPES = [
    (4 * 2 ** (octave / 3) * aspect**0.5, 4 * 2 ** (octave / 3) / aspect**0.5)
    for octave in range(3)
    for aspect in (0.5, 1.0, 2.0)
]


class Predictions(NamedTuple):
    """Anchors run by level, row, column and shape."""

    pyramid: list[Tensor]  # P3 to P7
    logits: Tensor  # (batch, anchors)
    deltas: Tensor  # (batch, anchors, 4)
    anchor_centres: Tensor  # (anchors, 2)
    anchor_sizes: Tensor  # (anchors, 2)


def anchors(height: int, width: int, device: torch.device | None = None) -> tuple[Tensor, Tensor]:
    """The centres and sizes, each (anchors, 2), for a picture of this size."""
    shapes, centres, sizes = torch.tensor(ANCHOR_SHAPES, device=device), [], []
    for stride in STRIDES:
        level = shapes.new_empty((height + stride - 1) // stride, (width + stride - 1) // stride)
        centre, size = torch.broadcast_tensors(cell_centres(level, stride)[:, :, None], shapes * stride)
        centres.append(centre.reshape(-1, 2))
        sizes.append(size.reshape(-1, 2))
    return torch.cat(centres), torch.cat(sizes)


def subnet(channels: int, depth: int, outputs: int, bias: float = 0.0) -> nn.Sequential:
    layers: list[nn.Module] = []
    for _ in range(depth):
        convolution = nn.Conv2d(channels, channels, 3, padding=1)
        nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
        layers += [convolution, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, start_quiet(nn.Conv2d(channels, outputs, 3, padding=1), bias))


class Pcan(nn.Module):
    """Takes (batch, height, width, 4) uint8 with sides that are multiples of 32. Boxes are corners in those pixels."""

    def __init__(self, settings: PcanSettings, pretrained: bool = False) -> None:
        super().__init__()
        channels = settings.channels
        self.backbone = ResNetStages(settings.backbone, pretrained, last_channels=settings.last_stage_channels)
        self.reduce = nn.ModuleList(nn.Conv2d(inputs, channels, 1) for inputs in self.backbone.channels)
        # CMN's deformable convolution stands in for the plain 3 x 3 that a feature pyramid has on each level.
        self.cmn = nn.ModuleList(Cmn(channels) for _ in range(3)) if settings.cmn else None
        self.smooth = None if settings.cmn else nn.ModuleList(conv_bn_relu(channels, channels)[:2] for _ in range(3))
        self.p6 = nn.Conv2d(self.backbone.channels[-1], channels, 3, stride=2, padding=1)
        self.p7 = nn.Sequential(nn.ReLU(), nn.Conv2d(channels, channels, 3, stride=2, padding=1))
        self.classify = subnet(channels, settings.head_depth, len(ANCHOR_SHAPES), bias=-4.6)
        self.regress = subnet(channels, settings.head_depth, 4 * len(ANCHOR_SHAPES))
        self.reports_parts = not settings.part_finder  # or else they only teach it what plants are made of
        self.parts = (
            nn.Sequential(conv_bn_relu(channels, channels), CentreHead(channels, len(settings.part_kinds), STRIDES[0]))
            if settings.part_kinds
            else None
        )

    def pyramid(self, rgba: Tensor) -> list[Tensor]:
        stages = self.backbone(normalised(rgba))
        levels = [reduce(stage) for reduce, stage in zip(self.reduce, stages, strict=True)]
        if self.cmn is not None:
            for index, block in enumerate(self.cmn):
                stride = STRIDES[index]
                valid = rgba[:, None, stride // 2 :: stride, stride // 2 :: stride, 3].float()
                levels[index] = block(levels[index], valid)
        for index in (1, 0):
            levels[index] = levels[index] + doubled(levels[index + 1])
        if self.smooth is not None:
            levels = [smooth(level) for smooth, level in zip(self.smooth, levels, strict=True)]
        p6 = self.p6(stages[-1])
        return [*levels, p6, self.p7(p6)]

    def predict(self, rgba: Tensor) -> Predictions:
        pyramid = self.pyramid(rgba)
        batch = rgba.shape[0]
        logits, deltas = [], []
        for level in pyramid:
            logits.append(self.classify(level).permute(0, 2, 3, 1).reshape(batch, -1))
            deltas.append(self.regress(level).permute(0, 2, 3, 1).reshape(batch, -1, 4))
        centres, sizes = anchors(rgba.shape[1], rgba.shape[2], rgba.device)
        return Predictions(pyramid, torch.cat(logits, 1).float(), torch.cat(deltas, 1).float(), centres, sizes)

    def forward(self, rgba: Tensor) -> tuple[Tensor, ...]:
        """Returns each anchor's logit and box, then the part head's logits and boxes if it reports them."""
        found = self.predict(rgba)
        plants = found.logits, decoded(found.deltas, found.anchor_centres, found.anchor_sizes)
        return (*plants, *self.parts(found.pyramid[0])) if self.parts and self.reports_parts else plants
