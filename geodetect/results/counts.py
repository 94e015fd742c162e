"""The `counts` layer: how many finds each zone holds on each date, and how much of the zone was seen."""

import hashlib

import numpy as np
import pandas
import shapely
from pyproj import CRS

from geodetect.geometry.geodesy import project, reprojected, unit_m, unwrapped
from geodetect.geometry.spatial_index import subdivided
from geodetect.inputs.areas import Areas
from geodetect.inputs.vector_files import with_free_names
from geodetect.results.acquisitions import NONE
from geodetect.results.place_names import zone_names
from geodetect.results.result import Result, Target, geometries
from geodetect.results.schema import CLASS_COUNT_FIELDS, COUNTS, NAME, SIZE_CLASSES, ZONE_KEY, label_count_field

_STRAIGHT_M = 200  # a line this short stays straight, to a few millimetres, in any CRS


def count_in_zones(
    result: Result, zones: Areas, presence: pandas.DataFrame, holding: np.ndarray, finds: pandas.DataFrame
) -> pandas.DataFrame:
    """A row for each zone and each acquisition that shows it. A zone that none shows has one, with no count.

    `holding` pairs each find with the zones that its centre lies in.
    """
    members = pandas.DataFrame({"find": holding[0], "zone": holding[1]}).merge(presence[presence["counts"]])
    counts = members.groupby(["zone", "acquisition"]).size().rename("count")
    covered = _covered(result, zones).clip(0, 1).round(4)
    rows = pandas.concat([counts, covered[covered > 0]], axis="columns").fillna(0).astype({"count": "Int64"})

    unseen = np.setdiff1d(np.arange(len(zones.table)), rows.index.get_level_values(0))
    only = 0 if len(result.acquisitions) == 1 else NONE
    index = sorted([*rows.index, *((zone, only) for zone in unseen.tolist())])
    rows = rows.reindex(pandas.MultiIndex.from_tuples(index)).fillna({"covered": 0.0})
    zone_of, acquisitions = np.array(index).T

    by_class = {}
    for field, is_of_class in _classes(result.target, finds).items():
        own_members = members[is_of_class.to_numpy(bool)[members["find"]]]
        numbers = own_members.groupby(["zone", "acquisition"]).size().reindex(rows.index, fill_value=0)
        by_class[field] = numbers.astype("Int64").where(rows["count"].notna()).array

    shapes = zones.table.geometry.to_numpy()
    keys = np.array([wkb and hashlib.sha256(wkb).hexdigest()[:16] for wkb in shapely.to_wkb(shapes)], object)
    taken = [*COUNTS.fields, *by_class, *filter(COUNTS.owns, map(str, zones.table.columns))]
    table = pandas.DataFrame(with_free_names(zones.table, taken, "zone_")).drop(columns="geometry")
    own = {
        "acquired": result.acquisitions.times_of(acquisitions),
        "count": rows["count"].array,
        "covered": rows["covered"].to_numpy(float),
        **by_class,
        "geometry": _on_the_map(shapes, zones.table.crs, result)[zone_of],
        ZONE_KEY: keys[zone_of],
        NAME: zone_names(zones)[zone_of],
    }
    return table.iloc[zone_of].reset_index(drop=True).assign(**own)


def _classes(target: Target, finds: pandas.DataFrame) -> dict[str, pandas.Series]:
    """For each further count, which finds are in it."""
    classes: dict[str, pandas.Series] = {}
    if len(target.labels) > 1:
        fields = finds["label"].map(label_count_field, na_action="ignore")
        classes |= {field: fields == field for field in map(label_count_field, target.labels)}
    if target.measures:
        for field, letter in zip(CLASS_COUNT_FIELDS, SIZE_CLASSES, strict=True):
            classes[field] = finds["size_class"] == letter
    return classes


def _covered(result: Result, zones: Areas) -> pandas.Series:
    """By zone and acquisition. The ground goes to the zones' CRS, since a zone may be too large for the scene's."""
    scenes, numbers = shapely.make_valid(geometries(result.scenes)), result.acquisitions.of_scenes
    ground = np.array([shapely.union_all(scenes[numbers == each]) for each in range(len(result.acquisitions))], object)
    is_projected = result.crs and zones.table.crs and not result.crs.equals(zones.table.crs)
    if result.crs and is_projected:
        ground = shapely.segmentize(ground, _STRAIGHT_M / unit_m(result.crs))
    ground, acquisitions = subdivided(ground)
    if is_projected:
        ground = _placed_or_none(reprojected(ground, result.crs, zones.table.crs))
        ground = shapely.make_valid(ground)
    shifts = zones.shifts()
    ground = np.concatenate([shapely.transform(ground, lambda xy, x=shift: np.add(xy, (x, 0))) for shift in shifts])

    shapes = zones.table.geometry.to_numpy()
    pieces, zone_of_piece = subdivided(shapes)
    ground_of, piece_of = shapely.STRtree(pieces).query(ground)
    zone_of = zone_of_piece[piece_of]
    shares = shapely.area(shapely.intersection(pieces[piece_of], ground[ground_of])) / shapely.area(shapes)[zone_of]
    return pandas.Series(shares, name="covered").groupby([zone_of, np.tile(acquisitions, len(shifts))[ground_of]]).sum()


def _on_the_map(shapes: np.ndarray, zones_crs: CRS | None, result: Result) -> np.ndarray:
    crs = result.crs
    if not (crs and zones_crs):
        return shapes
    centre_x = float(np.nan_to_num(np.mean(shapely.total_bounds(geometries(result.scenes))[::2])))
    return _placed_or_none(shapely.transform(shapes, lambda xy: unwrapped(project(xy, zones_crs, crs), centre_x, crs)))


def _placed_or_none(shapes: np.ndarray) -> np.ndarray:
    """What lies on the far side of the Earth from a CRS has no coordinates in it."""
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    shapes[owners[~np.isfinite(points).all(axis=1)]] = None
    return shapes
