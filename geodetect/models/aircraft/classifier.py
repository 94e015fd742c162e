"""The VGG that says whether a located box holds an aircraft, and corrects its last few pixels."""

import timm
import torch
from torch import Tensor, nn

from geodetect.models.aircraft.settings import RlCnnSettings
from geodetect.models.layers import conv_bn_relu, decoded, normalised


class Classifier(nn.Module):
    """Takes (batch, side, side, 4) uint8 crops. Returns a logit and a box in crop pixels for each."""

    def __init__(self, settings: RlCnnSettings, pretrained: bool = False) -> None:
        super().__init__()
        self.crop_px, self.box_px = settings.crop_px, settings.crop_px / settings.crop_span
        # Built without its 120 million dense weights, which are not used.
        with torch.device("cpu" if pretrained else "meta"):
            vgg = timm.create_model("vgg16.tv_in1k", pretrained)
        self.backbone = nn.Sequential(*list(vgg.get_submodule("features").children())[: settings.vgg_layers])
        if not pretrained:
            self.backbone.to_empty(device="cpu")
            for layer in self.backbone:
                if isinstance(layer, nn.Conv2d):
                    layer.reset_parameters()
        channels = [layer.out_channels for layer in self.backbone if isinstance(layer, nn.Conv2d)][-1]
        cells = settings.crop_px >> sum(isinstance(layer, nn.MaxPool2d) for layer in self.backbone)
        layers: list[nn.Module] = []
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
