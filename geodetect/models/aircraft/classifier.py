"""The VGG that says whether a located box holds an aircraft, and corrects its last few pixels."""

import timm
import torch
from torch import Tensor, nn

from geodetect.models.aircraft.settings import RlCnnSettings
from geodetect.models.layers import conv_bn_relu, decoded, normalised


def _first_layers_of_vgg16(count: int, pretrained: bool) -> nn.Sequential:
    if not count:
        return nn.Sequential()
    # Built without its 120 million dense weights, which are not used.
    with torch.device("cpu" if pretrained else "meta"):
        vgg = timm.create_model("vgg16.tv_in1k", pretrained)
    layers = nn.Sequential(*list(vgg.get_submodule("features").children())[:count])
    if not pretrained:
        layers.to_empty(device="cpu")
        for layer in layers:
            if isinstance(layer, nn.Conv2d):
                layer.reset_parameters()
    return layers


class Classifier(nn.Module):
    """Takes (batch, side, side, 4) uint8 crops. Returns a logit and a box in crop pixels for each."""

    def __init__(self, settings: RlCnnSettings, pretrained: bool = False) -> None:
        super().__init__()
        self.crop_px, self.box_px = settings.crop_px, settings.crop_px / settings.crop_span
        self.backbone = _first_layers_of_vgg16(settings.vgg_layers, pretrained)
        channels = [3, *(layer.out_channels for layer in self.backbone if isinstance(layer, nn.Conv2d))][-1]
        layers: list[nn.Module] = []
        for number, widths in enumerate(settings.vgg_blocks):
            if number:
                layers.append(nn.MaxPool2d(2))
            for width in widths:
                layers.append(conv_bn_relu(channels, width))
                channels = width
        cells = settings.crop_px >> sum(isinstance(layer, nn.MaxPool2d) for layer in (*self.backbone, *layers))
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
        self.box = nn.Linear(width, 4)
        nn.init.zeros_(self.box.weight)

    def forward(self, rgba: Tensor) -> tuple[Tensor, Tensor]:
        features = self.head(self.backbone(normalised(rgba)))
        deltas = self.box(features).float() / 4
        return self.verdict(features)[:, 0].float(), decoded(deltas, deltas.new_tensor(self.crop_px / 2), self.box_px)
