"""Training VGG on the boxes that the earlier stages hand it, their mistakes included."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision.ops import generalized_box_iou_loss

from geodetect.geometry import boxes
from geodetect.learning.augment.augmenter import Augmenter, Sample
from geodetect.learning.data.images import IGNORED, LabelledImage
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.loop import batch_of
from geodetect.learning.screen_task import aircraft_turn
from geodetect.models.aircraft.classifier import Classifier
from geodetect.models.aircraft.detector import AircraftDetector
from geodetect.models.crops import with_alpha

ON_AIRCRAFT_IOU = 0.3  # from here up, a located box is trained to move onto the aircraft


class Handed:
    """Located boxes in training images, drawn by weight."""

    def __init__(self) -> None:
        self.boxes: list[tuple[LabelledImage, np.ndarray]] = []
        self._cumulative = [0.0]

    def add(self, image: LabelledImage, box_px: np.ndarray, weight: float) -> None:
        self.boxes.append((image, box_px))
        self._cumulative.append(self._cumulative[-1] + weight)

    def draw(self, rng: np.random.Generator, count: int) -> list[tuple[LabelledImage, np.ndarray]]:
        rows = np.searchsorted(self._cumulative[1:], rng.random(count) * self._cumulative[-1])
        return [self.boxes[row] for row in rows] if self.boxes else []


def handed_over(detector: AircraftDetector, sampler: Sampler) -> tuple[Handed, Handed]:
    """Run the earlier stages over the images. Returns the located boxes on aircraft, and the others."""
    aircraft, others = Handed(), Handed()
    for image, weight in zip(sampler.images, sampler.weights, strict=True):
        seen = detector.screen([with_alpha(image.window(detector.card.gsd_m))])[0]
        located = detector.locate(seen, detector.restrict(detector.propose(seen)))
        found_px = located.boxes_px * detector.card.gsd_m / image.gsd_m
        sureness = np.ones(len(found_px)) if seen.spots is None else seen.spots.scores(None)[located.spots]
        best = boxes.iou(found_px[:, None], image.targets_px).max(axis=1, initial=0)
        ignored = boxes.iou(found_px[:, None], image.boxes_px[image.labels == IGNORED]).max(axis=1, initial=0)
        for row in np.flatnonzero(ignored < ON_AIRCRAFT_IOU):
            if best[row] >= ON_AIRCRAFT_IOU:
                aircraft.add(image, found_px[row], weight)
            else:
                others.add(image, found_px[row], float(np.sqrt(sureness[row])))
    for image, box_px in sampler.hard_negatives:
        others.add(image, box_px, 2.0)
    if not aircraft.boxes:  # the earlier stages have learnt nothing yet
        for image in sampler.images:
            for box_px in image.targets_px:
                aircraft.add(image, box_px, 1.0)
    return aircraft, others


class VggTask:
    def __init__(self, network: Classifier, detector: AircraftDetector, sampler: Sampler, batch: int = 48) -> None:
        self.network, self.settings, self.gsd_m, self.batch = network, detector.settings, detector.card.gsd_m, batch
        self.frozen: list[nn.Module] = [network.backbone[:5]]
        self.aircraft, self.others = handed_over(detector, sampler)

    def crop(self, image: LabelledImage, box_px: np.ndarray, rng: np.random.Generator) -> tuple[Sample, int | None]:
        """A crop round a located box, slightly shaken, and the row of the aircraft that it is on."""
        ious = boxes.iou(image.boxes_px, box_px) * (image.labels == 0)
        row = int(ious.argmax()) if ious.max(initial=0) >= ON_AIRCRAFT_IOU else None
        longest = boxes.sizes(box_px).max() * np.exp(rng.normal(0, 0.1))
        zoom = self.settings.crop_px / (self.settings.crop_span * longest)
        centre = boxes.centres(box_px) + rng.normal(0, 0.04, 2) * longest
        # A crop is never sharper than the working resolution, and is often cut from coarser imagery than that.
        augmenter = Augmenter([], coarsest=max(1.3, 2.2 * self.gsd_m * zoom / image.gsd_m))
        return augmenter.sample(image, centre, aircraft_turn(rng) * zoom, self.settings.crop_px, rng), row

    def losses(self, rng: np.random.Generator, progress: float) -> dict[str, Tensor]:
        handed = self.others.draw(rng, int(0.4 * self.batch))
        handed += self.aircraft.draw(rng, self.batch - len(handed))
        crops = [self.crop(image, box_px, rng) for image, box_px in handed]
        logits, found_px = self.network(batch_of([sample.rgba for sample, _ in crops], self.network))
        on_aircraft = batch_of(np.array([row is not None for _, row in crops]), self.network)
        true_px = np.array([sample.boxes_px[row] for sample, row in crops if row is not None], np.float32).reshape(
            -1, 4
        )
        found_px = found_px[on_aircraft]
        # The verdict is on the corrected box, so that one which still misses its aircraft ranks low.
        ious = boxes.iou(found_px.detach().cpu().numpy(), true_px)
        verdicts = torch.zeros_like(logits)
        verdicts[on_aircraft] = batch_of(((ious - 0.3) / 0.3).clip(0, 1), self.network)
        box_loss = generalized_box_iou_loss(found_px, batch_of(true_px, self.network), reduction="sum")
        return {"verdict": binary_cross_entropy_with_logits(logits, verdicts), "box": 4 * box_loss / len(crops)}
