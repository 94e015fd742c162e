"""Training PCAN to find plants and their parts."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from geodetect.geometry import boxes
from geodetect.learning.augment.augmenter import Augmenter, Sample, pixels_of, random_turn
from geodetect.learning.centre_loss import centre_losses, stacked_centre_targets
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.loop import Arrays, Batch
from geodetect.learning.pcan_loss import anchor_targets, pcan_losses
from geodetect.models.tpp.pcan import STRIDES, Pcan
from geodetect.models.tpp.settings import PcanSettings

# Side and count of a batch's crops. The size varies so that the global context does not come to depend on it.
BATCH_SHAPES = ((224, 12), (256, 10), (320, 7), (384, 5), (480, 4))
PLANT_SHARE = 0.55  # of a batch


def plant_turn(rng: np.random.Generator) -> np.ndarray:
    """Mostly quarter turns, which keep the box exact; sometimes any angle, because plants are few."""
    return random_turn(rng, tilt=rng.choice([0, 0.15, np.pi / 4], p=[0.45, 0.25, 0.3]), stretch=0.12)


def cut_out(box_px: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Sometimes only a margin round the box is kept, so that a plant is met in other surroundings than its own."""
    if rng.random() > 0.3:
        return None
    return box_px + np.tile(boxes.sizes(box_px), 2) * rng.uniform(0.03, 0.5, 4) * [-1, -1, 1, 1]


def part_targets(samples: Sequence[Sample], settings: PcanSettings, stride: int) -> Arrays:
    kinds = range(1, 1 + len(settings.part_kinds))
    return stacked_centre_targets(samples, kinds, stride) if kinds else {}


class PcanTask:
    def __init__(
        self,
        network: Pcan,
        settings: PcanSettings,
        sampler: Sampler,
        gsd_m: float,
        batch_shapes: Sequence[tuple[int, int]] = BATCH_SHAPES,
    ) -> None:
        self.network, self.settings, self.sampler, self.batch_shapes = network, settings, sampler, batch_shapes
        self.frozen: list[nn.Module] = [network.backbone.stem]
        self.gsd_m = gsd_m / settings.input_scale
        self.augmenter = Augmenter(sampler.empty, coarsest=1.9)

    def sample(self, side: int, on_plant: bool, rng: np.random.Generator) -> Sample:
        if on_plant:
            image, row = self.sampler.target(rng)
            box = image.boxes_px[row]
        else:
            image, point = self.sampler.ground(rng)
            box = boxes.around(point, rng.uniform(150, 600, 2) / image.gsd_m)
        zoom = image.gsd_m / self.gsd_m * np.exp(rng.uniform(-0.4, 0.4))
        zoom *= np.clip(side / (zoom * boxes.sizes(box).max()), 0.75, 1)  # show more of a plant that overfills the crop
        slack = np.maximum(side / zoom - 0.8 * boxes.sizes(box), 0.2 * boxes.sizes(box)) / 2
        centre = boxes.centres(box) + rng.uniform(-1, 1, 2) * slack * (1 if on_plant else 0.4)
        return self.augmenter.sample(image, centre, plant_turn(rng) * zoom, side, rng, cut_out(box, rng))

    def draw(self, rng: np.random.Generator) -> Arrays:
        side, count = self.batch_shapes[rng.choice(len(self.batch_shapes))]
        samples = [self.sample(side, index < PLANT_SHARE * count, rng) for index in range(count)]
        parts = part_targets(samples, self.settings, STRIDES[0])
        return {"rgba": pixels_of(samples)} | anchor_targets(samples, self.settings) | parts

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        found = self.network.predict(batch["rgba"])
        losses = pcan_losses(found, batch, self.settings)
        if self.network.parts is not None:
            logits, parts_px = self.network.parts(found.pyramid[0])
            heat, box = centre_losses(logits, parts_px, batch)
            losses |= {"part_heat": 0.4 * heat, "part_box": box}
        return losses
