"""What a product's side-car files say of its bands, time, height and cloud."""

import json
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely

import geodetect
from geodetect.errors import SceneError
from geodetect.geometry.geodesy import offsets_m
from geodetect.raster.scene import Scene
from geodetect.raster.source import Source
from geodetect.scanning.options import own_cloud_masks
from geodetect.sources.delivery import read_delivery
from tests.raster.test_damage import COMMAND, SIDE, mosaic_of
from tests.scanning.running import run_scan
from tests.scanning.shapes import NORTH, WEST, assert_boxes, draw, north_up, save
from tests.sources.test_deliveries import airbus

BOXES = [(50, 60, 90, 100)]


@pytest.fixture
def pleiades(data, tmp_path):
    """A real product's metadata, with an image that holds no blocks."""
    folder = shutil.copytree(data / "vendor" / "pleiades", tmp_path / "pleiades", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    (document,) = folder.glob("DIM_*.XML")
    image = document.with_name(document.stem.replace("DIM_", "IMG_") + "_R1C1.JP2")
    size = {"width": 32824, "height": 15169, "count": 1, "dtype": "uint16"}
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning):
        rasterio.open(image, "w", driver="GTiff", tiled=True, sparse_ok=True, **size).close()
    return document


def misplacement_m(document, height=None):
    with Scene(Source.of(document), height=height) as scene:
        ties_px, ties = scene.dimap.tie_points()
        return np.linalg.norm(offsets_m(scene.placement.to_map(ties_px), ties), axis=1)


def test_a_primary_product_lies_on_its_own_corners(pleiades):
    assert misplacement_m(pleiades).max() < 4


def test_a_height_may_be_a_number_or_a_dem(pleiades, tmp_path):
    on_level_ground = misplacement_m(pleiades, 400)
    assert on_level_ground[-1] < 4 < 30 < on_level_ground[:-1].min()  # only the centre is 400 m high
    degrees = rasterio.Affine(0.01, 0, -75, 0, -0.01, 19)
    dem = save(tmp_path / "dem.tif", np.full((1, 200, 200), 400, np.int16), crs="EPSG:4326", transform=degrees)
    assert misplacement_m(pleiades, str(dem)) == pytest.approx(on_level_ground, abs=1)
    with pytest.raises(SceneError, match="no height at the centre"):
        misplacement_m(pleiades, str(save(tmp_path / "elsewhere.tif", np.zeros((1, 9, 9), np.int16))))


def test_a_dimap_product_has_its_time_of_day(pleiades):
    assert geodetect.info(pleiades)["acquired"].startswith("2021-08-27T15:49")


def test_airbus_cloud_outlines_are_read(pleiades):
    with Scene(Source.of(pleiades)) as scene:
        (clouds,) = own_cloud_masks(scene)
    assert shapely.contains_xy(clouds.polygons, 27050, 570).any()
    assert not shapely.contains_xy(clouds.polygons, 27050, 600).any()


def test_airbus_cloud_leaves_the_coverage(tmp_path, detector):
    airbus(tmp_path, "PMS", 1)
    (document,) = tmp_path.glob("*/DIM_*.XML")
    ring = " ".join(f"{WEST + x} {NORTH - y}" for x, y in [(0, 0), (100, 0), (100, 200), (0, 200), (0, 0)])
    (document.parent / "MASKS").mkdir(exist_ok=True)
    (document.parent / "MASKS" / f"CLD_{document.stem[4:]}_MSK.GML").write_text(
        '<Mask xmlns:gml="http://www.opengis.net/gml"><gml:Polygon srsName="urn:ogc:def:crs:EPSG::32633">'
        f"<gml:exterior><gml:LinearRing><gml:posList>{ring}</gml:posList></gml:LinearRing></gml:exterior>"
        "</gml:Polygon></Mask>"
    )
    coverage = run_scan(tmp_path, model=detector).layers["coverage"]
    assert coverage.area.sum() == pytest.approx(300 * 200, rel=0.01)
    assert coverage["cloud_share"].tolist() == [pytest.approx(0.25, abs=0.01)]


def untagged(path, count):
    return save(path, draw(200, 200)[:1].repeat(count, axis=0).astype(np.uint16) * 8)


def bands_of(source):
    return tuple(geodetect.info(source)["bands"])


def test_maxars_band_order_is_read(tmp_path):
    path = untagged(tmp_path / "product.tif", 4)
    path.with_suffix(".IMD").write_text('bandId = "BGRN";\nEND;\n')
    assert bands_of(path) == (3, 2, 1)


def test_superdove_is_known_by_its_name(tmp_path):
    assert bands_of(untagged(tmp_path / "20230601_101500_12_24a1_3B_AnalyticMS_SR_8b.tif", 8)) == (6, 4, 2)
    assert bands_of(untagged(tmp_path / "worldview.tif", 8)) == (5, 3, 2)


def item_beside(path, properties):
    item = {
        "type": "Feature",
        "stac_version": "1.1.0",
        "id": "scene",
        "geometry": None,
        "properties": {"datetime": "2024-05-31T10:00:00Z", **properties},
        "links": [],
        "assets": {"data": {"href": path.name, "type": "image/tiff; application=geotiff", "roles": ["data"]}},
    }
    path.with_suffix(".json").write_text(json.dumps(item))
    return path.with_suffix(".json")


def test_a_stac_items_own_bands_are_read(tmp_path, detector):
    red, green, blue = draw(200, 200, BOXES)
    path = save(tmp_path / "scene.tif", np.stack([green // 3, blue, green, red]), colours=["undefined"] * 4)
    item = item_beside(path, {"bands": [{"eo:common_name": name} for name in ("nir", "blue", "green", "red")]})
    assert_boxes(geodetect.inventory(item, model=detector).detections, BOXES)


def test_radar_amplitude_is_refused(tmp_path, detector):
    path = untagged(tmp_path / "scene.tif", 1)
    for source in (item_beside(path, {"sar:polarizations": ["HH"]}), path):
        with pytest.raises(geodetect.GeodetectError, match="radar"):
            geodetect.inventory(source, model=detector)


def test_a_vrt_stands_for_the_tiles_beside_it(tmp_path):
    tiles = [save(tmp_path / f"{x}.tif", draw(SIDE, SIDE), transform=north_up(west=WEST + x)) for x in (0, SIDE)]
    mosaic = mosaic_of(*tiles)
    assert [product.path for product in read_delivery(tmp_path).products] == [str(mosaic)]


def test_gaofens_pair_is_one_product(tmp_path):
    name = "GF2_PMS1_E116.3_N39.9_20200531_L1A0004838741-{}.tiff"
    sharp = save(tmp_path / name.format("PAN1"), draw(400, 400)[:1])
    save(tmp_path / name.format("MSS1"), draw(100, 100), gsd=4)
    assert [product.path for product in read_delivery(tmp_path).products] == [str(sharp)]


def test_8_bit_values_that_are_very_dark_are_stretched(tmp_path, detector):
    assert_boxes(geodetect.scan(save(tmp_path / "dark.tif", draw(200, 200, BOXES) // 15), model=detector), BOXES)


def test_a_band_name_in_a_local_code_page_is_no_damage(tmp_path, detector):
    path = save(tmp_path / "scene.tif", draw(200, 200, BOXES), names=["ZZZZZZ", "b", "c"])
    path.write_bytes(path.read_bytes().replace(b">ZZZZZZ<", ">红波段<".encode("gbk")))
    assert_boxes(geodetect.scan(path, model=detector), BOXES)


def test_a_file_name_that_is_not_utf8_fails_alone(tmp_path, detector):
    good = save(tmp_path / "good.tif", draw(200, 200, BOXES))
    shutil.copy(good, tmp_path / os.fsdecode("Zürich.tif".encode("latin-1")))
    with pytest.warns(UserWarning, match="failed: 1"):
        result = geodetect.inventory(tmp_path, model=detector, output=tmp_path / "out.gpkg")
    assert_boxes(result.detections, BOXES)
    assert "Rename it" in next(iter(result.failures.values()))


def test_a_geopdf_is_refused_as_a_format(tmp_path, detector):
    (tmp_path / "map.pdf").write_bytes(b"%PDF-1.4\n")
    with pytest.raises(SceneError, match="cannot read that format"):
        geodetect.scan(tmp_path / "map.pdf", model=detector)


def test_another_installations_proj_database_is_ignored(tmp_path):
    path = save(tmp_path / "scene.tif", draw(50, 50), crs="EPSG:25832")
    database = sqlite3.connect(shutil.copy(Path(rasterio.__file__).parent / "proj_data" / "proj.db", tmp_path))
    with database:
        database.execute("UPDATE metadata SET value = '0' WHERE key = 'DATABASE.LAYOUT.VERSION.MINOR'")
    database.close()
    command, environment = [COMMAND, "info", path], os.environ | {"PROJ_LIB": str(tmp_path)}
    assert "25832" in subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
