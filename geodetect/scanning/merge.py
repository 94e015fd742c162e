"""One box for each object, however many windows saw it, and each part given to its owner."""

import numpy as np

from geodetect.geometry import boxes
from geodetect.geometry.spatial_index import overlapping
from geodetect.models.card import Card
from geodetect.scanning.detections import GridDetections

_ANY_CLASS_IOU = 0.7
_TWO_VIEWS_IOU = 0.5


def coincide(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Boxes from two views that agree this well are one object, even if the views give it different classes."""
    return boxes.iou(first, second) > _ANY_CLASS_IOU


def are_views_of_one(first: np.ndarray, second: np.ndarray, card: Card) -> np.ndarray:
    """Two views box one object less alike than a model with a loose limit on its own duplicates allows for."""
    return boxes.are_duplicates(first, second, min(card.duplicate_iou, _TWO_VIEWS_IOU), card.duplicate_cover)


def merge(detections: GridDetections, card: Card) -> GridDetections:
    """Best first."""
    return detections[_distinct(detections, card)]


def _distinct(detections: GridDetections, card: Card) -> np.ndarray:
    pairs = overlapping(detections.boxes_px, detections.boxes_px)
    first, second = detections[pairs[0]], detections[pairs[1]]
    is_seen_twice = (first.windows_px != second.windows_px).any(axis=1) & (first.labels < len(card.labels))
    is_alike = (first.labels == second.labels) | (is_seen_twice & coincide(first.boxes_px, second.boxes_px))
    is_compared = (pairs[0] != pairs[1]) & is_alike
    pairs, first, second = pairs[:, is_compared], first[is_compared], second[is_compared]
    # A window that held only one end of a plant may have boxed that end, and with confidence.
    is_piece = (
        (boxes.share_inside(first.boxes_px, second.boxes_px) > 0.8)
        & ~boxes.contains(first.windows_px, second.boxes_px)
        & boxes.contains(second.windows_px, first.boxes_px)
        & (second.scores >= first.scores / 2)
    )
    is_whole = ~np.isin(np.arange(len(detections)), pairs[0, is_piece])
    are_one = boxes.are_duplicates(first.boxes_px, second.boxes_px, card.duplicate_iou, card.duplicate_cover)
    are_one |= is_seen_twice[is_compared] & are_views_of_one(first.boxes_px, second.boxes_px, card)
    kept = boxes.nms_of_pairs(detections.scores, pairs[:, are_one & is_whole[pairs].all(axis=0)])
    return kept[is_whole[kept]]


def owned_parts(parts: GridDetections, objects: GridDetections, card: Card) -> tuple[GridDetections, np.ndarray]:
    """The parts whose centre lies in an object, with the index of the best such; `objects` come best first.

    Only the window that gave an object its box is asked for its parts: that one saw them all, and each once.
    """
    centres = np.tile(boxes.centres(parts.boxes_px), 2)
    part_of, object_of = overlapping(centres, objects.boxes_px)
    same_window = (parts.windows_px[part_of] == objects.windows_px[object_of]).all(axis=1)
    owners = np.full(len(parts), len(objects))
    np.minimum.at(owners, part_of[same_window], object_of[same_window])
    parts, owners = parts[owners < len(objects)], owners[owners < len(objects)]
    kept = _distinct(parts, card)
    kept = kept[np.argsort(owners[kept], kind="stable")]
    return parts[kept], owners[kept]
