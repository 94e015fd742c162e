"""`export` of 2,500 and 50,000 finds: its time, the file's size, and how soon a report is on the screen.

The imagery is real and the finds are made up. Opening needs chromium and chromium-driver.
Run: GEODETECT_DATA=... python -m benchmarks.handing_over FOLDER, where the inputs are kept for the next run.
With --reports it leaves out the workbook and the KMZ.
"""

import argparse
import resource
import tempfile
import time
from importlib import import_module
from pathlib import Path

from benchmarks.processes import GEODETECT, data_folder, in_helper, timed

SIDES_PX = {2_500: 3200, 50_000: 10_120}  # by the number of finds
EXPORTS = (("after", ".html"), ("changes", ".html"), ("after", ".xlsx"), ("after", ".kmz"))
_AFTER_A_FRAME = "requestAnimationFrame(() => setTimeout(arguments[0]))"


def make_inputs(folder: Path) -> None:
    import geodetect
    from benchmarks.awkward_inputs import crowded_results
    from benchmarks.large_scenes import airports

    for count, side_px in SIDES_PX.items():
        (own := folder / str(count)).mkdir(parents=True, exist_ok=True)
        if not (own / "changes.gpkg").exists():
            scene = airports(own / "scene.tif", data_folder(), side_px)
            crowded_results(scene, own / "before.gpkg", own / "after.gpkg", count)
            geodetect.changes(own / "before.gpkg", own / "after.gpkg", output=own / "changes.gpkg")


def opening_seconds(page: Path) -> tuple[float, float]:
    """Until the first frame after loading: by the clock, and of the tab's processor time."""
    with (
        tempfile.TemporaryDirectory() as profile,
        import_module("tests.report.browser").start_chromium(profile) as browser,
    ):
        browser.get("about:blank")
        browser.execute_cdp_cmd("Performance.enable", {})
        started = time.perf_counter()
        browser.get(page.resolve().as_uri())
        browser.execute_async_script(_AFTER_A_FRAME)
        seconds = time.perf_counter() - started
        metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return seconds, next(each["value"] for each in metrics if each["name"] == "ProcessTime")


def childrens_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--reports", action="store_true")
    given = parser.parse_args()
    in_helper(make_inputs, folder := given.folder)
    print("| export | finds | seconds (CPU) | peak MiB | MB | opens in seconds (CPU) |\n|---|---|---|---|---|---|")
    for count in SIDES_PX:
        for name, suffix in EXPORTS[: 2 if given.reports else None]:
            result, before = folder / str(count) / f"{name}.gpkg", childrens_cpu_seconds()
            output = result.with_suffix(suffix)
            run = timed([GEODETECT, "export", result, "-o", output, "--overwrite", "--progress", "none"])
            figures = f"{run.seconds:.1f} ({childrens_cpu_seconds() - before:.1f}) | {run.peak_mib:.0f}"
            opening = "{:.1f} ({:.1f})".format(*in_helper(opening_seconds, output)) if suffix == ".html" else ""
            kind = suffix + " of changes" * (name == "changes")
            print(f"| {kind} | {count:,} | {figures} | {output.stat().st_size / 1e6:.1f} | {opening} |", flush=True)


if __name__ == "__main__":
    main()
