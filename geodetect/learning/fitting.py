"""Fits a starting model's card to a user's labels: what it finds, and at what resolution."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geodetect.errors import SceneError, VectorError
from geodetect.geometry import boxes
from geodetect.learning.cards import rlcnn_card
from geodetect.learning.data.labels import OBJECT, Labels
from geodetect.models.card import Card, names_a_vehicle
from geodetect.models.detector import WINDOW_PX
from geodetect.raster.grid import Grid
from geodetect.raster.scene import Scene

MIN_OBJECTS = 10
MIN_LENGTH_PX = 8  # in the imagery's own pixels
# The median length of an object, in working pixels, that each architecture does best at and that it copes with.
LENGTHS_PX = {"rlcnn": (40, 14, 100), "pcan": (160, 60, 400)}
OWN_TERMS = "Trained from ImageNet weights: their terms apply, and those of the imagery and labels that it was given."


def card_for(labels: Labels, scenes: Sequence[Scene], parent: Card | None, moves: bool | None = None) -> Card:
    target = _target(labels, parent)
    lengths_m, scene_gsds_m = _measured(labels, scenes, target)
    median_m = float(np.median(lengths_m))
    if np.median(lengths_m / scene_gsds_m) < MIN_LENGTH_PX:
        raise SceneError(
            f"The imagery's resolution is too coarse for these objects: they are about {median_m:.3g} m long, "
            f"under {MIN_LENGTH_PX} pixels. Use imagery of {median_m / MIN_LENGTH_PX:.2g} m a pixel or finer."
        )
    best_px, least_px, most_px = LENGTHS_PX[parent.architecture if parent else "rlcnn"]
    finest_m = 1.25 * float(np.quantile(lengths_m, 0.99)) / WINDOW_PX  # a window must hold the longest object
    if parent and least_px <= median_m / parent.gsd_m <= most_px and parent.gsd_m >= finest_m:
        gsd_m = parent.gsd_m
    else:
        gsd_m = float(f"{max(median_m / best_px, finest_m):.2g}")
    card = parent or replace(rlcnn_card(target, gsd_m), terms=OWN_TERMS)
    descent = (f"model {parent.identity}",) if parent else ()
    return replace(
        card,
        # Only aircraft have the nose and the wings that the starting model measures.
        settings=card.settings | ({"pose_widths": ()} if card.measures and target not in card.labels else {}),
        labels=(target,),
        moves=_moves(target, parent) if moves is None else moves,
        gsd_m=gsd_m,
        coarsest_gsd_m=round(max(card.coarsest_gsd_m / card.gsd_m * gsd_m, float(scene_gsds_m.max())), 3),
        lineage=(*card.lineage, *descent, f"{len(lengths_m)} of the user's labels in {len(scenes)} scene(s)"),
    )


def _moves(target: str, parent: Card | None) -> bool:
    """Where the user has not said."""
    if parent and target in parent.labels:
        return parent.objects_move
    return names_a_vehicle(target) or bool(parent and parent.objects_move)


def _target(labels: Labels, parent: Card | None) -> str:
    """The one kind of object that the labels show, apart from the starting model's kinds of part."""
    given = set(labels.table["label"][labels.table["role"] == OBJECT])
    names = sorted(given - {"", *(parent.trained_labels[1:] if parent else ())})
    if parent and "" in given:
        names = sorted({*names, parent.labels[0]})
    if len(names) > 1:
        raise VectorError(
            f"{labels.place} has the labels {', '.join(names[:5])}, and a model learns one. "
            "Save the features of one label as a layer of their own, and train on that."
        )
    return names[0] if names else parent.labels[0] if parent else "object"


def _measured(labels: Labels, scenes: Sequence[Scene], target: str) -> tuple[np.ndarray, np.ndarray]:
    """The length of each target that lies on a scene, and the resolution of that scene, in metres."""
    lengths_m, gsds_m, on_imagery = [], [], 0
    for scene in scenes:
        boxes_px, rows = labels.on_grid(Grid(scene, scene.gsd_m))
        on_imagery += len(rows)
        is_target = ((rows["role"] == OBJECT) & rows["label"].isin(["", target])).to_numpy()
        lengths_m += (boxes.sizes(boxes_px[is_target]).max(axis=1) * scene.gsd_m).tolist()
        gsds_m += [scene.gsd_m] * int(is_target.sum())
    if len(labels.table) and not on_imagery:
        remedy = (
            "Give the images that it names" if labels.in_scene_px else "Check its CRS, and that the scenes are its own"
        )
        raise VectorError(f"None of the {len(labels.table)} labels in {labels.place} lies on the imagery. {remedy}.")
    refuse_too_few(len(lengths_m), labels, "on the imagery")
    return np.array(lengths_m), np.array(gsds_m)


def refuse_too_few(count: int, labels: Labels, where: str) -> None:
    if count < MIN_OBJECTS:
        remedy = "Draw more" if labels.coverage is None else "Accept or draw more; finds with no verdict are ignored"
        raise VectorError(
            f"{labels.place} has too few labels: {count} {where}, and training needs at least {MIN_OBJECTS}. {remedy}."
        )
