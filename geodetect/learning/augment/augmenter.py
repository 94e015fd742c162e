"""Training samples: a square crop of a labelled image, turned, scaled, recoloured and set in other surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from geodetect.geometry import boxes
from geodetect.learning.augment.radiometry import degraded, recoloured
from geodetect.learning.data.images import IGNORED, LabelledImage
from geodetect.models.crops import warped, with_alpha
from geodetect.models.detector import Window

# Objects seldom fill their box's corners, so a turned box is fitted to a rounded outline rather than to the corners.
_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_OUTLINE = np.sign(_CIRCLE) * np.abs(_CIRCLE) ** 0.85
MIN_VISIBLE = 0.5  # an object that shows less than this is ignored


@dataclass(frozen=True)
class Sample:
    rgba: np.ndarray  # (side, side, 4) uint8, alpha 1 on valid ground
    boxes_px: np.ndarray  # every box of the image, in its order; not clipped to the sample
    labels: np.ndarray
    parts_labelled: bool


def pixels_of(samples: Sequence[Sample]) -> np.ndarray:
    return np.stack([sample.rgba for sample in samples])


def random_turn(rng: np.random.Generator, tilt: float = 0.0, stretch: float = 0.08) -> np.ndarray:
    """A 2 x 2 matrix: one of the eight flips and quarter turns, a slight stretch, and up to `tilt` radians more."""
    angle = rng.integers(4) * np.pi / 2 + rng.uniform(-tilt, tilt)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    aspect = np.exp(rng.uniform(-stretch, stretch))
    return rotation @ np.diag([rng.choice([-1, 1]) * aspect, 1 / aspect])


def moved(boxes_px: np.ndarray, linear: np.ndarray, shift: np.ndarray | float = 0.0) -> np.ndarray:
    outlines = (boxes.centres(boxes_px)[:, None] + boxes.sizes(boxes_px)[:, None] / 2 * _OUTLINE) @ linear.T + shift
    return np.concatenate([outlines.min(axis=1), outlines.max(axis=1)], axis=1).astype(np.float32)


def region_mask(region_px: np.ndarray, linear: np.ndarray, shift: np.ndarray, side: int) -> np.ndarray:
    corners = region_px[[[0, 1], [2, 1], [2, 3], [0, 3]]] @ linear.T + shift - 0.5
    return cv2.fillConvexPoly(np.zeros((side, side), np.uint8), corners.round().astype(np.int32), (1,))


@dataclass(frozen=True)
class Augmenter:
    """Makes samples. Where one runs off its image it shows either other ground or no imagery, as a scene's edge."""

    backgrounds: Sequence[LabelledImage]  # images that hold no target
    paste_share: float = 0.65
    coarsest: float = 2.2

    def sample(
        self,
        image: LabelledImage,
        centre_px: np.ndarray,
        linear: np.ndarray,
        side: int,
        rng: np.random.Generator,
        region_px: np.ndarray | None = None,
    ) -> Sample:
        """Show `image` (or only `region_px` of it) through `linear`, with `centre_px` in the middle."""
        whole = np.concatenate([[0, 0], image.size_px])
        region_px = whole if region_px is None else boxes.intersections(region_px, whole)
        shift = side / 2 - linear @ centre_px
        rgb = warped(image.rgb, linear, shift, side, cv2.BORDER_REPLICATE)
        valid = region_mask(region_px, linear, shift, side)
        if image.valid is not None:
            valid &= warped(image.valid.view(np.uint8), linear, shift, side)
        if self.backgrounds and not valid.all() and rng.random() < self.paste_share:
            gsd_m = image.gsd_m / np.sqrt(abs(np.linalg.det(linear)))
            rgb, valid = self._surrounded(rgb, valid, gsd_m, rng), np.ones_like(valid)
        rgb = degraded(recoloured(rgb, rng), rng, self.coarsest)
        boxes_px = moved(image.boxes_px, linear, shift)
        visible = boxes.share_inside(image.boxes_px, region_px) * boxes.share_inside(
            boxes_px, np.array([0, 0, side, side])
        )
        boxes_px[visible == 0] = 0  # what does not show at all must blind no part of the sample
        labels = np.where(visible >= MIN_VISIBLE, image.labels, IGNORED)
        return Sample(with_alpha(Window(rgb, valid.view(bool))), boxes_px, labels, image.parts_labelled)

    def _surrounded(self, rgb: np.ndarray, valid: np.ndarray, gsd_m: float, rng: np.random.Generator) -> np.ndarray:
        side = len(rgb)
        ground = self.backgrounds[rng.choice(len(self.backgrounds))]
        linear = random_turn(rng) * max(ground.gsd_m / gsd_m, 0.7)
        shift = side / 2 - linear @ (rng.uniform(0.3, 0.7, 2) * ground.size_px)
        around = warped(ground.rgb, linear, shift, side, cv2.BORDER_REFLECT)
        tint = (np.array(cv2.mean(rgb, valid)) - cv2.mean(around)) * rng.uniform(0.3, 1) * valid.any()
        feather = int(rng.integers(1, 10))
        weight = cv2.blur(valid.astype(np.float32), (feather, feather))
        return cv2.blendLinear(rgb, cv2.add(around, tuple(tint)), weight, 1 - weight)
