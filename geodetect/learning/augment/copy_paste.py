"""New plants from old ones: towers and coal yards of other plants are set beside a plant, and its box grows."""

from dataclasses import replace

import cv2
import numpy as np

from geodetect.geometry import boxes
from geodetect.learning.data.images import LabelledImage
from geodetect.learning.data.sampler import Sampler

SMALLEST_PART_M = 45  # leaves chimneys out, which stand inside a plant and never set its extent
WIDEST_GAP_M = 70
MARGIN_M = 14


def with_pasted_parts(image: LabelledImage, row: int, sampler: Sampler, rng: np.random.Generator) -> LabelledImage:
    """Plain ground is pasted as often as parts are, so that a pasted edge does not itself mean a plant."""
    if image.valid is not None:
        return image
    image = replace(image, rgb=image.rgb.copy(), boxes_px=image.boxes_px.copy())
    for _ in range(rng.integers(1, 4)):
        donor, _ = sampler.target(rng)
        parts = np.flatnonzero(
            (donor.labels > 0) & (boxes.sizes(donor.boxes_px).min(axis=1) * donor.gsd_m > SMALLEST_PART_M)
        )
        if not len(parts):
            continue
        part = rng.choice(parts)
        piece_px, label = donor.boxes_px[part], donor.labels[part]
        if sampler.empty and rng.random() < 0.4:
            size_m, donor, label = boxes.sizes(piece_px) * donor.gsd_m, sampler.empty[rng.choice(len(sampler.empty))], 0
            piece_px = boxes.around(rng.uniform(0.3, 0.7, 2) * donor.size_px, size_m / donor.gsd_m)
        place_px = _beside(image, row, boxes.sizes(piece_px) * donor.gsd_m / image.gsd_m, rng)
        if place_px is not None:
            _paste(donor, piece_px, image, place_px)
            if label:
                image.boxes_px[row] = boxes.unions(image.boxes_px[row], place_px)
                boxes_px = np.vstack([image.boxes_px, place_px], dtype=np.float32)
                image = replace(image, boxes_px=boxes_px, labels=np.append(image.labels, label))
    return image


def _beside(image: LabelledImage, row: int, size_px: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """A place just outside the plant's box that is on the image and hides no label, if a few tries find one."""
    plant = image.boxes_px[row]
    for _ in range(8):
        reach = (boxes.sizes(plant) + size_px) / 2 + rng.uniform(MARGIN_M, WIDEST_GAP_M) / image.gsd_m
        offset, axis = rng.uniform(-0.5, 0.5, 2) * boxes.sizes(plant), rng.integers(2)
        offset[axis] = rng.choice([-1, 1]) * reach[axis]
        place_px = boxes.around(boxes.centres(plant) + offset, size_px)
        on_picture = (place_px[:2] >= 0).all() and (place_px[2:] <= image.size_px).all()
        if on_picture and not boxes.iou(image.boxes_px, place_px).any():
            return place_px
    return None


def _paste(donor: LabelledImage, piece_px: np.ndarray, image: LabelledImage, place_px: np.ndarray) -> None:
    margin = round(MARGIN_M / image.gsd_m)
    left, top, right, bottom = (place_px + np.array([-1, -1, 1, 1]) * margin).clip(0, np.tile(image.size_px, 2))
    under = image.rgb[int(top) : int(bottom), int(left) : int(right)]
    zoom = donor.gsd_m / image.gsd_m
    matrix = np.column_stack([np.eye(2) * zoom, place_px[:2] - [int(left), int(top)] - zoom * piece_px[:2]])
    piece = cv2.warpAffine(donor.rgb, matrix, under.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    tint = np.array(cv2.mean(image.rgb[::8, ::8])) - cv2.mean(donor.rgb[::8, ::8])
    down, across = (np.minimum(np.arange(side), np.arange(side)[::-1]) / margin for side in under.shape[:2])
    weight = np.minimum.outer(down, across).clip(max=1).astype(np.float32)
    under[:] = cv2.blendLinear(cv2.add(piece, tuple(tint)), under, weight, 1 - weight)
