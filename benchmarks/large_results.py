"""`refresh` of many finds, and a scan with many zones. The scene is blank and the finds are made up.

Run: python -m benchmarks.large_results
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.processes import GEODETECT, in_helper, scan, timed

SIDE_M = 4000
FINDS, ZONES = (5_000, 50_000), (1_000, 10_000)


def prepare(folder: Path) -> None:
    import geopandas
    import numpy as np
    import pandas
    import shapely

    import geodetect
    from benchmarks.awkward_inputs import write_made_up
    from examples.draw_scenes import CRS, TOP_LEFT, write_geotiff
    from geodetect.inputs.areas import read_areas
    from geodetect.results.schema import NAME

    def squares(count: int, share: float) -> geopandas.GeoSeries:
        step = SIDE_M / (across := int(np.ceil(np.sqrt(count))))
        down, east = np.array(np.divmod(np.arange(count), across)) * step
        x, y = TOP_LEFT[0] + east, TOP_LEFT[1] - down
        return geopandas.GeoSeries(shapely.box(x, y - share * step, x + share * step, y), crs=CRS)

    scene = write_geotiff(folder / "scene.tif", np.full((SIDE_M // 2, SIDE_M // 2, 3), 90, np.uint8), 2.0)
    for count in ZONES:
        squares(count, 0.8).to_crs(4326).to_file(folder / f"zones-{count}.gpkg")
    inventory = geodetect.inventory(scene, "aircraft")
    zones, points = read_areas(squares(100, 1.0), "aoi"), squares(9, 1.0).centroid.to_crs(4326)
    sites = pandas.DataFrame({"geometry": points.to_numpy(), NAME: [f"field {letter}" for letter in "abcdefghk"]})
    for count in FINDS:
        shapes = squares(count, 0.8).to_numpy()
        write_made_up(folder / f"{count}.gpkg", inventory.scenes.records[0], inventory.card, shapes, zones, sites)


def reject_every_tenth(path: Path) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):  # of triggers that do not fire
            database.create_function(name, 1, lambda _: 0)
        database.execute("UPDATE detections SET review = 'rejected' WHERE id % 10 = 0")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        in_helper(prepare, folder := Path(name))
        print("| command | seconds | peak MiB |\n|---|---|---|")
        for count in FINDS:
            reject_every_tenth(path := folder / f"{count}.gpkg")
            run = timed([GEODETECT, "refresh", path])
            print(f"| refresh, {count:,} finds, 100 zones, 9 sites | {run.seconds:.2f} | {run.peak_mib:.0f} |")
        for count in ZONES:
            run = scan([folder / "scene.tif", "--target", "tpp", "--aoi", folder / f"zones-{count}.gpkg"])
            print(f"| scan, {count:,} zones | {run.seconds:.2f} | {run.peak_mib:.0f} |")


if __name__ == "__main__":
    main()
