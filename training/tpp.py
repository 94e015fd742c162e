"""The recipe for the bundled power plant model. Stages, in order: pcan, refiner, parts, then held-out or bundle.

There are too few plants to spare a validation set. So the recipe is run for each `--fold` of the sites, ending with
held-out, and then on all sites, ending with bundle. That takes its calibration from what the folds saw.
"""

import pickle
from dataclasses import replace
from pathlib import Path

from examples.drawing import draw_plants
from geodetect.learning.calibration import seen_by
from geodetect.learning.cards import pcan_card
from geodetect.learning.data.images import LabelledImage, split_by_site
from geodetect.learning.data.sampler import Sampler
from geodetect.models.loading import detector_for
from geodetect.models.torch_runtime import wrapped
from geodetect.models.tpp.settings import COMPACT
from training.data import FIRST_DRAWN_SEED, NAMES, TERMS, as_image, read_split
from training.run import fit, save, stage_parser, trainer_for

FOLDS = 3
SETTINGS = replace(COMPACT, input_scale=0.5, part_finder=True, parts_in_score=True)
GSD_M = 2.0
PCAN_IMAGES_GSD_M = 3.3  # nearly as coarse as PCAN sees them, which makes its samples far quicker to draw
_NEW = pcan_card("tpp", GSD_M, SETTINGS)
CARD = replace(
    _NEW, lineage=(*_NEW.lineage, "model-labelled plants in Google Earth and SPOT imagery"), terms=TERMS, moves=False
)
# Few plants lie outside China, so those count for more. Airports and the like are only further negatives.
SOURCE_WEIGHTS = {
    "us-coal": 2.0,
    "spot-industry": 1.3,
    "us-refinery": 1.3,
    "drawn": 0.1,
    **dict.fromkeys(("rsod", "gdit", "simd"), 0.08),
    "hrplanes": 0.03,
    **dict.fromkeys(("rsscn7", "resisc45", "spot-sea"), 0.25),
    **dict.fromkeys(("pleiades", "rsod-empty", "nwpu-empty"), 0.4),
}


def plant_sites(data: Path, fold: int | None) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """The images to learn, and those that the fold holds out."""
    images = read_split(data, "tpp", "both", GSD_M)
    return (images, []) if fold is None else split_by_site(images, 1 / FOLDS, fold)


def training_sampler(data: Path, fold: int | None = None, gsd_m: float = GSD_M) -> Sampler:
    images, _ = plant_sites(data, fold)
    images += [image.as_background() for image in read_split(data, "aircraft", "train", GSD_M)]
    images += read_split(data, "land", "train", GSD_M)
    # A few drawn scenes, so that the demo, which may hold no real imagery, has something to find.
    images += [
        as_image(draw_plants(FIRST_DRAWN_SEED + index, size_m=1400, count=1), NAMES["tpp"]).at(GSD_M)
        for index in range(40)
    ]
    return Sampler([image.at(gsd_m) if image.gsd_m < gsd_m else image for image in images], SOURCE_WEIGHTS)


def main() -> None:
    parser = stage_parser("tpp", ["pcan", "refiner", "parts", "held-out", "bundle"])
    parser.add_argument("--fold", type=int, choices=range(FOLDS), help="the sites to hold out; default: none")
    given = parser.parse_args()
    trainer = trainer_for(given, CARD, given.work if given.fold is None else given.work / f"fold-{given.fold}")
    if given.stage == "held-out":
        seen = seen_by(detector_for(CARD, wrapped(trainer.networks)), plant_sites(given.data, given.fold)[1])
        (trainer.folder / "held-out.pickle").write_bytes(pickle.dumps(seen))
    elif given.stage == "bundle":
        files = [given.work / f"fold-{fold}" / "held-out.pickle" for fold in range(FOLDS)]
        folds = [seen for file in files for seen in pickle.loads(file.read_bytes())]
        save(trainer.finish(read_split(given.data, "land", "validation"), folds), given.work)
    else:
        gsd_m = PCAN_IMAGES_GSD_M if given.stage == "pcan" else GSD_M
        fit(given, trainer, training_sampler(given.data, given.fold, gsd_m))


if __name__ == "__main__":
    main()
