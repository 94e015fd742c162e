import numpy as np
import pytest
import rasterio

import geodetect
from geodetect.errors import SceneError
from geodetect.raster.grid import Grid
from geodetect.raster.reader import Reader
from geodetect.raster.scene import Scene
from geodetect.raster.source import Source
from geodetect.raster.stretch import Stretch
from tests.inputs.files import save_areas
from tests.scanning.forms import FORMS
from tests.scanning.shapes import assert_boxes, draw, on_map, save

PICTURE = np.random.default_rng(0).integers(3, 253, (3, 120, 160), np.uint8)


def as_read(path, **options):
    with Scene(Source.of(path), **options) as scene, Reader(grid := Grid(scene, 1.0), scene.fit_stretch()) as reader:
        return reader.read((0, 0, *grid.size)).rgb.transpose(2, 0, 1)


@pytest.mark.parametrize("form", ["clean", "tagged_bgr", "named_bands", "infrared_tagged_alpha", "south_up"])
def test_8_bit_imagery_is_left_as_it_is(form, tmp_path):
    assert (as_read(FORMS[form](tmp_path, PICTURE // 2, 1.0)) == PICTURE // 2).all()


def test_8_bit_values_in_a_wider_type_are_left_as_they_are(tmp_path):
    assert (as_read(save(tmp_path / "a.tif", PICTURE.astype(np.uint16))) == PICTURE).all()


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [
        ("uint16", 8, 0),
        ("uint16", 257, 0),
        ("int16", 30, -1000),
        ("int8", 1, -128),
        ("uint32", 1e6, 0),
        ("int32", 9, 5000),
        ("float32", 1e-3, 0),
        ("float64", 0.02, -2.5),
    ],
)
def test_any_type_comes_back_as_the_picture(dtype, gain, offset, tmp_path):
    path = save(tmp_path / "a.tif", (PICTURE.astype(float) * gain + offset).astype(dtype))
    assert np.abs(as_read(path).astype(int) - PICTURE).max() <= 5


def test_one_stretch_serves_the_whole_scene(tmp_path):
    pixels = np.tile(PICTURE, (1, 8, 20)).astype(np.uint16)
    pixels[:, :, 1600:] *= 8
    pixels[:, 50:60, 50:60] = pixels[:, 50:60, 3000:3010] = 900
    read = as_read(save(tmp_path / "a.tif", pixels, tiled=True))
    assert (read[:, 50:60, 50:60] == read[:, 50:60, 3000:3010]).all()


def test_glints_do_not_darken_the_scene():
    sample = np.append(np.linspace(100, 1100, 9990), [60_000] * 10)
    assert Stretch.fitted(sample[None]).high[0] < 1300


def test_dark_linear_data_is_brightened():
    sample = np.random.default_rng(0).lognormal(6, 0.6, (1, 10_000)).astype(np.float32)
    assert 70 < Stretch.fitted(sample).apply(sample, 0).mean() < 100


def test_bands_overrides(tmp_path):
    path = FORMS["untagged_bgrn"](tmp_path, PICTURE, 1.0)
    assert np.abs(as_read(path, bands=(3, 2, 1)).astype(int) - PICTURE).max() <= 5
    assert np.abs(as_read(path, bands=(2,)).astype(int) - PICTURE[1]).max() <= 5


def test_bands_by_wavelength(tmp_path):
    path = save(tmp_path / "a.tif", PICTURE[[1, 1, 2, 1, 1, 0]])
    with rasterio.open(path, "r+") as dataset:
        for band, wavelength in enumerate([842, 443, 490, 565, 610, 665], 1):
            dataset.update_tags(band, wavelength=wavelength)
    assert (as_read(path) == PICTURE).all()


def test_a_band_that_is_not_there(tmp_path, detector):
    with pytest.raises(SceneError, match=r"no band 5.*1 to 3"):
        geodetect.scan(save(tmp_path / "a.tif", draw(50, 50)), model=detector, bands="5,3,2")


def test_grey_with_0_as_white(tmp_path):
    assert (as_read(save(tmp_path / "a.tif", 255 - PICTURE[:1], photometric="miniswhite")) == PICTURE[0]).all()


def test_radar_is_refused(tmp_path, detector):
    with pytest.raises(SceneError, match="complex"):
        geodetect.scan(save(tmp_path / "a.tif", PICTURE.astype(np.complex64)), model=detector)


def test_masked_cloud_has_no_say_in_the_stretch(tmp_path, detector):
    pixels = draw(400, 200, [(20, 20, 60, 60)]).astype(np.uint16) * 5
    pixels[:, :, 200:] = 20_000
    mask = save_areas(tmp_path / "cloud.gpkg", [on_map(200, 0, 400, 200)])
    assert_boxes(geodetect.scan(save(tmp_path / "a.tif", pixels), model=detector, mask=mask), (20, 20, 60, 60))


def test_a_band_that_flags_cloud_is_not_transparency(tmp_path):
    flags = (PICTURE[:1] > 240).astype(np.uint8)
    assert (as_read(save(tmp_path / "a.tif", np.vstack([PICTURE, flags]), photometric="minisblack")) == PICTURE).all()
