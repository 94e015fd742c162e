"""Runs in QGIS: the review panel and the Set Up dialog, worked by keys and clicks."""

from qgis.core import QgsCoordinateReferenceSystem, QgsMapRendererSequentialJob, QgsPointXY, QgsProject, QgsRectangle
from qgis.PyQt.QtCore import QPoint, Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QPushButton
from qgis.utils import iface
from window import plugin, wait_until


def _trigger(name):
    iface.mainWindow().findChildren(QAction, f"geodetect_{name}")[-1].trigger()


def review_state():
    panel, centre = plugin().review, iface.mapCanvas().extent().center()
    form = panel.form
    return {
        "text": f"{form.description.text()}\n{form.detail.text()}",
        "date": form.dates.currentText(),
        "scene": form.scene.text(),
        "centre": [centre.x(), centre.y()],
        "bar": _notices(),
    }


def wait_for_map(screenshot=None):
    """Until the picture has come and is drawn. The state then has what the map consists of."""
    panel, canvas = plugin().review, iface.mapCanvas()
    wait_until(lambda: not panel.after_moving.isActive() and not (panel.session and panel.session.map.is_loading()))
    canvas.refresh()
    QTest.qWait(100)
    wait_until(lambda: not canvas.isDrawing())
    if screenshot:
        iface.mainWindow().grab().save(screenshot)
    boxes = [layer for layer in canvas.layers() if layer.providerType() == "memory"]
    return {
        **review_state(),
        "layers": [layer.name() for layer in canvas.layers()],
        "boxes": sum(layer.featureCount() for layer in boxes),
    }


def colours_at(points):
    """Red, green and blue of the map as it is on the screen."""
    canvas = iface.mapCanvas()
    screen = canvas.viewport().grab().toImage()
    return [screen.pixelColor(_pixel(point)).getRgb()[:3] for point in points]


def _pixel(point):
    pixel = iface.mapCanvas().getCoordinateTransform().transform(QgsPointXY(*point))
    return QPoint(round(pixel.x()), round(pixel.y()))


def open_sites():
    plugin().review.form.queues.setCurrentIndex(1)
    return review_state()


def accept_from(score):
    form = plugin().review.form
    form.score.setValue(score)
    text = form.accept_all.text()
    form.accept_all.click()
    return text


def show_own_layers(is_wanted):
    plugin().review.form.shows_scene.setChecked(not is_wanted)


def open_review(crs=None):
    wait_until(lambda: not QgsProject.instance().mapLayers() or iface.mapCanvas().layers())
    if crs:
        QgsProject.instance().setCrs(QgsCoordinateReferenceSystem(crs))
    _trigger("review")
    return review_state()


def wait_for_refresh():
    refresher = plugin().review.refresher
    wait_until(lambda: not refresher.due and refresher.task is None)
    return review_state()


def close_review():
    plugin().review.close()
    wait_until(lambda: plugin().review.session is None)


def press(keys, on_map=False):
    QTest.keyClicks(iface.mapCanvas() if on_map else plugin().review.widget(), keys)
    return review_state()


def zoom_to(bounds):
    iface.mapCanvas().setExtent(QgsRectangle(*bounds))


def draw_at_once():
    """With the picture that the map has now, before a new one can come."""
    job = QgsMapRendererSequentialJob(iface.mapCanvas().mapSettings())
    job.start()
    job.waitForFinished()


def drag(start, end):
    """Between two points in the map's CRS. Returns the size of a screen pixel."""
    canvas = iface.mapCanvas()
    first, last = _pixel(start), _pixel(end)
    QTest.mousePress(canvas.viewport(), Qt.MouseButton.LeftButton, pos=first)
    QTest.mouseRelease(canvas.viewport(), Qt.MouseButton.LeftButton, pos=last)
    return canvas.mapUnitsPerPixel()


def edit_layer(layer_id, method):
    getattr(QgsProject.instance().mapLayer(layer_id), method)()


def remove_layer(layer_id):
    QgsProject.instance().removeMapLayer(layer_id)
    return review_state()


def _notices():
    """QGIS adds one of its own after a task that took some seconds, as any may on a busy machine."""
    return [item.text() for item in iface.messageBar().items() if item.title() != "Task complete"]


def setup_state(timeout_s=60):
    dialog = plugin().setup
    wait_until(lambda: dialog.task is None, timeout_s)
    return {
        "status": dialog.status.text(),
        "log": dialog.log.toPlainText(),
        "can_install": dialog.install_button.isEnabled(),
        "bar": _notices(),
    }


def open_setup(screenshot=None):
    _trigger("geodetect")
    state = setup_state()
    if screenshot:
        plugin().setup.grab().save(screenshot)
    return state


def choose_command(path):
    plugin().setup.chooser.setFilePath(path)
    return setup_state()


def press_add_torch():
    plugin().setup.torch_button.click()
    return setup_state()


def press_install(timeout_s=60, stop=False):
    """Press Install in the notice that QGIS shows at start-up."""
    dialog = plugin().setup
    next(button for button in dialog.notice.findChildren(QPushButton) if button.text() == "Install").click()
    returned_at_once = dialog.task is not None
    if stop:
        wait_until(lambda: "Creating" in dialog.log.toPlainText())
        dialog.stop_button.click()
    return {**setup_state(timeout_s), "in_background": returned_at_once}
