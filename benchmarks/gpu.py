"""Checks that the bundled models find on a GPU what they find on the CPU, and times both. It needs no GDAL.

The windows are drawn, so they say nothing of accuracy. Run: python -m benchmarks.gpu
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

import cv2
import numpy as np

from examples.drawing import draw_airfield, draw_plants
from geodetect.cores import CORES
from geodetect.geometry import boxes
from geodetect.models.detector import WINDOW_PX, Detections, Detector, Window
from geodetect.models.loading import TARGETS, load_detector

CONFIDENT = 0.7
SAME_IOU = 0.8
DRAWINGS = 4


def drawn_windows(target: str, gsd_m: float) -> list[Window]:
    size_m, windows = round(WINDOW_PX * gsd_m), []
    for seed in range(DRAWINGS):
        drawing = draw_plants(seed, size_m, count=1) if target == "tpp" else draw_airfield(seed, size_m, count=12)
        windows.append(Window.all_valid(cv2.resize(drawing.rgb, (WINDOW_PX, WINDOW_PX), interpolation=cv2.INTER_AREA)))
    return windows


def found_by(detector: Detector, windows: list[Window]) -> list[Detections]:
    """With two batches under way at once, as in a scan."""
    with ThreadPoolExecutor(2) as lanes:
        return [found for batch in lanes.map(detector.detect, batched(windows, detector.batch_size)) for found in batch]


def still_found(expected: list[Detections], found: list[Detections]) -> np.ndarray:
    """For each confident find that is expected."""
    ious = [
        boxes.iou(ours.boxes_px[ours.scores >= CONFIDENT, None], theirs.boxes_px).max(axis=1, initial=0)
        for ours, theirs in zip(expected, found, strict=True)
    ]
    return np.concatenate(ious) >= SAME_IOU


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", nargs="+", default=["cpu", "cuda"], help="the first is the reference")
    parser.add_argument("--windows", type=int, default=64)
    given = parser.parse_args()
    print(f"{CORES} cores\n| target | device | start, s | ms a window | confident finds kept |\n|---|---|---|---|---|")
    lost = 0
    for target in TARGETS:
        drawn = drawn_windows(target, load_detector(target, device="cpu").card.gsd_m)
        windows = [drawn[index % DRAWINGS] for index in range(given.windows)]
        expected: list[Detections] = []
        for device in given.devices:
            started = time.perf_counter()
            detector = load_detector(target, device=device)
            found_by(detector, windows[: detector.batch_size])
            ready = time.perf_counter()
            found = found_by(detector, windows)
            window_ms = 1000 * (time.perf_counter() - ready) / len(windows)
            kept = still_found(expected := expected or found, found)
            lost += int((~kept).sum())
            print(f"| {target} | {device} | {ready - started:.1f} | {window_ms:.0f} | {kept.sum()} of {len(kept)} |")
    if lost:
        raise SystemExit(f"The devices disagree on {lost} finds.")


if __name__ == "__main__":
    main()
