"""A user's labels: any vector file, a reviewed result, or boxes in the pixels of pictures."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import geopandas
import numpy as np
import pandas
import shapely
from pandas.api.types import is_numeric_dtype

from geodetect.errors import UsageError, VectorError
from geodetect.geometry.geodesy import project
from geodetect.geometry.lonlat_boxes import in_degrees
from geodetect.inputs.objects import Objects, class_field, field, label_names, name_of
from geodetect.inputs.spreadsheet import TEXT_SUFFIXES, read_table
from geodetect.learning.data.annotations import UNNAMED, AnnotatedPicture, read_annotations
from geodetect.learning.data.pairing import boxes_in_scene_px, paired
from geodetect.learning.data.reviewed_ground import labelled_ground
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
    reviewed_scenes: frozenset[str] = frozenset()  # those of them that a verdict was given on
    pictures: Sequence[AnnotatedPicture] | None = None  # if the labels are in pixels. `on_scenes` then places them

    @property
    def in_scene_px(self) -> bool:
        return self.pictures is not None

    def on_scenes(self, scenes: Sequence[Scene]) -> Self:
        """Labels in pixels get the name and the frame of their scene. Each scene must have its picture."""
        if self.pictures is None:
            return self
        pairs = paired([scene.name for scene in scenes], self.pictures, self.place)
        boxes_px = np.concatenate([boxes_in_scene_px(pairs[scene.name], scene, self.place) for scene in scenes])
        names = [scene.name for scene in scenes]
        return replace(self, table=_from_pictures([pairs[name] for name in names], names, boxes_px))

    def on_grid(self, grid: Grid) -> tuple[np.ndarray, pandas.DataFrame]:
        """The boxes, in grid pixels, and the rows of the features that lie on a scene."""
        table, scene = self.table, grid.scene
        if self.in_scene_px:
            table = table[table["scene"] == scene.name]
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
            lambda facts: (facts.scene, facts.content, facts.acquired) == (scene.name, content, acquired),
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


def read_labels(given: Objects, label_field: str | None = None) -> Labels:
    labels = _read(given, name_of(given, "labels"), label_field)
    if label_field and (labels.in_scene_px or labels.scene_facts):
        raise UsageError(
            f"{labels.place} has its own place for classes, so --label-field does not apply. Leave it out."
        )
    return labels


def _read(given: Objects, place: str, label_field: str | None) -> Labels:
    if isinstance(given, str | os.PathLike) and (pictures := read_annotations(Path(given).expanduser())):
        boxes = np.array([each.box for picture in pictures for each in picture.annotations], float).reshape(-1, 4)
        return Labels(place, _from_pictures(pictures, [""] * len(pictures), boxes), pictures=pictures)
    if isinstance(given, str | os.PathLike) and _is_table_of_pixels(Path(given).expanduser()):
        raise VectorError(f"{place} holds boxes in pixels. Export them as COCO JSON, YOLO or Pascal VOC.")
    layer = read_result_or_layer(given, "labels")
    if isinstance(layer, Derived):
        return _from_result(layer, place)
    verdicts, features = layer.verdicts, layer.features
    roles = np.select([verdicts == REJECTED, pandas.isna(verdicts)], [MISTAKE, UNKNOWN], OBJECT)
    columns = {"label": _classes(features, place, label_field), "role": roles, "scene": ""}
    return Labels(place, geopandas.GeoDataFrame(columns, geometry=features.geometry), layer.coverage)


def _classes(features: pandas.DataFrame, place: str, label_field: str | None) -> np.ndarray:
    values = field(features, label_field.lower()) if label_field else class_field(features)
    if values is None and label_field:
        fields = ", ".join(str(name) for name in features.columns if name != "geometry") or "none"
        raise VectorError(f"{place} has no field {label_field}. Give --label-field one of its own: {fields}.")
    # A code that all features share, such as 1, names nothing.
    if values is None or (not label_field and is_numeric_dtype(values) and values.nunique() == 1):
        return np.full(len(features), "", object)
    return label_names(pandas.DataFrame({"label": values}))


def _is_table_of_pixels(path: Path) -> bool:
    """As DeepForest and TensorFlow write them."""
    is_text = path.is_file() and path.suffix.lower() in TEXT_SUFFIXES
    return is_text and read_table(path, lambda header: {"xmin", "ymin"} <= set(map(str.lower, header))) is not None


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
    ground = labelled_ground(derived)
    reviewed = frozenset([*table["scene"][table["role"] != UNKNOWN], *ground["scene"][ground["has_confirmed_site"]]])
    coverage = as_layer(ground[["scene", "geometry"]], result.crs)
    return Labels(place, as_layer(table, result.crs), coverage, result.scene_facts, reviewed)


def _with_scenes_over(rows: pandas.DataFrame, scenes: pandas.DataFrame, derived: Derived) -> pandas.DataFrame:
    """A fixed object may stand in any scene of its place. Where the model missed it, it is ignored."""
    result = derived.result
    find_of, scene_of = result.coverage.touching(shapely.bounds(in_degrees(geometries(rows), result.crs)))
    return pandas.concat(
        [rows.iloc[find_of].reset_index(drop=True), scenes.iloc[scene_of].reset_index(drop=True)], axis=1
    )


def _from_pictures(
    pictures: Sequence[AnnotatedPicture], scenes: Sequence[str], boxes_px: np.ndarray
) -> geopandas.GeoDataFrame:
    rows = [(each, scene) for picture, scene in zip(pictures, scenes, strict=True) for each in picture.annotations]
    columns = {
        "label": [each.label for each, _ in rows],
        "role": [UNKNOWN if each.is_ignored else OBJECT for each, _ in rows],
        "scene": [scene for _, scene in rows],
    }
    shapes = shapely.box(*boxes_px.T)
    for row, (each, _) in enumerate(rows):
        if each.outline:
            shapes[row] = shapely.multipoints(np.reshape(each.outline, (-1, 2))).convex_hull
    table = geopandas.GeoDataFrame(columns, geometry=shapes)
    if set(table["label"]) == {UNNAMED.format(0)}:  # which then takes the starting model's label
        table["label"] = ""
    return table.assign(label=label_names(table))[(boxes_px[:, 2:] > boxes_px[:, :2]).all(axis=1)]
