"""A damaged file fails, or gives the whole file's result. It never gives part of it."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio.enums import Resampling

import geodetect
from geodetect.errors import SceneError
from tests.scanning.running import run_scan
from tests.scanning.shapes import NORTH, UTM, WEST, ShapeDetector, assert_boxes, draw, save
from tests.sources.test_deliveries import maxar

COMMAND = Path(sys.executable).with_name("geodetect")
SIDE = 400
BOXES = [(x, y, x + 30, y + 20) for x in range(20, SIDE - 40, 90) for y in range(15, SIDE - 30, 60)]
TILED = {"tiled": True, "blockxsize": 128, "blockysize": 128}
FORMATS = {
    "raw.tif": {"driver": "GTiff"},
    "deflate.tif": {"driver": "GTiff", "compress": "deflate", **TILED},
    "lzw.tif": {"driver": "GTiff", "compress": "lzw"},
    "zstd.tif": {"driver": "GTiff", "compress": "zstd", **TILED},
    "ycbcr.tif": {"driver": "GTiff", "compress": "jpeg", "photometric": "ycbcr", **TILED},
    "webp.tif": {"driver": "GTiff", "compress": "webp", **TILED},
    "cog.tif": {"driver": "COG", "compress": "deflate", "blocksize": 128},
    "scene.jp2": {"driver": "JP2OpenJPEG", "blockxsize": 128, "blockysize": 128, "quality": 100},
    "scene.jpg": {"driver": "JPEG", "quality": 90},
    "scene.png": {"driver": "PNG"},
    "scene.ntf": {"driver": "NITF", "icords": "N"},
    "scene.bin": {"driver": "ENVI"},
}
# Zeros are valid data in these, and they have no checksum. docs/inputs.md names them.
BLIND_TO_ZEROS = {"raw.tif", "scene.ntf", "scene.bin", "scene.jp2", "webp.tif", "zstd.tif"}


def mosaic_of(*members):
    """Side by side, SIDE pixels each."""
    bands = ""
    for band, colour in enumerate(["Red", "Green", "Blue"], 1):
        bands += f'<VRTRasterBand dataType="Byte" band="{band}"><ColorInterp>{colour}</ColorInterp>'
        for number, member in enumerate(members):
            size = f'yOff="0" xSize="{SIDE}" ySize="{SIDE}"'
            bands += (
                f'<SimpleSource><SourceFilename relativeToVRT="1">{member.name}</SourceFilename>'
                f'<SourceBand>{band}</SourceBand><SrcRect xOff="0" {size}/><DstRect xOff="{number * SIDE}" {size}/>'
                "</SimpleSource>"
            )
        bands += "</VRTRasterBand>"
    path = members[0].with_name("mosaic.vrt")
    path.write_text(
        f'<VRTDataset rasterXSize="{SIDE * len(members)}" rasterYSize="{SIDE}"><SRS>{UTM}</SRS>'
        f"<GeoTransform>{WEST},1,0,{NORTH},0,-1</GeoTransform>{bands}</VRTDataset>"
    )
    return path


def converted(folder, name):
    grain = np.random.default_rng(0).integers(0, 12, (1, SIDE, SIDE), np.uint8)
    source = save(folder / "whole.tif", draw(SIDE, SIDE, BOXES) + grain)
    rasterio.shutil.copy(source, folder / name, **FORMATS[name])
    return source, folder / name


def seen(scene):
    layers = run_scan(scene, model=ShapeDetector(), clouds="off").layers
    return sorted(layers["detections"].bounds.round(1).to_numpy().tolist()), round(layers["coverage"].area.sum())


def cut_short(content, place):
    return content[:place]


def zeroed(content, place):
    length = min(len(content) // 20, len(content) - place)
    return content[:place] + bytes(length) + content[place + length :]


CASES = [(name, cut_short) for name in FORMATS] + [(name, zeroed) for name in FORMATS if name not in BLIND_TO_ZEROS]


@pytest.mark.parametrize("in_mosaic", [False, True], ids=["alone", "in a VRT"])
@pytest.mark.parametrize(("name", "damage"), CASES)
def test_damage_fails_or_changes_nothing(tmp_path, name, damage, in_mosaic):
    neighbour, path = converted(tmp_path, name)
    scene, content = mosaic_of(neighbour, path) if in_mosaic else path, path.read_bytes()
    whole, failures = seen(scene), 0
    assert len(whole[0]) == len(BOXES) * (1 + in_mosaic)
    for place in np.random.default_rng(0).integers(0, len(content), 20).tolist():
        path.write_bytes(damage(content, place))
        try:
            assert seen(scene) == whole, f"damaged at byte {place} of {len(content)}"
        except SceneError as error:
            assert "\n" not in str(error)
            failures += 1
    assert failures >= 10


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: os.truncate(path, 50_000)])
def test_a_mosaics_bad_member_is_named(tmp_path, detector, harm, monkeypatch):
    monkeypatch.setenv("VRT_NUM_THREADS", "ALL_CPUS")
    west, east = (save(tmp_path / name, draw(SIDE, SIDE, BOXES)) for name in ("west.tif", "east.tif"))
    mosaic = mosaic_of(west, east)
    harm(east)
    with pytest.raises(SceneError, match=r"east\.tif"):
        geodetect.scan(mosaic, model=detector, output=tmp_path / "out.gpkg")
    assert not (tmp_path / "out.gpkg").exists()


def test_a_deliverys_short_tile_is_named(tmp_path, detector):
    (tile,) = maxar(tmp_path, "S", "PSH").parent.glob("*R1C2*")
    os.truncate(tile, tile.stat().st_size // 2)
    with pytest.raises(SceneError, match="R1C2"):
        geodetect.scan(tmp_path, model=detector)


def test_a_decoder_says_nothing_among_the_json(tmp_path):
    neighbour, path = converted(tmp_path, "scene.jp2")
    os.truncate(path, path.stat().st_size // 2)
    arguments = ["scan", mosaic_of(neighbour, path), "--target", "aircraft", "-o", tmp_path / "out.gpkg"]
    run = subprocess.run([COMMAND, *arguments, "--progress", "json"], capture_output=True, text=True)
    assert run.returncode == 1
    assert [json.loads(line)["event"] for line in run.stderr.splitlines()][-1] == "error"


def four_times_as_fine(pixels):
    return pixels.repeat(4, axis=1).repeat(4, axis=2)


@pytest.mark.parametrize("is_external", [False, True])
def test_overviews_of_an_earlier_picture_are_not_used(tmp_path, detector, is_external):
    path = save(tmp_path / "scene.tif", four_times_as_fine(draw(SIDE, SIDE, BOXES[:12])), gsd=0.25, tiled=True)
    with rasterio.Env(TIFF_USE_OVR=is_external), rasterio.open(path, "r+") as dataset:
        dataset.build_overviews([2, 4], Resampling.average)
    with rasterio.open(path, "r+") as dataset:
        dataset.write(four_times_as_fine(draw(SIDE, SIDE, BOXES[12:])))
    assert path.with_suffix(".tif.ovr").exists() == is_external
    assert_boxes(geodetect.scan(path, model=detector), BOXES[12:])


def test_a_tiff_of_two_images_is_refused(tmp_path, detector):
    path = save(tmp_path / "two.tif", draw(SIDE, SIDE, BOXES))
    rasterio.shutil.copy(shutil.copy(path, tmp_path / "second.tif"), path, driver="GTiff", APPEND_SUBDATASET="YES")
    with pytest.raises(SceneError, match="holds 2 images"):
        geodetect.scan(path, model=detector)


def kmz(path, rotations):
    overlays = "".join(
        "<GroundOverlay><Icon><href>0.png</href></Icon><LatLonBox><north>0.0036</north><south>0</south>"
        f"<east>0.0036</east><west>0</west><rotation>{degrees}</rotation></LatLonBox></GroundOverlay>"
        for degrees in rotations
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("0.png", cv2.imencode(".png", draw(SIDE, SIDE, BOXES).transpose(1, 2, 0))[1].tobytes())
        archive.writestr(
            "doc.kml", f'<?xml version="1.0"?><kml xmlns="http://www.opengis.net/kml/2.2">{overlays}</kml>'
        )
    return path


def test_a_kmz_is_scanned_only_if_all_of_it_can_be_placed(tmp_path, detector):
    assert len(geodetect.scan(kmz(tmp_path / "plain.kmz", ["0.0"]), model=detector)) == len(BOXES)
    with pytest.raises(SceneError, match="rotation"):
        geodetect.scan(kmz(tmp_path / "turned.kmz", ["-0.5"]), model=detector)
    with pytest.raises(SceneError, match="2 image overlays"):
        geodetect.scan(kmz(tmp_path / "two.kmz", [0, 0]), model=detector)
