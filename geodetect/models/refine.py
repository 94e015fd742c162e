"""Re-boxing and rescoring detections on crops, which the plant refiner and the aircraft VGG both do."""

from collections.abc import Sequence
from itertools import batched

import numpy as np

from geodetect.geometry import boxes
from geodetect.models.crops import square_crops, squares
from geodetect.models.runtime import Network

# Whether a view mirrors x, mirrors y, and then swaps the two. Ordered so that the first two or four are balanced.
VIEWS = ((0, 0, 0), (1, 1, 0), (1, 0, 1), (0, 1, 1), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1))
# For each window of a batch. Few crops stay in the processor's cache, and bound memory however many finds there are.
BATCH_PIXELS = 150_000

Pictures = Sequence[np.ndarray]  # the RGBA windows of one batch


def answers_by_view(
    network: Network, pictures: Pictures, squares_px: Sequence[np.ndarray], side: int, views: int
) -> list[np.ndarray]:
    """Each of the network's outputs as (views, n, ...), for all pictures' squares in turn. There is at least one."""
    places = ((rgba, square) for rgba, own in zip(pictures, squares_px, strict=True) for square in own)
    count, pieces = max(1, len(pictures) * BATCH_PIXELS // (side**2 * views)), []
    for batch in batched(places, count):
        crops = np.concatenate([square_crops(rgba, square[None], side) for rgba, square in batch])
        if not crops[..., 3].all():
            crops *= crops[..., 3:]  # resampling has smeared colour past the edge of the imagery
        outputs = network(np.concatenate([_turned(crops, view) for view in VIEWS[:views]]))
        pieces.append([output.reshape(views, len(crops), *output.shape[1:]) for output in outputs])
    return [np.concatenate(outputs, axis=1) for outputs in zip(*pieces, strict=True)]


def by_picture(rows: np.ndarray, boxes_px: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Share out one row for each box again."""
    return np.split(rows, np.cumsum([len(own) for own in boxes_px])[:-1])


def refine_boxes(
    network: Network, pictures: Pictures, boxes_px: Sequence[np.ndarray], span: float, side: int, views: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each picture, its boxes' logits and better boxes, averaged over `views` flips and turns."""
    if not any(map(len, boxes_px)):
        return [(np.zeros(0, np.float32), np.zeros((0, 4), np.float32))] * len(pictures)
    squares_px = squares(np.concatenate(boxes_px), span)
    logits, seen_px = answers_by_view(network, pictures, by_picture(squares_px, boxes_px), side, views)
    unit = np.mean([_turned_back(seen / side, view) for seen, view in zip(seen_px, VIEWS, strict=False)], axis=0)
    better_px = np.tile(squares_px[:, :2], 2) + unit * boxes.sizes(squares_px)[:, :1]
    answers = (by_picture(rows, boxes_px) for rows in (logits.mean(axis=0), better_px.astype(np.float32)))
    return list(zip(*answers, strict=True))


def _turned(crops: np.ndarray, view: Sequence[int]) -> np.ndarray:
    mirror_x, mirror_y, swap = view
    crops = crops[:, :: -1 if mirror_y else 1, :: -1 if mirror_x else 1]
    return crops.swapaxes(1, 2) if swap else crops


def _turned_back(unit_boxes: np.ndarray, view: Sequence[int]) -> np.ndarray:
    corners = unit_boxes.reshape(-1, 2, 2)[..., :: -1 if view[2] else 1]
    return np.sort(np.where(view[:2], 1 - corners, corners), axis=1).reshape(-1, 4)
