"""`scan`, `inventory` and `changes` from end to end: the caller's values are checked, run, and reported on."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import geopandas
import rasterio
import shapely
from pyproj import CRS

from geodetect.analysis.changes import comparison_of
from geodetect.errors import UsageError
from geodetect.inputs.register import read_register
from geodetect.inputs.vector_files import path_of
from geodetect.inventories.jobs import ModelChoice
from geodetect.inventories.run import Inventory, Request, earlier_inventory, may_update, run
from geodetect.models.card import Card
from geodetect.models.detector import Detector
from geodetect.raster.source import Source
from geodetect.report import AnyOutput, check_report, write_comparison_report, write_report
from geodetect.results.reading import as_path
from geodetect.results.schema import CHANGES, COVERAGE, REGISTER, as_layer
from geodetect.scanning.options import ScanOptions, metres
from geodetect.scanning.progress import Progress, ProgressBar
from geodetect.sources.delivery import is_raster
from geodetect.sources.gathering import gather, gather_each_as_one
from geodetect.sources.in_memory import as_place, is_one_scene
from geodetect.sources.services.options import ServiceOptions

if TYPE_CHECKING:
    from geodetect.learning.user_training import Recipe

Place = str | os.PathLike[str]
_OPTIONS_WITH_GEOMETRY = ("aoi", "mask", "register", "labels")


@contextmanager
def shown(progress: Progress | bool | None) -> Iterator[Progress]:
    if progress is True:
        with ProgressBar() as bar:
            yield bar
    elif progress is None or progress is False:
        yield Progress()
    elif hasattr(progress, "advance"):
        yield progress
    else:
        raise UsageError(f"`progress` is {progress!r}. Give True, or an instance of a subclass of geodetect.Progress.")


def places_of(scenes: Any, transform: rasterio.Affine | None, cleanup: ExitStack) -> list[Place | Source]:
    """From one scene of any kind, or several."""
    is_several = isinstance(scenes, Iterable) and not is_one_scene(scenes)
    return [as_place(scene, transform, cleanup) for scene in (scenes if is_several else [scenes])]


def with_geometries_placed(options: dict[str, Any], sources: Iterable[Source]) -> dict[str, Any]:
    """A bare geometry, or a list of them, is in the scenes' CRS."""

    @cache
    def crs_of_scenes() -> CRS | None:
        reading, systems = ScanOptions.of(crs=options.get("crs"), gsd=options.get("gsd")), []
        for source in sources:
            with reading.open(source) as scene:
                systems.append(scene.crs)
        if not systems or any(crs != systems[0] for crs in systems):
            raise UsageError("The scenes share no CRS, so a bare geometry has none. Give a GeoDataFrame with its CRS.")
        return systems[0]

    return options | {
        name: geopandas.GeoSeries(shapes, crs=crs_of_scenes())
        for name in _OPTIONS_WITH_GEOMETRY
        if (shapes := bare_geometries(options.get(name)))
    }


def bare_geometries(given: object) -> list[shapely.Geometry]:
    shapes = list(given) if isinstance(given, list | tuple) else [given]
    return shapes if all(isinstance(shape, shapely.Geometry) for shape in shapes) else []


def scan_or_inventory(
    scenes: Any,
    target: str | None = None,
    *,
    is_inventory: bool,
    model: Place | Detector | None = None,
    model_gsd: float | None = None,
    device: str = "auto",
    output: Place | None = None,
    overwrite: bool = False,
    report: Place | None = None,
    progress: Progress | bool | None = None,
    transform: rasterio.Affine | None = None,
    match_distance: float | None = None,
    scheduler: str | None = None,
    zoom: int | None = None,
    collection: str | None = None,
    when: str | None = None,
    **options: Any,
) -> Inventory:
    """`options` are `register` and those of `ScanOptions.of`."""
    with ExitStack() as stack:
        progress = stack.enter_context(shown(progress))
        asked = ServiceOptions.of(zoom, collection, when)
        if is_inventory:
            gathered = gather(places_of(scenes, transform, stack), asked)
        else:
            gathered = gather_each_as_one([as_place(scenes, transform, stack)], asked)
        options = with_geometries_placed(options, gathered.sources.values())
        register = options.pop("register", None)
        request = Request(
            gathered,
            ModelChoice(target, model, device, model_gsd),
            ScanOptions.of(**options),
            progress,
            is_inventory,
            overwrite,
            None if register is None else read_register(register, REGISTER.fields),
            metres("--match-distance", match_distance),
            scheduler,
        )
        inputs = [*gathered.files, *request.options.files]
        inputs += [path_of(os.fspath(each)) for each in (register, model) if isinstance(each, str | os.PathLike)]
        destination = None
        if output:
            path = as_path(output, "output")
            may_replace = overwrite or may_update(path, is_inventory)
            destination = stack.enter_context(AnyOutput(path, may_replace, inputs, progress, gathered.source))
        stored, has_register = earlier_inventory(destination, request)
        if match_distance and register is None and not has_register:
            raise UsageError("--match-distance is how far a find may lie from its site. Give --register too.")
        report_path = check_report(as_path(report, "report"), overwrite, inputs, bool(stored)) if report else None

        inventory = run(request, destination, stored, has_register)
        if report_path:
            write_report(report_path, inventory, gathered.source, progress)
        return inventory


def train_model(
    scenes: Any,
    labels: Any,
    output: Place | None,
    recipe: "Recipe",
    asked: ServiceOptions,
    overwrite: bool,
    progress: Progress,
    transform: rasterio.Affine | None,
    label_field: str | None,
    **options: Any,
) -> Card:
    """`options` are those of `ScanOptions.of`."""
    from geodetect.learning.data.labels import read_labels
    from geodetect.learning.training_scenes import gather_for_training
    from geodetect.learning.user_training import train_on_scenes

    with ExitStack() as stack:
        places = places_of(scenes, transform, stack)
        if labels is None and len(places) == 1 and not isinstance(places[0], Source) and _may_be_labels(places[0]):
            labels = places.pop()
        if labels is None:
            raise UsageError("There are no labels. Give scenes with --labels FILE, or a reviewed result alone.")
        if output is None:
            raise UsageError("There is no `output`. Give the model file to write, such as mine.safetensors.")
        given = None if bare_geometries(labels) else read_labels(labels, label_field)
        gathered = gather_for_training(places, given, asked)
        options = with_geometries_placed(options | {"labels": labels}, gathered.sources.values() if gathered else ())
        labels = options.pop("labels")
        given, chosen = given or read_labels(labels, label_field), ScanOptions.of(**options)
        return train_on_scenes(gathered, given, chosen, recipe, as_path(output, "output"), overwrite, progress)


def _may_be_labels(place: Place) -> bool:
    return "://" not in os.fspath(place) and not is_raster(os.fspath(place))


def compare_results(
    before: Place, after: Place, output: Place | None, overwrite: bool, report: Place | None, progress: Progress
) -> geopandas.GeoDataFrame:
    paths = [as_path(before, "before"), as_path(after, "after")]
    with ExitStack() as stack:
        destination = None
        if output:
            destination = stack.enter_context(AnyOutput(as_path(output, "output"), overwrite, paths, progress))
            destination.check_room([CHANGES.name, COVERAGE.name], None)
        report_path = check_report(as_path(report, "report"), overwrite, paths) if report else None
        comparison = comparison_of(paths[0], paths[1], progress)
        if destination:
            comparison = destination.write_changes(comparison)
        if report_path:
            write_comparison_report(report_path, comparison, progress)
    return as_layer(comparison.changes, comparison.crs)
