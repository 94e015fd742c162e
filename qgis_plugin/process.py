"""Run a program from QGIS: with its proxy, its Cancel button and its way of failing."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from qgis.core import QgsFeedback, QgsProcessingException
from qgis.PyQt.QtCore import QCoreApplication, QThread

from .programs import run_program, without_qgis
from .proxy import proxy_variables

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
    return without_qgis({**os.environ, **proxy_variables()})


def run_process(
    arguments: Sequence[str],
    on_line: Callable[[str], None],
    feedback: QgsFeedback,
    variables: Mapping[str, str] | None = None,
) -> int:
    """As `run_program`. `variables` are added to the environment."""
    try:
        environment = {**clean_environment(), **(variables or {})}
        return run_program(arguments, environment, on_line, partial(check_cancel, feedback))
    except OSError as error:
        raise Failure(f"{arguments[0]} did not start: {error.strerror}.") from error


def capture(arguments: Sequence[str], feedback: QgsFeedback) -> tuple[int, str]:
    """The exit status and all the output of a short run."""
    lines: list[str] = []
    return run_process(arguments, lines.append, feedback), "\n".join(lines).strip()
