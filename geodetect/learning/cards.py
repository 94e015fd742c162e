"""The card that a new model starts from."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from geodetect.geometry import boxes
from geodetect.learning.data.images import LabelledImage
from geodetect.models.aircraft.settings import COMPACT, RlCnnSettings
from geodetect.models.card import Card
from geodetect.models.tpp.settings import PcanSettings


def rlcnn_card(label: str, gsd_m: float, settings: RlCnnSettings = COMPACT) -> Card:
    backbones = [settings.screen, "vgg16.tv_in1k"] if settings.vgg_layers else [settings.screen]
    return Card(
        name=label,
        architecture="rlcnn",
        labels=(label,),
        gsd_m=gsd_m,
        coarsest_gsd_m=2.5 * gsd_m,
        overlap_px=64,
        context=settings.crop_span,
        duplicate_iou=0.4,
        duplicate_cover=0.85,
        settings=asdict(settings),
        lineage=("ImageNet weights " + " and ".join(f"timm/{name}" for name in backbones),),
    )


def pcan_card(label: str, gsd_m: float, settings: PcanSettings) -> Card:
    return Card(
        name=label,
        architecture="pcan",
        labels=(label,),
        gsd_m=gsd_m,
        coarsest_gsd_m=2.5 * gsd_m,
        overlap_px=96,
        context=settings.refiner_span,
        duplicate_iou=0.3,
        duplicate_cover=0.4,  # no two labelled plants overlap this much
        settings=asdict(settings),
        lineage=(f"ImageNet weights timm/{settings.backbone}",),
    )


def with_size_limits(card: Card, images: Sequence[LabelledImage], room: float = 1.25) -> Card:
    """Restrict EdgeBoxes to what all but the oddest training boxes span, with `room` for a proposal's own error."""
    sizes_px = np.concatenate([boxes.sizes(image.targets_px) * image.gsd_m / card.gsd_m for image in images])
    shorter, longer = np.sort(sizes_px, axis=1).T
    limits = {
        "min_side_px": np.quantile(shorter, 0.001) / room,
        "max_side_px": np.quantile(longer, 0.999) * room,
        "max_aspect": np.quantile(longer / shorter, 0.995) * room,
    }
    return replace(card, settings=card.settings | {name: round(float(limit), 1) for name, limit in limits.items()})
