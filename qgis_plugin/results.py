"""Put a result on the map: its main layer in the style that the command stored, and the others in a group with it."""

from __future__ import annotations

from qgis.core import (
    QgsLayerTreeGroup,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, pyqtSignal

from .layers import file_of, layers_from, open_sibling, table_of
from .resources import style_path

# From the top of the group down, with whether each is shown at first.
COMPANIONS = {"candidates": False, "parts": True, "register": True, "counts": False, "coverage": True}
RESULT_PROPERTY, TITLE_PROPERTY = "geodetect/result", "geodetect/title"

_attached: list[GroupResult] = []


class Arrivals(QObject):
    loaded = pyqtSignal(str)  # the path of a result that has just been written and put on the map


arrivals = Arrivals()


class GroupResult(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, title: str, table: str, project: QgsProject) -> None:
        super().__init__()
        self.title = title
        self.table = table
        self.project = project

    def attach_to(self, details: QgsProcessingContext.LayerDetails) -> None:
        details.setPostProcessor(self)
        # QGIS owns the C++ half. The Python half would be freed with `details`, long before it is called.
        _attached[:] = [*(earlier for earlier in _attached if not sip.isdeleted(earlier)), self]

    def postProcessLayer(
        self, layer: QgsVectorLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        path, root = file_of(layer), self.project.layerTreeRoot()
        shown = layers_from(path, self.project)
        for each in shown:
            each.reload()
            each.triggerRepaint()
        # After a run into a file that is on the map, Processing hands over the layer that is there already.
        group = next((group for group in _groups(root) if group.customProperty(RESULT_PROPERTY) == path), None)
        if group is None:
            group = root.insertGroup(0, self.title)
            group.setCustomProperty(RESULT_PROPERTY, path)
        if group.name() == group.customProperty(TITLE_PROPERTY, group.name()):  # else the user has renamed it
            group.setName(self.title)
        group.setCustomProperty(TITLE_PROPERTY, self.title)
        if group.findLayer(layer.id()) is None:
            self._put_first(layer, group)
        layer.setName(self.table)
        for table, is_visible in COMPANIONS.items():
            if (
                table not in map(table_of, shown)
                and (companion := open_sibling(layer, table)) is not None
                and companion.featureCount()
            ):
                node = group.addLayer(self.project.addMapLayer(companion, False))
                node.setItemVisibilityChecked(is_visible)
                node.setExpanded(False)
        arrivals.loaded.emit(path)

    def _put_first(self, layer: QgsVectorLayer, group: QgsLayerTreeGroup) -> None:
        _, styled = layer.loadDefaultStyle()  # Processing opens layers without it
        if not styled:
            layer.loadNamedStyle(style_path(self.table))
        loose = self.project.layerTreeRoot().findLayer(layer.id())
        group.insertLayer(0, layer)
        group.setExpanded(False)  # a new group counts as expanded but is drawn closed, and only a change redraws it
        group.setExpanded(True)
        if loose is not None:
            loose.parent().removeChildNode(loose)


def _groups(parent: QgsLayerTreeGroup) -> list[QgsLayerTreeGroup]:
    return [each for group in parent.findGroups() for each in (group, *_groups(group))]
