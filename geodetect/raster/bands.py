"""Which bands make the picture, and which one, if any, is transparency."""

import re
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import rasterio
from rasterio.enums import ColorInterp

from geodetect.errors import SceneError

_COLOURS = ("red", "green", "blue")
_WAVELENGTHS_NM = (660, 555, 480)
_PLANET_ANALYTIC = re.compile(r"\d{8}_\d{6}_.*analytic|analyticms", re.IGNORECASE)
_PLANET_BANDS = {4: "BGRN", 8: "CBIGYREN"}  # SuperDove: coastal, blue, green I, green, yellow, red, red edge, infrared
_NOT_VISIBLE_RED = {"edge", "infra", "near", "far"}


@dataclass(frozen=True)
class Bands:
    numbers: tuple[int, ...]  # red, green and blue, or one grey or palette band; counted from 1
    reason: str
    palette: np.ndarray | None = None  # (n, 4) RGBA by pixel value

    def __str__(self) -> str:
        return f"{'bands' if len(self.numbers) > 1 else 'band'} {','.join(map(str, self.numbers))} ({self.reason})"


def alpha_candidate(dataset: rasterio.DatasetReader) -> int | None:
    """The band that may be transparency. Tags are often wrong either way, so its values have the last word."""
    tags = dataset.colorinterp
    if ColorInterp.alpha in tags[1:]:
        return tags.index(ColorInterp.alpha, 1) + 1
    return dataset.count if dataset.count not in (1, 3) and tags[-1] in _UNTAGGED else None


_UNTAGGED = (ColorInterp.undefined, ColorInterp.gray)


def alpha_threshold(sample: np.ndarray, is_tagged: bool) -> float | None:
    """The value above which a pixel is opaque, or None if the band holds a picture, such as near infrared."""
    sample = sample[np.isfinite(sample)]
    opaque = float(sample.max(initial=0))
    if opaque == 0:
        return 0 if is_tagged else None  # nothing was seen; this is right for near infrared too
    # An untagged band of zeros and ones is as likely to mark cloud.
    is_full_scale = opaque in (255, 32767, 65535) or (is_tagged and opaque == 1)
    shown = sample[sample > opaque / 10]  # lossy compression and feathering leave a few values in between
    if is_full_scale and np.mean(shown >= opaque * 0.95) >= 0.8:
        return opaque / 2
    return opaque / 2 if is_tagged and (sample[sample > 0] == opaque).all() else None


def choose_bands(dataset: rasterio.DatasetReader, name: str, asked: tuple[int, ...] | None, alpha: int | None) -> Bands:
    if asked and max(asked) > dataset.count:
        raise SceneError(f"{name} has no band {max(asked)}. Give --bands numbers from 1 to {dataset.count}.")
    first = asked[0] if asked else 1
    if dataset.colorinterp[first - 1] == ColorInterp.palette and (not asked or len(asked) == 1):
        return Bands((first,), "palette", _palette(dataset, first))
    if asked:
        return Bands(asked, "as asked")
    count = dataset.count - (alpha is not None)
    if dataset.dtypes[0] == "uint8" and dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES":
        greys = np.arange(255, -1, -1, dtype=np.uint8)
        return Bands((1,), "grey, with 0 as white", np.column_stack([greys, greys, greys, np.full_like(greys, 255)]))
    if count < 3:
        return Bands((1,), "panchromatic")
    # Names come first, because GDAL tags any three 8-bit bands as red, green and blue.
    named = [_colour_named(description) for description in band_descriptions(dataset)]
    tagged = [tag.name for tag in dataset.colorinterp]
    for colours, reason in (
        (named, "named"),
        (_vendors_order(dataset, name, count), "its vendor's"),
        (tagged, "tagged"),
    ):
        if set(_COLOURS) <= set(colours):
            return Bands(tuple(colours.index(colour) + 1 for colour in _COLOURS), f"{reason} red, green, blue")
    if by_wavelength := _by_wavelength(dataset):
        return Bands(by_wavelength, "by wavelength")
    if count in (8, 16):
        return Bands((5, 3, 2), "untagged, taken as WorldView; --bands overrides")
    if count > 4:
        return Bands((3, 2, 1), "untagged, taken as blue first; --bands overrides")
    return Bands((1, 2, 3), "untagged, taken in order; --bands overrides")


def band_descriptions(dataset: rasterio.DatasetReader) -> tuple[str | None, ...]:
    try:
        return dataset.descriptions
    except UnicodeDecodeError:  # they are in a local code page, and so name no colour that we know
        return (None,) * dataset.count


def _vendors_order(dataset: rasterio.DatasetReader, name: str, count: int) -> list[str]:
    """Maxar's metadata spell the bands out. Planet's analytic products, known by their names, start with blue."""
    letters = dataset.tags(ns="IMD").get("bandId", "").strip('"')
    if _PLANET_ANALYTIC.search(PurePath(name).name):
        letters = _PLANET_BANDS.get(count, "")
    colours = {colour[0].upper(): colour for colour in _COLOURS}
    return [colours.get(letter, "") for letter in letters] if len(letters) == count and letters.isupper() else []


def _colour_named(description: str | None) -> str | None:
    text = (description or "").strip().lower()
    words = set(re.findall(r"[a-z]+", text))
    if words & _NOT_VISIBLE_RED or "coastal" in words or text == "green_i":
        return None
    return next((colour for colour in _COLOURS if colour in words or text == colour[0]), None)


def _by_wavelength(dataset: rasterio.DatasetReader) -> tuple[int, ...] | None:
    texts = [
        dataset.tags(band, "IMAGERY").get("CENTRAL_WAVELENGTH_UM") or dataset.tags(band).get("wavelength", "")
        for band in dataset.indexes
    ]
    values = np.array([float(text) if re.fullmatch(r"\d+\.?\d*", text.strip()) else 0 for text in texts])
    gaps_nm = np.abs(np.where(values < 20, values * 1000, values)[:, None] - _WAVELENGTHS_NM)
    return tuple((gaps_nm.argmin(axis=0) + 1).tolist()) if (gaps_nm.min(axis=0) < 40).all() else None


def _palette(dataset: rasterio.DatasetReader, band: int) -> np.ndarray | None:
    try:
        entries = dataset.colormap(band)
    except ValueError:  # tagged as a palette, but there is none
        return None
    palette = np.zeros((max(entries) + 2, 4), np.uint8)  # the last entry, transparent, takes values past the table
    palette[list(entries)] = list(entries.values())
    if dataset.nodata in entries:
        palette[int(dataset.nodata), 3] = 0
    return palette
