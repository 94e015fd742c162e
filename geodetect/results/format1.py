"""Works out what a result of format 1 did not record. Files that hold one layer record no more than it did."""

from dataclasses import replace

import numpy as np
import pandas
from pyproj import CRS

from geodetect.models.card import names_a_vehicle
from geodetect.results.measures import measures
from geodetect.results.result import SceneFacts, Target, geometries
from geodetect.results.schema import SIZE_FIELDS, VIEW_FIELDS

# SHA-256 of its styles for `register`, `detections` and `candidates`. The first hides the statuses that it lacked.
STYLE_DIGESTS = frozenset(
    {
        "dbbff20b486cfe6cd0aadb715ef82f75a16c7cdf33bea2e889db813c5393f742",
        "120ff96fdb3e112066026366dd3638a5ed2da52cdc352b3e894857e5b52545e8",
        "6f587c0ccf041d146ce5bedde88d9f9abd7617764210e6362e2e2537b03b9ac1",
    }
)
_SHIFT_DEG, _SIZE_M, _SIZE_SHARE = 3e-6, 0.3, 0.01  # well above rounding, and below any edit by hand


def target_of(finds: pandas.DataFrame, scenes: pandas.DataFrame, part_labels: tuple[str, ...]) -> Target:
    """A bundled model is named for its target. Another's is the label that the user is least likely to have changed."""
    names = {str(model).partition("@")[0] for model in scenes["model"]}
    found = finds[finds["score"].notna()]
    unreviewed = found["label"][found["verdict"].isna()]
    labels = tuple((unreviewed if unreviewed.notna().any() else found["label"]).value_counts().index[:1])
    has_poses = "span_m" in finds and bool(finds["span_m"].notna().any())
    from geodetect.models.loading import TARGETS, bundled_path, read_card  # slow to import, and seldom needed

    if bundled := sorted(names.intersection(TARGETS)):
        return replace(Target.of(read_card(bundled_path(bundled[0]))), part_labels=part_labels, measures=has_poses)
    gsd_m = float(np.fmax.reduce(scenes["gsd_m"].to_numpy(float), initial=1.0))
    return Target(labels, part_labels, any(map(names_a_vehicle, labels)), gsd_m, threshold=0.5, measures=has_poses)


def with_edits_found(finds: pandas.DataFrame, target: Target, crs: CRS | None) -> tuple[pandas.DataFrame, list[float]]:
    """A box that no longer fits its stated size and centre was moved. Also returns the scale of the sizes."""
    stated, measured = finds[list(SIZE_FIELDS)].to_numpy(float), measures(geometries(finds), crs, np.ones(2))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = stated[:, :2] / measured[:, :2]
    ratios = ratios[np.isfinite(ratios).all(axis=1)]
    scale = np.median(ratios, axis=0) if len(ratios) >= (3 if crs else 1) else np.ones(2)  # as --gsd made it
    is_resized = np.abs(measured[:, :2] * scale - stated[:, :2]) > _SIZE_M + _SIZE_SHARE * stated[:, :2]
    is_shifted = np.abs((measured[:, 2:] - stated[:, 2:] + 180) % 360 - 180) > _SHIFT_DEG
    is_drawn = finds["score"].isna()
    is_moved = is_drawn | (is_resized | is_shifted).any(axis=1)
    is_relabelled = finds["label"].notna() & ~finds["label"].isin(target.labels)
    finds = finds.assign(
        is_moved=finds["is_moved"] | is_moved,
        is_relabelled=is_relabelled,
        is_touched=finds["is_touched"] | is_moved | is_relabelled,
        found_label=None,
    )
    return finds, scale.round(6).tolist()


def sightings_of(finds: pandas.DataFrame, listed: pandas.DataFrame | None) -> pandas.DataFrame:
    """An inventory lists them. In a scan, each find is its own."""
    found = finds[finds["score"].notna() & finds["id"].notna()].drop_duplicates("id")
    if listed is None:
        return found.rename(columns={"id": "detection_id"})[["detection_id", *VIEW_FIELDS, "is_detection"]]
    return listed.assign(is_detection=listed["detection_id"].isin(found["id"][found["is_detection"]]))


def facts_of(scenes: pandas.DataFrame, scale: list[float]) -> list[SceneFacts]:
    times = (None if pandas.isna(moment) else moment.isoformat() for moment in scenes["acquired"])
    return [SceneFacts(name, acquired, scale=scale) for name, acquired in zip(scenes["scene"], times, strict=True)]
