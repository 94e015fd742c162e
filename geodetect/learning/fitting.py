"""Fits a starting model's card to a user's labels: what it finds, and at what resolution."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geodetect.errors import SceneError, VectorError
from geodetect.geometry import boxes
from geodetect.learning.cards import pcan_card, rlcnn_card
from geodetect.learning.data.labels import OBJECT, Labels
from geodetect.models.card import Card, names_a_vehicle
from geodetect.models.detector import WINDOW_PX
from geodetect.models.tpp.settings import COMPACT
from geodetect.raster.grid import Grid
from geodetect.raster.scene import Scene

MIN_OBJECTS = 10  # of each class
MOST_CLASSES = 50
SITE_M = 150  # objects that are usually this long are made of parts, which suits PCAN
MIN_LENGTH_PX = 8  # in the imagery's own pixels
# The median length of an object, in working pixels, that each architecture does best at and that it copes with.
LENGTHS_PX = {"rlcnn": (40, 14, 100), "pcan": (160, 60, 400)}
OWN_TERMS = "Trained from ImageNet weights: their terms apply, and those of the imagery and labels that it was given."


def card_for(labels: Labels, scenes: Sequence[Scene], parent: Card | None, moves: bool | None = None) -> Card:
    targets = _targets(labels, parent)
    lengths_m, scene_gsds_m = _measured(labels, scenes, targets)
    median_m = float(np.median(lengths_m))
    if np.median(lengths_m / scene_gsds_m) < MIN_LENGTH_PX:
        raise SceneError(
            f"The imagery's resolution is too coarse for these objects: they are about {median_m:.3g} m long, "
            f"under {MIN_LENGTH_PX} pixels. Use imagery of {median_m / MIN_LENGTH_PX:.2g} m a pixel or finer."
        )
    architecture = parent.architecture if parent else "pcan" if median_m >= SITE_M else "rlcnn"
    best_px, least_px, most_px = LENGTHS_PX[architecture]
    finest_m = 1.25 * float(np.quantile(lengths_m, 0.99)) / WINDOW_PX  # a window must hold the longest object
    if parent and least_px <= median_m / parent.gsd_m <= most_px and parent.gsd_m >= finest_m:
        gsd_m = parent.gsd_m
    else:
        gsd_m = float(f"{max(median_m / best_px, finest_m):.2g}")
    card = parent or _new_card(architecture, labels, targets, gsd_m)
    settings = card.settings | {"classes": len(targets)}
    if targets != card.labels:
        # Only aircraft have a nose and wings to measure, and a few minutes cannot teach a sieve what to let through.
        settings |= {name: () for name in ("pose_widths", "sieve_widths") if settings.get(name)}
    descent = (f"model {parent.identity}",) if parent else ()
    return replace(
        card,
        settings=settings,
        labels=targets,
        moves=_moves(targets, parent) if moves is None else moves,
        gsd_m=gsd_m,
        coarsest_gsd_m=round(max(card.coarsest_gsd_m / card.gsd_m * gsd_m, float(scene_gsds_m.max())), 3),
        lineage=(*card.lineage, *descent, f"{len(lengths_m)} of the user's labels in {len(scenes)} scene(s)"),
    )


def _new_card(architecture: str, labels: Labels, targets: tuple[str, ...], gsd_m: float) -> Card:
    """From ImageNet, so with none of the bundled models' terms."""
    if architecture == "rlcnn":
        return replace(rlcnn_card(targets[0], gsd_m), terms=OWN_TERMS)
    part_kinds = tuple(kind for kind in COMPACT.part_kinds if kind in _names(labels) and kind not in targets)
    return replace(pcan_card(targets[0], gsd_m, replace(COMPACT, part_kinds=part_kinds)), terms=OWN_TERMS)


def _moves(targets: tuple[str, ...], parent: Card | None) -> bool:
    """Where the user has not said."""
    if parent and set(targets) <= set(parent.labels):
        return parent.objects_move
    return any(map(names_a_vehicle, targets)) or bool(parent and parent.objects_move)


def _names(labels: Labels) -> set[str]:
    return set(labels.table["label"][labels.table["role"] == OBJECT])


def _targets(labels: Labels, parent: Card | None) -> tuple[str, ...]:
    """The kinds of object that the labels show. Towers, stacks and coal yards beside a plant are its parts."""
    given = _names(labels)
    parts = set(parent.settings.get("part_kinds", ()) if parent else COMPACT.part_kinds if "tpp" in given else ())
    names = given - {""} - parts
    if parent and "" in given and len(parent.labels) == 1:
        names.add(parent.labels[0])
    if "" in given and len(names or (parent.labels if parent else ())) > 1:
        raise VectorError(
            f"Some features of {labels.place} have no label, and there are several classes. Give each a label."
        )
    if len(names) > MOST_CLASSES:
        raise VectorError(
            f"{labels.place} has {len(names):,} labels, such as {', '.join(sorted(names)[:3])}, and a model learns at "
            f"most {MOST_CLASSES}. Name the field that holds the class with --label-field."
        )
    if not names:
        return parent.labels if parent else ("object",)
    return parent.labels if parent and names == set(parent.labels) else tuple(sorted(names))


def _measured(labels: Labels, scenes: Sequence[Scene], targets: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The length of each target that lies on a scene, and the resolution of that scene, in metres."""
    lengths_m, gsds_m, on_imagery, counts = [], [], 0, Counter[str]()
    for scene in scenes:
        boxes_px, rows = labels.on_grid(Grid(scene, scene.gsd_m))
        on_imagery += len(rows)
        is_target = ((rows["role"] == OBJECT) & rows["label"].isin(["", *targets])).to_numpy()
        lengths_m += (boxes.sizes(boxes_px[is_target]).max(axis=1) * scene.gsd_m).tolist()
        counts.update(rows["label"][is_target])
        gsds_m += [scene.gsd_m] * int(is_target.sum())
    if len(labels.table) and not on_imagery:
        remedy = (
            "Give the images that it names" if labels.in_scene_px else "Check its CRS, and that the scenes are its own"
        )
        raise VectorError(f"None of the {len(labels.table)} labels in {labels.place} lies on the imagery. {remedy}.")
    refuse_too_few(len(lengths_m), labels, "on the imagery")
    for name in targets if len(targets) > 1 else ():
        refuse_too_few(counts[name], labels, f"of the class {name}")
    return np.array(lengths_m), np.array(gsds_m)


def refuse_too_few(count: int, labels: Labels, where: str) -> None:
    if count < MIN_OBJECTS:
        remedy = "Draw more" if labels.coverage is None else "Accept or draw more; finds with no verdict are ignored"
        raise VectorError(
            f"{labels.place} has too few labels: {count} {where}, and training needs at least {MIN_OBJECTS}. {remedy}."
        )
