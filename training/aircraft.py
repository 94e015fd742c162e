"""The recipe for the bundled aircraft model. Stages, in order: screen, sieve, agent, vgg, pose, bundle."""

from dataclasses import replace
from pathlib import Path

import cv2

from examples.drawing import draw_airfield
from geodetect.learning.cards import rlcnn_card, with_size_limits
from geodetect.learning.data.sampler import Sampler
from geodetect.learning.trainer import Trainer
from geodetect.models.aircraft.settings import COMPACT, RlCnnSettings
from geodetect.models.card import Card
from geodetect.models.torch_runtime import TorchNetwork
from training import poses
from training.data import FIRST_DRAWN_SEED, NAMES, TERMS, as_image, read_split
from training.run import fit, save, stage_parser, trainer_for

SETTINGS = replace(COMPACT, pose_widths=(24, 48, 64), sieve_widths=(16, 32, 64))
# A fifth of the arithmetic, but it needs far longer training than ImageNet's layers do.
NARROW = replace(SETTINGS, vgg_layers=0, vgg_widths=(32, 64, 96))
GSD_M = 1.0
COARSEST_GSD_M = 2.5  # from the curve of accuracy against resolution
FINEST_GSD_M = 0.7  # images are held in memory no finer than this
# Pleiades is nearest to what users bring. Industry holds the tanks, cranes and sheds that pass for aircraft.
# HRPlanes has half of all aircraft, but on few airports.
SOURCE_WEIGHTS = {
    "pleiades": 1.5,
    "gdit": 1.3,
    "hrplanes": 0.55,
    "drawn": 0.25,
    "muren": 0.5,
    "spot-industry": 0.4,
    "nwpu-empty": 1.5,
    **dict.fromkeys(("rsscn7", "resisc45", "spot-sea"), 0.8),
}


def training_sampler(data: Path) -> Sampler:
    images = read_split(data, "aircraft", "train", FINEST_GSD_M)
    images += [image.as_background() for image in read_split(data, "tpp", "train")]
    images += read_split(data, "land", "train")
    # A few drawn scenes, so that the demo, which may hold no real imagery, has something to find.
    images += [
        as_image(draw_airfield(FIRST_DRAWN_SEED + index), NAMES["aircraft"]).at(FINEST_GSD_M) for index in range(20)
    ]
    return Sampler(images, SOURCE_WEIGHTS)


def card_for(sampler: Sampler, settings: RlCnnSettings = SETTINGS) -> Card:
    card = with_size_limits(rlcnn_card("aircraft", GSD_M, settings), sampler.images)
    data = "aircraft of RSOD, the Airbus Aircraft Detection sample, GDIT Aerial Airport, SIMD and HRPlanes"
    return replace(card, coarsest_gsd_m=COARSEST_GSD_M, lineage=(*card.lineage, data), terms=TERMS, moves=True)


def with_poses(sampler: Sampler, trainer: Trainer) -> Sampler:
    """By symmetry at first, and by the network itself once it has been trained. Look at the contact sheet."""
    if trainer.history("pose"):
        images = poses.labelled_by_network(sampler.images, TorchNetwork(trainer.networks["pose"]), SETTINGS)
    else:
        images = poses.labelled_by_symmetry(sampler.images)
    cv2.imwrite(trainer.folder / "poses.png", poses.contact_sheet(images)[..., ::-1])
    return Sampler(images)


def main() -> None:
    parser = stage_parser("aircraft", ["screen", "sieve", "agent", "vgg", "pose", "bundle"])
    parser.add_argument("--without", help="a source to leave out, of training and of validation")
    parser.add_argument("--narrow", action="store_true", help="a narrow VGG, trained from nothing")
    parser.add_argument("--threshold", type=float, help="for bundle, in place of the one with the best F1")
    given = parser.parse_args()
    images = [image for image in training_sampler(given.data).images if image.source != given.without]
    sampler = Sampler(images, SOURCE_WEIGHTS)
    trainer = trainer_for(given, card_for(sampler, NARROW if given.narrow else SETTINGS), given.work)
    if given.stage == "bundle":
        validation = read_split(given.data, "aircraft", "validation") + read_split(given.data, "land", "validation")
        validation = [image for image in validation if image.source != given.without]
        # A region has far more land for each aircraft than the validation set, so the best F1 there is too lenient.
        save(trainer.finish(validation, threshold=given.threshold), given.work)
    else:
        fit(given, trainer, with_poses(sampler, trainer) if given.stage == "pose" else sampler)


if __name__ == "__main__":
    main()
