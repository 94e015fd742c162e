"""Made the files in `format1/`. It runs only on commit e759129, the last to write format 1:

    python make_format1.py EMPTY_FOLDER

All the imagery is drawn. `test_format1.py` draws it again.
"""

import os
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import geopandas
import pyogrio
import shapely

import geodetect
from examples.draw_scenes import CRS, TOP_LEFT, write_geotiff
from examples.drawing import draw_airfield
from examples.inventory import draw_inputs

WEST, NORTH = TOP_LEFT


def draw_project(folder):
    draw_inputs(folder)
    write_geotiff(folder / "airfield_2024-05-31.tif", draw_airfield(4, 600, 1.0, 10).rgb, 1.0)
    halves = [shapely.box(WEST + left, NORTH - 600, WEST + left + 300, NORTH) for left in (0, 300)]
    geopandas.GeoDataFrame({"name": ["west", "east"]}, geometry=halves, crs=CRS).to_file(folder / "aprons.geojson")


def edit(path, *statements):
    with closing(sqlite3.connect(path)) as database, database:
        for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):
            database.create_function(name, 1, lambda _: 0)
        for statement in statements:
            database.execute(statement)


def make_results():
    geodetect.scan("airfield_2024-05-31.tif", "aircraft", aoi="aprons.geojson", min_score=0.993, output="scan.gpkg")
    drawn = geopandas.GeoDataFrame(geometry=[shapely.box(WEST + 5, NORTH - 45, WEST + 45, NORTH - 5)], crs=CRS)
    pyogrio.write_dataframe(drawn, "scan.gpkg", layer="detections", append=True)
    drawn.assign(what="mine").to_file("scan.gpkg", layer="my notes")
    edit(
        "scan.gpkg",
        "ALTER TABLE detections ADD COLUMN serial INTEGER",
        "ALTER TABLE detections ADD COLUMN zone TEXT",
        "ALTER TABLE candidates ADD COLUMN photo BLOB",
        "ALTER TABLE counts ADD COLUMN checked DATE",
        "UPDATE detections SET review = 'rejected' WHERE id = 1",
        "UPDATE detections SET review = 'accepted', label = 'airliner' WHERE id = 2",
        "UPDATE detections SET serial = 9007199254740993, zone = 'my own' WHERE id = 3",
        "UPDATE candidates SET review = 'accepted', photo = x'89504e4700ff' WHERE fid = 1",
        "UPDATE counts SET checked = '2024-06-01' WHERE name = 'east'",
    )

    sites = {"register": "register.csv", "aoi": "register.csv", "buffer": 1500}
    geodetect.inventory(["2023", "2024"], "tpp", output="inventory.gpkg", **sites)
    edit(
        "inventory.gpkg",
        "ALTER TABLE register ADD COLUMN visited BOOLEAN",
        "UPDATE register SET visited = 1 WHERE fid = 2",
        "UPDATE detections SET review = 'accepted' WHERE id = 1",
    )
    geodetect.changes("inventory.gpkg", "inventory.gpkg", output="changes.gpkg")
    edit("changes.gpkg", "ALTER TABLE changes ADD COLUMN note TEXT", "UPDATE changes SET note = 'seen' WHERE id = 2")


def make_model():
    """A small RL-CNN for the label `jet`. Its screen starts from the bundled one."""
    from geodetect.learning.pool import Pool
    from geodetect.learning.workshop import Workshop

    from geodetect.models.file import read_model, write_model
    from geodetect.models.loading import bundled_path
    from training.data import as_picture

    parent = read_model(bundled_path("aircraft"))
    settings = parent.card.settings | {"vgg_layers": 5, "vgg_reduction": 8, "vgg_hidden": [16]}
    card = replace(parent.card, name="jets", labels=("jet",), settings=settings, calibration={}, recipe={})
    pictures = [as_picture(draw_airfield(seed, 600, 1.0, 10), ["aircraft"]) for seed in range(20, 26)]
    Path("work").mkdir()
    workshop = Workshop(Path("work"), card)
    import torch

    kept = {name: torch.tensor(values) for name, values in parent.weights.items() if not name.startswith("vgg")}
    workshop.networks.load_state_dict(kept, strict=False)
    workshop.teach("vgg", Pool(pictures[:4]), 0.4)
    write_model(Path("jets.safetensors"), workshop.finish(pictures[4:]))
    geodetect.scan("airfield_2024-05-31.tif", model="jets.safetensors", output="jets.geojson")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    draw_project(Path())
    make_results()
    make_model()
