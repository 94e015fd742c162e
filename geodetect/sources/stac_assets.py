"""Which assets of a STAC item are scanned."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pystac
import shapely

from geodetect.errors import SceneError
from geodetect.geometry.geodesy import to_wgs84
from geodetect.raster.scene import Scene
from geodetect.raster.source import Source
from geodetect.sources.delivery import RASTER_SUFFIXES, SAME_GROUND
from geodetect.sources.delivery_names import KINDS, MULTISPECTRAL, is_udm2, naming_of

_OTHER_ROLES = {"thumbnail", "overview", "metadata", "cloud", "cloud-shadow", "data-mask", "snow-ice", "saturation"}
_COLOURS = ("red", "green", "blue")
_MUCH_COARSER = 1.5
_CORNERS = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])


@dataclass(frozen=True)
class _Product:
    assets: tuple[pystac.Asset, ...]  # one, or red, green and blue
    kind: str
    band_names: list[str]

    @property
    def gsd_m(self) -> float | None:
        fields = self.assets[0].extra_fields
        band = (fields.get("bands") or fields.get("raster:bands") or [{}])[0]
        stated = (fields.get("gsd"), fields.get("raster:spatial_resolution"), band.get("spatial_resolution"))
        return next((float(value) for value in stated if value), None)

    @property
    def rank(self) -> tuple[int, bool, bool]:
        """As in a delivery; then colour before one band, and of single bands the red one."""
        return KINDS.index(self.kind), not set(_COLOURS) <= set(self.band_names), "red" not in self.band_names


def sources_of(item: pystac.Item, locate: Callable[[pystac.Asset], Source]) -> list[Source]:
    """The best product of the item. If that comes in tiles, all of them."""
    masks = [asset for key, asset in item.assets.items() if is_udm2(key) or is_udm2(asset.href)]
    images = {key: asset for key, asset in item.assets.items() if asset not in masks and _is_imagery(key, asset)}
    products = _products(images, item.properties)
    finest_m = min((product.gsd_m for product in products if product.gsd_m), default=0)
    products = [product for product in products if (product.gsd_m or 0) <= _MUCH_COARSER * finest_m]
    best = min((product.rank for product in products), default=None)

    sources = {}
    for product in (product for product in products if product.rank == best):
        first, *others = map(locate, product.assets)
        has_colour = not others and set(_COLOURS) <= set(product.band_names)
        sources[first.location] = replace(
            first,
            bands=tuple(product.band_names.index(colour) + 1 for colour in _COLOURS) if has_colour else None,
            green_blue=tuple(others),
            masks=tuple(locate(mask).location for mask in masks[:1]),
        )
    return _finest_of_each_ground(list(sources.values())) if len(sources) > 1 else list(sources.values())


def _finest_of_each_ground(sources: list[Source]) -> list[Source]:
    """Where the item does not tell its assets apart, their headers do. One that does not open is left to fail."""
    unread, placed = [], []
    for source in sources:
        try:
            with Scene(source) as scene:
                outline = shapely.Polygon(scene.placement.to_map(_CORNERS * scene.full.size))
                placed.append((float(f"{scene.gsd_m:.2g}"), source, to_wgs84(np.array([outline]), scene.crs)[0]))
        except SceneError:
            unread.append(source)
    chosen, shown = [], shapely.Polygon()
    for _, source, ground in sorted(placed, key=lambda each: each[0]):
        if ground.intersection(shown).area < SAME_GROUND * ground.area:
            chosen.append(source)
            shown = shown.union(ground)
    return chosen + unread


def _products(images: dict[str, pystac.Asset], properties: dict[str, Any]) -> list[_Product]:
    products = []
    for key, asset in images.items():
        names = _band_names(asset.extra_fields) or (_band_names(properties) if len(images) == 1 else [])
        names = [key.lower()] if len(names) <= 1 and key.lower() in _COLOURS else names
        word = "visual" if "visual" in (asset.roles or ()) and len(names) != 1 else "pan" if names == ["pan"] else key
        products.append(_Product((asset,), naming_of(word).kind, names))
    singles = [next((each for each in products if each.band_names == [colour]), None) for colour in _COLOURS]
    if all(singles):
        products.append(_Product(tuple(each.assets[0] for each in singles if each), MULTISPECTRAL, list(_COLOURS)))
    return products


def _is_imagery(key: str, asset: pystac.Asset) -> bool:
    roles = {*(asset.roles or ()), key.lower()}
    is_raster = (asset.media_type or "").startswith("image/")
    is_raster |= PurePath(urlsplit(asset.href).path).suffix.lower() in RASTER_SUFFIXES
    is_other = roles & _OTHER_ROLES or any(word in key.lower() for word in ("mask", "preview", "browse", "udm"))
    return is_raster and ("visual" in roles or not is_other)


def _band_names(fields: dict[str, Any]) -> list[str]:
    bands = fields.get("bands") or fields.get("eo:bands") or []
    return [str(band.get("eo:common_name") or band.get("common_name") or band.get("name")).lower() for band in bands]
