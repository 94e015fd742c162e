"""What a result knows: our observations and the user's work on them. All else is derived from this."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas
from pyproj import CRS

from geodetect.geometry.coverage import Coverage
from geodetect.geometry.geodesy import to_wgs84
from geodetect.inputs.areas import Areas
from geodetect.models.card import Card
from geodetect.results.acquisitions import Acquisitions

NEW = -1  # the `stored_row` of what is in no file yet

# Beside its fields and `geometry`, each find has these. The values are those of one that nobody has touched.
FIND_STATE: dict[str, Any] = {
    "verdict": None,  # `review`, read leniently
    "is_moved": False,  # its box is the user's
    "is_relabelled": False,
    "is_remeasured": False,  # its heading, length or span is the user's
    "is_deleted": False,  # the user deleted its row, so it is not listed again
    "is_touched": False,  # any of these, or a value in a field of the user's
    "stored_row": NEW,
}


@dataclass(frozen=True)
class Target:
    """What the result's model looks for, and the facts from its card that a result is judged by."""

    labels: tuple[str, ...]
    part_labels: tuple[str, ...]
    moves: bool
    gsd_m: float
    threshold: float
    measures: bool = False  # whether it gives a heading, a length and a span
    # What a report tells of the model, which may be gone by then: some fields of its card.
    about: dict[str, Any] | None = field(default=None, compare=False)

    @classmethod
    def of(cls, card: Card) -> Self:
        about = {name: getattr(card, name) for name in ("identity", "lineage", "terms", "scores", "is_calibrated")}
        return cls(card.labels, card.part_labels, card.objects_move, card.gsd_m, card.threshold, card.measures, about)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        tuples: dict[str, Any] = {name: tuple(fields[name]) for name in ("labels", "part_labels")}
        return cls(**fields | tuples)


@dataclass(frozen=True)
class SceneFacts:
    """What is remembered of a scene beyond its row of `coverage`."""

    scene: str
    acquired: str | None
    content: str | None = None  # its fingerprint, by which it is recognised after a move
    reading: dict[str, Any] | None = None  # how to see its pixels as the scan did
    scale: list[float] = field(default_factory=lambda: [1.0, 1.0])
    hidden: str | None = None  # its ground under cloud or a mask: hexadecimal WKB, in WGS 84 if the scene has a CRS


@dataclass(frozen=True, eq=False)
class Result:
    """Each table has a plain range as its index, and shapely objects in `geometry`."""

    target: Target
    crs: CRS | None
    is_inventory: bool
    scenes: pandas.DataFrame  # the fields of `coverage`; no geometry where nothing was seen
    # Of `scenes`, row by row, and then of the scenes of earlier runs that touched finds came from.
    scene_facts: list[SceneFacts]
    # The fields of a find, `FIND_STATE`, `is_detection`, and the box and label as found in `found_geometry` and so on.
    finds: pandas.DataFrame
    sightings: pandas.DataFrame  # the fields of that layer, near misses included, and `is_detection`
    parts: pandas.DataFrame | None = None  # a stored result's are not read
    zones: Areas | None = None
    sites: pandas.DataFrame | None = None  # in WGS 84, with the user's fields and `schema.NAME`
    match_distance_m: float | None = None
    highest_id: int = 0  # ever given, so that the id of a find that has left is never given to another

    @cached_property
    def acquisitions(self) -> Acquisitions:
        return Acquisitions(self.scenes)

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(to_wgs84(geometries(self.scenes), self.crs))


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `changes` made of two results."""

    target: Target
    crs: CRS | None
    changes: pandas.DataFrame
    coverage: pandas.DataFrame
    scene_facts: dict[str, list[SceneFacts]]  # by period: "before" and "after"


def geometries(table: pandas.DataFrame, name: str = "geometry") -> np.ndarray:
    return np.array(table[name].where(table[name].notna(), None), object)
