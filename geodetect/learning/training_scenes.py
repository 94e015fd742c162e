"""The scenes to train on: those that the user names, or else those that the labels themselves point to."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

import numpy as np

from geodetect.errors import SceneError, UsageError, VectorError
from geodetect.geometry.lonlat_boxes import boxes_deg_of, sizes_m
from geodetect.inputs.areas import read_areas
from geodetect.inputs.spreadsheet import TEXT_SUFFIXES, WORKBOOK_SUFFIXES
from geodetect.learning.data.labels import OBJECT, Labels
from geodetect.learning.data.pairing import paired
from geodetect.learning.fitting import LENGTHS_PX
from geodetect.models.card import Card
from geodetect.raster.fingerprints import fingerprint_of
from geodetect.raster.scene import Scene
from geodetect.raster.source import Source
from geodetect.results.result import SceneFacts
from geodetect.scanning.options import ScanOptions
from geodetect.scanning.prepared import Reading
from geodetect.scanning.progress import Progress
from geodetect.sources.delivery import is_raster
from geodetect.sources.delivery_files import files_in
from geodetect.sources.gathering import Gathered, gather, gather_each_as_one
from geodetect.sources.services.options import ServiceOptions
from geodetect.sources.services.wanted import Wanted
from geodetect.sources.stored import as_scanned

Place = str | os.PathLike[str] | Source

_MOST_NAMED = 3  # in a message
_MOST_FOLDERS_MOVED = 4


@dataclass(frozen=True)
class TrainingScene:
    scene: Scene
    reading: Reading | None = None  # of the scan that was reviewed


def gather_for_training(places: Sequence[Place], labels: Labels | None, asked: ServiceOptions) -> Gathered | None:
    """None if no scene is named, and the labels do not lie beside their pictures."""
    # A folder of labelled pictures is no delivery, in which plain pictures are thumbnails.
    are_pictures = labels is not None and labels.in_scene_px
    if labels and are_pictures and not places:
        places = [_dataset_folder(Path(labels.place).expanduser().absolute())]
    if not places:
        return None
    expanded: list[Place] = []
    for place in places:
        text = "" if isinstance(place, Source) or "://" in os.fspath(place) else os.fspath(place)
        if set(text) & set("*?[") and not os.path.exists(text):  # noqa: PTH110 (no shell expands a pattern on Windows)
            if not (matches := sorted(glob.glob(os.path.expanduser(text), recursive=True))):  # noqa: PTH111, PTH207
                raise SceneError(f"Nothing matches {text}. Check the pattern.")
            expanded += [match for match in matches if is_raster(match)]
        elif os.path.isdir(text) and are_pictures:  # noqa: PTH112
            expanded += [file for file in files_in(Path(text), {}) if is_raster(file)]
        elif os.path.isdir(text) or text.lower().endswith(TEXT_SUFFIXES + WORKBOOK_SUFFIXES):  # noqa: PTH112
            listed = gather([text])
            for failure in listed.failures.values():
                raise SceneError(failure)
            expanded += [*listed.sources.values(), *(service.address for service in listed.services)]
        else:
            expanded.append(place)
    return gather_each_as_one(expanded, asked)


def _dataset_folder(labels: Path) -> Path:
    folder = labels if labels.is_dir() else labels.parent
    return folder.parent if folder.name.lower() in ("labels", "annotations") else folder


def named_scenes(
    gathered: Gathered, labels: Labels, parent: Card | None, options: ScanOptions, stack: ExitStack, progress: Progress
) -> list[TrainingScene]:
    if gathered.services:
        _add_services(gathered, labels, parent, options, progress)
    sources = gathered.sources
    if labels.pictures is not None:
        pairs = paired(list(sources), labels.pictures, labels.place)
        if not pairs:
            raise VectorError(
                f"{labels.place} labels none of these scenes, but pictures such as "
                f"{PureWindowsPath(labels.pictures[0].paths[0]).stem}. Give the images that it names."
            )
        _tell_of([name for name in sources if name not in pairs], f"{labels.place} does not name", progress)
        sources = {name: sources[name] for name in sources if name in pairs}
    if not sources:
        raise SceneError("There is no scene to train on. Give rasters, or a folder, list or service with some.")
    _allow_open_files()
    return [TrainingScene(stack.enter_context(options.open(source))) for source in sources.values()]


def reviewed_scenes(labels: Labels, options: ScanOptions, stack: ExitStack, progress: Progress) -> list[TrainingScene]:
    """The scenes of a result that hold a verdict, read as its scans read them."""
    if not labels.scene_facts:
        raise UsageError(f"{labels.place} does not say where its imagery is. Give the scenes, and it as --labels.")
    wanted = [facts for facts in labels.scene_facts if facts.scene in labels.reviewed_scenes]
    if not wanted:
        raise VectorError(f"{labels.place} holds no verdict. Review it first: accept, reject and draw finds.")
    _allow_open_files()
    scenes, lost = [], []
    for facts in {facts.scene: facts for facts in reversed(wanted)}.values():
        try:
            scenes.append(TrainingScene(_open_again(facts, Path(labels.place), options, stack), facts.reading))
        except SceneError as error:
            lost.append((facts.scene, error))
    if not scenes:
        raise SceneError(f"{lost[0][1]} If the imagery has moved, give the scenes, and the result as --labels.")
    _tell_of([name for name, _ in lost], "cannot be read now, or have changed", progress)
    if gone := sum(
        not tiles.is_cached(tile) for each in scenes if (tiles := each.scene.source.tiles) for tile in tiles
    ):
        progress.message(
            f"Up to {gone:,} requests are needed, for tiles that have left the cache. If their provider has renewed "
            "its imagery since, the labels may not fit: scan and review it again."
        )
    return scenes[::-1]


def _open_again(facts: SceneFacts, result: Path, given: ScanOptions, stack: ExitStack) -> Scene:
    stored = ScanOptions.of(**facts.reading["options"] if facts.reading else {}, date=facts.acquired)
    options = replace(stored, **{name: value for name in ("crs", "gsd", "bands") if (value := getattr(given, name))})
    failures = []
    for source in _places_of(facts.scene, result):
        try:
            with ExitStack() as attempt:
                scene = attempt.enter_context(options.open(as_scanned(source, facts.reading)))
                if facts.content not in (None, fingerprint_of(scene.source, scene.dataset).content):
                    raise SceneError(f"{facts.scene} no longer holds the imagery that was reviewed.")
                stack.push(attempt.pop_all())
                return scene
        except SceneError as error:
            failures.append(error)
    raise failures[0]


def _places_of(name: str, result: Path) -> Iterator[Source]:
    """Where the scene was, and then where it would be if it has been moved along with the result."""
    yield replace(source := Source.of(name), name=name)
    parts = PureWindowsPath(name).parts if source.is_file else ()
    for folder in result.expanduser().absolute().parents[:2]:
        for depth in range(1, min(len(parts), _MOST_FOLDERS_MOVED + 1)):
            if (path := folder.joinpath(*parts[-depth:])).is_file():
                yield replace(Source.of(path), name=name)


def _add_services(
    gathered: Gathered, labels: Labels, parent: Card | None, options: ScanOptions, progress: Progress
) -> None:
    from geodetect.sources.services.fetching import forecast

    objects = labels.table[labels.table["role"] == OBJECT]
    if labels.pictures is not None or objects.crs is None or objects.empty:
        raise VectorError(f"{labels.place} has no objects with a CRS, which a service needs. Give such labels.")
    areas = options.aoi
    if areas is None and labels.coverage is not None:
        areas = read_areas(labels.coverage[labels.coverage["scene"].isin(labels.reviewed_scenes)], "labels")
    if areas is None:
        raise UsageError("A service has no end, so say where every object is labelled: give --aoi.")
    # As fine as the model that is about to be fitted to these objects will want.
    length_m = float(np.median(sizes_m(boxes_deg_of(objects)).max(axis=1)))
    best_px, least_px, most_px = LENGTHS_PX[parent.architecture if parent else "rlcnn"]
    gsd_m = parent.gsd_m if parent and least_px <= length_m / parent.gsd_m <= most_px else length_m / best_px
    gathered.add_services(Wanted(areas, False, gsd_m, length_m / least_px, round(length_m / gsd_m), options.date))
    for failure in gathered.failures.values():
        raise SceneError(failure)
    for line in forecast(gathered.sources.values(), gsd_m):
        progress.message(line)


def _tell_of(left_out: Sequence[str], reason: str, progress: Progress) -> None:
    if left_out:
        more = f" and {len(left_out) - _MOST_NAMED:,} more" if len(left_out) > _MOST_NAMED else ""
        progress.message(f"Scenes that {reason} are left out: {', '.join(left_out[:_MOST_NAMED])}{more}.")


def _allow_open_files() -> None:
    """A dataset has thousands of pictures, which are open at once. Windows has no such limit."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = 10_240 if hard == resource.RLIM_INFINITY else hard  # macOS says "no limit", and refuses more than that
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))
