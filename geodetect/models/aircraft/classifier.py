"""The VGG that says whether a located box holds an aircraft, and corrects its last few pixels."""

from collections.abc import Sequence
from itertools import pairwise

import timm
import torch
from torch import Tensor, nn

from geodetect.models.aircraft.settings import RlCnnSettings
from geodetect.models.layers import conv_bn_relu, decoded, normalised, with_class_logits


def imagenet_layers(count: int, pretrained: bool) -> nn.Sequential:
    """The first layers of VGG-16."""
    if not count:
        return nn.Sequential()
    # Built without its 120 million dense weights, which are not used.
    with torch.device("cpu" if pretrained else "meta"):
        vgg = timm.create_model("vgg16.tv_in1k", pretrained)
    layers = nn.Sequential(*list(vgg.get_submodule("features").children())[:count])
    if not pretrained:
        for layer in layers.to_empty(device="cpu"):
            if isinstance(layer, nn.Conv2d):
                layer.reset_parameters()
    return layers


def narrow_blocks(widths: Sequence[int]) -> list[nn.Module]:
    """VGG's blocks of two, two and then three convolutions, with batch normalisation so that they train afresh."""
    layers: list[nn.Module] = []
    for block, (inputs, width) in enumerate(pairwise([3, *widths])):
        layers += [nn.MaxPool2d(2)] if block else []
        layers += [conv_bn_relu(inputs, width), *(conv_bn_relu(width, width) for _ in range(1 if block < 2 else 2))]
    return layers


class Classifier(nn.Module):
    """Takes (batch, side, side, 4) uint8 crops. Returns a logit and a box in crop pixels for each."""

    def __init__(self, settings: RlCnnSettings, pretrained: bool = False) -> None:
        super().__init__()
        self.crop_px, self.box_px = settings.crop_px, settings.crop_px / settings.crop_span
        self.backbone = imagenet_layers(settings.vgg_layers, pretrained)
        layers = narrow_blocks(settings.vgg_widths)
        so_far = list(nn.Sequential(self.backbone, *layers).modules())
        channels = [layer.out_channels for layer in so_far if isinstance(layer, nn.Conv2d)][-1]
        cells = settings.crop_px >> sum(isinstance(layer, nn.MaxPool2d) for layer in so_far)
        if reduced := settings.vgg_reduction:
            layers += [conv_bn_relu(channels, reduced, stride=2), conv_bn_relu(reduced, reduced)]
            layers += [conv_bn_relu(reduced, reduced, stride=2)]
            channels, cells = reduced, -(-cells // 4)
        layers.append(nn.Flatten())
        width = channels * cells**2
        for hidden in settings.vgg_hidden:
            layers += [nn.Linear(width, hidden), nn.BatchNorm1d(hidden), nn.ReLU()]
            width = hidden
        self.head = nn.Sequential(*layers)
        self.verdict = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, 1))
        self.classes = nn.Linear(width, settings.classes) if settings.classes > 1 else None
        self.box = nn.Linear(width, 4)
        nn.init.zeros_(self.box.weight)

    def forward(self, rgba: Tensor) -> tuple[Tensor, Tensor]:
        features = self.head(self.backbone(normalised(rgba)))
        deltas = self.box(features).float() / 4
        logits = with_class_logits(self.verdict(features), self.classes, features)
        return logits, decoded(deltas, deltas.new_tensor(self.crop_px / 2), self.box_px)
