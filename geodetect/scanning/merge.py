"""One box for each object, however many windows saw it, and each part given to its owner."""

import numpy as np

from geodetect.geometry import boxes
from geodetect.geometry.spatial_index import overlapping
from geodetect.models.card import Card
from geodetect.scanning.detections import GridDetections


def merge(detections: GridDetections, card: Card) -> GridDetections:
    """Best first."""
    return detections[_distinct(detections, card)]


def _distinct(detections: GridDetections, card: Card) -> np.ndarray:
    pairs = overlapping(detections.boxes_px, detections.boxes_px)
    labels = detections.labels
    pairs = pairs[:, (pairs[0] != pairs[1]) & (labels[pairs[0]] == labels[pairs[1]])]
    first, second = detections[pairs[0]], detections[pairs[1]]
    # A window that held only one end of a plant may have boxed that end, and with confidence.
    is_piece = (
        (boxes.share_inside(first.boxes_px, second.boxes_px) > 0.8)
        & ~boxes.contains(first.windows_px, second.boxes_px)
        & boxes.contains(second.windows_px, first.boxes_px)
        & (second.scores >= first.scores / 2)
    )
    is_whole = ~np.isin(np.arange(len(detections)), pairs[0, is_piece])
    are_one = boxes.are_duplicates(first.boxes_px, second.boxes_px, card.duplicate_iou, card.duplicate_cover)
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
