import json

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from pyproj import Geod, Transformer
from rasterio.warp import reproject

import geodetect
from geodetect.errors import SceneError
from tests.inputs.files import save_areas
from tests.scanning.running import run_scan
from tests.scanning.shapes import NORTH, UTM, WEST, assert_boxes, draw, north_up, save

BOX = (280, 180, 320, 220)


def around_the_antimeridian(path, crs):
    """600 x 400 m, with 180 degrees down its middle."""
    x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(180, -17)
    across, down = {4326: (1 / 106_486, 1 / 110_669), 3857: (1.0454, 1.0518)}.get(crs, (1, 1))
    transform = rasterio.Affine(across, 0, x - 300 * across, 0, -down, y + 200 * down)
    return save(path, draw(600, 400, [BOX, (500, 50, 540, 90)]), crs=crs, transform=transform)


@pytest.mark.parametrize("crs", [32760, 4326, 3857])
def test_across_the_antimeridian(crs, tmp_path, detector):
    path = around_the_antimeridian(tmp_path / "a.tif", crs)
    found = geodetect.scan(path, model=detector, output=tmp_path / "out.geojson")
    assert found["width_m"].tolist() == pytest.approx([40, 40], abs=0.5)
    assert sorted(found["lon"].abs()) == pytest.approx([179.9979, 180], abs=1e-4)
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    pieces = [shapely.get_parts(shapely.geometry.shape(feature["geometry"])) for feature in features]
    assert sorted(map(len, pieces)) == [1, 2]
    west, _, east, _ = shapely.bounds(np.concatenate(pieces)).T
    assert (west.min(), east.max()) == (-180, 180)
    assert (east - west < 0.001).all()


@pytest.mark.parametrize("crs", [32760, 4326, 3857])
@pytest.mark.parametrize(
    ("west", "east", "count"), [(-179.999, -179.99, 1), (179.999, -179.999, 1), (179.99, 180.01, 2)]
)
def test_an_aoi_at_the_antimeridian(crs, west, east, count, tmp_path, detector):
    aoi = save_areas(tmp_path / "aoi.gpkg", [shapely.box(west, -17.01, east, -16.99)], crs=4326)
    layers = run_scan(around_the_antimeridian(tmp_path / "a.tif", crs), model=detector, aoi=aoi).layers
    assert len(layers["detections"]) == layers["counts"]["count"].item() == count


def test_on_the_pole(tmp_path, detector):
    path = save(tmp_path / "a.tif", draw(600, 400, [(400, 50, 440, 90)]), crs=3031, transform=north_up(1, -300, 200))
    found = geodetect.scan(path, model=detector)
    assert_boxes(found, (400, 50, 440, 90), tolerance=1.1, crs=3031, west=-300, north=200)
    assert found["lat"].item() == pytest.approx(-89.9984, abs=1e-4)


def test_degrees_near_a_pole_where_a_pixel_changes_width(tmp_path, detector):
    local = "+proj=aeqd +lat_0=89.9 +lon_0=20 +datum=WGS84"
    boxes = [(480, 40, 520, 80), (480, 1120, 520, 1160)]
    transform, target = rasterio.Affine(0.004, 0, 17, 0, -8e-6, 89.9056), np.zeros((3, 1400, 1500), np.uint8)
    frames = {
        "src_transform": north_up(1, -500, 600),
        "src_crs": local,
        "dst_transform": transform,
        "dst_crs": "EPSG:4326",
    }
    reproject(draw(1000, 1200, boxes), target, **frames)
    found = geodetect.scan(save(tmp_path / "a.tif", target, crs=4326, transform=transform), model=detector)
    assert_boxes(found, boxes, tolerance=1.1, crs=local, west=-500, north=600)
    assert found["width_m"].tolist() == pytest.approx([40, 40], abs=1.1)


def test_lon_lat_and_size_are_true_on_the_ground(tmp_path, detector):
    path = save(tmp_path / "a.tif", draw(600, 400, [BOX]), crs=3857, transform=north_up(2, 1e6, 8_399_738))
    find = geodetect.scan(path, model=detector).iloc[0]
    lon, lat = Transformer.from_crs(3857, 4326, always_xy=True).transform(1e6 + 600, 8_399_738 - 400)
    assert Geod(ellps="WGS84").inv(lon, lat, find["lon"], find["lat"])[2] < 0.1
    assert (find["width_m"], find["height_m"]) == pytest.approx((40.1, 40.0), abs=0.1)


@pytest.fixture
def bare(tmp_path):
    cv2.imwrite(tmp_path / "bare.png", np.dstack(list(draw(600, 400, [(100, 40, 180, 100)]))))
    return tmp_path / "bare.png"


@pytest.fixture
def world_file(bare):
    bare.with_suffix(".pgw").write_text(f"0.5\n0\n0\n-0.5\n{WEST + 0.25}\n{NORTH - 0.25}\n")
    return bare


@pytest.mark.parametrize("scene", ["bare", "world_file"])
def test_no_crs_is_refused_with_the_ways_out(scene, request, detector):
    with pytest.raises(SceneError, match=r"--crs.*--gsd"):
        geodetect.scan(request.getfixturevalue(scene), model=detector)


@pytest.mark.parametrize(
    ("scene", "bounds"), [("bare", (100, 40, 180, 100)), ("world_file", (WEST + 50, NORTH - 50, WEST + 90, NORTH - 20))]
)
def test_gsd_alone_gives_the_files_own_coordinates(scene, bounds, request, tmp_path, detector):
    found = geodetect.scan(request.getfixturevalue(scene), model=detector, gsd=0.5, output=tmp_path / "out.gpkg")
    assert found.crs is None
    assert found.geometry.item().bounds == bounds
    assert found[["lon", "lat"]].isna().all(axis=None)
    assert found[["width_m", "height_m"]].to_numpy().tolist() == [[40, 30]]


def test_geojson_needs_a_crs(bare, tmp_path, detector):
    with pytest.raises(SceneError, match="no CRS"):
        geodetect.scan(bare, model=detector, gsd=0.5, output=tmp_path / "out.geojson")
    assert detector.calls == 0


def test_crs_places_a_world_file(world_file, detector):
    assert_boxes(geodetect.scan(world_file, model=detector, crs=UTM), (50, 20, 90, 50))


def test_crs_cannot_place_bare_pixels(bare, detector):
    with pytest.raises(SceneError, match="no geotransform"):
        geodetect.scan(bare, model=detector, crs=UTM, gsd=1)


def test_metres_labelled_as_degrees_are_refused_and_crs_mends_them(tmp_path, detector):
    path = save(tmp_path / "a.tif", draw(600, 400, [BOX]), crs=4326)
    with pytest.raises(SceneError, match=r"cannot be placed.*--crs"):
        geodetect.scan(path, model=detector)
    assert_boxes(geodetect.scan(path, model=detector, crs=UTM), BOX)


def test_degrees_labelled_as_metres_are_refused(tmp_path, detector):
    with pytest.raises(SceneError, match=r"under a millimetre.*--crs"):
        geodetect.scan(save(tmp_path / "a.tif", draw(60, 40), transform=north_up(1e-5, 15, 60)), model=detector)


def test_gsd_overrides_a_wrong_scale(tmp_path, detector):
    result = run_scan(save(tmp_path / "a.tif", draw(600, 400, [BOX]), gsd=10), model=detector, gsd=1)
    assert_boxes(result.layers["detections"], np.multiply(BOX, 10))
    assert result.layers["detections"]["width_m"].item() == 40
    assert "--gsd replaced the 10 m" in result.notes[-1]


def test_too_coarse_is_refused_with_the_figure_and_the_limit(tmp_path, detector):
    with pytest.raises(SceneError, match=r"resolution is too coarse.* 10 m a pixel, and the limit is 2\.5 m"):
        geodetect.scan(save(tmp_path / "a.tif", draw(50, 50), gsd=10), model=detector)
    assert geodetect.scan(save(tmp_path / "b.tif", draw(50, 50), gsd=2.5), model=detector).empty
