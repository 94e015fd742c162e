"""Runs in QGIS: the plugin's installation, the project and the main window."""

import os
import resource
import time

import qgis.utils
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsAuthMethodConfig,
    QgsProject,
    QgsProjUtils,
    QgsRasterLayer,
    QgsSettings,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop, QTimer
from qgis.PyQt.QtWidgets import QDockWidget
from qgis.utils import iface

PLUGIN = "geodetect_qgis"


def plugin():
    return qgis.utils.plugins[PLUGIN]


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        loop = QEventLoop()
        QTimer.singleShot(20, loop.quit)
        loop.exec()


def install_zip(path):
    import pyplugin_installer

    pyplugin_installer.instance().installFromZipFile(path)
    wait_until(lambda: plugin().setup.task is None)
    QgsSettings().sync()
    iface.mainWindow().resize(1280, 760)
    iface.mainWindow().findChild(QDockWidget, "Browser").hide()
    return Qgis.version()


def algorithms():
    provider = QgsApplication.processingRegistry().providerById("geodetect")
    return provider and {
        algorithm.name(): {"help": algorithm.shortHelpString(), "icon": not algorithm.icon().pixmap(16).isNull()}
        for algorithm in provider.algorithms()
    }


def menu():
    menus = [action.menu() for action in iface.rasterMenu().actions() if action.text() == "&geodetect"]
    return [action.text() for found in menus for action in found.actions()]


def set_loaded(loaded):
    if loaded:
        qgis.utils.loadPlugin(PLUGIN)
        qgis.utils.startPlugin(PLUGIN)
        wait_until(lambda: plugin().setup.task is None)
    else:
        qgis.utils.unloadPlugin(PLUGIN)


def set_variable(name, value):
    """Returns the earlier value."""
    earlier = os.environ.pop(name, None)
    if value is not None:
        os.environ[name] = value
    return earlier


def set_command_setting(path):
    QgsSettings().setValue("geodetect/executable", path)


def proj_folders():
    return QgsProjUtils.searchPaths()


def peak_mib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def use_proxy(is_used):
    QgsSettings().setValue("proxy/proxyEnabled", is_used)


def reset():
    plugin().review.hide()
    plugin().review.form.queues.setCurrentIndex(0)
    plugin().setup.hide()
    set_command_setting("")
    QgsProject.instance().clear()
    iface.messageBar().clearWidgets()


def add_raster(source, provider="gdal", name="imagery", crs=None, is_temporal=False):
    options = QgsRasterLayer.LayerOptions()
    options.skipCrsValidation = True
    layer = QgsRasterLayer(source, name, provider, options)
    layer.temporalProperties().setIsActive(is_temporal)
    if crs:
        layer.setCrs(type(layer.crs())(crs))
    return QgsProject.instance().addMapLayer(layer).id()


def add_login(user, password):
    """Returns its `authcfg`."""
    manager, login = QgsApplication.authManager(), QgsAuthMethodConfig("Basic")
    manager.setMasterPassword("master", True)
    login.setName(user)
    login.setConfigMap({"username": user, "password": password})
    manager.storeAuthenticationConfig(login)
    return login.id()


def add_vector(source, provider="ogr", select=None):
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(source, "vector", provider))
    if select:
        layer.selectByExpression(select)
    return layer.id()


def groups():
    """Each group of the layer tree, with how its layers are drawn."""
    return {
        group.name(): {
            node.name(): {
                "count": node.layer().featureCount(),
                "renderer": node.layer().renderer().dump(),
                "label": node.layer().labelsEnabled() and node.layer().labeling().settings().fieldName,
            }
            for node in group.findLayers()
        }
        for group in QgsProject.instance().layerTreeRoot().findGroups()
    }


def open_groups():
    view = iface.layerTreeView()
    groups = QgsProject.instance().layerTreeRoot().findGroups()
    return [group.name() for group in groups if view.isExpanded(view.node2index(group))]


def ungrouped():
    return [node.name() for node in QgsProject.instance().layerTreeRoot().children() if hasattr(node, "layer")]
