"""One result under review: the position in a queue, the date that the map shows, and the steps that can be undone."""

from __future__ import annotations

from contextlib import suppress

from qgis.core import QgsCoordinateTransform, QgsCsException, QgsGeometry, QgsRectangle, QgsVectorLayer
from qgis.gui import QgisInterface
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QDateTime, QObject

from ..ground import unit_m
from ..layers import shown_or_opened_sibling
from .acquisitions import Acquisition, acquisitions_in, is_same_moment
from .edits import Undo
from .finds import ACCEPTED, Find, Finds
from .queues import FindQueue, Queue, SiteQueue, Stop
from .scene_map import SceneMap

WIDEST_VIEW_M = 20_000  # a wider map could hold thousands of scenes, each of which would be read


class Session:
    """Its methods take and give geometry in the map's CRS. Those that edit raise `Failure` if they cannot."""

    def __init__(self, detections: QgsVectorLayer, iface: QgisInterface, parent: QObject) -> None:
        self.canvas = iface.mapCanvas()
        self.finds = Finds(detections)
        register = shown_or_opened_sibling(detections, "register")
        self.register = register if register is not None and "gd_status" in register.fields().names() else None
        self.layers = [*self.finds.layers, *([] if self.register is None else [self.register])]
        self.queue: Queue = FindQueue(self.finds)
        self.position = 0
        self.stop: Stop | None = None
        self.history: list[tuple[int, Undo]] = []  # each step with the position at which it was taken
        self.map = SceneMap(self.finds, iface, parent)
        self.moment: QDateTime | None = None  # the date that is wanted on the map
        self.acquisitions: list[Acquisition] = []  # of the ground in view
        self.acquisition: Acquisition | None = None  # the one of those that is shown
        self.is_too_wide = False

    def is_alive(self) -> bool:
        """False once one of its layers has been removed from the project."""
        return not any(sip.isdeleted(layer) for layer in self.layers)

    def open_queue(self, of_sites: bool) -> None:
        """At its first undecided stop."""
        finds, register = self.finds, self.register
        self.queue = SiteQueue(finds, register) if of_sites and register is not None else FindQueue(finds)
        self.history.clear()
        self.stop = None
        if self.queue.decided():
            self.go_to(self.queue.next_undecided(-1) or 0)

    def go_to(self, position: int) -> None:
        """Leaves `stop` empty if the result has changed under the queue."""
        self.position = position % len(self.queue.decided())
        self.stop = self.queue.stop(self.position)
        if self.stop is not None:
            self.moment = self.stop.moment
            self.canvas.setExtent(self._on_map(self.stop.view))
            self.canvas.refresh()

    def is_stale(self) -> bool:
        return bool(self.queue.decided()) and self.queue.stop(self.position) is None

    def look(self, shows_scene: bool) -> None:
        """Bring the stop, the dates and the picture in line with the file, and with where the map is now."""
        if self.stop is not None:
            self.stop = self.queue.stop(self.position) or self.stop
        extent, coverage = self._extent(), self.finds.coverage
        own_scene = self.stop.scene if self.stop else None
        self.acquisitions = (
            acquisitions_in(coverage, extent, own_scene) if coverage is not None and not extent.isEmpty() else []
        )
        wanted = (each for each in self.acquisitions if is_same_moment(each.moment, self.moment))
        self.acquisition = next(wanted, next(iter(self.acquisitions), None))
        self.is_too_wide = extent.width() * unit_m(extent.center(), self.finds.detections.crs())[0] > WIDEST_VIEW_M
        self.map.show(self.acquisition if shows_scene and not self.is_too_wide else None, extent)

    def is_on_own_date(self) -> bool:
        """A verdict speaks of one date, so it may not be given while another is on the map."""
        shown = self.acquisition
        return self.stop is None or shown is None or is_same_moment(shown.moment, self.stop.moment)

    def boxes(self) -> list[tuple[object, QgsRectangle]]:
        """Those in view, the current one first and then the smallest."""
        current = self.stop and self.stop.find
        seen = [
            (find, row.geometry().boundingBox()) for find, row in self.finds.seen_in(self._extent(), self.acquisition)
        ]
        seen.sort(key=lambda each: (each[0] is not current, each[1].area()))
        return [(find, self._on_map(box)) for find, box in seen]

    def judge(self, verdict: str | None) -> None:
        self._remember(self.queue.judge(self.position, verdict))
        self._go_on(is_settled=verdict is not None)

    def accept_from(self, score: float) -> None:
        self._remember(self.finds.judge(self.finds.undecided_from(score), ACCEPTED))
        self._go_on(is_settled=self.queue.decided()[self.position])

    def reshape(self, find: Find, box: QgsRectangle) -> None:
        self._remember(self.finds.reshape(find, self._in_layer(box)))

    def draw(self, box: QgsRectangle, label: str) -> None:
        was_open = self.stop is not None and not self.queue.decided()[self.position]
        steps = [self.finds.draw(self._in_layer(box), label, self.acquisition)]
        self._remember(lambda: [undo() for undo in steps])
        if self.stop is not None:
            if self.is_on_own_date() and self.stop.view.intersects(self._in_layer(box).boundingBox()):
                steps += filter(None, [self.queue.note_drawing(self.position)])
            if was_open and self.queue.decided()[self.position]:
                self._go_on(is_settled=True)

    def undo(self) -> None:
        position, undo = self.history.pop()
        undo()
        if self.stop is not None and position != self.position:
            self.go_to(position)

    def _remember(self, undo: Undo) -> None:
        self.history.append((self.position, undo))

    def _go_on(self, is_settled: bool) -> None:
        if is_settled and (following := self.queue.next_undecided(self.position)) is not None:
            self.go_to(following)

    def _extent(self) -> QgsRectangle:
        return self.canvas.mapSettings().outputExtentToLayerExtent(self.finds.detections, self.canvas.extent())

    def _on_map(self, box: QgsRectangle) -> QgsRectangle:
        return self.canvas.mapSettings().layerExtentToOutputExtent(self.finds.detections, box)

    def _in_layer(self, box: QgsRectangle) -> QgsGeometry:
        shape, settings = QgsGeometry.fromRect(box), self.canvas.mapSettings()
        crs = self.finds.detections.crs()
        with suppress(QgsCsException):  # such a box lies on no scene, and is refused for that
            shape.transform(QgsCoordinateTransform(settings.destinationCrs(), crs, settings.transformContext()))
        return shape
