"""The screen: one cheap pass over the window that says where the costly stages should look."""

import timm
import torch
from torch import Tensor, nn

from geodetect.models.aircraft.proposals import EDGE_STRIDE
from geodetect.models.aircraft.settings import RlCnnSettings
from geodetect.models.layers import CentreHead, conv_bn_relu, doubled, normalised, start_quiet

STRIDE = 8


class Screen(nn.Module):
    """A MobileNet cut at stride 16. Takes (batch, height, width, 4) uint8 with sides that are multiples of 32."""

    outputs_for_networks = (3,)  # the features, which the agent reads

    def __init__(self, settings: RlCnnSettings, pretrained: bool = False) -> None:
        super().__init__()
        channels = settings.screen_channels
        self.backbone = timm.create_model(
            settings.screen, pretrained=pretrained, features_only=True, out_indices=(2, 3)
        )
        self.backbone.blocks = self.backbone.blocks[: self.backbone.feature_info.get("stage")[-1]]  # type: ignore
        fine, coarse = self.backbone.feature_info.channels()  # type: ignore
        self.from_fine = conv_bn_relu(fine, channels, 1)
        self.from_coarse = conv_bn_relu(coarse, channels, 1)
        self.context = conv_bn_relu(channels, channels, dilation=2)
        self.blend = conv_bn_relu(channels, channels)
        self.spots = CentreHead(channels, 1, STRIDE)
        finer = STRIDE // EDGE_STRIDE
        self.edges = nn.Sequential(
            conv_bn_relu(channels, channels, 1),
            start_quiet(nn.Conv2d(channels, finer**2, 1), -4.0),
            nn.PixelShuffle(finer),
        )

    def predict(self, rgba: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        fine, coarse = self.backbone(normalised(rgba))
        coarse = self.from_coarse(coarse)
        features = self.blend(self.from_fine(fine) + doubled(coarse + self.context(coarse)))
        logits, boxes = self.spots(features)
        return logits, boxes, self.edges(features)[:, 0].float(), features

    def forward(self, rgba: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Returns the spots' logits and rough boxes, the object-edge map (0 to 1, at half size) and the features."""
        logits, boxes, edge_logits, features = self.predict(rgba)
        return logits, boxes, torch.sigmoid(edge_logits), features.float()
