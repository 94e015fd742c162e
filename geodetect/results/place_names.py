"""What a zone or a site is called, and whether two sites are units of one plant."""

import re

import numpy as np
import pandas

from geodetect.inputs.areas import Areas
from geodetect.inputs.spreadsheet import words_of

_NAME_WORDS = {"name", "title", "nom", "nombre", "nome", "naam", "名称"}
_UNIT = re.compile(r"\b(units?|blocks?|phase|stage|no)\b( [a-z]\b)?|\b(\d{1,2}|[ivx]{1,4})\b")
_NO_NAME = {"plant", "site", "station", "zone"}


def names_of(table: pandas.DataFrame) -> np.ndarray:
    """From the field that is headed as a name, else the first that holds distinct texts, else the row's number."""
    fields = [name for name in table.columns if name != "geometry"]
    headed = sorted(
        (name for name in fields if _NAME_WORDS.intersection(words_of(str(name)))), key=lambda name: len(str(name))
    )
    distinct = (name for name in fields if _are_distinct_texts(table[name]))
    chosen = headed[0] if headed else next(distinct, None)
    values = [None] * len(table) if chosen is None else table[chosen].tolist()
    return np.array([str(row) if pandas.isna(value) else str(value) for row, value in enumerate(values, 1)], object)


def zone_names(zones: Areas) -> np.ndarray:
    return names_of(pandas.DataFrame(zones.table).drop(columns=zones.table.geometry.name))


def _are_distinct_texts(values: pandas.Series) -> bool:
    filled = values.dropna()
    return len(filled) > 0 and all(isinstance(value, str) for value in filled) and filled.is_unique


def plant_numbers(names: np.ndarray) -> np.ndarray:
    """Equal for names that differ only in a unit's number, as `Drax 1` and `Drax unit II` do."""
    stems = []
    for row, name in enumerate(names):
        words = " ".join(words_of(name))
        stem = " ".join(_UNIT.sub("", words).split())
        says_nothing = stem in _NO_NAME or not re.search(r"[^\d ]", words) or (not stem and "unit" not in words)
        stems.append(f"#{row}" if says_nothing else stem)
    return pandas.factorize(np.array(stems, object))[0]
