"""The two settings of the one PCAN implementation."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PcanSettings:
    backbone: str = "resnet18.tv_in1k"
    # ResNet's last stage is three quarters of its weights; a narrow one keeps the download small. 0 keeps ResNet's.
    last_stage_channels: int = 256
    channels: int = 64
    head_depth: int = 2
    input_scale: float = 2 / 3  # PCAN sees the window shrunk by this; the refiner sees its full detail
    cmn: bool = True
    part_loss_weight: float = 0.25  # 0 switches the part-based attention loss off
    positive_iou: float = 0.45  # a plant's extent is vague, so anchors are matched more loosely than RetinaNet's
    negative_iou: float = 0.3
    giou_weight: float = 1.0
    part_kinds: tuple[str, ...] = ("cooling_tower", "chimney", "coal_yard")
    part_finder: bool = False  # parts come from a network of their own, which sees each plant at full detail
    parts_in_score: bool = False  # a plant scores higher for the parts in its box
    refiner: bool = True
    classes: int = 1  # PCAN finds sites of any, and the refiner tells them apart
    refiner_crop_px: int = 160
    refiner_span: float = 1.8  # of the box's longer side: the ground that a crop shows
    refiner_views: tuple[int, ...] = (2, 4, 4)  # how many flips and turns are averaged in each round
    proposal_floor: float = 0.15  # PCAN's lowest score that is worth refining


COMPACT = PcanSettings()
PAPER = PcanSettings(
    backbone="resnet50.a1_in1k",
    last_stage_channels=0,
    channels=256,
    head_depth=3,
    input_scale=1.0,
    positive_iou=0.5,
    negative_iou=0.4,
    giou_weight=0.0,
    part_kinds=(),
    refiner=False,
    proposal_floor=0.05,
)
