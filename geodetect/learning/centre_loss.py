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
from geodetect.learning.loop import Arrays, Batch

SPREAD = 0.13  # of a box's side: the standard deviation of its peak


def centre_targets(sample: Sample, labels: range, cells: int) -> tuple[np.ndarray, ...]:
    """For the labels in `labels`: each cell's heat, whether it counts, its box, and that box's weight."""
    stride = len(sample.rgba) / cells
    positions = (np.arange(cells) + 0.5) * stride
    heat = np.zeros((cells, cells, len(labels)), np.float32)
    counted = np.full((cells, cells, 1), labels.start == 0 or sample.parts_labelled, np.float32)
    box_targets = np.tile(np.array([0, 0, 1, 1], np.float32), (cells, cells, 1))
    box_weights, strongest = np.zeros((2, cells, cells), np.float32)
    shows = sample.boxes_px.any(axis=1)
    for box, label in zip(sample.boxes_px[shows], sample.labels[shows], strict=True):
        if label == IGNORED:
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


def stacked_centre_targets(samples: Sequence[Sample], labels: range, stride: int) -> Arrays:
    targets = zip(*(centre_targets(sample, labels, len(sample.rgba) // stride) for sample in samples), strict=True)
    return dict(zip(("heat", "heat_counted", "cell_boxes", "cell_weights"), map(np.stack, targets), strict=True))


def centre_losses(logits: Tensor, found_px: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """CenterNet's focal loss on the heat, and GIoU loss on the boxes round each peak."""
    centred, chance = batch["heat"] >= 1, torch.sigmoid(logits)
    hits = (1 - chance) ** 2 * logsigmoid(logits)
    blanks = batch["heat_counted"] * (1 - batch["heat"]) ** 4 * chance**2 * logsigmoid(-logits)
    objects = centred.sum().clamp(min=len(logits))
    box_loss = (generalized_box_iou_loss(found_px, batch["cell_boxes"]) * batch["cell_weights"]).sum()
    return -torch.where(centred, hits, blanks).sum() / objects, box_loss / objects
