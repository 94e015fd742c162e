"""The Python API as a notebook uses it."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pytest
import rasterio
import rioxarray
import shapely
from matplotlib.figure import Figure
from rasterio.vrt import WarpedVRT

import geodetect
from examples.draw_scenes import write_geotiff
from examples.drawing import draw_airfield
from tests.inventories.scenes import lon_lat
from tests.scanning.shapes import UTM, assert_boxes, draw, north_up, on_map, save

BOXES = [(20, 20, 60, 50), (220, 120, 260, 170)]
PIXELS = draw(300, 200, BOXES)
ARRAY = PIXELS.transpose(1, 2, 0)
ROOT = Path(__file__).parents[1]


@pytest.fixture
def path(tmp_path):
    return save(tmp_path / "scene.tif", PIXELS)


def test_every_kind_of_scene(path, detector):
    def check(scene, **options):
        assert_boxes(geodetect.scan(scene, model=detector, **options), BOXES, tolerance=1.5)

    with rasterio.open(path) as dataset, WarpedVRT(dataset, crs=3857) as warped:
        check(dataset)
        check(warped)
        assert not dataset.closed
    with rasterio.MemoryFile(path.read_bytes()) as file, file.open() as dataset:
        check(dataset)
    with rioxarray.open_rasterio(path) as array:
        check(array)
        check(array.transpose("y", "x", "band"))
        check(array.sel(band=1))
        assert_boxes(geodetect.scan(array.isel(x=slice(100, None)), model=detector), BOXES[1])
    check(ARRAY, transform=north_up(), crs=UTM)
    check(ARRAY[..., 0] / 255, transform=north_up(), crs=rasterio.CRS.from_epsg(32633))


def test_an_array_with_only_a_resolution_gives_pixels_and_every_layer(detector):
    masked = np.ma.masked_array(ARRAY, np.zeros(ARRAY.shape, bool))
    masked[:, 200:] = np.ma.masked
    layers = geodetect.inventory(masked, model=detector, gsd=1, aoi=shapely.box(0, 0, 300, 200)).layers
    assert layers["detections"].bounds.to_numpy().tolist() == [list(BOXES[0])]
    assert layers["detections"][["width_m", "height_m"]].to_numpy().tolist() == [[40, 30]]
    assert (layers["coverage"].area.item(), layers["counts"]["covered"].item()) == (200 * 200, 0.6667)


def test_areas_and_registers_in_memory(path, detector):
    west = on_map(0, 0, 100, 100)
    in_degrees = geopandas.GeoDataFrame({"name": ["west"]}, geometry=[west], crs=UTM, index=[7]).to_crs(4326)
    for aoi in (west, [west], in_degrees, in_degrees.geometry, in_degrees.rename_geometry("shape")):
        assert_boxes(geodetect.scan(path, model=detector, aoi=aoi), BOXES[0])
        assert_boxes(geodetect.scan(path, model=detector, mask=aoi), BOXES[1])
    table = pandas.DataFrame(
        [("007", *lon_lat(40, 40)), ("far", None, None)], columns=["code", "Lon", "Lat"], index=[5, 3]
    )
    register = geodetect.inventory(path, model=detector, register=table).layers["register"]
    assert register[["code", "gd_status"]].to_numpy().tolist() == [["007", "detected"], ["far", "no coordinates"]]
    for sites in (in_degrees, west.centroid):
        assert (
            geodetect.inventory(path, model=detector, register=sites).layers["register"]["gd_status"][0] == "detected"
        )
    found = geodetect.scan(path, model=detector)
    assert geodetect.evaluate(found, [on_map(*box) for box in BOXES])["ap50"] == 1


@pytest.mark.parametrize(
    ("scene", "options", "words"),
    [
        (PIXELS, {"gsd": 1}, "height, width, bands"),
        (ARRAY, {}, "gsd"),
        (ARRAY, {"transform": (1, 0, 0, 0, -1, 0)}, "rasterio.Affine"),
        (ARRAY > 0, {"gsd": 1}, "cannot be read"),
        (42, {}, "of type int"),
        (None, {"aoi": {"type": "Polygon"}}, "`aoi` is of type dict"),
        (None, {"aoi": pandas.DataFrame({"a": [1]})}, "no latitude and longitude"),
        (None, {"mask": ARRAY}, "`mask` is of type ndarray"),
        (None, {"min_score": "high"}, "0 to 1"),
        (None, {"buffer": "1 km", "aoi": on_map(0, 0, 9, 9)}, "metres"),
        (None, {"progress": "bar"}, "Give True"),
        (None, {"output": 5}, "`output` is of type int"),
        (None, {"model": object()}, "load_detector"),
    ],
)
def test_a_wrong_value_is_a_geodetect_error(path, detector, scene, options, words):
    with pytest.raises(geodetect.GeodetectError, match=words):
        geodetect.scan(path if scene is None else scene, **{"model": detector} | options)


def test_progress_true_shows_a_bar_where_there_is_no_terminal(path, detector, capsys):
    geodetect.scan(path, model=detector, progress=True)
    assert re.search(r"scanning .* 1/1", capsys.readouterr().err)


def test_plot_puts_each_box_on_its_object(tmp_path, detector):
    turned = rasterio.Affine(0, 1, 500_000, 1, 0, 6_649_000)
    path = save(tmp_path / "turned.tif", PIXELS, transform=turned)
    axes = geodetect.plot(path, geodetect.scan(path, model=detector).to_crs(4326), ax=Figure().subplots())
    picture, outlines = axes.images[0].get_array(), axes.collections[0].get_paths()
    assert (picture.shape, len(outlines)) == ((300, 200, 4), 2)
    for outline in outlines:
        (left, top), (right, bottom) = outline.get_extents().get_points().round().astype(int)
        assert picture[top + 1 : bottom - 1, left + 1 : right - 1, 0].min() > 200


def test_every_keyword_is_named_and_documented():
    for name in ("scan", "inventory", "refresh", "changes", "evaluate", "info", "train", "plot"):
        function = getattr(geodetect, name)
        documented = set(re.findall(r"\w+", " ".join(re.findall(r"^ {4}([\w, ]+):", inspect.getdoc(function), re.M))))
        assert set(inspect.signature(function).parameters) == documented, name


def test_importing_is_light():
    code = "import sys, geodetect; print({'numpy', 'rasterio', 'pandas'} & set(sys.modules), 'scan' in dir(geodetect))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set() True\n"


def test_mypy_flags_a_typo(tmp_path):
    calls = [
        'scna("a.tif")',
        'scan("a.tif", "tpp", ouput="a.gpkg")',
        'scan("a.tif", "tpp", output="a.gpkg", progress=True)',
    ]
    (script := tmp_path / "script.py").write_text(
        "\n".join(["import geodetect", *(f"geodetect.{call}" for call in calls)])
    )
    report = subprocess.run([sys.executable, "-m", "mypy", script], cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r'script.py:(\d): error: .*?"(\w+)"', report) == [("2", "scna"), ("3", "ouput")]


def test_the_example_in_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    (tmp_path / "demo").mkdir()
    write_geotiff(tmp_path / "demo/drawn-airfield.tif", draw_airfield(1, 700, 1.0, 10).rgb, 1.0)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(code, names)
    assert len(names["aircraft"]) == len(names["from_array"]) >= 9
    assert 0 < names["layers"]["counts"]["count"].item() < len(names["aircraft"])
    assert (tmp_path / "aircraft.png").exists()
