"""A scene whose red, green and blue are three files, as in a STAC item with an asset for each band."""

from contextlib import ExitStack
from functools import cached_property

import numpy as np

from geodetect.errors import SceneError
from geodetect.raster import levels
from geodetect.raster.bands import Bands
from geodetect.raster.levels import Level, Span
from geodetect.raster.scene import Scene
from geodetect.raster.source import Source


class BandFiles(Scene):
    """The red file stands for the scene in all but its pixels."""

    def __init__(self, source: Source, crs: str | None, gsd_m: float | None, height: float | str | None) -> None:
        super().__init__(source, crs, gsd_m, None, height)
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._others = [
                self._open.enter_context(Scene(each, crs, gsd_m, None, height)) for each in source.green_blue
            ]
            for other in self._others:
                if (other.full.size, other.dataset.transform) != (self.full.size, self.dataset.transform):
                    raise SceneError(
                        f"{other.name} is not on the grid of {self.name}, so they make no colour picture. "
                        "Stack the bands with gdalbuildvrt -separate, and give that."
                    )
            on_failure.pop_all()
        self._twins: dict[tuple[str, tuple[int, int]], Level] = {}

    @cached_property
    def bands(self) -> Bands:
        return Bands((1,), "red, with green and blue from their own files")

    @cached_property
    def _sample_level(self) -> Level:
        return self._shared(super()._sample_level)

    def level_for(self, shrink: float) -> Level:
        return self._shared(super().level_for(shrink))

    def _shared(self, level: Level) -> Level:
        """That level if the other files have one of its size, else the full one."""
        for other in self._others if level is not self.full else ():
            with other.source.reading():
                for index in range(len(other.dataset.overviews(1))):
                    if (other.name, level.size) not in self._twins:
                        twin = levels.overview(other.source, other.full, index)
                        self._open.callback(twin.dataset.close)
                        self._twins[other.name, twin.size] = twin
        return level if all((other.name, level.size) in self._twins for other in self._others) else self.full

    def decode(self, level: Level, span: Span) -> tuple[np.ndarray, np.ndarray | None]:
        decoded = [super().decode(level, span)]
        for other in self._others:
            with other.source.reading():
                decoded.append(other.decode(self._twins.get((other.name, level.size), other.full), span))
        gaps = [own for _, own in decoded if own is not None]
        return np.concatenate([planes[:1] for planes, _ in decoded]), np.logical_or.reduce(gaps) if gaps else None
