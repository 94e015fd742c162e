"""What the recipes' command lines share. Each call runs one stage; the work folder carries weights to the next."""

import argparse
import json
import logging
from collections.abc import Sequence
from pathlib import Path

import cv2

from geodetect.learning.data.sampler import Sampler
from geodetect.learning.trainer import Trainer
from geodetect.models.card import Card
from geodetect.models.file import ModelFile, read_model, write_model
from training.data import add_data_option


def stage_parser(target: str, stages: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=f"Run one stage of the recipe for the bundled {target} model.")
    parser.add_argument("stage", choices=stages)
    add_data_option(parser)
    parser.add_argument("--work", type=Path, default=Path("runs") / target)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--from", dest="start", type=read_model, help="a model file to start from; default: ImageNet")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--workers", type=int, default=0, help="processes that draw batches for a GPU")
    parser.add_argument("--echoes", type=int, default=0, help="recent batches to learn again after each new one")
    parser.add_argument("--rate-factor", type=float, default=1.0, help="scales the learning rate")
    parser.add_argument("--keep", type=float, default=0.0, help="the share of the starting weights to average back in")
    parser.add_argument("--task", type=json.loads, default={}, help="the task's own options, as JSON")
    return parser


def trainer_for(given: argparse.Namespace, card: Card, folder: Path) -> Trainer:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("geodetect").setLevel(logging.INFO)
    cv2.setNumThreads(1)
    folder.mkdir(parents=True, exist_ok=True)
    return Trainer(
        folder, card, given.start, given.seed, given.device, given.rate_factor, given.keep, given.workers, given.echoes
    )


def fit(given: argparse.Namespace, trainer: Trainer, sampler: Sampler) -> None:
    trainer.fit(given.stage, sampler, given.minutes, **given.task)


def save(model: ModelFile, folder: Path) -> None:
    write_model(path := folder / f"{model.card.name}.safetensors", model)
    print(f"{path}: threshold {model.card.threshold}, validation {model.card.scores}")
