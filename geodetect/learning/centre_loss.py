"""Targets and losses for a `CentreHead`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid
from torchvision.ops import generalized_box_iou_loss

from geodetect.geometry import boxes
from geodetect.learning.augment.augmenter import Sample
from geodetect.learning.data.images import IGNORED

SPREAD = 0.13  # of a box's side: the standard deviation of its peak


def centre_targets(sample: Sample, labels: range, cells: int) -> tuple[np.ndarray, ...]:
    """For the labels in `labels`: each cell's heat, whether it counts, its box, and that box's weight."""
    stride = len(sample.rgba) / cells
    positions = (np.arange(cells) + 0.5) * stride
    heat = np.zeros((cells, cells, len(labels)), np.float32)
    counted = np.full((cells, cells, 1), labels.start == 0 or sample.parts_labelled, np.float32)
    box_targets = np.tile(np.array([0, 0, 1, 1], np.float32), (cells, cells, 1))
    box_weights, strongest = np.zeros((2, cells, cells), np.float32)
    for box, label in zip(sample.boxes_px, sample.labels, strict=True):
        if label == IGNORED and box.any():
            left, top, right, bottom = np.maximum(box / stride + [0, 0, 1, 1], 0).astype(int)
            counted[top:bottom, left:right] = 0
        elif label in labels:
            spread = np.maximum(SPREAD * boxes.sizes(box), 0.35 * stride)
            across, down = np.exp(-0.5 * ((positions - boxes.centres(box)[:, None]) / spread[:, None]) ** 2)
            peak = np.outer(down / down.max(), across / across.max())
            heat[..., label - labels.start] = np.maximum(heat[..., label - labels.start], peak)
            own = peak > np.maximum(strongest, 0.1)
            box_targets[own], box_weights[own] = box, peak[own] / max(peak[own].sum(), 1)
            strongest = np.maximum(strongest, peak)
    return heat, counted, box_targets, box_weights


def centre_losses(logits: Tensor, found_px: Tensor, samples: Sequence[Sample], labels: range) -> tuple[Tensor, Tensor]:
    """CenterNet's focal loss on the heat, and GIoU loss on the boxes round each peak."""
    targets = zip(*(centre_targets(sample, labels, logits.shape[1]) for sample in samples), strict=True)
    heat, counted, box_targets, box_weights = (torch.from_numpy(np.stack(rows)).to(logits.device) for rows in targets)
    centred, chance = heat >= 1, torch.sigmoid(logits)
    hits = (1 - chance) ** 2 * logsigmoid(logits)
    blanks = counted * (1 - heat) ** 4 * chance**2 * logsigmoid(-logits)
    objects = centred.sum().clamp(min=len(samples))
    near = box_weights > 0
    box_loss = (generalized_box_iou_loss(found_px[near], box_targets[near]) * box_weights[near]).sum()
    return -torch.where(centred, hits, blanks).sum() / objects, box_loss / objects
