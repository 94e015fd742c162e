"""The recipe for the bundled cloud and enlargement networks. Stages: cloud, enlargement, bundle."""

import argparse
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from examples.drawing import draw_airfield, draw_plants
from geodetect.learning.augment.augmenter import random_turn
from geodetect.learning.augment.radiometry import recoloured
from geodetect.learning.data.images import LabelledImage
from geodetect.learning.loop import Arrays, Batch, Schedule, Task, train
from geodetect.models.card import Card
from geodetect.models.clarity.judge import CLOUD_GSD_M, CLOUD_STRIDE, LIMIT_PX, PATCH_PX
from geodetect.models.clarity.networks import clarity_networks
from geodetect.models.crops import warped, with_alpha
from geodetect.models.detector import Window
from geodetect.models.export import exported_clarity
from geodetect.models.file import read_model, write_model
from geodetect.models.torch_runtime import load_weights
from training import clouds
from training.data import FIRST_DRAWN_SEED, NAMES, TERMS, add_data_option, as_image, read_split

CARD = Card(
    name="clarity",
    architecture="clarity",
    labels=("cloud", "enlarged"),
    gsd_m=CLOUD_GSD_M,
    coarsest_gsd_m=2 * CLOUD_GSD_M,
    overlap_px=0,
    context=1.0,
    duplicate_iou=0.0,
    duplicate_cover=0.0,
    # From `python -m training.clarity_accuracy`, on the validation sites.
    settings={
        "cloud_core_logit": 0.0,
        "cloud_core_cells": 4,
        "cloud_edge_logit": -2.5,
        "sharp_logit": -2.0,
        "enlarged_logit": 2.5,
    },
    lineage=(
        "clouds of the Airbus Ship Detection Challenge and NWPU-RESISC45, laid over the detectors' training imagery",
    ),
    terms=TERMS,
)
# What is as white or as smooth as cloud is drawn oftener. The plants have steam, and the airports concrete and haze.
HARD_KINDS = {"snowberg": 3, "sea_ice": 4, "desert": 6, "beach": 4, "water": 2, "coast": 6, "industrial_area": 1.5}
HARD_SOURCES = {
    "muren": 2,
    "us-coal": 3,
    "pleiades": 8,
    "gdit": 3,
    "rsod": 2,
    "spot-industry": 8,
    "us-refinery": 3,
    "drawn": 4,
}
LEAST_ENLARGEMENT, MOST_ENLARGEMENT = 4.5, 24
KERNELS = (cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)


class Grounds:
    """Draws squares of clear ground."""

    def __init__(self, images: Sequence[LabelledImage]) -> None:
        self.images = [image for image in images if image.kind != "cloud"]
        weights = [HARD_KINDS.get(image.kind, 1) * HARD_SOURCES.get(image.source, 1) for image in self.images]
        self._cumulative = np.cumsum(weights)

    def pick(self, rng: np.random.Generator) -> LabelledImage:
        return self.images[np.searchsorted(self._cumulative, rng.random() * self._cumulative[-1])]


def square_of(image: LabelledImage, side: int, zoom: float, rng: np.random.Generator, tilt: float = 0.0) -> np.ndarray:
    linear = random_turn(rng, tilt, stretch=0.02) * zoom
    return warped(
        image.rgb, linear, side / 2 - linear @ (rng.uniform(0.2, 0.8, 2) * image.size_px), side, cv2.BORDER_REFLECT
    )


def bare_ground(side: int, rng: np.random.Generator) -> np.ndarray:
    """Smooth ground that is not white, as calm water and bare fields are, sometimes with plain bright roofs on it."""
    count = int(side / np.exp(rng.uniform(0.4, 4.2))) + 2
    waves = cv2.resize(rng.uniform(-1, 1, (count, count)), (side, side), interpolation=rng.choice(KERNELS[1:3]))
    colour = rng.uniform(15, 140) + rng.normal(0, 10, 3) * (rng.random() < 0.5)
    rgb = (waves[..., None] * rng.uniform(0, 18) + colour).clip(0, 255).astype(np.uint8)
    size = np.exp(rng.uniform(0.7, 3.6, 2)).astype(int)
    corners = rng.integers(-10, side, (rng.integers(0, 5), 2))
    if rng.random() < 0.2:  # in rows
        corners = np.stack(np.meshgrid(*(np.arange(0, side, step) for step in size + rng.integers(1, 12))), -1)
    roof = (rng.uniform(200, 250),) * 3
    for corner in corners.reshape(-1, 2):
        cv2.rectangle(rgb, corner.tolist(), (corner + size - 1).tolist(), roof, -1)
    return rgb


class CloudTask:
    frozen: Sequence[nn.Module] = ()

    def __init__(self, network: nn.Module, images: Sequence[LabelledImage]) -> None:
        self.network = network
        self.grounds = Grounds([image.at(0.75 * CLOUD_GSD_M) for image in images])
        self.clouds = [image.at(0.75 * CLOUD_GSD_M) for image in clouds.clouds_over_water(images)]
        self.clouds_over_land = [
            image.at(0.75 * CLOUD_GSD_M) for image in images if (image.source, image.kind) == ("resisc45", "cloud")
        ]

    def sample(self, side: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The pixels, and the opacity of the cloud over them."""
        rgb = square_of(self.grounds.pick(rng), side, np.exp(rng.uniform(-0.55, 0.5)), rng)
        if rng.random() < 0.05:
            rgb = bare_ground(side, rng)
        if rng.random() < 0.4:
            rgb = recoloured(rgb, rng)
        draw, opacity = rng.random(), np.zeros((side, side), np.float32)
        if draw < 0.15:
            image = self.clouds_over_land[rng.integers(len(self.clouds_over_land))]
            picture = square_of(image, side, np.exp(rng.uniform(-0.5, 1.0)), rng, tilt=np.pi / 4)
            cloud = clouds.by_whiteness(picture, rng.uniform(95, 125), rng.uniform(170, 195))
            rgb = picture if rng.random() < 0.5 else rgb  # over its own ground, or over other
        elif draw < 0.43:
            image = self.clouds[rng.integers(len(self.clouds))]
            cloud = clouds.lifted(image, side, np.exp(rng.uniform(-0.6, 1.3)), rng.uniform(120, 210), rng)
            cloud = replace(cloud, light=cloud.light * rng.uniform(0.9, 1.35))
        else:
            cloud = clouds.made_up(side, rng)
        if 0.55 < draw < 0.6:  # haze
            thinning = rng.uniform(0.1, clouds.THIN)
            cloud = clouds.Cloud(cloud.opacity * thinning, cloud.light * thinning)
        if draw < 0.6:
            rgb, opacity = cloud.over(rgb), cloud.opacity
            rgb = recoloured(rgb, rng) if rng.random() < 0.3 else rgb
        valid = np.ones((side, side), bool)
        if rng.random() < 0.4:  # a scene's edge, or a small scene
            valid[rng.integers(side // 3, side + 20) :] = valid[:, rng.integers(side // 3, side + 20) :] = False
        return with_alpha(Window(rgb, valid)), np.where(valid, opacity, np.nan)

    def draw(self, rng: np.random.Generator) -> Arrays:
        side, count = ((96, 20), (160, 8))[rng.integers(2)]
        pixels, opacities = zip(*(self.sample(side, rng) for _ in range(count)), strict=True)
        return {"rgba": np.stack(pixels), "opacity": np.stack(opacities)}

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        opacity = nn.functional.avg_pool2d(batch["opacity"], CLOUD_STRIDE)
        is_hidden, is_told = opacity >= clouds.OPAQUE, (opacity >= clouds.OPAQUE) | (opacity <= clouds.THIN)
        logits = self.network(batch["rgba"])
        return {"cloud": binary_cross_entropy_with_logits(logits[is_told], is_hidden[is_told].float())}


def enlarged(rgb: np.ndarray, factor: float, kernel: int) -> np.ndarray:
    """The same ground, taken with pixels `factor` times as large and brought back to this size."""
    coarse = cv2.resize(rgb, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return cv2.resize(coarse, rgb.shape[1::-1], interpolation=kernel)


class EnlargementTask:
    frozen: Sequence[nn.Module] = ()

    def __init__(self, network: nn.Module, images: Sequence[LabelledImage]) -> None:
        self.network, self.grounds = network, Grounds(images)
        self.clouds = [image for image in images if image.kind == "cloud"]

    def patch(self, is_enlarged: bool, rng: np.random.Generator) -> np.ndarray:
        side, image, draw = PATCH_PX + 24, self.grounds.pick(rng), rng.random()
        if is_enlarged:
            factor = np.exp(rng.uniform(np.log(LEAST_ENLARGEMENT), np.log(MOST_ENLARGEMENT)))
            coarse = square_of(image, int(side / factor) + 2, np.exp(rng.uniform(-2.2, -0.8)), rng)
            rgb = cv2.resize(coarse, None, fx=factor, fy=factor, interpolation=rng.choice(KERNELS))
        elif draw < 0.12:
            rgb = bare_ground(side, rng)
        else:  # at any resolution that the detector accepts
            image = self.clouds[rng.integers(len(self.clouds))] if draw < 0.17 else image
            zoom = np.exp(rng.uniform(-1, np.log(LIMIT_PX))) if draw < 0.7 else rng.uniform(1.5, LIMIT_PX)
            rgb = square_of(image, side, zoom, rng)
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        angle = rng.choice([0, rng.uniform(-0.1, 0.1), rng.uniform(-0.8, 0.8)], p=[0.6, 0.2, 0.2])
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        centre = len(grey) // 2 + (rng.random(2) if rng.random() < 0.3 else np.zeros(2))
        grey = warped(grey, linear, PATCH_PX / 2 - linear @ centre, PATCH_PX, cv2.BORDER_REFLECT)
        if rng.random() < 0.3:
            quality = (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 96)))
            grey = np.asarray(cv2.imdecode(cv2.imencode(".jpg", grey, quality)[1], cv2.IMREAD_GRAYSCALE))
        noise = rng.normal(0, rng.uniform(0, 1.5), grey.shape) if rng.random() < 0.2 else 0
        return (
            ((grey - grey.mean()) * np.exp(rng.normal(0, 0.2)) + grey.mean() + noise)
            .clip(0, 255)
            .round()
            .astype(np.uint8)
        )

    def draw(self, rng: np.random.Generator) -> Arrays:
        is_enlarged = np.arange(64) < 26
        return {"grey": np.stack([self.patch(each, rng) for each in is_enlarged.tolist()]), "is_enlarged": is_enlarged}

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits = self.network(batch["grey"])
        return {"enlargement": binary_cross_entropy_with_logits(logits, batch["is_enlarged"].float())}


def training_images(data: Path) -> list[LabelledImage]:
    images = [image for folder in NAMES for image in read_split(data, folder, "train")]
    for seed in range(FIRST_DRAWN_SEED, FIRST_DRAWN_SEED + 4):  # the demo's scenes must pass too
        images += [as_image(draw_airfield(seed), NAMES["aircraft"]), as_image(draw_plants(seed), NAMES["tpp"])]
    return images


def main() -> None:
    tasks: dict[str, Callable[..., Task]] = {"cloud": CloudTask, "enlargement": EnlargementTask}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=[*tasks, "bundle"])
    add_data_option(parser)
    parser.add_argument("--work", type=Path, default=Path("runs/clarity"))
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--from", dest="start", type=read_model, help="a model file to start from")
    given = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("geodetect").setLevel(logging.INFO)
    cv2.setNumThreads(1)
    given.work.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(given.seed)
    networks = load_weights(clarity_networks(), given.start) if given.start else clarity_networks()
    for name, network in networks.items():
        if (saved := given.work / f"{name}.safetensors").exists():
            network.load_state_dict(load_file(saved))
    if given.stage == "bundle":
        write_model(given.work / "clarity.safetensors", exported_clarity(CARD, networks))
        return
    network, checkpoint = networks[given.stage], given.work / f"{given.stage}.checkpoint"
    task = tasks[given.stage](network, training_images(given.data))
    train(task, Schedule(given.minutes, 6e-3, weight_decay=0.01, seed=given.seed), checkpoint)
    save_file(
        {key: value.contiguous() for key, value in network.state_dict().items()}, checkpoint.with_suffix(".safetensors")
    )
    checkpoint.unlink()


if __name__ == "__main__":
    main()
