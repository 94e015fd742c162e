"""A map tool that corrects boxes: drag an edge or a corner to resize one, or its inside to move it."""

from __future__ import annotations

from collections.abc import Callable

from qgis.core import QgsGeometry, QgsPointXY, QgsRectangle, QgsWkbTypes
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor

GRIP_PX = 8
Sides = tuple[bool, bool, bool, bool]  # whether west, south, east and north follow the mouse
Boxes = list[tuple[object, QgsRectangle]]  # in the map's CRS; where they overlap, the first is taken

CURSORS = {
    (True, False, False, False): Qt.CursorShape.SizeHorCursor,
    (False, False, True, False): Qt.CursorShape.SizeHorCursor,
    (False, True, False, False): Qt.CursorShape.SizeVerCursor,
    (False, False, False, True): Qt.CursorShape.SizeVerCursor,
    (True, True, False, False): Qt.CursorShape.SizeBDiagCursor,
    (False, False, True, True): Qt.CursorShape.SizeBDiagCursor,
    (True, False, False, True): Qt.CursorShape.SizeFDiagCursor,
    (False, True, True, False): Qt.CursorShape.SizeFDiagCursor,
    (True, True, True, True): Qt.CursorShape.SizeAllCursor,
}


class AdjustTool(QgsMapTool):
    adjusted = pyqtSignal(object, QgsRectangle)

    def __init__(self, canvas: QgsMapCanvas, boxes: Callable[[], Boxes]) -> None:
        super().__init__(canvas)
        self.boxes = boxes
        self.held: tuple[object, QgsRectangle, Sides] | None = None
        self.start = QgsPointXY()
        self.outline = QgsRubberBand(canvas, QgsWkbTypes.GeometryType.LineGeometry)
        self.outline.setColor(QColor("white"))
        self.outline.setWidth(2)
        self.grips = QgsRubberBand(canvas, QgsWkbTypes.GeometryType.PointGeometry)
        self.grips.setIcon(QgsRubberBand.IconType.ICON_FULL_BOX)
        self.grips.setIconSize(GRIP_PX)
        self.grips.setColor(QColor("white"))

    def mark(self, box: QgsRectangle | None) -> None:
        self.outline.reset(QgsWkbTypes.GeometryType.LineGeometry)
        self.grips.reset(QgsWkbTypes.GeometryType.PointGeometry)
        if box is not None:
            for corner in QgsGeometry.fromRect(box).asPolygon()[0]:
                self.outline.addPoint(corner)
                self.grips.addPoint(corner)

    def activate(self) -> None:
        super().activate()
        self.mark(next((box for _, box in self.boxes()), None))

    def deactivate(self) -> None:
        self.held = None
        self.mark(None)
        super().deactivate()

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.start, self.held = event.mapPoint(), self._grip_at(event.mapPoint())

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self.held is not None:
            self.mark(_dragged(*self.held[1:], self.start, event.mapPoint()))
        else:
            grip = self._grip_at(event.mapPoint())
            self.setCursor(Qt.CursorShape.ArrowCursor if grip is None else CURSORS[grip[2]])

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        held, self.held = self.held, None
        if held is not None:
            box = _dragged(*held[1:], self.start, event.mapPoint())
            self.mark(held[1] if box.isEmpty() else box)
            if not box.isEmpty() and box != held[1]:
                self.adjusted.emit(held[0], box)

    def _grip_at(self, point: QgsPointXY) -> tuple[object, QgsRectangle, Sides] | None:
        reach = GRIP_PX * self.canvas().mapUnitsPerPixel()
        for owner, box in self.boxes():
            if box.buffered(reach).contains(point):
                near = min(reach, box.width() / 3, box.height() / 3)  # a small box keeps an inside
                west, east = point.x() < box.xMinimum() + near, point.x() > box.xMaximum() - near
                south, north = point.y() < box.yMinimum() + near, point.y() > box.yMaximum() - near
                sides = (west, south, east, north)
                return owner, box, sides if any(sides) else (True, True, True, True)
        return None


def _dragged(box: QgsRectangle, sides: Sides, start: QgsPointXY, end: QgsPointXY) -> QgsRectangle:
    (west, south, east, north), shift = sides, end - start
    return QgsRectangle(
        QgsPointXY(box.xMinimum() + west * shift.x(), box.yMinimum() + south * shift.y()),
        QgsPointXY(box.xMaximum() + east * shift.x(), box.yMaximum() + north * shift.y()),
    )
