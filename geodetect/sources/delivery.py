"""Chooses what to scan in a folder or a zip: one product an acquisition, and no masks or thumbnails."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import rasterio
import shapely
from rasterio.crs import CRS
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.warp import transform_bounds

from geodetect.errors import SceneError
from geodetect.raster.dates import date_in
from geodetect.sources.delivery_files import files_in
from geodetect.sources.delivery_names import KINDS, is_udm2, joins_tiles, naming_of, word_among

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp"}
RASTER_SUFFIXES = PICTURE_SUFFIXES | {
    *(".tif", ".tiff", ".gtiff", ".cog", ".jp2", ".j2k", ".vrt", ".img", ".ntf", ".nitf"),
    *(".ecw", ".sid", ".pix", ".bil", ".bsq", ".bip", ".mbtiles"),
}
_THUMBNAIL = word_among("browse|preview|thumb|thumbnail|quicklook")
_SMALL_PICTURE = word_among("icon|layout|logo|ql")
_MASK = word_among("masks?|msk|clouds?|cld|cloudmask|qa")
_OLD_UDM = word_among("udm")
SAME_GROUND = 0.9


@dataclass(frozen=True)
class Product:
    path: str  # as GDAL opens it
    kind: str


@dataclass
class Delivery:
    products: list[Product] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # rasters that are not scanned, and why
    unlisted: dict[str, str] = field(default_factory=dict)  # folders and zips that could not be read, and why

    def describe(self) -> dict[str, Any]:
        return {
            "scanned": {product.path: product.kind for product in self.products},
            "skipped": self.skipped,
            "unreadable": self.unlisted,
        }


@dataclass(frozen=True)
class _Header:
    files: list[str]
    is_one_byte_band: bool
    is_placed: bool
    crs: CRS | None
    bounds: tuple[float, float, float, float]
    pixel: float  # its width, in the units of the CRS


def is_delivery(path: str | Path) -> bool:
    return Path(path).is_dir() or (Path(path).suffix.lower() == ".zip" and Path(path).is_file())


def is_raster(path: str) -> bool:
    return PurePath(path).suffix.lower() in RASTER_SUFFIXES or joins_tiles(path)


def read_delivery(*places: str | Path) -> Delivery:
    """Folders, zips and files that are named together are one delivery: its products may lie in several of them."""
    files: list[str] = []
    unlisted: dict[str, str] = {}
    for place in places:
        files += files_in(Path(os.path.abspath(place)), unlisted)  # noqa: PTH100 (as `Source` names it, links and all)
    delivery = _choose_products(dict.fromkeys(files))
    delivery.unlisted = unlisted
    return delivery


def only_product(folder_or_zip: str | Path) -> str:
    delivery = read_delivery(folder_or_zip)
    if delivery.unlisted:
        raise SceneError(next(iter(delivery.unlisted.values())))
    if not delivery.products:
        raise SceneError(f"{folder_or_zip} is a folder or zip with no imagery in it. Give a raster or a delivery.")
    if len(delivery.products) > 1:
        raise SceneError(
            f"{folder_or_zip} is a folder or zip of {len(delivery.products)} scenes. "
            "Name one of them, or use `geodetect inventory` for all."
        )
    return delivery.products[0].path


def _choose_products(files: Iterable[str]) -> Delivery:
    delivery = Delivery()
    rasters = [file for file in files if is_raster(file)]
    delivery.skipped = {file: reason for file in rasters if (reason := _not_imagery(file))}
    delivery.skipped |= _mosaics_and_members(
        [file for file in rasters if file not in delivery.skipped], delivery.skipped
    )
    delivery.skipped |= _joined_tiles([file for file in rasters if file not in delivery.skipped])
    acquisitions = defaultdict(list)
    for file in rasters:
        if file not in delivery.skipped:
            acquisitions[naming_of(file).acquisition].append(file)
    for members in acquisitions.values():
        chosen: list[str] = []
        for file in sorted(members, key=lambda file: (KINDS.index(naming_of(file).kind), file)):
            better = [other for other in chosen if not _are_tiles_of_one_product(file, other)]
            if better and _shows_ground_of(better, file):
                kind, name = naming_of(better[0]).kind, PurePath(better[0]).name
                delivery.skipped[file] = f"the {kind} product {name} shows the same acquisition"
            else:
                chosen.append(file)
        delivery.products += [Product(file, naming_of(file).kind) for file in chosen]
    return delivery


def _not_imagery(path: str) -> str | None:
    file = PurePath(path.lower())
    is_picture = file.suffix in PICTURE_SUFFIXES
    if is_udm2(path):
        return "a cloud mask"
    if _THUMBNAIL.search(file.stem) or (is_picture and _SMALL_PICTURE.search(file.stem)):
        return "a thumbnail"
    if _OLD_UDM.search(file.stem):
        return "a mask"
    # The name alone would also skip a picture of St Cloud.
    may_be_mask = bool(_MASK.search(file.stem)) or file.parent.name == "masks"
    header = _header(path) if may_be_mask or is_picture else None
    if header and may_be_mask and header.is_one_byte_band:
        return "a mask"
    if header and is_picture and not header.is_placed:
        return "a picture with no georeferencing"
    return None


def _joined_tiles(rasters: list[str]) -> dict[str, str]:
    """The tiles under each tile list. Where GDAL cannot open the list, it is skipped and its tiles are not."""
    by_product = defaultdict(list)
    for file in rasters:
        by_product[naming_of(file).product].append(file)
    known = {PurePath(file): file for file in rasters}
    skipped: dict[str, str] = {}
    for index in filter(joins_tiles, rasters):
        tiles = [file for file in by_product[naming_of(index).product] if file != index]
        if header := _header(index):
            tiles += [known[file] for file in map(PurePath, header.files) if file in known and known[file] != index]
            skipped |= dict.fromkeys(tiles, f"a tile of {PurePath(index).name}")
        elif tiles:
            skipped[index] = "it cannot be opened, so its tiles are scanned one by one"
    return skipped


def _mosaics_and_members(rasters: list[str], skipped: dict[str, str]) -> dict[str, str]:
    """A VRT that only lays tiles side by side stands for them. One of several dates would hide all but the top one."""
    known, reasons = {os.path.normpath(file): file for file in (*rasters, *skipped)}, {}
    for mosaic in [file for file in rasters if file.lower().endswith(".vrt")]:
        header = _header(mosaic)
        members = [known.get(os.path.normpath(file)) for file in header.files[1:] if is_raster(file)] if header else []
        tiles = {file: tile for file in filter(None, members) if (tile := _header(file))}
        if header is None or not tiles or len(tiles) < len(members):
            continue
        extents = shapely.box(*np.array([tile.bounds for tile in tiles.values()]).T)
        ground, dates = shapely.union_all(extents), {date_in(PurePath(file).name) for file in tiles}
        is_whole = all(tile.crs == header.crs and tile.pixel >= header.pixel * SAME_GROUND for tile in tiles.values())
        is_whole = is_whole and ground.difference(shapely.box(*header.bounds)).area < 0.01 * ground.area
        is_one_layer = len(dates) == 1 and ground.area > SAME_GROUND * shapely.area(extents).sum()
        if all(file in skipped for file in tiles):
            reasons[mosaic] = skipped[next(iter(tiles))]
        elif is_whole and is_one_layer and dates <= {None, date_in(PurePath(mosaic).name)}:
            reasons |= dict.fromkeys(tiles, f"a tile of {PurePath(mosaic).name}")
        elif is_whole:
            reasons[mosaic] = "a mosaic of files that are scanned one by one"
    return reasons


def _are_tiles_of_one_product(first: str, second: str) -> bool:
    return naming_of(first).product == naming_of(second).product and PurePath(first).stem != PurePath(second).stem


def _shows_ground_of(better: list[str], file: str) -> bool:
    """Two orders may cut different ground from one acquisition. Without a CRS to tell by, the names decide."""
    own, extents = _header(file), []
    for other in map(_header, better):
        if not (own and own.crs and other and other.crs):
            return True
        extents.append(shapely.box(*transform_bounds(other.crs, own.crs, *other.bounds)))
    return own is not None and (
        (ground := shapely.box(*own.bounds)).intersection(shapely.union_all(extents)).area >= SAME_GROUND * ground.area
    )


def _header(path: str) -> _Header | None:
    """None for a file that does not open: scanning it is what reports the cause."""
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning), rasterio.open(path) as raster:
            is_placed = not raster.transform.is_identity or bool(raster.gcps[0] or raster.rpcs)
            return _Header(
                raster.files, raster.dtypes == ("uint8",), is_placed, raster.crs, tuple(raster.bounds), raster.res[0]
            )
    except (RasterioIOError, UnicodeError):
        return None
