"""Re-boxing and rescoring detections on crops, which the plant refiner and the aircraft VGG both do."""

from collections.abc import Sequence

import numpy as np

from geodetect.geometry import boxes
from geodetect.models.crops import square_crops, squares
from geodetect.models.runtime import Network

# Whether a view mirrors x, mirrors y, and then swaps the two. Ordered so that the first two or four are balanced.
VIEWS = ((0, 0, 0), (1, 1, 0), (1, 0, 1), (0, 1, 1), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1))
BATCH_PIXELS = 150_000  # small batches stay in the processor's cache, and bound memory however many finds there are


def answers_by_view(
    network: Network, rgba: np.ndarray, squares_px: np.ndarray, side: int, views: int
) -> list[np.ndarray]:
    """Each of the network's outputs as (views, n, ...), for at least one square."""
    count, pieces = max(1, BATCH_PIXELS // (side**2 * views)), []
    for first in range(0, len(squares_px), count):
        crops = square_crops(rgba, squares_px[first : first + count], side)
        if not crops[..., 3].all():
            crops *= crops[..., 3:]  # resampling has smeared colour past the edge of the imagery
        outputs = network(np.concatenate([_turned(crops, view) for view in VIEWS[:views]]))
        pieces.append([output.reshape(views, len(crops), *output.shape[1:]) for output in outputs])
    return [np.concatenate(outputs, axis=1) for outputs in zip(*pieces, strict=True)]


def refine_boxes(
    network: Network, rgba: np.ndarray, boxes_px: np.ndarray, span: float, side: int, views: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each box's logit and its better box in window pixels, averaged over `views` flips and turns."""
    if not len(boxes_px):
        return np.zeros(0, np.float32), np.zeros((0, 4), np.float32)
    squares_px = squares(boxes_px, span)
    logits, seen_px = answers_by_view(network, rgba, squares_px, side, views)
    unit = np.mean([_turned_back(seen / side, view) for seen, view in zip(seen_px, VIEWS, strict=False)], axis=0)
    better_px = np.tile(squares_px[:, :2], 2) + unit * boxes.sizes(squares_px)[:, :1]
    return logits.mean(axis=0), better_px.astype(np.float32)


def _turned(crops: np.ndarray, view: Sequence[int]) -> np.ndarray:
    mirror_x, mirror_y, swap = view
    crops = crops[:, :: -1 if mirror_y else 1, :: -1 if mirror_x else 1]
    return crops.swapaxes(1, 2) if swap else crops


def _turned_back(unit_boxes: np.ndarray, view: Sequence[int]) -> np.ndarray:
    corners = unit_boxes.reshape(-1, 2, 2)[..., :: -1 if view[2] else 1]
    return np.sort(np.where(view[:2], 1 - corners, corners), axis=1).reshape(-1, 4)
