"""Which finds count on which date."""

import numpy as np
import pandas
import shapely

from geodetect.results.acquisitions import NONE
from geodetect.results.result import Result, geometries
from geodetect.results.verdicts import is_struck_out, is_vouched_for


def presence_of(result: Result) -> pandas.DataFrame:
    """A row for each find and each acquisition that shows it.

    `find` is a row of `result.finds`. Where `counts` is false, it was only a near miss then. `is_vouched_for` says
    that the user has seen it on that date: accepting a find says nothing of other dates.
    """
    finds, sightings, acquisitions = result.finds, result.sightings, result.acquisitions
    sighted = pandas.DataFrame(
        {
            "find": pandas.Index(finds["id"]).get_indexer(sightings["detection_id"]),
            "acquisition": acquisitions.of(sightings),
            "counts": sightings["is_detection"].to_numpy(bool),
            "is_vouched_for": False,
            "score": sightings["score"].to_numpy(float),
            "clipped": sightings["clipped"].to_numpy(bool, na_value=False),
        }
    )
    rows = np.flatnonzero(is_vouched_for(finds))
    vouched = {"find": rows, "acquisition": acquisitions.of(finds.iloc[rows]), "counts": True, "is_vouched_for": True}
    presence = pandas.concat([pandas.DataFrame(vouched | {"score": np.nan, "clipped": False}), sighted])

    is_out = is_struck_out(finds) | ~(shapely.area(geometries(finds)) > 0)
    presence = presence[(presence["find"] >= 0) & (presence["acquisition"] != NONE)]
    presence = presence[~is_out[presence["find"]]]
    best_first = presence.sort_values(["is_vouched_for", "counts", "score"], ascending=False, kind="stable")
    return best_first.drop_duplicates(["find", "acquisition"]).reset_index(drop=True)
