"""Hard negatives: what a first stage mistakes for its target. The surer it is, the oftener one is listed."""

import copy

import numpy as np

from geodetect.geometry import boxes
from geodetect.learning.calibration import raw_detections_in
from geodetect.learning.data.images import LabelledImage
from geodetect.learning.data.sampler import Sampler
from geodetect.models.aircraft.detector import AircraftDetector
from geodetect.models.crops import with_alpha
from geodetect.models.tpp.detector import PlantDetector

MOST_REPEATS = 6
ON_AIRCRAFT_IOU = 0.3  # from here up, a box is on an aircraft
UNLABELLED_SCORE = 0.55  # on an airport, a spot as sure as this is more often an aircraft with no label than a mistake
SCALES = (0.75, 1.0, 1.4)  # of the working resolution: a network errs more at scales at which it saw an image less

Mistakes = list[tuple[LabelledImage, np.ndarray]]


def lies_apart(box_px: np.ndarray, image: LabelledImage) -> bool:
    """Whether a box is clear of every plant and ignored region, so that calling it background is safe."""
    labelled = image.boxes_px[image.labels <= 0]
    return not boxes.are_duplicates(labelled, box_px, max_iou=0.05, max_cover=0.2).any()


def is_off_aircraft(boxes_px: np.ndarray, image: LabelledImage) -> np.ndarray:
    """With room for the shaking that a crop is given."""
    return boxes.iou(boxes_px[:, None], image.boxes_px).max(axis=1, initial=0) < ON_AIRCRAFT_IOU / 2


def false_plants(sampler: Sampler, detector: PlantDetector) -> Mistakes:
    mistakes = []
    for image, weight in zip(sampler.images, sampler.weights, strict=True):
        if weight > 0.1:  # what is seldom drawn is not worth searching
            plants = raw_detections_in(detector, image)[detector.card.labels[0]]
            repeats = (plants.scores(None) // detector.settings.proposal_floor).clip(max=MOST_REPEATS).astype(int)
            mistakes += [(image, box) for box in np.repeat(plants.boxes_px, repeats, 0) if lies_apart(box, image)]
    return mistakes


def false_aircraft(sampler: Sampler, detector: AircraftDetector) -> Mistakes:
    mistakes = []
    for index, image in enumerate(sampler.images):
        gsd_m = detector.card.gsd_m * SCALES[index % len(SCALES)]
        (seen,) = detector.screen([with_alpha(image.window(gsd_m))])
        if seen.spots is None:
            found_px = detector.restrict(detector.propose(seen)).boxes_px
            scores = np.full(len(found_px), detector.settings.spot_floor)
        else:
            found_px, scores = seen.spots.boxes_px, seen.spots.scores(None)
        found_px = found_px * gsd_m / image.gsd_m
        is_mistake = is_off_aircraft(found_px, image) & ((scores < UNLABELLED_SCORE) | (len(image.labels) == 0))
        repeats = (scores // detector.settings.spot_floor).clip(1, MOST_REPEATS).astype(int) ** 2  # faint ones abound
        mistakes += [(image, box) for box in np.repeat(found_px, repeats * is_mistake, 0)]
    return mistakes


def with_mistakes(sampler: Sampler, mistakes: Mistakes) -> Sampler:
    """The finds that a user rejected count as the worst."""
    harder = copy.copy(sampler)
    harder.hard_negatives = sampler.hard_negatives * MOST_REPEATS + mistakes
    return harder
