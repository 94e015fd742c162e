"""Carries the user's work, and each object's id, from an earlier result into a new one."""

from dataclasses import replace
from pathlib import PureWindowsPath

import numpy as np
import pandas
import shapely

from geodetect.geometry import boxes
from geodetect.geometry.geodesy import reprojected
from geodetect.geometry.lonlat_boxes import Pairs, in_degrees, neighbours
from geodetect.results.acquisitions import NONE, SAME_MOMENT, acquisition_numbers
from geodetect.results.result import FIND_STATE, Result, SceneFacts, geometries
from geodetect.results.schema import DATETIME, POSE_FIELDS, VIEW_FIELDS, column
from geodetect.results.verdicts import DRAWN

_SAME_IOU, _SAME_COVER = 0.3, 0.8  # another model, or another cut of the ground, boxes one object differently

Successors = dict[tuple[str, str | None], SceneFacts]  # by an earlier scene's name and date


def with_blanks_filled(result: Result) -> Result:
    """A feature that the user added gets an id of its own, and the label, verdict, scene and date that it lacks."""
    finds = result.finds.copy()
    is_nameless = finds["id"].isna() | finds["id"].duplicated()
    highest = int(max([result.highest_id, *finds["id"].dropna().nlargest(1)]))
    finds.loc[is_nameless, "id"] = highest + 1 + np.arange(is_nameless.sum())
    is_drawn = (finds["verdict"] == DRAWN) | (finds["score"].isna() & finds["is_touched"])
    finds.loc[is_drawn & finds["score"].isna() & finds["review"].isna(), "review"] = DRAWN
    finds.loc[is_drawn & finds["label"].isna(), "label"] = next(iter(result.target.labels), None)
    is_unplaced = is_drawn & (finds["scene"].isna() | finds["acquired"].isna()) & finds["geometry"].notna()
    scenes = result.scenes[result.scenes["geometry"].notna()].sort_values("acquired", ascending=False)
    for row, find in finds[is_unplaced].iterrows():
        if (scene := _scene_drawn_on(find, scenes)) is not None:
            finds.loc[row, ["scene", "acquired"]] = scene["scene"], scene["acquired"]
    return replace(result, finds=finds, highest_id=highest + int(is_nameless.sum()))


def _scene_drawn_on(find: pandas.Series, scenes: pandas.DataFrame) -> pandas.Series | None:
    """Of the scenes that fit what the feature says, the latest that shows its place; else the nearest."""
    if pandas.notna(find["scene"]):
        scenes = scenes[scenes["scene"] == find["scene"]]
    elif pandas.notna(find["acquired"]):
        scenes = scenes[scenes["acquired"].dt.date == find["acquired"].date()]
    return (
        scenes.iloc[shapely.distance(geometries(scenes), find["geometry"].centroid).argmin()] if len(scenes) else None
    )


def scene_successors(earlier: Result, observed: Result) -> Successors:
    """The scene that each earlier one has become, if it is in the new result: it may have moved, or have a new date."""
    current = observed.scene_facts
    by_name = {(facts.scene, facts.acquired): facts for facts in current}
    by_imagery = {(facts.content, facts.acquired): facts for facts in current}
    unchanged = {(facts.content, facts.acquired) for facts in earlier.scene_facts}
    by_content = {facts.content: facts for facts in current if (facts.content, facts.acquired) not in unchanged}
    by_file_name = {(PureWindowsPath(facts.scene).name, facts.acquired): facts for facts in current}
    successors = {}
    for old in earlier.scene_facts:
        if old.content is None:  # format 1 knew only names
            moved = by_file_name.get((PureWindowsPath(old.scene).name, old.acquired))
        else:
            moved = by_imagery.get((old.content, old.acquired)) or by_content.get(old.content)
        namesake = by_name.get((old.scene, old.acquired))
        is_namesake_it = namesake and (old.content in (None, namesake.content) or not moved)
        if successor := namesake if is_namesake_it else moved:
            successors[old.scene, old.acquired] = successor
    return successors


def with_earlier_work(observed: Result, earlier: Result) -> Result:
    """An object that is found again keeps its id and what the user did to it. One that they touched always stays."""
    successors = scene_successors(earlier, observed)
    old = _in_successors(earlier.finds, successors)
    for name in ("geometry", "found_geometry"):
        old[name] = reprojected(geometries(old, name), earlier.crs, observed.crs)
    pairs = _same_objects(observed, old)
    twins = old.iloc[pairs.second].set_axis(pairs.first)
    left = old[old["is_touched"] & ~old.index.isin(pairs.second)]

    # A scan that has nothing in common with the one before it is numbered from 1.
    highest = earlier.highest_id if observed.is_inventory or len(twins) or len(left) else 0
    ids = twins["id"].reindex(observed.finds.index)
    is_new = ids.isna()
    ids[is_new] = highest + 1 + np.arange(is_new.sum())
    new_id = pandas.Series(ids.array, observed.finds["id"].array)

    finds = _with_edits(observed, twins).assign(id=ids)
    finds = pandas.concat([finds, _left_behind(left, observed).reindex(columns=finds.columns).astype(finds.dtypes)])
    still_named = set(finds["scene"])
    former = [
        facts
        for facts in earlier.scene_facts
        if (facts.scene, facts.acquired) not in successors and facts.scene in still_named
    ]
    renumbered = {
        name: table.assign(detection_id=table["detection_id"].map(new_id))
        for name, table in (("sightings", observed.sightings), ("parts", observed.parts))
        if table is not None
    }
    return replace(
        observed,
        finds=finds.sort_values("id", ignore_index=True),
        scene_facts=[*observed.scene_facts, *former],
        highest_id=highest + int(is_new.sum()),
        **renumbered,
    )


def _in_successors(finds: pandas.DataFrame, successors: Successors) -> pandas.DataFrame:
    """The finds, under the names and dates that their scenes have now."""
    finds, rows_of = finds.copy(), finds.groupby("scene").indices
    times = finds["acquired"].copy()
    for (name, acquired), successor in successors.items():
        if name in rows_of and (name, acquired) != (successor.scene, successor.acquired):
            then, now = column([acquired, successor.acquired], DATETIME)
            own = times.iloc[rows_of[name]]
            rows = own.index[own.isna() if pandas.isna(then) else (own - then).abs() <= SAME_MOMENT]
            finds.loc[rows, ["scene", "acquired"]] = successor.scene, now
    return finds


def _same_objects(observed: Result, old: pandas.DataFrame) -> Pairs:
    """New finds, and the earlier ones that they are. A box that the user has moved is known by both its places."""
    new, moved = observed.finds, np.flatnonzero(old["is_moved"])
    rows = np.concatenate([np.arange(len(old)), moved])
    shapes = np.concatenate([geometries(old, "found_geometry"), geometries(old)[moved]])
    pairs = neighbours(*(shapely.bounds(in_degrees(each, observed.crs)) for each in (geometries(new), shapes)))
    is_where_found = pairs.second < len(old)
    pairs = replace(pairs, second=rows[pairs.second])
    now, then = new.iloc[pairs.first].reset_index(), old.iloc[pairs.second].reset_index()

    are_one = boxes.are_duplicates(pairs.first_m, pairs.second_m, _SAME_IOU, _SAME_COVER)
    # A box that was drawn round a whole apron is not one of its aircraft.
    are_one &= (pairs.iou > _SAME_IOU) | (is_where_found & then["score"].notna().to_numpy())
    if len(observed.target.labels) > 1:
        are_one &= ((now["label"] == then["found_label"]) | then["found_label"].isna()).to_numpy()
    if observed.target.moves:
        times = pandas.concat([now["acquired"], then["acquired"], observed.scenes["acquired"]])
        numbers = acquisition_numbers(times)
        are_one &= numbers[: len(now)] == numbers[len(now) : 2 * len(now)]
    # Touched finds choose first, so that an object is not listed beside the box that the user drew round it.
    merit = pairs.iou + then["is_touched"].to_numpy(float) + (now["scene"] == then["scene"]).to_numpy(float) / 2
    return pairs[are_one].one_to_one(merit[are_one])


def _with_edits(observed: Result, twins: pandas.DataFrame) -> pandas.DataFrame:
    """The new finds. `twins` holds the earlier rows of those that have one, under the same index."""
    finds = observed.finds.copy()
    new = finds.loc[twins.index]
    is_judged = twins["verdict"].notna()

    # A verdict belongs to one date. The row follows another only if that date has left, and the model is sure.
    numbers = acquisition_numbers(pandas.concat([new["acquired"], twins["acquired"]]))
    is_other_date = numbers[: len(new)] != numbers[len(new) :]
    has_own_date = observed.acquisitions.of(twins) != NONE
    keeps_view = twins["score"].isna() | (is_judged & is_other_date & (has_own_date | ~new["is_detection"]))
    # One model gives one view the same pose each time. So a file with no ledger tells a correction by the difference.
    is_same_view = (twins["model"] == new["model"]) & np.isclose(twins["score"], new["score"], rtol=0, atol=1e-6)
    is_corrected = twins["is_remeasured"] | (is_same_view & twins[list(POSE_FIELDS)].notna().any(axis="columns"))
    kept = [
        (twins.index[keeps_view | is_corrected], list(POSE_FIELDS)),
        (twins.index, [*FIND_STATE, "review"]),
        (twins.index[twins["is_relabelled"]], ["label"]),
        (twins.index[twins["is_moved"] | is_judged], ["geometry"]),
        (twins.index[keeps_view], [*VIEW_FIELDS, "model"]),
    ]
    for rows, names in kept:
        for name in names:
            finds.loc[rows, name] = twins.loc[rows, name]
    return finds


def _left_behind(left: pandas.DataFrame, observed: Result) -> pandas.DataFrame:
    """Touched finds that were not found again. Where the run looked, one with no verdict becomes a candidate."""
    was_looked_at = observed.acquisitions.of(left) != NONE
    if observed.zones is not None:
        centres = shapely.bounds(shapely.centroid(geometries(left)))[:, :2]
        was_looked_at &= np.isin(np.arange(len(left)), observed.zones.holding(centres, observed.crs)[0])
    return left.assign(is_detection=left["is_detection"] & ~(was_looked_at & left["verdict"].isna()), sightings=0)
