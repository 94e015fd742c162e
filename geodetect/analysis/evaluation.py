"""Scores a layer of detections against a layer of true objects."""

from typing import Any

import geopandas
import numpy as np
import pandas
import shapely
from pyproj import CRS

from geodetect import metrics
from geodetect.errors import VectorError
from geodetect.geometry import boxes
from geodetect.geometry.geodesy import project, unwrapped
from geodetect.geometry.spatial_index import overlapping
from geodetect.inputs.objects import Objects, field, label_names, name_of
from geodetect.results.derived import Derived
from geodetect.results.objects import read_result_or_layer
from geodetect.results.schema import as_layer
from geodetect.results.verdicts import REJECTED

_AVERAGED_OVER_LABELS = ("ap50", "ap75", "map")  # as COCO does; the other measures pool all labels


def evaluate_layers(found_objects: Objects, true_objects: Objects, truth_is_bare: bool) -> dict[str, Any]:
    """As `geodetect.evaluate`. Bare geometries take the detections' CRS."""
    (found, coverage, classes), (true, *_) = _read(found_objects, "detections"), _read(true_objects, "truth")
    detections, truth = name_of(found_objects, "detections"), name_of(true_objects, "truth")
    if truth_is_bare:
        true = true.set_crs(found.crs)
    if (found.crs is None) != (true.crs is None):
        raise VectorError(
            f"{truth if found.crs else detections} has no CRS, but the other has. Assign one in your GIS."
        )
    frame = _Frame(found.crs, found if len(found) else true)
    found_boxes, true_boxes = frame.boxes(found), frame.boxes(true)
    covered = np.ones(len(true), bool)
    if coverage is not None:
        covered = shapely.intersects_xy(shapely.union_all(frame.shapes(coverage)), *boxes.centres(true_boxes).T)
        if len(true) and not covered.any():
            raise VectorError(f"No object of {truth} lies on the ground that was scanned. Check its CRS and area.")
    scores, ignored = _numbers(found, "score", 1.0, detections), _numbers(true, "iscrowd", 0.0, truth) != 0
    found_labels, true_labels = _labels(found, true, classes)
    by_label = {}
    missed = classes & set(true_labels)  # a class of the model's that it never found must not raise its score
    for label in sorted({*found_labels, *missed} or set(true_labels)) or ["object"]:
        finds, own = found_labels == label, true_labels == label
        by_label[label] = _overlaps(
            found_boxes[finds], scores[finds], true_boxes[own & covered & ~ignored], true_boxes[own & ignored]
        )
    summaries = {label: metrics.summary(overlaps) for label, overlaps in by_label.items()}
    overall = dict(next(iter(summaries.values())))
    if len(by_label) > 1:
        overall = metrics.summary(metrics.Overlaps.joined(list(by_label.values())))
        for name in _AVERAGED_OVER_LABELS:
            overall[name] = metrics.mean_or_none([ap for one in summaries.values() if (ap := one[name]) is not None])
    return {
        **overall,
        "not_covered": int((~covered).sum()),
        "unscored_labels": sorted(set(true_labels) - set(by_label)),
        "by_label": summaries,
    }


class _Frame:
    """One CRS for both sides, with no jump at the antimeridian near the features."""

    def __init__(self, crs: CRS | None, near: geopandas.GeoDataFrame) -> None:
        self._crs = crs
        first = shapely.get_coordinates(near.geometry.to_numpy()[:1])[:1]
        self._near_x = float(project(first, near.crs, crs)[0, 0]) if crs and len(first) else 0.0

    def shapes(self, table: geopandas.GeoDataFrame) -> np.ndarray:
        shapes, crs = table.geometry.to_numpy(), self._crs
        if crs is None:
            return shapes
        return shapely.transform(shapes, lambda xy: unwrapped(project(xy, table.crs, crs), self._near_x, crs))

    def boxes(self, table: geopandas.GeoDataFrame) -> np.ndarray:
        return shapely.bounds(self.shapes(table))


def _read(given: Objects, option: str) -> tuple[geopandas.GeoDataFrame, geopandas.GeoDataFrame | None, set[str]]:
    """The features that count. Of one of our results, also the scanned ground, and a model's classes if several."""
    read = read_result_or_layer(given, option)
    if isinstance(read, Derived):
        finds, crs = read.counted[["label", "score", "geometry"]], read.result.crs
        classes = set(label_names(pandas.DataFrame({"label": read.result.target.labels})))
        return as_layer(finds, crs), as_layer(read.tables["coverage"], crs), classes if len(classes) > 1 else set()
    return read.features[read.verdicts != REJECTED], read.coverage, set()


def _numbers(table: geopandas.GeoDataFrame, name: str, default: float, origin: str) -> np.ndarray:
    values = field(table, name)
    try:
        return (
            np.full(len(table), default)
            if values is None
            else pandas.to_numeric(values).fillna(default).to_numpy(float)
        )
    except ValueError as error:
        raise VectorError(f"The {name} field of {origin} is not numeric ({error}). Correct it.") from error


def _labels(
    found: geopandas.GeoDataFrame, true: geopandas.GeoDataFrame, classes: set[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Each side's labels. Features without one take the only label that the other features have."""
    sides = label_names(found), label_names(true)
    found_names, true_names = (set(side) - {""} for side in sides)
    if found_names and true_names and not (found_names | classes) & true_names:
        raise VectorError(
            f"The detections are labelled {', '.join(sorted(found_names))}, but the truth "
            f"{', '.join(sorted(true_names)[:5])}. Make the label fields agree, or remove the truth's."
        )
    names = found_names or true_names
    if len(names) > 1 and any("" in side for side in sides):
        raise VectorError(
            f"Some features have no label, and could be any of {', '.join(sorted(names)[:5])}. Fill in the label field."
        )
    only = next(iter(names), "object")
    return np.where(sides[0] == "", only, sides[0]), np.where(sides[1] == "", only, sides[1])


def _overlaps(found: np.ndarray, scores: np.ndarray, true: np.ndarray, ignored: np.ndarray) -> metrics.Overlaps:
    pairs, (finds, regions) = overlapping(found, true), overlapping(found, ignored)
    ignored_share = np.zeros(len(found))
    np.maximum.at(ignored_share, finds, boxes.share_inside(found[finds], ignored[regions]))
    return metrics.Overlaps(scores, len(true), pairs, boxes.iou(found[pairs[0]], true[pairs[1]]), ignored_share)
