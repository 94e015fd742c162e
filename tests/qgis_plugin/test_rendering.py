"""Layers that only QGIS can read. A service that follows the time slider is one."""

from zipfile import ZipFile

import geopandas
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from rasterio.vrt import WarpedVRT

from examples.draw_scenes import CRS, TOP_LEFT
from geodetect.geometry import boxes
from tests.qgis_plugin.finds import MIN_SCORE, read

WEST, NORTH = TOP_LEFT
SCENE_BOUNDS = (WEST, NORTH - 500, WEST + 500, NORTH)
EXTENT = f"{WEST - 300},{WEST + 500},{NORTH - 500},{NORTH} [{CRS}]"  # the server has nothing for the western 300 m


@pytest.fixture
def detect_in_tiles(qgis, tiles, scenes):
    def prepare(max_zoom=19, **parameters):
        layer = qgis.call(
            "window.add_raster", tiles.layer_source(scenes["aircraft"], max_zoom), "wms", is_temporal=True
        )
        parameters = {"INPUT": layer, "MIN_SCORE": MIN_SCORE, "EXTENT": EXTENT, **parameters}
        return lambda **how: qgis.call("running.in_background", "detectaircraft", parameters, **how)

    return prepare


def likeness(rendered_path, scene_path):
    """The correlation of two pictures over the ground that both show."""
    with rasterio.open(rendered_path) as rendered, rasterio.open(scene_path) as scene:
        grid = {name: getattr(rendered, name) for name in ("crs", "transform", "width", "height")}
        with WarpedVRT(scene, resampling=rasterio.enums.Resampling.average, add_alpha=True, **grid) as warped:
            ours, theirs = rendered.read(), warped.read()
    shown = (ours[3] == 255) & (theirs[3] == 255)
    return np.corrcoef(ours[:3, shown].ravel(), theirs[:3, shown].ravel())[0, 1]


def test_xyz_tiles_give_the_finds_of_the_file_and_missing_tiles_are_not_covered(detect_in_tiles, scenes, by_command):
    outcome = detect_in_tiles()()
    assert outcome["results"], outcome
    coverage = read(outcome["results"]["OUTPUT"], "coverage").to_crs(CRS)
    assert coverage.total_bounds == pytest.approx(SCENE_BOUNDS, abs=10)
    assert coverage.gsd_m[0] == pytest.approx(1, rel=0.01)
    assert likeness(coverage.scene[0], scenes["aircraft"]) > 0.97
    found = read(outcome["results"]["OUTPUT"]).to_crs(CRS).bounds.to_numpy()
    surest = read(by_command("aircraft")).nlargest(5, "score").bounds.to_numpy()
    assert boxes.iou(surest[:, None], found).max(axis=1).min() > 0.5


def test_a_wms_is_rendered_over_polygons(qgis, tiles, scenes, tmp_path):
    triangle = shapely.Polygon([(WEST, NORTH), (WEST + 400, NORTH), (WEST, NORTH - 400)])
    geopandas.GeoSeries([triangle], crs=CRS).to_file(tmp_path / "area.shp")
    layer = qgis.call("window.add_raster", tiles.wms_source(scenes["aircraft"]), "wms", is_temporal=True)
    outcome = qgis.call("running.in_background", "detectaircraft", {"INPUT": layer, "AOI": tmp_path / "area.shp"})
    coverage = read(outcome["results"]["OUTPUT"], "coverage").to_crs(CRS)
    assert coverage.area.sum() == pytest.approx(triangle.area, rel=0.05)
    assert likeness(coverage.scene[0], scenes["aircraft"]) > 0.97


def test_areas_far_apart_are_rendered_one_by_one(qgis, detect_in_tiles, tmp_path):
    centres = [(WEST + 100, NORTH - 100), (WEST + 260_000, NORTH - 430_000), (WEST + 400, NORTH - 400)]
    circles = geopandas.GeoSeries(shapely.points(centres), crs=CRS).buffer(80)
    circles.to_file(tmp_path / "circles.gpkg")
    outcome = detect_in_tiles(EXTENT=None, AOI=tmp_path / "circles.gpkg")()
    assert read(outcome["results"]["OUTPUT"], "counts").covered.tolist() == pytest.approx([1, 0, 1], abs=0.02)


def test_a_server_that_gives_nothing_is_an_error_and_not_an_empty_result(detect_in_tiles):
    [error] = detect_in_tiles(EXTENT=f"{WEST + 5000},{WEST + 5100},{NORTH - 100},{NORTH} [{CRS}]")()["errors"]
    assert "gave no imagery there" in error


def test_a_cancelled_rendering_goes_on(detect_in_tiles):
    detect = detect_in_tiles()
    assert detect(cancel_in="Rendering")["results"] is None
    resumed, afresh = detect(), detect()
    blocks = [sum(stage.startswith("Rendering") for stage, _ in run["steps"]) for run in (resumed, afresh)]
    assert blocks[0] < blocks[1]
    covered = [read(run["results"]["OUTPUT"], "coverage").union_all() for run in (resumed, afresh)]
    assert shapely.equals(*covered)


def test_coarse_tiles_are_refused_and_not_enlarged(detect_in_tiles):
    [error] = detect_in_tiles(max_zoom=13)()["errors"]
    assert "too coarse" in error


def test_the_whole_world_is_refused_before_any_download(detect_in_tiles, tiles):
    [error] = detect_in_tiles(EXTENT=None)()["errors"]
    assert "Choose an extent" in error
    assert all(zoom < 8 for zoom, _, _ in tiles.tiles_asked)  # the map window asks for its own


def test_a_raster_inside_a_zip_in_degrees_is_rendered_in_ground_metres(qgis, scenes, tmp_path):
    with rasterio.open(scenes["aircraft"]) as scene, WarpedVRT(scene, crs="EPSG:4326", add_alpha=True) as warped:
        rasterio.shutil.copy(warped, tmp_path / "scene.tif", driver="GTiff")
    with ZipFile(tmp_path / "scene.zip", "w") as archive:
        archive.write(tmp_path / "scene.tif", "scene.tif")
    layer = qgis.call("window.add_raster", f"/vsizip/{tmp_path}/scene.zip/scene.tif")
    outcome = qgis.call("running.in_background", "detectaircraft", {"INPUT": layer})
    rendered_path = read(outcome["results"]["OUTPUT"], "coverage").scene[0]
    with rasterio.open(rendered_path) as rendered:
        assert rendered.shape == pytest.approx((500, 500), abs=3)
    assert likeness(rendered_path, scenes["aircraft"]) > 0.97
