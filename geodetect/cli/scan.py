"""`geodetect scan`."""

import time
from typing import Any

import click

from geodetect.cli import options
from geodetect.cli.display import Display

_MOST_NOTES = 10  # a service gives a scene for each area


@click.command()
@click.argument("scene")
@options.output
@options.model
@options.scanning
@options.report
@options.overwrite
@options.progress
def command(scene: str, progress: str, **given: Any) -> None:
    """Scan one scene: a raster file, a URL, or the --aoi of a service (XYZ, WMTS, WMS, STAC API)."""
    from geodetect.cli.totals import totals_of
    from geodetect.pipeline import scan_or_inventory
    from geodetect.results.schema import CONFIDENT_SCORE

    started = time.monotonic()
    with Display(progress) as display:
        result = scan_or_inventory(scene, is_inventory=False, progress=display, **given)
        records, derived, totals = result.scenes.records, result.derived, totals_of(result.derived)
        for note in list(dict.fromkeys(note for record in records for note in record.notes))[:_MOST_NOTES]:
            display.message(note)
        area_km2 = sum(record.area_km2 or 0 for record in records)
        counts = totals.figures | {
            "confident": int((derived.counted["score"] >= CONFIDENT_SCORE).sum()),
            "candidates": int(derived.finds["is_near_miss"].sum()),
            "parts": len(derived.tables["parts"]),
            "windows": sum(record.windows for record in records),
            "second_looks": sum(record.second_looks for record in records),
            "area_km2": round(area_km2, 4),
            "seconds": round(time.monotonic() - started, 2),
        }
        written = " and ".join(filter(None, (given["output"], given["report"])))
        area = f"{area_km2:,.0f}" if area_km2 >= 100 else f"{area_km2:.3g}"
        display.summary(
            f"{totals.found} ({counts['confident']:,} confident; near misses: "
            f"{counts['candidates']:,}) on {area} km2 in {counts['seconds']:.1f} s.{totals.more} Wrote {written}.",
            **counts,
            output=given["output"],
        )
