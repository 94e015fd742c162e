"""Training VGG to correct a roughly located box, and to tell aircraft from what the earlier stages take for them."""

import numpy as np
from torch import Tensor, nn
from torchvision.ops import box_iou, generalized_box_iou_loss

from geodetect.geometry import boxes
from geodetect.learning.augment.augmenter import Augmenter, Sample, pixels_of, random_turn
from geodetect.learning.data.hard_negatives import ON_AIRCRAFT_IOU, is_off_aircraft
from geodetect.learning.data.images import LabelledImage
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.loop import Arrays, Batch
from geodetect.learning.screen_task import aircraft_turn
from geodetect.learning.verdict_loss import verdict_loss
from geodetect.models.aircraft.classifier import Classifier
from geodetect.models.aircraft.settings import RlCnnSettings

AIRCRAFT_SHARE = 0.55  # of a batch
MISTAKE_SHARE = 0.85  # of the others, once there are enough mistakes to draw from


def crop_round(
    image: LabelledImage,
    box_px: np.ndarray,
    turn: np.ndarray,
    settings: RlCnnSettings,
    gsd_m: float,
    rng: np.random.Generator,
) -> tuple[Sample, float]:
    """The crop that a scan would cut round a box that is a little off `box_px`, and its zoom."""
    roughness = rng.choice([1.0, 2.0])
    longest = boxes.sizes(box_px).max() * np.exp(rng.normal(0, 0.1 * roughness))
    zoom = settings.crop_px / (settings.crop_span * longest)
    centre = boxes.centres(box_px) + rng.normal(0, 0.04 * roughness, 2) * longest
    # A crop is never sharper than the working resolution, and is often cut from coarser imagery than that.
    augmenter = Augmenter([], coarsest=max(1.3, 2.2 * gsd_m * zoom / image.gsd_m))
    return augmenter.sample(image, centre, turn * zoom, settings.crop_px, rng), zoom


class VggTask:
    def __init__(
        self, network: Classifier, settings: RlCnnSettings, sampler: Sampler, gsd_m: float, batch: int = 48
    ) -> None:
        self.network, self.settings, self.sampler, self.gsd_m = network, settings, sampler, gsd_m
        self.frozen: list[nn.Module] = [network.backbone[:5]]
        self.aircraft = round(AIRCRAFT_SHARE * batch)
        self.others = batch - self.aircraft

    def other(self, rng: np.random.Generator) -> tuple[LabelledImage, np.ndarray]:
        """A mistake of the earlier stages, or else an aircraft's box moved off it, which is often onto its wing."""
        mistakes = self.sampler.hard_negatives
        if rng.random() < min(MISTAKE_SHARE, len(mistakes) / 200):
            return mistakes[rng.integers(len(mistakes))]
        while True:
            image, row = self.sampler.target(rng)
            size = boxes.sizes(image.boxes_px[row]) * np.exp(rng.uniform(-1, 0.3))
            box_px = boxes.around(boxes.centres(image.boxes_px[row]) + rng.normal(0, 1.5, 2) * size, size)
            if is_off_aircraft(box_px[None], image)[0]:
                return image, box_px

    def draw(self, rng: np.random.Generator) -> Arrays:
        """The aircraft come first."""
        samples, true_px, classes = [], [], []
        for _ in range(self.aircraft):
            image, row = self.sampler.target(rng)
            sample, _ = crop_round(
                image.only(row), image.boxes_px[row], aircraft_turn(rng), self.settings, self.gsd_m, rng
            )
            samples.append(sample)
            true_px.append(sample.boxes_px[0])
            classes.append(image.class_of(row))
        for _ in range(self.others):
            image, box_px = self.other(rng)
            turn = random_turn(rng, tilt=rng.choice([0, np.pi / 4]))
            samples.append(crop_round(image.as_background(), box_px, turn, self.settings, self.gsd_m, rng)[0])
        return {"rgba": pixels_of(samples), "boxes": np.array(true_px), "classes": np.array(classes, np.int64)}

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits, found_px = self.network(batch["rgba"])
        found_px = found_px[: self.aircraft]
        # The verdict is on the corrected box, so that one which still misses its aircraft ranks low.
        ious = box_iou(found_px.detach(), batch["boxes"]).diagonal()
        verdicts = logits.new_zeros(len(logits))
        verdicts[: self.aircraft] = (ious / ON_AIRCRAFT_IOU - 1).clamp(0, 1)
        box_loss = generalized_box_iou_loss(found_px, batch["boxes"], reduction="sum")
        return {"verdict": verdict_loss(logits, verdicts, batch["classes"]), "box": 4 * box_loss / len(logits)}
