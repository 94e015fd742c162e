"""A scene saved in other forms, cut into tiles, and given results with any number of finds."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas
import rasterio
import shapely
from rasterio.windows import Window

import geodetect
from geodetect.inputs.areas import Areas
from geodetect.inventories.listing import observed_result
from geodetect.models.card import Card
from geodetect.results.output import Output
from geodetect.scanning.records import Columns, Record

DEGREES_A_METRE = 9e-6


def resaved(scene: Path, path: Path, form: str) -> None:
    """All are DEFLATE. "degrees" and "5cm" only declare other pixels, so there is as much to decode in each."""
    with rasterio.open(scene) as source:
        pixels, step = source.read(), source.res[0] * DEGREES_A_METRE
        profile = source.meta | {"compress": "deflate", "zlevel": 1, "tiled": form != "striped"}
    changes: dict[str, dict[str, Any]] = {
        "uint16": {"dtype": "uint16"},
        "degrees": {"crs": "EPSG:4326", "transform": rasterio.Affine(step * 1.55, 0, 15, 0, -step, 50)},
        "5cm": {"transform": profile["transform"] @ rasterio.Affine.scale(0.05 / profile["transform"].a)},
    }
    with rasterio.open(path, "w", **profile | changes.get(form, {})) as copy:
        copy.write(pixels * np.uint16(8) if form == "uint16" else pixels)


def tiles(scene: Path, folder: Path, count: int, side_px: int = 1000) -> None:
    """They abut, so the inventory looks across their seams."""
    folder.mkdir(exist_ok=True)
    with rasterio.open(scene) as source:
        for number in range(count):
            row, column = divmod(number, source.width // side_px)
            window = Window(column * side_px, row * side_px, side_px, side_px)
            place = {"width": side_px, "height": side_px, "transform": source.window_transform(window)}
            with rasterio.open(
                folder / f"{number}_2024-05-01.tif", "w", compress="deflate", **source.meta | place
            ) as tile:
                tile.write(source.read(window=window, boundless=True))


def crowded_results(scene: Path, before: Path, after: Path, count: int) -> None:
    """Two results of the scene whose finds are made up, in rows. A tenth are only in each.

    The same boxes go beside them as labels, in .fgb files.
    """
    inventory = geodetect.inventory(scene, "aircraft")
    (record,), coverage = inventory.scenes.records, inventory.layers["coverage"]
    west, south, east, _ = coverage.total_bounds
    across = int(np.ceil(np.sqrt(1.1 * count)))
    places = np.random.default_rng(0).permutation(across**2)
    y, x = (np.array(np.divmod(places, across)) + 0.1) * (east - west) / across + [[south], [west]]
    for path, rows in ((before, slice(count)), (after, slice(count // 10, count + count // 10))):
        shapes = shapely.box(x, y, x + 30, y + 30)[rows]
        write_made_up(path, record, inventory.card, shapes)
        geopandas.GeoSeries(shapes, crs=coverage.crs).to_file(path.with_suffix(".fgb"))


def write_made_up(
    path: Path,
    record: Record,
    card: Card,
    shapes: np.ndarray,
    aoi: Areas | None = None,
    sites: pandas.DataFrame | None = None,
) -> None:
    """A result of the record's scene, with these shapes as its finds."""
    finds: Columns = {"id": list(range(1, len(shapes) + 1)), "geometry": shapely.to_wkb(shapes, hex=True).tolist()}
    for field, value in {"label": card.labels[0], "score": 0.9, "clipped": False, "model": card.identity}.items():
        finds[field] = [value] * len(shapes)
    record = replace(record, layers={"detections": finds, "coverage": record.layers["coverage"]})
    path.unlink(missing_ok=True)
    with Output(path) as output:
        output.write_run(replace(observed_result([record], card, aoi, is_inventory=False), sites=sites), None, False)
