"""Training the refiner to find a plant's extent, and to tell plants from what PCAN mistakes for them."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision.ops import generalized_box_iou_loss

from geodetect.errors import VectorError
from geodetect.geometry import boxes
from geodetect.learning.augment.augmenter import Augmenter, Sample, pixels_of
from geodetect.learning.augment.copy_paste import with_pasted_parts
from geodetect.learning.centre_loss import centre_losses
from geodetect.learning.data.hard_negatives import lies_apart
from geodetect.learning.data.images import LabelledImage
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.loop import Arrays, Batch
from geodetect.learning.pcan_task import cut_out, part_targets, plant_turn
from geodetect.learning.verdict_loss import verdict_loss
from geodetect.models.layers import cell_centres
from geodetect.models.tpp.refiner import STRIDE, Refiner
from geodetect.models.tpp.settings import PcanSettings

PLANT_SHARE = 0.6  # of a batch


class RefinerTask:
    def __init__(
        self, network: Refiner, settings: PcanSettings, sampler: Sampler, gsd_m: float, batch: int = 24
    ) -> None:
        self.plants = round(PLANT_SHARE * batch)
        self.others = batch - self.plants
        self.network, self.settings, self.sampler, self.gsd_m = network, settings, sampler, gsd_m
        self.frozen: list[nn.Module] = [network.backbone.stem]

    def crop(self, image: LabelledImage, box_px: np.ndarray, rng: np.random.Generator) -> Sample:
        """A crop as the detector would cut it round a rough guess at `box_px`."""
        side, turn = self.settings.refiner_crop_px, plant_turn(rng)
        roughness = rng.choice([0.5, 1.0])
        longest = boxes.sizes(box_px).max() * np.exp(np.clip(rng.normal(0, 0.3 * roughness), -0.6, 0.55))
        centre = boxes.centres(box_px) + rng.normal(0, 0.14 * roughness, 2).clip(-0.3, 0.3) * boxes.sizes(box_px)
        zoom = side / (self.settings.refiner_span * longest)
        # The scanner enlarges a small plant from the working resolution, so its crop is never sharper than that.
        enlargement = self.gsd_m * zoom / image.gsd_m
        augmenter = Augmenter(self.sampler.empty, paste_share=0.5, coarsest=max(1.6, 1.7 * enlargement))
        return augmenter.sample(image, centre, turn * zoom, side, rng, cut_out(box_px, rng))

    def plant(self, rng: np.random.Generator) -> tuple[LabelledImage, int]:
        image, row = self.sampler.target(rng)
        return with_pasted_parts(image, row, self.sampler, rng) if rng.random() < 0.5 else image, row

    def other(self, rng: np.random.Generator) -> tuple[LabelledImage, np.ndarray]:
        if self.sampler.hard_negatives and rng.random() < 0.75:
            return self.sampler.hard_negatives[rng.choice(len(self.sampler.hard_negatives))]
        for _ in range(100):
            image, point = self.sampler.ground(rng)
            box = boxes.around(point, np.full(2, np.exp(rng.uniform(np.log(120), np.log(800))) / image.gsd_m))
            if lies_apart(box, image):
                return image, box
        raise VectorError("The labelled ground is nearly all plants, and shows too little else. Widen --aoi.")

    def draw(self, rng: np.random.Generator) -> Arrays:
        """The plants come first."""
        plants = [self.plant(rng) for _ in range(self.plants)]
        samples = [self.crop(image, image.boxes_px[row], rng) for image, row in plants]
        samples += [self.crop(*self.other(rng), rng) for _ in range(self.others)]
        true_px = np.array([sample.boxes_px[row] for sample, (_, row) in zip(samples, plants, strict=False)])
        wanted = true_px.clip(STRIDE / 2, self.settings.refiner_crop_px - STRIDE / 2)
        classes = np.array([image.class_of(row) for image, row in plants], np.int64)
        return {"rgba": pixels_of(samples), "boxes": wanted, "classes": classes} | part_targets(
            samples, self.settings, STRIDE
        )

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        refined, wanted, side = self.network.predict(batch["rgba"]), batch["boxes"], self.settings.refiner_crop_px
        found, cells = refined.boxes[: self.plants], cell_centres(refined.mask_logits, STRIDE)
        depth = torch.minimum(cells - wanted[:, None, None, :2], wanted[:, None, None, 2:] - cells)
        mask = torch.zeros_like(refined.mask_logits)
        mask[: self.plants] = (depth / STRIDE + 0.5).clamp(0, 1).prod(dim=-1)
        is_plant = (torch.arange(len(mask), device=found.device) < self.plants).float()
        losses = {
            "verdict": 0.5 * verdict_loss(refined.logits, 0.01 + 0.98 * is_plant, batch["classes"]),
            "edges": 4 * (found - wanted).abs().mean() / side,
            "giou": generalized_box_iou_loss(found, wanted, reduction="mean"),
            "mask": 2 * binary_cross_entropy_with_logits(refined.mask_logits, mask),
        }
        if self.network.parts is not None:
            logits, parts_px = self.network.parts(refined.features)
            heat, box = centre_losses(logits, parts_px, batch)
            losses |= {"part_heat": 0.15 * heat, "part_box": 0.3 * box}
        return losses
