"""Options that several commands share, each declared once. They are checked where they are used, as in Python."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*options: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


output = click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE",
    help="The result: .gpkg, .geojson, .fgb, .shp, .kml or .csv; or to hand over, .html, .xlsx or .kmz.",
)
overwrite = click.option(
    "--overwrite", is_flag=True, help="Replace earlier results; reviews and other layers are kept."
)
report = click.option("--report", metavar="FILE.html", help="Also write a report that opens in a browser.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
progress = click.option(
    "--progress",
    type=click.Choice(["auto", "json", "none"]),
    default="auto",
    help="A bar with the time left, one JSON object a line, or only the summary; on stderr.",
)
device = click.option(
    "--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="Where the model runs."
)
aoi = click.option("--aoi", metavar="FILE", help="Only these areas, from a vector file in any CRS.")

model = _together(
    click.option("--target", metavar="aircraft|tpp", help="What to find: aircraft, or thermal power plants."),
    click.option("--model", metavar="FILE", help="A model of your own, or a YOLO detector as ONNX."),
    click.option("--model-gsd", type=float, metavar="METRES", help="The resolution that an ONNX model was trained at."),
    device,
)
reading = _together(
    click.option("--gsd", type=float, metavar="METRES", help="The size of a pixel, for a file that does not give it."),
    click.option("--crs", metavar="CRS", help="The CRS of the file's coordinates, such as EPSG:32633."),
    click.option("--bands", metavar="R,G,B", help="The bands to use, counted from 1, such as 5,3,2; or just one."),
    click.option("--date", metavar="WHEN", help="When the imagery was taken, such as 2024-05-31T10:20Z."),
    click.option("--height", metavar="METRES|DEM", help="The ground's height, for a scene that only RPCs place."),
)
services = _together(
    click.option("--zoom", type=int, metavar="Z", help="The level of a tile service; default: what suits the model."),
    click.option("--collection", metavar="ID", help="The collection of a STAC API."),
    click.option("--when", metavar="START/END", help="Only STAC items of these dates, such as 2018/2024."),
)
scanning = _together(
    click.option("--min-score", type=float, metavar="S", help="The lowest score of a detection; default: the model's."),
    aoi,
    click.option("--buffer", type=float, metavar="METRES", help="Grow the features of --aoi; points need this."),
    click.option(
        "--mask", metavar="FILE", help="Cloud or other ground to leave out: polygons, or a raster's non-zeros."
    ),
    click.option(
        "--clouds", type=click.Choice(["auto", "off"]), default="auto", help="Detect cloud, and leave it uncovered."
    ),
    reading,
    services,
)
