"""Vendors' folders and zips: one product an acquisition, and their cloud."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import geodetect
from geodetect.errors import SceneError
from geodetect.sources.delivery import read_delivery
from tests.inventories.scenes import scene
from tests.scanning.shapes import NORTH, WEST, assert_boxes, draw, north_up, save

BOX = (180, 50, 220, 90)  # on the seam of the two tiles
TILES = {"R1C1": (0, 0, 200, 200), "R1C2": (200, 0, 400, 200)}
PLANET = "20230601_101500_12_24a1_3B"


def thumbnail(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    save(path, draw(40, 40), driver="JPEG", crs=None, transform=None)


def maxar(root, letter, kind, second="21"):
    folder, name = root / f"054168728010_01_P001_{kind}", f"14SEP101307{second}-{letter}2AS{{}}-054168728010_01_P001"
    listing = f'bandId = "Multi";\nnumTiles = {len(TILES)};\n'
    for number, (tile, extent) in enumerate(TILES.items(), 1):
        file = scene(folder / f"{name.format('_' + tile)}.TIF", [BOX], extent)
        listing += f'BEGIN_GROUP = TILE_{number}\nfilename = "{file.name}";\nULColOffset = {extent[0]};\n'
        listing += f"ULRowOffset = 0;\nLRColOffset = {extent[2] - 1};\nLRRowOffset = 199;\nEND_GROUP = TILE_{number}\n"
    index = folder / f"{name.format('')}.TIL"
    index.write_text(listing + "END;\n")
    index.with_suffix(".IMD").write_text(
        "numRows = 200;\nnumColumns = 400;\nbitsPerPixel = 8;\nBEGIN_GROUP = MAP_PROJECTED_PRODUCT\n"
        f"ULX = {WEST + 0.5};\nULY = {NORTH - 0.5};\nEND_GROUP = MAP_PROJECTED_PRODUCT\nEND;\n"
    )
    thumbnail(folder / f"{name.format('')}-BROWSE.JPG")
    return index


def airbus(root, mode, number):
    folder, name = root / f"IMG_PHR1A_{mode}_00{number}", f"PHR1A_{mode}_202204132246314_ORT_6304928201-{number}"
    files = ""
    for tile, extent in TILES.items():
        file = scene(folder / f"IMG_{name}_{tile}.TIF", [BOX], extent)
        files += f'<Data_File tile_R="1" tile_C="{tile[-1]}"><DATA_FILE_PATH href="{file.name}"/></Data_File>'
    (folder / f"DIM_{name}.XML").write_text(
        '<?xml version="1.0"?><Dimap_Document><Metadata_Identification><METADATA_FORMAT version="2.0">DIMAP'
        "</METADATA_FORMAT></Metadata_Identification><Raster_Data><Data_Access>"
        f"<Data_Files>{files}</Data_Files></Data_Access><Raster_Dimensions><NROWS>200</NROWS><NCOLS>400</NCOLS>"
        '<NBANDS>3</NBANDS><Tile_Set><Regular_Tiling><NTILES_SIZE nrows="200" ncols="200"/><OVERLAP_ROW>0</OVERLAP_ROW>'
        "<OVERLAP_COL>0</OVERLAP_COL></Regular_Tiling></Tile_Set></Raster_Dimensions></Raster_Data></Dimap_Document>"
    )
    thumbnail(folder / f"PREVIEW_{name}.JPG")
    thumbnail(folder / f"ICON_{name}.JPG")
    return folder / f"DIM_{name}.XML"


def udm2(path, cloud_px, **profile):
    classes = np.zeros((8, 100, 100), np.uint8)
    classes[5, cloud_px[1] : cloud_px[3], cloud_px[0] : cloud_px[2]] = 1
    classes[0] = 1 - classes[5]
    path.parent.mkdir(parents=True, exist_ok=True)
    return save(path, classes, transform=north_up(4), **profile)


def assert_scans_only(source, product, detector):
    result = geodetect.inventory(source, model=detector)
    assert [record.scene for record in result.scenes.records] == [str(product)]
    assert not result.failures
    assert_boxes(result.detections, [BOX])


def test_pansharpened_before_pan_before_ms(tmp_path, detector):
    assert_scans_only(tmp_path, maxar(tmp_path, "M", "MUL"), detector)
    assert_scans_only(tmp_path, maxar(tmp_path, "P", "PAN", second="22"), detector)
    assert_scans_only(tmp_path, best := maxar(tmp_path, "S", "PSH"), detector)
    assert_scans_only(tmp_path / "**/*", best, detector)
    assert_scans_only([file for file in tmp_path.rglob("*") if file.is_file()], best, detector)
    assert_scans_only(list(tmp_path.iterdir()), best, detector)
    assert_boxes(geodetect.scan(tmp_path, model=detector), [BOX])
    choices = read_delivery(tmp_path).describe()
    assert choices["scanned"] == {str(best): "pansharpened"}
    assert sorted(reason.split()[1] for reason in choices["skipped"].values()) == [
        *["pansharpened"] * 2,
        *["thumbnail"] * 3,
        *["tile"] * 6,
    ]


@pytest.mark.parametrize("product", [lambda root: airbus(root, "P", 1), lambda root: maxar(root, "P", "PAN")])
def test_a_zip_is_read_in_place(tmp_path, detector, product):
    index = product(tmp_path / "order").relative_to(tmp_path / "order")
    archive = shutil.make_archive(str(tmp_path / "in/order"), "zip", tmp_path / "order")
    for source in (archive, tmp_path / "in"):
        assert_scans_only(source, f"/vsizip/{archive}/{index.as_posix()}", detector)


@pytest.mark.parametrize("vendor", [lambda root: airbus(root, "P", 1), lambda root: maxar(root, "P", "PAN")])
def test_a_changed_tile_is_scanned_again(tmp_path, detector, vendor):
    tile = next(vendor(tmp_path / "in").parent.glob("*R1C2*"))
    geodetect.inventory(tmp_path / "in", model=detector, output=tmp_path / "out.gpkg")
    scene(tile, [BOX, (300, 100, 340, 140)], TILES["R1C2"])
    assert len(geodetect.inventory(tmp_path / "in", model=detector, output=tmp_path / "out.gpkg").detections) == 2


def test_dimap_pan_beside_ms(tmp_path, detector):
    airbus(tmp_path, "MS", 2)
    assert_scans_only(tmp_path, airbus(tmp_path, "P", 1), detector)


def test_tiles_are_joined_even_without_their_list(tmp_path, detector):
    maxar(tmp_path, "M", "MUL")
    maxar(tmp_path, "P", "PAN").with_suffix(".IMD").unlink()
    result = geodetect.inventory(tmp_path, model=detector)
    assert ["-P2AS_R1C" in record.scene for record in result.scenes.records] == [True, True]
    assert_boxes(result.detections, [BOX], tolerance=0.1)


def test_names_alone_drop_no_imagery(tmp_path):
    kept = [
        scene(tmp_path / "st_cloud.tif"),
        scene(tmp_path / "site_pan.tif"),
        scene(tmp_path / "site_ms.tif", extent=(900, 0, 1000, 100)),  # other ground
        scene(tmp_path / "2023/port_ms.tif"),
        scene(tmp_path / "2024/port_pan.tif"),
    ]
    save(tmp_path / "site_cloud_mask.tif", draw(40, 40)[:1])
    (tmp_path / "._site_pan.tif").write_bytes(b"resource fork")
    assert {Path(product.path) for product in read_delivery(tmp_path).products} == set(kept)


@pytest.mark.parametrize("mask_folder", ["order/image", "order/masks"])
@pytest.mark.parametrize("zipped", [False, True])
def test_a_udm2_takes_its_cloud_out_of_coverage(tmp_path, detector, mask_folder, zipped):
    scene(tmp_path / f"order/image/{PLANET}_AnalyticMS_SR_clip.tif", [BOX, (20, 20, 60, 60)])
    udm2(tmp_path / f"{mask_folder}/{PLANET}_udm2_clip.tif", (0, 0, 25, 100))
    udm2(tmp_path / f"{mask_folder}/{PLANET.replace('_12_', '_14_')}_udm2_clip.tif", (0, 0, 100, 100))
    source = shutil.make_archive(str(tmp_path / "order"), "zip", tmp_path / "order") if zipped else tmp_path / "order"
    result = geodetect.inventory(source, model=detector)
    assert_boxes(result.detections, [BOX])
    assert_boxes(result.layers["coverage"], [(100, 0, 400, 400)])


def test_what_a_udm2_hides_is_not_gone_and_a_late_udm2_is_noticed(tmp_path, detector):
    before, after = tmp_path / "before.gpkg", tmp_path / "after.gpkg"
    geodetect.scan(scene(tmp_path / "2022-06-01.tif", [BOX]), model=detector, output=before)
    geodetect.inventory(scene(tmp_path / f"in/{PLANET}_Visual.tif").parent, model=detector, output=after)
    assert geodetect.changes(before, after)["change"].tolist() == ["gone"]
    udm2(tmp_path / f"in/{PLANET}_udm2.tif", (40, 0, 60, 30))
    geodetect.inventory(tmp_path / "in", model=detector, output=after)
    assert geodetect.changes(before, after)["change"].tolist() == ["not covered"]


def test_a_broken_zip_is_a_failure_and_scan_takes_one_scene(tmp_path, detector):
    scene(tmp_path / "a.tif", [BOX])
    scene(tmp_path / "b.tif")
    with pytest.raises(SceneError, match="2 scenes"):
        geodetect.scan(tmp_path, model=detector)
    (tmp_path / "order.zip").write_bytes(b"PK half a download")
    with pytest.warns(UserWarning, match="failed"):
        result = geodetect.inventory(tmp_path, model=detector)
    assert "cannot be read as a zip" in result.failures[str(tmp_path / "order.zip")]
    assert len(result.detections) == 1
