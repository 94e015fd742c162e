"""The one pipeline: scan the scenes, list each object once, and write the result. A scan is a run of one scene."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas
import pandas

from geodetect.errors import OutputError, VectorError
from geodetect.inventories.device_choice import detector_for_run
from geodetect.inventories.executors import cluster, local_threads
from geodetect.inventories.jobs import Job, ModelChoice, scan_source
from geodetect.inventories.listing import observed_result, scenes_table
from geodetect.inventories.updating import Scenes, Update
from geodetect.models.card import Card, title_of
from geodetect.models.detector import Detector
from geodetect.results.derived import Derived, derive
from geodetect.results.destination import check_destination
from geodetect.results.output import Output, Written
from geodetect.results.place_names import names_of
from geodetect.results.reading import read_result
from geodetect.results.result import Target
from geodetect.results.schema import NAME, Layers
from geodetect.results.store import needed_layers
from geodetect.scanning.journal import Journal
from geodetect.scanning.options import ScanOptions
from geodetect.scanning.progress import Progress
from geodetect.scanning.records import Record
from geodetect.sources.gathering import Gathered


@dataclass(frozen=True)
class Request:
    gathered: Gathered
    model: ModelChoice
    options: ScanOptions
    progress: Progress
    # A scan fails with its one scene. An inventory names the scenes that fail, and remembers the others.
    is_inventory: bool
    overwrite: bool = False
    register: geopandas.GeoDataFrame | None = None
    match_distance_m: float | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class Inventory:
    """What `geodetect.inventory` returns."""

    _written: Written
    scenes: Scenes
    card: Card

    @property
    def layers(self) -> Layers:
        """Every layer, by name."""
        return self._written.layers

    @property
    def detections(self) -> geopandas.GeoDataFrame:
        return self.layers["detections"]

    @property
    def failures(self) -> dict[str, str]:
        """By scene: the cause and the remedy."""
        return self.scenes.failures

    @property
    def derived(self) -> Derived:
        return self._written.derived


def run(request: Request, output: Output | None, stored: list[Record], has_register: bool) -> Inventory:
    """`stored` and `has_register` are from `earlier_inventory`."""
    options, gathered = request.options, request.gathered
    # With a cluster, only the card is needed here.
    detector = request.model.load("cpu") if request.scheduler else detector_for_run(request.model, gathered, options)
    card = detector.card
    if not card.is_calibrated:
        request.progress.message("This model's scores are not calibrated: they rank its finds, but are no chances.")
    _refuse_other_target([] if request.overwrite else stored, card)
    with ExitStack() as stack:
        journal = None
        if output:
            layers = needed_layers(request.is_inventory, options.aoi is not None, request.register is not None)
            output.check_room(layers, Target.of(card))
            journal = stack.enter_context(Journal(output.journal_path))
        known = {record.key: record for record in (*stored, *(journal.scenes() if journal else ()))}
        if gathered.services:
            _add_services(request, card, output if has_register and not request.overwrite else None)
        is_single = len(gathered.sources) == 1 and not gathered.services
        is_alone = is_single and not stored and request.register is None
        why_crs = None if is_alone else "it has no place in an inventory. Leave it out"
        why_crs = why_crs or (output.needs_crs_because() if output else None)
        job = Job(detector, options, why_crs, frozenset(known), journal)

        if request.is_inventory or not is_single:
            update = Update(
                gathered, stored, known, card, request.overwrite, request.progress, journal, request.is_inventory
            )
            scenes = _scan_many(request, update, job, detector)
        else:
            (source,) = gathered.sources.values()
            job = replace(job, known_keys=frozenset(), progress=request.progress, may_miss_aoi=False)
            scenes = Scenes(scanned=[scan_source(source, job, detector)])

        written = _write(request, scenes, card, output, keeps_register=has_register and not request.overwrite)
        if journal:
            journal.delete()
    return Inventory(written, scenes, card)


def _add_services(request: Request, card: Card, with_register: Output | None) -> None:
    """`with_register` is the output, if it holds a register that is to be matched again."""
    from geodetect.inventories.service_runs import wanted_by
    from geodetect.sources.services.fetching import forecast

    sites, reach_m = _sites(request.register), request.match_distance_m
    if with_register and sites is None and request.options.aoi is None:
        earlier = read_result(with_register.path).result
        sites, reach_m = earlier.sites, reach_m or earlier.match_distance_m
    request.gathered.add_services(wanted_by(card, request.options, sites, reach_m))
    for line in forecast(request.gathered.sources.values(), card.gsd_m):
        request.progress.message(line)


def _scan_many(request: Request, update: Update, job: Job, detector: Detector) -> Scenes:
    gathered = request.gathered
    with ExitStack() as stack:
        if request.scheduler:
            order = replace(job, model=request.model.for_workers(detector), journal=None)
            workers = stack.enter_context(cluster(request.scheduler, order, request.progress))
        else:
            workers = stack.enter_context(local_threads(job))
        if not gathered.services:
            return update.run(workers)
        from geodetect.inventories.service_runs import tell_of_unseen_ground
        from geodetect.sources.services.fetching import fetching_ahead

        # A cluster's workers fetch for themselves.
        with fetching_ahead(() if request.scheduler else gathered.sources.values(), gathered.options.client):
            scenes = update.run(workers)
        tell_of_unseen_ground(gathered, scenes.records, request.is_inventory, request.progress)
        return scenes


def _write(request: Request, scenes: Scenes, card: Card, output: Output | None, keeps_register: bool) -> Written:
    records = [*scenes.records, *scenes.seams]
    observed = observed_result(records, card, request.options.aoi, request.is_inventory)
    observed = replace(observed, sites=_sites(request.register), match_distance_m=request.match_distance_m)
    if output is None:
        derived = derive(observed)
        return Written(derived, derived.layers)
    memory = scenes_table(records, scenes.failures, observed) if request.is_inventory else None
    return output.write_run(observed, memory, keeps_register)


def _sites(register: geopandas.GeoDataFrame | None) -> pandas.DataFrame | None:
    if register is None:
        return None
    sites = pandas.DataFrame(register).drop(columns="geometry")
    return sites.assign(geometry=register.geometry.to_numpy(), **{NAME: names_of(sites)})


def may_update(output: Path, is_inventory: bool) -> bool:
    return is_inventory and output.suffix.lower() == ".gpkg"


def earlier_inventory(output: Output | None, request: Request) -> tuple[list[Record], bool]:
    """The records in the output, and whether it has a register. Any other GeoPackage needs --overwrite."""
    if output is None or not may_update(output.path, request.is_inventory):
        return [], False
    if (earlier := output.stored_inventory()) is None:
        check_destination(output.path, request.overwrite)
        return [], False
    records = []
    for text in earlier[0]:
        with suppress(*([VectorError] if request.overwrite else [])):
            records.append(Record.from_text(text))
    return records, earlier[1]


def _refuse_other_target(stored: list[Record], card: Card) -> None:
    for record in stored:
        if tuple(record.labels) != card.labels:
            raise OutputError(
                f"The output is an inventory of {title_of(tuple(record.labels))}, not of {title_of(card.labels)}, "
                "and one file holds one target. Give another name."
            )
