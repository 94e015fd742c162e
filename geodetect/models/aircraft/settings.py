"""The two settings of the one RL-CNN implementation."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class RlCnnSettings:
    screen: str = "mobilenetv4_conv_small.e2400_r224_in1k"  # empty: no screen, EdgeBoxes searches the whole window
    screen_channels: int = 64
    spot_floor: float = 0.3  # the screen's lowest score that is worth refining
    apron_floor: float = 0.12  # the same beside a sure spot: small aircraft stand in rows, and clutter is everywhere
    # EdgeBoxes' restriction, in window pixels. The recipe replaces these with what the training boxes span.
    min_side_px: float = 6.0
    max_side_px: float = 220.0
    max_aspect: float = 2.5
    proposals: int = 3  # for each spot, or for the whole window where there is no screen
    agent_backbone: str = ""  # empty: the agent's state is pooled from the screen's features
    agent_grid: int = 5  # samples a side: of features, or of pixels for the agent's backbone
    agent_hidden: tuple[int, int] = (128, 128)
    agent_end_iou: float = 0.75  # stopping is rewarded from here up; these proposals mostly start above the paper's
    vgg_layers: int = 16  # of VGG-16's 31 feature layers
    vgg_widths: tuple[int, ...] = ()  # with no such layers: the channels of each block of a new, narrower VGG
    vgg_reduction: int = 96  # channels of a strided layer before the dense ones; 0 for none
    vgg_hidden: tuple[int, ...] = (128,)
    classes: int = 1  # the screen finds objects of any, and VGG tells them apart
    crop_px: int = 48
    crop_span: float = 1.5  # of the box's longer side: the ground that VGG is shown
    pose_widths: tuple[int, ...] = ()  # the same for the network that measures each aircraft; empty for none
    sieve_widths: tuple[int, ...] = ()  # and for the tiny VGG that sees every spot before the costly stages do
    sieve_floor: float = 0.1  # a spot goes no further if the screen and the sieve together score it lower

    def of_sieve(self) -> Self:
        """The sieve is built, trained and shown its crops as a VGG with these settings."""
        return replace(self, vgg_layers=0, vgg_widths=self.sieve_widths, vgg_reduction=64, classes=1, crop_px=32)


COMPACT = RlCnnSettings()
PAPER = RlCnnSettings(
    screen="",
    min_side_px=20.0,
    max_side_px=160.0,
    max_aspect=2.0,
    proposals=5000,
    agent_backbone="mobilenetv2_100.ra_in1k",
    agent_grid=224,
    agent_hidden=(4096, 1024),
    agent_end_iou=0.6,
    vgg_layers=31,
    vgg_reduction=0,
    vgg_hidden=(4096, 1024),
    crop_px=224,
    crop_span=1.0,
)
