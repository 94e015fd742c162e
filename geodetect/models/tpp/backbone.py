"""ResNet, cut into the stages that the plant networks read."""

import timm
from torch import Tensor, nn

from geodetect.models.layers import conv_bn_relu


class ResNetStages(nn.Module):
    """Gives C3, C4 and, if `with_c5`, C5: strides 8, 16 and 32. `last_channels` makes the last a new stage."""

    def __init__(self, name: str, pretrained: bool, with_c5: bool = True, last_channels: int = 0) -> None:
        super().__init__()
        resnet = timm.create_model(name, pretrained=pretrained)
        self.stem = nn.Sequential(*map(resnet.get_submodule, ["conv1", "bn1", "act1", "maxpool", "layer1"]))
        count = 3 if with_c5 else 2
        self.stages = nn.ModuleList(resnet.get_submodule(f"layer{index + 2}") for index in range(count))
        self.channels = [stage["num_chs"] for stage in resnet.feature_info[2 : 2 + count]]  # type: ignore[index]
        if last_channels:
            self.stages[-1] = nn.Sequential(
                conv_bn_relu(self.channels[-2], last_channels, stride=2), conv_bn_relu(last_channels, last_channels)
            )
            self.channels[-1] = last_channels

    def forward(self, pixels: Tensor) -> list[Tensor]:
        levels = [self.stem(pixels)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return levels[1:]
