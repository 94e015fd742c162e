"""The scan of one open scene: plan, read, detect, look again at seams, merge."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

import geodetect
from geodetect.errors import SceneError
from geodetect.models.card import Card, title_of
from geodetect.models.clarity.judge import load_judge
from geodetect.models.detector import Detector
from geodetect.raster.fingerprints import digest, fingerprint_of
from geodetect.raster.levels import Span
from geodetect.raster.scene import Scene
from geodetect.scanning.detections import GridDetections
from geodetect.scanning.journal import Journal
from geodetect.scanning.options import ScanOptions
from geodetect.scanning.plan import Plan
from geodetect.scanning.prepared import PreparedScene
from geodetect.scanning.progress import Progress
from geodetect.scanning.records import Record, hidden_ground, observed_layers
from geodetect.scanning.seams import Seams
from geodetect.scanning.seen_ground import GroundTally, Seen
from geodetect.scanning.windows import WindowRunner

_GSD_TOLERANCE = 1.02  # a 5 m product is not quite 5 m on the ground


def why_unfit(scene: Scene, card: Card) -> str | None:
    if scene.gsd_m <= card.coarsest_gsd_m * _GSD_TOLERANCE:
        return None
    figure = f"{scene.gsd_m:,.0f}" if scene.gsd_m >= 100 else f"{scene.gsd_m:.3g}"
    return (
        f"its resolution is too coarse for {title_of(card.labels)}: "
        f"{figure} m a pixel, and the limit is {card.coarsest_gsd_m:g} m"
    )


def place_and_time(scene: Scene) -> tuple[str, str | None]:
    """A record's `crs` and `acquired`."""
    return scene.crs.srs if scene.crs else "", scene.acquired.isoformat() if scene.acquired else None


def blank_record(scene: Scene, card: Card, options: ScanOptions) -> Record:
    """Of a scene that has not been looked at yet. Its key depends on no path, and holds no secret."""
    fingerprint = fingerprint_of(scene.source, scene.dataset)
    key = digest(geodetect.__version__, fingerprint.revision, card, load_judge().card, options.fingerprint(scene))
    crs, acquired = place_and_time(scene)
    return Record(scene.name, key, list(card.labels), crs, acquired, None, {}, [], fingerprint.content)


def scan_scene(
    scene: Scene, blank: Record, detector: Detector, options: ScanOptions, progress: Progress, journal: Journal | None
) -> Record:
    """Fill in the scene's record."""
    card = detector.card
    if reason := why_unfit(scene, card):
        raise SceneError(f"{scene.name}: {reason}. Use finer imagery.")
    prepared = PreparedScene.of(scene, card.gsd_m, options, card.overlap_px)
    plan, looks = Plan(prepared, card.window_px, card.overlap_px), []
    if journal and (finished := journal.count_windows(blank.key)):
        progress.message(f"Resuming an earlier run, which finished {finished} windows.")
    try:
        with WindowRunner(prepared, plan, detector, journal, blank.key) as runner:

            def look(spans: list[Span]) -> Iterator[GridDetections]:
                looks.extend(spans)
                return (outcome.detections for outcome in runner.outcomes(spans))

            seams = Seams(card, prepared.grid.size, prepared.aoi_px, look)
            ground = _sweep(prepared, plan, runner, seams, progress)
        found = GridDetections.joined(seams.found)
        seen = ground.seen(found, card)
        found = GridDetections.joined() if seen.enlarged_share == 1 else found
    except SceneError:
        if journal and not scene.source.is_remote:  # most likely corrupt, and a new copy starts afresh anyway
            journal.abandon_if_short(blank.key)
        raise
    return replace(
        blank,
        area_km2=seen.coverage_px.area * float(prepared.grid.pixel_m.prod()) / 1e6,
        layers=observed_layers(prepared, card, found, seen, prepared.aoi_px),
        reading=prepared.reading(),
        scale=_scale(scene),
        notes=_notes(prepared, seen),
        windows=len(plan),
        second_looks=len(looks),
        hidden=hidden_ground(seen, prepared.grid),
    )


def _sweep(prepared: PreparedScene, plan: Plan, runner: WindowRunner, seams: Seams, progress: Progress) -> GroundTally:
    """Feed every row of windows to `seams`, and to a tally of their ground."""
    total, done = len(plan), 0
    progress.advance("scanning", done, total)
    outcomes = runner.outcomes(chain.from_iterable(plan.rows()))
    next_tops = chain((row[0][1] for row in islice(plan.rows(), 1, None)), [math.inf])
    ground = GroundTally(prepared)
    for row, next_top in zip(plan.rows(), next_tops, strict=False):
        finished = []
        for outcome in islice(outcomes, len(row)):
            finished.append(outcome)
            done += 1
            progress.advance("scanning", done, total)
        ground.add_row(finished, [plan.cell(span) for span in row])
        seams.add_row(row, GridDetections.joined([outcome.detections for outcome in finished]), next_top)
    return ground


def _scale(scene: Scene) -> list[float]:
    """What a width and a height that are measured on the map must be multiplied by, because of --gsd."""
    placement = scene.placement
    if scene.crs:
        return [placement.stated_scale] * 2
    corner, *steps = placement.to_map(np.array([[0.0, 0], [1, 0], [0, 1]]))
    return (placement.pixel_m / np.linalg.norm(steps - corner, axis=1)).tolist()


def _notes(prepared: PreparedScene, seen: Seen) -> list[str]:
    scene, options = prepared.scene, prepared.options
    placement = scene.placement
    notes = [
        f"Read at {scene.gsd_m:.3g} m a pixel from {scene.bands}{', stretched to 8 bits' if prepared.stretch else ''}."
    ]
    if placement.approximate:
        means = f"RPCs, at {placement.terrain}" if placement.method == "rpc" else "ground control points"
        notes.append(f"Placement is approximate: it comes from the file's {means}.")
    if scene.crs is None:
        notes.append("There is no CRS: results are in the file's own coordinates, with no lon and lat.")
    if options.crs and scene.dataset.crs and scene.crs != scene.dataset.crs:
        notes.append("--crs replaced the CRS that the file states.")
    if abs(placement.stated_scale - 1) > 0.02:
        notes.append(f"--gsd replaced the {scene.gsd_m / placement.stated_scale:.3g} m that the georeferencing gives.")
    notes += [f"The cloud marked in {Path(mask).name} was left out." for mask in scene.source.masks]
    if options.height is not None and placement.method != "rpc":
        notes.append("--height was not used: it is for scenes that only RPCs place.")
    if scene.dimap and (clouds := scene.dimap.clouds()):
        notes.append(f"The cloud marked in {clouds.name} was left out.")
    if seen.enlarged_share:
        notes.append(
            f"{seen.enlarged_share:.0%} of the imagery was enlarged from too coarse a resolution, and is not covered."
        )
    if seen.coverage_px.is_empty and not seen.cloud_share:
        notes.append("No valid pixel was found outside any mask, so no ground was scanned.")
    return notes
