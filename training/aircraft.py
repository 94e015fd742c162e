"""The recipe for the bundled aircraft model. Stages, in order: screen, agent, vgg, bundle."""

from dataclasses import replace
from pathlib import Path

from examples.drawing import draw_airfield
from geodetect.learning.cards import rlcnn_card, with_size_limits
from geodetect.learning.data.sampler import Sampler
from geodetect.models.aircraft.settings import COMPACT
from geodetect.models.card import Card
from training.data import FIRST_DRAWN_SEED, NAMES, TERMS, as_image, read_split
from training.run import main

GSD_M = 1.0
COARSEST_GSD_M = 2.5  # from the curve of accuracy against resolution
FINEST_GSD_M = 0.7  # images are held in memory no finer than this
# Pleiades is nearest to what users bring. Industry holds the tanks, cranes and sheds that pass for aircraft.
# HRPlanes has half of all aircraft, but on few airports.
SOURCE_WEIGHTS = {
    "pleiades": 1.5,
    "gdit": 1.3,
    "hrplanes": 0.35,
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


def card_for(sampler: Sampler) -> Card:
    card = with_size_limits(rlcnn_card("aircraft", GSD_M, COMPACT), sampler.images)
    data = "aircraft of RSOD, the Airbus Aircraft Detection sample, GDIT Aerial Airport, SIMD and HRPlanes"
    return replace(card, coarsest_gsd_m=COARSEST_GSD_M, lineage=(*card.lineage, data), terms=TERMS, moves=True)


if __name__ == "__main__":
    main("aircraft", card_for, training_sampler)
