"""What the scan of one scene observed. An inventory stores it as text, so that it need not scan that scene again."""

import json
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import shapely

from geodetect.errors import VectorError
from geodetect.geometry.geodesy import to_wgs84
from geodetect.models.card import Card
from geodetect.raster.grid import Grid
from geodetect.scanning.detections import GridDetections
from geodetect.scanning.merge import merge, owned_parts
from geodetect.scanning.poses import pose_columns
from geodetect.scanning.prepared import PreparedScene, Reading
from geodetect.scanning.seen_ground import Seen

FORMAT_VERSION = 2  # 2 added the fields that have defaults
_HIDDEN_DETAIL_PX = 4

Columns = dict[str, list[Any]]  # `geometry` is hexadecimal WKB in the record's CRS


@dataclass(frozen=True)
class Record:
    scene: str
    key: str  # equal for two scans that must give the same result
    labels: list[str]
    crs: str  # empty if there is none
    acquired: str | None
    area_km2: float | None  # None if the area of interest misses the scene
    layers: dict[str, Columns]  # detections, candidates, parts and coverage, unless they are empty
    members: list[str]  # for a window across a seam, the scenes that it was put together from
    content: str | None = None  # the scene's fingerprint
    reading: Reading | None = None
    scale: list[float] = field(default_factory=lambda: [1.0, 1.0])  # from measured sizes to stated ones, x and y
    notes: list[str] = field(default_factory=list)  # for the user: how the scene was read
    windows: int = 0
    second_looks: int = 0
    hidden: str | None = None  # as in `SceneFacts`

    def to_text(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **vars(self)}, separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str) -> Self:
        try:
            fields = json.loads(text)
            if fields.pop("format") > FORMAT_VERSION:
                raise VectorError("The output was written by a newer geodetect. Upgrade, or give another name.")
            return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise VectorError("The output's list of scenes was edited. Add --overwrite to scan afresh.") from error


def observed_layers(
    prepared: PreparedScene,
    card: Card,
    found: GridDetections,
    seen: Seen,
    aoi_px: shapely.Geometry | None,
) -> dict[str, Columns]:
    """A record's layers, from all that the windows saw whole. An object needs its centre in `aoi_px`."""
    grid, is_object = prepared.grid, found.labels < len(card.labels)
    objects = merge(found[is_object], card)
    if aoi_px is not None:
        objects = objects[shapely.intersects_xy(aoi_px, *objects.centres_px.T)]
    if prepared.own_px is not None:  # a site's find counts by its edge, wherever its centre lies
        objects = objects[shapely.intersects(prepared.own_px, shapely.box(*objects.boxes_px.T))]
    parts, owners = owned_parts(found[~is_object], objects, card)

    min_score = prepared.min_score(card)
    sure = int((objects.scores.round(6) >= min_score).sum())
    finds = _columns(objects, grid, card) | {
        "id": list(range(1, len(objects) + 1)),
        "clipped": objects.clipped.tolist(),
        "model": [card.identity] * len(objects),
    }
    if card.measures:
        finds |= pose_columns(objects, grid)
    layers = {
        "detections": {name: values[:sure] for name, values in finds.items()},
        "candidates": {name: values[sure:] for name, values in finds.items()},
        "parts": _columns(parts, grid, card) | {"detection_id": (owners + 1).tolist()},
    }
    if not seen.coverage_px.is_empty or seen.cloud_share:  # a scene of nothing but cloud has a row with no shape
        ground = None if seen.coverage_px.is_empty else shapely.orient_polygons(grid.on_map(seen.coverage_px))
        layers["coverage"] = {
            "gsd_m": [round(grid.scene.gsd_m, 4)],
            "approximate": [grid.scene.placement.approximate],
            "model": [card.identity],
            "min_score": [float(min_score)],
            "cloud_share": [seen.cloud_share],
            "geometry": [shapely.to_wkb(ground, hex=True)],
        }
    return {name: columns for name, columns in layers.items() if columns["geometry"]}


def hidden_ground(seen: Seen, grid: Grid) -> str | None:
    """A record's `hidden`. It is only drawn on maps, so a cloud's steps are smoothed."""
    if seen.hidden_px is None or seen.hidden_px.is_empty:
        return None
    ground = grid.on_map(seen.hidden_px.simplify(_HIDDEN_DETAIL_PX))
    return shapely.to_wkb(to_wgs84(np.array([ground]), grid.scene.crs)[0] if grid.scene.crs else ground, hex=True)


def _columns(detections: GridDetections, grid: Grid, card: Card) -> Columns:
    corners_px = detections.boxes_px[:, [0, 1, 0, 3, 2, 3, 2, 1]].reshape(-1, 2)  # anticlockwise from the north-west
    return {
        "label": np.array(card.labels + card.part_labels, object)[detections.labels].tolist(),
        "score": detections.scores.round(6).tolist(),
        "geometry": shapely.to_wkb(shapely.polygons(grid.to_map(corners_px).reshape(-1, 4, 2)), hex=True).tolist(),
    }
