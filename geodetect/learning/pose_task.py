"""Training the network that measures an aircraft: any turn of one whose pose is known is a new sample."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from geodetect.geometry import boxes
from geodetect.learning.augment.augmenter import pixels_of, random_turn
from geodetect.learning.data.images import LabelledImage
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.loop import Arrays, Batch
from geodetect.learning.vgg_task import crop_round
from geodetect.models.aircraft.pose import PoseNet
from geodetect.models.aircraft.settings import RlCnnSettings

SIZED_SHARE = 0.4  # of a batch: few aircraft have a known length and span, so those are drawn oftener


class PoseTask:
    frozen: Sequence[nn.Module] = ()

    def __init__(
        self, network: PoseNet, settings: RlCnnSettings, sampler: Sampler, gsd_m: float, batch: int = 64
    ) -> None:
        self.network, self.settings, self.gsd_m, self.batch = network, settings, gsd_m, batch
        posed = [
            (image.only(row), image.poses[row])
            for image in sampler.images
            if image.poses is not None
            for row in np.flatnonzero(np.isfinite(image.poses[:, 0])).tolist()
        ]
        self.groups = posed, [each for each in posed if np.isfinite(each[1]).all()] or posed

    def draw(self, rng: np.random.Generator) -> Arrays:
        samples, noses, sizes_px = [], [], []
        for index in range(self.batch):
            group = self.groups[index < SIZED_SHARE * self.batch]
            image, pose = group[rng.integers(len(group))]
            turn = random_turn(rng, tilt=np.pi / 4, stretch=0.05)
            sample, zoom = crop_round(image, image.boxes_px[0], turn, self.settings, self.gsd_m, rng)
            along, across = _axes(image, pose[0], turn * zoom)
            samples.append(sample)
            noses.append(along / np.linalg.norm(along))
            sizes_px.append(pose[1:] * np.linalg.norm([along, across], axis=1))
        return {"rgba": pixels_of(samples), "nose": np.array(noses, "f4"), "sizes": np.array(sizes_px, "f4")}

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        nose, axis, sizes_px = self.network(batch["rgba"])
        x, y = batch["nose"].unbind(dim=1)
        # Distances rather than their squares, so that the labels that are wrong pull little.
        axis_error = ((axis[:, 0] - (x * x - y * y)) ** 2 + (axis[:, 1] - 2 * x * y) ** 2 + 1e-4).sqrt()
        nose_error = ((nose - batch["nose"]).square().sum(dim=1) + 0.05).sqrt()
        size_error = (sizes_px / batch["sizes"].nan_to_num(1)).log().abs() * batch["sizes"].isfinite()
        return {"axis": axis_error.mean(), "nose": nose_error.mean(), "sizes": 5 * size_error.mean()}


def _axes(image: LabelledImage, heading: float, linear: np.ndarray) -> np.ndarray:
    """Vectors along and across the aircraft, as long as its box's longer side, after `linear`."""
    unit = np.array([[np.sin(heading), -np.cos(heading)], [np.cos(heading), np.sin(heading)]])
    return boxes.sizes(image.boxes_px[0]).max() * unit @ linear.T
