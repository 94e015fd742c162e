"""Time and peak memory of whole processes. Linux only.

A child's peak memory starts from its parent's, so a benchmark makes its inputs with `in_helper` and stays small.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

GEODETECT = Path(sys.executable).with_name("geodetect")


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: float
    status: int
    last_line: str

    @property
    def last_event(self) -> dict[str, Any]:
        return json.loads(self.last_line)


def timed(command: Sequence[object], memory_cap: int | None = None) -> Run:
    """Only a run under a `memory_cap` may fail."""

    def set_cap() -> None:
        if memory_cap:
            resource.setrlimit(resource.RLIMIT_AS, (memory_cap, memory_cap))

    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, preexec_fn=set_cap)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        log.seek(0)
        lines = log.readlines() or [""]
    if status and not memory_cap:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{''.join(lines[-10:])}")
    return Run(seconds, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status), lines[-1])


def scan(arguments: Sequence[object], memory_cap: int | None = None) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        options = ["-o", f"{folder}/out.gpkg", "--device", "cpu", "--progress", "json"]
        return timed([GEODETECT, "scan", *arguments, *options], memory_cap)


def in_helper[Result](function: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, get_context("spawn")) as helper:
        return helper.submit(function, *arguments).result()


def data_folder() -> Path:
    if "GEODETECT_DATA" not in os.environ:
        sys.exit("Set GEODETECT_DATA to the folder of real imagery that the scenes are made from.")
    return Path(os.environ["GEODETECT_DATA"])
