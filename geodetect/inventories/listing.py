"""From the records of all scenes to a result in which each object stands once."""

from collections.abc import Sequence

import numpy as np
import pandas
import shapely
from pyproj import CRS

from geodetect.geometry import boxes
from geodetect.geometry.coverage import Coverage
from geodetect.geometry.geodesy import WGS84, reprojected
from geodetect.geometry.lonlat_boxes import envelopes, grown, neighbours
from geodetect.inputs.areas import Areas
from geodetect.inventories.merging import Objects, find_objects, join_pieces
from geodetect.inventories.stacking import Stack, boxes_deg
from geodetect.inventories.visibility import EDGE_PX, Visibility
from geodetect.models.card import Card
from geodetect.results.result import FIND_STATE, Result, SceneFacts, Target
from geodetect.results.schema import (
    DATETIME,
    DTYPES,
    FINDS,
    PARTS,
    POSE_FIELDS,
    SCENE_FIELDS,
    SIZE_FIELDS,
    VIEW_FIELDS,
    column,
)
from geodetect.scanning.records import Record

_LEAST_SHARE = 0.01  # of a box across a seam: a scene that holds less of it has not sighted it


def observed_result(records: Sequence[Record], card: Card, aoi: Areas | None, is_inventory: bool) -> Result:
    """Objects are numbered from 1, best first."""
    stack = Stack.of(records)
    if len(stack.scenes) > 1:
        visibility = Visibility.of(stack, card)
        objects = find_objects(stack, visibility, card)
        sightings = _sightings(stack, objects, visibility)
        finds = _joined_finds(stack, objects, visibility, sightings, card, aoi)
        parts = _joined_parts(stack, objects, card)
    else:
        objects = Objects.of_one_scene(stack)
        sightings = stack.finds.assign(leader=objects.leaders, is_listed=True)
        finds, parts = stack.finds, stack.parts.assign(leader=stack.parts["owner"])

    finds = finds.assign(is_detection=objects.is_sure[finds.index])
    finds = finds.sort_values(["is_detection", "score"], ascending=False, kind="stable")
    ids = np.zeros(len(stack.finds), np.int64)  # by leading find; 0 for an object that was left out
    ids[finds.index] = np.arange(1, len(finds) + 1)
    sightings, parts = (table.assign(detection_id=ids[table["leader"]]) for table in (sightings, parts))
    sightings, parts = (table[table["detection_id"] > 0].reset_index(drop=True) for table in (sightings, parts))
    sightings["is_detection"] = sightings["is_listed"] & objects.is_sure[sightings["leader"]]

    def counts(owners: pandas.Series) -> pandas.api.extensions.ExtensionArray:
        return pandas.array(np.bincount(owners, minlength=len(finds) + 1)[1:], "Int64")

    fields = {name: finds[name].array.astype(DTYPES[FINDS.fields[name]]) for name in (*VIEW_FIELDS, "label", "model")}
    fields |= {"id": pandas.array(ids[finds.index], "Int64"), "review": None, **dict.fromkeys(SIZE_FIELDS, np.nan)}
    fields |= {label: counts(parts["detection_id"][parts["label"] == label]) for label in card.part_labels}
    fields |= {"sightings": counts(sightings["detection_id"][sightings["is_listed"]]), **FIND_STATE}
    fields |= {name: finds[name].to_numpy() for name in (*POSE_FIELDS, "is_detection", "geometry")}
    scenes, facts = _scenes(stack, records)
    return Result(
        Target.of(card),
        stack.crs,
        is_inventory,
        scenes,
        facts,
        pandas.DataFrame(fields),
        sightings[["detection_id", *VIEW_FIELDS, "is_detection", "is_listed", "geometry"]],
        parts.loc[objects.is_sure[parts["leader"]], [*PARTS.fields, "geometry"]],
        zones=aoi,
        highest_id=len(finds),
    )


def _scenes(stack: Stack, records: Sequence[Record]) -> tuple[pandas.DataFrame, list[SceneFacts]]:
    """Those that were looked at, whether or not they showed any ground."""
    scanned = [record for record in records if not record.members and record.area_km2 is not None]
    scanned.sort(key=lambda record: record.scene)
    names = [record.scene for record in scanned]
    scenes = stack.scenes.set_index("scene").reindex(names).reset_index(drop=True)
    scenes = scenes.assign(
        scene=pandas.Series(names, dtype=object), acquired=column([r.acquired for r in scanned], DATETIME)
    )
    facts = [
        SceneFacts(each.scene, each.acquired, each.content, each.reading, each.scale, each.hidden) for each in scanned
    ]
    return scenes[[*SCENE_FIELDS, "geometry"]].astype({"approximate": "boolean"}), facts


def _sightings(stack: Stack, objects: Objects, visibility: Visibility) -> pandas.DataFrame:
    """A row for each object and each scene that shows it, the best first.

    A mere near miss of a detected object is not `is_listed`, but it does keep the object from being called gone.
    """
    is_listed = objects.is_piece | stack.finds["is_detection"].to_numpy() | ~objects.is_sure[objects.leaders]
    finds = stack.finds.assign(leader=objects.leaders, is_listed=is_listed)
    is_seam = stack.scenes["is_seam"].to_numpy()
    across = is_seam[finds["scene_row"]]
    # What was seen across a seam was seen in each scene that holds some of it.
    shown = (across & ~objects.is_void)[visibility.find_of] & ~is_seam[visibility.scene_of]
    find_of, scene_of = visibility.find_of[shown], visibility.scene_of[shown]
    shares = visibility.coverage.shares_in(visibility.finds_deg[find_of], scene_of)
    handed = finds.iloc[find_of].assign(scene=stack.scenes["scene"].to_numpy()[scene_of], share=shares)
    handed = handed[shares > _LEAST_SHARE].sort_values("share", ascending=False, kind="stable")
    own = finds[~across].sort_values("score", ascending=False, kind="stable")
    listed_first = pandas.concat([handed, own]).sort_values("is_listed", ascending=False, kind="stable")
    return listed_first.drop_duplicates(["leader", "scene"])


def _joined_finds(
    stack: Stack, objects: Objects, visibility: Visibility, sightings: pandas.DataFrame, card: Card, aoi: Areas | None
) -> pandas.DataFrame:
    """The leading finds under their own index, each grown to hold all pieces of its object."""
    own, is_seam = np.arange(len(stack.finds)), stack.scenes["is_seam"].to_numpy()
    finds, joined = _grown_over(stack.finds, np.where(objects.is_piece, objects.leaders, own), stack.crs)
    whole_deg = boxes_deg(finds)[joined]
    rim_deg = grown(whole_deg, EDGE_PX * card.gsd_m)
    rim_share = 1 - boxes.share_inside(rim_deg, whole_deg)
    unseen_share = 1 - Coverage(visibility.coverage.polygons_deg[~is_seam]).shares(rim_deg)
    finds.loc[joined, "clipped"] = unseen_share > rim_share / 10

    showing = sightings[sightings["is_listed"]].drop_duplicates("leader").set_index("leader")["scene"]
    across = is_seam[finds["scene_row"]]
    finds["scene"] = finds["scene"].where(~across, showing.reindex(finds.index))
    is_kept = (objects.leaders == own) & ~objects.is_void & finds.index.isin(showing.index)
    if aoi is not None:  # as in one scene, the centre of the whole object decides
        inside = np.isin(own, aoi.holding(boxes.centres(boxes_deg(finds)), WGS84)[0])
        is_kept &= inside | ~(across | np.isin(own, joined))
    return finds[is_kept]


def _grown_over(table: pandas.DataFrame, groups: np.ndarray, crs: CRS | None) -> tuple[pandas.DataFrame, np.ndarray]:
    """The table with the head of each group boxing all its members, and the indices of the heads that grew."""
    joined = np.unique(groups[groups != np.arange(len(groups))])
    in_degrees, on_map = table["geometry_deg"].to_numpy(copy=True), table["geometry"].to_numpy(copy=True)
    in_degrees[joined] = shapely.box(*envelopes(boxes_deg(table), groups)[joined].T)
    on_map[joined] = reprojected(in_degrees[joined], WGS84, crs)
    return table.assign(geometry=on_map, geometry_deg=in_degrees), joined


def _joined_parts(stack: Stack, objects: Objects, card: Card) -> pandas.DataFrame:
    """The parts in the views that gave each object its extent. One that two pieces show stands once."""
    parts = stack.parts[objects.is_piece[stack.parts["owner"]]].reset_index(drop=True)
    parts["leader"] = objects.leaders[parts["owner"]]
    leaders, labels, scenes = (parts[field].to_numpy() for field in ("leader", "label", "scene_row"))
    pairs = neighbours(boxes_deg(parts), boxes_deg(parts), card.gsd_m)
    pairs = pairs[(leaders[pairs.first] == leaders[pairs.second]) & (labels[pairs.first] == labels[pairs.second])]
    heads = join_pieces(pairs, scenes, parts["score"].to_numpy())
    return _grown_over(parts, heads, stack.crs)[0][heads == np.arange(len(parts))]


def scenes_table(records: Sequence[Record], failures: dict[str, str], result: Result) -> pandas.DataFrame:
    """The `inventory_scenes` layer: a row for each scene, and one for each window across a seam."""
    texts = {record.scene: record.to_text() for record in records}
    seen = result.scenes.dropna(subset="geometry")
    outlines = dict(zip(seen["scene"], shapely.convex_hull(seen["geometry"].to_numpy(object)), strict=True))
    names = sorted({*texts, *failures})
    fields = {"scene": names, "error": list(map(failures.get, names)), "highest_id": result.highest_id}
    table = pandas.DataFrame(fields | {"record": list(map(texts.get, names))}, dtype=object)
    return table.astype({"highest_id": np.int64}).assign(geometry=np.array(list(map(outlines.get, names)), object))
