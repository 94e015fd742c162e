"""A reviewed result as labels for any trainer: COCO on the scenes themselves, or a folder of YOLO chips.

What is a label is decided as for `train`: only what a person accepted or drew, in the scenes that they reviewed. Finds
that nobody has judged, and ground of which the review says nothing, are marked to be ignored.
"""

import json
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

import numpy as np
import rasterio
import shapely

from geodetect.errors import SceneError, VectorError
from geodetect.geometry import boxes
from geodetect.geometry.lonlat_boxes import boxes_deg_of
from geodetect.learning.data.labels import MISTAKE, OBJECT, UNKNOWN, Labels
from geodetect.raster.grid import Grid
from geodetect.raster.outlines import pixels_in
from geodetect.report.handout import Handout
from geodetect.report.imagery import Imagery, OpenScene
from geodetect.scanning.progress import Progress

_CELL_PX = 512  # a chip is such a cell, with a margin in which the cell's objects are whole
_STRIDE_PX = 32  # YOLO's networks want a multiple of this
_IGNORED_GREY = 114  # as they pad their pictures
_VALIDATION_SHARE = 0.2
_UNSEEN_CELLS = 64  # across a scene: the rectangles that cover unseen ground are no finer

Made = TypeVar("Made")


@dataclass(frozen=True)
class _SceneLabels:
    """In the pixels of one grid."""

    shapes_px: np.ndarray
    names: np.ndarray
    roles: np.ndarray
    is_held_out: np.ndarray
    seen_px: shapely.Geometry

    @property
    def boxes_px(self) -> np.ndarray:
        return shapely.bounds(self.shapes_px).reshape(-1, 4)


class _Coco:
    def __init__(self, classes: list[str]) -> None:
        self._classes = classes
        self.images: list[dict[str, Any]] = []
        self.annotations: list[dict[str, Any]] = []

    def add_image(self, file_name: str, size: tuple[int, int]) -> None:
        self.images.append({"id": len(self.images) + 1, "file_name": file_name, "width": size[0], "height": size[1]})

    def add_box(self, shape_px: shapely.Geometry, name: str, is_ignored: bool = False) -> None:
        """To the last image. Its outline says what a box that is turned against the pixels really is."""
        left, top, right, bottom = shape_px.bounds
        outline = shapely.get_coordinates(shape_px.convex_hull)[:-1].round(2).ravel().tolist()
        self.annotations.append(
            {
                "id": len(self.annotations) + 1,
                "image_id": len(self.images),
                "category_id": self._classes.index(name) + 1 if name in self._classes else 1,
                "bbox": np.round([left, top, right - left, bottom - top], 2).tolist(),
                "area": round(shape_px.area, 2),
                "segmentation": [outline],
                "iscrowd": int(is_ignored),
            }
        )

    def write(self, path: Path) -> None:
        categories = [{"id": number, "name": name} for number, name in enumerate(self._classes, 1)]
        content = {"info": {}, "images": self.images, "annotations": self.annotations, "categories": categories}
        path.write_text(json.dumps(content), encoding="ascii")


class LabelExport:
    def __init__(self, handout: Handout, labels: Labels, progress: Progress) -> None:
        self._handout, self._progress, self._table = handout, progress, labels.table
        is_object = (self._table["role"] == OBJECT).to_numpy()
        if not is_object.any():
            raise VectorError(
                f"{labels.place} has no find that was accepted or drawn, so it holds no labels. Review it first."
            )
        assert labels.coverage is not None
        is_reviewed = labels.coverage["scene"].isin(labels.reviewed_scenes) & (
            shapely.area(labels.coverage.geometry.to_numpy()) > 0
        )
        self._ground_of = labels.coverage.geometry[is_reviewed].to_dict()  # by scene row, where the review speaks
        self._classes = sorted(set(self._table["label"][is_object]))
        # By place, so that no object is trained on in one scene and scored in another of the same ground.
        lons = boxes.centres(boxes_deg_of(self._table))[:, 0]
        self._is_held_out = lons > np.quantile(lons[is_object], 1 - _VALIDATION_SHARE)

    def write_coco(self, path: Path) -> str:
        """Returns what it holds, in words."""
        scenes = self._handout.scenes["scene"][list(self._ground_of)].tolist()
        stems = [PureWindowsPath(scene).stem for scene in scenes]
        if len(set(stems)) < len(stems) or any("#" in name and "://" in name for name in scenes):
            raise VectorError(
                "COCO knows a scene by its file's name, and this result's scenes are not files of different names. "
                "Export chips with --format yolo, which come with a COCO file too."
            )
        coco = _Coco(self._classes)
        objects = sum(self._of_each_scene(partial(self._add_scene, coco)))
        coco.write(path)
        ignored = len(coco.annotations) - objects
        return f"Labels: {objects:,}; scenes: {len(coco.images):,}; regions to ignore: {ignored:,}."

    def write_yolo(self, folder: Path) -> str:
        coco = _Coco(self._classes)
        for part in ("images/train", "images/val", "labels/train", "labels/val"):
            (folder / part).mkdir(parents=True)
        splits = [split for own in self._of_each_scene(partial(self._add_chips, folder, coco)) for split in own]
        coco.write(folder / "labels.coco.json")
        # JSON is YAML, and quotes whatever a label holds.
        lines = ["train: images/train", f"val: images/{'val' if 'val' in splits else 'train'}"]
        lines.append(f"names: {json.dumps(self._classes, ensure_ascii=False)}\n")
        (folder / "data.yaml").write_text("\n".join(lines), encoding="utf-8")
        return f"Chips: {len(splits):,} ({splits.count('val'):,} to validate on); boxes: {len(coco.annotations):,}."

    def _of_each_scene(self, make: Callable[[int, OpenScene], Made]) -> Iterator[Made]:
        """Labels with a scene missing would look whole, so that is a failure."""
        rows = list(self._ground_of)
        with Imagery(self._handout) as imagery:
            for done, row in enumerate(rows, 1):
                made = imagery.read(row, partial(make, row))
                if made is None:
                    scene = self._handout.scenes["scene"][row]
                    raise SceneError(f"{scene} {imagery.lost[row]}. Put the scanned imagery back there, or scan again.")
                self._progress.advance("labels", done, len(rows))
                yield made

    def _on_grid(self, row: int, scene: OpenScene, grid: Grid) -> _SceneLabels:
        is_own = (self._table["scene"] == self._handout.scenes["scene"][row]).to_numpy()
        table, to_px = self._table[is_own], partial(scene.to_px, crs=self._handout.crs, grid=grid)
        shapes_px = shapely.transform(table.geometry.to_numpy(), to_px)
        seen_px = shapely.make_valid(shapely.transform(self._ground_of[row], to_px))
        is_near = shapely.intersects(shapes_px, grid.footprint)
        # An object that this scene shows only a little of is another scene's label.
        is_shown = shapely.intersects(seen_px, shapely.centroid(shapes_px))
        roles = np.where(is_shown | (table["role"] == MISTAKE), table["role"], UNKNOWN)
        fields = (shapes_px, table["label"].to_numpy(object), roles, self._is_held_out[is_own])
        return _SceneLabels(fields[0][is_near], fields[1][is_near], fields[2][is_near], fields[3][is_near], seen_px)

    def _add_scene(self, coco: _Coco, row: int, scene: OpenScene) -> int:
        """Returns the number of its labels."""
        grid, size = scene.grid, scene.grid.scene.full.size
        labels, whole = self._on_grid(row, scene, grid), shapely.box(0, 0, *size)
        coco.add_image(PureWindowsPath(self._handout.scenes["scene"][row]).name, size)
        for shape_px, name, role in zip(labels.shapes_px, labels.names, labels.roles, strict=True):
            if role != MISTAKE and (inside := grid.to_scene_px(shape_px) & whole).area:
                coco.add_box(inside, name, is_ignored=role == UNKNOWN)
        for rectangle in _rectangles_over(whole - grid.to_scene_px(labels.seen_px).buffer(2), size):
            coco.add_box(rectangle, "", is_ignored=True)
        return int((labels.roles == OBJECT).sum())

    def _add_chips(self, folder: Path, coco: _Coco, row: int, scene: OpenScene) -> list[str]:
        """Returns the split of each."""
        reader = scene.reader_at(self._handout.target.gsd_m)
        labels = self._on_grid(row, scene, reader.grid)
        boxes_px = boxes.intersections(labels.boxes_px, np.array([0, 0, *reader.grid.size]))
        is_object, splits = labels.roles == OBJECT, []
        margin = _STRIDE_PX * (int(boxes.sizes(boxes_px[is_object]).max(initial=0)) // (2 * _STRIDE_PX) + 1)
        for top, left, is_held_out in _cells(labels, boxes_px):
            span = (left - margin, top - margin, left + _CELL_PX + margin, top + _CELL_PX + margin)
            frame, side = np.array(span), _CELL_PX + 2 * margin
            is_label = is_object & boxes.contains(frame[None], boxes_px) & (labels.is_held_out == is_held_out)
            pixels, own_px = reader.read(span), boxes_px - np.tile(frame[:2], 2)
            is_kept = pixels_in(labels.seen_px, span)
            # YOLO cannot ignore a box, so what is neither a label nor background is painted out.
            for rows, value in ((~is_label & (labels.roles != MISTAKE), False), (is_label, True)):
                for x0, y0, x1, y1 in (
                    own_px[rows & (boxes.share_inside(boxes_px, frame) > 0)].round().clip(0).astype(int)
                ):
                    is_kept[y0:y1, x0:x1] = value
            split = "val" if is_held_out else "train"
            name = f"{split}/{row + 1}_{top // _CELL_PX}_{left // _CELL_PX}_{split}"
            rgb = np.where((is_kept & pixels.valid)[..., None], pixels.rgb, np.uint8(_IGNORED_GREY))
            _write_chip(folder / f"images/{name}.tif", rgb, reader.grid, frame)

            coco.add_image(f"images/{name}.tif", (side, side))
            lines = []
            for box, label in zip(own_px[is_label], labels.names[is_label], strict=True):
                coco.add_box(shapely.box(*box), label)
                shares = np.concatenate([boxes.centres(box), boxes.sizes(box)]) / side
                lines.append(f"{self._classes.index(label)} {' '.join(f'{share:.6f}' for share in shares)}\n")
            (folder / f"labels/{name}.txt").write_text("".join(lines), encoding="ascii")
            splits.append(split)
        return splits


def _cells(labels: _SceneLabels, boxes_px: np.ndarray) -> list[tuple[int, int, bool]]:
    """Top, left, and whether it is held out: the cells with a judged find, and as many again of plain ground."""
    is_judged = labels.roles != UNKNOWN
    corners = (boxes.centres(boxes_px[is_judged])[:, ::-1] // _CELL_PX * _CELL_PX).astype(int).tolist()
    cells = {(top, left, bool(held)) for (top, left), held in zip(corners, labels.is_held_out[is_judged], strict=True)}
    left, top, right, bottom = np.array(labels.seen_px.bounds)
    points = np.random.default_rng(0).uniform((top, left), (bottom, right), (20 * len(cells) + 20, 2))
    points = points[shapely.intersects_xy(labels.seen_px, points[:, 1], points[:, 0])]
    taken = {cell[:2] for cell in cells}
    plain = dict.fromkeys((top, left) for top, left in (points // _CELL_PX * _CELL_PX).astype(int).tolist())
    empty = [(*corner, False) for corner in plain if corner not in taken][: max(len(cells), 1)]
    return sorted([*cells, *empty])


def _write_chip(path: Path, rgb: np.ndarray, grid: Grid, frame: np.ndarray) -> None:
    corner, right, below = grid.to_map(frame[[0, 1, 2, 1, 0, 3]].reshape(3, 2).astype(float))
    (a, d), (b, e) = (right - corner) / len(rgb), (below - corner) / len(rgb)
    place = {
        "crs": grid.scene.crs and grid.scene.crs.to_wkt(),
        "transform": rasterio.Affine(a, b, corner[0], d, e, corner[1]),
    }
    with (
        warnings.catch_warnings(action="ignore"),  # that a scene with no CRS gives chips with none
        rasterio.MemoryFile() as memory,
    ):
        with memory.open(
            driver="GTiff",
            width=len(rgb),
            height=len(rgb),
            count=3,
            dtype="uint8",
            compress="lzw",
            predictor=2,
            **place,
        ) as chip:
            chip.write(rgb.transpose(2, 0, 1))
        path.write_bytes(memory.read())  # GDAL itself would not report a full disk


def _rectangles_over(ground_px: shapely.Geometry, size: tuple[int, int]) -> list[shapely.Polygon]:
    """A few that cover it between them, since a COCO region is known to most tools only by its box."""
    edges = np.linspace(0, size[1], _UNSEEN_CELLS + 1)
    strips = shapely.intersection(ground_px, shapely.box(0, edges[:-1], size[0], edges[1:]))
    parts = shapely.get_parts(strips)
    joined: list[list[float]] = []
    last_of: dict[tuple[float, float], list[float]] = {}
    for left, top, right, bottom in shapely.bounds(parts[shapely.area(parts) > 0]).round(2).tolist():
        above = last_of.get((left, right))
        if above and above[3] == top:
            above[3] = bottom
        else:
            joined.append([left, top, right, bottom])
            last_of[left, right] = joined[-1]
    return [shapely.box(*box) for box in joined]
