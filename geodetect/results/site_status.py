"""Matches a register of known sites with what was found, and with what was looked at, date by date."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas

from geodetect.geometry import boxes
from geodetect.geometry.coverage import Coverage
from geodetect.geometry.lonlat_boxes import grown, neighbours, sizes_m
from geodetect.geometry.matching import greedy_match
from geodetect.results.absence import SEEN_SHARE, doubts_about_absence, lowest_at
from geodetect.results.acquisitions import NONE, SAME_MOMENT, as_text
from geodetect.results.place_names import plant_numbers
from geodetect.results.result import Result
from geodetect.results.schema import CONFIRMED_NONE, DATETIME, column

DETECTED, UNCERTAIN, GONE, NOT_DETECTED = "detected", "uncertain", "gone", "not detected"
NOT_COVERED, NO_COORDINATES = "not covered", "no coordinates"
STATUSES = (DETECTED, UNCERTAIN, GONE, NOT_DETECTED, NOT_COVERED, NO_COORDINATES)

REACH_PX = 500  # at the model's resolution: 1 km for plants, whose points in real registers lie hundreds of metres off
# The rest are shares of that reach, or of a shorter one that the user gives.
_CLEARLY_NEARER = 0.1
_CLOSE, _CLOSE_SEEN = 0.2, 0.7  # so much of the ground this close to a site must have been seen
_WIDE, _CLOUD_SIDE = 0.5, 0.1  # and within this distance, no more may be hidden than a square of this side
_LEFT_OVER = 0.25  # how much farther a site goes for a find that no other site has


def reach_of(result: Result) -> float:
    """How far a find may lie from its site, in metres."""
    return result.match_distance_m or REACH_PX * result.target.gsd_m


@dataclass(frozen=True, eq=False)
class SiteMatcher:
    """Its tables name a `site`, a `find` and an `acquisition` by their row numbers."""

    result: Result
    presence: pandas.DataFrame
    finds_deg: np.ndarray
    sites_deg: np.ndarray
    names: np.ndarray

    @property
    def reach_m(self) -> float:
        return reach_of(self.result)

    @property
    def _scale_m(self) -> float:
        return min(self.reach_m, REACH_PX * self.result.target.gsd_m)

    @cached_property
    def _by_acquisition(self) -> Coverage:
        return self._dissolved(self.result.coverage)

    def _dissolved(self, coverage: Coverage) -> Coverage:
        return coverage.dissolved(self.result.acquisitions.of_scenes, len(self.result.acquisitions))

    @cached_property
    def clear_looks(self) -> pandas.DataFrame:
        """The acquisitions that show each site clearly, and the ground round it, since a point may lie beside it."""
        coverage, hulls = self._by_acquisition, self.result.coverage.without_holes()
        sites, acquisitions = coverage.touching(self._points_deg)
        is_clear = self._is_clear(sites, acquisitions, coverage, self._dissolved(hulls))
        looks = pandas.DataFrame({"site": sites, "acquisition": acquisitions})

        # Where tiles of different dates meet, they may show a site between them. It takes the latest of those dates.
        shared = looks[~looks["site"].isin(sites[is_clear])].groupby("site", as_index=False).max()
        if len(shared) and len(self.result.acquisitions) > 1:
            all_dates = (each.dissolved(np.zeros(len(self.result.scenes)), 1) for each in (self.result.coverage, hulls))
            is_shown = self._is_clear(shared["site"].to_numpy(), np.zeros(len(shared), int), *all_dates)
            return pandas.concat([looks[is_clear], shared[is_shown]])
        return looks[is_clear]

    @cached_property
    def _points_deg(self) -> np.ndarray:
        return grown(np.tile(boxes.centres(self.sites_deg), 2), 1)

    def _is_clear(self, sites: np.ndarray, rows: np.ndarray, coverage: Coverage, hulls: Coverage) -> np.ndarray:
        close, wide = (grown(self.sites_deg[sites], share * self._scale_m) for share in (_CLOSE, _WIDE))
        hidden_m2 = (hulls.shares_in(wide, rows) - coverage.shares_in(wide, rows)) * sizes_m(wide).prod(axis=1)
        return (coverage.shares_in(close, rows) >= _CLOSE_SEEN) & (hidden_m2 < (_CLOUD_SIDE * self._scale_m) ** 2)

    @cached_property
    def nearby(self) -> pandas.DataFrame:
        """Each site that imagery shows, with every row of `presence` within its reach, nearest first.

        `is_own` is false where the find is clearly nearer to another plant, whether or not that one is shown.
        """
        pairs = neighbours(self.sites_deg, self.finds_deg, self.reach_m)
        near = pandas.DataFrame({"site": pairs.first, "find": pairs.second, "gap_m": pairs.gap_m})
        near["order_m"] = pairs.gap_m + pairs.centres_apart_m / 1000  # inside two boxes, the nearer centre decides
        near["plant"] = plant_numbers(self.names)[pairs.first]
        near = near.sort_values("order_m", kind="stable")
        nearest = near.groupby("find")[["site", "gap_m"]].transform("first")
        plant_gap_m = near.groupby(["find", "plant"])["gap_m"].transform("min")
        near["is_own"] = plant_gap_m <= nearest["gap_m"] + _CLEARLY_NEARER * self._scale_m
        near["nearest_site"] = nearest["site"]

        near = near.merge(self.presence, on="find")
        # Cloud or the edge of the imagery near a site leaves no doubt about a find that is there.
        in_view = np.union1d(self.clear_looks["site"], self.result.coverage.touching(self._points_deg)[0])
        found_in_view = near["is_own"] & near["counts"] & (near["site"].isin(in_view) | (near["gap_m"] == 0))
        return near[near["site"].isin(self.clear_looks["site"]) | near["site"].isin(near["site"][found_in_view])]

    @cached_property
    def matches(self) -> pandas.DataFrame:
        """The rows of `nearby` that are a site's finds: an airfield's aircraft, or one plant a date."""
        own = self.nearby[self.nearby["is_own"] & self.nearby["counts"]]
        if self.result.target.moves:
            return own
        # Sites may share their nearest find, but not if another, nearly as near, is left over.
        nearest_m = own.groupby(["site", "acquisition"])["gap_m"].transform("min")
        fair = own[own["gap_m"] <= np.minimum(2 * nearest_m, nearest_m + _LEFT_OVER * self.reach_m)]
        sites, finds = (fair.groupby([name, "acquisition"]).ngroup().to_numpy() for name in ("site", "find"))
        unshared = fair.iloc[greedy_match(sites, finds, np.arange(len(fair)))]
        return pandas.concat([unshared, fair]).drop_duplicates(["site", "acquisition"])

    def sites_of_finds(self) -> pandas.Series:
        """By find: the name of the site that it matches, or for a near miss would match."""
        near_misses = self.nearby[self.nearby["is_own"] & ~self.nearby["counts"]]
        counted = self.presence["find"][self.presence["counts"]]
        rows = pandas.concat([self.matches, near_misses[~near_misses["find"].isin(counted)]])
        rows = rows.sort_values("order_m", kind="stable").drop_duplicates("find")
        return pandas.Series(self.names[rows["site"]], rows["find"].to_numpy(), object)

    def fields(self) -> pandas.DataFrame:
        """Our fields of the `register` layer."""
        sites, matches = pandas.RangeIndex(len(self.sites_deg)), self.matches
        seen = matches.groupby("site")["acquisition"]
        last_finds = matches[matches["acquisition"] == seen.transform("max")]
        first_seen, last_seen = (each.reindex(sites, fill_value=NONE).to_numpy() for each in (seen.min(), seen.max()))
        last_looked = np.maximum(last_seen, self._last_looks(last_finds).reindex(sites, fill_value=NONE).to_numpy())

        table = pandas.DataFrame(
            {"gd_status": NOT_COVERED, "gd_reason": "no clear imagery shows it"}, sites, dtype=object
        )
        table.loc[np.isnan(self.sites_deg[:, 0])] = [NO_COORDINATES, "the register gives no place"]
        table.loc[last_looked != NONE] = [NOT_DETECTED, f"nothing was found within {self.reach_m:,.0f} m"]
        is_found = last_finds["acquisition"].to_numpy() == last_looked[last_finds["site"]]
        found, lost = last_finds[is_found].sort_values("order_m").drop_duplicates("site"), last_finds[~is_found]
        # Each overrules those before it.
        for verdicts in (
            self._absences(lost, last_looked),
            self._doubts(last_looked),
            self._confirmed_absences(first_seen, last_looked),
            self._detections(found),
        ):
            for site, status, reason in verdicts:
                table.loc[site] = [status, reason]

        found, times_of = found.set_index("site"), self.result.acquisitions.times_of
        return table.assign(
            gd_detection_id=pandas.Series(self._ids[found["find"]], found.index, "Int64"),
            gd_distance_m=found["gap_m"].round(1),
            gd_first_seen=times_of(first_seen),
            gd_last_seen=times_of(last_seen),
            gd_last_looked=times_of(last_looked),
        )

    @cached_property
    def _ids(self) -> np.ndarray:
        return self.result.finds["id"].to_numpy(np.int64)

    def _shows(self, rows: pandas.DataFrame, acquisitions: np.ndarray) -> np.ndarray:
        return self._by_acquisition.shares_in(self.finds_deg[rows["find"]], acquisitions) >= SEEN_SHARE

    def _last_looks(self, last_finds: pandas.DataFrame) -> pandas.Series:
        """By site. Imagery that does not show where the site's finds last stood is no clear imagery of it."""
        later = self.clear_looks.merge(last_finds[["site", "find", "acquisition"]], on="site", suffixes=("", "_seen"))
        later = later[later["acquisition"] > later["acquisition_seen"]]
        blind = later[~self._shows(later, later["acquisition"].to_numpy())]
        looks = self.clear_looks.set_index(["site", "acquisition"]).index
        looks = looks.difference(blind.set_index(["site", "acquisition"]).index).to_frame(index=False)
        return looks.groupby("site")["acquisition"].max()

    def _detections(self, found: pandas.DataFrame) -> list[tuple[int, str, str]]:
        return [
            (
                row.site,
                DETECTED,
                f"find {self._ids[row.find]} lies {row.gap_m:,.0f} m away"
                if row.gap_m >= 0.5
                else f"find {self._ids[row.find]} lies on it",
            )
            for row in found.itertuples()
        ]

    def _confirmed_absences(self, first_seen: np.ndarray, last_looked: np.ndarray) -> list[tuple[int, str, str]]:
        """The user's word that a site has nothing ends any doubt, until newer imagery shows the site."""
        if self.result.sites is None or CONFIRMED_NONE not in self.result.sites:
            return []
        said = self.result.sites[CONFIRMED_NONE].reset_index(drop=True)
        looked = pandas.Series(self.result.acquisitions.times_of(last_looked))
        is_current = (column(said, DATETIME) >= looked - SAME_MOMENT) | (looked.isna() & (said == as_text(pandas.NaT)))
        return [
            (site, NOT_DETECTED if first_seen[site] == NONE else GONE, "a review confirmed that there is none")
            for site in np.flatnonzero(is_current & (last_looked != NONE)).tolist()
        ]

    def _doubts(self, last_looked: np.ndarray) -> list[tuple[int, str, str]]:
        """Near misses and other sites' finds that the latest look shows, or does not rule out."""
        near = self.nearby[~(self.nearby["is_own"] & self.nearby["counts"])]
        looked = last_looked[near["site"]]
        near = near[(near["acquisition"].to_numpy() >= looked) | ~self._shows(near, looked)]
        doubts = []
        for row in near.drop_duplicates("site").itertuples():
            which = f"{self._ids[row.find]}, {row.gap_m:,.0f} m away"
            reason = (
                f"find {which}, is nearer to {self.names[row.nearest_site]}"
                if row.counts
                else f"only near miss {which}"
            )
            doubts.append((row.site, UNCERTAIN, reason))
        return doubts

    def _absences(self, lost: pandas.DataFrame, last_looked: np.ndarray) -> list[tuple[int, str, str]]:
        """A site is gone if any of its last finds surely is."""
        result, boxes_deg = self.result, self.finds_deg[lost["find"]]
        then, now = lost["acquisition"].to_numpy(), last_looked[lost["site"]]
        then_gsd_m, now_gsd_m = (lowest_at(result, boxes_deg, "gsd_m", acquisitions) for acquisitions in (then, now))
        doubts = doubts_about_absence(lost, boxes_deg, result.target.threshold, then_gsd_m, now_gsd_m, "later")
        doubts[pandas.isna(result.acquisitions.times_of(then))] = "that imagery has no date, so it may be the later"
        lost = lost.assign(doubt=doubts, is_doubted=pandas.notna(doubts)).sort_values("is_doubted", kind="stable")
        absences = []
        for row in lost.drop_duplicates("site").itertuples():
            before, after = (
                as_text(result.acquisitions.times[each]) for each in (row.acquisition, last_looked[row.site])
            )
            history = f"find {self._ids[row.find]} of {before} is not there on {after}"
            absences.append(
                (row.site, UNCERTAIN, f"{history}, but {row.doubt}") if row.is_doubted else (row.site, GONE, history)
            )
        return absences
