"""The command line that both recipes share. Each call runs one stage; the work folder carries weights to the next."""

import argparse
import json
import logging
from collections.abc import Callable
from pathlib import Path

import cv2

from geodetect.learning.data.sampler import Sampler
from geodetect.learning.stages import STAGES
from geodetect.learning.trainer import Trainer
from geodetect.models.card import Card
from geodetect.models.file import read_model, write_model
from training.data import add_data_option, read_split


def main(target: str, card_for: Callable[[Sampler], Card], training_sampler: Callable[[Path], Sampler]) -> None:
    parser = argparse.ArgumentParser(description=f"Run one stage of the recipe for the bundled {target} model.")
    parser.add_argument("stage", choices=[*STAGES, "bundle"])
    add_data_option(parser)
    parser.add_argument("--work", type=Path, default=Path("runs") / target)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--from", dest="start", type=read_model, help="a model file to start from; default: ImageNet")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rate-factor", type=float, default=1.0, help="scales the learning rate")
    parser.add_argument("--keep", type=float, default=0.0, help="the share of the starting weights to average back in")
    parser.add_argument("--task", type=json.loads, default={}, help="the task's own options, as JSON")
    parser.add_argument("--without", help="a source to leave out, of training and of validation")
    given = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("geodetect").setLevel(logging.INFO)
    cv2.setNumThreads(1)
    given.work.mkdir(parents=True, exist_ok=True)
    sampler = training_sampler(given.data)
    sampler = Sampler([image for image in sampler.images if image.source != given.without], sampler.source_weights)
    trainer = Trainer(
        given.work, card_for(sampler), given.start, given.seed, given.device, given.rate_factor, given.keep
    )
    if given.stage == "bundle":
        validation = read_split(given.data, target, "validation") + read_split(given.data, "land", "validation")
        model = trainer.finish([image for image in validation if image.source != given.without])
        write_model(path := given.work / f"{target}.safetensors", model)
        print(f"{path}: threshold {model.card.threshold}, validation {model.card.scores}")
    elif given.stage in trainer.networks:
        trainer.fit(given.stage, sampler, given.minutes, **given.task)
    else:
        parser.error(f"the stages of {target} are {', '.join(trainer.networks)} and bundle")
