"""Large scenes, laid together from real test images, and files that lie past each stated limit."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.windows import Window

from geodetect.learning.data.images import LabelledImage
from training.data import read_split

GSD_M = 0.5
PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(GSD_M, 0, 500_000, 0, -GSD_M, 5_600_000)}
_IMAGE_PX = 2560


def airports(path: Path, data: Path, side_px: int, tiled: bool = True) -> Path:
    """Nothing but the Pléiades airports of the test set, side by side."""
    return path if path.exists() else _laid(path, _airports(data), side_px, tiled)


def region(path: Path, data: Path, side_px: int) -> Path:
    """Of every 64 squares two are airports and four hold a power plant. The rest are land, towns and industry."""
    if path.exists():
        return path
    plants = read_split(data, "tpp", "test")
    land = [picture for picture in read_split(data, "aircraft", "test") + plants if not len(picture.labels)]
    squares = [land[index] for index in np.resize(np.random.default_rng(0).permutation(len(land)), 64)]
    squares[10], squares[45] = _airports(data)[:2]
    sites = [picture for picture in plants if picture.source == "muren" and len(picture.targets_px)]
    for place, site in zip((5, 27, 48, 62), sites, strict=False):
        # Set into other land, since mirroring it out to fill its square would make more plants.
        ground, rgb = _filled(squares[place]), site.at(GSD_M).rgb[:_IMAGE_PX, :_IMAGE_PX]
        ground[: len(rgb), : rgb.shape[1]] = rgb
        squares[place] = replace(site, rgb=ground, gsd_m=GSD_M)
    return _laid(path, squares, side_px, tiled=True)


def _airports(data: Path) -> list[LabelledImage]:
    return [picture for picture in read_split(data, "aircraft", "test") if picture.source == "pleiades"]


def _filled(picture: LabelledImage) -> np.ndarray:
    rgb = picture.at(GSD_M).rgb[:_IMAGE_PX, :_IMAGE_PX]
    return cv2.copyMakeBorder(rgb, 0, _IMAGE_PX - len(rgb), 0, _IMAGE_PX - rgb.shape[1], cv2.BORDER_REFLECT)


def _laid(path: Path, pictures: Sequence[LabelledImage], side_px: int, tiled: bool) -> Path:
    """JPEG at 0.5 m with no overviews, in squares that show the pictures in turn."""
    profile = {"width": side_px, "height": side_px, "count": 3, "dtype": "uint8", "tiled": tiled, **PLACE}
    unfinished, turns, starts = path.with_suffix(".part"), cycle(pictures), range(0, side_px, _IMAGE_PX)
    with rasterio.open(unfinished, "w", "GTiff", compress="jpeg", photometric="ycbcr", **profile) as scene:
        for top in starts:
            row = np.hstack([_filled(next(turns)) for _ in starts])[: side_px - top, :side_px]
            scene.write(row.transpose(2, 0, 1), window=Window(0, top, side_px, len(row)))
    return unfinished.rename(path)


def past_the_limits(folder: Path, small_scene: Path) -> dict[str, list[str]]:
    """The arguments of a scan for each limit. The files are sparse, and take next to no space."""
    profile = {"count": 3, "dtype": "uint8", "sparse_ok": True, "compress": "deflate", "bigtiff": "yes", **PLACE}
    layouts: dict[str, dict[str, object]] = {
        "windows": {"width": 2_600_000, "height": 2_600_000, "tiled": True, "blockxsize": 8192, "blockysize": 8192},
        "tile": {"width": 32_768, "height": 32_768, "tiled": True, "blockxsize": 32_768, "blockysize": 32_768},
        "strip": {"width": 40_000, "height": 40_000, "blockysize": 40_000, "dtype": "uint16"},
    }
    for name, layout in layouts.items():
        rasterio.open(folder / f"{name}.tif", "w", "GTiff", **profile | layout).close()
    with (folder / "huge.safetensors").open("wb") as model:
        model.truncate(3 << 29)
    return {
        "2,000,000 windows": [str(folder / "windows.tif"), "--target", "aircraft"],
        "2 GiB a block, in a tile": [str(folder / "tile.tif"), "--target", "aircraft"],
        "2 GiB a block, in a strip": [str(folder / "strip.tif"), "--target", "aircraft"],
        "1 GiB a model": [str(small_scene), "--model", str(folder / "huge.safetensors")],
    }
