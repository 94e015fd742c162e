"""`geodetect view`, which the QGIS plugin keeps running during a review. It is no part of the documented interface."""

import json
import sys
from pathlib import Path

import click


@click.command(hidden=True)
@click.argument("result", metavar="RESULT.gpkg")
def command(result: str) -> None:
    """Write a GeoTIFF of a result's imagery for each line of stdin.

    A line is JSON with `scenes`, `bounds`, `size_px` and `path`. Its answer on stdout has `error`, which may be empty.
    """
    from geodetect.analysis.scene_views import write_view
    from geodetect.errors import GeodetectError
    from geodetect.results.reading import as_path, read_result

    stored = read_result(as_path(result, "result")).result
    for line in sys.stdin:
        request, error = json.loads(line), ""
        try:
            write_view(stored, request["scenes"], request["bounds"], request["size_px"], Path(request["path"]))
        except GeodetectError as failure:
            error = str(failure)
        click.echo(json.dumps({"error": error}))
