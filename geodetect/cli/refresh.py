"""`geodetect refresh`."""

import gc

import click

from geodetect.cli import options
from geodetect.cli.display import Display


@click.command()
@click.argument("result", metavar="RESULT.gpkg")
@options.progress
def command(result: str, progress: str) -> None:
    """Work out a result's totals and statuses again from its verdicts.

    Accepted near misses join `detections`, and sizes follow moved boxes. No imagery is read.
    """
    # A result is many small objects with no cycles, which by default would be searched again and again.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    from geodetect.cli.totals import totals_of
    from geodetect.results.reading import as_path, refresh_result

    with Display(progress) as display:
        totals = totals_of(refresh_result(as_path(result, "result")))
        display.summary(f"{totals.found}.{totals.more} Updated {result}.", **totals.figures, output=result)
