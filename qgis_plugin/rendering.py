"""Render a raster layer that only QGIS can read, such as MBTiles or an ArcGIS map, into GeoTIFFs for the command."""

from __future__ import annotations

from pathlib import Path

from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeedback,
    QgsGeometry,
    QgsProcessingFeedback,
    QgsProcessingMultiStepFeedback,
    QgsRasterBlockFeedback,
    QgsRasterLayer,
    QgsRectangle,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QImage

from .grid import Block, Grid
from .ground import unit_m
from .process import Failure, check_cancel
from .workspace import folder_for

MARGIN_PX = 256  # rendered round the area, so that an object on its edge is seen whole
MAX_PIXELS = 2_000_000_000
TILE_TOLERANCE = 1.1  # tiles this much coarser than wanted will do; the next level costs four times the requests
GEOTIFF_OPTIONS = ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "SPARSE_OK=YES", "BIGTIFF=YES", "ALPHA=YES"]


class LayerPicture:
    """A copy of a layer as it is drawn. Make it on the layer's thread; `render` may then run on another."""

    def __init__(self, layer: QgsRasterLayer) -> None:
        self.name = layer.name()
        self.crs = layer.crs()
        self.source = layer.source()
        self.extent = layer.extent()
        self.provider = provider = layer.dataProvider().clone()
        self.renderer = layer.renderer().clone()
        self.renderer.setInput(provider)
        self.renderer.setOpacity(1)
        self.tile_steps = sorted(provider.nativeResolutions())
        self.own_steps = self.tile_steps[:1] * 2 or [0, 0]  # a WMS does not say how fine it is
        if not self.tile_steps and provider.xSize():
            self.own_steps = [self.extent.width() / provider.xSize(), self.extent.height() / provider.ySize()]

    def render(self, area: QgsGeometry | None, gsd_m: float, feedback: QgsProcessingFeedback) -> list[Path]:
        """Render `area` (in the layer's CRS) or the whole layer, into a file for each group of nearby polygons."""
        if not self.crs.isValid():
            raise Failure(f"{self.name} has no CRS. Set one in the layer's properties.")
        area = area or QgsGeometry.fromRect(self.extent)
        if not area.intersects(self.extent):
            raise Failure(
                f"The area ({area.boundingBox().toString(4)}) misses {self.name} ({self.extent.toString(4)})."
            )
        groups = self._groups(area, gsd_m)
        steps, reading, paths = QgsProcessingMultiStepFeedback(len(groups), feedback), QgsRasterBlockFeedback(), []
        for number, group in enumerate(groups):
            steps.setCurrentStep(number)
            if (path := self._render_group(group, gsd_m, reading, steps)).exists():
                paths.append(path)
            else:
                forget_rendering(path)
        cause = "".join(f" ({error})" for error in reading.errors()[:1])
        if not paths:
            raise Failure(f"{self.name} gave no imagery there{cause}. Check the area, the server and the network.")
        if cause or len(paths) < len(groups):
            feedback.pushWarning(f"Parts of {self.name} did not load, and are left out of the coverage{cause}.")
        return paths

    def _groups(self, area: QgsGeometry, gsd_m: float) -> list[QgsGeometry]:
        """Polygons whose margins would meet share a picture."""
        parts = [part for part in area.asGeometryCollection() if part.intersects(self.extent)]
        boxes = [part.boundingBox().intersect(self.extent) for part in parts]
        padded = [box.buffered(MARGIN_PX * gsd_m / min(unit_m(box.center(), self.crs))) for box in boxes]
        clumps = QgsGeometry.unaryUnion([QgsGeometry.fromRect(box) for box in padded]).asGeometryCollection()
        return [area.intersection(clump) for clump in clumps]

    def _render_group(
        self, area: QgsGeometry, gsd_m: float, reading: QgsRasterBlockFeedback, feedback: QgsProcessingFeedback
    ) -> Path:
        """What the server withholds stays transparent. If that is all, the file is not made."""
        grid = self._grid(area.boundingBox(), gsd_m)
        path = folder_for(self.source, grid, area.asWkt()) / "rendered.tif"
        blocks = [block for block in grid.blocks_px() if area.intersects(grid.extent(*block, MARGIN_PX))]
        done = _blocks_done(path)
        if not done:
            path.unlink(missing_ok=True)
        if done < len(blocks):  # else the file must stay untouched, or the command would scan it afresh
            feedback.setProgressText(f"Rendering {self.name} at {grid.width_px:,} x {grid.height_px:,} pixels")
            self._fill(path, grid, blocks, reading, feedback)
        return path

    def _fill(
        self, path: Path, grid: Grid, blocks: list[Block], reading: QgsRasterBlockFeedback, feedback: QgsFeedback
    ) -> None:
        """Go on from the bookmark. The file is made when the first pixel arrives."""
        done = _blocks_done(path)
        dataset = gdal.Open(str(path), gdal.GA_Update) if path.exists() else None
        feedback.canceled.connect(reading.cancel, Qt.ConnectionType.DirectConnection)
        try:
            for block in blocks[done:]:
                pixels = self._rgba(grid, block, reading)
                check_cancel(feedback)  # before writing: a cancelled block has holes
                if any(pixels[3::4]):
                    dataset = dataset or _create(path, grid, self.crs)
                    layout = {"buf_pixel_space": 4, "buf_line_space": 4 * block[2], "buf_band_space": 1}
                    if dataset.WriteRaster(*block, pixels, **layout):
                        raise Failure(f"{path} could not be written: {gdal.GetLastErrorMsg()}")
                done += 1
                feedback.setProgress(100 * done / len(blocks))
        finally:
            feedback.canceled.disconnect(reading.cancel)
            dataset = None  # closes the file
            _bookmark(path).write_text(str(done))

    def _grid(self, bounds: QgsRectangle, gsd_m: float) -> Grid:
        bounds = bounds.intersect(self.extent)
        # Never finer than the layer itself: the command must see that imagery is too coarse, and say so.
        unit_x_m, unit_y_m = unit_m(bounds.center(), self.crs)
        step_x, step_y = max(gsd_m / unit_x_m, self.own_steps[0]), max(gsd_m / unit_y_m, self.own_steps[1])
        padded = QgsRectangle.fromCenterAndSize(
            bounds.center(), bounds.width() + 2 * MARGIN_PX * step_x, bounds.height() + 2 * MARGIN_PX * step_y
        ).intersect(self.extent)
        width_px, height_px = max(1, round(padded.width() / step_x)), max(1, round(padded.height() / step_y))
        if width_px * height_px > MAX_PIXELS:
            raise Failure(
                f"{self.name} would be rendered at {width_px:,} x {height_px:,} pixels, and the limit is "
                f"{MAX_PIXELS:,} in all. Choose an extent or polygons, or smaller ones."
            )
        return Grid(padded.xMinimum(), padded.yMaximum(), step_x, step_y, width_px, height_px)

    def _rgba(self, grid: Grid, block: Block, reading: QgsRasterBlockFeedback) -> bytes:
        # Ask for a zoom level's own pixels and shrink them here. Left to itself QGIS takes the nearest level, even a
        # coarser one, and drops pixels to fit. It also misplaces tiles unless pixels are square in the CRS's units.
        finest = min(grid.step_x, grid.step_y)
        step = max((step for step in self.tile_steps if step <= finest * TILE_TOLERANCE), default=finest)
        extent, (width, height) = grid.extent(*block), block[2:]
        size = [max(1, round(side / step)) for side in (extent.width(), extent.height())]
        image = self.renderer.block(1, extent, *size, reading).image()
        if image.isNull():
            return b""
        image = image.scaled(width, height, transformMode=Qt.TransformationMode.SmoothTransformation)
        image = image.convertToFormat(QImage.Format.Format_RGBA8888)
        return image.constBits().asstring(image.sizeInBytes())


def forget_rendering(path: Path) -> None:
    """Make the next request for this picture ask the server again."""
    _bookmark(path).unlink(missing_ok=True)


def _bookmark(path: Path) -> Path:
    return path.with_name("blocks-done")


def _blocks_done(path: Path) -> int:
    return int(_bookmark(path).read_text()) if _bookmark(path).exists() else 0


def _create(path: Path, grid: Grid, crs: QgsCoordinateReferenceSystem) -> gdal.Dataset:
    driver = gdal.GetDriverByName("GTiff")
    dataset = driver.Create(str(path), grid.width_px, grid.height_px, 4, gdal.GDT_Byte, GEOTIFF_OPTIONS)
    dataset.SetGeoTransform((grid.west, grid.step_x, 0, grid.north, 0, -grid.step_y))
    dataset.SetProjection(crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED_GDAL))
    return dataset
