"""Runs `geodetect refresh` in the background as a review goes on, so that counts and statuses follow the verdicts."""

from __future__ import annotations

from collections.abc import Iterable

from qgis.core import QgsApplication, QgsProcessingFeedback, QgsProject, QgsTask, QgsVectorLayer
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ..command import find_command, run_command
from ..layers import file_of, layers_from
from ..process import Failure
from .edits import checkpoint

PAUSE_MS = 1200  # verdicts that follow each other faster than this share one refresh


class RefreshTask(QgsTask):
    def __init__(self, path: str) -> None:
        super().__init__("Updating the totals of the review", QgsTask.Flag.CancelWithoutPrompt)
        self.path = path
        self.failure = ""

    def run(self) -> bool:
        feedback = QgsProcessingFeedback(False)
        try:
            return run_command(find_command(feedback), ["refresh", self.path], feedback)
        except Failure as failure:
            self.failure = str(failure)
            return False


class Refresher(QObject):
    failed = pyqtSignal(str)
    refreshed = pyqtSignal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.watched: list[QgsVectorLayer] = []
        self.due: list[str] = []
        self.task: RefreshTask | None = None
        self.timer = QTimer(self, singleShot=True, interval=PAUSE_MS, timeout=self._start_next)

    def watch(self, layers: Iterable[QgsVectorLayer]) -> None:
        """A verdict, a moved box and a corrected site all end an edit of one of the result's layers."""
        self.watched = [layer for layer in self.watched if not sip.isdeleted(layer)]
        for layer in layers:
            if layer not in self.watched:
                layer.editingStopped.connect(self._refresh_soon)
                self.watched.append(layer)

    def _refresh_soon(self) -> None:
        path = file_of(self.sender())
        checkpoint(path)
        if path not in self.due:
            self.due.append(path)
        self.timer.start()

    def _start_next(self) -> None:
        if self.task is not None or not self.due:
            return
        path = self.due.pop(0)
        # Unsaved edits are held by row number, and a refresh moves rows. Their end asks for it again.
        if any(layer.isEditable() for layer in layers_from(path, QgsProject.instance())):
            self._start_next()
            return
        self.task = task = RefreshTask(path)
        task.taskCompleted.connect(lambda: self._finish(task))
        task.taskTerminated.connect(lambda: self._finish(task))
        QgsApplication.taskManager().addTask(task)

    def _finish(self, task: RefreshTask) -> None:
        self.task = None
        shown = layers_from(task.path, QgsProject.instance())
        watched = [layer for layer in self.watched if not sip.isdeleted(layer) and file_of(layer) == task.path]
        for layer in {*shown, *watched}:
            if not layer.isEditable():
                layer.reload()
                layer.triggerRepaint()
        checkpoint(task.path)
        self.refreshed.emit()
        if task.failure and shown:
            self.failed.emit(f"The verdicts are saved, but the totals were not updated. {task.failure}")
        if not self.timer.isActive():
            self._start_next()
