"""What appeared and what is gone between two results, as layers."""

from pathlib import Path

import numpy as np
import pandas
from pyproj import CRS

from geodetect.analysis.comparing import CHANGES, Side, compare
from geodetect.errors import VectorError
from geodetect.geometry.geodesy import WGS84, reprojected
from geodetect.models.card import title_of
from geodetect.results.derived import coverage_table
from geodetect.results.reading import read_result
from geodetect.results.result import Comparison, Result, geometries
from geodetect.results.schema import COMPARED_FIELDS, SIZE_FIELDS
from geodetect.results.store import are_for_one_target
from geodetect.scanning.progress import Progress


def comparison_of(before: Path, after: Path, progress: Progress) -> Comparison:
    periods = {"before": read_result(before), "after": read_result(after)}
    first, second = periods["before"].result, periods["after"].result
    _check_comparable(first, second, before, after, progress)
    crs = first.crs if first.crs == second.crs else WGS84
    sides = {when: Side.of(derived) for when, derived in periods.items()}
    coverage = pandas.concat([_coverage(each.result, when, crs) for when, each in periods.items()], ignore_index=True)
    facts = {when: each.result.scene_facts[: len(each.result.scenes)] for when, each in periods.items()}
    return Comparison(second.target, crs, _changes(sides, crs), coverage, facts)


def _check_comparable(first: Result, second: Result, before: Path, after: Path, progress: Progress) -> None:
    for result, path in ((first, before), (second, after)):
        if result.crs is None:
            raise VectorError(f"{path} has no CRS, so it cannot be compared. Scan again with --crs.")
    if not are_for_one_target(first.target, second.target):
        raise VectorError(
            f"{before} lists {title_of(first.target.labels)} and {after} lists {title_of(second.target.labels)}. "
            "Give two results for one target."
        )
    if len({*first.scenes["model"].dropna(), *second.scenes["model"].dropna()}) > 1:
        progress.message("The results come from different models, which may differ where the ground does not.")
    if first.scenes["acquired"].min() > second.scenes["acquired"].max():
        progress.message(f"The imagery of {before} is the later one, so `gone` means that an object is new.")


def _changes(sides: dict[str, Side], crs: CRS | None) -> pandas.DataFrame:
    table = compare(sides["before"], sides["after"])
    table = table.sort_values("change", key=lambda change: change.map(CHANGES.index), kind="stable", ignore_index=True)
    finds = {}
    for when, side in sides.items():
        placed = side.finds[["label", *SIZE_FIELDS, *COMPARED_FIELDS]]
        placed = placed.assign(geometry=reprojected(geometries(side.finds), side.result.crs, crs))
        finds[when] = placed.reindex(table[when]).reset_index(drop=True)
    latest = finds["after"].where(table["after"] >= 0, finds["before"], axis="index")
    return pandas.DataFrame(
        {
            "id": np.arange(1, len(table) + 1),
            "label": latest["label"],
            "change": table["change"],
            "reason": table["reason"],
            **{field: latest[field].astype(float) for field in SIZE_FIELDS},
            **{f"{field}_{when}": finds[when][field] for field in COMPARED_FIELDS for when in sides},
            "geometry": geometries(latest),
        }
    )


def _coverage(result: Result, when: str, crs: CRS | None) -> pandas.DataFrame:
    shapes = geometries(result.scenes) if result.crs == crs else result.coverage.polygons_deg
    table = coverage_table(result)
    return table.assign(period=when, geometry=shapes[table.index])
