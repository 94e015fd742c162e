"""An inventory of many small drawn scenes, against the model alone on their windows.

Run: python -m benchmarks.many_scenes [--scenes 1000] [--target tpp]
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import rasterio
import rasterio.shutil

import geodetect
from benchmarks.processes import GEODETECT, timed
from examples.draw_scenes import TOP_LEFT, write_geotiff
from examples.drawing import draw_airfield, draw_plants
from geodetect.models.detector import WINDOW_PX, Detections, Detector, Window
from geodetect.models.loading import TARGETS, load_detector

PICTURES = 10
TIMED_SCENES = 200


class Recorder:
    """Keeps the windows that scans ask the detector for."""

    def __init__(self, detector: Detector) -> None:
        self.card, self.batch_size, self._detector = detector.card, detector.batch_size, detector
        self.windows: list[Window] = []

    def detect(self, windows: Sequence[Window]) -> list[Detections]:
        self.windows += windows
        return self._detector.detect(windows)


def draw_pictures(folder: Path, target: str, side_px: int, gsd_m: float) -> list[Path]:
    pictures = [folder / f"picture-{seed}.tif" for seed in range(PICTURES)]
    draw, count = (draw_plants, 1) if target == "tpp" else (draw_airfield, 8)
    for seed, picture in enumerate(pictures):
        lossless = write_geotiff(folder / "lossless.tif", draw(seed, round(side_px * gsd_m), gsd_m, count).rgb, gsd_m)
        rasterio.shutil.copy(lossless, picture, tiled=True, compress="jpeg", photometric="ycbcr")
    return pictures


def lay_out(folder: Path, pictures: list[Path], count: int) -> Path:
    """Copies of the pictures in rows of 32, like cut-outs round sites: apart, so they need no windows across seams."""
    folder.mkdir()
    for number in range(count):
        with rasterio.open(shutil.copy(pictures[number % PICTURES], folder / f"scene-{number}.tif"), "r+") as scene:
            (row, column), gsd_m = divmod(number, 32), scene.res[0]
            west, north = TOP_LEFT[0] + 2 * column * scene.width * gsd_m, TOP_LEFT[1] - 2 * row * scene.height * gsd_m
            scene.transform = rasterio.Affine(gsd_m, 0, west, 0, -gsd_m, north)
    return folder


def run_inventory(scenes: Path, target: str) -> tuple[float, float]:
    """The whole command's seconds and peak MiB."""
    options = ["--target", target, "--device", "cpu", "--progress", "none", "-o", f"{scenes}.gpkg"]
    run = timed([GEODETECT, "inventory", scenes, *options])
    return run.seconds, run.peak_mib


def windows_alone_s(pictures: list[Path], target: str, count: int) -> float:
    """The warm model on windows that are in memory. The pictures repeat, so some are timed for all."""
    detector, windows = load_detector(target, device="cpu"), []
    for picture in pictures:
        geodetect.scan(picture, model=(recorder := Recorder(detector)))
        windows.append(recorder.windows)
    started = time.perf_counter()
    for number in range(sampled := min(count, TIMED_SCENES)):
        for window in windows[number % PICTURES]:
            detector.detect([window])
    return (time.perf_counter() - started) * count / sampled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=1000)
    parser.add_argument("--target", choices=TARGETS, default="tpp")
    parser.add_argument("--side-px", type=int, default=WINDOW_PX, help="a scene's side, at the model's resolution")
    arguments = parser.parse_args()
    count, target = arguments.scenes, arguments.target
    with tempfile.TemporaryDirectory() as name:
        folder, few = Path(name), max(count // 10, 1)
        pictures = draw_pictures(folder, target, arguments.side_px, geodetect.info(target)["gsd_m"])
        # The commands run before this process loads a model, since a child's peak memory starts at its parent's.
        _, few_mib = run_inventory(lay_out(folder / "few", pictures, few), target)
        seconds, mib = run_inventory(lay_out(folder / "many", pictures, count), target)
        again_s, _ = run_inventory(folder / "many", target)
        alone_s = windows_alone_s(pictures, target, count)
    print(f"{count:,} drawn scenes of {arguments.side_px} pixels a side, {target}, {os.cpu_count()} cores")
    print(f"  their windows alone     {alone_s:7.1f} s")
    print(f"  geodetect inventory     {seconds:7.1f} s   {seconds / alone_s:.2f}x")
    print(f"  again, nothing changed  {again_s:7.1f} s")
    print(f"  peak memory             {mib:7.0f} MiB, and {few_mib:.0f} MiB for {few:,} scenes: {mib / few_mib:.2f}x")


if __name__ == "__main__":
    main()
