"""A STAC API, which is searched round each group of sites or areas."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import shapely

from geodetect.errors import SceneError, UsageError
from geodetect.geometry.geodesy import polygonal
from geodetect.raster.remote import cache
from geodetect.raster.remote.addresses import identity
from geodetect.raster.remote.cached_file import CachedFile
from geodetect.raster.remote.client import CONNECTIONS
from geodetect.raster.source import Source
from geodetect.sources.services.layer import chosen_layer
from geodetect.sources.services.query import Query
from geodetect.sources.services.stac_io import as_query, search_in
from geodetect.sources.services.wanted import Wanted
from geodetect.sources.stac import Fields, ItemScene, StacReader, links_of, name_of

_PAGE_ITEMS = 100
_OWN_PLACE = {"bbox", "intersects", "ids"}


@dataclass(frozen=True)
class _Endpoint:
    query: Query
    method: str
    search: Fields


def api_sources(start: Source, reader: StacReader, wanted: Wanted, acquired: datetime | None) -> list[Source]:
    """A scene for each asset that shows some of the wanted ground. With no such ground, all that the address names."""
    endpoint, grounds = _endpoint(start, reader), np.array(wanted.grounds_deg, object)
    is_searched_by_ground = len(grounds) and not _OWN_PLACE & endpoint.search.keys()
    places = [{"bbox": list(ground.bounds)} for ground in grounds] if is_searched_by_ground else [{}]
    with ThreadPoolExecutor(CONNECTIONS, "geodetect-search") as pool:
        try:
            answers = list(pool.map(lambda place: _search(endpoint, place, reader), places))
        except BaseException:
            reader.options.client.cancel()
            raise

    # Each answer may sign its addresses anew.
    found: dict[str, tuple[ItemScene, set[int]]] = {}
    index = shapely.STRtree(grounds)
    for number, scenes in enumerate(answers):
        for scene in scenes:
            searched = [number] if is_searched_by_ground else range(len(grounds))
            shown = searched if scene.footprint_deg is None else index.query(scene.footprint_deg, "intersects").tolist()
            key = identity(scene.source.location) if scene.source.is_remote else scene.source.location
            found.setdefault(key, (scene, set()))[1].update(shown)
    sources = []
    for scene, shown_grounds in found.values():
        source = replace(scene.source, acquired=acquired or scene.source.acquired)
        if not len(grounds):
            sources.append(source)
        elif shown_grounds:
            ground = polygonal(shapely.union_all(grounds[sorted(shown_grounds)]))
            sources.append(replace(_cached(source, reader), ground_wkb=shapely.to_wkb(ground)))
    return sources


def _cached(source: Source, reader: StacReader) -> Source:
    """Only a GeoTIFF can be read without its side-car files."""
    if not (source.is_remote and source.name.lower().endswith((".tif", ".tiff"))):
        return source
    cached = CachedFile(source.location, cache.current_copy(identity(source.location)), reader.options.client)
    return replace(source, cached=cached, green_blue=tuple(_cached(band, reader) for band in source.green_blue))


def _search(endpoint: _Endpoint, place: Fields, reader: StacReader) -> list[ItemScene]:
    search = endpoint.search | place
    query = endpoint.query.without(*(name.upper() for name in search))
    address = query.address() if endpoint.method == "POST" else query.address(**as_query(search))
    return list(reader.scenes(Source.of(address), endpoint.method, search))


def _endpoint(start: Source, reader: StacReader) -> _Endpoint:
    query, options = Query.of(start.location), reader.options
    try:
        search: Fields = (
            {"limit": _PAGE_ITEMS} | search_in(query) | ({"datetime": options.when} if options.when else {})
        )
    except ValueError:
        raise UsageError(f"The search in {name_of(start)} cannot be read. Check its bbox and limit.") from None
    chosen = {"collections": list(options.collections)} if options.collections else {}
    if query.base.rstrip("/").endswith("/search"):
        return _Endpoint(query, "GET", search | chosen)
    if query.base.rstrip("/").endswith("/items"):
        return _Endpoint(query, "GET", search)

    content = reader.read(start)
    if items := links_of(content, "items"):
        return _Endpoint(Query.of(query.follow(items[0]["href"])), "GET", search)
    link = min(links_of(content, "search"), key=lambda link: link.get("method") != "POST", default={"href": ""})
    address = query.follow(link["href"] or f"{query.base.rstrip('/')}/search")
    if not chosen and "collections" not in search:
        _refuse_several_collections(start, content, reader)
    return _Endpoint(Query.of(address), link.get("method", "GET"), search | chosen)


def _refuse_several_collections(start: Source, landing: Fields, reader: StacReader) -> None:
    """Most of what a public API holds is far too coarse, or no imagery."""
    for link in links_of(landing, "data"):
        try:
            listing = reader.read(Source.of(Query.of(start.location).follow(link["href"])))
        except SceneError:
            continue
        if offered := [str(collection.get("id")) for collection in listing.get("collections", [])]:
            chosen_layer(name_of(start), offered, None, "--collection")
