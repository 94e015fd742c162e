"""What QGIS loads: the Processing provider and, where there is a window, the menu, toolbar and panels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from qgis.core import QgsApplication
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QAction

from .provider import ALGORITHMS, Provider
from .resources import icon
from .review.panel import ReviewPanel
from .setup.dialog import SetupDialog

MENU = "&geodetect"


class Plugin:
    def __init__(self, iface: QgisInterface) -> None:
        self.iface = iface  # None under qgis_process, which never calls initGui
        self.provider: Provider | None = None
        self.actions: list[QAction] = []

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        self.review = ReviewPanel(self.iface)
        self.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.review)
        self.review.hide()
        self.setup = SetupDialog(self.iface)
        for algorithm in ALGORITHMS:
            self._add_action(algorithm.ID, f"{algorithm.TITLE}…", partial(_open_dialog, algorithm.ID))
        self._add_action("review", "Review", self.review.open)
        for action in self.actions:
            self.iface.addToolBarIcon(action)
        self._add_action("geodetect", "Set Up…", self.setup.open_and_check)
        self.setup.check(is_quick=True)

    def unload(self) -> None:
        if self.actions:
            for action in self.actions:
                self.iface.removePluginRasterMenu(MENU, action)
                self.iface.removeToolBarIcon(action)
                action.deleteLater()
            self.review.shut_down()
            self.iface.removeDockWidget(self.review)
            self.review.deleteLater()
            self.setup.shut_down()
            self.setup.deleteLater()
        QgsApplication.processingRegistry().removeProvider("geodetect")

    def _add_action(self, icon_name: str, text: str, run: Callable[[], None]) -> None:
        action = QAction(icon(icon_name), text, self.iface.mainWindow())
        action.setObjectName(f"geodetect_{icon_name}")
        action.triggered.connect(lambda: run())
        self.iface.addPluginToRasterMenu(MENU, action)
        self.actions.append(action)


def _open_dialog(algorithm_id: str) -> None:
    import processing  # QGIS may load that plugin after this one

    processing.execAlgorithmDialog(f"geodetect:{algorithm_id}")
