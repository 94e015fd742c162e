"""Where a scan's processor time goes, by thread clocks, and how long it would take on more cores.

Run: python -m benchmarks.threads SCENE TARGET

Every library is held to one thread, so that each clock has all of its stage's work. The prediction is the start-up plus
the longest of three: all the work shared evenly, the reading thread, and the Python that holds the interpreter's lock.
All that the lanes do outside the networks counts as such Python, though NumPy and OpenCV let go of the lock for part.
"""

import argparse
import os
import time
from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from typing import Any

CORES = (2, 4, 8, 16)

spent: defaultdict[str, list[float]] = defaultdict(list)


def clock(owner: object, method: str, stage: Callable[[Any], str]) -> None:
    """`stage` names it from the first argument."""
    original = getattr(owner, method)

    @wraps(original)
    def clocked(first: Any, *arguments: Any) -> Any:
        started = time.thread_time()
        answer = original(first, *arguments)
        spent[stage(first)].append(time.thread_time() - started)
        return answer

    setattr(owner, method, clocked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene")
    parser.add_argument("target")
    given = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1", OPENBLAS_NUM_THREADS="1", GDAL_NUM_THREADS="1")

    import geodetect
    import geodetect.pipeline
    from geodetect.models.onnx_runtime import OnnxNetwork
    from geodetect.raster import jpeg_blocks
    from geodetect.scanning.windows import WindowRunner

    detector = geodetect.load_detector(given.target, device="cpu")
    start_up_s = time.process_time()
    clock(OnnxNetwork, "__call__", lambda network: f"network: {network.name}")
    clock(jpeg_blocks, "_decoded", lambda _: "JPEG blocks")
    clock(WindowRunner, "_decode", lambda _: "reading thread")
    clock(WindowRunner, "_finish", lambda _: "lanes")
    main_started_s = time.thread_time()
    geodetect.scan(given.scene, model=detector)
    main_s, total_s = time.thread_time() - main_started_s, time.process_time()

    seconds = {stage: sum(calls) for stage, calls in spent.items()}
    between_s = seconds.pop("lanes") - sum(each for stage, each in seconds.items() if stage.startswith("network"))
    seconds |= {"start-up": start_up_s, "main thread": main_s, "lanes, between networks": between_s}
    print("| stage | processor seconds | share |\n|---|---|---|")
    for stage, each in sorted(seconds.items(), key=lambda item: -item[1]):
        print(f"| {stage} | {each:.1f} | {each / total_s:.0%} |")
    serial_s = max(seconds["reading thread"], main_s + between_s)
    for cores in CORES:
        print(f"{cores} cores: {start_up_s + max((total_s - start_up_s) / cores, serial_s):.1f} s")


if __name__ == "__main__":
    main()
