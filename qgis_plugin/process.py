"""Run a program apart from QGIS's libraries, line by line, and stop it on request."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO

from qgis.core import QgsFeedback, QgsProcessingException
from qgis.PyQt.QtCore import QCoreApplication, QThread

# QGIS points these at its own Python, GDAL, PROJ and Qt, whose files do not fit the versions that the command uses.
CLEARED_PREFIXES = ("PYTHON", "__PYVENV", "GDAL_", "OGR_", "CPL_", "GEOTIFF_", "PROJ_", "QT_", "LD_", "DYLD_")
KEPT_PREFIXES = ("GDAL_HTTP_",)  # the user's own proxy and login settings
POLL_S = 0.05
GRACE_S = 3  # how long an interrupted program may tidy up before it is killed

# One line for the user, with the cause and the remedy. No subclass will do: QGIS logs a traceback for any other name.
Failure = QgsProcessingException


def check_cancel(feedback: QgsFeedback) -> None:
    """Call this often during long work."""
    if QThread.currentThread() == QCoreApplication.instance().thread():
        # Scripts, and batch mode in older versions of QGIS, run algorithms on the thread that draws the window.
        QCoreApplication.processEvents()
    if feedback.isCanceled():
        raise Failure("Cancelled. Run it again with the same settings to resume.")


def clean_environment() -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(KEPT_PREFIXES) or not name.startswith(CLEARED_PREFIXES)
    }
    return {**kept, "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}


def run_process(arguments: Sequence[str], on_line: Callable[[str], None], feedback: QgsFeedback) -> int:
    """Pass each line of stdout and stderr to `on_line`, on the calling thread, and return the exit status."""
    try:
        process = subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=clean_environment(),
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # so that its own children can be stopped with it
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise Failure(f"{arguments[0]} did not start: {error.strerror}.") from error
    lines: SimpleQueue[str | None] = SimpleQueue()
    Thread(target=_read, args=(process.stdout, lines), daemon=True).start()
    try:
        while True:
            check_cancel(feedback)
            with suppress(Empty):
                if (line := lines.get(timeout=POLL_S)) is None:
                    return process.wait()
                on_line(line.rstrip())
    finally:
        if process.poll() is None:
            _stop(process)


def capture(arguments: Sequence[str], feedback: QgsFeedback) -> tuple[int, str]:
    """The exit status and all the output of a short run."""
    lines: list[str] = []
    return run_process(arguments, lines.append, feedback), "\n".join(lines).strip()


def _read(stream: IO[str], lines: SimpleQueue[str | None]) -> None:
    with stream:
        for line in stream:
            lines.put(line)
    lines.put(None)


def _stop(process: subprocess.Popen[str]) -> None:
    if sys.platform == "win32":
        process.kill()  # pip's and venv's launchers take their Python down with them
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)
            try:
                process.wait(GRACE_S)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
    process.wait()
