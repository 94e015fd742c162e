"""Whether a raster's overviews still show its pixels. Editing or replacing an image does not rebuild them."""

import math
import os
from itertools import product

import cv2
import numpy as np
import rasterio
from rasterio.windows import Window

from geodetect.raster.integrity import strictly

_PROBE_PX = 256  # of the full resolution: about a block, which has to be decoded whole anyway
_CELL_PX = 8  # of the overview: means of so many are compared, which forgives its resampling and compression
_FEWEST_PROBES, _MOST_PROBES, _SHARE = 36, 400, 1 / 16
_TOLERANCE, _ROUGHNESS = 0.03, 0.6  # of the range of values, and of their spread within a cell
_AGE_S = 2  # some file systems keep times no finer


def are_current(full: rasterio.DatasetReader, reduced: rasterio.DatasetReader) -> bool:
    """A false alarm costs only time, since the full resolution is then read."""
    side_cars = [name for name in full.files if name.lower().endswith((".ovr", ".rrd")) and os.path.isfile(name)]  # noqa: PTH113
    if any(os.path.getmtime(name) < os.path.getmtime(full.name) - _AGE_S for name in side_cars):  # noqa: PTH204
        return False
    # These are made from the pixels as the file is written or read. GDAL drops the mark of a COG that it edits.
    is_cog = full.tags(ns="IMAGE_STRUCTURE").get("LAYOUT") == "COG"
    if not side_cars and (is_cog or full.driver in ("JPEG", "JP2OpenJPEG")):
        return True
    with strictly():
        probes = [_probe(full, reduced, window) for window in _windows(full, reduced)]
    means, overview_means, spreads = (np.concatenate(values) for values in zip(*probes, strict=True))
    if not len(means):
        return True
    tolerance = _TOLERANCE * max(np.ptp(means), np.ptp(overview_means), np.abs(means).max() / 2) + _ROUGHNESS * spreads
    return bool((np.abs(means - overview_means) <= tolerance).all())


def _windows(full: rasterio.DatasetReader, reduced: rasterio.DatasetReader) -> list[Window]:
    """Of the overview, evenly spread and in reading order."""
    factor = full.width / reduced.width
    side = max(int(_PROBE_PX / factor) // _CELL_PX, 1) * _CELL_PX
    count = np.clip(_SHARE * reduced.width * reduced.height / side**2, _FEWEST_PROBES, _MOST_PROBES)
    step = math.sqrt(reduced.width * reduced.height / count)
    tops, lefts = (
        np.unique(np.linspace(0, length // side - 1, math.ceil(length / step)).round().clip(min=0)) * side
        for length in reduced.shape
    )
    height, width = (min(side, length) for length in reduced.shape)
    return [Window(int(left), int(top), width, height) for top, left in product(tops, lefts)]


def _probe(full: rasterio.DatasetReader, reduced: rasterio.DatasetReader, window: Window) -> tuple[np.ndarray, ...]:
    """For each cell: its mean in the image and in the overview, and its spread in the image."""
    scale = np.divide(full.shape, reduced.shape)
    spans = (
        (np.array(span) * factor).round().astype(int).tolist()
        for span, factor in zip(window.toranges(), scale, strict=True)
    )
    pixels, overview = full.read(1, window=Window.from_slices(*spans)), reduced.read(1, window=window)
    cells = (max(window.width // _CELL_PX, 1), max(window.height // _CELL_PX, 1))

    def means_of(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values.astype(np.float64), cells, interpolation=cv2.INTER_AREA).ravel()

    def with_gaps_as_zero(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_gap = ~np.isfinite(values) | (values == full.nodata)
        return np.where(is_gap, 0, values).astype(np.float64), means_of(is_gap)

    (pixels, gap_shares), (overview, _) = with_gaps_as_zero(pixels), with_gaps_as_zero(overview)
    means = means_of(pixels)
    spreads = np.sqrt((means_of(pixels**2) - means**2).clip(min=0))
    is_whole = (gap_shares < 1e-6) | (gap_shares > 1 - 1e-6)  # at a gap's edge, overviews average only the ground
    return means[is_whole], means_of(overview)[is_whole], spreads[is_whole]
