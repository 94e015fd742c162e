"""The layers of a result and their fields. No other file lists them."""

import re
from dataclasses import dataclass, field

import geopandas
import numpy as np
import pandas
from pyproj import CRS

FORMAT_VERSION = 2
CONFIDENT_SCORE = 0.7

Layers = dict[str, geopandas.GeoDataFrame]

# GeoPackage types, and the pandas types that hold them with nulls.
INTEGER, REAL, TEXT, BOOLEAN, DATETIME = "INTEGER", "REAL", "TEXT", "BOOLEAN", "DATETIME"
DTYPES = {INTEGER: "Int64", REAL: "float64", TEXT: "object", BOOLEAN: "boolean", DATETIME: "datetime64[ms, UTC]"}

# A column whose name starts like this is for our own books, and appears in no layer.
PRIVATE = "geodetect:"
TABLE, IS_DELETED, OUTLINE, NAME, ZONE_KEY = (
    PRIVATE + word for word in ("table", "deleted", "outline", "name", "zone")
)


@dataclass(frozen=True, eq=False)
class Schema:
    tables: tuple[str, ...]  # its rows move between these
    geometry_type: str
    fields: dict[str, str]
    signature: tuple[str, ...]  # a layer of this name is ours only if it has these fields
    anchor: tuple[str, ...]  # what finds a row again after another program has renumbered the layer
    editable: tuple[str, ...] = ()  # where the user's value wins over ours. We overwrite the other fields
    has_source_fields: bool = False  # it also carries the fields of the user's AOI or register, which are editable
    # What a row says once it has left the result, and stays only because the user has written in it.
    retired: dict[str, object] = field(default_factory=dict)
    more_fields: tuple[str, ...] = ()  # how the names start of further fields of ours, which depend on the model

    @property
    def name(self) -> str:
        return self.tables[0]

    def owns(self, name: str) -> bool:
        return name in self.fields or name.startswith(self.more_fields)


SIZE_FIELDS = dict.fromkeys(("width_m", "height_m", "lon", "lat"), REAL)
VIEW_FIELDS = {"score": REAL, "clipped": BOOLEAN, "scene": TEXT, "acquired": DATETIME}  # of one scene's sight of it
POSE_FIELDS = dict.fromkeys(("heading_deg", "length_m", "span_m"), REAL)  # where the model measures them
MEASURED_FIELDS = POSE_FIELDS | {"size_class": TEXT}
SIZE_CLASSES = tuple("ABCDEF")
CLASS_COUNT_FIELDS = {f"count_{letter.lower()}": INTEGER for letter in SIZE_CLASSES}
LABEL_COUNT = "count_label_"
INVENTORY_FIELDS = {"sightings": INTEGER, "unregistered": BOOLEAN}
PLACE_FIELDS = {"zone": TEXT, "site": TEXT}

FINDS = Schema(
    ("detections", "candidates"),
    "POLYGON",
    # Between `review` and the inventory's fields comes a count for each kind of part that the model reports.
    {"id": INTEGER, "label": TEXT, "score": REAL, **SIZE_FIELDS, **MEASURED_FIELDS, **VIEW_FIELDS}
    | {"model": TEXT, "review": TEXT}
    | INVENTORY_FIELDS
    | PLACE_FIELDS,
    signature=("label", "score", "review"),
    anchor=("id",),
    editable=("label", "geometry", *POSE_FIELDS),
)
PARTS = Schema(
    ("parts",),
    "POLYGON",
    {"label": TEXT, "score": REAL, "detection_id": INTEGER},
    signature=("score", "detection_id"),
    anchor=("detection_id", "score"),
    editable=("label", "geometry"),
)
COVERAGE = Schema(
    ("coverage",),
    "MULTIPOLYGON",
    {"scene": TEXT, "acquired": DATETIME, "gsd_m": REAL, "approximate": BOOLEAN, "model": TEXT, "min_score": REAL}
    | {"cloud_share": REAL, "period": TEXT},  # only a comparison has a `period`
    signature=("scene", "acquired", "min_score"),
    anchor=("scene", "period"),
    retired={"geometry": None},
)
SIGHTINGS = Schema(
    ("sightings",),
    "POLYGON",
    {"detection_id": INTEGER, **VIEW_FIELDS},
    signature=("detection_id", "scene", "clipped"),
    anchor=("detection_id", "scene"),
)
COUNTS = Schema(
    ("counts",),
    "POLYGON",
    {"acquired": DATETIME, "count": INTEGER, "covered": REAL} | CLASS_COUNT_FIELDS,
    signature=("acquired", "count", "covered"),
    anchor=("geometry", "acquired"),
    has_source_fields=True,
    retired={"covered": 0.0} | dict.fromkeys(("count", *CLASS_COUNT_FIELDS)),
    more_fields=(LABEL_COUNT,),
)
REGISTER = Schema(
    ("register",),
    "POINT",
    {"gd_status": TEXT, "gd_detection_id": INTEGER, "gd_distance_m": REAL, "gd_reason": TEXT}
    | dict.fromkeys(("gd_first_seen", "gd_last_seen", "gd_last_looked"), DATETIME),
    signature=("gd_status", "gd_detection_id"),
    anchor=("geometry",),
    editable=("geometry",),
    has_source_fields=True,
)
# A field that a review adds to the register: the date of the imagery on which the user saw that the site has no object.
CONFIRMED_NONE = "confirmed_none"
INVENTORY_SCENES = Schema(
    ("inventory_scenes",),
    "POLYGON",
    {"scene": TEXT, "error": TEXT, "highest_id": INTEGER, "record": TEXT},
    signature=("scene", "record"),
    anchor=("scene",),
    retired={"record": None, "error": None},
)
COMPARED_FIELDS = ("id", "score", "scene", "acquired")
CHANGES = Schema(
    ("changes",),
    "POLYGON",
    {"id": INTEGER, "label": TEXT, "change": TEXT, "reason": TEXT, **SIZE_FIELDS}
    | {f"{name}_{when}": FINDS.fields[name] for name in COMPARED_FIELDS for when in ("before", "after")},
    signature=("change", "reason", "id_before"),
    anchor=("id",),
    editable=("label", "change", "geometry"),
    retired={"change": None, "reason": "it is in neither result any more"},
)
SCHEMAS = (FINDS, PARTS, COVERAGE, SIGHTINGS, COUNTS, REGISTER, INVENTORY_SCENES, CHANGES)
SCHEMA_OF = {table: schema for schema in SCHEMAS for table in schema.tables}
SCENE_FIELDS = {name: kind for name, kind in COVERAGE.fields.items() if name != "period"}


def label_count_field(label: str) -> str:
    """A name that needs no quotes in SQL, where case does not count either."""
    return LABEL_COUNT + re.sub(r"\W+", "_", label.lower()).strip("_")


def column(values: object, kind: str) -> pandas.Series:
    """Values as a file or a record gives them, in a field's type. What does not fit the type becomes null."""
    cells = pandas.Series(values, dtype=object).reset_index(drop=True)
    if kind == DATETIME:
        return pandas.to_datetime(cells, utc=True, format="ISO8601", errors="coerce").astype(DTYPES[kind])
    if kind == TEXT:
        return cells.where(cells.notna(), None)
    numbers = pandas.to_numeric(cells, errors="coerce").astype(float)
    return {REAL: numbers, INTEGER: numbers.round(), BOOLEAN: numbers.clip(0, 1).round()}[kind].astype(DTYPES[kind])


def as_layer(table: pandas.DataFrame, crs: CRS | None) -> geopandas.GeoDataFrame:
    """For a caller: without our private columns, and in NumPy's plain types wherever there is no null."""
    fields = {}
    for name, values in table.reset_index(drop=True).items():
        is_masked = isinstance(values.array, pandas.arrays.IntegerArray | pandas.arrays.BooleanArray)
        if is_masked and not values.hasnans:
            values = values.astype(values.dtype.numpy_dtype)
        if name != "geometry" and not str(name).startswith(PRIVATE):
            fields[name] = values
    geometry = geopandas.array.from_shapely(np.asarray(table["geometry"], object), crs)
    return geopandas.GeoDataFrame(fields | {"geometry": geometry}, copy=False)
