"""A scene and its finds in matplotlib."""

from typing import TYPE_CHECKING

import geopandas
import numpy as np
import shapely

from geodetect.errors import UsageError
from geodetect.geometry.geodesy import reprojected
from geodetect.raster.grid import Grid
from geodetect.raster.source import Source
from geodetect.results.schema import CONFIDENT_SCORE
from geodetect.scanning.options import ScanOptions
from geodetect.scanning.prepared import PreparedScene

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIDE_PX = 2000
_MOST_SCORES = 60  # more would hide the picture
_CONFIDENT, _LESS_SURE = "#ff2d55", "#ffd60a"  # as in the QGIS style


def plot_scene(source: Source, finds: geopandas.GeoDataFrame, options: ScanOptions, axes: "Axes | None") -> "Axes":
    try:
        from matplotlib import pyplot
        from matplotlib.collections import PolyCollection
    except ImportError as error:
        raise UsageError("plot needs matplotlib. In geodetect's source folder, run: pip install '.[plot]'") from error
    if not isinstance(finds, geopandas.GeoDataFrame):
        raise UsageError(f"`detections` is of type {type(finds).__name__}. Give the GeoDataFrame that scan returned.")
    with options.open(source) as scene:
        gsd_m = scene.gsd_m * max(1, max(Grid(scene, scene.gsd_m).size) / _SIDE_PX)
        prepared = PreparedScene.of(scene, gsd_m, options)
        width, height = prepared.grid.size
        with prepared.reader() as reader:
            pixels = reader.read((0, 0, width, height))
        finds = finds[shapely.area(finds.geometry.to_numpy()) > 0]
        shapes = reprojected(finds.geometry.to_numpy(), finds.crs, scene.crs)
        shapes_m = shapely.transform(shapes, lambda points: prepared.grid.from_map(points) * gsd_m)

    axes = axes or pyplot.subplots(figsize=(9, 9), layout="constrained")[1]
    axes.imshow(np.dstack([pixels.rgb, pixels.valid * np.uint8(255)]), extent=(0, width * gsd_m, height * gsd_m, 0))
    scores = finds["score"].to_numpy(float) if "score" in finds else np.full(len(finds), np.nan)
    colours = np.where(scores < CONFIDENT_SCORE, _LESS_SURE, _CONFIDENT)
    polygons, owners = shapely.get_parts(shapes_m, return_index=True)
    rings = [shapely.get_coordinates(ring) for ring in shapely.get_exterior_ring(polygons)]
    axes.add_collection(PolyCollection(rings, facecolors="none", edgecolors=colours[owners].tolist()), autolim=False)
    if len(finds) <= _MOST_SCORES:
        for score, colour, (left, top, _, _) in zip(scores, colours, shapely.bounds(shapes_m), strict=True):
            if not np.isnan(score):
                axes.text(left, top, f"{score:.2f}", color=colour, size=8, va="bottom", clip_on=True)
    axes.set(xlabel="metres east", ylabel="metres south")
    return axes
