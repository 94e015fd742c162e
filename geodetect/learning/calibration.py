"""Turns the networks' logits into probabilities, and chooses thresholds, on validation images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geodetect import metrics
from geodetect.learning.data.images import IGNORED, LabelledImage
from geodetect.models.card import Card
from geodetect.models.raw_detections import CalibratedDetector, RawDetections, sigmoid

MIN_PART_AP50 = 0.6  # a kind of part that is found less well is not reported

Seen = tuple[LabelledImage, dict[str, RawDetections]]  # an image, and what a model that never learnt it saw there


def raw_detections_in(detector: CalibratedDetector, image: LabelledImage) -> dict[str, RawDetections]:
    """What the detector sees in a whole image, with boxes in that image's own pixels."""
    whole = np.tile(image.size_px, 2)
    return {
        label: RawDetections((found.boxes_px * detector.card.gsd_m / image.gsd_m).clip(0, whole), found.logits)
        for label, found in detector.raw_detections([image.window(detector.card.gsd_m)])[0].items()
    }


def overlaps_in(image: LabelledImage, boxes_px: np.ndarray, scores: np.ndarray, label: int = 0) -> metrics.Overlaps:
    true_px, ignored_px = (image.boxes_px[image.labels == wanted] for wanted in (label, IGNORED))
    return metrics.Overlaps.of_boxes(boxes_px, scores, true_px, ignored_px)


def fit_logistic(logits: np.ndarray, hits: np.ndarray, earlier: Sequence[float] | None = None) -> list[float]:
    """Platt scaling by Newton's method.

    A weak pull towards the earlier calibration, or else the plain average, stops it overfitting a few finds.
    """
    inputs = np.column_stack([logits, np.ones(len(logits))])
    prior = np.array(earlier or [1 / logits.shape[1]] * logits.shape[1] + [0])
    pull = np.diag(np.append(np.full(logits.shape[1], 10.0), 0.3))
    weights = np.zeros_like(prior)
    for _ in range(30):
        chance = sigmoid(inputs @ weights)
        curvature = inputs.T @ (inputs * (chance * (1 - chance))[:, None]) + pull
        weights -= np.linalg.solve(curvature, inputs.T @ (chance - hits) + pull @ (weights - prior))
    return weights.round(4).tolist()


def best_threshold(ranking: metrics.Ranking) -> float:
    """The middle of the thresholds whose F1 is within a hundredth of the best, which is steadier than the best."""
    thresholds = np.linspace(0.2, 0.7, 11)
    f1 = np.array([metrics.f_scores(ranking.above(threshold))[-1:].sum() for threshold in thresholds])
    return round(float(np.median(thresholds[f1 >= f1.max() - 0.01])), 3)


def seen_by(detector: CalibratedDetector, images: Sequence[LabelledImage]) -> list[Seen]:
    return [(image, raw_detections_in(detector, image)) for image in images]


def calibrated(detector: CalibratedDetector, seen: Sequence[Seen], threshold: float | None = None) -> Card:
    """The detector's card with calibration, thresholds, reported parts and validation scores filled in.

    Without a `threshold`, the one with the best F1 is taken.
    """
    card, calibration, overlaps = detector.card, {}, {}
    for label, name in enumerate(card.trained_labels):
        if found := _found(detector, seen, label):
            earlier = card.calibration.get(name)
            raw = metrics.ranked(_overlaps(found, label, earlier))
            logits = np.concatenate([raw.logits for _, raw in found])
            calibration[name] = fit_logistic(logits[raw.rows], raw.hits, earlier)
            overlaps[name] = _overlaps(found, label, calibration[name])
    if threshold is None:
        threshold = best_threshold(metrics.ranked(metrics.Overlaps.joined([overlaps[name] for name in card.labels])))
    thresholds = {
        name: threshold if name in card.labels else best_threshold(metrics.ranked(own))
        for name, own in overlaps.items()
    }
    scores = {name: _scores(own, thresholds[name]) for name, own in overlaps.items()}
    parts = tuple(name for name in scores if name not in card.labels and scores[name]["ap50"] >= MIN_PART_AP50)
    return replace(
        card,
        calibration=calibration,
        threshold=threshold,
        part_labels=parts,
        part_thresholds=tuple(thresholds[name] for name in parts),
        scores=scores,
    )


def scores_of(detector: CalibratedDetector, images: Sequence[LabelledImage]) -> dict[str, float]:
    """How a finished model does on its first label, with its own calibration and threshold."""
    return scores_of_label(detector, seen_by(detector, images), 0)


def scores_of_label(detector: CalibratedDetector, seen: Sequence[Seen], label: int) -> dict[str, float]:
    card, name = detector.card, detector.card.trained_labels[label]
    threshold = dict(zip(card.part_labels, card.part_thresholds, strict=True)).get(name, card.threshold)
    return _scores(_overlaps(_found(detector, seen, label), label, card.calibration.get(name)), threshold)


def _found(detector: CalibratedDetector, seen: Sequence[Seen], label: int) -> list[tuple[LabelledImage, RawDetections]]:
    """Of one of the card's `trained_labels`, in the images that say where those are."""
    name, classes = detector.card.trained_labels[label], len(detector.card.labels)
    return [
        (image.with_a_label_for_each_class(classes), detector.nms(name, by_name[name]))
        for image, by_name in seen
        if image.parts_labelled or label < classes
    ]


def _scores(overlaps: metrics.Overlaps, threshold: float) -> dict[str, float]:
    measured = metrics.summary(overlaps, threshold)
    return {key: round(measured[key] or 0, 3) for key in ("truths", "ap50", "map", "precision", "recall")}


def _overlaps(
    found: Sequence[tuple[LabelledImage, RawDetections]], label: int, calibration: Sequence[float] | None
) -> metrics.Overlaps:
    return metrics.Overlaps.joined(
        [overlaps_in(image, raw.boxes_px, raw.scores(calibration), label) for image, raw in found]
    )
