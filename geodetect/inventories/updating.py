"""Brings an inventory's scenes up to date: scans those that are new or changed, and keeps the rest."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PureWindowsPath

import shapely

from geodetect.errors import SceneError, VectorError
from geodetect.inventories.executors import Workforce, perform_all
from geodetect.inventories.jobs import scan_seam, scan_source
from geodetect.inventories.scene_edges import plan_seams
from geodetect.models.card import Card
from geodetect.raster.source import Source
from geodetect.scanning.journal import Journal
from geodetect.scanning.progress import Progress
from geodetect.scanning.records import Record
from geodetect.sources.gathering import Gathered
from geodetect.sources.stored import as_scanned

_SLIVER = 0.05  # of a scene's coverage: cloud is outlined a little differently each time


@dataclass
class Scenes:
    scanned: list[Record] = field(default_factory=list)  # new or changed
    unchanged: list[Record] = field(default_factory=list)
    kept: list[Record] = field(default_factory=list)  # of earlier runs: not named in this one, or unreadable now
    failures: dict[str, str] = field(default_factory=dict)  # by scene: the cause and the remedy
    seams: list[Record] = field(default_factory=list)

    @property
    def records(self) -> list[Record]:
        return [*self.scanned, *self.unchanged, *self.kept]


@dataclass(frozen=True)
class Update:
    gathered: Gathered
    stored: Sequence[Record]  # in the output now
    known: Mapping[str, Record]  # by key: those, and what an interrupted run finished
    card: Card
    overwrite: bool
    progress: Progress
    journal: Journal | None
    may_fail: bool = True  # a scan that a service has cut into several scenes fails with any of them

    def run(self, workers: Workforce) -> Scenes:
        scenes = Scenes()
        for name, failure in self.gathered.failures.items():
            self._fail(scenes, name, failure)
        if skipped := len(self.gathered.skipped):
            self.progress.message(
                f"Files skipped as masks, thumbnails, joined tiles or lesser products: {skipped:,}. "
                "`geodetect info FOLDER` lists them."
            )
        self._scan(scenes, workers)
        self._keep_others(scenes)
        if not scenes.records:
            cause = next(iter(scenes.failures.values()), "Give at least one source.")
            raise SceneError(f"No scene could be scanned, so nothing was written. {cause}")
        if all(record.area_km2 is None for record in scenes.records):
            if self.journal:
                self.journal.delete()
            raise VectorError("The area of interest misses every scene, so nothing was written. Check its CRS.")
        if len(scenes.records) > 1:
            self._look_at_seams(scenes, workers)
        return scenes

    def _fail(self, scenes: Scenes, name: str, failure: str) -> None:
        if not self.may_fail:
            raise SceneError(failure)
        scenes.failures[name] = failure
        self.progress.error(failure)

    def _scan(self, scenes: Scenes, workers: Workforce) -> None:
        tasks = {name: partial(scan_source, source) for name, source in self.gathered.sources.items()}
        finished = []
        for name, outcome in perform_all("scenes", tasks, workers, self.progress):
            if isinstance(outcome, str):
                self._fail(scenes, name, outcome)
                continue
            finished.append(outcome)
            if self.journal and outcome.key not in self.known:
                self.journal.add_scene(outcome)
        # One file under two names, as through a link, is one scene. The name that it had before is preferred.
        earlier_names = {record.scene for record in self.stored}
        by_file: dict[tuple[str, str], Record] = {}
        for record in sorted(finished, key=lambda record: (record.scene not in earlier_names, record.scene)):
            by_file.setdefault((record.key, os.path.realpath(record.scene)), record)
        for record in by_file.values():
            if record.key in self.known:
                scenes.unchanged.append(replace(self.known[record.key], scene=record.scene))
            else:
                scenes.scanned.append(record)

    def _keep_others(self, scenes: Scenes) -> None:
        """Imagery gets archived and drives go offline; what was found on them stays."""
        names, current = {record.scene for record in scenes.records}, scenes.records
        of_services = [record for record in current if _service_of(record)]
        index = shapely.STRtree([_outline(record) for record in of_services])

        def rivals(earlier: Record) -> list[Record]:
            return [of_services[row] for row in index.query(_outline(earlier))] if _service_of(earlier) else current

        scenes.kept = [
            record
            for record in self.stored
            if record.scene not in names
            and not record.members
            and tuple(record.labels) == self.card.labels
            and (record.scene in scenes.failures or not self.overwrite)
            and not any(_is_replaced_by(record, other) for other in rivals(record))
        ]
        if unnamed := sum(record.scene not in scenes.failures for record in scenes.kept):
            self.progress.message(f"Scenes kept from earlier runs: {unnamed:,}. --overwrite drops those not named.")

    def _look_at_seams(self, scenes: Scenes, workers: Workforce) -> None:
        records = {record.scene: record for record in scenes.records}
        seams = plan_seams(records, self.card)
        scenes.seams = [
            replace(self.known[seam.key], members=list(seam.scenes)) for seam in seams if seam.key in self.known
        ]
        tasks = {
            seam.name: partial(scan_seam, seam, [self._source(records[name]) for name in seam.scenes])
            for seam in seams
            if seam.key not in self.known
        }
        failures = []
        for _, outcome in perform_all("seams", tasks, workers, self.progress):
            if isinstance(outcome, str):
                failures.append(outcome)
                continue
            scenes.seams.append(outcome)
            if self.journal:
                self.journal.add_scene(outcome)
        if failures:
            self.progress.message(f"At {len(failures):,} seams, pieces were joined with no second look. {failures[0]}")

    def _source(self, record: Record) -> Source:
        return as_scanned(self.gathered.source(record.scene), record.reading)


def _is_replaced_by(earlier: Record, record: Record) -> bool:
    """Whether a scene of this run is an earlier one that was moved, copied, or renamed with its right date."""
    if (service := _service_of(earlier)) is not None:
        # Another site or area beside it gives its ground a new scene.
        is_alike = service == _service_of(record) and earlier.acquired in (None, record.acquired)
        return is_alike and _outline(earlier).difference(_outline(record)).area <= _SLIVER * _outline(earlier).area
    if earlier.content is not None:
        return earlier.content == record.content and (earlier.acquired == record.acquired or _is_missing(earlier))
    # A record of format 1 has no fingerprint.
    if earlier.acquired != record.acquired or PureWindowsPath(earlier.scene).name != PureWindowsPath(record.scene).name:
        return False
    outlines = [_outline(earlier), _outline(record)]
    return bool(shapely.area(shapely.intersection(*outlines)) > shapely.area(outlines).min() / 2)


def _outline(record: Record) -> shapely.Geometry:
    return shapely.from_wkb(record.layers.get("coverage", {}).get("geometry", [None])[0]) or shapely.Polygon()


def _service_of(record: Record) -> tuple[str, str] | None:
    tiles = (record.reading or {}).get("tiles")
    return (tiles["service"], record.crs) if tiles else None


def _is_missing(record: Record) -> bool:
    return not os.path.exists(record.scene)  # noqa: PTH110 (Path.exists raises on a forbidden folder or a long URL)
