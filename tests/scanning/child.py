"""Scans in a process of their own, which can be killed or kept short of disk space."""

import multiprocessing

from geodetect.errors import OutputError
from geodetect.scanning.progress import Progress
from tests.scanning.running import run_scan
from tests.scanning.shapes import ShapeDetector


class _FillsTheDisk(Progress):
    """From the start, or once the last window is done, no file may grow past `room` bytes."""

    def __init__(self, room, at_end):
        self.room, self.at_end = room, at_end

    def advance(self, stage, done, total):
        import resource

        if done == (total if self.at_end else 0):
            resource.setrlimit(resource.RLIMIT_FSIZE, (self.room, self.room))


def _scan(scene, output, started, full_disk):
    started.set()
    try:
        run_scan(
            scene,
            model=ShapeDetector(),
            output=output,
            overwrite=True,
            progress=full_disk and _FillsTheDisk(*full_disk),
        )
    except OutputError as error:
        raise SystemExit(3 if "progress cannot be saved" in str(error) else 4) from None


def start_scan(scene, output, full_disk=None):
    """Forked from a server that has done the imports, so that a kill lands in the scan."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["geodetect.api", "pytest"])
    started = context.Event()
    child = context.Process(target=_scan, args=(scene, output, started, full_disk))
    child.start()
    assert started.wait(60)
    return child
