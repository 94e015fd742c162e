"""`geodetect changes`."""

from typing import Any

import click

from geodetect.cli import options
from geodetect.cli.display import Display


@click.command()
@click.argument("before", metavar="BEFORE.gpkg")
@click.argument("after", metavar="AFTER.gpkg")
@options.output
@options.report
@options.overwrite
@options.progress
def command(before: str, after: str, progress: str, **given: Any) -> None:
    """Compare two results of scan or inventory.

    Each object has appeared, is gone, is unchanged, was not covered on one date, or is uncertain.
    """
    from geodetect import changes
    from geodetect.analysis.comparing import CHANGES

    with Display(progress) as display:
        counts = (
            changes(before, after, progress=display, **given)["change"].value_counts().reindex(CHANGES, fill_value=0)
        )
        display.summary(
            f"{', '.join(f'{count:,} {change}' for change, count in counts.items())}. Wrote {given['output']}.",
            **{change.replace(" ", "_"): int(counts[change]) for change in CHANGES},
            output=given["output"],
        )
