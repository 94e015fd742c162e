"""The two networks, in PyTorch."""

import torch
from torch import Tensor, nn

from geodetect.models.layers import conv_bn_relu, doubled, normalised, start_quiet


class CloudNet(nn.Module):
    """Takes (batch, height, width, 4) uint8 whose sides are multiples of 32. Gives a logit for each 4 x 4 pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(conv_bn_relu(4, 8, stride=2), conv_bn_relu(8, 16, stride=2), conv_bn_relu(16, 16))
        self.middle = nn.Sequential(conv_bn_relu(16, 32, stride=2), conv_bn_relu(32, 32))
        # Snow and concrete are as white as cloud. What tells them apart is often some way off.
        self.wide = nn.Sequential(
            conv_bn_relu(32, 32, stride=2), conv_bn_relu(32, 32, dilation=2), conv_bn_relu(32, 32, dilation=3)
        )
        self.narrowing = conv_bn_relu(32, 16, 1)
        self.head = nn.Sequential(conv_bn_relu(16, 16), start_quiet(nn.Conv2d(16, 1, 1), -2.0))

    def forward(self, rgba: Tensor) -> Tensor:
        fine = self.fine(torch.cat([normalised(rgba), rgba[:, None, :, :, 3].float()], dim=1))
        middle = self.middle(fine)
        middle = middle + doubled(self.wide(middle))
        return self.head(fine + doubled(self.narrowing(middle)))[:, 0].float()


class EnlargementNet(nn.Module):
    """Takes (batch, side, side) uint8 grey patches. Gives the logit that each was enlarged from far coarser pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(1, 8, 4, stride=2, bias=False), nn.BatchNorm2d(8), nn.ReLU())
        self.rest = nn.Sequential(conv_bn_relu(8, 16), conv_bn_relu(16, 24, stride=2), conv_bn_relu(24, 32, stride=2))
        self.verdict = nn.Sequential(nn.Linear(2 * 32 + 1, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, grey: Tensor) -> Tensor:
        pixels = grey[:, None].float()
        pixels = pixels - pixels.mean(dim=(2, 3), keepdim=True)
        contrast = pixels.abs().mean(dim=(2, 3), keepdim=True) + 2
        # Without its neighbours' mean, so that faint fine detail is not lost beside strong coarse shapes.
        detail = pixels - 0.9 * nn.functional.avg_pool2d(pixels, 3, 1, 1, count_include_pad=False)
        features = self.rest(self.first(detail / contrast))
        pooled = [features.mean(dim=(2, 3)), features.amax(dim=(2, 3)), contrast.flatten(1).log()]
        return self.verdict(torch.cat(pooled, dim=1))[:, 0].float()


def clarity_networks() -> nn.ModuleDict:
    return nn.ModuleDict({"cloud": CloudNet(), "enlargement": EnlargementNet()})
