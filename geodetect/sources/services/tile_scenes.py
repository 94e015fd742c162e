"""From a layer of tiles to scenes: one for each group of neighbouring areas, at the level that suits the model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice

import numpy as np
import shapely

from geodetect.errors import SceneError, UsageError
from geodetect.geometry.geodesy import WGS84, ground_steps_m, parsed_crs, project
from geodetect.raster.fingerprints import digest
from geodetect.raster.remote import cache
from geodetect.raster.remote.addresses import identity, public
from geodetect.raster.remote.client import Client
from geodetect.raster.remote.tile_scene import header_of
from geodetect.raster.remote.tiles import Run, TileMatrix, TileSet, count_of
from geodetect.raster.source import Source
from geodetect.sources.services.layer import TileLayer
from geodetect.sources.services.wanted import Wanted

MAX_TILES = 2_000_000
_FINE_ENOUGH = 1.2  # times the model's resolution. The next level would cost four times the requests
_MARGIN_SHARE = 0.15  # the most that tiles for a margin may add to those of the ground itself
_STRAIGHT_DEG = 0.01  # a line this short stays straight in any CRS
_PROBES = 6
_OTHER_LEVELS = (-1, 1, 2)  # to try, where a service turns out not to have the one that suits


@dataclass(frozen=True)
class _Patch:
    """A ground, as one layer sees it."""

    ground_deg: shapely.Geometry
    ground: shapely.Geometry  # in the layer's CRS
    unit_m: float  # what one unit of that CRS measures there, the longer way


@dataclass
class TileScenes:
    address: str
    layer: TileLayer
    wanted: Wanted
    client: Client
    zoom: int | None = None
    acquired: datetime | None = None
    _copies: dict[int, str] = field(default_factory=dict)  # by level

    def sources(self) -> list[Source]:
        patches = self._patches()
        level_shift = 0 if self.layer.is_described else self._probe(patches)
        planned = [(patch, tiles) for patch in patches if (tiles := self._tiles(patch, level_shift)).runs]
        if not planned:
            raise SceneError(f"{self._name} has no imagery where the sites or areas lie. Check both.")
        if (count := sum(count_of(tiles.runs) for _, tiles in planned)) > MAX_TILES:
            raise self._too_many(count)
        return [self._source(patch, tiles) for patch, tiles in planned]

    @property
    def _name(self) -> str:
        return public(self.address)

    def _too_many(self, count: float) -> SceneError:
        return SceneError(
            f"{self._name} would be asked for about {count:,.0f} tiles, and the limit is {MAX_TILES:,} a run. "
            "Give a smaller area, or download the imagery as files."
        )

    def _patches(self) -> list[_Patch]:
        layer, crs = self.layer, parsed_crs(self.layer.matrices[0].crs)
        grounds = self.wanted.grounds_deg or ([shapely.box(*layer.own_ground_deg)] if layer.own_ground_deg else [])
        if not grounds:
            raise UsageError(
                f"{self._name} is a service, so say where to look: give --aoi, or an inventory's --register."
            )
        if layer.bounds_deg and layer.bounds_deg[0] < layer.bounds_deg[2]:
            grounds = [ground for ground in grounds if ground.intersects(shapely.box(*layer.bounds_deg))]
        patches = []
        for ground_deg in grounds:
            points_deg = shapely.get_coordinates(shapely.segmentize(ground_deg, _STRAIGHT_DEG))
            if not np.isfinite(points := project(points_deg, WGS84, crs)).all():
                continue  # too far from the layer's CRS to have a place in it
            ground = shapely.set_coordinates(shapely.segmentize(ground_deg, _STRAIGHT_DEG), points)
            centre, step = shapely.get_coordinates(ground.centroid), layer.matrices[-1].pixel_size
            steps_m = ground_steps_m(centre, np.add(centre, (step, 0)), np.add(centre, (0, step)), crs)[0]
            if (unit_m := float(np.linalg.norm(steps_m, axis=0).max() / step)) > 0:
                patches.append(_Patch(ground_deg, shapely.make_valid(ground), unit_m))
        return patches

    def _matrix(self, patch: _Patch, level_shift: int) -> TileMatrix:
        matrices = self.layer.matrices
        if self.zoom is not None:
            if chosen := next((matrix for matrix in matrices if matrix.level == self.zoom), None):
                return chosen
            raise UsageError(
                f"--zoom is {self.zoom}, and {self._name} has the levels {matrices[0].level} to {matrices[-1].level}."
            )
        too_coarse = sum(each.pixel_size * patch.unit_m > _FINE_ENOUGH * self.wanted.gsd_m for each in matrices)
        return matrices[min(max(too_coarse + level_shift, 0), len(matrices) - 1)]

    def _tiles(self, patch: _Patch, level_shift: int) -> TileSet:
        matrix = self._matrix(patch, level_shift)
        if (count := patch.ground.area / abs(matrix.steps.prod())) > MAX_TILES:
            raise self._too_many(count)
        return TileSet(identity(self.address), matrix, self._runs(patch, matrix), self._copy(matrix), self.client)

    def _copy(self, matrix: TileMatrix) -> str:
        """Imagery that has been given a date is not taken for that of another, nor ever exchanged for newer."""
        if matrix.level not in self._copies:
            key = digest(identity(matrix.address), matrix.level, self.acquired)[:24]
            self._copies[matrix.level] = cache.current_copy(key, expires=self.acquired is None)
        return self._copies[matrix.level]

    def _runs(self, patch: _Patch, matrix: TileMatrix) -> tuple[Run, ...]:
        """With as much of a margin as is cheap. A site lies in the middle of its ground, and needs none."""
        own = matrix.runs_under(patch.ground)
        margin = self.wanted.margin_px * self.wanted.gsd_m / patch.unit_m
        for share in () if self.wanted.is_round_sites else (1, 1 / 2, 1 / 4):
            runs = matrix.runs_under(patch.ground.buffer(share * margin, quad_segs=2))
            if count_of(runs) <= (1 + _MARGIN_SHARE) * count_of(own):
                return runs
        return own

    def _probe(self, patches: Sequence[_Patch]) -> int:
        """Learn the size of the tiles from one that is needed anyway, and which way to shift the level, if at all."""
        spread = patches[:: max(len(patches) // _PROBES, 1)][:_PROBES]
        for shift in (0, *(_OTHER_LEVELS if self.zoom is None else ())):
            sets = [self._tiles(patch, shift) for patch in spread if shift >= 0 or self._is_usable(patch, shift)]
            if (picture := _any_picture(sets)) is not None:
                self.layer = replace(
                    self.layer, matrices=[_resized(each, len(picture)) for each in self.layer.matrices]
                )
                return shift
        return 0

    def _is_usable(self, patch: _Patch, level_shift: int) -> bool:
        return self._matrix(patch, level_shift).pixel_size * patch.unit_m <= self.wanted.coarsest_gsd_m

    def _source(self, patch: _Patch, tiles: TileSet) -> Source:
        ground = shapely.to_wkb(patch.ground_deg)
        mark = digest(tiles.service, ground, self.acquired)[:8]
        name = f"{self._name}#{tiles.matrix.level}/{tiles.extent[0]}/{tiles.extent[1]}-{mark}"
        return Source(header_of(tiles), name, self.acquired, ground_wkb=ground, tiles=replace(tiles, mark=mark))


def _any_picture(sets: Sequence[TileSet]) -> np.ndarray | None:
    """Raises if every tile that was tried failed, so that a wrong key is reported once and not for each scene."""
    failures, tried = [], 0
    for tiles in sets:
        each = _PROBES // len(sets)
        step = max(count_of(tiles.runs) // each, 1)
        for tile in islice(tiles, step // 2, step * each, step):
            tried += 1
            try:
                if (picture := tiles.picture(tile)) is not None:
                    return picture
            except SceneError as error:
                failures.append(error)
                if len(failures) == tried >= min(len(sets), 2):
                    raise
    return None


def _resized(matrix: TileMatrix, side_px: int) -> TileMatrix:
    size = matrix.pixel_size * matrix.tile_height / side_px
    return replace(matrix, pixel_size=size, tile_width=side_px, tile_height=side_px)
