"""Detection accuracy: COCO's matching and average precision, and the measures that the two papers report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geodetect.geometry import boxes
from geodetect.geometry.matching import greedy_match

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_STEPS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Overlaps:
    """Finds and true objects of one label, and the pairs of them that meet."""

    scores: np.ndarray  # (finds,)
    truths: int
    pairs: np.ndarray  # (2, n) rows of a find and of a true object
    ious: np.ndarray  # (n,)
    ignored_share: np.ndarray  # (finds,) how much of each lies in one ignored region

    @classmethod
    def of_boxes(cls, found: np.ndarray, scores: np.ndarray, true: np.ndarray, ignored: np.ndarray) -> "Overlaps":
        """Compares every pair, which suits one picture."""
        ious = boxes.iou(found[:, None], true)
        share = boxes.share_inside(found[:, None], ignored).max(axis=1, initial=0)
        return cls(scores, len(true), np.array(np.nonzero(ious)), ious[ious > 0], share)

    @classmethod
    def joined(cls, pictures: Sequence["Overlaps"]) -> "Overlaps":
        firsts = np.cumsum([[0, 0], *([len(picture.scores), picture.truths] for picture in pictures)], axis=0)
        return cls(
            np.concatenate([picture.scores for picture in pictures]),
            int(firsts[-1, 1]),
            np.concatenate([p.pairs + first[:, None] for p, first in zip(pictures, firsts, strict=False)], axis=1),
            np.concatenate([picture.ious for picture in pictures]),
            np.concatenate([picture.ignored_share for picture in pictures]),
        )


@dataclass(frozen=True)
class Ranking:
    """The finds that count at one IoU threshold, best first."""

    rows: np.ndarray  # into `Overlaps.scores`
    scores: np.ndarray
    ious: np.ndarray  # with the matched true object; 0 for a false alarm
    truths: int

    @property
    def hits(self) -> np.ndarray:
        return self.ious > 0

    @property
    def recalls(self) -> np.ndarray:
        return np.cumsum(self.hits) / max(self.truths, 1)

    @property
    def precisions(self) -> np.ndarray:
        return np.cumsum(self.hits) / np.arange(1, len(self.scores) + 1)

    def above(self, min_score: float) -> "Ranking":
        kept = self.scores >= min_score
        return Ranking(self.rows[kept], self.scores[kept], self.ious[kept], self.truths)

    def cuts(self) -> np.ndarray:
        """The ranks at which a threshold can stop: finds of equal score stand or fall together."""
        return np.flatnonzero(np.diff(self.scores, append=-np.inf))


def ranked(overlaps: Overlaps, min_iou: float = 0.5) -> Ranking:
    """COCO's matching: best score first, each find takes the free true object that it overlaps most."""
    order = np.argsort(-overlaps.scores, kind="stable")
    close = overlaps.ious >= min_iou
    (finds, truths), ious = overlaps.pairs[:, close], overlaps.ious[close]
    by_turn = np.lexsort((-truths, -ious, np.argsort(order)[finds]))
    matches = greedy_match(finds, truths, by_turn)
    matched = np.zeros(len(order))
    matched[finds[matches]] = ious[matches]
    rows = order[((matched > 0) | (overlaps.ignored_share < min_iou))[order]]
    return Ranking(rows, overlaps.scores[rows], matched[rows], overlaps.truths)


def average_precision(ranking: Ranking) -> float | None:
    if not ranking.truths:
        return None
    envelope = np.append(np.maximum.accumulate(ranking.precisions[::-1])[::-1], 0)
    return float(envelope[np.searchsorted(ranking.recalls, RECALL_STEPS)].mean())


def false_alarm_rate(ranking: Ranking, recall: float) -> float | None:
    """1 - precision at the highest threshold that reaches `recall`; None if none does."""
    cuts = ranking.cuts()
    reached = cuts[ranking.recalls[cuts] >= recall]
    return float(1 - ranking.precisions[reached[0]]) if len(reached) else None


def f_scores(ranking: Ranking, beta: float = 1.0) -> np.ndarray:
    """The F score at each rank; `beta` below 1 favours precision."""
    return (1 + beta**2) * np.cumsum(ranking.hits) / (beta**2 * ranking.truths + np.arange(1, len(ranking.scores) + 1))


def calibration_error(ranking: Ranking, bins: int = 10) -> float | None:
    """Expected calibration error: how far the share of hits strays from the score, over equal score bins."""
    if not len(ranking.scores):
        return None
    bin_of = (ranking.scores * bins).clip(0, bins - 1).astype(int)
    return float(np.abs(np.bincount(bin_of, ranking.hits - ranking.scores)).sum() / len(ranking.scores))


def best_ious(overlaps: Overlaps) -> np.ndarray:
    """Each true object's best IoU with any find. Their mean is RL-CNN's ARR; the share from 0.5 up is its MRR."""
    best = np.zeros(overlaps.truths)
    np.maximum.at(best, overlaps.pairs[1], overlaps.ious)
    return best


def mean_or_none(values: np.ndarray | Sequence[float]) -> float | None:
    return float(np.mean(values)) if len(values) else None


def summary(overlaps: Overlaps, min_score: float = 0.0) -> dict[str, float | None]:
    """All measures. Counts, precision, recall and mean IoU are taken at `min_score`; undefined ones are None."""
    rankings = [ranked(overlaps, min_iou) for min_iou in IOU_THRESHOLDS]
    precisions = [value for value in map(average_precision, rankings) if value is not None]
    ranking, kept, best = rankings[0], rankings[0].above(min_score), best_ious(overlaps)
    hits = int(kept.hits.sum())
    return {
        "truths": overlaps.truths,
        "hits": hits,
        "false_alarms": len(kept.scores) - hits,
        "precision": mean_or_none(kept.hits),
        "recall": hits / overlaps.truths if overlaps.truths else None,
        "mean_iou": mean_or_none(kept.ious[kept.hits]),
        "ap50": average_precision(ranking),
        "ap75": average_precision(rankings[5]),
        "map": mean_or_none(precisions),
        "max_f1": float(f_scores(ranking)[ranking.cuts()].max(initial=0)) if overlaps.truths else None,
        "far_at_90": false_alarm_rate(ranking, 0.90),
        "far_at_95": false_alarm_rate(ranking, 0.95),
        "mrr": mean_or_none(best >= 0.5),
        "arr": mean_or_none(best),
        "ece": calibration_error(ranking),
    }
