"""The review panel: it shows one find or site at a time on the map, and takes a verdict by one key."""

from __future__ import annotations

from collections.abc import Callable
from html import escape
from pathlib import Path

from qgis.core import QgsMapLayer, QgsProject, QgsRectangle
from qgis.gui import QgisInterface, QgsDockWidget, QgsMapTool, QgsMapToolExtent, QgsRubberBand
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QPushButton

from ..layers import file_of, layers_from
from ..process import Failure
from ..results import arrivals
from .adjust_tool import AdjustTool
from .finds import ACCEPTED, CHANGED, REJECTED, is_reviewable
from .form import Form
from .keys import SingleKeys
from .refresher import Refresher
from .session import Session

SITES_TAB = 1
SETTLING_MS = 60  # a zoom or a pan changes the map's extent many times


class ReviewPanel(QgsDockWidget):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__("geodetect review", iface.mainWindow())
        self.setObjectName("geodetectReview")
        self.iface = iface
        self.canvas = iface.mapCanvas()
        self.session: Session | None = None
        self.form = Form()
        self.setWidget(self.form)
        self.refresher = Refresher(self)
        self.refresher.failed.connect(lambda text: iface.messageBar().pushWarning("geodetect", escape(text)))
        self.refresher.refreshed.connect(self._update)
        self.box_marker, self.site_marker = QgsRubberBand(self.canvas), QgsRubberBand(self.canvas)
        for marker in (self.box_marker, self.site_marker):
            marker.setStrokeColor(QColor("cyan"))
            marker.setFillColor(QColor("transparent"))
            marker.setWidth(3)
            marker.setIconSize(22)
        self.draw_tool = QgsMapToolExtent(self.canvas)
        self.adjust_tool = AdjustTool(self.canvas, lambda: self.session.boxes() if self.session else [])
        self.keys = SingleKeys(self.form.keys, self, self.canvas)
        self._connect_controls()
        # A new result is named and grouped only after it has been added.
        self.after_adding = QTimer(self, singleShot=True, interval=0, timeout=self._list_results)
        self.after_moving = QTimer(self, singleShot=True, interval=SETTLING_MS, timeout=self._update)
        self.outer_signals = [
            (self.visibilityChanged, self._list_results_soon),
            (QgsProject.instance().layersAdded, self._list_results_soon),
            (QgsProject.instance().layersRemoved, self._list_results),
            (self.canvas.extentsChanged, self.after_moving.start),
            (arrivals.loaded, self._restart_if_reviewed),
        ]
        for signal, slot in self.outer_signals:
            signal.connect(slot)

    def _connect_controls(self) -> None:
        form = self.form
        steps: list[tuple[QPushButton, Callable[[Session], None]]] = [
            (form.accept, lambda session: session.judge(ACCEPTED)),
            (form.reject, lambda session: session.judge(REJECTED)),
            (form.clear, lambda session: session.judge(None)),
            (form.back, lambda session: session.go_to(session.position - 1)),
            (form.next, lambda session: session.go_to(session.position + 1)),
            (form.undo, lambda session: session.undo()),
            (form.accept_all, lambda session: session.accept_from(form.score.value())),
        ]
        for button, step in steps:
            button.clicked.connect(lambda _, step=step: self._take(step))
        for button, tool in ((form.draw, self.draw_tool), (form.adjust, self.adjust_tool)):
            button.clicked.connect(lambda _, tool=tool: self._toggle(tool))
            tool.setButton(button)
        self.draw_tool.extentChanged.connect(self._draw)
        self.adjust_tool.adjusted.connect(lambda find, box: self._take(lambda session: session.reshape(find, box)))
        form.results.activated.connect(self._start)
        form.queues.currentChanged.connect(self._open_queue)
        form.dates.activated.connect(self._choose_date)
        form.other_date.clicked.connect(lambda: self._choose_date((form.dates.currentIndex() + 1) % form.dates.count()))
        form.shows_scene.toggled.connect(self._update)
        form.score.valueChanged.connect(self._update)

    def open(self) -> None:
        self.setUserVisible(True)
        self._list_results()
        active, results = self.iface.activeLayer(), self.form.results
        if active is not None and results.findData(active.id()) >= 0:
            results.setCurrentIndex(results.findData(active.id()))
        self._start()

    def shut_down(self) -> None:
        for signal, slot in self.outer_signals:
            signal.disconnect(slot)
        self._end()
        self.canvas.removeEventFilter(self.keys)
        for item in (self.box_marker, self.site_marker, self.adjust_tool.outline, self.adjust_tool.grips):
            self.canvas.scene().removeItem(item)

    def _list_results_soon(self) -> None:
        self.after_adding.start()

    def _list_results(self) -> None:
        results = self.form.results
        chosen = results.currentData()
        results.clear()
        for layer in QgsProject.instance().mapLayers().values():
            if self.isVisible() and is_reviewable(layer):
                results.addItem(_title(layer), layer.id())
        results.setCurrentIndex(max(0, results.findData(chosen)))
        if self.session is None or not self.session.is_alive() or results.currentData() != chosen:
            self._start()

    def _restart_if_reviewed(self, path: str) -> None:
        if self.session and self.session.is_alive() and file_of(self.session.finds.detections) == path:
            self._start()

    def _end(self) -> None:
        session, self.session = self.session, None
        self._put_tools_down()
        if session is not None:
            session.map.close()

    def _start(self) -> None:
        self._end()
        form, project = self.form, QgsProject.instance()
        layer = project.mapLayer(form.results.currentData() or "")
        form.temporary.setVisible(layer is not None and layer.isTemporary())
        form.label.clear()
        if layer is not None:
            self.session = session = Session(layer, self.iface, self)
            session.map.changed.connect(self._update)
            if session.finds.coverage is not None:  # only a whole result has totals
                self.refresher.watch([*session.layers, *layers_from(file_of(layer), project)])
            form.label.addItems(session.finds.labels)
            for shown in filter(None, map(project.layerTreeRoot().findLayer, session.layers)):
                shown.setItemVisibilityCheckedParentRecursive(True)
            form.setFocus()
        self._open_queue()

    def _open_queue(self) -> None:
        self._put_tools_down()
        if self.session is not None:
            self.session.open_queue(of_sites=self.form.queues.currentIndex() == SITES_TAB)
        self._update()

    def _take(self, step: Callable[[Session], None]) -> None:
        if (session := self.session) is None:
            return
        if self.after_moving.isActive():
            self._update()
        position = session.position
        try:
            if session.is_stale():
                raise Failure(CHANGED)
            step(session)
        except Failure as failure:
            self.iface.messageBar().pushWarning("geodetect", escape(str(failure)))
        if session.is_stale():
            for layer in session.layers:
                layer.reload()
            self._start()
            return
        if session.position != position:
            self._put_tools_down()
        self._update()

    def _draw(self, box: QgsRectangle) -> None:
        self.draw_tool.clearRubberBand()
        if not box.isEmpty():
            self._put_tools_down()
            self._take(lambda session: session.draw(box, self.form.label.currentText()))

    def _choose_date(self, index: int) -> None:
        if self.session is not None:
            self.session.moment = self.session.acquisitions[index].moment
            self._put_tools_down()
            self._update()

    def _toggle(self, tool: QgsMapTool) -> None:
        if self.canvas.mapTool() is tool:
            self._put_tools_down()
        else:
            self.canvas.setMapTool(tool)

    def _put_tools_down(self) -> None:
        if (tool := self.canvas.mapTool()) in (self.draw_tool, self.adjust_tool):
            self.canvas.unsetMapTool(tool)
            self.iface.actionPan().trigger()

    def _update(self) -> None:
        """Make the map and every widget say what the session holds."""
        self.after_moving.stop()
        session = self.session if self.session is not None and self.session.is_alive() else None
        if session is not None:
            session.look(self.form.shows_scene.isChecked())
        self.form.display(session)
        self.box_marker.reset()
        self.site_marker.reset()
        if session is not None and (stop := session.stop) is not None:
            layer, feature = session.finds.detections, session.finds.feature(stop.find) if stop.find else None
            if feature is not None and session.is_on_own_date():
                self.box_marker.setToGeometry(feature.geometry(), layer)
            if stop.point is not None:
                self.site_marker.setToGeometry(stop.point, layer)


def _title(layer: QgsMapLayer) -> str:
    """Every result's layer is named `detections`; its group tells them apart."""
    node = QgsProject.instance().layerTreeRoot().findLayer(layer.id())
    return (node is not None and node.parent().name()) or f"{layer.name()} ({Path(file_of(layer)).name})"
