"""Clouds to lay over clear ground: real ones, lifted off dark water, and made-up ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from geodetect.learning.augment.augmenter import random_turn
from geodetect.learning.data.images import LabelledImage
from geodetect.models.crops import warped

OPAQUE = 0.75  # from this opacity on, little on the ground can be told
THIN = 0.45  # and up to this one, it still can
_DARK_WATER = 70  # in red, which water hardly reflects
_OVERCAST = 90
_USUAL_WATER = (45, 70, 85)


@dataclass(frozen=True)
class Cloud:
    opacity: np.ndarray  # (height, width), from 0 to 1
    light: np.ndarray  # (height, width, 3): what it adds to the ground that shows through

    def over(self, rgb: np.ndarray) -> np.ndarray:
        return (rgb * (1 - self.opacity[..., None]) + self.light).clip(0, 255).astype(np.uint8)


def clouds_over_water(land: Sequence[LabelledImage]) -> list[LabelledImage]:
    """Those of the cloud images whose opacity can be lifted: the rest lie over land."""
    chosen = []
    for image in land:
        red, _, blue = _darkest(image.rgb)
        if (image.source, image.kind) == ("spot-sea", "cloud") and (
            red > _OVERCAST or (red < _DARK_WATER and blue > red)
        ):
            chosen.append(image)
    return chosen


def _darkest(rgb: np.ndarray) -> np.ndarray:
    pixels = rgb[::8, ::8].reshape(-1, 3)
    return pixels[pixels[:, 0] <= np.quantile(pixels[:, 0], 0.2)].mean(axis=0)


def lifted(image: LabelledImage, side: int, zoom: float, opaque_red: float, rng: np.random.Generator) -> Cloud:
    """A square of the image's cloud. It is taken to be opaque where it is as bright as `opaque_red`."""
    water = _darkest(image.rgb).astype(np.float32)
    linear = random_turn(rng, tilt=np.pi / 4) * zoom
    shift = side / 2 - linear @ (rng.random(2) * image.size_px)
    rgb = warped(image.rgb, linear, shift, side, cv2.BORDER_REFLECT).astype(np.float32)
    if water[0] > _OVERCAST:  # its darkest part is still veiled
        water = np.array(_USUAL_WATER, np.float32)
    opacity = ((rgb[..., 0] - water[0] - 6) / (opaque_red - water[0])).clip(0, 1)
    return Cloud(opacity, (rgb - water * (1 - opacity[..., None])).clip(min=0) * (opacity[..., None] * 8).clip(max=1))


def by_whiteness(rgb: np.ndarray, clear_up_to: float, opaque_from: float) -> Cloud:
    """The cloud of a picture over land, whose ground is uneven: only what is whiter than all ground is taken."""
    opacity = ((rgb.min(axis=2) - np.float32(clear_up_to)) / (opaque_from - clear_up_to)).clip(0, 1).astype(np.float32)
    return Cloud(opacity, rgb * opacity[..., None])


def fractal(side: int, rng: np.random.Generator, cells: float, octaves: int = 5, roughness: float = 0.5) -> np.ndarray:
    """Noise of unit variance, whose largest blobs are 1 / `cells` of the side."""
    noise = np.zeros((side, side), np.float32)
    for octave in range(octaves):
        count = int(min(cells * 2**octave, side)) + 2
        layer = rng.standard_normal((count, count), np.float32)
        noise += roughness**octave * cv2.resize(layer, (side, side), interpolation=cv2.INTER_CUBIC)
    return noise * (1 - roughness**2) ** 0.5


def made_up(side: int, rng: np.random.Generator) -> Cloud:
    """The real clouds are few, and nearly all small cumulus. These add overcast, sheets and hard edges."""
    shape = fractal(side, rng, np.exp(rng.uniform(0, 1.8)), int(rng.integers(1, 6)))
    opacity = (0.5 + (shape - rng.uniform(-1, 1.3)) * np.exp(rng.uniform(-0.3, 2.5))).clip(0, 1)
    if (draw := rng.random()) < 0.2:
        opacity[:] = 1
    elif draw < 0.3:  # as where a mosaic joins a cloudy scene to a clear one
        across, down = np.indices((side, side)) - rng.uniform(0.2, 0.8, (2, 1, 1)) * side
        angle = rng.integers(4) * np.pi / 2 + rng.choice([0, rng.uniform(0, 1.5)])
        opacity = (across * np.cos(angle) + down * np.sin(angle) > 0).astype(np.float32)
    texture = fractal(side, rng, np.exp(rng.uniform(0.5, 2.8)), int(rng.integers(1, 4)), 0.4) * rng.uniform(0, 18)
    colour = (rng.uniform(190, 255) + texture)[..., None] + rng.normal(0, 3, 3).astype(np.float32)
    return Cloud(opacity, colour * opacity[..., None])
