"""An aircraft's size class, and which of a layer's columns hold our poses and which are the user's of the same name."""

from collections.abc import Sequence

import numpy as np
import pandas

from geodetect.results.schema import CLASS_COUNT_FIELDS, MEASURED_FIELDS, PLACE_FIELDS, SIZE_CLASSES, TEXT, column

_SPANS_BETWEEN_CLASSES_M = (15, 24, 36, 52, 65)  # ICAO's aerodrome reference code. A span on a limit is of the larger
SHAPEFILE_NAME_LENGTH = 10


def size_classes(spans_m: pandas.Series) -> pandas.Series:
    letters = np.array(SIZE_CLASSES, object)[np.searchsorted(_SPANS_BETWEEN_CLASSES_M, spans_m, "right")]
    return column(np.where(spans_m > 0, letters, None), TEXT).set_axis(spans_m.index)


def own_pose_columns(columns: Sequence[str]) -> dict[str, str]:
    """By field, for a layer that has no ledger. Ours come together, and stand before `model`."""
    first = list(columns)[: list(columns).index("model")] if "model" in columns else []
    found = {
        field: name
        for field in MEASURED_FIELDS
        for whole in (field, f"gd_{field}")
        for name in (whole, whole[:SHAPEFILE_NAME_LENGTH])
        if name in first
    }
    return found if {"span_m", "size_class"} <= found.keys() else {}


def possibly_the_users(columns: Sequence[str]) -> set[str]:
    """Of the names of our fields that not every result has: those that such a layer does not show to be ours."""
    own = own_pose_columns(columns)
    names = {*PLACE_FIELDS, *(field for field in MEASURED_FIELDS if own.get(field) != field)}
    return names if set(CLASS_COUNT_FIELDS) <= set(columns) else names | set(CLASS_COUNT_FIELDS)
