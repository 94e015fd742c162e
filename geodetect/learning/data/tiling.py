"""Cuts labelled scenes into training and validation images that share no ground."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from geodetect.errors import VectorError
from geodetect.geometry import boxes
from geodetect.geometry.geodesy import polygonal, project
from geodetect.learning.data.images import IGNORED, LabelledImage
from geodetect.raster.grid import Grid
from geodetect.raster.outlines import pixels_in
from geodetect.raster.reader import Reader
from geodetect.scanning.prepared import PreparedScene
from geodetect.scanning.progress import Progress

VALIDATION_SHARE = 0.2
MAX_PIXELS = 500_000_000  # of all images together, which are held in memory
EMPTY_PIXELS = 60_000_000  # of ground with no label; more would add little, and all of it is searched for mistakes


@dataclass(frozen=True, eq=False)
class LabelledScene:
    """All geometry is in grid pixels."""

    prepared: PreparedScene
    ground_px: shapely.Geometry  # where the labelling is complete
    boxes_px: np.ndarray
    labels: np.ndarray  # as a LabelledImage's
    classes: np.ndarray  # likewise
    hard_negatives_px: np.ndarray

    @property
    def grid(self) -> Grid:
        return self.prepared.grid

    @property
    def target_centres_px(self) -> np.ndarray:
        return boxes.centres(self.boxes_px[self.labels == 0])


@dataclass(frozen=True)
class Cell:
    scene: LabelledScene
    box_px: tuple[int, int, int, int]
    targets: tuple[int, ...]  # how many of each class


def cut_into_tiles(
    scenes: Sequence[LabelledScene], names: Sequence[str], progress: Progress
) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """Return training and validation images. Each is a square cell with a margin, so that its objects are whole."""
    lengths_px = np.concatenate([boxes.sizes(scene.boxes_px[scene.labels == 0]).max(axis=1) for scene in scenes])
    side_px, margin_px = int(np.clip(8 * np.median(lengths_px), 256, 900)), int(np.quantile(lengths_px, 0.95))
    cells = _cells(scenes, side_px, (side_px + 2 * margin_px) ** 2, len(names))
    held_out = _held_out(cells)
    training: list[LabelledImage] = []
    validation: list[LabelledImage] = []
    for scene in scenes:
        # By ground, not by cell: margins, and other scenes of the same place, show the held-out objects too.
        training_px = polygonal(scene.ground_px.difference(_ground_of(held_out, scene)))
        with scene.prepared.reader() as reader:
            for cell in sorted((cell for cell in cells if cell.scene is scene), key=lambda cell: cell.box_px[::-1]):
                if cell in held_out:
                    validation.append(_tile(cell, reader, margin_px, scene.ground_px, only_the_cell=True))
                else:
                    training.append(_tile(cell, reader, margin_px, training_px, only_the_cell=False))
                progress.advance("reading", len(training) + len(validation), len(cells))
    for number, name in enumerate(names):
        if not all(any(_has_class(image, number) for image in side) for side in (training, validation)):
            raise VectorError(
                f"The objects labelled {name} on valid imagery all lie in one place, so none can be held out to check "
                f"the model. Label some that are at least {side_px * scenes[0].grid.gsd_m:,.0f} m from the others."
            )
    return training, validation


def _cells(scenes: Sequence[LabelledScene], side_px: int, picture_px: int, class_count: int) -> list[Cell]:
    """Cells with an object or a known mistake, then a sample of the others, in a seeded random order."""
    rng = np.random.default_rng(0)
    labelled: list[Cell] = []
    empty: list[Cell] = []
    for scene in scenes:
        of_targets = (scene.target_centres_px // side_px).astype(int)
        marked = {*map(tuple, of_targets), *map(tuple, (boxes.centres(scene.hard_negatives_px) // side_px).astype(int))}
        for column, row in sorted(marked | _cells_on(scene.ground_px, side_px, rng)):
            left, top = int(column) * side_px, int(row) * side_px
            own = scene.classes[scene.labels == 0][(of_targets == (column, row)).all(axis=1)]
            targets = tuple(np.bincount(own, minlength=class_count).tolist())
            cell = Cell(scene, (left, top, left + side_px, top + side_px), targets)
            (labelled if (column, row) in marked else empty).append(cell)
    for cells in (labelled, empty):
        rng.shuffle(cells)  # type: ignore[arg-type]
    return labelled[: (MAX_PIXELS - EMPTY_PIXELS) // picture_px] + empty[: EMPTY_PIXELS // picture_px]


def _cells_on(ground_px: shapely.Geometry, side_px: int, rng: np.random.Generator) -> set[tuple[int, int]]:
    """The cells under random points of the ground: nearly all of a small area's, a sample of a large one's."""
    extents = shapely.bounds(shapely.get_parts(ground_px)).reshape(-1, 4)
    if not len(extents):
        return set()
    chosen = extents[rng.choice(len(extents), 4000, p=boxes.areas(extents) / boxes.areas(extents).sum())]
    points = rng.uniform(chosen[:, :2], chosen[:, 2:])
    return {*map(tuple, (points[shapely.intersects_xy(ground_px, *points.T)] // side_px).astype(int))}


def _has_class(image: LabelledImage, number: int) -> bool:
    return any(image.class_of(row) == number for row in np.flatnonzero(image.labels == 0).tolist())


def _held_out(cells: Sequence[Cell]) -> set[Cell]:
    """About a fifth of the objects of each class, never most of them, and a fifth of the empty cells."""
    totals = np.sum([cell.targets for cell in cells], axis=0)
    held_out = set([cell for cell in cells if not any(cell.targets)][4 :: round(1 / VALIDATION_SHARE)])
    taken = np.zeros_like(totals)
    for number in np.argsort(totals, kind="stable"):  # the rarest class has the fewest cells to choose from
        for cell in (cell for cell in cells if cell.targets[number] and cell not in held_out):
            if taken[number] < VALIDATION_SHARE * totals[number] and (taken + cell.targets <= totals / 2).all():
                held_out.add(cell)
                taken += cell.targets
    return held_out


def _ground_of(cells: set[Cell], scene: LabelledScene) -> shapely.Geometry:
    squares = []
    for cell in cells:
        grid, square = cell.scene.grid, shapely.box(*cell.box_px)
        if cell.scene is scene:
            squares.append(square)
        elif grid.scene.crs and scene.grid.scene.crs:
            on_map = project(grid.to_map(shapely.get_coordinates(square)), grid.scene.crs, scene.grid.scene.crs)
            if np.isfinite(corners_px := scene.grid.from_map(on_map)).all():
                squares.append(shapely.convex_hull(shapely.multipoints(corners_px)))
    return shapely.union_all(squares)


def _tile(
    cell: Cell, reader: Reader, margin_px: int, ground_px: shapely.Geometry, only_the_cell: bool
) -> LabelledImage:
    scene = cell.scene
    whole = np.array([0, 0, *scene.grid.size])
    frame = boxes.intersections(np.add(cell.box_px, (-margin_px, -margin_px, margin_px, margin_px)), whole)
    left, top, right, bottom = frame.tolist()
    sample = reader.read((left, top, right, bottom))
    valid = sample.valid & pixels_in(ground_px, (left, top, right, bottom))
    near = boxes.share_inside(scene.boxes_px, frame) > 0
    boxes_px, labels = scene.boxes_px[near], scene.labels[near].copy()
    corner = np.tile(frame[:2], 2)
    for row, (x0, y0, x1, y1) in enumerate((boxes_px - corner).clip(0).round().astype(int)):
        if valid[y0:y1, x0:x1].sum() < 0.7 * boxes.areas(boxes_px[row]):
            labels[row] = IGNORED
    if only_the_cell:  # what lies in the margin is scored in its own cell, or was trained on
        centres = boxes.centres(boxes_px)
        labels[((centres < cell.box_px[:2]) | (centres >= cell.box_px[2:])).any(axis=1)] = IGNORED
    hard_negatives_px = scene.hard_negatives_px[boxes.share_inside(scene.hard_negatives_px, np.array(cell.box_px)) > 0]
    return LabelledImage(
        sample.rgb * valid[..., None],
        scene.grid.gsd_m,
        (boxes_px - corner).astype(np.float32),
        labels,
        parts_labelled=bool((scene.labels > 0).any()),
        valid=None if valid.all() else valid,
        hard_negatives_px=hard_negatives_px - corner,
        classes=scene.classes[near],
    )
