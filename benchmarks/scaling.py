"""How the time and memory of whole `geodetect scan` processes grow with the scene. Linux only.

Run: GEODETECT_DATA=... python -m benchmarks.scaling FOLDER, where the scenes it makes are kept for the next run.
"""

import argparse
import time
from pathlib import Path

from benchmarks.processes import data_folder, in_helper, scan

_MEMORY_CAP = 2 << 30


def make_scenes(folder: Path, side_px: int) -> tuple[dict[str, list[Path]], dict[str, list[str]]]:
    from benchmarks.large_scenes import airports, past_the_limits

    data, sides = data_folder(), (round(side_px / 10**0.5), side_px)
    scenes = {
        layout: [airports(folder / f"{layout}-{side}.tif", data, side, layout == "tiled") for side in sides]
        for layout in ("tiled", "striped")
    }
    return scenes, past_the_limits(folder, scenes["tiled"][0])


def print_growth(scenes: dict[str, list[Path]]) -> None:
    print(f"{'scene, 0.5 m JPEG':22}{'target':10}{'windows':>8}{'looks':>7}{'found':>7}{'seconds':>9}{'peak MiB':>10}")
    for target in ("aircraft", "tpp"):
        for paths in scenes.values():
            small, large = runs = [scan([str(path), "--target", target]) for path in paths]
            for path, run in zip(paths, runs, strict=True):
                counts = "{windows:8}{second_looks:7}{detections:7}".format(**run.last_event)
                print(f"{path.stem:22}{target:10}{counts}{run.seconds:9.1f}{run.peak_mib:10.0f}")
            ratios = f"{large.seconds / small.seconds:8.1f}x{large.peak_mib / small.peak_mib:9.2f}x"
            print(f"{'  ten times the area':54}{ratios}", flush=True)


def print_refusals(cases: dict[str, list[str]]) -> None:
    print("\nPast a limit, with address space capped at 2 GiB:")
    for limit, arguments in cases.items():
        run = scan(arguments, _MEMORY_CAP)
        print(f"{limit}: exit {run.status} in {run.seconds:.1f} s, {run.peak_mib:.0f} MiB\n  {run.last_event['text']}")


def print_merge(count: int) -> None:
    import numpy as np

    from geodetect.models.loading import bundled_path, read_card
    from geodetect.scanning.detections import GridDetections
    from geodetect.scanning.merge import merge

    print("\nMerging boxes in rows whose wingtips overlap, a quarter of them seen twice:")
    card, random = read_card(bundled_path("aircraft")), np.random.default_rng(0)
    for total in (count // 10, count):
        corners = np.column_stack(np.divmod(np.arange(total) % (total * 4 // 5), 400)) * 30.0
        boxes_px = np.hstack([corners, corners + 32]) + random.uniform(-1, 1, (total, 4))
        found = GridDetections.of(
            boxes_px, random.random(total), np.zeros(total), np.zeros(total), (0, 0, 10**6, 10**6)
        )
        started = time.perf_counter()
        kept = len(merge(found, card))
        print(f"{total:,} boxes to {kept:,} in {time.perf_counter() - started:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--side", type=int, default=20_480, help="of the larger scene, in pixels")
    parser.add_argument("--boxes", type=int, default=200_000)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    scenes, past_limits = in_helper(make_scenes, given.folder, given.side)
    print_growth(scenes)
    print_refusals(past_limits)
    print_merge(given.boxes)


if __name__ == "__main__":
    main()
