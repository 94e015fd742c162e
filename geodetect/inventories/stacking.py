"""The records of many scenes as three tables, each with geometry both in the result's CRS and in degrees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas
import shapely
from pyproj import CRS

from geodetect.geometry.geodesy import WGS84, parsed_crs, to_wgs84
from geodetect.geometry.lonlat_boxes import in_degrees
from geodetect.results.acquisitions import acquisition_numbers
from geodetect.results.schema import (
    BOOLEAN,
    DATETIME,
    FINDS,
    INTEGER,
    PARTS,
    POSE_FIELDS,
    REAL,
    SCENE_FIELDS,
    TEXT,
    column,
)
from geodetect.scanning.records import Record

_RECORDED_OF_A_FIND = {name: FINDS.fields[name] for name in ("id", "label", "score", "clipped", "model")} | POSE_FIELDS
_RECORDED_OF_A_SCENE = {name: kind for name, kind in SCENE_FIELDS.items() if name not in ("scene", "acquired")}
_NUMPY_TYPES = {INTEGER: np.int64, REAL: float, BOOLEAN: bool, TEXT: object}


@dataclass(frozen=True)
class Stack:
    """Each table has `scene`, `acquired`, `scene_row` (an index into `scenes`), `geometry` and `geometry_deg`."""

    scenes: pandas.DataFrame  # the fields of `coverage`, the number of the `acquisition`, and `is_seam`
    finds: pandas.DataFrame  # detections and candidates, told apart by `is_detection`
    parts: pandas.DataFrame  # `owner` is an index into `finds`
    crs: CRS | None  # of the result, and of `geometry`

    @classmethod
    def of(cls, records: Sequence[Record]) -> Self:
        seen = sorted((record for record in records if "coverage" in record.layers), key=lambda record: record.scene)
        first, *others = (_crs_of(text) for text in sorted({record.crs for record in seen or records}))
        is_shared = all(other == first for other in others)
        times = column([record.acquired for record in seen], DATETIME)

        scenes = _table(seen, times, ["coverage"], _RECORDED_OF_A_SCENE, to_wgs84, is_shared)
        scenes["acquisition"] = acquisition_numbers(scenes["acquired"])
        scenes["is_seam"] = np.array([bool(record.members) for record in seen], bool)
        finds = _table(seen, times, list(FINDS.tables), _RECORDED_OF_A_FIND, in_degrees, is_shared)
        finds["is_detection"] = finds["layer"] == "detections"
        parts = _table(seen, times, ["parts"], PARTS.fields, in_degrees, is_shared)
        row_of = {key: row for row, key in enumerate(_keys(finds, "id"))} if len(parts) else {}
        parts["owner"] = np.array([row_of[key] for key in _keys(parts, "detection_id")], int)
        return cls(scenes, finds, parts, first if is_shared else WGS84)


def _keys(table: pandas.DataFrame, number: str) -> list[tuple[int, int]]:
    return list(zip(table["scene_row"].tolist(), table[number].tolist(), strict=True))


def _crs_of(text: str) -> CRS | None:
    return parsed_crs(text) if text else None


def _table(
    records: Sequence[Record],
    times: pandas.Series,
    layers: list[str],
    fields: dict[str, str],
    to_degrees: Callable[[np.ndarray, CRS | None], np.ndarray],
    keeps_crs: bool,
) -> pandas.DataFrame:
    pieces = [
        (row, name, record.layers[name])
        for row, record in enumerate(records)
        for name in layers
        if name in record.layers
    ]
    lengths = [len(columns["geometry"]) for _, _, columns in pieces]
    rows = np.repeat(np.array([row for row, _, _ in pieces], int), lengths)

    def joined(field: str, kind: str) -> pandas.Series:
        """A record of an earlier format lacks the later fields."""
        values = [
            value for (*_, columns), n in zip(pieces, lengths, strict=True) for value in columns.get(field, [None] * n)
        ]
        return pandas.Series(np.array(values, _NUMPY_TYPES[kind]), dtype=_NUMPY_TYPES[kind])

    def of_scenes(field: str) -> np.ndarray:
        return np.array([getattr(record, field) for record in records], object)[rows]

    geometries, systems = shapely.from_wkb(joined("geometry", TEXT).to_numpy()), of_scenes("crs")
    degrees = geometries.copy()
    for text in set(systems):
        degrees[systems == text] = to_degrees(geometries[systems == text], _crs_of(text))
    return pandas.DataFrame(
        {field: joined(field, kind) for field, kind in fields.items()}
        | {
            "scene": pandas.Series(of_scenes("scene"), dtype=object),
            "acquired": times.array[rows],
            "scene_row": rows,
            "layer": np.repeat(np.array([name for _, name, _ in pieces], object), lengths),
            "geometry": geometries if keeps_crs else degrees,
            "geometry_deg": degrees,
        }
    )


def boxes_deg(table: pandas.DataFrame) -> np.ndarray:
    return shapely.bounds(table["geometry_deg"].to_numpy()).reshape(-1, 4)
