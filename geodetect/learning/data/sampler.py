"""Which image, and which object in it, a sample is drawn from."""

from collections.abc import Mapping, Sequence

import numpy as np

from geodetect.geometry import boxes
from geodetect.learning.data.images import LabelledImage


class Sampler:
    """Draws objects and plain ground, with each source's images made likelier by its weight (1 if not given)."""

    def __init__(self, images: Sequence[LabelledImage], weights: Mapping[str, float] | None = None) -> None:
        self.images, self.source_weights = images, weights or {}
        self.weights = np.array([self.source_weights.get(image.source, 1.0) for image in images])
        # Square roots keep one crowded apron or one huge image from drowning the rest.
        self._with_objects = np.cumsum(self.weights * np.sqrt([len(image.targets_px) for image in images]))
        self._by_area = np.cumsum(self.weights * [np.sqrt(p.size_px.prod()) * p.gsd_m for p in images])
        self.empty = [image for image in images if not len(image.labels) and image.valid is None]
        self.hard_negatives = [(image, box) for image in images for box in image.hard_negatives_px]

    def target(self, rng: np.random.Generator) -> tuple[LabelledImage, int]:
        """An image and the row of one of its targets."""
        image = self._drawn(self._with_objects, rng)
        return image, int(rng.choice(np.flatnonzero(image.labels == 0)))

    def ground(self, rng: np.random.Generator) -> tuple[LabelledImage, np.ndarray]:
        """An image and any point in it, often one where a find was a mistake."""
        if self.hard_negatives and rng.random() < min(0.5, len(self.hard_negatives) / 20):
            image, box = self.hard_negatives[rng.integers(len(self.hard_negatives))]
            return image, boxes.centres(box)
        image = self._drawn(self._by_area, rng)
        return image, rng.uniform(0.1, 0.9, 2) * image.size_px

    def _drawn(self, cumulative: np.ndarray, rng: np.random.Generator) -> LabelledImage:
        return self.images[np.searchsorted(cumulative, rng.random() * cumulative[-1], side="right")]
