"""`geodetect.train`: from scenes and their labels to a model file."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.util import find_spec
from numbers import Real
from pathlib import Path

import numpy as np
import shapely

from geodetect.errors import MissingExtraError, UsageError
from geodetect.geometry import boxes
from geodetect.geometry.geodesy import polygonal
from geodetect.inputs.vector_files import path_of
from geodetect.learning.calibration import scores_of
from geodetect.learning.cards import with_size_limits
from geodetect.learning.contact_sheet import contact_sheet
from geodetect.learning.data.images import IGNORED, LabelledImage
from geodetect.learning.data.labels import MISTAKE, UNKNOWN, Labels
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.data.tiling import LabelledScene, cut_into_tiles
from geodetect.learning.fitting import card_for, refuse_too_few
from geodetect.learning.training_scenes import TrainingScene, named_scenes, reviewed_scenes
from geodetect.models.card import Card
from geodetect.models.file import ModelFile, read_card, read_model, write_model
from geodetect.models.loading import TARGETS, bundled_path, detector_for, resolved_device
from geodetect.models.onnx_runtime import onnx_networks
from geodetect.raster.fingerprints import digest, fingerprint_of
from geodetect.results.destination import Destination
from geodetect.scanning.options import ScanOptions
from geodetect.scanning.prepared import OutsideAreaError, PreparedScene
from geodetect.scanning.progress import Progress
from geodetect.sources.gathering import Gathered

# A model that knows the target learns slowly and keeps a share of its weights, or it overfits a few scenes.
FINE_TUNING_RATE, FINE_TUNING_KEEP = 0.3, 0.4
LATER_LAYERS_RATE = 0.6  # an RL-CNN then tunes only those, which takes more steps in the time and forgets less


@dataclass(frozen=True)
class Recipe:
    """As `geodetect.train` describes them."""

    start: str | None
    minutes: float
    moves: bool | None
    device: str


def train_on_scenes(
    gathered: Gathered | None,
    given: Labels,
    options: ScanOptions,
    recipe: Recipe,
    output: Path,
    overwrite: bool,
    progress: Progress,
) -> Card:
    """With no `gathered` scenes, the labels are a result, and its own are read."""
    minutes = recipe.minutes
    if not (isinstance(minutes, Real) and 0 < minutes < np.inf):
        raise UsageError(f"--minutes is {minutes!r}. Give a positive number.")
    if not all(map(find_spec, ("torch", "torchvision", "timm", "onnx", "onnxscript"))):
        raise MissingExtraError("Training needs PyTorch. In geodetect's source folder, run: pip install '.[torch]'")
    device = resolved_device(recipe.device)
    with ExitStack() as stack:
        inputs = [*(gathered.files if gathered else ()), *options.files, path_of(given.place)]
        inputs += [facts.scene for facts in given.scene_facts]
        destination = stack.enter_context(Destination(output, overwrite, inputs))
        parent = _parent(recipe.start, given)
        if gathered:
            chosen = named_scenes(gathered, given, parent.card if parent else None, options, stack, progress)
        else:
            chosen = reviewed_scenes(given, options, stack, progress)
        opened = [each.scene for each in chosen]
        given = given.on_scenes(opened)
        card = replace(
            card_for(given, opened, parent.card if parent else None, recipe.moves), name=destination.path.stem
        )
        training, validation = cut_into_tiles(_labelled(chosen, given, card, options), card.labels, progress)
        held_out = sum(len(image.targets_px) for image in validation)
        progress.message(
            f"Learning {', '.join(card.labels)} at {card.gsd_m:g} m a pixel; {held_out} objects are held out."
        )
        with destination.failures():
            (sheet := destination.path.with_suffix(".labels.png")).write_bytes(contact_sheet(training, card.labels))
        progress.message(
            f"{sheet} shows some labels on their imagery. If the boxes miss their objects, stop and mend them."
        )
        if recipe.moves is None and not (parent and parent.card.labels == card.labels):
            taken, option = ("to move between dates", "--fixed") if card.moves else ("to stay in place", "--moves")
            progress.message(f"The objects are taken {taken}. If that is wrong, add {option}.")
        scenes = [(fingerprint_of(each.source, each.dataset).revision, options.fingerprint(each)) for each in opened]
        with destination.failures():
            folder = _own_folder(destination.folder, digest(scenes, given.digest, card, minutes), progress)
            model = _trained(folder, card, parent, training, validation, minutes, device, progress)
            write_model(staged := destination.fresh_stage(), model)
            staged.replace(destination.path)
            shutil.rmtree(folder)
        return read_card(destination.path)


def _parent(start: str | None, labels: Labels) -> ModelFile | None:
    if start is None:
        start = next((target for target in TARGETS if (labels.table["label"] == target).any()), "imagenet")
    if start == "imagenet":
        return None
    return read_model(bundled_path(start) if start in TARGETS else Path(start))


def _labelled(scenes: Sequence[TrainingScene], labels: Labels, card: Card, options: ScanOptions) -> list[LabelledScene]:
    labelled, missed = [], []
    for each in scenes:
        try:
            prepared = PreparedScene.of(
                each.scene, card.gsd_m, options, reading=None if options.bands else each.reading
            )
        except OutsideAreaError as error:
            missed.append(error)
            continue
        grid = prepared.grid
        ground_px = polygonal(prepared.ground_px.intersection(labels.ground_px(grid)))
        boxes_px, rows = labels.on_grid(grid)
        roles, names, count = rows["role"].to_numpy(), card.trained_labels, len(card.labels)
        numbers = np.array([names.index(name) if name in names else 0 for name in rows["label"]], np.int64)
        indices, classes = (numbers - count + 1).clip(min=0), np.where(numbers < count, numbers, 0)
        on_ground = shapely.intersects_xy(ground_px, *boxes.centres(boxes_px).T)
        indices[(roles == UNKNOWN) | ~on_ground] = IGNORED
        wrong = roles == MISTAKE
        labelled.append(
            LabelledScene(
                prepared, ground_px, boxes_px[~wrong], indices[~wrong], classes[~wrong], boxes_px[wrong & on_ground]
            )
        )
    if not labelled:
        raise missed[0]
    refuse_too_few(sum(len(scene.target_centres_px) for scene in labelled), labels, "where the labelling is complete")
    return labelled


def _own_folder(work: Path, key: str, progress: Progress) -> Path:
    """The folder of an interrupted run with the same inputs, else a new one. Other runs' checkpoints are dropped."""
    folder = work / f"training-{key[:16]}"
    for stale in set(work.glob("training-*")) - {folder}:
        shutil.rmtree(stale)
    if any(folder.glob("*")):
        progress.message("Resuming an earlier run.")
    folder.mkdir(exist_ok=True)
    return folder


def _trained(
    folder: Path,
    card: Card,
    parent: ModelFile | None,
    training: Sequence[LabelledImage],
    validation: Sequence[LabelledImage],
    minutes: float,
    device: str,
    progress: Progress,
) -> ModelFile:
    # Imported last, so that a mistake in the inputs is reported without the wait for PyTorch.
    from geodetect.learning.trainer import Trainer

    knows_target = parent is not None and parent.card.labels == card.labels
    if card.architecture == "rlcnn" and not (knows_target and parent and parent.card.gsd_m == card.gsd_m):
        card = with_size_limits(card, training, room=1.6)  # a few labels seldom show the whole range of sizes
    rate_factor, keep = (FINE_TUNING_RATE, FINE_TUNING_KEEP) if knows_target else (1.0, 0.0)
    trainer = Trainer(folder, card, parent, device=device, rate_factor=rate_factor, keep=keep)
    if knows_target and card.architecture == "rlcnn":
        trainer = replace(trainer, rate_factor=LATER_LAYERS_RATE, freezes_backbones=True)
    sampler = Sampler(training)
    for name, share in trainer.time_shares(sampler).items():
        if not trainer.is_trained(name):

            def show(done: float, stage: str = f"training {name}") -> None:
                progress.advance(stage, min(int(100 * done), 100), 100)

            trainer.fit(name, sampler, minutes * share, show)
    progress.message("Exporting the model, and checking it on the held-out objects.")
    model = trainer.finish(validation)
    if not (parent and knows_target):
        return model
    before = scores_of(detector_for(parent.card, onnx_networks(parent)), validation)
    return replace(model, card=replace(model.card, scores=model.card.scores | {"before": before}))
