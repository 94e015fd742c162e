"""Training the screen to find where aircraft are centred and where their outlines run."""

from collections.abc import Sequence

import cv2
import numpy as np
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from geodetect.geometry import boxes
from geodetect.learning.augment.augmenter import Augmenter, Sample, random_turn
from geodetect.learning.centre_loss import centre_losses
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.loop import batch_of
from geodetect.models.aircraft.proposals import EDGE_STRIDE
from geodetect.models.aircraft.screen import Screen

SIDE_PX = 192
BATCH = 24


def aircraft_turn(rng: np.random.Generator) -> np.ndarray:
    """Aircraft already come at every heading, so only slight tilts are added, which keep their boxes tight."""
    return random_turn(rng, tilt=rng.choice([0, 0.12]), stretch=0.1)


def apron_sample(
    sampler: Sampler, gsd_m: float, on_aircraft: bool, rng: np.random.Generator, side: int = SIDE_PX
) -> Sample:
    if on_aircraft:
        image, row = sampler.target(rng)
        centre = boxes.centres(image.boxes_px[row])
    else:
        image, centre = sampler.ground(rng)
    zoom = image.gsd_m / gsd_m * np.exp(rng.uniform(-0.45, 0.35))
    centre = centre + rng.uniform(-0.4, 0.4, 2) * side / zoom
    return Augmenter(sampler.empty, paste_share=0.4).sample(image, centre, aircraft_turn(rng) * zoom, side, rng)


def outlines(sample: Sample) -> np.ndarray:
    """The edge map to learn. Labels are only boxes, so an object's edge is taken to be the ellipse inside its box."""
    side = len(sample.rgba) // EDGE_STRIDE
    edges = np.zeros((side, side), np.uint8)
    for box in sample.boxes_px[sample.labels == 0] / EDGE_STRIDE:
        ellipse = ((boxes.centres(box) - 0.5).tolist(), boxes.sizes(box).tolist(), 0)
        cv2.ellipse(edges, ellipse, (255,), 1, cv2.LINE_AA)
    return edges.astype(np.float32) / 255


class ScreenTask:
    frozen: Sequence[nn.Module] = ()

    def __init__(self, network: Screen, sampler: Sampler, gsd_m: float) -> None:
        self.network, self.sampler, self.gsd_m = network, sampler, gsd_m

    def losses(self, rng: np.random.Generator, progress: float) -> dict[str, Tensor]:
        samples = [apron_sample(self.sampler, self.gsd_m, index < 0.65 * BATCH, rng) for index in range(BATCH)]
        logits, spots_px, edge_logits, _ = self.network.predict(
            batch_of([sample.rgba for sample in samples], self.network)
        )
        heat, box = centre_losses(logits, spots_px, samples, range(1))
        edges = binary_cross_entropy_with_logits(edge_logits, batch_of([outlines(v) for v in samples], self.network))
        return {"heat": heat, "box": 3 * box, "edges": 15 * edges}
