"""A scene with every decision made on how it is read. Scans, looks across seams, reports and training all use it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, Self

import geopandas
import shapely

from geodetect.errors import SceneError, VectorError
from geodetect.geometry.geodesy import WGS84, polygonal, project_bounds
from geodetect.inputs.areas import Areas
from geodetect.models.card import Card
from geodetect.models.detector import WINDOW_PX
from geodetect.raster.grid import Grid
from geodetect.raster.masks import masked_ground, on_grid
from geodetect.raster.outlines import outline
from geodetect.raster.reader import Reader
from geodetect.raster.scene import Scene
from geodetect.raster.source import Source
from geodetect.raster.stretch import Stretch
from geodetect.scanning.options import ScanOptions, own_cloud_masks
from geodetect.sources.stored import as_scanned, stored_form

MAX_WINDOWS = 2_000_000
_SLACK_PX = 4
_READING_OPTIONS = ("crs", "gsd", "bands", "height")

Reading = dict[str, Any]  # as JSON: the options and the stretch that give a scene's pixels again


class OutsideAreaError(VectorError):
    """The area of interest misses the scene."""


@dataclass(frozen=True, eq=False)
class PreparedScene:
    """All geometry is in the pixels of `grid`."""

    grid: Grid
    options: ScanOptions
    aoi_px: shapely.Geometry | None
    masked_px: shapely.Geometry
    ground_px: shapely.Geometry  # what is to be looked at: in the area of interest, stored in the file, not masked
    stretch: Stretch | None
    marked_cloud_px: shapely.Geometry | None = None  # what its delivery's cloud mask, if any, took out of `ground_px`
    own_px: shapely.Geometry | None = None  # of a service's scene: the areas, or the sites' ground, that it is for

    @classmethod
    def of(
        cls,
        scene: Scene,
        gsd_m: float,
        options: ScanOptions,
        overlap_px: int = 0,
        must_meet_aoi: bool = True,
        reading: Reading | None = None,
    ) -> Self:
        """With the `reading` of an earlier scan, it has that scan's stretch."""
        grid = Grid(scene, gsd_m)
        aoi_px, own_px, ground_px = None, None, grid.footprint
        if options.aoi:
            aoi_px = on_grid(options.aoi, grid)
            ground_px = polygonal(ground_px.intersection(aoi_px))
            if ground_px.is_empty and must_meet_aoi:
                raise OutsideAreaError(_miss(options.aoi, grid))
            shapely.prepare(aoi_px)
        if scene.source.ground_wkb:
            own = geopandas.GeoDataFrame(geometry=[shapely.from_wkb(scene.source.ground_wkb)], crs=WGS84)
            # An AOI's own outline is exact, and this copy of it has been through degrees.
            own_px = on_grid(Areas(scene.name, own), grid).buffer(_SLACK_PX if options.aoi else 0)
            ground_px = polygonal(ground_px.intersection(own_px))
            if ground_px.is_empty and must_meet_aoi:
                raise OutsideAreaError(_miss(Areas("round the sites", own), grid))
        refuse_too_many_windows(scene, ground_px.area / (WINDOW_PX - overlap_px) ** 2)
        masked_px = masked_ground(options.mask, grid) if options.mask else shapely.MultiPolygon()
        if not masked_px.is_empty:
            ground_px = polygonal(ground_px.difference(masked_px))
        own_clouds, marked_cloud_px = own_cloud_masks(scene), None
        if own_clouds:
            cloud_px = shapely.union_all([masked_ground(mask, grid) for mask in own_clouds])
            marked_cloud_px, masked_px = polygonal(ground_px.intersection(cloud_px)), masked_px.union(cloud_px)
            ground_px = polygonal(ground_px.difference(cloud_px))
        if max(grid.size) > WINDOW_PX and scene.stored_blocks is not None:
            stored = shapely.transform(outline(scene.stored_blocks), lambda blocks: blocks * scene.full.block)
            ground_px = polygonal(ground_px.intersection(grid.from_scene_px(stored)))
        wanted = None if ground_px.is_empty else grid.to_scene_px(ground_px).bounds
        stretch = _stretch_of(reading) if reading else scene.fit_stretch(wanted, grid.to_scene_px(masked_px))
        return cls(grid, options, aoi_px, masked_px, ground_px, stretch, marked_cloud_px, own_px)

    @property
    def scene(self) -> Scene:
        return self.grid.scene

    def min_score(self, card: Card) -> float:
        return card.threshold if self.options.min_score is None else self.options.min_score

    def reader(self, gsd_m: float | None = None) -> Reader:
        """Of `grid`, or of the same picture at another resolution."""
        return Reader(self.grid if gsd_m is None else Grid(self.scene, gsd_m), self.stretch)

    def reading(self) -> Reading:
        options = {name: getattr(self.options, name) for name in _READING_OPTIONS}
        options["bands"] = options["bands"] or self.scene.source.bands
        return {"options": options, "stretch": self.stretch and asdict(self.stretch)} | stored_form(self.scene.source)


@contextmanager
def prepared_again(source: Source, reading: Reading | None) -> Iterator[PreparedScene]:
    """The whole scene at its own resolution, looking as it did in an earlier scan. Format 1 stored no `reading`."""
    options = ScanOptions.of(**reading["options"]) if reading else ScanOptions()
    with options.open(as_scanned(source, reading)) as scene:
        grid = Grid(scene, float(scene.placement.pixel_m.min()))
        stretch = _stretch_of(reading) if reading else scene.fit_stretch()
        yield PreparedScene(grid, options, None, shapely.MultiPolygon(), grid.footprint, stretch)


def _stretch_of(reading: Reading) -> Stretch | None:
    return reading["stretch"] and Stretch(**reading["stretch"])


def refuse_too_many_windows(scene: Scene, count: float) -> None:
    if count > MAX_WINDOWS:
        raise SceneError(
            f"{scene.name} needs about {count:,.0f} windows, and the limit is {MAX_WINDOWS:,} a scene. "
            "Scan part of it with --aoi, or cut it into scenes for `geodetect inventory`."
        )


def _miss(areas: Areas, grid: Grid) -> str:
    extents = [tuple(areas.table.total_bounds), grid.map_bounds]
    if grid.scene.crs:
        systems = (areas.table.crs, grid.scene.crs)
        extents = [project_bounds(extent, crs, WGS84) for extent, crs in zip(extents, systems, strict=True)]
    first, second = ("x {0:.5f} to {2:.5f}, y {1:.5f} to {3:.5f}".format(*extent) for extent in extents)
    if grid.scene.crs:
        first, second = (text.replace("x ", "lon ").replace("y ", "lat ") for text in (first, second))
    return (
        f"The area of interest {areas.name} ({first}) misses {grid.scene.name} ({second}). Check both, and their CRS."
    )
