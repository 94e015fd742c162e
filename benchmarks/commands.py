"""Every command at a usual size and at ten times that, on kinds of file that the scanner was not tuned to.

Run: GEODETECT_DATA=... python -m benchmarks.commands FOLDER, where the inputs are kept for the next run.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.processes import GEODETECT, data_folder, in_helper, timed

SIDES_PX = (3200, 10_120)
COUNTS = (1000, 10_000)  # of finds
FORMS = ("deflate", "striped", "uint16", "degrees", "5cm")
SCENES = (10, 100)


def make_inputs(folder: Path) -> None:
    from benchmarks.awkward_inputs import crowded_results, resaved, tiles
    from benchmarks.large_scenes import airports

    for side_px, count, scenes in zip(SIDES_PX, COUNTS, SCENES, strict=True):
        (own := folder / str(side_px)).mkdir(parents=True, exist_ok=True)
        if not (own / "after.gpkg").exists():
            scene = airports(own / "jpeg.tif", data_folder(), side_px)
            for form in FORMS:
                resaved(scene, own / f"{form}.tif", form)
            tiles(scene, own / "tiles", scenes)
            crowded_results(scene, own / "before.gpkg", own / "after.gpkg", count)


def commands(own: Path) -> Iterator[tuple[str, list[object]]]:
    output: list[object] = ["-o", own / "out.gpkg", "--overwrite", "--progress", "none"]
    scene, results = own / "deflate.tif", [own / "before.gpkg", own / "after.gpkg"]
    for form in FORMS:
        yield f"scan, {form}", [GEODETECT, "scan", own / f"{form}.tif", "--target", "aircraft", *output]
    call = "import sys, geodetect; geodetect.scan(sys.argv[1], 'aircraft')"
    yield "scan in Python, deflate", [sys.executable, "-c", call, scene]
    yield "info, uint16", [GEODETECT, "info", own / "uint16.tif"]
    yield "inventory", [GEODETECT, "inventory", own / "tiles", "--target", "aircraft", *output]
    yield "evaluate", [GEODETECT, "evaluate", *results]
    yield "refresh", [GEODETECT, "refresh", results[0]]
    comparing = [GEODETECT, "changes", *results, "-o", own / "changes.gpkg", "--overwrite", "--progress", "none"]
    yield "changes", comparing
    yield "changes with a report", [*comparing, "--report", own / "changes.html"]
    for suffix in (".html", ".xlsx", ".kmz", ".fgb"):
        exporting = ["export", results[1], "-o", own / f"export{suffix}", "--overwrite", "--progress", "none"]
        yield f"export, {suffix}", [GEODETECT, *exporting]
    call = "import sys, geodetect; geodetect.refresh(sys.argv[1])"
    yield "refresh in Python", [sys.executable, "-c", call, results[1]]
    # The training itself takes as long as it is told to, so the run ends where it would begin.
    call = "import sys, geodetect, geodetect.learning.user_training as t; t._trained = lambda *_: sys.exit(); "
    call += "geodetect.train(*sys.argv[1:])"
    yield "train, loading its data", [sys.executable, "-c", call, scene, own / "before.fgb", own / "model.safetensors"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    in_helper(make_inputs, folder)
    print(f"geodetect --help: {min(timed([GEODETECT, '--help']).seconds for _ in range(3)):.2f} s\n")
    print("| command | usual, s | ten times, s | growth | peak MiB |\n|---|---|---|---|---|")
    for (name, usual), (_, tenfold) in zip(*(commands(folder / str(side)) for side in SIDES_PX), strict=True):
        small, large = timed(usual), timed(tenfold)
        times = f"{small.seconds:.1f} | {large.seconds:.1f} | {large.seconds / small.seconds:.1f}x"
        print(f"| {name} | {times} | {small.peak_mib:.0f}, {large.peak_mib:.0f} |", flush=True)


if __name__ == "__main__":
    main()
