"""A user's labels: any vector file, a reviewed result, or COCO JSON."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import geopandas
import numpy as np
import pandas
import shapely

from geodetect.errors import VectorError
from geodetect.geometry.geodesy import project
from geodetect.geometry.lonlat_boxes import in_degrees
from geodetect.inputs.objects import Objects, label_names, name_of
from geodetect.raster.fingerprints import digest, fingerprint_of
from geodetect.raster.grid import Grid
from geodetect.raster.scene import Scene
from geodetect.results.acquisitions import NONE
from geodetect.results.derived import Derived
from geodetect.results.objects import read_result_or_layer
from geodetect.results.result import SceneFacts, geometries
from geodetect.results.schema import as_layer
from geodetect.results.verdicts import REJECTED, is_vouched_for

# What a feature says: it is an object, it is known not to be one, or nobody has said.
OBJECT, MISTAKE, UNKNOWN = "object", "mistake", "unknown"


@dataclass(frozen=True)
class Labels:
    place: str
    table: geopandas.GeoDataFrame  # `label` (empty if none is given), `role`, and `scene` (empty: any)
    coverage: geopandas.GeoDataFrame | None = None  # the ground that a reviewed result speaks of
    scene_facts: Sequence[SceneFacts] = ()  # and its scenes
    in_scene_px: bool = False  # COCO's boxes are in the pixels of the image that `scene` names

    def on_grid(self, grid: Grid) -> tuple[np.ndarray, pandas.DataFrame]:
        """The boxes, in grid pixels, and the rows of the features that lie on a scene."""
        table, scene = self.table, grid.scene
        if self.in_scene_px:
            table = table[table["scene"] == _stem(scene.name)]
            shapes_px = np.array([grid.from_scene_px(shape) for shape in table.geometry], object)
        else:
            table = self._of_scene(table, scene)
            shapes_px = self._in_grid_px(table, grid)
        boxes_px = shapely.bounds(shapes_px).reshape(-1, 4)
        on_scene = shapely.intersects_xy(grid.footprint, *((boxes_px[:, :2] + boxes_px[:, 2:]) / 2).T)
        return boxes_px[on_scene], table[on_scene]

    def ground_px(self, grid: Grid) -> shapely.Geometry:
        if self.coverage is None:
            return grid.footprint
        return shapely.union_all(shapely.make_valid(self._in_grid_px(self._of_scene(self.coverage, grid.scene), grid)))

    @property
    def digest(self) -> str:
        return digest(
            self.table.to_wkb().to_numpy().tolist(), self.coverage is None or self.coverage.to_wkb().to_numpy().tolist()
        )

    def _of_scene(self, table: geopandas.GeoDataFrame, scene: Scene) -> geopandas.GeoDataFrame:
        """An inventory may hold one apron on several dates, each with its own aircraft."""
        if not self.scene_facts:
            return table
        return table[table["scene"].isin(["", *self._names_in_result(scene)])]

    def _names_in_result(self, scene: Scene) -> list[str]:
        """A scene is known by its content, its name or its date. Other imagery will do if the result has one date."""
        content, acquired = (
            fingerprint_of(scene.source, scene.dataset).content,
            scene.acquired and scene.acquired.isoformat(),
        )
        for fits in (
            lambda facts: (facts.content, facts.acquired) == (content, acquired),
            lambda facts: facts.content == content,
            lambda facts: facts.scene == scene.name and facts.acquired == acquired,
            lambda facts: acquired and facts.acquired == acquired,
        ):
            if names := [facts.scene for facts in self.scene_facts if fits(facts)]:
                return names
        dates = {facts.acquired for facts in self.scene_facts}
        if len(dates) > 1 or (acquired and None not in dates):
            raise VectorError(
                f"{scene.name} is none of the scenes of {self.place}, nor of their date, so the verdicts there say "
                "nothing of it. Leave it out, or scan and review it first."
            )
        return [facts.scene for facts in self.scene_facts]

    def _in_grid_px(self, table: geopandas.GeoDataFrame, grid: Grid) -> np.ndarray:
        crs = grid.scene.crs
        if crs and not table.crs:
            raise VectorError(f"{self.place} has no CRS. Assign one in your GIS, or restore its .prj file.")

        def to_grid(points: np.ndarray) -> np.ndarray:
            points_px = grid.from_map(project(points, table.crs, crs))
            return np.nan_to_num(points_px, nan=-1e9, posinf=-1e9, neginf=-1e9)  # too far off to be projected

        return shapely.transform(table.geometry.to_numpy(), to_grid)


def read_labels(given: Objects) -> Labels:
    place = name_of(given, "labels")
    if isinstance(given, str | os.PathLike) and (path := Path(given)).suffix.lower() == ".json" and path.is_file():
        try:
            content = json.loads(path.read_bytes())
            if "annotations" in content:
                return Labels(place, _from_coco(content), in_scene_px=True)
        except (ValueError, KeyError, TypeError) as error:
            raise VectorError(f"{place} is neither COCO nor GeoJSON ({error!r}). Export it again.") from error
    layer = read_result_or_layer(given, "labels")
    if isinstance(layer, Derived):
        return _from_result(layer, place)
    verdicts, features = layer.verdicts, layer.features
    roles = np.select([verdicts == REJECTED, pandas.isna(verdicts)], [MISTAKE, UNKNOWN], OBJECT)
    columns = {"label": label_names(features), "role": roles, "scene": ""}
    return Labels(place, geopandas.GeoDataFrame(columns, geometry=features.geometry), layer.coverage)


def _from_result(derived: Derived, place: str) -> Labels:
    """A row for each find and each scene. Labels follow the sightings, and a verdict the date that it was given on."""
    result, finds = derived.result, derived.finds
    finds = finds[~finds["is_deleted"] & finds["geometry"].notna()]
    dates = pandas.Series(result.acquisitions.of(finds), finds.index)
    scenes = pandas.DataFrame({"scene": [facts.scene for facts in result.scene_facts]})
    scenes["date"] = pandas.Series(result.acquisitions.of_scenes).reindex(scenes.index, fill_value=NONE)
    rows = finds[["id", "label", "geometry"]].assign(own_scene=finds["scene"], own_date=dates, verdict=finds["verdict"])
    rows["is_vouched_for"] = is_vouched_for(finds)
    if result.target.moves:  # in no other acquisition was it there at all
        rows = rows.merge(scenes, left_on="own_date", right_on="date")
    else:
        rows = _with_scenes_over(rows, scenes, derived)
    is_own_date = (rows["date"] == rows["own_date"]) & ((rows["date"] != NONE) | (rows["scene"] == rows["own_scene"]))
    sightings = result.sightings[result.sightings["is_detection"].to_numpy(bool)]
    is_sighted = rows.set_index(["id", "scene"]).index.isin(sightings.set_index(["detection_id", "scene"]).index)
    is_object = rows["is_vouched_for"] & (is_own_date | is_sighted)
    roles = np.select(
        [is_object, (rows["verdict"] == REJECTED) & (is_own_date | is_sighted)], [OBJECT, MISTAKE], UNKNOWN
    )
    table = rows.assign(label=label_names(rows), role=roles)[["label", "role", "scene", "geometry"]]
    table = table[is_own_date | (not result.target.moves)]
    coverage = derived.tables["coverage"][["scene", "geometry"]]
    return Labels(place, as_layer(table, result.crs), as_layer(coverage, result.crs), result.scene_facts)


def _with_scenes_over(rows: pandas.DataFrame, scenes: pandas.DataFrame, derived: Derived) -> pandas.DataFrame:
    """A fixed object may stand in any scene of its place. Where the model missed it, it is ignored."""
    result = derived.result
    find_of, scene_of = result.coverage.touching(shapely.bounds(in_degrees(geometries(rows), result.crs)))
    return pandas.concat(
        [rows.iloc[find_of].reset_index(drop=True), scenes.iloc[scene_of].reset_index(drop=True)], axis=1
    )


def _from_coco(coco: dict[str, Any]) -> geopandas.GeoDataFrame:
    images = {image["id"]: _stem(image["file_name"]) for image in coco["images"]}
    names = {category["id"]: category["name"] for category in coco["categories"]}
    rows = coco["annotations"]
    left, top, width, height = np.array([row["bbox"] for row in rows], float).reshape(-1, 4).T
    columns = {
        "label": [names[row["category_id"]] for row in rows],
        "role": [UNKNOWN if row.get("iscrowd") else OBJECT for row in rows],
        "scene": [images[row["image_id"]] for row in rows],
    }
    table = geopandas.GeoDataFrame(columns, geometry=shapely.box(left, top, left + width, top + height))
    return table.assign(label=label_names(table))[(width > 0) & (height > 0)]


def _stem(name: str) -> str:
    return PureWindowsPath(name).stem  # which splits at either kind of slash
