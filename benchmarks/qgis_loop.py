"""Inventory, review, train and scan again in a real QGIS: `python -m benchmarks.qgis_loop FOLDER`.

It does that on a folder of two dates and on a tile layer, all drawn. It prints how long each step takes, and leaves
screenshots in FOLDER. It needs what the plugin's tests need, and PyTorch.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import geopandas
import pandas
import shapely

from examples.draw_scenes import CRS, TOP_LEFT, write_geotiff
from examples.drawing import draw_airfield
from qgis_plugin.package import build_zip
from tests.qgis_plugin.desktop import Desktop, why_qgis_cannot_run
from tests.qgis_plugin.tile_server import TileServer

SIZE_M, AIRCRAFT = 1400, 1
SITES_M = {"Main apron (drawn)": (700, 700), "Grass strip (drawn)": (150, 150)}  # east and south of the corner


@contextmanager
def timed(step: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"  {step:<28}{time.perf_counter() - start:6.1f} s", flush=True)


def draw_inputs(folder: Path) -> list[Path]:
    (folder / "imagery").mkdir(parents=True)
    points = shapely.points([(TOP_LEFT[0] + east, TOP_LEFT[1] - south) for east, south in SITES_M.values()])
    sites = geopandas.GeoSeries(points, crs=CRS).to_crs(4326)
    pandas.DataFrame({"name": list(SITES_M), "lon": sites.x, "lat": sites.y}).to_csv(folder / "sites.csv", index=False)
    drawings = {"2024-03-02": draw_airfield(1, SIZE_M, count=40), "2024-06-09": draw_airfield(2, SIZE_M, count=40)}
    return [
        write_geotiff(folder / "imagery" / f"airfield_{day}.tif", each.rgb, each.gsd_m)
        for day, each in drawings.items()
    ]


def review(qgis: Desktop, screenshots: Path) -> None:
    with timed("first picture"):
        qgis.call("panels.open_review")
        qgis.call("panels.wait_for_map")
    waits = []
    for _ in range(8):
        start = time.perf_counter()
        qgis.call("panels.press", "a")
        qgis.call("panels.wait_for_map")
        waits.append(time.perf_counter() - start)
    print(f"  {'a verdict to the next picture':<28}{median(waits):6.1f} s (median)")
    qgis.call("panels.press", "e")
    qgis.call("panels.wait_for_map", f"{screenshots}-find.png")
    qgis.call("panels.accept_from", 0.7)
    qgis.call("panels.wait_for_refresh")
    qgis.call("panels.open_sites")
    qgis.call("panels.wait_for_map", f"{screenshots}-site.png")
    qgis.call("panels.press", "r")
    qgis.call("panels.wait_for_refresh")
    qgis.call("panels.close_review")


def run(qgis: Desktop, algorithm: str, parameters: dict[str, Any]) -> None:
    with timed(algorithm):
        log = qgis.call("running.in_dialog", algorithm, parameters, 600, timeout_s=660)
    if "Wrote " not in log:
        raise SystemExit(log)
    print("   ", next(line for line in log.splitlines() if "Wrote " in line).partition(" Wrote ")[0])


def loop(qgis: Desktop, folder: Path, name: str, imagery: dict[str, Any]) -> None:
    print(name)
    inventory = {"TARGET": AIRCRAFT, "REGISTER": folder / "sites.csv", "OUTPUT": folder / f"{name}.gpkg", **imagery}
    run(qgis, "inventory", inventory)
    review(qgis, folder / name)
    training = qgis.call("running.dialog_defaults", "train", folder / f"{name}-train.png")
    run(qgis, "train", {**training, "MINUTES": 0.2})
    run(qgis, "inventory", {**inventory, "MODEL": training["OUTPUT"]})
    qgis.call("panels.open_review")
    qgis.call("panels.wait_for_map", folder / f"{name}-again.png")
    qgis.call("window.reset")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run the whole loop in QGIS, and time it.")
    parser.add_argument("folder", type=Path, help="a new folder")
    work = parser.parse_args().folder.absolute()
    if reason := why_qgis_cannot_run():
        raise SystemExit(reason)
    scenes = draw_inputs(work)
    with TileServer() as tiles, closing(Desktop(work / "qgis", tiles.server_port)) as desktop:
        print("QGIS", desktop.call("window.install_zip", build_zip(work)))
        loop(desktop, work, "folder", {"FOLDER": work / "imagery"})
        layer = desktop.call("window.add_raster", tiles.layer_source(scenes[0]), "wms", name="drawn tiles")
        loop(desktop, work, "tiles", {"LAYERS": [layer]})
