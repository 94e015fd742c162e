"""The one rule for "gone", which `changes` and the register share: when does finding nothing mean that it has left?"""

import numpy as np
import pandas

from geodetect.geometry.lonlat_boxes import sizes_m
from geodetect.results.result import Result

SEEN_SHARE = 0.9  # of the object's box, which the other imagery must show
_COARSER, _FEWEST_PX = 1.5, 16


def doubts_about_absence(
    seen: pandas.DataFrame,
    boxes_deg: np.ndarray,
    threshold: float,
    gsd_m: np.ndarray,
    other_gsd_m: np.ndarray,
    when: str,
) -> np.ndarray:
    """For objects that other imagery does not show: why that is no proof of a change, or None if it is.

    `seen` holds their rows of `presence`. `threshold` is the model's own, so --min-score cannot make a change surer.
    `when` is what the reasons call the other imagery.
    """
    is_unreviewed = ~seen["is_vouched_for"].to_numpy(bool)
    is_coarse = (other_gsd_m > _COARSER * gsd_m) & (sizes_m(boxes_deg).max(axis=1) < _FEWEST_PX * other_gsd_m)
    doubts = {
        "its score is low": is_unreviewed & (seen["score"].to_numpy(float) < threshold),
        "only part of it was seen": is_unreviewed & seen["clipped"].to_numpy(bool),
        f"the {when} imagery is too coarse to be sure": is_coarse,
    }
    reasons = np.full(len(seen), None, object)
    for reason, applies in reversed(doubts.items()):
        reasons[applies] = reason
    return reasons


def lowest_at(result: Result, boxes_deg: np.ndarray, field: str, acquisitions: np.ndarray | None = None) -> np.ndarray:
    """The lowest value of a field of `coverage` among the scenes that show each box; NaN if there is none."""
    box_of, scene_of = result.coverage.touching(boxes_deg)
    if acquisitions is not None:
        is_then = result.acquisitions.of_scenes[scene_of] == acquisitions[box_of]
        box_of, scene_of = box_of[is_then], scene_of[is_then]
    lowest = np.full(len(boxes_deg), np.nan)
    np.fmin.at(lowest, box_of, result.scenes[field].to_numpy(float, na_value=np.nan)[scene_of])
    return lowest
