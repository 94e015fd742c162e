"""Find the geodetect command, check its version, and turn its progress events into Processing feedback."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qgis.core import QgsFeedback, QgsProcessingFeedback, QgsSettings
from qgis.PyQt.QtCore import QUrl

from .process import Failure, capture, run_process
from .resources import plugin_version
from .setup.installation import private_command

VARIABLE = "GEODETECT_EXE"
SETTING = "geodetect/executable"
INSTALL_REMEDY = "Open Raster > geodetect > Set Up and press Install"
TORCH_REMEDY = "That needs PyTorch. Open Raster > geodetect > Set Up and press Add PyTorch."


def _remedy() -> str:
    return (
        f"Point {VARIABLE} at geodetect {plugin_version()}, or unset it" if os.environ.get(VARIABLE) else INSTALL_REMEDY
    )


def chosen_command() -> str:
    """The path of the command, which has not been tried."""
    chosen = os.environ.get(VARIABLE) or QgsSettings().value(SETTING, "", type=str)
    executable = shutil.which(chosen or "geodetect")
    if executable is None:
        cause = f"was not found at {chosen}" if chosen else "is not installed"
        raise Failure(f"The geodetect command {cause}. {_remedy()}.")
    return executable


def find_command(feedback: QgsFeedback) -> str:
    """The path of a command that runs and is of the plugin's version."""
    executable, version, remedy = chosen_command(), plugin_version(), _remedy()
    try:
        status, output = capture([executable, "--version"], feedback)
    except Failure as failure:
        if feedback.isCanceled():
            raise
        raise Failure(f"{failure} {remedy}.") from failure
    found = re.search(r"^geodetect (\S+)$", output, re.MULTILINE)
    if status != 0 or found is None:
        raise Failure(f"{executable} is not a working geodetect command ({last_line(output)}). {remedy}.")
    if found[1] != version:
        raise Failure(f"The plugin is version {version}, but {executable} is version {found[1]}. {remedy}.")
    return executable


def working_gsd_m(executable: str, model: str, feedback: QgsFeedback) -> float:
    """The resolution that a target's bundled model, or a model file, works at."""
    status, output = capture([executable, "info", model, "--json"], feedback)
    if status != 0:
        raise Failure(last_line(output))
    card, _ = json.JSONDecoder().raw_decode(output, output.index("{"))  # a library's warning may stand round it
    if card["gsd_m"] is None:
        raise Failure(
            f"{model} does not say what resolution it was trained at. Give --model-gsd in Advanced Parameters."
        )
    return float(card["gsd_m"])


def run_command(
    executable: str,
    arguments: Sequence[str],
    feedback: QgsProcessingFeedback,
    variables: Mapping[str, str] | None = None,
) -> bool:
    """Run to the end. False means that a result was written although some of the input failed."""
    feedback.pushCommandInfo(shlex.join(["geodetect", *map(_without_secrets, arguments)]))
    listener = _Listener(feedback, is_private=Path(executable) == Path(private_command()))
    status = run_process([executable, *arguments, "--progress", "json"], listener.hear, feedback, variables)
    if status == 0 or (status == 1 and listener.summarised):
        listener.report_held_error()
        return status == 0
    raise Failure(
        listener.held_error
        or f"geodetect stopped unexpectedly with status {status} ({last_line(listener.other_output)}). "
        "Run it again to resume."
    )


class _Listener:
    def __init__(self, feedback: QgsProcessingFeedback, is_private: bool) -> None:
        self.feedback = feedback
        self.is_private = is_private
        self.stage = ""
        self.summarised = False
        self.held_error = ""  # the last error may become the exception, which QGIS logs itself
        self.other_output = ""

    def hear(self, line: str) -> None:
        event = _event(line)
        kind = event.get("event")
        if kind == "progress":
            if event["stage"] != self.stage:
                self.stage = event["stage"]
                self.feedback.setProgressText(self.stage.capitalize())
            if event["total"]:
                self.feedback.setProgress(100 * event["done"] / event["total"])
        elif kind == "error":
            self.report_held_error()
            self.held_error = event["text"]
            if event.get("code") == "MissingExtraError" and self.is_private:  # its remedy is for those who used pip
                self.held_error = TORCH_REMEDY
        elif kind in ("message", "summary"):
            self.summarised |= kind == "summary"
            self.feedback.pushInfo(event["text"])
        elif line:
            self.other_output = line
            self.feedback.pushConsoleInfo(line)

    def report_held_error(self) -> None:
        if self.held_error:
            self.feedback.reportError(self.held_error)


def _event(line: str) -> dict[str, Any]:
    try:
        return json.loads(line) if line.startswith("{") else {}
    except ValueError:
        return {}


def last_line(output: str) -> str:
    return output.rpartition("\n")[2] or "it said nothing"


def _without_secrets(argument: str) -> str:
    if "://" not in argument:
        return argument
    url = QUrl(argument)  # a key may stand in any part but the host
    return f"{url.scheme()}://{url.host()}/…"
