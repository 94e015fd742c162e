"""Reads a result's scenes again, as its scans read them."""

import math
from collections import OrderedDict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self, TypeVar

import cv2
import numpy as np
from pyproj import CRS

from geodetect.errors import GeodetectError, OutputError
from geodetect.geometry.geodesy import project
from geodetect.raster.fingerprints import fingerprint_of
from geodetect.raster.grid import Grid
from geodetect.raster.reader import Reader, WindowPixels
from geodetect.report.handout import Handout
from geodetect.scanning.prepared import prepared_again

UNREADABLE, REPLACED = "cannot be read now", "no longer holds the imagery that was scanned"

_MOST_OPEN = 9  # a tile and its neighbours
_LATTICE = 9

Read = TypeVar("Read")


class OpenScene:
    """Cheapest when it is read from north to south."""

    def __init__(self, handout: Handout, row: int, cleanup: ExitStack) -> None:
        facts = handout.scenes["facts"][row]
        source = handout.source_named(facts.scene)
        self._prepared = cleanup.enter_context(prepared_again(source, facts.reading))
        self._cleanup = cleanup
        self._readers: dict[float, Reader] = {}
        self.grid, self.crs = self._prepared.grid, self._prepared.scene.crs
        if facts.content is None:  # format 1 has no fingerprints, but one file cannot show both sides of a comparison
            self.is_replaced = (handout.scenes["scene"][row + 1 :] == facts.scene).any()
        else:
            self.is_replaced = (
                fingerprint_of(self._prepared.scene.source, self._prepared.scene.dataset).content != facts.content
            )

    def reader(self, shrink: float) -> Reader:
        """The coarsest one that shrinks the scene by no more than so much."""
        return self.reader_at(self.grid.gsd_m * 2 ** math.floor(math.log2(max(shrink, 1))))

    def reader_at(self, gsd_m: float) -> Reader:
        if gsd_m not in self._readers:
            self._readers[gsd_m] = self._cleanup.enter_context(self._prepared.reader(gsd_m))
        return self._readers[gsd_m]

    def to_px(self, points: np.ndarray, crs: CRS | None, grid: Grid | None = None) -> np.ndarray:
        return (grid or self.grid).from_map(project(points, crs, self.crs))

    def warped(
        self, to_map: Callable[[np.ndarray], np.ndarray], crs: CRS | None, size: tuple[int, int]
    ) -> WindowPixels:
        """Into a picture of that width and height, whose pixels `to_map` places in `crs`."""
        width, height = size
        xs, ys = (np.linspace(0, side, _LATTICE) for side in size)
        nodes = to_map(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2))
        top_edge = self.to_px(nodes[[0, _LATTICE - 1]], crs)
        shrink = float(np.linalg.norm(top_edge[1] - top_edge[0])) / width
        reader = self.reader(shrink)
        nodes_px = self.to_px(nodes, crs, reader.grid)
        low = np.floor(nodes_px.min(axis=0) - 2).clip(0, np.subtract(reader.grid.size, 1)).astype(int)
        high = np.ceil(nodes_px.max(axis=0) + 2).clip(low + 1, reader.grid.size).astype(int)
        pixels = reader.read((*low.tolist(), *high.tolist()))

        # What is left of the shrinking is done by averaging, since sampling would make roofs and furrows shimmer.
        small = np.ceil((high - low) / max(shrink * self.grid.gsd_m / reader.grid.gsd_m, 1)).astype(int)
        rgba = np.dstack([pixels.rgb, pixels.valid * np.uint8(255)])
        rgba = cv2.resize(rgba, small.tolist(), interpolation=cv2.INTER_AREA)
        nodes_px = ((nodes_px - low) * small / (high - low) - 0.5).reshape(_LATTICE, _LATTICE, 2)
        across, down = _weights(xs, width), _weights(ys, height)
        places = [down @ nodes_px[..., axis].astype(np.float32) @ across.T for axis in (0, 1)]
        rgb = cv2.remap(rgba[..., :3], places[0], places[1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        return WindowPixels(rgb, cv2.remap(rgba[..., 3], places[0], places[1], cv2.INTER_NEAREST) > 200)


def _weights(nodes: np.ndarray, length: int) -> np.ndarray:
    """(length, nodes): linear interpolation from the nodes to the centre of each pixel."""
    weights = [np.interp(np.arange(length) + 0.5, nodes, unit) for unit in np.eye(len(nodes))]
    return np.column_stack(weights).astype(np.float32)


class Imagery:
    """A context manager. Scenes are named by their rows of `Handout.scenes`."""

    def __init__(self, handout: Handout) -> None:
        self._handout = handout
        self._open: OrderedDict[int, tuple[OpenScene, ExitStack]] = OrderedDict()
        self.lost: dict[int, str] = {}  # why a scene gives no pictures

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for _scene, cleanup in self._open.values():
            cleanup.close()

    def read(self, row: int, how: Callable[[OpenScene], Read]) -> Read | None:
        """None if the scene is lost."""
        try:
            scene = None if row in self.lost else self._scene(row)
            return how(scene) if scene else None
        except OutputError:  # a full disk is no fault of the scene
            raise
        except GeodetectError:
            self.lost[row] = UNREADABLE
            return None

    def _scene(self, row: int) -> OpenScene | None:
        if row not in self._open:
            if len(self._open) == _MOST_OPEN:
                self._open.popitem(last=False)[1][1].close()
            with ExitStack() as cleanup:
                scene = OpenScene(self._handout, row, cleanup)
                if scene.is_replaced:
                    self.lost[row] = REPLACED
                    return None
                self._open[row] = scene, cleanup.pop_all()
        self._open.move_to_end(row)
        return self._open[row][0]
