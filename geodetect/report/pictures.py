"""Cuts the pictures of finds and sites, as sharp and as many as a file that is to be mailed has room for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import shapely

from geodetect.geometry import boxes
from geodetect.geometry.lonlat_boxes import in_degrees
from geodetect.raster.grid import Grid
from geodetect.report.handout import Handout
from geodetect.report.imagery import Imagery, OpenScene
from geodetect.report.subjects import EMPTY_PLACE, FIND, NEAR_MISS, NO_SCENE, SITE, Subjects
from geodetect.scanning.progress import Progress

_SIDES_PX = (1600, 1280, 1024, 800, 640, 512, 400)  # at the last of these, pictures are left out and not made coarser
_LEAST_SITE_PX = 512  # a site's picture shows more ground than a find's
_MINOR_SHARE = 5 / 8  # of the side
_SMALLEST_PX = 128  # smaller ones are enlarged, so that the outline stays thin
_QUALITY = 70
_BYTES_A_PIXEL, _BYTES_A_FILE = 0.21, 500  # of that JPEG, on busy industrial ground
_NO_IMAGERY_RGB = (214, 218, 224)
_COLOURS_RGB = {FIND: (255, 214, 10), NEAR_MISS: (255, 255, 255), EMPTY_PLACE: (255, 255, 255), SITE: (0, 229, 255)}


@dataclass(frozen=True)
class Picture:
    jpeg: bytes
    scene: int
    width_m: float
    metres_a_pixel: float


@dataclass(frozen=True)
class Pictures:
    columns: list[dict[int, Picture]]  # for each set of subjects, by row
    rows_with_room: int  # the later rows were left out

    @property
    def size(self) -> int:
        return sum(len(picture.jpeg) for column in self.columns for picture in column.values())


@dataclass
class _Canvas:
    rgb: np.ndarray
    valid: np.ndarray
    grid: Grid
    corner_px: np.ndarray
    zoom: float  # its pixels for one of the grid's

    def to_map(self, points: np.ndarray) -> np.ndarray:
        return self.grid.to_map(points / self.zoom + self.corner_px)


class Cutter:
    def __init__(self, handout: Handout, imagery: Imagery, progress: Progress) -> None:
        self._handout, self._imagery, self._progress = handout, imagery, progress

    def cut(self, columns: Sequence[Subjects], room_bytes: float) -> Pictures:
        """Rows come in the order of their need. Sites are never left out, whatever room there is."""
        are_sites, count = columns[0].are_sites, len(columns[0].scenes)
        for side_px in (side for side in _SIDES_PX if side >= _LEAST_SITE_PX or not are_sites):
            needed = np.cumsum(sum(self._likely_bytes(subjects, side_px) for subjects in columns))
            if needed[-1:].sum() <= room_bytes:
                break
        rows = count if are_sites else int(np.searchsorted(needed, room_bytes, "right"))

        wanted = [
            (scene, -top, number, row)
            for number, subjects in enumerate(columns)
            for row, (scene, top) in enumerate(
                zip(subjects.scenes[:rows], shapely.bounds(subjects.shapes)[:, 3], strict=False)
            )
            if scene != NO_SCENE and not np.isnan(top)
        ]
        most_px = [_most_px(subjects, side_px) for subjects in columns]
        made: list[dict[int, Picture]] = [{} for _ in columns]
        for done, (_, _, number, row) in enumerate(sorted(wanted), 1):
            if picture := self._picture(columns[number], row, int(most_px[number][row])):
                made[number][row] = picture
            self._progress.advance("site pictures" if are_sites else "pictures", done, len(wanted))

        if not are_sites:  # the estimate may have been too low
            sizes = [sum(len(column[row].jpeg) for column in made if row in column) for row in range(rows)]
            rows = int(np.searchsorted(np.cumsum(sizes), room_bytes, "right"))
        return Pictures([{row: each for row, each in column.items() if row < rows} for column in made], rows)

    def _likely_bytes(self, subjects: Subjects, side_px: int) -> np.ndarray:
        gsd_m = np.append(self._handout.scenes["gsd_m"].to_numpy(float), np.nan)[subjects.scenes]
        sides_px = (subjects.sizes_m * subjects.margin / gsd_m).clip(_SMALLEST_PX, _most_px(subjects, side_px))
        return np.nan_to_num(sides_px**2 * _BYTES_A_PIXEL + _BYTES_A_FILE)

    def _picture(self, subjects: Subjects, row: int, most_px: int) -> Picture | None:
        scene = int(subjects.scenes[row])
        canvas = self._imagery.read(scene, partial(_canvas_round, subjects, row, most_px))
        if canvas is None:
            return None
        outlines = self._imagery.read(scene, partial(_outlines_px, subjects, row, canvas)) or []
        if not canvas.valid.all():
            self._fill_from_neighbours(canvas, scene)
            canvas.rgb[~canvas.valid] = _NO_IMAGERY_RGB
        rgb = _with_outlines(canvas.rgb, outlines)
        if subjects.are_sites and canvas.valid.any():  # a site's surroundings may reach far beyond a small scene
            left, top, width, height = cv2.boundingRect(canvas.valid.view(np.uint8))
            rgb = rgb[top : top + height, left : left + width]
        settings = (cv2.IMWRITE_JPEG_QUALITY, _QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1)
        jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), settings)[1].tobytes()
        pixel_m = canvas.grid.gsd_m / canvas.zoom
        return Picture(jpeg, scene, rgb.shape[1] * pixel_m, max(pixel_m, canvas.grid.gsd_m))

    def _fill_from_neighbours(self, canvas: _Canvas, scene: int) -> None:
        """Other tiles of that moment show what lies beyond this one's edge."""
        handout, side, crs = self._handout, len(canvas.rgb), canvas.grid.scene.crs
        if len(handout.scenes) == 1:
            return
        frame = shapely.transform(np.array([shapely.box(0, 0, side, side)]), canvas.to_map)
        moments = handout.scenes["moment"].to_numpy()
        for other in sorted(handout.imaged.touching(shapely.bounds(in_degrees(frame, crs)))[1].tolist()):
            if other == scene or moments[other] != moments[scene] or canvas.valid.all():
                continue
            if handout.target.moves and handout.scenes["date"][other] != handout.scenes["date"][scene]:
                continue
            if pixels := self._imagery.read(other, lambda each: each.warped(canvas.to_map, crs, (side, side))):
                np.copyto(canvas.rgb, pixels.rgb, where=(pixels.valid & ~canvas.valid)[..., None])
                canvas.valid |= pixels.valid


def _most_px(subjects: Subjects, side_px: int) -> np.ndarray:
    is_minor = np.zeros(len(subjects.scenes), bool) if subjects.is_minor is None else subjects.is_minor
    return np.where(is_minor, side_px * _MINOR_SHARE, side_px)


def _canvas_round(subjects: Subjects, row: int, most_px: int, scene: OpenScene) -> _Canvas:
    """In the scene's own pixels if they fit."""
    corners = shapely.get_coordinates(subjects.shapes[row])
    reader = scene.reader(np.ptp(scene.to_px(corners, subjects.crs), axis=0).max() * subjects.margin / most_px)
    corners_px = scene.to_px(corners, subjects.crs, reader.grid)
    box_px = np.concatenate([corners_px.min(axis=0), corners_px.max(axis=0)])
    side = max(math.ceil(boxes.sizes(box_px).max() * subjects.margin), 16)
    left, top = np.round(boxes.centres(box_px) - side / 2).astype(int).tolist()
    pixels = reader.read((left, top, left + side, top + side))
    size = min(max(side, _SMALLEST_PX), most_px)
    rgb = cv2.resize(pixels.rgb, (size, size), interpolation=cv2.INTER_AREA if size < side else cv2.INTER_CUBIC)
    valid = cv2.resize(pixels.valid.view(np.uint8), (size, size), interpolation=cv2.INTER_NEAREST_EXACT)
    if size != side and not valid.all():  # resampling has darkened the last pixels before the edge
        valid = cv2.erode(valid, np.ones((2 * math.ceil(size / side) + 1,) * 2, np.uint8))
    return _Canvas(rgb, valid.astype(bool), reader.grid, np.array([left, top]), size / side)


def _outlines_px(subjects: Subjects, row: int, canvas: _Canvas, scene: OpenScene) -> list[tuple[np.ndarray, str]]:
    return [
        ((scene.to_px(shapely.get_coordinates(part), subjects.crs, canvas.grid) - canvas.corner_px) * canvas.zoom, kind)
        for shape, kind in subjects.outlines(row)
        for part in shapely.get_parts(shape)
    ]


def _with_outlines(rgb: np.ndarray, outlines: list[tuple[np.ndarray, str]]) -> np.ndarray:
    """Thick enough to show in a thumbnail."""
    thickness = max(round(len(rgb) / 220), 1)
    for points_px, kind in outlines:
        points = np.round(points_px).astype(np.int32)
        if kind == SITE:
            centre, radius = points[0].tolist(), 5 * thickness + 2
            cv2.circle(rgb, centre, radius, (0, 0, 0), thickness + 2, cv2.LINE_AA)
            cv2.circle(rgb, centre, radius, _COLOURS_RGB[kind], thickness, cv2.LINE_AA)
        else:
            cv2.polylines(rgb, [points], True, _COLOURS_RGB[kind], thickness, cv2.LINE_AA)
    return rgb
