"""All that follows from the observations and the user's work: layers, sizes, counts and statuses.

Every command that shows or uses a result gets these from `derive`, so they cannot disagree.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas
import shapely

from geodetect.geometry.geodesy import WGS84
from geodetect.geometry.lonlat_boxes import in_degrees
from geodetect.inputs.areas import Areas
from geodetect.results.acquisitions import as_text
from geodetect.results.counts import count_in_zones
from geodetect.results.measures import measures
from geodetect.results.place_names import zone_names
from geodetect.results.poses import size_classes
from geodetect.results.presence import presence_of
from geodetect.results.result import Result, geometries
from geodetect.results.schema import (
    FINDS,
    INVENTORY_FIELDS,
    IS_DELETED,
    MEASURED_FIELDS,
    NAME,
    OUTLINE,
    PLACE_FIELDS,
    POSE_FIELDS,
    REGISTER,
    SCENE_FIELDS,
    SIGHTINGS,
    SIZE_FIELDS,
    TABLE,
    Layers,
    as_layer,
)
from geodetect.results.site_status import SiteMatcher
from geodetect.results.verdicts import is_struck_out, is_vouched_for


@dataclass(frozen=True, eq=False)
class Derived:
    result: Result
    presence: pandas.DataFrame
    finds: pandas.DataFrame  # those of the result with all their fields, and whether each `counts` or `is_near_miss`
    tables: dict[str, pandas.DataFrame]  # by the name of their schema, with private columns

    @property
    def counted(self) -> pandas.DataFrame:
        return self.finds[self.finds["counts"]]

    @property
    def kept(self) -> int:
        """How many touched finds stand in `detections` though the result's imagery no longer shows them."""
        is_listed = self.tables[FINDS.name][TABLE] == "detections"
        return int((is_listed & ~self.finds["counts"] & ~is_struck_out(self.finds)).sum())

    @property
    def cloud_share(self) -> float | None:
        """Of the imagery in which cloud was looked for. A scene of nothing but cloud counts as one of usual size."""
        scenes = self.result.scenes.dropna(subset="cloud_share")
        if scenes.empty:
            return None
        shares = scenes["cloud_share"].to_numpy(float)
        areas = pandas.Series(shapely.area(geometries(scenes)) / (1 - shares).clip(min=1e-4))
        return round(float(np.average(shares, weights=areas.fillna(areas.mean()).fillna(1))), 4)

    @cached_property
    def by_date(self) -> dict[str, int]:
        return {as_text(self.result.acquisitions.times[each]): count for each, count in self._by_acquisition.items()}

    @cached_property
    def _by_acquisition(self) -> dict[int, int]:
        """How many count in each acquisition that saw any ground, from the earliest."""
        acquisitions, counting = self.result.acquisitions, self.presence[self.presence["counts"]]
        counts = np.bincount(counting["acquisition"], minlength=len(acquisitions))
        shown = acquisitions.of_scenes[self.result.scenes["geometry"].notna()]
        return {int(each): int(counts[each]) for each in np.union1d(shown, np.flatnonzero(counts))}

    @property
    def is_by_date(self) -> bool:
        """Whether totals go by date: one aircraft on two dates is not two aircraft."""
        return self.result.target.moves and len(self.by_date) > 1

    @property
    def current(self) -> pandas.DataFrame:
        """The finds that count. Of objects that move, only those of the latest date: dates are never summed."""
        if not self.is_by_date:
            return self.counted
        latest = max(self._by_acquisition)
        return self.finds.loc[self.presence["find"][self.presence["counts"] & (self.presence["acquisition"] == latest)]]

    @property
    def by_label(self) -> dict[str, int]:
        """Of the `current` finds, the most first. A label of the model's that none has is there with 0."""
        found = self.current["label"].value_counts().to_dict()
        return found | {label: 0 for label in self.result.target.labels if label not in found}

    @property
    def layer_names(self) -> list[str]:
        return [*FINDS.tables, *(name for name in self.tables if name != FINDS.name)]

    def layers(self) -> Layers:
        finds = self.tables[FINDS.name]
        tables = {name: finds[(finds[TABLE] == name) & ~finds[IS_DELETED]] for name in FINDS.tables}
        tables |= {name: table for name, table in self.tables.items() if name != FINDS.name}
        return {
            name: as_layer(table, WGS84 if name == REGISTER.name else self.result.crs) for name, table in tables.items()
        }


def derive(result: Result) -> Derived:
    presence, finds = presence_of(result), _measured(result)
    finds["counts"] = finds.index.isin(presence["find"][presence["counts"]])
    finds["is_near_miss"] = finds.index.isin(presence["find"]) & ~finds["counts"]
    finds["unregistered"] = pandas.Series(index=finds.index, dtype="boolean")
    finds["size_class"] = size_classes(finds["span_m"])
    tables = _observed_tables(result, finds)
    if result.zones is not None:
        centres = shapely.bounds(shapely.centroid(geometries(finds)))[:, :2]
        holding = result.zones.holding(centres, result.crs)
        tables["counts"] = count_in_zones(result, result.zones, presence, holding, finds)
        finds["zone"] = _zones_of_finds(result.zones, holding, len(finds))
    if result.sites is not None:
        finds_deg = shapely.bounds(in_degrees(geometries(finds), result.crs))
        sites_deg = shapely.bounds(in_degrees(geometries(result.sites), WGS84))
        matcher = SiteMatcher(result, presence, finds_deg, sites_deg, result.sites[NAME].to_numpy(object))
        tables["register"] = register_table(result.sites).assign(**matcher.fields())
        finds["site"] = matcher.sites_of_finds()
        finds["unregistered"] = finds["site"].isna().astype("boolean").where(finds["counts"])
    return Derived(result, presence, finds, {FINDS.name: _finds_table(result, finds), **tables})


def register_table(sites: pandas.DataFrame) -> pandas.DataFrame:
    """The `register` layer, with our fields still empty. It shows a polygon as a point."""
    outlines = geometries(sites)
    polygons = outlines.copy()
    polygons[shapely.get_type_id(outlines) == shapely.GeometryType.POINT] = None
    own = {"geometry": shapely.point_on_surface(outlines), OUTLINE: shapely.to_wkb(polygons, hex=True)}
    return sites.assign(**dict.fromkeys(REGISTER.fields), **own)


def _measured(result: Result) -> pandas.DataFrame:
    finds = result.finds.copy()
    rows = np.flatnonzero(finds["width_m"].isna() | finds["is_moved"])
    scale_of = {facts.scene: facts.scale for facts in reversed(result.scene_facts)}
    scales = np.array([scale_of.get(scene, (1.0, 1.0)) for scene in finds["scene"].to_numpy()[rows]]).reshape(-1, 2)
    finds.loc[rows, list(SIZE_FIELDS)] = measures(geometries(finds)[rows], result.crs, scales)
    return finds


def _zones_of_finds(zones: Areas, holding: np.ndarray, count: int) -> np.ndarray:
    """Of zones that overlap, the smallest says most."""
    find_of, zone_of = holding[:, np.argsort(-shapely.area(zones.table.geometry.to_numpy())[holding[1]], kind="stable")]
    names = np.full(count, None, object)
    names[find_of] = zone_names(zones)[zone_of]
    return names


def _finds_table(result: Result, finds: pandas.DataFrame) -> pandas.DataFrame:
    """An accepted near miss joins `detections`. A rejected find stays where it was judged."""
    fields = [name for name in FINDS.fields if name not in INVENTORY_FIELDS | PLACE_FIELDS]
    if not (result.target.measures or finds[list(POSE_FIELDS)].notna().any(axis=None)):  # the user's outlast a model
        fields = [name for name in fields if name not in MEASURED_FIELDS]
    fields += result.target.part_labels
    fields += list(INVENTORY_FIELDS) if result.is_inventory else []
    fields += [name for name, given in (("zone", result.zones), ("site", result.sites)) if given is not None]
    table = np.where(finds["is_detection"].to_numpy(bool) | is_vouched_for(finds), *FINDS.tables)
    return finds[[*fields, "geometry"]].assign(**{TABLE: table, IS_DELETED: finds["is_deleted"]})


def coverage_table(result: Result) -> pandas.DataFrame:
    """The scenes that showed ground, or showed only cloud."""
    scenes = result.scenes
    return scenes.loc[scenes["geometry"].notna() | (scenes["cloud_share"] > 0), [*SCENE_FIELDS, "geometry"]]


def _observed_tables(result: Result, finds: pandas.DataFrame) -> dict[str, pandas.DataFrame]:
    coverage = coverage_table(result)
    if result.parts is None:
        return {"coverage": coverage}
    listed_ids = finds["id"][~finds["is_deleted"]]
    tables = {"parts": result.parts[result.parts["detection_id"].isin(listed_ids)], "coverage": coverage}
    if result.is_inventory:
        sightings = result.sightings[result.sightings["is_listed"] & result.sightings["detection_id"].isin(listed_ids)]
        tables["sightings"] = sightings.sort_values(["detection_id", "acquired", "scene"])[
            [*SIGHTINGS.fields, "geometry"]
        ]
    return tables
