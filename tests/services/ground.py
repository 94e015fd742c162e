"""What the server shows, and areas and sites on it. Boxes are in metres from the corner that `shapes` uses."""

import json

import geopandas
import numpy as np
import pandas
import rasterio
import shapely
from rasterio.warp import transform_bounds

from tests.inventories.scenes import lon_lat
from tests.scanning.shapes import NORTH, UTM, WEST, draw, north_up, on_map, save

BOXES = [(150, 150, 190, 190), (600, 320, 680, 360), (880, 860, 960, 930), (300, 1000, 340, 1060)]


def imagery(path, boxes=BOXES, extent=(0, 0, 1200, 1200), **profile):
    """At 1 m, with a grain that survives resampling and never repeats."""
    left, top, right, bottom = extent
    pixels = draw(right - left, bottom - top, [np.subtract(box, (left, top, left, top)) for box in boxes])
    pixels += np.random.default_rng(left + top).integers(0, 15, pixels.shape[1:], np.uint8)
    return save(path, pixels, **{"transform": north_up(1, WEST + left, NORTH - top), "tiled": True} | profile)


def areas(*boxes):
    return geopandas.GeoSeries([on_map(*box) for box in boxes or [(50, 50, 1150, 1150)]], crs=UTM)


def sites(**places):
    rows = [(name, *lon_lat(*place)) for name, place in places.items()]
    return pandas.DataFrame(rows, columns=["name", "lon", "lat"])


def statuses(result):
    return dict(result.layers["register"][["name", "gd_status"]].to_numpy())


def item(path, when="2024-05-31T00:00:00Z", collection="aerial", **assets):
    with rasterio.open(path) as scene:
        bbox = transform_bounds(scene.crs, 4326, *scene.bounds)
    return {
        "type": "Feature",
        "stac_version": "1.0.0",
        "id": path.stem,
        "collection": collection,
        "bbox": bbox,
        "geometry": shapely.geometry.mapping(shapely.box(*bbox)),
        "properties": {"datetime": when},
        "links": [],
        "assets": assets or {"image": {"href": f"/files/{path.name}"}},
    }


def publish(server, *items):
    (server.folder / "items.json").write_text(json.dumps(items))
