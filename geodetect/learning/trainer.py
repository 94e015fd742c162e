"""A model in training: its networks, trained one stage at a time, in a folder that outlives the process."""

import copy
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import nn

from geodetect.errors import ModelError
from geodetect.learning.calibration import Seen, calibrated, seen_by
from geodetect.learning.data.images import LabelledImage
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.distillation import DistilledTask
from geodetect.learning.loop import Schedule, blend, train
from geodetect.learning.stages import STAGES, task_for
from geodetect.models.architectures import build_networks, settings_of
from geodetect.models.card import Card
from geodetect.models.export import exported
from geodetect.models.file import ModelFile
from geodetect.models.loading import detector_for
from geodetect.models.onnx_runtime import onnx_networks

SAMPLES = 12  # images with a target, and as many of any kind, set the ranges of the integer graphs


@dataclass(frozen=True)
class Trainer:
    folder: Path
    card: Card
    start: ModelFile | None = None  # the model to start from; without one, ImageNet
    seed: int = 0
    device: str = "cpu"
    rate_factor: float = 1.0  # scales every stage's learning rate
    keep: float = 0.0  # the share of a stage's starting weights in its result, which undoes overfitting
    workers: int = 0  # as in `Schedule`
    echoes: int = 0
    freezes_backbones: bool = False

    @cached_property
    def networks(self) -> nn.ModuleDict:
        """Each with its newest weights: from a finished stage in the folder, else from the start."""
        torch.manual_seed(self.seed)
        try:
            networks = build_networks(settings_of(self.card), pretrained=self.start is None)
        except OSError as error:
            raise ModelError(
                "The ImageNet weights could not be fetched from huggingface.co. Go online, or start --from a model."
            ) from error
        for name, network in networks.items():
            if (inherited := self._inherited(name, network)) is not None:
                network.load_state_dict(network.state_dict() | inherited)
            if self.is_trained(name):
                network.load_state_dict(load_file(self.folder / f"{name}.safetensors"))
        return networks.to(self.device).eval()

    def _inherited(self, name: str, network: nn.Module) -> dict[str, torch.Tensor] | None:
        """The starting model's weights for a network, unless the card gives that network other layers."""
        weights = self.start.weights if self.start else {}
        own = {key.removeprefix(f"{name}."): values for key, values in weights.items() if key.startswith(f"{name}.")}
        state = network.state_dict()
        if not (self.start and self.start.card.labels == self.card.labels):  # other classes are learnt afresh
            own, state = ({k: v for k, v in each.items() if not k.startswith("classes.")} for each in (own, state))
        if {key: values.shape for key, values in own.items()} != {key: tuple(state[key].shape) for key in state}:
            return None
        return {key: torch.tensor(values) for key, values in own.items()}

    def time_shares(self, sampler: Sampler) -> dict[str, float]:
        """By network. One that the labels teach nothing keeps its weights."""
        has_labels = {
            "parts": any((image.labels > 0).any() for image in sampler.images),
            "pose": any(image.poses is not None for image in sampler.images),
        }
        shares = {name: STAGES[name].time_share for name in self.networks if has_labels.get(name, True)}
        return {name: share / sum(shares.values()) for name, share in shares.items()}

    def is_trained(self, name: str) -> bool:
        return (self.folder / f"{name}.json").exists()

    def history(self, name: str) -> list[dict[str, Any]]:
        """Every finished run that the network's weights have been through."""
        if self.is_trained(name):
            return json.loads((self.folder / f"{name}.json").read_bytes())
        is_inherited = self._inherited(name, self.networks[name]) is not None
        return self.start.card.recipe.get(name, []) if self.start and is_inherited else []

    def fit(
        self,
        name: str,
        sampler: Sampler,
        minutes: float,
        on_progress: Callable[[float], None] | None = None,
        teacher: str | None = None,
        **options: Any,
    ) -> None:
        """Train one network. A killed run resumes from its checkpoint. `options` are the task's own."""
        stage = STAGES[name]
        rate = stage.learning_rate * self.rate_factor
        schedule = Schedule(
            minutes,
            rate,
            0.0 if self.freezes_backbones else stage.backbone_rate,
            seed=self.seed,
            device=self.device,
            workers=self.workers,
            echoes=self.echoes,
        )
        checkpoint, record = self.folder / f"{name}.checkpoint", self.folder / f"{name}.part"
        before = copy.deepcopy(self.networks[name].state_dict())
        task = task_for(name, self.networks, self.card, sampler, **options)
        steps = train(DistilledTask(task, teacher, self.device) if teacher else task, schedule, checkpoint, on_progress)
        blend(self.networks[name].state_dict(), before, self.keep)
        weights = {key: value.contiguous() for key, value in self.networks[name].state_dict().items()}
        (self.folder / f"{name}.safetensors").write_bytes(save(weights))
        run = {
            **asdict(schedule),
            **options,
            "teacher": teacher,
            "keep": self.keep,
            "steps": steps,
            "threads": torch.get_num_threads(),
        }
        record.write_text(json.dumps([*self.history(name), run]))
        record.replace(record.with_suffix(".json"))
        checkpoint.unlink(missing_ok=True)

    def finish(
        self, validation: Sequence[LabelledImage], folds: Sequence[Seen] = (), threshold: float | None = None
    ) -> ModelFile:
        """Export the networks, and calibrate them as users will run them.

        Where they have learnt every labelled site, `folds` are what other runs saw on the sites that each held out.
        """
        recipe = {name: self.history(name) for name in self.networks}
        with_targets = [image for image in [*validation, *(image for image, _ in folds)] if len(image.targets_px)]
        chosen = [*with_targets[:: 1 + len(with_targets) // SAMPLES], *validation[:: 1 + len(validation) // SAMPLES]]
        samples = [image.window(self.card.gsd_m) for image in chosen]
        model = exported(replace(self.card, recipe=recipe), self.networks, samples)
        detector = detector_for(model.card, onnx_networks(model))
        return replace(model, card=calibrated(detector, [*seen_by(detector, validation), *folds], threshold))
