"""What the picture of each find, site or change is to show, and from which scene."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas
import shapely
from pyproj import CRS

from geodetect.geometry import boxes
from geodetect.geometry.geodesy import WGS84
from geodetect.geometry.lonlat_boxes import beside, boxes_deg_of, grown, in_degrees, neighbours, sizes_m
from geodetect.report.handout import PERIODS, Handout
from geodetect.results.absence import SEEN_SHARE
from geodetect.results.acquisitions import NONE
from geodetect.results.derived import Derived
from geodetect.results.result import geometries
from geodetect.results.site_status import DETECTED, NO_COORDINATES, NOT_COVERED, reach_of

FIND, NEAR_MISS, SITE, EMPTY_PLACE = "find", "near miss", "site", "empty place"
NO_SCENE = -1

_MARGIN = 1.7  # a find's picture is so many times its size
_LEAST_SITE_SHARE = 0.6  # of the reach: how far round a site its picture goes, unless its find lies farther

Outlines = list[tuple[shapely.Geometry, str]]


@dataclass(frozen=True)
class Subjects:
    """One for each row of a table."""

    scenes: np.ndarray  # the row of `Handout.scenes` to cut it from, or NO_SCENE
    shapes: np.ndarray  # the picture is a square round this, `margin` times as large
    crs: CRS | None
    margin: float
    sizes_m: np.ndarray
    outlines: Callable[[int], Outlines]  # what is drawn on it, in `crs`
    are_sites: bool = False
    is_minor: np.ndarray | None = None  # where a smaller picture will do


def of_finds(handout: Handout, finds: pandas.DataFrame) -> Subjects:
    shapes = geometries(finds)
    rows = pandas.Index(handout.scenes["scene"]).get_indexer(finds["scene"])
    return Subjects(rows, shapes, handout.crs, _MARGIN, _longer_sides_m(finds), lambda row: [(shapes[row], FIND)])


def of_changes(handout: Handout, changes: pandas.DataFrame, period: str) -> Subjects:
    """Where an object was not found in that period, its picture comes from the scene that shows the place best."""
    shapes, moment = geometries(changes), PERIODS.index(period)
    own = handout.scenes[handout.scenes["moment"] == moment].drop_duplicates("scene")
    rows = (
        changes[f"scene_{period}"].map(pandas.Series(own.index, own["scene"])).fillna(NO_SCENE).to_numpy(int, copy=True)
    )
    is_absent = rows == NO_SCENE
    absent_deg = shapely.bounds(in_degrees(shapes[is_absent], handout.crs)).reshape(-1, 4)
    rows[is_absent] = _best_scenes(handout, absent_deg, np.full(len(absent_deg), moment))

    def outlines(row: int) -> Outlines:
        return [(shapes[row], EMPTY_PLACE if is_absent[row] else FIND)]

    return Subjects(rows, shapes, handout.crs, _MARGIN, _longer_sides_m(changes), outlines)


def of_sites(handout: Handout, derived: Derived, sites: pandas.DataFrame, when: str) -> Subjects:
    """Each covered site on the date in its field `when`, with the finds and near misses of that date round it."""
    result, presence, reach_m = derived.result, derived.presence, reach_of(derived.result)
    is_covered = (
        ~sites["gd_status"].isin([NOT_COVERED, NO_COORDINATES]).to_numpy() & sites["geometry"].notna().to_numpy()
    )
    points_deg = np.where(is_covered[:, None], boxes_deg_of(sites), np.nan)
    times = sites[when]
    moments = result.acquisitions.at(times)
    if when == "gd_last_looked":  # which a covered site lacks only if its imagery has no date
        moments[times.isna().to_numpy()] = 0
    moments[~is_covered] = NONE

    finds_deg = in_degrees(geometries(derived.finds), result.crs)
    finds_boxes_deg = shapely.bounds(finds_deg).reshape(-1, 4)
    frames_deg = points_deg.copy()
    frames_deg[is_covered] = grown(points_deg[is_covered], _LEAST_SITE_SHARE * reach_m)
    listed = np.unique(presence["find"])
    pairs = neighbours(points_deg, finds_boxes_deg[listed], reach_m)
    near = pandas.DataFrame({"site": pairs.first, "find": listed[pairs.second], "gap_m": pairs.gap_m})
    own_ids = sites["gd_detection_id"].to_numpy(float, na_value=np.nan)[near["site"]]
    near["is_other"] = derived.finds["id"].to_numpy(float)[near["find"]] != own_ids
    nearest = near.sort_values(["is_other", "gap_m"]).drop_duplicates("site")
    rows = nearest["site"].to_numpy()
    nearest_deg = beside(boxes.scaled(finds_boxes_deg[nearest["find"]], 1.2), points_deg[rows, 0])
    frames_deg[rows] = boxes.unions(frames_deg[rows], nearest_deg)

    shown = near.merge(presence, on="find")
    shown = shown[shown["acquisition"] == moments[shown["site"]]].reset_index(drop=True)
    rows_of_site = shown.groupby("site").indices

    def outlines(row: int) -> Outlines:
        own = shown.iloc[rows_of_site.get(row, [])]
        drawn = [(finds_deg[each.find], FIND if each.counts else NEAR_MISS) for each in own.itertuples()]
        return [*drawn, (shapely.Point(points_deg[row, :2]), SITE)]

    scenes, sides_m = np.full(len(sites), NO_SCENE), np.zeros(len(sites))
    close_deg = grown(points_deg[is_covered], reach_m / 5)
    scenes[is_covered] = _best_scenes(handout, close_deg, moments[is_covered])
    sides_m[is_covered] = sizes_m(frames_deg[is_covered]).max(axis=1)
    is_detected = (sites["gd_status"] == DETECTED).to_numpy()  # and so its find has a picture too
    return Subjects(scenes, shapely.box(*frames_deg.T), WGS84, 1.0, sides_m, outlines, True, is_detected)


def _longer_sides_m(table: pandas.DataFrame) -> np.ndarray:
    return np.nan_to_num(table[["width_m", "height_m"]].to_numpy(float).max(axis=1, initial=0))


def _best_scenes(handout: Handout, boxes_deg: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Of the scenes of each box's moment: the latest that shows it clearly, else the one that shows most of it."""
    box_of, scene_of = handout.imaged.touching(boxes_deg)
    is_then = handout.scenes["moment"].to_numpy()[scene_of] == moments[box_of]
    box_of, scene_of = box_of[is_then], scene_of[is_then]
    shares = handout.coverage.shares_in(boxes_deg[box_of], scene_of)
    views = pandas.DataFrame({"box": box_of, "scene": scene_of, "share": shares, "enough": shares.clip(max=SEEN_SHARE)})
    views["acquired"] = handout.scenes["acquired"].array[scene_of]
    best = views.sort_values(["enough", "acquired", "share"], ascending=False).drop_duplicates("box")
    return best.set_index("box")["scene"].reindex(range(len(boxes_deg)), fill_value=NO_SCENE).to_numpy(int)
