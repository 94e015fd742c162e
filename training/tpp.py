"""The recipe for the bundled power plant model. Its stages are pcan, refiner and bundle."""

from dataclasses import asdict
from pathlib import Path

from examples.drawing import draw_plants
from geodetect.learning.data.sampler import Sampler
from geodetect.models.card import Card
from geodetect.models.tpp.settings import COMPACT
from training.data import FIRST_DRAWN_SEED, NAMES, TERMS, as_image, read_split
from training.run import main

GSD_M = 2.0
CARD = Card(
    name="tpp",
    architecture="pcan",
    labels=("tpp",),
    gsd_m=GSD_M,
    coarsest_gsd_m=5.0,  # from the curve of accuracy against resolution
    overlap_px=96,
    context=COMPACT.refiner_span,
    duplicate_iou=0.3,
    duplicate_cover=0.4,  # no two labelled plants overlap this much
    settings=asdict(COMPACT),
    lineage=(f"ImageNet weights timm/{COMPACT.backbone}", "model-labelled plants in Google Earth and SPOT imagery"),
    terms=TERMS,
    moves=False,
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


def training_sampler(data: Path) -> Sampler:
    images = read_split(data, "tpp", "train", GSD_M)
    images += [image.as_background() for image in read_split(data, "aircraft", "train", GSD_M)]
    images += read_split(data, "land", "train", GSD_M)
    # A few drawn scenes, so that the demo, which may hold no real imagery, has something to find.
    images += [
        as_image(draw_plants(FIRST_DRAWN_SEED + index, size_m=1400, count=1), NAMES["tpp"]).at(GSD_M)
        for index in range(40)
    ]
    return Sampler(images, SOURCE_WEIGHTS)


if __name__ == "__main__":
    main("tpp", lambda sampler: CARD, training_sampler)
