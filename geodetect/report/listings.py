"""The rows of a handout in the order and the words in which a reader gets them, for the report and for Google Earth."""

from dataclasses import dataclass

import geopandas
import numpy as np
import pandas

from geodetect.report import subjects, wording
from geodetect.report.answer import find_statuses
from geodetect.report.handout import PERIODS, Handout
from geodetect.report.subjects import NO_SCENE, Subjects
from geodetect.report.tables import Column, Table
from geodetect.report.wording import CHANGE_STATUSES, FIND_STATUSES, SITE_STATUSES, counted
from geodetect.results.derived import Derived
from geodetect.results.place_names import names_of
from geodetect.results.schema import CHANGES, COUNTS, FINDS, REGISTER, Schema, label_count_field
from geodetect.results.site_status import NO_COORDINATES, NOT_COVERED

_FIRST_OF_A_FIND = ("site", "zone", "label", "acquired", "size_class", "score", "lat", "lon")
_SIZE_CLASSES = "Size classes go by wingspan: A is under 15 m, B under 24, C under 36, D under 52, E under 65, F more."
_FIRST_OF_A_CHANGE = ("reason", "label", "lat", "lon", "acquired_before", "acquired_after")


@dataclass(frozen=True, eq=False)
class Listing:
    layer: geopandas.GeoDataFrame  # public, and in the table's order
    table: Table
    subjects: dict[str, Subjects]  # by the heading of their pictures
    order: str = ""  # completes "Rows come ..."


def listings_of(handout: Handout) -> list[Listing]:
    if (derived := handout.derived) is None:
        return [_changes(handout)]
    sites = [_sites(handout, derived)] if REGISTER.name in handout.layers else []
    zones = [_zones(handout)] if COUNTS.name in handout.layers else []
    return [*sites, _finds(handout, derived), *zones]


def _columns(
    layer: pandas.DataFrame, schema: Schema, names: list[str], more_ours: tuple[str, ...] = ()
) -> list[Column]:
    """A field that says nothing gets no column."""
    columns = []
    for name in (name for name in dict.fromkeys(names) if name in layer and name != "geometry"):
        values, is_ours = layer[name], schema.owns(name) or name in more_ours
        is_all_alike = is_ours and name in ("label", "clipped", "sightings") and values.nunique() == 1
        if values.isna().all() or (is_all_alike and not (name == "clipped" and values.all())):
            continue
        if is_ours and name == "label":
            values = values.map(wording.label_in_words, na_action="ignore")
        if not is_ours and name.lower() == "status":  # which is also the heading of ours
            values = values.rename(f"own {name}")
        columns.append(Column.of(values, is_ours))
    return columns


def _finds(handout: Handout, derived: Derived) -> Listing:
    layer = handout.public_layers[FINDS.name]
    is_new = layer["unregistered"].isin([True]) if "unregistered" in layer else pandas.Series(False, layer.index)
    keys = {"is_new": is_new, "score": layer["score"].fillna(2)}
    order = "by score, the highest first"
    if is_new.any():
        order = f"with those that match no known site first, then {order}"
    if derived.is_by_date:
        keys, order = {"acquired": layer["acquired"]} | keys, f"from the latest date back, and within a date {order}"
    rows = pandas.DataFrame(keys).sort_values(list(keys), ascending=False, kind="stable").index
    layer = layer.loc[rows].reset_index(drop=True)

    columns = [Column.of(layer["id"]), Column("status", find_statuses(layer, derived).tolist(), False)]
    if REGISTER.name in handout.layers:
        columns.append(Column.of((~is_new[rows]).rename("in the register")))
    others = layer.columns.drop(["id", "review", "model", "unregistered", "scene"], errors="ignore")
    columns += _columns(layer, FINDS, [*_FIRST_OF_A_FIND, *others, "scene"], handout.target.part_labels)
    notes = ["A yellow box marks the find in its picture."] if len(layer) else []
    notes += [_SIZE_CLASSES + " A heading is where the nose points, clockwise from north."] * handout.target.measures
    table = Table("finds", "Finds", columns, FIND_STATUSES, notes)
    return Listing(layer, table, {"picture": subjects.of_finds(handout, handout.layers[FINDS.name].loc[rows])}, order)


def _in_order(layer: geopandas.GeoDataFrame, field: str, statuses: dict[str, wording.Status]) -> pandas.Index:
    return layer[field].map({name: rank for rank, name in enumerate(statuses)}).sort_values(kind="stable").index


def _named(layer: geopandas.GeoDataFrame, schema: Schema, heading: str) -> tuple[Column, list[str]]:
    """A column of the names of sites or zones, and their other fields."""
    fields = [name for name in layer.columns if not schema.owns(name) and name != "geometry"]
    source_fields = list(layer.columns[: min(layer.columns.get_loc(name) for name in schema.fields if name in layer)])
    own = pandas.DataFrame(layer[source_fields])
    if schema is COUNTS:  # a zone has a row for each date
        zones = (
            own.assign(geometry=layer.geometry.to_wkb(hex=True))
            .astype(str)
            .groupby([*source_fields, "geometry"], sort=False, dropna=False)
            .ngroup()
        )
        names = names_of(own[~zones.duplicated()])[zones]
    else:
        names = names_of(own)
    taken = [
        name
        for name in source_fields
        if (own[name].astype(str) == names)[own[name].notna()].all() and own[name].notna().any()
    ][:1]
    return Column(taken[0] if taken else heading, names.tolist(), False), [name for name in fields if name not in taken]


def _sites(handout: Handout, derived: Derived) -> Listing:
    layer = handout.public_layers[REGISTER.name]
    rows, (names, fields) = _in_order(layer, "gd_status", SITE_STATUSES), _named(layer, REGISTER, "site")
    layer = layer.loc[rows].reset_index(drop=True)
    columns = [Column(names.heading, [names.texts[row] for row in rows], False), Column.of(layer["gd_status"])]
    dates = list(REGISTER.fields)[-3:] if len(derived.by_date) > 1 else []
    columns += _columns(layer, REGISTER, ["gd_reason", *fields, "gd_detection_id", *dates])

    pictured = {"picture": subjects.of_sites(handout, derived, layer, "gd_last_looked")}
    is_missed_since = layer["gd_last_seen"] < layer["gd_last_looked"]
    if is_missed_since.any():
        earlier = layer.assign(gd_last_seen=layer["gd_last_seen"].where(is_missed_since))
        pictured = {
            "latest imagery": pictured["picture"],
            "when last seen": subjects.of_sites(handout, derived, earlier, "gd_last_seen"),
        }
    unseen, unplaced = (int((layer["gd_status"] == status).sum()) for status in (NOT_COVERED, NO_COORDINATES))
    kinds = [counted(unseen, "site that no clear imagery covers", "sites that no clear imagery covers")] * bool(unseen)
    kinds += [f"{counted(unplaced, 'site')} with no coordinates"] * bool(unplaced)
    notes = [
        "In a picture, a blue ring is where the register puts the site. "
        "A yellow box is a find, and a white one a near miss."
    ]
    notes *= bool((next(iter(pictured.values())).scenes != NO_SCENE).any())
    table = Table(
        "register",
        "Known sites",
        columns,
        SITE_STATUSES,
        notes,
        folded=unseen + unplaced,
        folded_line=wording.listed(kinds),
    )
    return Listing(layer, table, pictured)


def _zones(handout: Handout) -> Listing:
    layer = handout.public_layers[COUNTS.name]
    names, fields = _named(layer, COUNTS, "zone")
    seen = Column(
        "share seen (%)", [f"{np.floor(share * 100 + 1e-6):.0f}" for share in layer["covered"].fillna(0)], True
    )
    counts = [name for name in layer.columns if name in COUNTS.fields and name not in ("acquired", "count", "covered")]
    labels = {label_count_field(label): wording.label_in_words(label) for label in handout.target.labels}
    columns = [
        names,
        *_columns(layer, COUNTS, ["acquired"]),
        Column.of(layer["count"]),
        seen,
        *(Column.of(layer[field].rename(label), False) for field, label in labels.items() if _has_any(layer, field)),
        *_columns(layer, COUNTS, [*counts, *fields]),
    ]
    notes = ["A count is of the share of the zone that was seen clearly. A zone that was not seen at all has no count."]
    notes += [_SIZE_CLASSES + " An aircraft that could not be measured is in no class."] * handout.target.measures
    return Listing(layer, Table("zones", "Counts by zone", columns, notes=notes), {})


def _has_any(layer: pandas.DataFrame, field: str) -> bool:
    return field in layer and bool(layer[field].any())


def _changes(handout: Handout) -> Listing:
    rows = _in_order(handout.layers[CHANGES.name], "change", CHANGE_STATUSES)
    layer = handout.public_layers[CHANGES.name].loc[rows].reset_index(drop=True)
    unsaid = [
        "id",
        "change",
        "width_m",
        "height_m",
        *(f"{name}_{when}" for name in ("id", "scene") for when in PERIODS),
    ]
    columns = [Column.of(layer["id"]), Column.of(layer["change"])]
    columns += _columns(layer, CHANGES, [*_FIRST_OF_A_CHANGE, *layer.columns.drop(unsaid, errors="ignore")])
    pictured = {when: subjects.of_changes(handout, handout.layers[CHANGES.name].loc[rows], when) for when in PERIODS}
    notes = ["A yellow box marks a find. A white one marks its place in the other imagery."] if len(layer) else []
    table = Table("finds", "Changes", columns, CHANGE_STATUSES, notes)
    return Listing(layer, table, pictured, "with what appeared or is gone first, and what is unchanged last")
