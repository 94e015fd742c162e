"""Training the screen to find where aircraft are centred and where their outlines run."""

from collections.abc import Sequence

import cv2
import numpy as np
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from geodetect.geometry import boxes
from geodetect.learning.augment.augmenter import Augmenter, Sample, pixels_of, random_turn
from geodetect.learning.centre_loss import centre_losses, stacked_centre_targets
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.loop import Arrays, Batch
from geodetect.models.aircraft.proposals import EDGE_STRIDE
from geodetect.models.aircraft.screen import STRIDE, Screen

SIDE_PX = 192
AIRCRAFT_SHARE = 0.65  # of a batch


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
    """The uint8 edge map to learn. Labels are only boxes, so an object's edge is the ellipse inside its box."""
    side = len(sample.rgba) // EDGE_STRIDE
    edges = np.zeros((side, side), np.uint8)
    for box in sample.boxes_px[sample.labels == 0] / EDGE_STRIDE:
        ellipse = ((boxes.centres(box) - 0.5).tolist(), boxes.sizes(box).tolist(), 0)
        cv2.ellipse(edges, ellipse, (255,), 1, cv2.LINE_AA)
    return edges


class ScreenTask:
    frozen: Sequence[nn.Module] = ()

    def __init__(self, network: Screen, sampler: Sampler, gsd_m: float, batch: int = 24) -> None:
        self.network, self.sampler, self.gsd_m, self.batch = network, sampler, gsd_m, batch

    def draw(self, rng: np.random.Generator) -> Arrays:
        on_aircraft = np.arange(self.batch) < AIRCRAFT_SHARE * self.batch
        samples = [apron_sample(self.sampler, self.gsd_m, each, rng) for each in on_aircraft.tolist()]
        edges = np.stack([outlines(sample) for sample in samples])
        return {"rgba": pixels_of(samples), "edges": edges} | stacked_centre_targets(samples, range(1), STRIDE)

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits, spots_px, edge_logits, _ = self.network.predict(batch["rgba"])
        heat, box = centre_losses(logits, spots_px, batch)
        edges = binary_cross_entropy_with_logits(edge_logits, batch["edges"] / 255)
        return {"heat": heat, "box": 3 * box, "edges": 15 * edges}
