"""The scan of one scene or seam. The same code runs in this process and on a cluster's workers."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import geodetect
from geodetect.errors import GeodetectError, ModelError, SceneError, UsageError
from geodetect.inventories.mosaic import scan_mosaic
from geodetect.inventories.scene_edges import Seam
from geodetect.inventories.widening import widened
from geodetect.models import loading
from geodetect.models.detector import Detector
from geodetect.raster.source import Source
from geodetect.scanning.journal import Journal
from geodetect.scanning.options import ScanOptions
from geodetect.scanning.pipeline import blank_record, place_and_time, scan_scene
from geodetect.scanning.prepared import OutsideAreaError, PreparedScene
from geodetect.scanning.progress import Progress
from geodetect.scanning.records import Record

LARGE_WINDOWS = 20  # from this size on, a scene of an inventory has a progress bar of its own
_MOST_WIDENINGS = 2
_LOADING = threading.Lock()


@dataclass(frozen=True)
class ModelChoice:
    """As the user gave it."""

    target: str | None
    model: str | os.PathLike[str] | Detector | None
    device: str
    gsd_m: float | None = None  # of an ONNX model
    expected: tuple[str, str] | None = None  # for a worker: the model's digest and geodetect's version

    def load(self, device: str | None = None) -> Detector:
        if self.model is None or isinstance(self.model, str | os.PathLike):
            path = None if self.model is None else Path(self.model).expanduser()
            return loading.load_detector(self.target, path, device or self.device, self.gsd_m)
        if self.gsd_m is not None:
            raise UsageError("`model_gsd` cannot change a model that is loaded. Give it to load_detector.")
        if not (hasattr(self.model, "card") and hasattr(self.model, "detect")):
            raise UsageError(
                f"`model` is of type {type(self.model).__name__}. Give a path, or what load_detector returns."
            )
        return self.model

    def for_workers(self, detector: Detector) -> "Detector | ModelChoice":
        if self.model is not None and not isinstance(self.model, str | os.PathLike):
            return detector
        path = self.model and str(Path(self.model).expanduser().absolute())
        return replace(self, model=path, expected=(detector.card.digest, geodetect.__version__))


class Watch(Progress):
    """Passes progress from a scanning thread to the main one, and a wish to stop the other way."""

    def __init__(self) -> None:
        self.windows: tuple[int, int] | None = None
        self.is_cancelled = False

    def advance(self, stage: str, done: int, total: int) -> None:
        if self.is_cancelled:
            raise CancelledError
        if done:
            self.windows = (done, total) if total >= LARGE_WINDOWS and done < total else None


@dataclass(frozen=True)
class Job:
    """What all scenes of a run share. On a cluster there is no journal."""

    model: Detector | ModelChoice
    options: ScanOptions
    why_crs: str | None  # why a scene must have a CRS, if it must
    known_keys: frozenset[str]  # of scenes that need no scan
    journal: Journal | None
    progress: Progress = field(default_factory=Progress)
    may_miss_aoi: bool = True


Work = Callable[[Job, Detector], Record]


def perform(job: Job, work: Work) -> Record | GeodetectError:
    """A failure is returned bare: raised, it would travel and be logged with GDAL's own, which may hold a secret."""
    try:
        with _LOADING:
            detector = _load(job.model) if isinstance(job.model, ModelChoice) else job.model
        return work(job, detector)
    except GeodetectError as error:
        return type(error)(str(error))


def scan_source(source: Source, job: Job, detector: Detector) -> Record:
    """The record is blank if its key is a known one."""
    record = _scan_once(source, job, detector)
    # Only the tiles under the ground are fetched at first. A find at their edge gets those round it, and a new look.
    for _ in range(_MOST_WIDENINGS if source.tiles else 0):
        if (wider := widened(source, record, detector.card)) is None:
            break
        source = wider
        record = replace(_scan_once(source, job, detector), key=record.key)
    return record


def _scan_once(source: Source, job: Job, detector: Detector) -> Record:
    with job.options.open(source) as scene:
        if scene.crs is None and job.why_crs:
            raise SceneError(f"{scene.name} has no CRS, so {job.why_crs}, or name the CRS with --crs.")
        blank = blank_record(scene, detector.card, job.options)
        if blank.key in job.known_keys:
            return blank
        try:
            return scan_scene(scene, blank, detector, job.options, job.progress, job.journal)
        except OutsideAreaError:
            if not job.may_miss_aoi:
                raise
            return blank


def scan_seam(seam: Seam, sources: list[Source], job: Job, detector: Detector) -> Record:
    card = detector.card
    with ExitStack() as stack:
        scenes = [stack.enter_context(job.options.open(source)) for source in sources]
        prepared = [PreparedScene.of(scene, card.gsd_m, job.options, must_meet_aoi=False) for scene in scenes]
        layers = scan_mosaic(seam, prepared, detector)
    crs, acquired = place_and_time(scenes[0])
    return Record(seam.name, seam.key, list(card.labels), crs, acquired, 0, layers, list(seam.scenes))


@lru_cache(maxsize=1)
def _load(choice: ModelChoice) -> Detector:
    detector = choice.load()
    if choice.expected and (detector.card.digest, geodetect.__version__) != choice.expected:
        raise ModelError(
            f"A worker has another model or geodetect. Install geodetect {choice.expected[1]} on all alike."
        )
    return detector
