"""Counts over time: a table, and columns for the page to draw."""

import math
from dataclasses import dataclass

import numpy as np
import pandas

from geodetect.report import wording
from geodetect.report.handout import Handout
from geodetect.report.listings import Listing
from geodetect.report.tables import Column, Table
from geodetect.results.absence import SEEN_SHARE
from geodetect.results.derived import Derived

_MOST_DATES = 40  # beyond this, objects that stay put are counted by year
_MOST_LABELS, _MOST_FIGURES, _MOST_ZONES = 4, 16, 12


@dataclass(frozen=True)
class Bar:
    date: str
    count: int | None  # None where nothing was seen
    is_partial: bool


@dataclass(frozen=True)
class Chart:
    title: str
    bars: list[Bar]

    @property
    def highest(self) -> int:
        return max(1, *(bar.count or 0 for bar in self.bars))

    @property
    def labelled(self) -> set[int]:
        """The bars whose dates there is room for on a phone. The last is one."""
        return set(range(len(self.bars) - 1, -1, -math.ceil(len(self.bars) / _MOST_LABELS)))

    @property
    def shows_every_count(self) -> bool:
        return len(self.bars) <= _MOST_FIGURES


def counts_over_time(handout: Handout, derived: Derived, zones: Listing | None) -> tuple[Table, list[Chart]] | None:
    """None for a result of one date."""
    scenes = handout.scenes
    if scenes["moment"].nunique() < 2:
        return None
    is_by_year = not handout.target.moves and scenes["moment"].nunique() > _MOST_DATES
    dates = scenes["date"].str.replace(r"-.*", "", regex=True) if is_by_year else scenes["date"]
    date_of_moment = dates.groupby(scenes["moment"]).first()
    present = derived.presence[derived.presence["counts"]]
    found = present.groupby(present["acquisition"].map(date_of_moment))["find"].nunique()

    order, rows_of = date_of_moment.drop_duplicates().tolist(), dates.groupby(dates).indices
    km2 = np.array([handout.seen_km2(rows_of[date]) or 0 for date in order])
    is_seen = [scenes["geometry"].iloc[rows_of[date]].notna().any() for date in order]
    counts = [
        int(found.get(date, 0)) if seen or date in found else None for date, seen in zip(order, is_seen, strict=True)
    ]
    columns = [
        Column("year" if is_by_year else "date", order, False),
        Column("count", ["" if count is None else str(count) for count in counts], True),
        Column("km² seen", [wording.area(each).replace(",", "") for each in km2], True),
        Column("scenes", [str(len(rows_of[date])) for date in order], True),
    ]
    charts = [
        Chart("All the ground that was seen", list(map(Bar, order, counts, (km2 < SEEN_SHARE * km2.max()).tolist())))
    ]
    notes = [
        "Each column counts what the imagery of that date shows. A pale one is of less ground, and a dash of none."
    ]
    if zones and not is_by_year:
        by_zone, hidden = _by_zone(zones, derived, date_of_moment)
        charts += by_zone
        notes += [f"The {len(by_zone)} zones with the highest counts have a chart of their own."] * bool(hidden)
    return Table("dates", "Counts over time", columns, notes=notes), charts


def _by_zone(zones: Listing, derived: Derived, date_of_moment: pandas.Series) -> tuple[list[Chart], int]:
    """Also how many zones have no chart."""
    moments = derived.result.acquisitions.at(zones.layer["acquired"])
    moments[zones.layer["acquired"].isna().to_numpy()] = 0
    rows = zones.layer[["count", "covered"]].assign(
        name=zones.table.columns[0].texts, shape=zones.layer.geometry.to_wkb(), moment=moments
    )
    groups = rows.dropna(subset="count").groupby(["name", "shape"], sort=False)
    if groups.ngroups < 2:
        return [], 0
    charts = []
    for key in groups["count"].max().sort_values(ascending=False, kind="stable").index[:_MOST_ZONES]:
        own = {row.moment: row for row in groups.get_group(key).rename(columns={"count": "number"}).itertuples()}
        bars = [
            Bar(date, int(own[moment].number), own[moment].covered < SEEN_SHARE)
            if moment in own
            else Bar(date, None, False)
            for moment, date in date_of_moment.items()
            if moment in own or len(date_of_moment) <= _MOST_DATES
        ]
        charts.append(Chart(key[0], bars))
    return charts, groups.ngroups - len(charts)
