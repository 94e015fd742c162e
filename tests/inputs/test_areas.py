"""--aoi, --buffer and --mask."""

import geopandas
import numpy as np
import pandas
import pytest
import shapely

import geodetect
from geodetect.errors import UsageError, VectorError
from tests.inputs.files import save_areas
from tests.scanning.forms import warped
from tests.scanning.running import run_scan
from tests.scanning.shapes import UTM, assert_boxes, draw, north_up, on_map, save

BOXES = [(100, 100, 140, 140), (500, 100, 540, 140), (1100, 300, 1140, 340)]


@pytest.fixture
def scene(tmp_path):
    return save(tmp_path / "scene.tif", draw(1300, 500, BOXES))


@pytest.mark.parametrize(
    ("name", "crs"), [("a.geojson", 4326), ("a.shp", 3857), ("a.gpkg", 3035), ("a.kml", 4326), ("a.fgb", UTM)]
)
def test_any_format_and_crs(name, crs, scene, tmp_path, detector):
    zone = on_map(50, 50, 300, 300)
    layers = run_scan(scene, model=detector, aoi=save_areas(tmp_path / name, [zone], to_crs=crs)).layers
    assert_boxes(layers["detections"], BOXES[0])
    assert layers["coverage"].geometry.item().symmetric_difference(zone).area < 10
    assert detector.calls == 1


def test_multipolygons_holes_and_self_crossing_rings(scene, tmp_path, detector):
    ring = on_map(400, 0, 700, 300).difference(on_map(480, 80, 560, 160))
    bow_tie = shapely.Polygon(shapely.get_coordinates(on_map(1000, 220, 1600, 420))[[0, 1, 3, 2]])
    aoi = save_areas(tmp_path / "a.gpkg", [shapely.MultiPolygon([on_map(50, 50, 300, 300), ring]), bow_tie])
    layers = run_scan(scene, model=detector, aoi=aoi).layers
    assert_boxes(layers["detections"], BOXES[::2])
    assert layers["counts"][["count", "covered"]].to_numpy().tolist() == [[1, 1], [1, 0.5]]


def test_an_object_across_the_aois_edge_is_whole(tmp_path, detector):
    path = save(tmp_path / "a.tif", draw(1700, 400, [(600, 100, 1000, 200)]))
    aoi = save_areas(tmp_path / "a.gpkg", [on_map(0, 0, 820, 400)])
    assert_boxes(geodetect.scan(path, model=detector, aoi=aoi), (600, 100, 1000, 200))


def test_an_aoi_of_the_whole_world(scene, tmp_path, detector):
    aoi = save_areas(tmp_path / "a.geojson", [shapely.box(-180, -90, 180, 90)], crs=4326)
    layers = run_scan(scene, model=detector, aoi=aoi, output=tmp_path / "out.gpkg").layers
    assert layers["counts"]["count"].item() == 3
    assert layers["coverage"].area.item() == 1300 * 500


def test_counts_keep_zeros_and_tell_them_from_unseen(scene, tmp_path, detector):
    zones = [on_map(0, 0, 600, 200), on_map(0, 300, 600, 500), on_map(1000, 0, 1600, 500), on_map(5000, 0, 5100, 100)]
    aoi = save_areas(tmp_path / "a.geojson", zones, to_crs=4326, name=["=1+1", "北", "c", "d"], Count=[5, 6, 7, 8])
    geodetect.scan(scene, model=detector, aoi=aoi, date="2024-05-31", output=tmp_path / "out.gpkg")
    counts = geopandas.read_file(tmp_path / "out.gpkg", layer="counts")
    assert counts["count"].fillna(-1).tolist() == [2, 0, 1, -1]
    assert counts["covered"].tolist() == pytest.approx([1, 1, 0.5, 0], abs=1e-3)
    assert counts["zone_Count"].tolist() == [5, 6, 7, 8]
    assert (counts["acquired"] == pandas.Timestamp("2024-05-31", tz="UTC")).all()
    geodetect.scan(scene, model=detector, aoi=aoi, output=tmp_path / "out.geojson")
    assert pandas.read_csv(tmp_path / "out_counts.csv")["name"].tolist() == ["'=1+1", "北", "c", "d"]


@pytest.mark.parametrize("crs", [4326, 3857, "csv"])
def test_points_are_buffered_in_true_metres(crs, scene, tmp_path, detector):
    point = on_map(450, 150, 550, 250).centroid
    if crs == "csv":
        degrees = geopandas.GeoSeries([point], crs=UTM).to_crs(4326).item()
        (aoi := tmp_path / "a.csv").write_text(
            f"Sites\nname;Latitude;LON\na;{degrees.y};{degrees.x}\n".replace(".", ",")
        )
    else:
        aoi = save_areas(tmp_path / "a.gpkg", [point], to_crs=crs)
    layers = run_scan(scene, model=detector, aoi=aoi, buffer=150).layers
    assert_boxes(layers["detections"], BOXES[1])
    assert layers["coverage"].area.item() == pytest.approx(np.pi * 150**2, rel=0.005)
    with pytest.raises(VectorError, match="--buffer"):
        geodetect.scan(scene, model=detector, aoi=aoi)


def test_an_aoi_that_misses_shows_both_extents(scene, tmp_path, detector):
    aoi = save_areas(tmp_path / "a.geojson", [shapely.box(-100, 30, -99, 31)], crs=4326)
    with pytest.raises(VectorError, match=r"lon -100\.00000 to -99\.00000, lat 30.*misses.*lon 15\.00000 to 15\.02"):
        geodetect.scan(scene, model=detector, aoi=aoi)


def test_one_of_several_layers_must_be_named(scene, tmp_path, detector):
    save_areas(tmp_path / "a.gpkg", [on_map(0, 0, 300, 300)], layer="west")
    save_areas(tmp_path / "a.gpkg", [on_map(1000, 0, 1300, 500)], layer="east")
    with pytest.raises(VectorError, match=r"west, east.*\|layername="):
        geodetect.scan(scene, model=detector, aoi=tmp_path / "a.gpkg")
    assert_boxes(geodetect.scan(scene, model=detector, aoi=f"{tmp_path}/a.gpkg|layername=east"), BOXES[2])


def test_unusable_areas(scene, tmp_path, detector):
    no_crs = save_areas(tmp_path / "a.shp", [on_map(0, 0, 300, 300)], crs=None)
    mislabelled = save_areas(tmp_path / "b.geojson", [on_map(0, 0, 300, 300)], crs=4326)
    empty = save_areas(tmp_path / "c.gpkg", [])
    causes = {
        no_crs: "no CRS",
        mislabelled: "in degrees",
        empty: "no geometry",
        scene: "as a vector",
        "x.shp": "not exist",
    }
    for aoi, cause in causes.items():
        with pytest.raises(VectorError, match=cause):
            geodetect.scan(scene, model=detector, aoi=aoi)
    with pytest.raises(UsageError, match="--aoi"):
        geodetect.scan(scene, model=detector, buffer=10)


def cloud_pixels(gsd):
    pixels = np.zeros((1, round(500 / gsd), round(1300 / gsd)), np.uint8)
    pixels[:, : round(250 / gsd), round(400 / gsd) : round(700 / gsd)] = 1
    return pixels


MASKS = {
    "vector": lambda folder: save_areas(folder / "m.geojson", [on_map(400, -50, 700, 250)], to_crs=4326),
    "geopackage": lambda folder: save_areas(folder / "m.gpkg", [on_map(400, 0, 700, 250)]),
    "raster": lambda folder: save(folder / "m.tif", cloud_pixels(10), gsd=10, nodata=0),
    "fine raster": lambda folder: save(folder / "m.tif", cloud_pixels(0.5), transform=north_up(0.5)),
    "same pixels": lambda folder: save(folder / "m.tif", cloud_pixels(1) * 255, crs=None, transform=None),
    "udm2": lambda folder: save(folder / "x_udm2.tif", (1 - cloud_pixels(5)).repeat(8, axis=0), gsd=5),
}


@pytest.mark.parametrize("kind", MASKS)
def test_cloud_is_not_covered_and_not_counted(kind, scene, tmp_path, detector):
    aoi = save_areas(tmp_path / "a.gpkg", [on_map(0, 0, 1300, 500), on_map(450, 50, 650, 200)])
    layers = run_scan(scene, model=detector, mask=MASKS[kind](tmp_path), aoi=aoi).layers
    assert_boxes(layers["detections"], BOXES[::2])
    clear = on_map(0, 0, 1300, 500).difference(on_map(400, 0, 700, 250))
    assert layers["coverage"].geometry.item().symmetric_difference(clear).area < 10
    assert layers["counts"]["count"].tolist() == [2, pandas.NA]


def test_a_raster_mask_in_another_crs(scene, tmp_path, detector):
    mask = warped(tmp_path / "m.tif", np.ones((3, 25, 70), np.uint8), 10, "EPSG:4326", aspect=0.5)
    layers = run_scan(scene, model=detector, mask=mask).layers
    assert_boxes(layers["detections"], BOXES[2])
    assert layers["coverage"].area.item() == pytest.approx(1300 * 500 - 700 * 250, rel=0.02)


def test_an_empty_mask_hides_nothing_and_a_full_one_everything(scene, tmp_path, detector):
    assert len(geodetect.scan(scene, model=detector, mask=save_areas(tmp_path / "none.gpkg", []))) == 3
    result = run_scan(scene, model=detector, mask=save_areas(tmp_path / "all.gpkg", [on_map(-9, -9, 2000, 2000)]))
    assert (result.windows, len(result.layers["coverage"])) == (0, 0)
