"""An inventory of sites all over the globe, from a local tile server that takes 100 ms for each answer.

Run: python -m benchmarks.services [--sites 1000] [--latency 0.1] [--stand-in SECONDS]

The server repeats a drawn picture. Fetching alone is the first 600 of the same tiles through the same client, scaled to
all of them. Scanning alone is the same command for a tenth of the sites on a full cache, scaled likewise. A stand-in
for the model waits so long for each window, and leaves the cores free. A site takes about 23 tiles, so at 100 ms 1,000
sites cannot take under six minutes.
"""

import argparse
import math
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from unittest import mock

from benchmarks.processes import GEODETECT, Run, in_helper, timed

REACH_M, TILE_PX, PICTURE_TILES = 1000, 256, 12
TIMED_ALONE = 600  # requests. Latency sets their rate, so more would tell nothing new
EQUATOR_M = 2 * math.pi * 6_378_137

Site = tuple[float, float]


def serve(log: Path, latency_s: float) -> None:
    import cv2

    from examples.drawing import draw_plants

    bgr = draw_plants(0, 2 * TILE_PX * PICTURE_TILES, 2, 4).rgb[..., ::-1]
    tiles = {
        (x, y): cv2.imencode(".jpg", bgr[y * TILE_PX :, x * TILE_PX :][:TILE_PX, :TILE_PX])[1].tobytes()
        for x in range(PICTURE_TILES)
        for y in range(PICTURE_TILES)
    }

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def log_message(self, *_: object) -> None:
            with log.open("a") as file:
                print(self.path, file=file)

        def do_GET(self) -> None:
            time.sleep(latency_s)
            x, y = (int(number) % PICTURE_TILES for number in self.path.split("/")[2:])
            self.send_response(200)
            self.send_header("Content-Length", str(len(tiles[x, y])))
            self.end_headers()
            self.wfile.write(tiles[x, y])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()


@contextmanager
def tile_server(log: Path, latency_s: float) -> Iterator[str]:
    command = [sys.executable, "-m", __spec__.name, "--serve", str(log), "--latency", str(latency_s)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(next(iter(process.stdout or ())))}"
        finally:
            process.kill()


def sites_on_the_globe(count: int) -> list[Site]:
    random = Random(0)
    return [(random.uniform(-180, 180), random.uniform(-55, 70)) for _ in range(count)]


def tiles_needed(sites: list[Site], requested: list[str]) -> int:
    """Those that touch each site's circle, at the level at which its own tile was asked for."""
    asked, needed = set(requested), set()
    for lon, lat in sites:
        x, y = lon / 360 + 0.5, 0.5 - math.asinh(math.tan(math.radians(lat))) / (2 * math.pi)
        zoom = next(z for z in range(24) if f"/{z}/{int(x * 2**z)}/{int(y * 2**z)}" in asked)
        x, y, radius = x * 2**zoom, y * 2**zoom, REACH_M * 2**zoom / EQUATOR_M / math.cos(math.radians(lat))
        for column in range(math.floor(x - radius), math.ceil(x + radius)):
            for row in range(math.floor(y - radius), math.ceil(y + radius)):
                if math.hypot(max(column - x, 0, x - column - 1), max(row - y, 0, y - row - 1)) < radius:
                    needed.add((zoom, column, row))
    return len(needed)


def fetching_alone_s(address: str, paths: list[str]) -> float:
    from geodetect.raster.remote.client import CONNECTIONS, Client

    client, started = Client(), time.perf_counter()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(lambda path: client.request(address + path).status, paths))
    return time.perf_counter() - started


def command_with_stand_in(window_s: float, arguments: list[str]) -> int:
    import numpy as np

    from geodetect import cli
    from geodetect.models import loading
    from geodetect.models.detector import Detections, Window

    class StandIn:
        """It finds a plant in the middle of each site's first window."""

        card, batch_size, lock = loading.read_card(loading.bundled_path("tpp")), 1, threading.Lock()

        def detect(self, windows: list[Window]) -> list[Detections]:
            with self.lock:
                time.sleep(window_s)
            count = int(min(windows[0].valid.shape) == self.card.window_px)
            return [Detections(np.array([[400.0, 400, 560, 560]])[:count], np.ones(count), np.zeros(count, int))]

    with mock.patch.object(loading, "load_detector", lambda *_: StandIn()):
        return cli.main(arguments)


def run_inventory(command: list[object], sites: list[Site], output: Path) -> tuple[Run, float]:
    """The run, and its CPU seconds."""
    rows = "".join(f"site {number},{lat},{lon}\n" for number, (lon, lat) in enumerate(sites))
    (register := output.with_suffix(".csv")).write_text(f"name,lat,lon\n{rows}")
    options = ["--target", "tpp", "--device", "cpu", "--register", register, "--progress", "json", "-o", output]
    before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run = timed([*command, *options])
    return run, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=1000)
    parser.add_argument("--latency", type=float, default=0.1, help="seconds")
    parser.add_argument("--serve", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--stand-in", type=float, metavar="SECONDS")
    parser.add_argument("--command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.command:
        sys.exit(command_with_stand_in(given.stand_in, given.command))
    if given.serve:
        return serve(given.serve, given.latency)
    sites, few = sites_on_the_globe(given.sites), max(given.sites // 10, 2)
    with tempfile.TemporaryDirectory() as name, tile_server(log := Path(name, "log"), given.latency) as address:
        os.environ.update(GEODETECT_CACHE=f"{name}/cache", no_proxy="127.0.0.1")
        stand_in = [sys.executable, "-m", __spec__.name, "--stand-in", given.stand_in, "--command"]
        command = [*([GEODETECT] if given.stand_in is None else stand_in), "inventory", f"{address}/{{z}}/{{x}}/{{y}}"]
        whole, whole_cpu_s = run_inventory(command, sites, Path(name, "whole.gpkg"))
        requested = log.read_text().split()
        cache_mib = sum(file.stat().st_size for file in Path(name, "cache").rglob("*")) / 2**20
        again, _ = run_inventory(command, sites, Path(name, "whole.gpkg"))
        small, _ = run_inventory(command, sites[:few], Path(name, "few.gpkg"))
        start_up_s = run_inventory(command, sites[:1], Path(name, "one.gpkg"))[0].seconds
        repeated = len(log.read_text().split()) - len(requested)
        sample = requested[:TIMED_ALONE]
        fetching_s = in_helper(fetching_alone_s, address, sample) * len(requested) / len(sample)
    scanning_s = start_up_s + (small.seconds - start_up_s) * (len(sites) - 1) / (few - 1)
    needed, slower_s = tiles_needed(sites, requested), max(fetching_s, scanning_s)
    print(f"{len(sites):,} sites, {given.latency * 1000:.0f} ms a tile, {os.cpu_count()} cores")
    print(
        f"  requests                {len(requested):7,}     {len(requested) / needed:.2f}x the {needed:,} tiles needed"
    )
    print(f"  requests of later runs  {repeated:7,}     with {cache_mib:,.0f} MiB in the cache")
    print(f"  fetching alone          {fetching_s:7.1f} s")
    print(f"  scanning alone          {scanning_s:7.1f} s")
    print(f"  geodetect inventory     {whole.seconds:7.1f} s   {whole_cpu_s:.1f} s of CPU")
    print(f"    against the slower    {whole.seconds / slower_s:7.2f}x")
    print(f"  again, nothing changed  {again.seconds:7.1f} s")
    print(f"  peak memory             {whole.peak_mib:7.0f} MiB, and {small.peak_mib:.0f} MiB for {few:,} sites")


if __name__ == "__main__":
    main()
