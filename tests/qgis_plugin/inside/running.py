"""Runs in QGIS: each way of starting an algorithm."""

import time

import processing
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProcessingModelParameter,
    QgsProcessingParameterRasterLayer,
    QgsProject,
)
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import QTextEdit
from window import wait_until


class Recorder(QgsProcessingFeedback):
    """Keeps the log and the progress, and presses Cancel once `cancel_in` has made some."""

    def __init__(self, cancel_in=None):
        super().__init__(False)
        self.lines, self.errors, self.steps, self.stage, self.cancel_in = [], [], [], "", cancel_in
        self.progressChanged.connect(self._progress, Qt.ConnectionType.DirectConnection)  # on the algorithm's thread

    def _progress(self, percent):
        self.steps.append([self.stage, percent])
        if self.cancel_in and self.stage.startswith(self.cancel_in) and percent > 0:
            self.cancel()

    def setProgressText(self, text):
        self.stage = text

    def pushInfo(self, text):
        self.lines.append(text)

    pushWarning = pushCommandInfo = pushConsoleInfo = pushInfo

    def reportError(self, text, fatal=False):
        self.errors.append(text)

    def outcome(self, results):
        return {"results": results, "log": "\n".join(self.lines), "errors": self.errors, "steps": self.steps}


def _algorithm(name):
    return QgsApplication.processingRegistry().createAlgorithmById(f"geodetect:{name}")


def in_background(name, parameters, cancel_in=None, selected=()):
    """As the dialog runs it. `selected` names the parameters whose "Selected features only" is ticked."""
    for key in selected:
        parameters[key] = QgsProcessingFeatureSourceDefinition(parameters[key], True)
    feedback, algorithm, ended = Recorder(cancel_in), _algorithm(name), []
    context = processing.createContext(feedback)
    task = QgsProcessingAlgRunnerTask(algorithm, {"OUTPUT": "TEMPORARY_OUTPUT", **parameters}, context, feedback)
    if task.isCanceled():  # it failed while preparing
        return feedback.outcome(None)
    task.executed.connect(lambda succeeded, results: ended.append(results if succeeded else None))
    QgsApplication.taskManager().addTask(task)
    wait_until(lambda: ended)
    return feedback.outcome(ended[0])


def on_main_thread(name, parameters, cancel_after_ms=None):
    """As a script runs it. The timer can only fire, and cancel, if the window stays alive."""
    feedback, results = Recorder(), None
    if cancel_after_ms:
        QTimer.singleShot(cancel_after_ms, feedback.cancel)
    try:
        results = processing.run(f"geodetect:{name}", {"OUTPUT": "TEMPORARY_OUTPUT", **parameters}, feedback=feedback)
    except QgsProcessingException as failure:
        feedback.reportError(str(failure))
    return feedback.outcome(results)


def seconds_taken(name, parameters):
    """From the start to styled layers on the map."""
    start = time.perf_counter()
    processing.runAndLoadResults(f"geodetect:{name}", parameters, feedback=QgsProcessingFeedback(False))
    return time.perf_counter() - start


def _run_dialog(dialog, limit_s=60):
    dialog.show()
    dialog.runButton().click()
    wait_until(lambda: dialog.runButton().isEnabled(), limit_s)
    log = dialog.findChild(QTextEdit, "txtLog").toPlainText()
    dialog.close()
    return log


def in_dialog(name, parameters, limit_s=60):
    """Fill in the dialog, press Run and return its log. Results are loaded."""
    return _run_dialog(processing.createAlgorithmDialog(f"geodetect:{name}", parameters), limit_s)


def dialog_defaults(name, screenshot=None):
    dialog = processing.createAlgorithmDialog(f"geodetect:{name}")
    dialog.show()
    parameters = dialog.createProcessingParameters()
    if screenshot:
        dialog.grab().save(screenshot)
    dialog.close()
    layers = QgsProject.instance().mapLayers()
    given = {key: value for key, value in parameters.items() if value}
    return {key: layers[value].source() if str(value) in layers else value for key, value in given.items()}


def in_batch(name, rows):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    dialog = BatchAlgorithmDialog(_algorithm(name))
    panel = dialog.mainWidget()
    while panel.batchRowCount() < len(rows):
        panel.addRow()
    for index, row in enumerate(rows):
        for key, value in row.items():
            if key == "OUTPUT":
                panel.tblParameters.cellWidget(index + 1, panel.parameter_to_column[key]).setValue(value)
            else:
                panel.wrappers[index][panel.parameter_to_column[key]].setParameterValue(value, panel.processing_context)
    return _run_dialog(dialog)


def in_model(name, raster, min_score, centroids):
    """Build, store and run a model that feeds the finds to QGIS's own Centroids."""
    source = QgsProcessingModelChildParameterSource
    model = QgsProcessingModelAlgorithm("centres", "tests")
    model.addModelParameter(QgsProcessingParameterRasterLayer("scene"), QgsProcessingModelParameter("scene"))
    detect = QgsProcessingModelChildAlgorithm(f"geodetect:{name}")
    detect.setChildId("detect")
    detect.addParameterSources("INPUT", [source.fromModelParameter("scene")])
    detect.addParameterSources("MIN_SCORE", [source.fromStaticValue(min_score)])
    model.addChildAlgorithm(detect)
    centre = QgsProcessingModelChildAlgorithm("native:centroids")
    centre.setChildId("centre")
    centre.addParameterSources("INPUT", [source.fromChildOutput("detect", "OUTPUT")])
    output = QgsProcessingModelOutput("points")
    output.setChildId("centre")
    output.setChildOutputName("OUTPUT")
    centre.setModelOutputs({"points": output})
    model.addChildAlgorithm(centre)
    model.updateDestinationParameters()
    stored = QgsProcessingModelAlgorithm()
    assert model.toFile(f"{centroids}.model3") and stored.fromFile(f"{centroids}.model3")
    destination = stored.destinationParameterDefinitions()[0].name()
    processing.run(stored, {"scene": raster, destination: centroids})
