"""PCAN's losses: RetinaNet's focal and box loss, and the part-based attention loss."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss
from torchvision.ops import generalized_box_iou_loss, sigmoid_focal_loss

from geodetect.geometry import boxes
from geodetect.learning.augment.augmenter import Sample
from geodetect.learning.data.images import IGNORED
from geodetect.learning.loop import Arrays, Batch
from geodetect.models.layers import decoded
from geodetect.models.tpp.part_loss import part_anchors
from geodetect.models.tpp.pcan import Predictions, anchors
from geodetect.models.tpp.settings import PcanSettings


def match_anchors(anchors_px: np.ndarray, sample: Sample, settings: PcanSettings) -> tuple[np.ndarray, np.ndarray]:
    """Each anchor's class (1 plant, 0 background, IGNORED) and the box it should give."""
    classes, targets = np.zeros(len(anchors_px), np.float32), anchors_px.copy()
    for region in sample.boxes_px[(sample.labels == IGNORED) & sample.boxes_px.any(axis=1)]:
        classes[(boxes.share_inside(anchors_px, region) > 0.5) | (boxes.iou(anchors_px, region) > 0.3)] = IGNORED
    plants = sample.boxes_px[sample.labels == 0]
    if len(plants):
        overlaps = boxes.iou(plants[:, None], anchors_px)
        best = overlaps.max(axis=0)
        classes[best >= settings.negative_iou] = IGNORED
        classes[best >= settings.positive_iou] = 1
        classes[overlaps.argmax(axis=1)] = 1
        targets = plants[overlaps.argmax(axis=0)]
    return classes, targets


def anchor_targets(samples: Sequence[Sample], settings: PcanSettings) -> Arrays:
    anchors_px = _anchors_px(len(samples[0].rgba))
    classes, targets = zip(*(match_anchors(anchors_px, sample, settings) for sample in samples), strict=True)
    return {"anchor_classes": np.stack(classes), "anchor_boxes": np.stack(targets)}


@cache
def _anchors_px(side: int) -> np.ndarray:
    # Column by column in memory, which is several times faster for arithmetic on one side of many boxes.
    return np.asfortranarray(boxes.around(*(values.numpy() for values in anchors(side, side))))


def pcan_losses(found: Predictions, batch: Batch, settings: PcanSettings) -> dict[str, Tensor]:
    positive, counted = batch["anchor_classes"] == 1, batch["anchor_classes"] != IGNORED
    box_loss = _box_loss(found, batch["anchor_boxes"], settings.giou_weight) * positive
    plants = positive.sum().clamp(min=10 * len(positive))
    focal = sigmoid_focal_loss(found.logits, positive.float(), alpha=0.25, gamma=2) * counted
    losses = {"focal": focal.sum() / plants, "box": box_loss.sum() / plants}
    if settings.part_loss_weight:
        chosen = part_anchors(found.pyramid)
        logits, on_plant, counts = (values.gather(1, chosen) for values in (found.logits, positive, counted))
        entropy = sigmoid_focal_loss(logits, on_plant.float(), alpha=0.25, gamma=0) * counts
        part = entropy.sum() / counts.sum().clamp(min=1) + box_loss.gather(1, chosen).sum() / on_plant.sum().clamp(
            min=1
        )
        losses["attention"] = settings.part_loss_weight * part
    return losses


def _box_loss(found: Predictions, targets: Tensor, giou_weight: float) -> Tensor:
    """For every anchor, since picking out the positive ones would make a GPU wait."""
    centres, sizes = found.anchor_centres, found.anchor_sizes
    shifts = ((targets[..., :2] + targets[..., 2:]) / 2 - centres) / sizes
    wanted = torch.cat([shifts, torch.log((targets[..., 2:] - targets[..., :2]) / sizes)], dim=-1)
    giou = generalized_box_iou_loss(decoded(found.deltas, centres, sizes), targets)
    return smooth_l1_loss(found.deltas, wanted, reduction="none").sum(dim=-1) + giou_weight * giou
