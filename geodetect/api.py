"""The public functions. Each command has one of its name, and each failure is a `GeodetectError`."""

import os
import warnings
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from datetime import date as Day
from typing import TYPE_CHECKING, Any, Protocol

import geopandas
import numpy as np
import pandas
import rasterio
import shapely
from pyproj import CRS
from rasterio.io import DatasetReaderBase

from geodetect.inventories.run import Inventory
from geodetect.models.card import Card
from geodetect.models.detector import Detector
from geodetect.models.loading import load_detector
from geodetect.pipeline import (
    Place,
    bare_geometries,
    compare_results,
    scan_or_inventory,
    shown,
    train_model,
)
from geodetect.results.reading import as_path, read_layers, refresh_result
from geodetect.results.schema import Layers
from geodetect.scanning.options import ScanOptions
from geodetect.scanning.progress import Progress
from geodetect.sources.gathering import single_source
from geodetect.sources.in_memory import as_place
from geodetect.sources.services.options import ServiceOptions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Card", "Inventory", "Progress", "load_detector"]


class DataArray(Protocol):
    """An xarray DataArray, as rioxarray opens one."""

    @property
    def dims(self) -> Any: ...


type Scene = Place | DatasetReaderBase | DataArray | np.ndarray
type Features = Place | pandas.DataFrame | geopandas.GeoSeries | shapely.Geometry | Sequence[shapely.Geometry]
type Bands = str | int | Sequence[int]
type Crs = str | int | CRS | rasterio.CRS


def scan(
    scene: Scene,
    target: str | None = None,
    *,
    model: Place | Detector | None = None,
    model_gsd: float | None = None,
    device: str = "auto",
    min_score: float | None = None,
    aoi: Features | None = None,
    buffer: float | None = None,
    mask: Features | None = None,
    clouds: str = "auto",
    gsd: float | None = None,
    crs: Crs | None = None,
    transform: rasterio.Affine | None = None,
    bands: Bands | None = None,
    date: str | Day | None = None,
    height: float | Place | None = None,
    zoom: int | None = None,
    collection: str | None = None,
    when: str | None = None,
    output: Place | None = None,
    overwrite: bool = False,
    report: Place | None = None,
    progress: Progress | bool | None = None,
) -> geopandas.GeoDataFrame:
    """Scan one scene, and return its `detections` layer in the scene's CRS.

    For every layer without a file, use `inventory(scene, ...).layers`.

    Args:
        scene: A path or URL, an open rasterio dataset, a rioxarray DataArray, or a (height, width, bands) array.
            An array needs `gsd`, or `transform` and `crs`. A service (XYZ, WMTS, WMS, STAC API) needs `aoi`.
        target: "aircraft" or "tpp", for a bundled model.
        model: A model file, a YOLO detector as ONNX, or what `load_detector` returns. It needs no `target`.
        model_gsd: The resolution in metres that an ONNX model was trained at, if its file does not say.
        device: "auto", "cpu" or "cuda".
        min_score: The lowest score of a detection, from 0 to 1. By default the model's threshold.
        aoi: Scan only these areas, and count the finds in each. A bare geometry is in the scene's CRS.
        buffer: Grow the features of `aoi` by so many metres. Points need it.
        mask: Ground to leave out: polygons, or a raster file's non-zero pixels.
        clouds: "auto" detects cloud and leaves it out of `coverage`; "off" does not.
        gsd: The size of a pixel in metres, where the scene does not give it, or gives it wrongly.
        crs: The CRS of the scene's coordinates, likewise.
        transform: From an array's columns and rows to those coordinates.
        bands: Red, green and blue, counted from 1, as in (5, 3, 2); or one band.
        date: When the imagery was taken. With no time zone it is in UTC.
        height: For a scene that only RPCs place: the ground's height in metres above the ellipsoid, or a DEM.
        zoom: The level of a tile service. By default the one that suits the model.
        collection: Of a STAC API.
        when: Which STAC items, as in "2018/2024", "2024-05" or "2024-05-01/..". By default all.
        output: Also write all layers to this file. An interrupted call then resumes.
        overwrite: Replace the results in an existing file. The user's work in it is kept.
        report: Also write an HTML report to this file.
        progress: True for a bar, or a `Progress` of your own.
    """
    return scan_or_inventory(
        scene,
        target,
        is_inventory=False,
        model=model,
        model_gsd=model_gsd,
        device=device,
        min_score=min_score,
        aoi=aoi,
        buffer=buffer,
        mask=mask,
        clouds=clouds,
        gsd=gsd,
        crs=crs,
        transform=transform,
        bands=bands,
        date=date,
        height=height,
        zoom=zoom,
        collection=collection,
        when=when,
        output=output,
        overwrite=overwrite,
        report=report,
        progress=progress,
    ).detections


def inventory(
    sources: Scene | Iterable[Scene],
    target: str | None = None,
    *,
    register: Features | None = None,
    match_distance: float | None = None,
    scheduler: str | None = None,
    model: Place | Detector | None = None,
    model_gsd: float | None = None,
    device: str = "auto",
    min_score: float | None = None,
    aoi: Features | None = None,
    buffer: float | None = None,
    mask: Features | None = None,
    clouds: str = "auto",
    gsd: float | None = None,
    crs: Crs | None = None,
    transform: rasterio.Affine | None = None,
    bands: Bands | None = None,
    date: str | Day | None = None,
    height: float | Place | None = None,
    zoom: int | None = None,
    collection: str | None = None,
    when: str | None = None,
    output: Place | None = None,
    overwrite: bool = False,
    report: Place | None = None,
    progress: Progress | bool | None = None,
) -> Inventory:
    """Scan any number of scenes into one result, in which each object stands once.

    A scene that fails is named in the result's `failures`, with a warning, and the others are finished.

    Args:
        sources: Scenes as for `scan`, folders, deliveries, patterns, lists of scenes and STAC documents. With no
            `aoi`, a service is asked for the ground round each site of `register`.
        target: "aircraft" or "tpp", for a bundled model.
        register: Known sites to look for. A DataFrame needs columns of latitude and longitude.
        match_distance: How far a find may lie from its site, in metres. By default 1,000 for plants, 500 for aircraft.
        scheduler: The address of a dask scheduler, whose workers scan the scenes.
        model, model_gsd, device, min_score, aoi, buffer, mask, clouds: As for `scan`, for every scene.
        gsd, crs, transform, bands, date, height, zoom, collection, when: Likewise.
        output: Also write all layers to this file. If it is an earlier inventory, only what has changed is scanned.
        overwrite: Replace a file that is no inventory, or drop the scenes and the register that are not named again.
        report, progress: As for `scan`.
    """
    result = scan_or_inventory(
        sources,
        target,
        is_inventory=True,
        register=register,
        match_distance=match_distance,
        scheduler=scheduler,
        model=model,
        model_gsd=model_gsd,
        device=device,
        min_score=min_score,
        aoi=aoi,
        buffer=buffer,
        mask=mask,
        clouds=clouds,
        gsd=gsd,
        crs=crs,
        transform=transform,
        bands=bands,
        date=date,
        height=height,
        zoom=zoom,
        collection=collection,
        when=when,
        output=output,
        overwrite=overwrite,
        report=report,
        progress=progress,
    )
    if result.failures:
        warnings.warn(f"Scenes that failed: {len(result.failures)}. See the inventory's `failures`.", stacklevel=2)
    return result


def refresh(result: Place) -> Layers:
    """Work out a result's layers, sizes, counts and statuses again from its verdicts. No imagery is read.

    Args:
        result: A GeoPackage that `scan` or `inventory` wrote. It is changed in place.

    Returns:
        Its `detections`, `candidates` and `coverage`, and its `counts` and `register` if it has them.
    """
    path = as_path(result, "result")
    return read_layers(path, refresh_result(path).layer_names)


def export(
    result: Place,
    output: Place,
    *,
    format: str | None = None,
    overwrite: bool = False,
    progress: Progress | bool | None = None,
) -> Layers:
    """Write a result in another format, as its verdicts stand and without the names of your folders.

    Args:
        result: A GeoPackage that `scan`, `inventory` or `changes` wrote. It is not changed.
        output: A report (.html), a workbook (.xlsx), a file for Google Earth (.kmz), labels (.coco.json), or any
            other format of `scan`.
        format: "yolo" makes `output` a folder of labelled chips. By default its suffix decides.
        overwrite: Replace an earlier export.
        progress: As for `scan`.

    Returns:
        The layers as they are handed over. `detections` holds exactly the finds that count.
    """
    from geodetect.report.exporting import export_result

    with shown(progress) as display:
        paths = as_path(result, "result"), as_path(output, "output")
        return export_result(*paths, format, overwrite, display).handout.public_layers


def changes(
    before: Place,
    after: Place,
    *,
    output: Place | None = None,
    overwrite: bool = False,
    report: Place | None = None,
    progress: Progress | bool | None = None,
) -> geopandas.GeoDataFrame:
    """Compare two results, and return the `changes` layer.

    Args:
        before, after: GeoPackages that `scan` or `inventory` wrote, for one target.
        output, overwrite, report, progress: As for `scan`.
    """
    with shown(progress) as display:
        return compare_results(before, after, output, overwrite, report, display)


def evaluate(detections: Features, truth: Features) -> dict[str, Any]:
    """Return AP50, COCO mAP, precision, recall and the papers' measures, overall and under `by_label`.

    Both sides are compared by their bounding boxes in the detections' CRS. True objects outside a result's `coverage`
    were never looked for: they are left out, and counted in `not_covered`.

    Args:
        detections: A result, or any layer with a box or outline, and perhaps a `score`, for each find.
        truth: The true objects. Bare geometries are in the detections' CRS.
    """
    from geodetect.analysis.evaluation import evaluate_layers

    found, true = (
        geopandas.GeoSeries(shapes) if (shapes := bare_geometries(each)) else each for each in (detections, truth)
    )
    return evaluate_layers(found, true, truth_is_bare=bool(bare_geometries(truth)))


def info(
    scene: Scene,
    *,
    gsd: float | None = None,
    crs: Crs | None = None,
    transform: rasterio.Affine | None = None,
    bands: Bands | None = None,
    date: str | Day | None = None,
    height: float | Place | None = None,
) -> dict[str, Any]:
    """Say how a scene will be read and what it is fit for, what a delivery holds, or what a model is.

    Args:
        scene: A scene as for `scan`, a folder, a model file, or "aircraft" or "tpp" for a bundled model.
        gsd, crs, transform, bands, date, height: As for `scan`.
    """
    from geodetect.analysis.description import describe

    with ExitStack() as stack:
        options = ScanOptions.of(gsd=gsd, crs=crs, bands=bands, date=date, height=height)
        return describe(as_place(scene, transform, stack), options)


def train(
    scenes: Scene | Iterable[Scene] = (),
    labels: Features | None = None,
    output: Place | None = None,
    *,
    label_field: str | None = None,
    start: Place | None = None,
    minutes: float = 10,
    moves: bool | None = None,
    device: str = "auto",
    aoi: Features | None = None,
    buffer: float | None = None,
    mask: Features | None = None,
    gsd: float | None = None,
    crs: Crs | None = None,
    transform: rasterio.Affine | None = None,
    bands: Bands | None = None,
    date: str | Day | None = None,
    height: float | Place | None = None,
    zoom: int | None = None,
    collection: str | None = None,
    when: str | None = None,
    overwrite: bool = False,
    progress: Progress | bool | None = None,
) -> Card:
    """Train a model on labelled scenes, and return its card. An interrupted call resumes.

    The card's `scores` hold the validation figures of each label, and under "before" those of the starting model.

    Args:
        scenes: One or several, as for `inventory`. A reviewed result or a dataset's folder needs no `labels`, and
            leads to its own scenes, as in `train("plants.gpkg", output="mine.safetensors")`.
        labels: A box or outline for each object, a reviewed result, or COCO, YOLO, Pascal VOC or LabelMe labels.
        output: The model file to write. It must be given.
        label_field: The field of `labels` that holds each class. By default `label`, `class` or the like.
        start: "aircraft", "tpp", "imagenet" or a model file. By default the bundled model that the labels name, else
            ImageNet.
        minutes: How long to train.
        moves: Whether the objects move between dates, as ships do. Such objects never merge across dates.
        aoi: Where every object is labelled. Other ground is ignored.
        device, buffer, mask, gsd, crs, transform, bands, date, height, overwrite, progress: As for `scan`.
        zoom, collection, when: Likewise. A service needs `aoi`, unless `labels` is a result.
    """
    from geodetect.learning.user_training import Recipe

    recipe = Recipe(None if start is None else os.fspath(as_path(start, "start")), minutes, moves, device)
    with shown(progress) as display:
        return train_model(
            scenes,
            labels,
            output,
            recipe,
            ServiceOptions.of(zoom, collection, when),
            overwrite,
            display,
            transform,
            label_field,
            aoi=aoi,
            buffer=buffer,
            mask=mask,
            gsd=gsd,
            crs=crs,
            bands=bands,
            date=date,
            height=height,
        )


def plot(
    scene: Scene,
    detections: geopandas.GeoDataFrame,
    *,
    ax: "Axes | None" = None,
    gsd: float | None = None,
    crs: Crs | None = None,
    transform: rasterio.Affine | None = None,
    bands: Bands | None = None,
    height: float | Place | None = None,
) -> "Axes":
    """Draw a scene as the model sees it, north up, with the finds on it. Needs the `[plot]` extra.

    Args:
        scene: As for `scan`.
        detections: What `scan` returned, or any layer of a result.
        ax: The matplotlib axes to draw on. By default those of a new figure.
        gsd, crs, transform, bands, height: As they were for `scan`.
    """
    from geodetect.report.plotting import plot_scene

    with ExitStack() as stack:
        options = ScanOptions.of(gsd=gsd, crs=crs, bands=bands, height=height)
        return plot_scene(single_source(as_place(scene, transform, stack)), detections, options, ax)
