"""`geodetect export`."""

import gc

import click

from geodetect.cli import options
from geodetect.cli.display import Display


@click.command()
@click.argument("result", metavar="RESULT.gpkg")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE",
    help="A report (.html), a workbook (.xlsx), a file for Google Earth (.kmz), labels (.coco.json), "
    "or any other format of scan.",
)
@click.option("--format", "form", type=click.Choice(["yolo"]), help="Make the output a folder of labelled chips.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier export.")
@options.progress
def command(result: str, output: str, form: str | None, overwrite: bool, progress: str) -> None:
    """Write a result or a comparison in another format, as its verdicts stand.

    Rejected finds are left out, and so are the names of your folders. The result is not changed.
    """
    from geodetect.cli.totals import totals_of
    from geodetect.report.exporting import export_result
    from geodetect.results.reading import as_path

    # A result is many small objects with no cycles, which by default would be searched again and again.
    gc.set_threshold(200_000)
    with Display(progress) as display:
        exported = export_result(as_path(result, "result"), as_path(output, "output"), form, overwrite, display)
        handout = exported.handout
        if exported.labels:
            display.summary(f"{exported.labels} Wrote {output}.", output=output)
        elif handout.derived:
            totals = totals_of(handout.derived)
            display.summary(f"{totals.found}.{totals.more} Wrote {output}.", **totals.figures, output=output)
        else:
            count = len(handout.layers["changes"])
            display.summary(f"Objects compared: {count:,}. Wrote {output}.", changes=count, output=output)
