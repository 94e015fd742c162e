"""A result in a GeoPackage: read from it, and written into it in place."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import geopandas
import numpy as np
import pandas
import shapely
from pyproj import CRS

from geodetect.errors import OutputError
from geodetect.geometry.geodesy import WGS84, parsed_crs
from geodetect.inputs.areas import Areas
from geodetect.models.card import title_of
from geodetect.results import format1, geopackage
from geodetect.results.acquisitions import NONE
from geodetect.results.cells import cells_of
from geodetect.results.derived import Derived, derive, register_table
from geodetect.results.geopackage import Database
from geodetect.results.place_names import names_of, zone_names
from geodetect.results.result import Comparison, Result, SceneFacts, Target, geometries
from geodetect.results.schema import (
    BOOLEAN,
    CHANGES,
    CONFIRMED_NONE,
    COUNTS,
    COVERAGE,
    FINDS,
    INVENTORY_SCENES,
    NAME,
    OUTLINE,
    PARTS,
    REGISTER,
    SCENE_FIELDS,
    SCHEMAS,
    SIGHTINGS,
    TEXT,
    ZONE_KEY,
    column,
)
from geodetect.results.stored_finds import read_finds
from geodetect.results.stored_layer import Renames, StoredLayer
from geodetect.results.user_work import scene_successors, with_blanks_filled, with_earlier_work

_SIGHTING_FIELDS = SIGHTINGS.fields | {"is_detection": BOOLEAN}


class Store:
    """For one transaction."""

    def __init__(self, database: Database, place: str) -> None:
        self._database, self._place = database, place
        self._layers = {schema.name: StoredLayer(database, schema) for schema in SCHEMAS}
        self._state: dict[str, Any] | None = geopackage.read_state(database, "result")

    def has(self, name: str) -> bool:
        return bool(self._layers[name].layers)

    def records(self) -> list[str]:
        """What an inventory remembers of each scene."""
        return [
            text for row in self._layers[INVENTORY_SCENES.name].rows if row.fid and (text := row.cells.get("record"))
        ]

    def check_room(self, names: Iterable[str], target: Target | None) -> None:
        """Refuse a run that would write these layers over anything of the user's. A comparison has no `target`."""
        for name in names:
            for taken in self._layers[name].foreign_tables():
                raise OutputError(
                    f"{self._place} has a layer of your own called {taken}, and the result needs that name. "
                    "Rename yours, or give the output another name."
                )
        if self.has(FINDS.name if target is None else CHANGES.name):
            holds = "the result of a scan" if target is None else "a comparison"
            raise OutputError(f"{self._place} holds {holds}. Give the output another name.")
        if target and self.result:
            refuse_other_target(self.result, target, self._place)

    @cached_property
    def result(self) -> Result | None:
        layer = self._layers[FINDS.name]
        if not layer.layers:
            return None
        crs = layer.crs_of(next(iter(layer.layers)))
        result = self._from_state(self._state, crs) if self._state else self._from_layers_alone(crs)
        return with_blanks_filled(replace(result, sites=self._sites()))

    def _from_state(self, state: dict[str, Any], crs: CRS | None) -> Result:
        target = Target.from_json(state["target"])
        finds = read_finds(self._layers[FINDS.name], target.part_labels, crs, self._place)
        scenes = _typed(state["scenes"], SCENE_FIELDS)
        coverage = self._table(COVERAGE.name, {"scene": TEXT}, crs).dropna().drop_duplicates("scene")
        scenes["geometry"] = geometries(coverage.set_index("scene").reindex(scenes["scene"]))
        sightings = _typed(geopackage.read_state(self._database, "sightings"), _SIGHTING_FIELDS)
        is_sure = sightings.groupby("detection_id")["is_detection"].any()
        finds["is_detection"] = finds["id"].map(is_sure).astype("boolean").fillna(finds["is_detection"]).astype(bool)
        return Result(
            target,
            crs,
            state["is_inventory"],
            scenes,
            [SceneFacts(**facts) for facts in state["scene_facts"]],
            finds,
            sightings,
            zones=state["zones"] and _zones_from(state["zones"]),
            match_distance_m=state["match_distance_m"],
            highest_id=state["highest_id"],
        )

    def _from_layers_alone(self, crs: CRS | None) -> Result:
        """Of format 1, or copied layer by layer without our hidden tables."""
        layer = self._layers[FINDS.name]
        part_labels = tuple(name for name in next(iter(layer.layers.values())).columns if name not in FINDS.fields)
        finds, scenes = read_finds(layer, part_labels, crs, self._place), self._table(COVERAGE.name, SCENE_FIELDS, crs)
        target = format1.target_of(finds, scenes, part_labels)
        finds, scale = format1.with_edits_found(finds, target, crs)
        for name, is_edited in (("geometry", finds["is_moved"]), ("label", finds["is_relabelled"])):
            for row in np.flatnonzero(is_edited):
                layer.rows[row].edited.add(name)
        listed = self._table(SIGHTINGS.name, SIGHTINGS.fields, crs) if self.has(SIGHTINGS.name) else None
        highest_ids = [row.cells.get("highest_id") or 0 for row in self._layers[INVENTORY_SCENES.name].rows]
        return Result(
            target,
            crs,
            self.has(INVENTORY_SCENES.name),
            scenes,
            format1.facts_of(scenes, scale),
            finds,
            format1.sightings_of(finds, listed),
            zones=self._zones_in_counts(crs),
            highest_id=max(highest_ids, default=0),
        )

    def _table(self, name: str, kinds: dict[str, str], crs: CRS | None) -> pandas.DataFrame:
        layer = self._layers[name]
        table = _typed({field: layer.cells(field).tolist() for field in kinds}, kinds)
        table["geometry"] = layer.shapes(layer.cells("geometry").tolist(), crs)
        return table[np.array([row.fid is not None for row in layer.rows], bool)].reset_index(drop=True)

    def _source_fields(self, name: str) -> pandas.DataFrame:
        """Only to name the rows by."""
        layer = self._layers[name]
        fields = [field for field in layer.layers[name].columns if not layer.schema.owns(field)]
        cells = {field: layer.cells(field) for field in fields}
        return pandas.DataFrame(cells, range(len(layer.rows)), dtype=object)

    def _zones_in_counts(self, crs: CRS | None) -> Areas | None:
        layer = self._layers[COUNTS.name]
        if not layer.rows:
            return None
        table = self._source_fields(COUNTS.name).assign(geometry=layer.cells("geometry").tolist())
        table = table.drop_duplicates(ignore_index=True)  # a zone has a row for each date
        shapes = shapely.make_valid(shapely.from_wkb(geometries(table)))
        return Areas(COUNTS.name, geopandas.GeoDataFrame({"name": names_of(table)}, geometry=shapes, crs=crs))

    def _sites(self) -> pandas.DataFrame | None:
        """Under the numbers of their stored rows. A site that the user has moved is where they put it."""
        layer = self._layers[REGISTER.name]
        if not any(row.fid for row in layer.rows):
            return None
        shapes = layer.shapes(layer.cells("geometry").tolist(), WGS84)
        for index, row in enumerate(layer.rows):
            if row.entry and row.entry.cells.get(OUTLINE) and "geometry" not in row.edited:
                shapes[index] = shapely.from_wkb(row.entry.cells[OUTLINE])
        is_there = [row.fid is not None for row in layer.rows]
        names = names_of(self._source_fields(REGISTER.name)[is_there])
        confirmed = layer.values_of(CONFIRMED_NONE)[is_there]
        return pandas.DataFrame({NAME: names, CONFIRMED_NONE: confirmed, "geometry": shapes[is_there]})

    def refresh(self, result: Result) -> Derived:
        """Derive all again from the stored result."""
        derived = derive(result)
        if counts := self._layers[COUNTS.name] if COUNTS.name in derived.tables and self.has(COUNTS.name) else None:
            table = derived.tables[COUNTS.name]
            partners = counts.partners(
                table, [ZONE_KEY, NAME, "acquired"], ["geometry", "acquired"], [NAME, "acquired"]
            )
            counts.update(table[[*filter(COUNTS.owns, table.columns), ZONE_KEY, NAME]], partners)
        self._write_finds_and_statuses(derived, sightings_changed=not self._state)
        for name in (PARTS.name, COVERAGE.name, SIGHTINGS.name, INVENTORY_SCENES.name):
            geopackage.mark_format(self._database, name)
        return derived

    def write_run(self, observed: Result, scenes_table: pandas.DataFrame | None, keeps_register: bool) -> Derived:
        """Replace the observations. `scenes_table` is an inventory's memory of its scenes."""
        for layer in self._layers.values():
            layer.convert_to(WGS84 if layer.schema is REGISTER else observed.crs)
        self.check_room(layer_names(observed), observed.target)
        result, earlier = observed, self.result
        renames: Renames = {}
        if earlier and are_for_one_target(earlier.target, observed.target):
            result, renames = with_blanks_filled(with_earlier_work(observed, earlier)), _renames(earlier, observed)
            if observed.sites is None and keeps_register:
                result = replace(result, match_distance_m=observed.match_distance_m or earlier.match_distance_m)
        self._layers[FINDS.name].create_tables(result.crs)  # first, since programs open the first layer by default
        if observed.sites is not None or not keeps_register:
            self._write_register(observed.sites)
        derived = derive(replace(result, sites=self._sites()))

        self._write_finds_and_statuses(derived, sightings_changed=True)
        tables = derived.tables | ({} if scenes_table is None else {INVENTORY_SCENES.name: scenes_table})
        for schema in (PARTS, COVERAGE, SIGHTINGS, COUNTS, INVENTORY_SCENES):
            layer, table = self._layers[schema.name], tables.get(schema.name)
            if table is None:
                layer.remove()
                continue
            if schema is INVENTORY_SCENES:
                table = table.assign(highest_id=result.highest_id)
            layer.replace(table, _partners(layer, table, renames), result.crs)
        return derived

    def failures(self) -> dict[str, str]:
        """Of an inventory's scenes: the cause and the remedy."""
        rows = (row.cells for row in self._layers[INVENTORY_SCENES.name].rows if row.fid)
        return {cells["scene"]: cells["error"] for cells in rows if cells.get("error") and cells.get("scene")}

    def comparison(self) -> Comparison:
        """The one in the file, as the user has left it."""
        crs = self._layers[CHANGES.name].crs_of(CHANGES.name)
        changes, coverage = (self._table(schema.name, schema.fields, crs) for schema in (CHANGES, COVERAGE))
        if state := geopackage.read_state(self._database, "comparison"):
            facts = {when: [SceneFacts(**each) for each in own] for when, own in state["scene_facts"].items()}
            return Comparison(Target.from_json(state["target"]), crs, changes, coverage, facts)
        target = format1.target_of(changes.assign(score=1.0, verdict=None), coverage, ())
        facts = {when: format1.facts_of(own, [1.0, 1.0]) for when, own in coverage.groupby("period")}
        return Comparison(target, crs, changes, coverage, facts)

    def write_comparison(self, comparison: Comparison) -> Comparison:
        """Returns it with the ids of its changes: a row that the user has touched keeps its own."""
        changes, coverage, crs = comparison.changes, comparison.coverage, comparison.crs
        self.check_room([CHANGES.name, COVERAGE.name], None)
        layer, scenes = self._layers[CHANGES.name], self._layers[COVERAGE.name]
        for each in (layer, scenes):
            each.convert_to(crs)
        partners = layer.partners_by_overlap(changes, ["label", "acquired_before"], ["label"])
        taken = {index: row.cells.get("id") for index, row in enumerate(layer.rows) if row.is_touched}
        free = iter(np.setdiff1d(np.arange(1, len(changes) + len(taken) + 1), [each or 0 for each in taken.values()]))
        changes = changes.assign(id=np.array([taken.get(index) or next(free) for index in partners], np.int64))
        layer.replace(changes, partners, crs)
        scenes.replace(
            coverage, scenes.partners(coverage, ["scene", "period"], ["geometry", "acquired", "period"]), crs
        )
        facts = {when: [vars(each) for each in own] for when, own in comparison.scene_facts.items()}
        state = {"target": asdict(comparison.target), "scene_facts": facts}
        geopackage.write_state(self._database, "comparison", state)
        return replace(comparison, changes=changes)

    def _write_register(self, sites: pandas.DataFrame | None) -> None:
        """The sites and their own fields. They are read back from there, with the user's corrections."""
        layer = self._layers[REGISTER.name]
        if sites is None:
            layer.remove()
        else:
            table = register_table(sites)
            fields = [name for name in sites.columns if name != NAME]
            layer.replace(table, layer.partners(table, fields, ["geometry", NAME], *_keys_by_one(table)), WGS84)
        self._layers[REGISTER.name] = StoredLayer(self._database, REGISTER)

    def _write_finds_and_statuses(self, derived: Derived, sightings_changed: bool) -> None:
        result, register = derived.result, self._layers[REGISTER.name]
        self._layers[FINDS.name].replace(
            derived.tables[FINDS.name], result.finds["stored_row"].to_numpy(int), result.crs
        )
        if result.sites is not None:
            rows = np.flatnonzero([row.fid is not None for row in register.rows])
            register.update(derived.tables[REGISTER.name][list(REGISTER.fields)], rows)
        state = {
            "target": asdict(result.target),
            "is_inventory": result.is_inventory,
            "scenes": {name: cells_of(result.scenes[name]) for name in SCENE_FIELDS},
            "scene_facts": [vars(facts) for facts in result.scene_facts],
            "zones": result.zones and _zones_as_json(result.zones),
            "match_distance_m": result.match_distance_m,
            "highest_id": result.highest_id,
        }
        geopackage.write_state(self._database, "result", state)
        if sightings_changed:
            sightings = {name: cells_of(result.sightings[name]) for name in _SIGHTING_FIELDS}
            geopackage.write_state(self._database, "sightings", sightings)


def layer_names(result: Result) -> list[str]:
    return needed_layers(result.is_inventory, result.zones is not None, result.sites is not None)


def needed_layers(is_inventory: bool, has_zones: bool, has_sites: bool) -> list[str]:
    optional = {SIGHTINGS: is_inventory, INVENTORY_SCENES: is_inventory, COUNTS: has_zones, REGISTER: has_sites}.items()
    return [FINDS.name, PARTS.name, COVERAGE.name, *(schema.name for schema, is_needed in optional if is_needed)]


def are_for_one_target(first: Target, second: Target) -> bool:
    return not (first.labels and second.labels) or not set(first.labels).isdisjoint(second.labels)


def refuse_other_target(earlier: Result, target: Target, place: str) -> None:
    """One file holds one target. Finds that nobody has touched can simply be replaced."""
    if not are_for_one_target(earlier.target, target) and earlier.finds["is_touched"].any():
        raise OutputError(
            f"{place} holds your work on {title_of(earlier.target.labels)}, and one file holds one target. "
            f"Give the result for {title_of(target.labels)} another name."
        )


def _typed(columns: dict[str, list[Any]], kinds: dict[str, str]) -> pandas.DataFrame:
    count = len(next(iter(columns.values())))
    return pandas.DataFrame({name: column(columns.get(name, [None] * count), kind) for name, kind in kinds.items()})


def _zones_as_json(zones: Areas) -> dict[str, Any]:
    shapes = shapely.to_wkb(zones.table.geometry.to_numpy(), hex=True).tolist()
    return {"crs": zones.table.crs and zones.table.crs.srs, "names": zone_names(zones).tolist(), "shapes": shapes}


def _zones_from(stored: dict[str, Any]) -> Areas:
    shapes, crs = shapely.from_wkb(np.array(stored["shapes"], object)), stored["crs"] and parsed_crs(stored["crs"])
    return Areas(COUNTS.name, geopandas.GeoDataFrame({"name": stored["names"]}, geometry=shapes, crs=crs))


def _keys_by_one(table: pandas.DataFrame) -> list[list[str]]:
    """A site or zone whose place was corrected is known by its name, unless that is only its row's number."""
    return [["geometry"]] if table[NAME].str.isdigit().all() else [[NAME], ["geometry"]]


def _partners(layer: StoredLayer, table: pandas.DataFrame, renames: Renames) -> np.ndarray:
    if layer.schema is PARTS:
        return layer.partners_by_overlap(table, ["detection_id"])
    keys = [list(layer.schema.anchor)]
    if layer.schema is COUNTS:
        keys = [[*key, "acquired"] for key in ([ZONE_KEY, NAME], [ZONE_KEY], *_keys_by_one(table))]
    return layer.partners(table, *([name for name in key if name in table] for key in keys), renames=renames)


def _renames(earlier: Result, observed: Result) -> Renames:
    """What the earlier scenes, and the dates of their counts, are called now."""
    successors = scene_successors(earlier, observed)
    current = earlier.scene_facts[: len(earlier.scenes)]
    now = [successors.get((facts.scene, facts.acquired), facts) for facts in current]
    scenes = _typed({"scene": [each.scene for each in now], "acquired": [each.acquired for each in now]}, SCENE_FIELDS)
    numbers = observed.acquisitions.of(scenes)
    is_there = numbers != NONE
    times = (
        cells_of(pandas.Series(each.acquisitions.times_of(own[is_there])))
        for each, own in ((earlier, earlier.acquisitions.of_scenes), (observed, numbers))
    )
    names = {facts.scene: successor.scene for facts, successor in zip(current, now, strict=True)}
    return {"scene": names, "acquired": dict(zip(*times, strict=True))}
