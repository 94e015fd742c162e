"""Keeps `geodetect view` running, and asks it for pictures of a result's scenes without blocking the window."""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import QgsRectangle
from qgis.PyQt.QtCore import QObject, QProcess, QProcessEnvironment, pyqtSignal

from ..command import chosen_command, last_line
from ..process import Failure, clean_environment
from ..workspace import folder_for

_numbers = count()


class Viewer(QObject):
    """Of requests that pile up, only the last is answered."""

    answered = pyqtSignal(str, str)  # the path of a GeoTIFF, or else why there is none

    def __init__(self, result: str, parent: QObject) -> None:
        super().__init__(parent)
        self.result = result
        self.wanted: dict[str, Any] | None = None
        self.asked: dict[str, Any] | None = None
        self.process = QProcess(self)
        self.process.readyReadStandardOutput.connect(self._hear)
        self.process.finished.connect(self._fail)
        self.process.errorOccurred.connect(self._fail)

    def ask(self, scenes: Sequence[str], extent: QgsRectangle, size_px: Sequence[int]) -> None:
        bounds = [extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum()]
        path = folder_for("views") / f"{next(_numbers)}.tif"
        self.wanted = {"scenes": list(scenes), "bounds": bounds, "size_px": list(size_px), "path": str(path)}
        if self.asked is None:
            self._send()

    def forget_request(self) -> None:
        self.wanted = None

    def stop(self) -> None:
        self.wanted = self.asked = None
        self.process.kill()
        self.process.waitForFinished()

    def _send(self) -> None:
        self.asked = self.wanted
        if self.asked is None:
            return
        if self.process.state() == QProcess.ProcessState.NotRunning:
            environment = QProcessEnvironment()
            for name, value in clean_environment().items():
                environment.insert(name, value)
            self.process.setProcessEnvironment(environment)
            try:
                self.process.start(chosen_command(), ["view", self.result])
            except Failure as failure:
                self._answer(str(failure))
                return
        self.process.write(f"{json.dumps(self.asked)}\n".encode())

    def _hear(self) -> None:
        while self.process.canReadLine():
            if (line := bytes(self.process.readLine())).startswith(b'{"error"'):
                self._answer(json.loads(line)["error"])

    def _fail(self) -> None:
        if self.process.state() == QProcess.ProcessState.NotRunning:
            said = bytes(self.process.readAllStandardError()).decode(errors="replace").strip()
            self._answer(f"geodetect stopped ({last_line(said)}).")

    def _answer(self, error: str) -> None:
        asked, self.asked = self.asked, None
        if asked is None:
            return
        if asked is self.wanted:
            self.wanted = None
            self.answered.emit("" if error else asked["path"], error)
        else:
            Path(asked["path"]).unlink(missing_ok=True)
            self._send()
