"""Scenes and their finds on this system, for another to compare with: `python -m tests.platforms.reference FOLDER`."""

import sys
from pathlib import Path

import geodetect
from examples.draw_scenes import write_geotiff
from examples.drawing import draw_airfield, draw_plants

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for target, drawing in (("aircraft", draw_airfield(1)), ("tpp", draw_plants(1))):
        scene = write_geotiff(folder / f"{target}.tif", drawing.rgb, drawing.gsd_m)
        geodetect.scan(scene, target, output=folder / f"{target}.geojson", overwrite=True)
