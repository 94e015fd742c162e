"""Judges what happened to each object between two results. A change is claimed only where nothing else explains it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas
import shapely

from geodetect.geometry import boxes
from geodetect.geometry.lonlat_boxes import Pairs, in_degrees, neighbours
from geodetect.results.absence import SEEN_SHARE, doubts_about_absence, lowest_at
from geodetect.results.derived import Derived
from geodetect.results.result import Result, geometries

APPEARED, GONE, UNCHANGED, NOT_COVERED, UNCERTAIN = "appeared", "gone", "unchanged", "not covered", "uncertain"
CHANGES = (APPEARED, GONE, UNCHANGED, NOT_COVERED, UNCERTAIN)

_SAME_IOU, _SAME_COVER, _NEAR_IOU = 0.3, 0.6, 0.1
_SHIFT_M, _APPROXIMATE_SHIFT_M = 15, 100  # how far the placement of two scenes may differ


@dataclass(frozen=True)
class Side:
    """One of the two results."""

    result: Result
    finds: pandas.DataFrame  # those that count
    seen: pandas.DataFrame  # the best row of `presence` for each
    finds_deg: np.ndarray
    near_misses_deg: np.ndarray

    @classmethod
    def of(cls, derived: Derived) -> Self:
        result, counted = derived.result, derived.counted
        boxes_deg = shapely.bounds(in_degrees(geometries(derived.finds), result.crs))
        seen = derived.presence.drop_duplicates("find").set_index("find").loc[counted.index]
        near_misses_deg = boxes_deg[derived.finds["is_near_miss"].to_numpy()]
        return cls(result, counted.reset_index(drop=True), seen, boxes_deg[counted.index], near_misses_deg)


def compare(before: Side, after: Side) -> pandas.DataFrame:
    """A row for each object: its index among the finds `before` and `after` (or -1), its `change` and the `reason`."""
    pairs = neighbours(before.finds_deg, after.finds_deg)
    alike = pairs[_are_one(pairs, _SAME_IOU)]
    if len(before.result.target.labels) > 1:  # else another label is only the user's finer name for the same thing
        alike = alike[before.finds["label"].to_numpy()[alike.first] == after.finds["label"].to_numpy()[alike.second]]
    same = alike.one_to_one(alike.iou)
    lone_before = np.setdiff1d(np.arange(len(before.finds)), same.first)
    lone_after = np.setdiff1d(np.arange(len(after.finds)), same.second)
    tables = [
        {"before": same.first, "after": same.second, "change": UNCHANGED, "reason": "found both times"},
        {"before": lone_before, "after": -1, **_judged(before, lone_before, after, lone_after, GONE, "later")},
        {"before": -1, "after": lone_after, **_judged(after, lone_after, before, lone_before, APPEARED, "earlier")},
    ]
    return pandas.concat(map(pandas.DataFrame, tables), ignore_index=True)


def _are_one(pairs: Pairs, least_iou: float) -> np.ndarray:
    return boxes.are_duplicates(pairs.first_m, pairs.second_m, least_iou, _SAME_COVER)


def _judged(
    own: Side, rows: np.ndarray, other: Side, other_rows: np.ndarray, change: str, when: str
) -> dict[str, np.ndarray]:
    """The first doubt that applies to each find with no partner; with no doubt, it is a change."""
    finds_deg, results = own.finds_deg[rows], (own.result, other.result)
    is_approximate = np.any([lowest_at(result, finds_deg, "approximate") == 1 for result in results], axis=0)
    shift_m = np.where(is_approximate, _APPROXIMATE_SHIFT_M, _SHIFT_M)
    own_gsd_m, other_gsd_m = (lowest_at(result, finds_deg, "gsd_m") for result in results)
    threshold = own.result.target.threshold
    own_doubts = doubts_about_absence(own.seen.iloc[rows], finds_deg, threshold, own_gsd_m, other_gsd_m, when)
    is_unseen = other.result.coverage.shares(finds_deg) < SEEN_SHARE

    def lies_at(others_deg: np.ndarray, within_m: np.ndarray, least_iou: float) -> np.ndarray:
        pairs = neighbours(finds_deg, others_deg, within_m)
        is_near = _are_one(pairs, least_iou) | (pairs.centres_apart_m < within_m[pairs.first])
        return np.isin(np.arange(len(rows)), pairs.first[is_near])

    doubts = [
        (is_unseen, NOT_COVERED, f"the {when} scenes do not show all its ground"),
        (lies_at(other.finds_deg, shift_m * 0, _SAME_IOU), UNCERTAIN, f"the {when} result joins it with another"),
        (lies_at(other.finds_deg[other_rows], shift_m, _NEAR_IOU), UNCERTAIN, f"the {when} result has a find close by"),
        (lies_at(other.near_misses_deg, shift_m, _NEAR_IOU), UNCERTAIN, f"the {when} result has a near miss there"),
        (pandas.notna(own_doubts), UNCERTAIN, own_doubts),
    ]
    applies, verdicts, reasons = zip(*doubts, strict=True)
    return {
        "change": np.select(applies, verdicts, change).astype(object),
        "reason": np.select(
            applies,
            [np.array(each, object) for each in reasons],
            f"the {when} scenes show its ground, and nothing there",
        ).astype(object),
    }
