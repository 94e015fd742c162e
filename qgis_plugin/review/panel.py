"""The review panel: it shows one object at a time on the map and takes a verdict by one key."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path

from qgis.core import QgsFeature, QgsMapLayer, QgsProject, QgsRectangle
from qgis.gui import QgisInterface, QgsDockWidget, QgsMapToolExtent, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QComboBox, QGridLayout, QLabel, QProgressBar, QPushButton, QWidget

from ..layers import file_of, layers_from
from ..process import Failure
from .keys import SingleKeys
from .refresher import Refresher
from .session import ACCEPTED, REJECTED, Session, is_reviewable

VIEW_SCALE = 4  # the map shows this many times the object's size
TEMPORARY_WARNING = "This result is temporary: QGIS deletes it on exit. To keep your verdicts, first scan into a file."


class ReviewPanel(QgsDockWidget):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__("geodetect review", iface.mainWindow())
        self.setObjectName("geodetectReview")
        self.iface = iface
        self.canvas = iface.mapCanvas()
        self.session: Session | None = None
        self.position = 0
        self.refresher = Refresher(self)
        self.refresher.failed.connect(lambda text: iface.messageBar().pushWarning("geodetect", escape(text)))
        self.watched: list[QgsMapLayer] = []
        self.marker = QgsRubberBand(self.canvas)
        self.marker.setStrokeColor(QColor("cyan"))
        self.marker.setFillColor(QColor("transparent"))
        self.marker.setWidth(3)
        self.box_tool = QgsMapToolExtent(self.canvas)
        self.box_tool.extentChanged.connect(self._add_box)
        self.buttons: dict[int, QPushButton] = {}
        self._lay_out()
        self.keys = SingleKeys(self.buttons, self, self.canvas)
        # A new result is named and grouped only after it has been added.
        self.after_adding = QTimer(self, singleShot=True, interval=0, timeout=self._list_results)
        self.openedStateChanged.connect(self._list_results)
        QgsProject.instance().layersAdded.connect(self._list_results_soon)
        QgsProject.instance().layersRemoved.connect(self._list_results)

    def _lay_out(self) -> None:
        self.results = QComboBox(toolTip="The result to review")
        self.results.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.results.activated.connect(self._start)
        self.description = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText, styleSheet="font-weight: bold")
        self.progress = QProgressBar(format="%v of %m decided")
        self.label = QComboBox(editable=True, toolTip="The label of what you draw")
        self.temporary = QLabel(TEMPORARY_WARNING, wordWrap=True)
        body = QWidget(focusPolicy=Qt.FocusPolicy.StrongFocus)
        grid = QGridLayout(body)
        for row, widget in enumerate((self.results, self.description, self.progress)):
            grid.addWidget(widget, row, 0, 1, 2)
        actions: list[tuple[str, Qt.Key, Callable[[Session], None]]] = [
            ("Accept (A)", Qt.Key.Key_A, partial(self._judge, verdict=ACCEPTED)),
            ("Reject (R)", Qt.Key.Key_R, partial(self._judge, verdict=REJECTED)),
            ("Back (B)", Qt.Key.Key_B, lambda session: self._go_to(session, self.position - 1)),
            ("Next (N)", Qt.Key.Key_N, lambda session: self._go_to(session, self.position + 1)),
            ("Draw missed (D)", Qt.Key.Key_D, lambda _: self._toggle_drawing()),
            ("Clear verdict (C)", Qt.Key.Key_C, partial(self._judge, verdict=None)),
        ]
        for index, (text, key, act) in enumerate(actions):
            self.buttons[key] = QPushButton(text, focusPolicy=Qt.FocusPolicy.NoFocus)
            self.buttons[key].clicked.connect(lambda _, act=act: self.session and act(self.session))
            grid.addWidget(self.buttons[key], 3 + index // 2, index % 2)
        self.buttons[Qt.Key.Key_D].setCheckable(True)
        self.box_tool.setButton(self.buttons[Qt.Key.Key_D])
        grid.addWidget(QLabel("Label of drawn boxes"), 6, 0)
        grid.addWidget(self.label, 6, 1)
        grid.addWidget(self.temporary, 7, 0, 1, 2)
        grid.setRowStretch(8, 1)
        self.setWidget(body)

    def open(self) -> None:
        self.setUserVisible(True)
        active = self.iface.activeLayer()
        if active is not None and self.results.findData(active.id()) >= 0:
            self.results.setCurrentIndex(self.results.findData(active.id()))
        self._start()

    def shut_down(self) -> None:
        QgsProject.instance().layersAdded.disconnect(self._list_results_soon)
        QgsProject.instance().layersRemoved.disconnect(self._list_results)
        self.openedStateChanged.disconnect(self._list_results)
        self.canvas.removeEventFilter(self.keys)
        self.canvas.unsetMapTool(self.box_tool)
        self.canvas.scene().removeItem(self.marker)

    def _list_results_soon(self) -> None:
        self.after_adding.start()

    def _list_results(self) -> None:
        chosen = self.results.currentData()
        self.results.clear()
        for layer in QgsProject.instance().mapLayers().values():
            if self.isVisible() and is_reviewable(layer):
                self.results.addItem(_title(layer), layer.id())
        self.results.setCurrentIndex(max(0, self.results.findData(chosen)))
        if self.session is None or not self.session.is_alive() or self.results.currentData() != chosen:
            self._start()

    def _start(self) -> None:
        layer = QgsProject.instance().mapLayer(self.results.currentData() or "")
        self.session = Session(layer) if layer is not None else None
        for key, button in self.buttons.items():
            button.setEnabled(self.session is not None and (key == Qt.Key.Key_D or bool(self.session.items)))
        self.temporary.setVisible(layer is not None and layer.isTemporary())
        self.label.clear()
        self.marker.reset()
        self.progress.setVisible(bool(self.session and self.session.items))
        if self.session is None:
            self.canvas.unsetMapTool(self.box_tool)
            self.description.setText("Run a detection, or add the detections layer of a result to the map.")
            return
        self._watch_edits(self.session)
        self.label.addItems(self.session.labels())
        for shown in filter(None, map(QgsProject.instance().layerTreeRoot().findLayer, self.session.layers)):
            shown.setItemVisibilityCheckedParentRecursive(True)
        self.widget().setFocus()
        if self.session.items:
            self._go_to(self.session, self.session.next_undecided(-1) or 0)
        else:
            self.description.setText("Nothing was found. Draw what was missed.")

    def _watch_edits(self, session: Session) -> None:
        """A verdict, a moved box and a corrected site all end an edit of one of the result's layers."""
        if not session.can_be_refreshed():
            return
        path = file_of(session.detections)
        self.watched = [layer for layer in self.watched if not sip.isdeleted(layer)]
        for layer in [*session.layers, *layers_from(path, QgsProject.instance())]:
            if layer not in self.watched:
                layer.editingStopped.connect(self._refresh_edited)
                self.watched.append(layer)

    def _refresh_edited(self) -> None:
        self.refresher.refresh_soon(file_of(self.sender()))

    def _current_feature(self, session: Session) -> QgsFeature | None:
        """None if the result has changed under the panel, which then starts again."""
        feature = session.feature(session.items[self.position])
        if feature is None:
            for layer in session.layers:
                layer.reload()
            self._start()
        return feature

    def _go_to(self, session: Session, position: int) -> None:
        items = session.items
        self.position = position % len(items)
        if (feature := self._current_feature(session)) is None:
            return
        item, decided = items[self.position], sum(item.verdict is not None for item in items)
        kind = "Find" if item.layer is session.detections else "Near miss"
        lines = [f"{self.position + 1} of {len(items)}. {kind}: {feature['label']}, score {item.score:.2f}"]
        lines.append((item.verdict or "undecided").capitalize() + (". All are decided." * (decided == len(items))))
        self.description.setText("\n".join(lines))
        self.progress.setRange(0, len(items))
        self.progress.setValue(decided)
        self.marker.setToGeometry(feature.geometry(), item.layer)
        view = self.canvas.mapSettings().layerExtentToOutputExtent(item.layer, feature.geometry().boundingBox())
        view.scale(VIEW_SCALE)
        self.canvas.setExtent(view)
        self.canvas.refresh()

    def _judge(self, session: Session, verdict: str | None) -> None:
        if self._current_feature(session) is None:
            self.iface.messageBar().pushInfo("geodetect", "The result has changed, so that verdict was not saved.")
        elif self._save(partial(session.judge, session.items[self.position], verdict)):
            following = session.next_undecided(self.position) if verdict else None
            self._go_to(session, self.position if following is None else following)

    def _toggle_drawing(self) -> None:
        if self.canvas.mapTool() is self.box_tool:
            self.canvas.unsetMapTool(self.box_tool)
            self.iface.actionPan().trigger()
        else:
            self.canvas.setMapTool(self.box_tool)

    def _add_box(self, box: QgsRectangle) -> None:
        self.box_tool.clearRubberBand()
        if self.session is not None and not box.isEmpty():
            in_layer = self.canvas.mapSettings().outputExtentToLayerExtent(self.session.detections, box)
            self._save(partial(self.session.add_drawn, in_layer, self.label.currentText()))
            self._toggle_drawing()

    def _save(self, edit: Callable[[], None]) -> bool:
        try:
            edit()
        except Failure as failure:
            self.iface.messageBar().pushCritical("geodetect", escape(str(failure)))
            return False
        return True


def _title(layer: QgsMapLayer) -> str:
    """Every result's layer is named `detections`; its group tells them apart."""
    node = QgsProject.instance().layerTreeRoot().findLayer(layer.id())
    return (node is not None and node.parent().name()) or f"{layer.name()} ({Path(file_of(layer)).name})"
