"""`geodetect inventory`."""

import time
from typing import Any

import click

from geodetect.cli import options
from geodetect.cli.display import Display


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@options.output
@options.model
@click.option("--register", metavar="FILE", help="Known sites to look for: CSV, XLSX or a vector file.")
@click.option(
    "--match-distance",
    type=float,
    metavar="METRES",
    help="How far a find may lie from its site; default: 1000 for plants, 500 for aircraft.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Scan on the workers of this dask scheduler.")
@options.report
@options.scanning
@options.overwrite
@options.progress
def command(sources: tuple[str, ...], progress: str, **given: Any) -> None:
    """Scan many scenes into one list in which each object stands once.

    A source is a raster, a folder, a zip, a pattern, a URL, a CSV list, a STAC item or collection, or a service:
    an address with {z}, {x} and {y}, a WMTS, a WMS or a STAC API, read in --aoi or else round the sites of --register.
    Run it into the same GeoPackage again, and only new or changed scenes are scanned.
    """
    from geodetect.cli.totals import totals_of
    from geodetect.pipeline import scan_or_inventory

    started = time.monotonic()
    with Display(progress) as display:
        result = scan_or_inventory(sources, is_inventory=True, progress=display, **given)
        scenes, totals = result.scenes, totals_of(result.derived)
        counts = totals.figures | {
            "scenes": len(scenes.records),
            "scanned": len(scenes.scanned),
            "unchanged": len(scenes.unchanged),
            "failed": len(scenes.failures),
        }
        text = (
            f"{totals.found}. Scenes: {counts['scanned']:,} scanned, {counts['unchanged']:,} unchanged, "
            f"{counts['failed']:,} failed.{totals.more}"
        )
        seconds = round(time.monotonic() - started, 2)
        display.summary(f"{text} Wrote {given['output']}.", **counts, seconds=seconds, output=given["output"])
    if scenes.failures:
        click.get_current_context().exit(1)
