"""Scenes from STAC items, collections and catalogues. Only links that lead down are followed; no schema is fetched."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC
from http.client import HTTPException
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import urljoin, urlsplit
from urllib.request import url2pathname, urlopen

import pystac

from geodetect.errors import SceneError
from geodetect.raster.source import Source
from geodetect.raster.stac_item import is_radar
from geodetect.sources.delivery import RASTER_SUFFIXES
from geodetect.sources.delivery_names import KINDS, is_udm2, naming_of

_DOWNWARD_LINKS = ("item", "items", "child", "next")
_OTHER_ROLES = {"thumbnail", "overview", "metadata", "cloud", "cloud-shadow", "data-mask", "snow-ice", "saturation"}
_COLOURS = ("red", "green", "blue")
_TIMEOUT_S = 60


def read_stac(start: Source, failures: dict[str, str], documents: list[str]) -> Iterator[Source]:
    """Documents and items that cannot be used go into `failures`, and all that are read into `documents`."""
    waiting, seen = [start], {start.location}
    for document in waiting:
        documents.append(document.location)
        try:
            content = _read_json(document)
            for fields in content.get("features", [content] if content["type"] == "Feature" else []):
                try:
                    yield _scene_of(fields, document)
                except SceneError as error:
                    failures[f"{document.name}, item {fields.get('id')}"] = str(error)
            for link in content.get("links", []):
                is_json = "json" in (link.get("type") or "json")
                if link["rel"] in _DOWNWARD_LINKS and is_json:
                    target = _resolved(link["href"], document)
                    if target.location not in seen:
                        seen.add(target.location)
                        waiting.append(target)
        except SceneError as error:
            failures[document.name] = str(error)
        except (KeyError, TypeError, AttributeError, ValueError, pystac.STACError, pystac.STACTypeError):
            failures[document.name] = f"{document.name} is no valid STAC item or collection. Check it, or leave it out."


def _read_json(document: Source) -> dict[str, Any]:
    try:
        if not document.is_remote:
            return json.loads(Path(document.location).read_bytes())
        with urlopen(document.request(), timeout=_TIMEOUT_S) as reply:
            return json.load(reply)
    except (OSError, HTTPException) as error:
        cause = getattr(error, "strerror", None) or getattr(error, "reason", None) or type(error).__name__
        raise SceneError(f"{document.name} cannot be read ({cause}). Check the path or address.") from None


def _resolved(href: str, document: Source) -> Source:
    if document.is_remote:
        return Source.of(urljoin(document.location, href))
    if href.startswith("file://"):
        return Source.of(url2pathname(urlsplit(href).path))
    return Source.of(href if "://" in href else Path(document.location).parent / href)


def _scene_of(fields: dict[str, Any], document: Source) -> Source:
    # Without its links, the item has nothing that pystac could go and fetch.
    item = pystac.Item.from_dict({**fields, "links": []}, migrate=False)
    if is_radar(item.properties):
        raise SceneError(f"{document.name}: the item {item.id} is radar imagery. Give optical imagery.")
    masks = [asset for key, asset in item.assets.items() if is_udm2(key) or is_udm2(asset.href)]
    images = {key: asset for key, asset in item.assets.items() if asset not in masks and _is_imagery(key, asset)}
    if not images:
        raise SceneError(f"{document.name}: the item {item.id} has no image among its assets. Leave it out.")
    asset = images[min(images, key=lambda key: _rank(key, images[key]))]
    names = _band_names(asset.extra_fields) or (_band_names(item.properties) if len(images) == 1 else [])
    bands = tuple(names.index(colour) + 1 for colour in _COLOURS) if set(_COLOURS) <= set(names) else None
    moment = item.datetime or item.common_metadata.start_datetime
    return replace(
        _resolved(asset.href, document),
        acquired=moment and moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC),
        bands=bands,
        masks=tuple(_resolved(mask.href, document).location for mask in masks[:1]),
    )


def _is_imagery(key: str, asset: pystac.Asset) -> bool:
    roles = {*(asset.roles or ()), key.lower()}
    is_raster = (asset.media_type or "").startswith("image/")
    is_raster |= PurePath(urlsplit(asset.href).path).suffix.lower() in RASTER_SUFFIXES
    is_other = roles & _OTHER_ROLES or any(word in key.lower() for word in ("mask", "preview", "browse", "udm"))
    return is_raster and ("visual" in roles or not is_other)


def _band_names(fields: dict[str, Any]) -> list[str]:
    bands = fields.get("bands") or fields.get("eo:bands") or []
    return [str(band.get("eo:common_name") or band.get("common_name") or band.get("name")).lower() for band in bands]


def _rank(key: str, asset: pystac.Asset) -> tuple[int, bool, bool]:
    """As in a delivery; then colour before one band, and of single bands the red one."""
    names = _band_names(asset.extra_fields)
    kind = naming_of("visual" if "visual" in (asset.roles or ()) else "pan" if names == ["pan"] else key).kind
    return KINDS.index(kind), not set(_COLOURS) <= set(names), "red" not in (key, *names)
