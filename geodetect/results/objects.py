"""Objects to score or to train on: one of our results as its verdicts stand, or any other layer."""

import os
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import pandas

from geodetect.inputs.objects import Objects, field, name_of, read_objects
from geodetect.results import geopackage
from geodetect.results.derived import Derived
from geodetect.results.reading import is_result, read_result
from geodetect.results.verdicts import DRAWN, read_verdicts


@dataclass(frozen=True)
class PlainLayer:
    features: geopandas.GeoDataFrame
    verdicts: np.ndarray  # a feature with no score, or in a layer with no `review`, counts as drawn
    coverage: geopandas.GeoDataFrame | None  # where another program has put `detections` and `coverage` together


def read_result_or_layer(given: Objects, option: str) -> Derived | PlainLayer:
    coverage = None
    if isinstance(given, str | os.PathLike):
        if is_result(path := Path(given).expanduser()):
            return read_result(path)
        if _has_layer(path, "detections"):
            given = f"{path}|layername=detections"
            coverage = read_objects(f"{path}|layername=coverage", option) if _has_layer(path, "coverage") else None
    features = read_objects(given, option)
    return PlainLayer(features, _verdicts_in(features, name_of(given, option)), coverage)


def _has_layer(path: Path, name: str) -> bool:
    if not geopackage.is_geopackage(path):
        return False
    with closing(geopackage.connect(path)) as database:
        return geopackage.table_of(database, name) is not None


def _verdicts_in(layer: pandas.DataFrame, place: str) -> np.ndarray:
    reviews, scores = field(layer, "review"), field(layer, "score")
    if reviews is None:
        return np.full(len(layer), DRAWN, object)
    verdicts = read_verdicts(reviews.tolist(), place, is_lenient=scores is None)
    verdicts[pandas.isna(verdicts) & (True if scores is None else scores.isna().to_numpy())] = DRAWN
    return verdicts
