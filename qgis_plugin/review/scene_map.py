"""Shows the imagery of one acquisition on the map, with that date's boxes and no others.

Its layers go to the map alone, not to the project, so a review leaves the user's project as it was.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from qgis.core import (
    QgsDataProvider,
    QgsFeature,
    QgsMapLayer,
    QgsMemoryProviderUtils,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..layers import file_of
from ..resources import style_path
from .acquisitions import Acquisition
from .finds import Finds
from .viewer import Viewer


class SceneMap(QObject):
    changed = pyqtSignal()

    def __init__(self, finds: Finds, iface: QgisInterface, parent: QObject) -> None:
        super().__init__(parent)
        self.finds = finds
        self.iface = iface
        self.canvas = iface.mapCanvas()
        self.acquisition: Acquisition | None = None
        self.problem = ""  # why the user's own layers are shown in its place
        self.picture: QgsRasterLayer | None = None
        self.has_picture = False  # of this acquisition
        self.request: object = None
        self.boxes = {
            layer: _styled_copy(layer, "detections" if layer is finds.detections else "candidates")
            for layer in finds.layers
        }
        self.viewer = Viewer(file_of(finds.detections), self)
        self.viewer.answered.connect(self._show_picture)
        self.canvas.layersChanged.connect(self._take_over)

    def is_shown(self) -> bool:
        return self.acquisition is not None and not self.problem

    def is_loading(self) -> bool:
        return self.viewer.wanted is not None

    def show(self, acquisition: Acquisition | None, extent: QgsRectangle) -> None:
        """With None, the project's layers come back."""
        was_shown, earlier, self.acquisition = self.is_shown(), self.acquisition, acquisition
        if acquisition is None:
            self.viewer.forget_request()
            self.request, self.problem = None, ""
            if was_shown:
                self._give_back()
            return
        # Even for a moment, one date's boxes must not stand on another's picture.
        self.has_picture &= earlier is not None and earlier.moment == acquisition.moment
        size = self.canvas.mapSettings().deviceOutputSize()
        request = (list(acquisition.scenes), extent, (size.width(), size.height()))
        if request != self.request:
            self.request = request
            self.viewer.ask(*request)
        self._copy_boxes(acquisition, extent)
        self._take_over()

    def close(self) -> None:
        self.canvas.layersChanged.disconnect(self._take_over)
        self.viewer.stop()
        self.show(None, QgsRectangle())
        self.canvas.stopRendering()
        self.deleteLater()

    def _copy_boxes(self, acquisition: Acquisition, extent: QgsRectangle) -> None:
        seen = self.finds.seen_in(extent, acquisition)
        for layer, copy in self.boxes.items():
            rows = []
            for row in (row for find, row in seen if find.layer is layer):
                rows.append(QgsFeature(copy.fields()))
                rows[-1].setGeometry(row.geometry())
                for name in set(copy.fields().names()) & set(row.fields().names()):
                    rows[-1][name] = row[name]
            copy.dataProvider().truncate()
            copy.dataProvider().addFeatures(rows)
            copy.triggerRepaint()

    def _show_picture(self, path: str, problem: str) -> None:
        was_shown, self.problem, self.has_picture = self.is_shown(), problem, not problem
        if problem:
            if was_shown:
                self._give_back()
        else:
            self._load(path)
            self._take_over()
        self.changed.emit()

    def _load(self, path: str) -> None:
        if self.picture is None:
            options = QgsRasterLayer.LayerOptions(False)
            options.skipCrsValidation = True
            self.picture = QgsRasterLayer(path, "scanned imagery", "gdal", options)
        else:
            earlier = Path(self.picture.source())
            self.picture.setDataSource(path, self.picture.name(), "gdal", QgsDataProvider.ProviderOptions())
            with suppress(OSError):  # on Windows, while it is still being drawn
                earlier.unlink()
        self.picture.setCrs(self.finds.detections.crs())
        renderer = self.picture.renderer()  # the picture is stretched already, whatever QGIS's defaults say
        for unset in (
            renderer.setRedContrastEnhancement,
            renderer.setGreenContrastEnhancement,
            renderer.setBlueContrastEnhancement,
        ):
            unset(None)
        # QGIS's resamplers enlarge whole pixels before they crop, so a deep zoom would take all the memory there is.
        self.picture.resampleFilter().setZoomedInResampler(None)
        self.picture.triggerRepaint()

    def _take_over(self) -> None:
        """The user's points and lines stay on top, and so does a layer that they are editing."""
        if self.is_shown():
            tree = QgsProject.instance().layerTreeRoot()
            kept = [layer for layer in tree.layerOrder() if layer in tree.checkedLayers() and _stays_on_top(layer)]
            layers = [*kept, *self.boxes.values(), *([self.picture] if self.has_picture else [])]
            if self.canvas.layers() != layers:
                self.canvas.setLayers(layers)

    def _give_back(self) -> None:
        self.iface.layerTreeCanvasBridge().setCanvasLayers()


def _stays_on_top(layer: QgsMapLayer) -> bool:
    is_vector = isinstance(layer, QgsVectorLayer) and layer.isSpatial()
    return is_vector and (layer.geometryType() != QgsWkbTypes.GeometryType.PolygonGeometry or layer.isEditable())


def _styled_copy(layer: QgsVectorLayer, table: str) -> QgsVectorLayer:
    copy = QgsMemoryProviderUtils.createMemoryLayer(table, layer.fields(), QgsWkbTypes.Type.Polygon, layer.crs())
    copy.loadNamedStyle(style_path(table))
    return copy
