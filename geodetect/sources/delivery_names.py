"""What vendors' file names say: which acquisition a file shows, and which product of it."""

import re
from dataclasses import dataclass
from pathlib import PurePath

PANSHARPENED, PANCHROMATIC, MULTISPECTRAL, IMAGE = "pansharpened", "panchromatic", "multispectral", "image"
KINDS = (PANSHARPENED, PANCHROMATIC, MULTISPECTRAL, IMAGE)  # the most useful first

_KIND_OF_WORD = {
    **dict.fromkeys(("pansharpened", "pansharpen", "pansharp", "psh", "pms", "visual"), PANSHARPENED),
    **dict.fromkeys(("panchromatic", "pan", "pan1", "pan2"), PANCHROMATIC),
    **dict.fromkeys(
        ("multispectral", "analyticms", "analytic", "mul", "ms", "mss", "mss1", "mss2", "mux", "toa"), MULTISPECTRAL
    ),
}
_KIND_OF_MAXAR_LETTER = {"s": PANSHARPENED, "p": PANCHROMATIC, "m": MULTISPECTRAL}


def word_among(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9])({words})(?![a-z0-9])")


_KIND_WORD = word_among("|".join(_KIND_OF_WORD))
_TILE = re.compile(r"[_-]?r\d+c\d+")
# 14SEP10130721-S2AS_R1C1-054168728010_01_P001: the products of one part of an order can be a second apart.
_MAXAR = re.compile(r"(?P<day>\d\d[a-z]{3}\d\d)\d{6}-(?P<letter>[a-z])\d\w\w-(?P<part>\d+_\d+_p\d+)")
# DIM_PHR1B_PMS-N_201512240021586_SEN_..., IMG_PNEO4_202304032140366_PAN_SEN_...
_AIRBUS = re.compile(r"(?:dim|img)_(?P<satellite>[a-z0-9]+)_(?:(?P<mode>[a-z-]+)_)?(?P<second>\d{14})\d?_")
# 20230601_101500_12_24a1_3B_AnalyticMS_SR_clip, 20230601_101500_ssc1_u0001_pansharpened
_PLANET = re.compile(r"(\d{8}_\d{6}_\w+?)(?:_[13][ab])?_(?:analytic|visual|pansharpened|panchromatic|udm)")


@dataclass(frozen=True)
class Naming:
    acquisition: str  # equal for all products of one acquisition
    product: str  # equal for all tiles of one product, and for the file that joins them
    kind: str


def naming_of(path: str) -> Naming:
    file = PurePath(path.lower())
    stem = _TILE.sub("", file.stem)
    product = str(file.parent / re.sub("^(dim|img)_", "", stem))
    # Folders further up are the user's own, and `pan` or `ms` there means something else.
    words = _KIND_WORD.findall(stem) or _KIND_WORD.findall(file.parent.name)
    kind = _KIND_OF_WORD[words[-1]] if words else IMAGE
    if maxar := _MAXAR.match(stem):
        return Naming(maxar["day"] + maxar["part"], product, _KIND_OF_MAXAR_LETTER.get(maxar["letter"], IMAGE))
    if airbus := _AIRBUS.match(stem):
        return Naming(airbus["satellite"] + airbus["second"], product, PANCHROMATIC if airbus["mode"] == "p" else kind)
    if scene_id := planet_id(path):
        return Naming(scene_id, product, kind)
    return Naming(str(file.parent.parent / _KIND_WORD.sub("*", f"{file.parent.name}/{stem}")), product, kind)


def planet_id(path: str) -> str | None:
    match = _PLANET.match(PurePath(path).name.lower())
    return match[1] if match else None


def joins_tiles(path: str) -> bool:
    """Whether this is a Maxar tile list or a DIMAP document, which GDAL opens as the whole product."""
    name = PurePath(path).name.lower()
    return name.endswith((".til", ".dim")) or (name.startswith("dim_") and name.endswith(".xml"))


def is_udm2(path: str) -> bool:
    return bool(word_among("udm2").search(PurePath(path.partition("?")[0]).name.lower()))
