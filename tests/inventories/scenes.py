"""Scenes for inventories. Boxes are left, top, right, bottom in metres from the corner that `shapes` uses."""

import json

import numpy as np
import pyogrio
import rasterio
from pyproj import Transformer
from rasterio.warp import Resampling, calculate_default_transform, reproject
from rasterio.windows import Window

from geodetect.cli import main
from tests.scanning.shapes import NORTH, UTM, WEST, draw, north_up, save

SYSTEMS = [UTM, "EPSG:4326", "EPSG:3857", "EPSG:32632"]


def scene(path, boxes=(), extent=(0, 0, 400, 400), weak=(), parts=(), **profile):
    """What lies within `extent` of those boxes, at 1 m."""
    left, top, right, bottom = extent
    shifted = [
        [np.subtract(box, (left, top, left, top)).clip(min=0) for box in group] for group in (boxes, weak, parts)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    profile = {"transform": north_up(1, WEST + left, NORTH - top)} | profile
    return save(path, draw(right - left, bottom - top, *shifted), **profile)


def cut(whole, path, window_px, crs):
    """A piece of a raster, resampled into another CRS."""
    left, top, right, bottom = window_px
    window = Window(left, top, right - left, bottom - top)
    with rasterio.open(whole) as source:
        pixels, start = source.read(window=window), source.window_transform(window)
        if crs == source.crs:
            return save(path, pixels, crs=crs, transform=start)
        bounds = source.window_bounds(window)
        transform, width, height = calculate_default_transform(source.crs, crs, window.width, window.height, *bounds)
        scale = 1.5  # finer, so that resampling twice blurs little
        transform, shape = transform @ transform.scale(1 / scale), (3, int(height * scale), int(width * scale))
        frames = {"src_transform": start, "src_crs": source.crs, "dst_transform": transform, "dst_crs": crs}
        warped = reproject(pixels.clip(min=1), np.zeros(shape, np.uint8), resampling=Resampling.bilinear, **frames)[0]
    return save(path, warped, crs=crs, transform=transform, mask=warped.any(axis=0))


def quarters(whole, folder, side_px, overlap_px, systems=SYSTEMS):
    folder.mkdir()
    spans = [(0, (side_px + overlap_px) // 2), ((side_px - overlap_px) // 2, side_px)]
    windows = [(left, top, right, bottom) for top, bottom in spans for left, right in spans]
    for number, (window, crs) in enumerate(zip(windows, systems, strict=True)):
        cut(whole, folder / f"piece{number}.tif", window, crs)
    return folder


def lon_lat(x_m, y_m):
    return Transformer.from_crs(UTM, 4326, always_xy=True).transform(WEST + x_m, NORTH - y_m)


def read(path, layer="detections"):
    return pyogrio.read_dataframe(path, layer=layer)


def review(path, verdicts, layer="detections"):
    """Set verdicts by id, and leave the layer's marks as a GIS would."""
    table, marks = read(path, layer), pyogrio.read_info(path, layer=layer)["layer_metadata"]
    table["review"] = [verdicts.get(find, old) for find, old in zip(table["id"], table["review"], strict=True)]
    pyogrio.write_dataframe(table, path, layer=layer, layer_metadata=marks)


def run(capsys, *arguments):
    """The exit status of a command, and its events."""
    status = main([*map(str, arguments), "--progress", "json"])
    return status, [json.loads(line) for line in capsys.readouterr().err.splitlines()]


def texts(events, kind):
    return [event["text"] for event in events if event["event"] == kind]
