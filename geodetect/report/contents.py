"""What a report says: totals, tables and the map's data, all as plain values for the template."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import geopandas
import pandas
import shapely
from pyproj import Geod

import geodetect
from geodetect.analysis.changes import Comparison
from geodetect.analysis.comparing import CHANGES
from geodetect.errors import ModelError
from geodetect.geometry.coverage import Coverage
from geodetect.geometry.geodesy import polygonal
from geodetect.inputs.vector_files import with_free_names
from geodetect.inventories.run import Inventory
from geodetect.models.card import Card
from geodetect.models.loading import TARGETS, bundled_path, read_card
from geodetect.raster.source import Source
from geodetect.report.overview import Overview
from geodetect.report.pictures import pictures_of, scene_opener
from geodetect.results.acquisitions import as_text
from geodetect.results.derived import Derived
from geodetect.results.schema import CONFIDENT_SCORE, REGISTER, as_layer
from geodetect.results.site_status import NO_COORDINATES, STATUSES
from geodetect.scanning.progress import Progress

Section = dict[str, Any]
Totals = list[tuple[Any, str]]

_NAMES = {"tpp": "Thermal power plants", "aircraft": "Aircraft"}
_HEADINGS = {
    "width_m": "width (m)",
    "height_m": "height (m)",
    "gd_status": "status",
    "gd_detection_id": "find id",
    "gd_distance_m": "distance (m)",
    "gd_reason": "reason",
    "gd_first_seen": "first seen",
    "gd_last_seen": "last seen",
    "gd_last_looked": "last looked",
}
_MOST_DATES = 6  # in the headline; the table has all
_DECIMALS = {"score": 2, "score_before": 2, "score_after": 2, "width_m": 0, "height_m": 0, "lon": 5, "lat": 5}


def result_contents(inventory: Inventory, source_named: Callable[[str], Source], progress: Progress) -> dict[str, Any]:
    derived, layers = inventory.derived, inventory.layers
    coverage = as_layer(derived.tables["coverage"], derived.result.crs)
    overview = Overview(coverage)
    finds, totals = _finds(layers["detections"], derived, coverage)
    pictures = pictures_of(finds.geometry, finds["scene"], scene_opener(derived.result, source_named), progress)
    is_doubtful = finds["review"].isna() & (finds["score"] < CONFIDENT_SCORE)
    kinds = is_doubtful.map({True: "less sure", False: "confident or reviewed"}).tolist()
    tables = [_table("finds", "Finds", finds, ["status", "label", "review"])]
    tables[0] |= {"pictures": [("picture", pictures)], "points": overview.points(finds), "kinds": kinds}
    if "register" in layers:
        sites = layers["register"].sort_values(
            "gd_status", key=lambda status: status.map(STATUSES.index), kind="stable"
        )
        first = ["gd_status", "gd_detection_id", "gd_distance_m"]
        last = [name for name in REGISTER.fields if name not in first]
        sites = sites[[*first, *sites.columns.drop([*first, *last]), *last]]
        tables.append(_table("register", "Register", sites, ["gd_status"], are_ours=False))
        tables[-1] |= {"points": overview.points(sites), "kinds": sites["gd_status"].tolist()}
        counts = sites["gd_status"].value_counts().reindex(STATUSES, fill_value=0)
        totals += [(count, f"sites: {status}") for status, count in counts.items() if count or status != NO_COORDINATES]
    dates = _by_date(coverage.assign(date=_dates(derived)), ["date"])
    dates.insert(1, "count", dates["date"].map(derived.by_date).astype("Int64"))
    tables.append(_table("dates", "Counts by date", dates))
    if "counts" in layers:
        tables.append(_table("zones", "Counts by zone", layers["counts"], are_ours=False))
    if failures := sorted(inventory.failures.items()):
        tables.append(
            _table("failures", "Failed scenes", pandas.DataFrame(failures, columns=["scene", "error"]), are_ours=False)
        )
        totals.append((len(failures), "failed scenes"))
    return _page(_subject(derived), totals, tables, overview, coverage, [inventory.card])


def comparison_contents(comparison: Comparison, progress: Progress) -> dict[str, Any]:
    """Where an object was not found, its picture comes from a scene that shows the place."""
    changes, coverage = (as_layer(table, comparison.crs) for table in (comparison.changes, comparison.coverage))
    overview, centres, pictures = Overview(coverage), shapely.centroid(changes.geometry.to_numpy()), []
    for when, derived in comparison.periods.items():
        scenes = coverage[coverage["period"] == when]
        scene_of, row_of = shapely.STRtree(centres).query(scenes.geometry.to_numpy(), "intersects")
        showing = pandas.Series(scenes["scene"].to_numpy()[scene_of], row_of).groupby(level=0).first()
        names = changes[f"scene_{when}"].astype(object).fillna(showing)
        pictures.append((when, pictures_of(changes.geometry, names, scene_opener(derived.result), progress)))
    totals: Totals = [(int((changes["change"] == change).sum()), change) for change in CHANGES]
    shown = changes.drop(columns=["scene_before", "scene_after", "id_before", "id_after", "width_m", "height_m"])
    tables = [_table("finds", "Changes", shown, ["change", "label"])]
    tables[0] |= {"pictures": pictures, "points": overview.points(changes), "kinds": changes["change"].tolist()}
    dated = coverage.assign(date=[date for derived in comparison.periods.values() for date in _dates(derived)])
    tables.append(_table("dates", "Dates of the imagery", _by_date(dated, ["period", "date"])))
    cards = _bundled_cards(sorted(set(coverage["model"])))
    return _page(f"{_subject(comparison.periods['after'])}: changes", totals, tables, overview, coverage, cards)


def _page(
    title: str,
    totals: Totals,
    tables: list[Section],
    overview: Overview,
    coverage: geopandas.GeoDataFrame,
    cards: list[Card],
) -> dict[str, Any]:
    return {
        "title": title,
        "version": geodetect.__version__,
        "written": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "totals": totals,
        "tables": tables,
        "data": {"tables": tables, "map": overview.data()},
        "cards": cards,
        "other_models": sorted(set(coverage["model"]) - {card.identity for card in cards}),
        "min_scores": sorted(set(coverage["min_score"])),
        "is_approximate": bool(coverage["approximate"].any()),
    }


def _subject(derived: Derived) -> str:
    return ", ".join(_NAMES.get(label, label) for label in derived.result.target.labels) or "Finds"


def _finds(
    detections: geopandas.GeoDataFrame, derived: Derived, coverage: geopandas.GeoDataFrame
) -> tuple[geopandas.GeoDataFrame, Totals]:
    """Those that count, with the user's fields, and the totals."""
    finds = detections[detections["id"].isin(derived.counted["id"])]
    finds = finds.sort_values("score", ascending=False, kind="stable", na_position="first")
    totals: Totals = [(len(finds), "found"), (int((finds["score"] >= CONFIDENT_SCORE).sum()), "confident")]
    is_by_date = derived.result.target.moves and len(derived.by_date) > 1  # one aircraft on two dates is not two
    if is_by_date:
        totals = [(count, f"found, {date}") for date, count in list(derived.by_date.items())[-_MOST_DATES:]]
    totals.append((len(coverage), "scenes"))
    if (area := _area_km2(coverage)) is not None:
        totals.append((area, "km² scanned"))
    if "register" in derived.tables:
        is_new = finds["unregistered"].isin([True])
        finds = with_free_names(finds, ["status"], "own_")
        finds.insert(1, "status", is_new.map({True: "unregistered", False: "registered"}))
        if not is_by_date:
            totals.append((int(is_new.sum()), "unregistered"))
    return finds.drop(columns=["model", "unregistered"], errors="ignore"), totals


def _dates(derived: Derived) -> list[str]:
    """Of the acquisition of each row of `coverage`."""
    acquisitions = derived.result.acquisitions
    return [as_text(time) for time in acquisitions.times_of(acquisitions.of_scenes[derived.tables["coverage"].index])]


def _by_date(coverage: geopandas.GeoDataFrame, keys: list[str]) -> pandas.DataFrame:
    rows = [(*key, len(scenes), _area_km2(scenes)) for key, scenes in coverage.groupby(keys)]
    return pandas.DataFrame(rows, columns=[*keys, "scenes", "km² scanned"]).sort_values("date", kind="stable")


def _area_km2(coverage: geopandas.GeoDataFrame) -> float | None:
    """Ground that several scenes show counts once."""
    if not coverage.crs:
        return None
    ground = shapely.orient_polygons(polygonal(shapely.union_all(Coverage.of(coverage).polygons_deg)))
    area_km2 = Geod(ellps="WGS84").geometry_area_perimeter(ground)[0] / 1e6
    return round(area_km2) if area_km2 >= 100 else round(area_km2, 2)


def _table(
    name: str, title: str, table: pandas.DataFrame, filters: list[str] | None = None, are_ours: bool = True
) -> Section:
    """Our own fields are tidied for reading; the user's are shown as they are."""
    table = pandas.DataFrame(table).drop(columns="geometry", errors="ignore")
    if are_ours:
        is_dull = table.isna().all() | ((table.columns == "label") & (table.astype(str).nunique() == 1))
        table = table.loc[:, ~is_dull | table.empty].round(_DECIMALS)
        if "scene" in table:  # a colleague needs the file's name, and not the sender's folders
            table["scene"] = table["scene"].astype("string").str.replace(r".*[/\\]", "", regex=True)
    for field in table.select_dtypes("datetimetz"):
        table[field] = table[field].dt.strftime("%Y-%m-%d %H:%M").str.removesuffix(" 00:00")
    fields = list(table.columns)
    return {
        "name": name,
        "title": title,
        "headings": [_HEADINGS.get(field, field.replace("_", " ") if are_ours else field) for field in fields],
        "rows": json.loads(table.to_json(orient="values", date_format="iso", default_handler=str)),
        "filters": [fields.index(field) for field in filters or () if field in fields],
    }


def _bundled_cards(models: list[str]) -> list[Card]:
    cards = []
    for target in TARGETS:
        with suppress(ModelError):
            cards.append(read_card(bundled_path(target)))
    return [card for card in cards if card.identity in models]
