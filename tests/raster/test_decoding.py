"""What is decoded, and how often."""

from collections import Counter

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from rasterio.enums import Resampling
from rasterio.windows import Window

import geodetect
from geodetect.errors import SceneError
from geodetect.raster import chunk_cache
from geodetect.raster.grid import Grid
from geodetect.raster.levels import Level
from geodetect.raster.reader import Reader
from geodetect.raster.scene import Scene
from geodetect.raster.source import Source
from tests.inputs.files import save_areas
from tests.scanning.forms import FORMS, TILED, copied
from tests.scanning.running import run_scan
from tests.scanning.shapes import UTM, assert_boxes, draw, north_up, on_map, save


@pytest.fixture
def reads(monkeypatch):
    """Every (level, span) that is asked of GDAL, but for the glance at one corner that spares a stretch's sample."""
    monkeypatch.setattr(Scene, "_starts_bright", lambda *_: True)
    seen, read = [], Level.read
    monkeypatch.setattr(
        Level, "read", lambda level, bands, span: seen.append((level, span)) or read(level, bands, span)
    )
    return seen


def blocks_read(reads):
    return Counter(
        (column, row)
        for level, (left, top, right, bottom) in reads
        for column in range(left // level.block[0], -(-right // level.block[0]))
        for row in range(top // level.block[1], -(-bottom // level.block[1]))
    )


@pytest.mark.parametrize("form", ["clean", "vrt", "south_up", "jpeg_with_world_file"])
def test_each_block_is_decoded_once_second_looks_included(form, reads, tmp_path, detector):
    boxes = [(700, 700, 1000, 1000), (1500, 1500, 1750, 1800), (2000, 700, 2300, 950)]
    result = run_scan(FORMS[form](tmp_path, draw(2600, 2100, boxes), 1.0), model=detector)
    assert_boxes(result.layers["detections"], boxes)
    assert result.second_looks >= 2
    assert set(blocks_read(reads).values()) == {1}
    if form != "clean":  # strips are read in order, which is the only cheap way through a JPEG or PNG
        assert [span for _, span in reads] == sorted(span for _, span in reads)


def test_the_temporary_store_reuses_its_space(reads, tmp_path, detector, monkeypatch):
    monkeypatch.setattr(chunk_cache, "_KEPT_ROWS_PX", 1)
    boxes = [(100, top, 200, top + 300) for top in range(100, 9500, 700)]
    assert_boxes(geodetect.scan(save(tmp_path / "a.tif", draw(600, 10_000, boxes), **TILED), model=detector), boxes)
    assert max(blocks_read(reads).values()) > 1


def test_windows_outside_the_aoi_are_never_decoded(reads, tmp_path, detector):
    path = save(tmp_path / "a.tif", draw(4000, 2000, [(3400, 100, 3450, 150)]), **TILED)
    found = geodetect.scan(path, model=detector, aoi=save_areas(tmp_path / "aoi.gpkg", [on_map(3300, 50, 3600, 300)]))
    assert (len(found), detector.calls) == (1, 1)
    assert all(left >= 3072 and bottom <= 1024 for _, (left, _, _, bottom) in reads)


@pytest.mark.parametrize(("resampling", "factor"), [(Resampling.average, 16), (Resampling.nearest, 8)])
def test_a_drone_mosaic_is_read_from_its_overviews(resampling, factor, reads, tmp_path, detector):
    path = save(tmp_path / "a.tif", draw(2400, 1600, [(400, 400, 1200, 1000)]), gsd=0.05, **TILED)
    with rasterio.open(path, "r+") as dataset:
        dataset.build_overviews([2, 4, 8, 16, 32], resampling)
    assert_boxes(geodetect.scan(path, model=detector), (20, 20, 60, 50), tolerance=1)
    assert {level.scene_px_per_px for level, _ in reads} == {(factor, factor)}


@pytest.mark.parametrize("layout", [TILED, {}], ids=["tiled", "striped"])
@pytest.mark.parametrize("options", [{}, {"compress": "jpeg", "photometric": "ycbcr"}], ids=["plain", "jpeg"])
@pytest.mark.parametrize("shrink", [2, 3, 4])
def test_shrinking_averages(layout, options, shrink, tmp_path):
    """JPEG tiles are decoded straight to a smaller size, which must be no less smooth and must not drift."""
    noise = np.random.default_rng(0).integers(20, 235, (1, 701, 2503), np.uint8).repeat(3, axis=0)
    path = save(tmp_path / "a.tif", noise, 1 / shrink, **layout, **options)
    with rasterio.open(path) as dataset:
        expected = cv2.resize(
            dataset.read(2)[:696, :2496], None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA
        )
    with Scene(Source.of(path)) as scene, Reader(Grid(scene, 1.0), None) as reader:
        green = reader.read((0, 0, *expected.shape[::-1])).rgb[..., 1]
    if shrink == 3 and options:  # by two, then by one and a half
        assert np.corrcoef(green.ravel(), expected.ravel())[0, 1] > 0.7
    else:
        assert (
            min(
                np.corrcoef(a.ravel(), b.ravel())[0, 1]
                for a, b in zip(np.array_split(green, 8, 1), np.array_split(expected, 8, 1), strict=True)
            )
            > 0.85
        )
    assert green.std() < expected.std() * 1.15


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_empty_blocks_cost_nothing(dtype, reads, tmp_path, detector):
    profile = {"count": 3, "dtype": dtype, "crs": UTM, "transform": north_up(), "sparse_ok": True, "tiled": True}
    with rasterio.open(
        tmp_path / "a.tif", "w", width=100_000, height=100_000, blockxsize=512, blockysize=512, **profile
    ) as file:
        file.write(draw(512, 512, [(100, 100, 150, 150)]).astype(dtype), window=Window(51_200, 76_800, 512, 512))
    result = run_scan(tmp_path / "a.tif", model=detector)
    assert_boxes(result.layers["detections"], (51_300, 76_900, 51_350, 76_950))
    assert result.layers["coverage"].geometry.item().equals(on_map(51_200, 76_800, 51_712, 77_312))
    assert result.windows <= 4
    assert len(reads) < 80


def empty_vrt(path, side, member=""):
    path.write_text(
        f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}"><SRS>EPSG:3857</SRS>'
        f'<GeoTransform>0,1,0,0,0,-1</GeoTransform><VRTRasterBand dataType="UInt16" band="1">{member}</VRTRasterBand>'
        "</VRTDataset>"
    )
    return path


def test_too_many_windows_are_refused_before_any_is_read(reads, tmp_path, detector):
    with pytest.raises(SceneError, match=r"limit is 2,000,000 a scene.*--aoi"):
        geodetect.scan(empty_vrt(tmp_path / "a.vrt", 1_200_000), model=detector)
    assert not reads


def test_too_many_windows_are_refused_before_transparency_is_sampled(reads, tmp_path, detector):
    profile = {"count": 4, "dtype": "uint8", "crs": UTM, "transform": north_up(), "sparse_ok": True, "compress": "lzw"}
    tiles = {"tiled": True, "blockxsize": 8192, "blockysize": 8192, "bigtiff": "yes"}
    rasterio.open(tmp_path / "a.tif", "w", width=1_300_000, height=1_300_000, **tiles, **profile).close()
    with pytest.raises(SceneError, match="limit is 2,000,000"):
        geodetect.scan(tmp_path / "a.tif", model=detector)
    assert not reads


def test_an_aoi_is_the_way_out_of_too_many_windows(tmp_path, detector):
    aoi = save_areas(tmp_path / "aoi.gpkg", [on_map(0, 6_651_000, 100, 6_651_100)], crs=3857)
    assert run_scan(empty_vrt(tmp_path / "a.vrt", 1_200_000), model=detector, aoi=aoi).windows <= 4


def test_a_huge_block_is_refused(tmp_path, detector):
    profile = {
        "count": 3,
        "dtype": "uint8",
        "crs": UTM,
        "transform": north_up(),
        "sparse_ok": True,
        "compress": "deflate",
    }
    rasterio.open(
        tmp_path / "a.tif", "w", width=32768, height=32768, tiled=True, blockxsize=32768, blockysize=32768, **profile
    ).close()
    with pytest.raises(SceneError, match=r"3\.0 GiB.*limit is 2 GiB.*gdal_translate"):
        geodetect.scan(tmp_path / "a.tif", model=detector)


@pytest.mark.parametrize(
    "form", ["clean", "eleven_bits", "one_strip", "jpeg_tiles", "jpeg_with_world_file", "png_with_aux_xml", "jpeg_2000"]
)
@pytest.mark.parametrize("kept", [0.001, 0.6, 0.97])
def test_a_truncated_file_is_never_passed_off_as_whole(form, kept, tmp_path, detector):
    noise = np.random.default_rng(0).integers(20, 180, (3, 2200, 130), np.uint8)
    path = FORMS[form](tmp_path, noise, 1.0)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(SceneError, match=path.name):
        geodetect.scan(path, model=detector, output=tmp_path / "out.gpkg")
    assert not list(tmp_path.glob("*out.gpkg*"))


@pytest.mark.parametrize("codec", [{"compress": "deflate"}, {"compress": "jpeg", "photometric": "ycbcr"}])
@pytest.mark.parametrize("gsd", [1.0, 0.5])
def test_a_corrupt_block_is_an_error(codec, gsd, tmp_path, detector):
    path = save(tmp_path / "a.tif", draw(1000, 600), gsd, **codec, **TILED)
    with rasterio.open(path) as dataset:
        offset, size = (int(dataset.get_tag_item(f"BLOCK_{item}_1_1", "TIFF", 1)) for item in ("OFFSET", "SIZE"))
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(size))
    with pytest.raises(SceneError, match="truncated or corrupt"):
        geodetect.scan(path, model=detector)


@pytest.mark.parametrize("layout", [TILED, {}, TILED | {"jpegtablesmode": 0}], ids=["tiled", "striped", "own tables"])
def test_reduced_jpeg_keeps_colours_masks_and_the_last_pixels(layout, tmp_path, detector):
    mask = np.ones((523, 1101), bool)
    mask[:, :200] = False
    pixels = draw(1101, 523, [(40, 40, 120, 120), (1000, 440, 1101, 523)], weak=[(400, 240, 480, 320)])
    path = save(tmp_path / "a.tif", pixels, 0.5, mask=mask, compress="jpeg", photometric="ycbcr", **layout)
    layers = run_scan(path, model=detector).layers
    assert_boxes(layers["detections"], (500, 220, 550.5, 261.5))
    assert_boxes(layers["candidates"], (200, 120, 240, 160))
    assert layers["coverage"].area.item() == pytest.approx(450.5 * 261.5)
    path = copied(path, tmp_path / "cut.tif", driver="GTiff", compress="jpeg", photometric="ycbcr", **layout)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(SceneError, match=r"cut\.tif"):
        geodetect.scan(path, model=detector)


def test_a_vrt_whose_member_is_missing_is_an_error(tmp_path, detector):
    path = FORMS["vrt"](tmp_path, draw(100, 100), 1.0)
    (tmp_path / "strips.tif").unlink()
    with pytest.raises(SceneError, match=r"strips\.tif"):
        geodetect.scan(path, model=detector)


def test_the_stretch_comes_from_the_aoi_where_the_rest_is_empty(tmp_path, detector):
    save(tmp_path / "member.tif", draw(300, 300, [(100, 100, 150, 150)]).astype(np.uint16)[:1] * 8)
    member = (
        '<SimpleSource><SourceFilename relativeToVRT="1">member.tif</SourceFilename><SourceBand>1</SourceBand>'
        '<SrcRect xOff="0" yOff="0" xSize="300" ySize="300"/><DstRect xOff="9000" yOff="7000" xSize="300" ySize="300"/>'
        "</SimpleSource>"
    )
    aoi = save_areas(tmp_path / "aoi.gpkg", [shapely.box(9000, -7300, 9300, -7000)], crs=3857)
    found = geodetect.scan(empty_vrt(tmp_path / "a.vrt", 60_000, member), model=detector, aoi=aoi)
    assert_boxes(found, (9100, 7100, 9150, 7150), crs=3857, west=0, north=0)
