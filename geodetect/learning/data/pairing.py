"""Pairs annotated pictures with the scenes that they were drawn on, and checks that their boxes fit those."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePosixPath

import numpy as np

from geodetect.errors import VectorError
from geodetect.learning.data.annotations import AnnotatedPicture
from geodetect.raster.scene import Scene

# Datasets keep pictures and labels in twin folders of these names.
_KINDS_OF_FOLDER = {"images", "imgs", "jpegimages", "labels", "annotations", "."}
_UPRIGHT = ("0", "1")


def paired(names: Sequence[str], pictures: Sequence[AnnotatedPicture], place: str) -> dict[str, AnnotatedPicture]:
    """By the name of a scene: the picture of its file name, less the ending. Folders decide between namesakes."""
    by_stem: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for number, picture in enumerate(pictures):
        for choice, path in enumerate(picture.paths):
            by_stem[_parts(path)[0]].append((number, choice))
    claims: dict[int, dict[str, tuple]] = defaultdict(dict)
    for name in names:
        fits: dict[int, tuple] = {}
        for number, choice in by_stem[_parts(name)[0]]:
            fits.setdefault(number, (-choice, *_likeness(name, pictures[number].paths[choice])))
        if best := _best(fits):
            if len(best) > 1:
                raise VectorError(
                    f"{place} has labels for several pictures that {name} could be, such as "
                    f"{' and '.join(pictures[number].paths[0] for number in best[:2])}. Give each a name of its own."
                )
            claims[best[0]][name] = fits[best[0]]
    pairs = {}
    for number, claimants in claims.items():
        if len(chosen := _best(claimants)) > 1:
            raise VectorError(f"{place} does not say whether it labels {' or '.join(chosen[:2])}. Give only that one.")
        pairs[chosen[0]] = pictures[number]
    return pairs


def _best(fits: dict) -> list:
    return [key for key, fit in fits.items() if fit == max(fits.values())]


def _parts(path: str) -> list[str]:
    """The stem, and then the folders from the inside out."""
    *folders, name = re.split(r"[/\\]+", path.lower())
    return [PurePosixPath(name).stem, *(folder for folder in reversed(folders) if folder not in _KINDS_OF_FOLDER)]


def _likeness(first: str, second: str) -> tuple[int, bool]:
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(_parts(first), _parts(second), strict=False))
    return len(list(shared)), PurePosixPath(first).suffix.lower() == PurePosixPath(second).suffix.lower()


def boxes_in_scene_px(picture: AnnotatedPicture, scene: Scene, place: str) -> np.ndarray:
    """(n, 4). A picture of another size may be a scaled copy or a crop, and nothing tells which."""
    width, height = scene.full.size
    orientation = (scene.dataset.tags() | scene.dataset.tags(ns="EXIF")).get("EXIF_Orientation", "1")
    if orientation not in _UPRIGHT:
        raise VectorError(
            f"{scene.name} has the EXIF orientation {orientation}, and labelling tools differ on whether they turn "
            "such a picture. Save it as your tool shows it, without that tag."
        )
    if picture.size and picture.size != (width, height):
        raise VectorError(
            f"{place} is for a picture of {picture.size[0]} x {picture.size[1]} pixels, and {scene.name} has "
            f"{width} x {height}. Give the picture that was labelled."
        )
    boxes_px = np.array([each.box for each in picture.annotations], float).reshape(-1, 4)
    boxes_px *= (width, height) * 2 if picture.is_in_shares else 1
    if (outside := int(((boxes_px[:, :2] >= (width, height)) | (boxes_px[:, 2:] < 0)).any(axis=1).sum())) > 0:
        raise VectorError(
            f"{place} has {outside} boxes outside the {width} x {height} pixels of {scene.name}. "
            "Give the picture that was labelled."
        )
    return boxes_px
