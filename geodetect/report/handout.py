"""A result or a comparison as it is handed over: what counts, with the user's fields, and facts on its scenes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import geopandas
import numpy as np
import pandas
import shapely
from pyproj import CRS, Geod

from geodetect.geometry.coverage import Coverage
from geodetect.geometry.geodesy import WGS84, off_the_earth, polygonal, to_wgs84
from geodetect.raster.source import Source
from geodetect.results.acquisitions import acquisition_numbers, as_text
from geodetect.results.derived import Derived
from geodetect.results.folders import short_names, text_without_folders, without_folders
from geodetect.results.result import Comparison, SceneFacts, Target, geometries
from geodetect.results.schema import CHANGES, DATETIME, REGISTER, SCENE_FIELDS, SCHEMA_OF, Layers, as_layer

PERIODS = ("before", "after")
SourceNamed = Callable[[str], Source]

_LAYER_ORDER = ("detections", "changes", "register", "counts", "candidates", "parts", "coverage", "sightings")


@dataclass(frozen=True, eq=False)
class Handout:
    target: Target
    crs: CRS | None
    layers: Layers  # their scenes still have the names by which they are opened
    # The fields of `coverage`, and each scene's `facts`, its `date` in words and its `moment`. That is the number of
    # its acquisition, or in a comparison of its period.
    scenes: pandas.DataFrame
    derived: Derived | None = None  # a comparison has none
    failures: dict[str, str] = field(default_factory=dict)
    source_named: SourceNamed = Source.of

    @classmethod
    def of_result(
        cls, derived: Derived, layers: Layers, failures: Mapping[str, str], source_named: SourceNamed = Source.of
    ) -> Self:
        """`detections` holds exactly the finds that count, so that whoever counts its rows gets the total."""
        result, finds = derived.result, derived.finds
        counted, near_misses = (finds["id"][finds[flag]] for flag in ("counts", "is_near_miss"))
        listed = {"detections": ("id", counted), "candidates": ("id", near_misses)}
        listed |= dict.fromkeys(("parts", "sightings"), ("detection_id", counted))
        own = {}
        for name in filter(layers.__contains__, _LAYER_ORDER):
            layer = layers[name].set_crs(WGS84 if name == REGISTER.name else result.crs, allow_override=True)
            if name in listed:
                layer = layer[layer[listed[name][0]].isin(listed[name][1])]
            own[name] = _with_times_in_utc(layer.reset_index(drop=True), name)
        moments = result.acquisitions.of_scenes
        scenes = result.scenes.assign(
            facts=result.scene_facts[: len(result.scenes)],
            moment=moments,
            date=[as_text(time) for time in result.acquisitions.times_of(moments)],
        )
        names = short_names(failures)
        causes = {
            names[scene]: text_without_folders(text.replace(scene, names[scene])) for scene, text in failures.items()
        }
        return cls(result.target, result.crs, own, scenes, derived, dict(sorted(causes.items())), source_named)

    @classmethod
    def of_comparison(cls, comparison: Comparison, changes: geopandas.GeoDataFrame | None = None) -> Self:
        """`changes` is the stored layer, with the user's fields."""
        changes = as_layer(comparison.changes, comparison.crs) if changes is None else changes
        coverage = comparison.coverage[comparison.coverage["period"].isin(PERIODS)].reset_index(drop=True)
        known = {(when, facts.scene): facts for when, own in comparison.scene_facts.items() for facts in own}
        earliest = coverage["acquired"].groupby(acquisition_numbers(coverage["acquired"])).transform("min")
        scenes = coverage[[*SCENE_FIELDS, "geometry"]].assign(
            facts=[known.get((row.period, row.scene), SceneFacts(row.scene, None)) for row in coverage.itertuples()],
            moment=coverage["period"].map(PERIODS.index).astype(int),
            date=[as_text(time) for time in earliest],
        )
        layers = {
            CHANGES.name: _with_times_in_utc(changes[changes["change"].notna()].reset_index(drop=True), CHANGES.name),
            "coverage": as_layer(coverage, comparison.crs),
        }
        return cls(comparison.target, comparison.crs, layers, scenes)

    @cached_property
    def public_layers(self) -> Layers:
        return without_folders(self.layers)

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(to_wgs84(geometries(self.scenes), self.crs))

    @cached_property
    def hidden_deg(self) -> np.ndarray:
        """Each scene's ground under cloud or a mask, or None."""
        shapes = shapely.from_wkb(np.array([facts.hidden for facts in self.scenes["facts"]], object))
        return shapely.make_valid(shapes if self.crs else off_the_earth(shapes), method="structure")

    @cached_property
    def imaged(self) -> Coverage:
        """The ground of which each scene has a picture, clear or not."""
        return Coverage(shapely.union_all([self.coverage.polygons_deg, self.hidden_deg], axis=0))

    def seen_km2(self, rows: np.ndarray | None = None) -> float | None:
        """By those scenes, or by all. Ground that several show counts once."""
        if not self.crs:
            return None
        polygons = self.coverage.polygons_deg if rows is None else self.coverage.polygons_deg[rows]
        ground = shapely.orient_polygons(polygonal(shapely.union_all(polygons)))
        return Geod(ellps="WGS84").geometry_area_perimeter(ground)[0] / 1e6


def _with_times_in_utc(layer: geopandas.GeoDataFrame, name: str) -> geopandas.GeoDataFrame:
    """A field that is empty throughout is read with no time zone, and a GIS may have written any."""
    fields = [field for field, kind in SCHEMA_OF[name].fields.items() if kind == DATETIME and field in layer]
    return layer.assign(
        **{field: pandas.to_datetime(layer[field], utc=True, format="ISO8601", errors="coerce") for field in fields}
    )
