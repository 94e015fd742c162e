"""Hard negatives for the plant networks."""

import copy

import numpy as np

from geodetect.geometry import boxes
from geodetect.learning.calibration import raw_detections_in
from geodetect.learning.data.images import LabelledImage
from geodetect.learning.data.sampler import Sampler
from geodetect.models.tpp.detector import PlantDetector

MOST_REPEATS = 6


def lies_apart(box_px: np.ndarray, image: LabelledImage) -> bool:
    """Whether a box is clear of every plant and ignored region, so that calling it background is safe."""
    labelled = image.boxes_px[image.labels <= 0]
    return not boxes.are_duplicates(labelled, box_px, max_iou=0.05, max_cover=0.2).any()


def with_hard_negatives(sampler: Sampler, detector: PlantDetector) -> Sampler:
    """The sampler, with what PCAN takes for a plant among its mistakes: the surer it is, the oftener."""
    hard_negatives = sampler.hard_negatives * MOST_REPEATS
    for image, weight in zip(sampler.images, sampler.weights, strict=True):
        if weight > 0.1:  # what is seldom drawn is not worth searching
            plants = raw_detections_in(detector, image)[detector.card.labels[0]]
            repeats = (plants.scores(None) // detector.settings.proposal_floor).clip(max=MOST_REPEATS).astype(int)
            hard_negatives += [(image, box) for box in np.repeat(plants.boxes_px, repeats, 0) if lies_apart(box, image)]
    harder = copy.copy(sampler)
    harder.hard_negatives = hard_negatives
    return harder
