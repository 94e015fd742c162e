"""Whole-array arithmetic on axis-aligned boxes: rows of low x, low y, high x, high y, all in any one frame."""

import numpy as np

_AT_ONCE = 256


def sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas(boxes: np.ndarray) -> np.ndarray:
    return sizes(boxes).clip(min=0).prod(axis=-1)


def around(centres_xy: np.ndarray, sizes_xy: np.ndarray) -> np.ndarray:
    return np.concatenate([centres_xy - sizes_xy / 2, centres_xy + sizes_xy / 2], axis=-1)


def scaled(boxes: np.ndarray, factor: float | np.ndarray) -> np.ndarray:
    """Grow or shrink each box about its centre."""
    return around(centres(boxes), sizes(boxes) * factor)


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The common part of each pair; its area is zero where they do not meet."""
    low = np.maximum(first[..., :2], second[..., :2])
    high = np.minimum(first[..., 2:], second[..., 2:])
    return np.concatenate([low, high], axis=-1)


def unions(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The smallest box that holds each pair."""
    low = np.minimum(first[..., :2], second[..., :2])
    high = np.maximum(first[..., 2:], second[..., 2:])
    return np.concatenate([low, high], axis=-1)


def contains(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Row by row, whether one box lies within the other."""
    return np.asarray(((outer[:, :2] <= inner[:, :2]) & (inner[:, 2:] <= outer[:, 2:])).all(axis=1))


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, row by row. For every pair, pass `first[:, None]`."""
    shared = areas(intersections(first, second))
    return shared / np.maximum(areas(first) + areas(second) - shared, 1e-30)


def share_inside(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """The share of `inner` that lies in `outer`, row by row."""
    return areas(intersections(inner, outer)) / np.maximum(areas(inner), 1e-30)


def are_duplicates(first: np.ndarray, second: np.ndarray, max_iou: float, max_cover: float) -> np.ndarray:
    """Whether each pair is one object: they overlap too much, or one lies too far inside the other."""
    cover = np.maximum(share_inside(first, second), share_inside(second, first))
    return (iou(first, second) > max_iou) | (cover > max_cover)


def nms_of_pairs(scores: np.ndarray, duplicate_pairs: np.ndarray) -> np.ndarray:
    """Greedy non-maximum suppression, given the (2, m) index pairs that are one object. Returns indices, best first."""
    order = np.argsort(-scores, kind="stable")
    rank = np.argsort(order)
    better, worse = np.sort(rank[duplicate_pairs], axis=0)
    alive = [True] * len(scores)
    by_better = np.argsort(better, kind="stable")
    for winner, loser in zip(better[by_better].tolist(), worse[by_better].tolist(), strict=True):
        if alive[winner] and winner != loser:
            alive[loser] = False
    return order[np.array(alive, bool)]


def nms(boxes: np.ndarray, scores: np.ndarray, max_iou: float, max_cover: float = 1.0) -> np.ndarray:
    """Non-maximum suppression of one window's boxes. Returns indices, best first.

    The best few hundred are settled at a time and strike out their duplicates, because a dense head that has learnt
    little gives too many boxes to compare every pair.
    """

    def duplicate_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        left, top, right, bottom = first.T[..., None]
        touching = (left < second[:, 2]) & (top < second[:, 3]) & (right > second[:, 0]) & (bottom > second[:, 1])
        pairs = np.array(np.nonzero(touching))
        first_rows, second_rows = pairs
        are_one = are_duplicates(first[first_rows], second[second_rows], max_iou, max_cover)
        return pairs[:, are_one]

    waiting, kept = np.argsort(-scores, kind="stable"), [np.zeros(0, np.int64)]
    while len(waiting):
        best, waiting = waiting[:_AT_ONCE], waiting[_AT_ONCE:]
        among_best = duplicate_pairs(boxes[best], boxes[best])
        winning = nms_of_pairs(scores[best], among_best)
        kept.append(winners := best[winning])
        _, struck_out = duplicate_pairs(boxes[winners], boxes[waiting])
        waiting = np.delete(waiting, struck_out)
    return np.concatenate(kept)
