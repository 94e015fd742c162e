"""Training the part finder on the ground that it is shown in a scan: plants, and what passes for them."""

import numpy as np
from torch import Tensor, nn

from geodetect.geometry import boxes
from geodetect.learning.augment.augmenter import Augmenter, Sample, pixels_of, random_turn
from geodetect.learning.centre_loss import centre_losses
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.loop import Arrays, Batch
from geodetect.learning.pcan_task import part_targets
from geodetect.models.tpp.part_finder import STRIDE, PartFinder
from geodetect.models.tpp.settings import PcanSettings

SIDE_PX = 192
PART_SHARE = 0.7  # of a batch


class PartsTask:
    def __init__(
        self, network: PartFinder, settings: PcanSettings, sampler: Sampler, gsd_m: float, batch: int = 16
    ) -> None:
        self.network, self.settings, self.sampler, self.gsd_m, self.batch = network, settings, sampler, gsd_m, batch
        self.frozen: list[nn.Module] = [network.backbone.stem]
        self.parts = [(image, box) for image in sampler.images for box in image.boxes_px[image.labels > 0]]
        self.augmenter = Augmenter(sampler.empty, paste_share=0.4, coarsest=1.7)

    def sample(self, on_part: bool, rng: np.random.Generator) -> Sample:
        if on_part:
            image, box = self.parts[rng.integers(len(self.parts))]
            centre = boxes.centres(box)
        else:
            image, centre = self.sampler.ground(rng)
        zoom = image.gsd_m / self.gsd_m * np.exp(rng.uniform(-0.4, 0.4))
        # A stack is long and thin, so that its box stays true only under a slight tilt.
        turn = random_turn(rng, tilt=rng.choice([0, 0.12]), stretch=0.15)
        centre = centre + rng.uniform(-0.35, 0.35, 2) * SIDE_PX / zoom
        return self.augmenter.sample(image, centre, turn * zoom, SIDE_PX, rng)

    def draw(self, rng: np.random.Generator) -> Arrays:
        samples = [self.sample(index < PART_SHARE * self.batch, rng) for index in range(self.batch)]
        return {"rgba": pixels_of(samples)} | part_targets(samples, self.settings, STRIDE)

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits, parts_px = self.network(batch["rgba"])
        heat, box = centre_losses(logits, parts_px, batch)
        return {"heat": heat, "box": 3 * box}
