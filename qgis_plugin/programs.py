"""Run a program apart from QGIS's libraries, line by line, and stop it on request.

It imports nothing of QGIS, so that it can be tested on Windows without one.
"""

from __future__ import annotations

import os
import signal
import subprocess  # nosec B404 - the plugin's work is done by other programs
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO

# QGIS points these at its own Python, GDAL, PROJ and Qt, whose files do not fit the versions that the command uses.
CLEARED_PREFIXES = ("PYTHON", "__PYVENV", "GDAL_", "OGR_", "CPL_", "GEOTIFF_", "PROJ_", "QT_", "LD_", "DYLD_")
KEPT_PREFIXES = ("GDAL_HTTP_",)  # the user's own proxy and login settings
POLL_S = 0.05
GRACE_S = 3  # how long an interrupted program may tidy up before it is killed


def without_qgis(environment: Mapping[str, str]) -> dict[str, str]:
    kept = {
        name: value
        for name, value in environment.items()
        if name.startswith(KEPT_PREFIXES) or not name.startswith(CLEARED_PREFIXES)
    }
    if root := kept.get("OSGEO4W_ROOT"):  # whose Python and DLLs work only inside its own shell
        folders = kept.get("PATH", "").split(os.pathsep)
        kept["PATH"] = os.pathsep.join(folder for folder in folders if not Path(folder).is_relative_to(root))
    return {**kept, "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}


def run_program(
    arguments: Sequence[str], environment: Mapping[str, str], on_line: Callable[[str], None], poll: Callable[[], None]
) -> int:
    """Pass each line of stdout and stderr to `on_line`, on the calling thread, and return the exit status.

    `poll` is called often, and stops the program by raising. `OSError` means that it did not start.
    """
    process = subprocess.Popen(  # nosec B603 - a list of arguments, which no shell reads
        arguments,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,  # so that its own children can be stopped with it
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    lines: SimpleQueue[str | None] = SimpleQueue()
    Thread(target=_read, args=(process.stdout, lines), daemon=True).start()
    try:
        while True:
            poll()
            with suppress(Empty):
                if (line := lines.get(timeout=POLL_S)) is None:
                    return process.wait()
                on_line(line.rstrip())
    finally:
        if process.poll() is None:
            _stop(process)


def _read(stream: IO[str], lines: SimpleQueue[str | None]) -> None:
    with stream:
        for line in stream:
            lines.put(line)
    lines.put(None)


def _stop(process: subprocess.Popen[str]) -> None:
    if sys.platform == "win32":
        process.kill()  # the launchers of pip, uv and venv take their Python down with them
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)
            try:
                process.wait(GRACE_S)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
    process.wait()
