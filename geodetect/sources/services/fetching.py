"""Says what a service's scenes will cost, and fetches their tiles ahead of the scan."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress

import numpy as np
import shapely

from geodetect.errors import GeodetectError
from geodetect.geometry.lonlat_boxes import sizes_m
from geodetect.raster.remote.addresses import host_of
from geodetect.raster.remote.client import CONNECTIONS, Client
from geodetect.raster.remote.tiles import Tile
from geodetect.raster.source import Source

_BLOCK_PX = 512  # of a typical COG, which takes about a request each


def forecast(sources: Iterable[Source], gsd_m: float) -> list[str]:
    """A line for each host, on the requests that the scenes need."""
    tiles, absent, levels = Counter[str](), Counter[str](), dict[str, set[int]]()
    files, blocks = Counter[str](), Counter[str]()
    for source, own in _without_repeats(list(sources)):
        if source.tiles:
            host = host_of(source.tiles.matrix.address)
            tiles[host] += len(own)
            absent[host] += sum(not source.tiles.is_cached(tile) for tile in own)
            levels.setdefault(host, set()).add(source.tiles.matrix.level)
        elif source.is_remote and source.ground_wkb:
            files[host := host_of(source.location)] += 1
            blocks[host] += 0 if source.cached and source.cached.is_started else _blocks_under(source, gsd_m)
    lines = [
        f"{absent[host]:,} requests to {host} are needed: {count:,} tiles at zoom {_range(levels[host])}, "
        f"of which the cache holds {count - absent[host]:,}."
        for host, count in tiles.items()
    ]
    return lines + [
        f"Roughly {blocks[host]:,} requests to {host} are needed, for parts of {count:,} scenes."
        for host, count in files.items()
    ]


def _without_repeats(sources: list[Source]) -> Iterator[tuple[Source, list[Tile]]]:
    """Each with its tiles, but for those that an earlier scene has too."""
    sets = [source.tiles for source in sources if source.tiles]
    index = shapely.STRtree([shapely.box(*tiles.extent) for tiles in sets])
    numbers = iter(range(len(sets)))
    for source in sources:
        own: list[Tile] = []
        if tiles := source.tiles:
            number = next(numbers)
            near = [sets[other] for other in index.query(index.geometries[number]) if other < number]
            own = [tile for tile in tiles if not any(other.copy == tiles.copy and tile in other for other in near)]
        yield source, own


def _blocks_under(source: Source, gsd_m: float) -> int:
    """Its overview may be up to twice as fine as the model needs."""
    sizes_px = sizes_m(shapely.bounds(shapely.get_parts(shapely.from_wkb(source.ground_wkb)))) / gsd_m * 1.5
    return int(1 + np.ceil(sizes_px / _BLOCK_PX + 1).prod(axis=1).sum()) * (1 + len(source.green_blue))


def _range(levels: set[int]) -> str:
    return f"{min(levels)} to {max(levels)}" if len(levels) > 1 else str(*levels)


@contextmanager
def fetching_ahead(sources: Iterable[Source], client: Client) -> Iterator[None]:
    """Tiles go to the cache in the order of the scan, so the model waits only if the server is the slower."""
    sets = [source.tiles for source in sources if source.tiles]
    failed: set[int] = set()  # a scene that has lost a tile will fail, and reports that itself
    waiting = ((number, tile) for number, tiles in enumerate(sets) for tile in tiles if number not in failed)
    lock, is_over = threading.Lock(), threading.Event()

    def fetch() -> None:
        with suppress(CancelledError):
            while not is_over.is_set():
                with lock:
                    number, tile = next(waiting, (0, None))
                if tile is None:
                    return
                try:
                    if not sets[number].is_cached(tile):
                        sets[number].content(tile)
                except GeodetectError:
                    failed.add(number)

    threads = [threading.Thread(target=fetch, name="geodetect-fetch", daemon=True) for _ in range(CONNECTIONS)]
    for thread in threads:
        thread.start()
    try:
        yield
    except BaseException:
        client.cancel()
        raise
    finally:
        is_over.set()
