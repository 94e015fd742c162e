"""Runs the detector on windows, which another thread decodes ahead of it."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Self

import numpy as np
import shapely

from geodetect.cores import CORES
from geodetect.models.clarity.judge import load_judge
from geodetect.models.detector import Detector, Window
from geodetect.raster.levels import Span
from geodetect.raster.outlines import outline, pixels_in
from geodetect.scanning.clarity import NO_CELLS, Clarity, clarity_of
from geodetect.scanning.detections import GridDetections, on_the_ground
from geodetect.scanning.journal import Journal
from geodetect.scanning.outcome import Outcome
from geodetect.scanning.plan import Plan
from geodetect.scanning.prepared import PreparedScene

_READ_AHEAD = 6
# Batches under way at once. While one is between networks, in Python, the others have the cores.
_LANES = min(max(2, CORES // 2), 8)

_Decoded = tuple[Window | None, shapely.Geometry | None]  # no window where no pixel is valid; and the gaps
_Batch = list[tuple[Span, Outcome | Future[_Decoded]]]


class WindowRunner:
    def __init__(
        self, prepared: PreparedScene, plan: Plan, detector: Detector, journal: Journal | None, key: str
    ) -> None:
        self._detector, self._plan = detector, plan
        self._judge, self._finds_cloud = load_judge(), prepared.options.finds_cloud
        self._masked_px = prepared.masked_px
        self._journal, self._key = journal, key
        self._extent_px = prepared.grid.footprint.bounds
        self._reader = prepared.reader()
        # One thread does all the reading: a GDAL dataset cannot be shared, and GDAL spreads the decoding itself.
        self._thread = ThreadPoolExecutor(1, "geodetect-read")
        self._detecting = ThreadPoolExecutor(_LANES, "geodetect-detect")
        self._unsaved: dict[Future[list[Outcome]], _Batch] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.cancel()
        self._thread.shutdown(cancel_futures=True)
        self._detecting.shutdown(cancel_futures=True)
        self._reader.__exit__()
        for answer in list(self._unsaved):  # what had run ahead of an interrupted scan
            if not answer.cancelled() and not answer.exception():
                self._saved(answer)

    def outcomes(self, spans: Iterable[Span]) -> Iterator[Outcome]:
        """In the order asked. Several of these may be under way at once."""
        batch_size = self._detector.batch_size
        started = ((span, self._start(span)) for span in spans)
        running = map(self._submit, iter(lambda: list(islice(started, batch_size)), []))
        queue = deque(islice(running, _LANES + _READ_AHEAD // batch_size))
        while queue:
            yield from self._saved(queue.popleft())
            queue.extend(islice(running, 1))

    def _submit(self, batch: _Batch) -> Future[list[Outcome]]:
        answer = self._detecting.submit(self._finish, batch)
        self._unsaved[answer] = batch
        return answer

    def _saved(self, answer: Future[list[Outcome]]) -> list[Outcome]:
        """Wait for a batch, and put what is new in it in the journal."""
        outcomes = answer.result()
        for (span, job), outcome in zip(self._unsaved.pop(answer), outcomes, strict=True):
            if self._journal and isinstance(job, Future):
                self._journal.add_window(self._key, span, outcome)
        return outcomes

    def _start(self, span: Span) -> Outcome | Future[_Decoded]:
        return (self._journal and self._journal.window(self._key, span)) or self._thread.submit(self._decode, span)

    def _decode(self, span: Span) -> _Decoded:
        pixels = self._reader.read(span)
        gaps_px = None if pixels.gaps is None else outline(np.ascontiguousarray(pixels.gaps), *span[:2])
        valid = pixels.valid if self._masked_px.is_empty else pixels.valid & ~pixels_in(self._masked_px, span)
        return Window(pixels.rgb, valid) if valid.any() else None, gaps_px

    def _clarity(self, window: Window | None, span: Span) -> Clarity:
        """A second look answers for no ground."""
        if window is None or not self._plan.has(span):
            return Clarity(None, NO_CELLS)
        return clarity_of(window, span, self._plan.cell(span), self._judge, self._detector.card, self._finds_cloud)

    def _finish(self, batch: _Batch) -> list[Outcome]:
        windows = [window for _, job in batch if isinstance(job, Future) and (window := job.result()[0])]
        answers = iter(self._detector.detect(windows) if windows else ())
        outcomes = []
        for span, job in batch:
            if isinstance(job, Future):
                window, gaps_px = job.result()
                found = (
                    on_the_ground(next(answers), window.valid, span, self._extent_px)
                    if window
                    else GridDetections.joined()
                )
                job = Outcome(found, gaps_px, self._clarity(window, span))
            outcomes.append(job)
        return outcomes
