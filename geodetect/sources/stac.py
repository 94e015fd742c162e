"""Scenes from STAC items, collections, catalogues and searches. Only links that lead down are followed."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pystac
import shapely
import shapely.geometry

from geodetect.errors import SceneError
from geodetect.raster.remote.addresses import public
from geodetect.raster.source import Source
from geodetect.raster.stac_item import is_radar
from geodetect.sources.services.options import ServiceOptions
from geodetect.sources.stac_assets import sources_of
from geodetect.sources.stac_links import asset_source, resolved

Fields = dict[str, Any]

_DOWNWARD_LINKS = ("item", "items", "child", "next")
_MALFORMED = (KeyError, TypeError, AttributeError, ValueError, pystac.STACError, pystac.STACTypeError)


@dataclass(frozen=True)
class ItemScene:
    source: Source
    footprint_deg: shapely.Geometry | None


@dataclass
class StacReader:
    """Documents and items that cannot be used go into `failures`, and all that are read into `documents`."""

    options: ServiceOptions
    failures: dict[str, str]
    documents: list[str] = field(default_factory=list)

    def scenes(self, start: Source, method: str = "GET", search: Fields | None = None) -> Iterator[ItemScene]:
        """With `search`, its parameters as JSON, `start` is an API's endpoint and only its pages are read."""
        first = {"rel": "next", "method": method, "body": search or {}}
        waiting, seen = [(start, first)], {_request_of(start, first)}
        for document, link in waiting:
            self.documents.append(document.location)
            try:
                content = self.read(document, link, search)
                for fields in content.get("features", [content] if content["type"] == "Feature" else []):
                    yield from self._scenes_of(fields, document)
                is_last_page = search is not None and not content.get("features")
                for link in () if is_last_page else content.get("links", []):
                    leads_down = link["rel"] in (_DOWNWARD_LINKS if search is None else ("next",))
                    if leads_down and "json" in (link.get("type") or "json"):
                        target = resolved(link["href"], document)
                        if _request_of(target, link) not in seen:
                            seen.add(_request_of(target, link))
                            waiting.append((target, link))
            except SceneError as error:
                self.failures[name_of(document)] = str(error)
            except _MALFORMED:
                self.failures[name_of(document)] = _not_stac(document)

    def read(self, document: Source, link: Fields | None = None, search: Fields | None = None) -> Fields:
        try:
            if document.is_remote:
                from geodetect.sources.services.stac_io import read_link

                link = {"rel": "self", **(link or {}), "href": document.location}
                content = read_link(link, search, self.options.client)
            else:
                content = json.loads(Path(document.location).read_bytes())
        except OSError as error:
            raise SceneError(f"{document.name} cannot be read ({error.strerror}). Check the path.") from None
        except ValueError:
            raise SceneError(_not_stac(document)) from None
        if not isinstance(content, dict):
            raise SceneError(_not_stac(document))
        return content

    def is_api(self, document: Source) -> bool:
        """Whether it is the root of an API, or one of its collections."""
        if not document.is_remote or document.name.lower().endswith(".json"):
            return False
        content = self.read(document)
        can_search = links_of(content, "search") or "item-search" in str(content.get("conformsTo"))
        return bool(can_search or (content.get("type") == "Collection" and links_of(content, "items")))

    def _scenes_of(self, fields: Fields, document: Source) -> list[ItemScene]:
        # Without its links, the item has nothing that pystac could go and fetch.
        item = pystac.Item.from_dict({**fields, "links": []}, migrate=False)
        start = _in_utc(item.datetime or item.common_metadata.start_datetime)
        end = _in_utc(item.datetime or item.common_metadata.end_datetime)
        if not self.options.admits(item.collection_id, start, end or start):
            return []
        try:
            if is_radar(item.properties):
                raise SceneError(f"{name_of(document)}: the item {item.id} is radar imagery. Give optical imagery.")
            if not (sources := sources_of(item, lambda asset: asset_source(asset, fields, document))):
                raise SceneError(
                    f"{name_of(document)}: the item {item.id} has no image among its assets. Leave it out."
                )
        except SceneError as error:
            self.failures[f"{name_of(document)}, item {item.id}"] = str(error)
            return []
        footprint = shapely.make_valid(shapely.geometry.shape(item.geometry)) if item.geometry else None
        return [ItemScene(replace(source, acquired=start), footprint) for source in sources]


def links_of(content: Fields, relation: str) -> list[Fields]:
    links = (link for link in content.get("links") or () if isinstance(link, dict) and link.get("href"))
    return [link for link in links if link.get("rel") == relation and "json" in (link.get("type") or "json")]


def name_of(document: Source) -> str:
    return public(document.name) if document.is_remote else document.name


def _not_stac(document: Source) -> str:
    return (
        f"{name_of(document)} is no valid STAC item or collection. If it is a vector file of areas, give it as --aoi."
    )


def _request_of(target: Source, link: Fields) -> str:
    """The pages of a POST search have one address, and differ in their bodies or headers."""
    return repr((target.location, link.get("method") == "POST" and link.get("body"), link.get("headers")))


def _in_utc(moment: datetime | None) -> datetime | None:
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
