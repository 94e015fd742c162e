"""Cloud and other ground that the user wants left out, from a vector or a raster file."""

import math
import os
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import shapely
from rasterio.windows import Window

from geodetect.errors import SceneError
from geodetect.geometry.geodesy import project, unwrapped
from geodetect.inputs.areas import Areas, Features, read_areas
from geodetect.raster.bands import band_descriptions
from geodetect.raster.dimap import CloudOutlines
from geodetect.raster.fingerprints import digest, fingerprint_of
from geodetect.raster.grid import Grid
from geodetect.raster.integrity import strictly
from geodetect.raster.outlines import outline
from geodetect.raster.placement import place
from geodetect.raster.source import Source

_BAND_PX = 4_000_000


type Mask = Areas | Source | CloudOutlines


def read_mask(given: Features) -> Areas | Source:
    """Polygons, or a raster, which is read later and only where a scene needs it."""
    if isinstance(given, str | os.PathLike):
        source = Source.of(given)
        try:
            with source.open():
                return source
        except SceneError:
            if not source.is_file or Path(source.location).suffix.lower() in (".tif", ".tiff", ".vrt", ".jp2", ".png"):
                raise
    return read_areas(given, "mask", may_be_empty=True)


def digest_of(mask: Mask) -> str:
    """Polygons count by their shapes: a GIS saves edits without touching a GeoPackage's main file."""
    if isinstance(mask, Areas):
        return mask.digest
    if isinstance(mask, CloudOutlines):
        return digest(shapely.to_wkb(mask.polygons).tolist())
    with mask.open() as dataset:
        return fingerprint_of(mask, dataset).revision


def masked_ground(mask: Mask, grid: Grid) -> shapely.Geometry:
    """The masked part of the scene, in grid pixels."""
    if isinstance(mask, Areas):
        return on_grid(mask, grid)
    if isinstance(mask, CloudOutlines):
        return _from_outlines(mask, grid)
    with mask.open() as dataset, mask.reading():
        return _from_raster(dataset, mask.name, grid)


def on_grid(areas: Areas, grid: Grid) -> shapely.Geometry:
    """The part of the areas that is on or near the scene, in grid pixels."""
    pieces = shapely.transform(areas.near(grid.map_bounds, grid.scene.crs), grid.from_map)
    return shapely.union_all(shapely.make_valid(pieces, method="structure", keep_collapsed=False))


def _from_outlines(clouds: CloudOutlines, grid: Grid) -> shapely.Geometry:
    outlines = shapely.union_all(shapely.make_valid(clouds.polygons, method="structure", keep_collapsed=False))
    if clouds.crs is None:
        return shapely.make_valid(grid.from_scene_px(outlines))
    # GML in degrees is written with either axis first. Only one way does it meet the scene.
    orders = ([0, 1], [1, 0]) if clouds.crs.is_geographic else ([0, 1],)
    turned = [shapely.transform(outlines, lambda points, order=order: points[:, order]) for order in orders]
    return on_grid(Areas(clouds.name, geopandas.GeoDataFrame(geometry=turned, crs=clouds.crs)), grid)


def _from_raster(dataset: rasterio.DatasetReader, name: str, grid: Grid) -> shapely.Geometry:
    scene = grid.scene
    if not (scene.crs and (dataset.crs or dataset.gcps[0] or dataset.rpcs)):
        if dataset.shape != scene.dataset.shape:
            raise SceneError(
                f"The mask {name} cannot be laid over the scene: one has no CRS, and their sizes differ. "
                "Georeference both, or give a mask of the scene's own size."
            )
        whole = Window(0, 0, dataset.width, dataset.height)
        return grid.from_scene_px(_masked_px(dataset, name, whole, grid.gsd_m / scene.gsd_m))

    placement, scene_crs = place(dataset, name, None, None), scene.crs
    mask_crs = placement.crs or scene_crs
    centre_x = placement.to_map(np.array([[dataset.width, dataset.height]]) / 2)[0, 0]
    rim = grid.to_map(shapely.get_coordinates(shapely.segmentize(grid.footprint, max(grid.size) / 20)))
    rim_px = np.nan_to_num(placement.to_px(unwrapped(project(rim, scene_crs, mask_crs), centre_x, mask_crs)))
    left, top = np.floor(rim_px.min(axis=0) - 1).clip(0, dataset.shape[::-1]).astype(int).tolist()
    right, bottom = np.ceil(rim_px.max(axis=0) + 1).clip(0, dataset.shape[::-1]).astype(int).tolist()
    if right == left or bottom == top:
        return shapely.MultiPolygon()
    window = Window(left, top, right - left, bottom - top)
    masked = shapely.segmentize(_masked_px(dataset, name, window, grid.gsd_m / placement.pixel_m.max()), 500)
    masked = shapely.transform(masked, lambda px: grid.from_map(project(placement.to_map(px), mask_crs, scene_crs)))
    return shapely.make_valid(masked, method="structure", keep_collapsed=False)


def _masked_px(dataset: rasterio.DatasetReader, name: str, window: Window, shrink: float) -> shapely.Geometry:
    """Any value but 0 is masked. Planet's UDM2 is the other way round: its first band is 1 for clear ground."""
    marks_clear = band_descriptions(dataset)[0] == "clear" or (dataset.count == 8 and "udm2" in Path(name).name.lower())
    step = max(1, int(shrink))
    width = math.ceil(window.width / step)
    rows = max(1, _BAND_PX // width) * step
    pieces = []
    for top in range(0, window.height, rows):
        part = Window(window.col_off, window.row_off + top, window.width, min(rows, window.height - top))
        with strictly():
            values = dataset.read(1, window=part, out_shape=(math.ceil(part.height / step), width))
        scale, corner = np.divide((part.width, part.height), values.shape[::-1]), (part.col_off, part.row_off)
        masked = outline(values != 1 if marks_clear else np.nan_to_num(values) != 0)
        pieces.append(shapely.transform(masked, lambda px, scale=scale, corner=corner: px * scale + corner))
    return shapely.union_all(pieces)
