"""RL-CNN's tables on our data: what each stage hands on, and the result with each stage bypassed in turn."""

import argparse
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from geodetect import metrics
from geodetect.geometry import boxes
from geodetect.learning.calibration import overlaps_in
from geodetect.learning.data.images import LabelledImage
from geodetect.models.aircraft.detector import AircraftDetector, Candidates, Screened
from geodetect.models.crops import with_alpha
from geodetect.models.loading import load_detector
from geodetect.models.raw_detections import RawDetections
from training.data import add_data_option, read_split
from training.scanned import print_table

ON_AIRCRAFT_IOU = 0.1


def first_of_each_spot(proposals: Candidates) -> Candidates:
    """EdgeBoxes' own favourite."""
    return proposals.best_of_each_spot(np.zeros(len(proposals.spots)))


def handed_on(detector: AircraftDetector, seen: Screened) -> dict[str, Candidates]:
    proposed = detector.propose(seen)
    restricted = detector.restrict(proposed)
    stepped, worth = detector.step(seen, restricted)
    return {
        "EdgeBoxes and the spots' own boxes": proposed,
        "restricted: the agent's start": restricted,
        "after the agent": stepped,
        "EdgeBoxes' best of each spot": first_of_each_spot(restricted),
        "the agent's best of each spot": stepped.best_of_each_spot(worth),
    }


def bypassed(detector: AircraftDetector, seen: Screened, stages: dict[str, Candidates]) -> dict[str, RawDetections]:
    if seen.spots is None:
        raise ValueError("These tables are for a model with a screen.")
    spots, located = (
        Candidates(seen.spots.boxes_px, np.arange(len(seen.spots.logits))),
        stages["the agent's best of each spot"],
    )
    for_vgg = {
        "whole pipeline": located,
        "no EdgeBoxes: the agent starts from the screen's box": detector.locate(seen, detector.restrict(spots)),
        "no agent: VGG gets EdgeBoxes' best": stages["EdgeBoxes' best of each spot"],
        "neither: VGG gets the screen's box": spots,
    }
    return {
        **{name: detector.classify([seen], [given])[0] for name, given in for_vgg.items()},
        "no VGG: the agent's box, the screen's score": RawDetections(
            located.boxes_px, seen.spots.logits[located.spots]
        ),
        "screen and sieve alone": seen.spots,
    }


def print_tables(detector: AircraftDetector, images: Sequence[LabelledImage]) -> None:
    card = detector.card
    proposals, results = defaultdict(list), defaultdict(list)
    for image in (image.at(card.gsd_m) for image in images):
        seen, whole = detector.screen([with_alpha(image.window(card.gsd_m))])[0], np.tile(image.size_px, 2)
        stages = handed_on(detector, seen)
        for name, candidates in stages.items():
            proposals[name].append(overlaps_in(image, candidates.boxes_px, np.ones(len(candidates.spots))))
        for name, found in bypassed(detector, seen, stages).items():
            # The calibration is for two logits; the screen's alone ranks the same with or without one.
            scores = found.scores(card.calibration[card.labels[0]] if found.logits.shape[1] == 2 else None)
            kept = boxes.nms(found.boxes_px, scores, card.duplicate_iou, card.duplicate_cover)
            overlaps = overlaps_in(image, found.boxes_px[kept].clip(0, whole), scores[kept])
            results[name].append(overlaps)
            if name == "whole pipeline":
                results["no NMS"].append(overlaps_in(image, found.boxes_px.clip(0, whole), scores))
    rows = []
    for name, by_picture in proposals.items():
        overlaps = metrics.Overlaps.joined(by_picture)
        best, own = metrics.best_ious(overlaps), np.zeros(len(overlaps.scores))
        np.maximum.at(own, overlaps.pairs[0], overlaps.ious)
        rows.append(
            [
                name,
                round(len(own) / len(images)),
                (best >= 0.5).mean(),
                best.mean(),
                own[own > ON_AIRCRAFT_IOU].mean(),
            ]
        )
    print_table(["boxes", "an image", "MRR", "ARR", "mean IoU of those on an aircraft"], rows)
    shown = ["ap50", "map", "mean_iou", "far_at_90", "far_at_95"]
    summaries = {name: metrics.summary(metrics.Overlaps.joined(by_picture)) for name, by_picture in results.items()}
    print_table(["pipeline", *shown], ([name, *map(measured.get, shown)] for name, measured in summaries.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    parser.add_argument("--model", help="default: the bundled one")
    add_data_option(parser)
    options = parser.parse_args()
    detector = load_detector("aircraft", options.model)
    if not isinstance(detector, AircraftDetector):
        parser.error("the model is not an RL-CNN")
    print_tables(detector, read_split(options.data, "aircraft", options.split))


if __name__ == "__main__":
    main()
