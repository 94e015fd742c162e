"""Feature distillation: beside its own task, a backbone learns to give a larger, pretrained network's features."""

from typing import Any, cast

import timm
import torch
from torch import Tensor, nn

from geodetect.learning.loop import Batch, Task
from geodetect.models.layers import normalised

WEIGHT = 2.0


class DistilledTask:
    """A few hundred plants teach a backbone too little. A teacher has something to say of every pixel."""

    def __init__(self, task: Task, teacher: str, device: str) -> None:
        """`teacher` names a vision transformer in timm."""
        self.task, self.frozen, self.draw = task, task.frozen, task.draw
        self.teacher: Any = timm.create_model(teacher, pretrained=True, dynamic_img_size=True).to(device).eval()
        self.backbone: Any = task.network.backbone
        inputs, width = cast(Any, self.backbone).channels[1], cast(int, self.teacher.num_features)
        self.projection = nn.Sequential(nn.Conv2d(inputs, width, 1), nn.ReLU(), nn.Conv2d(width, width, 1))
        self.network = nn.ModuleList([task.network, self.projection])

    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        levels: list[Tensor] = []
        with self.backbone.register_forward_hook(lambda _module, _inputs, outputs: levels.extend(outputs)):
            losses = self.task.losses(batch, progress)
        ours = self.projection(levels[1]).float()
        if "teacher" not in batch:  # it is there when a batch is echoed
            batch["teacher"] = self._teachers_features(batch["rgba"], ours.shape[2:])
        return losses | {"teacher": WEIGHT * (1 - nn.functional.cosine_similarity(ours, batch["teacher"])).mean()}

    @torch.no_grad()
    def _teachers_features(self, rgba: Tensor, cells: torch.Size) -> Tensor:
        """With one patch for each of the student's cells, and without what all patches share."""
        size = [count * self.teacher.patch_embed.patch_size[0] for count in cells]
        pixels = nn.functional.interpolate(normalised(rgba), size, mode="bilinear")
        (features,) = self.teacher.forward_intermediates(pixels, 1, norm=True, intermediates_only=True)
        return (features - features.mean(dim=(0, 2, 3), keepdim=True)).half()
