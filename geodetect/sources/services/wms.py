"""A Web Map Service, which is asked for the squares of a fixed grid so that they can be cached like tiles."""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from pyproj import CRS

from geodetect.errors import SceneError
from geodetect.geometry.geodesy import WGS84, project_bounds, unit_m
from geodetect.raster.dates import in_utc
from geodetect.raster.remote.addresses import public
from geodetect.raster.remote.client import Client
from geodetect.raster.remote.tiles import TileMatrix
from geodetect.sources.services.capabilities import (
    crs_named,
    is_north_first,
    map_crs,
    preferred,
    read_capabilities,
    text_of,
    texts_of,
)
from geodetect.sources.services.layer import FINEST_ZOOM, HALF_EQUATOR_M, WEB_MERCATOR, TileLayer, chosen_layer
from geodetect.sources.services.query import Query

_TILE_PX = 512
_FORMATS = ("image/vnd.jpeg-png", "image/jpgpng", "image/png")  # JPEG cannot say where there is no imagery
_SYSTEMS = (WEB_MERCATOR, "EPSG:4326", "CRS:84")
_OWN_PARAMETERS = (
    *("SERVICE", "REQUEST", "VERSION", "LAYER", "LAYERS", "STYLES", "FORMAT", "TRANSPARENT"),
    *("CRS", "SRS", "BBOX", "WIDTH", "HEIGHT", "TILESIZE", "OVERVIEWCOUNT", "MINRESOLUTION"),  # the last are GDAL's
)


@dataclass(frozen=True)
class _Offer:
    """What the capabilities say of the chosen layers."""

    layers: str
    version: str = "1.1.1"
    systems: tuple[str, ...] = (WEB_MERCATOR,)
    formats: tuple[str, ...] = ()


def wms_layer(address: str, client: Client) -> TileLayer:
    query, name = Query.of(address), public(address)
    offer = _offer(query, client, name)
    version = query.get("VERSION") or offer.version
    is_new = version >= "1.3"
    system = query.get("CRS", "SRS") or preferred(list(filter(crs_named, offer.systems)), _SYSTEMS)
    if (crs := crs_named(system)) is None:
        raise SceneError(f"{name} is in the unknown CRS {system}. Add CRS= to the address, with an EPSG code.")
    image_format = query.get("FORMAT") or preferred(offer.formats, (*_FORMATS, "image/jpeg", _FORMATS[-1]))
    template = query.without(*_OWN_PARAMETERS).address(
        SERVICE="WMS",
        REQUEST="GetMap",
        VERSION=version,
        LAYERS=offer.layers,
        STYLES=query.get("STYLES") or "",
        FORMAT=image_format,
        TRANSPARENT=str("png" in image_format).upper(),
        **{"CRS" if is_new else "SRS": system},
        BBOX="{bbox}",
        WIDTH=_TILE_PX,
        HEIGHT=_TILE_PX,
    )
    is_swapped = is_new and is_north_first(crs)
    matrices = [_matrix(zoom, template, crs, is_swapped) for zoom in range(1, FINEST_ZOOM + 1)]
    own_ground_deg = _bbox_deg(query.get("BBOX"), crs, is_swapped)
    return TileLayer(matrices, acquired=in_utc(query.get("TIME") or ""), own_ground_deg=own_ground_deg)


def _matrix(zoom: int, template: str, crs: CRS, is_swapped: bool) -> TileMatrix:
    """Its pixels are those of that zoom level of XYZ tiles."""
    half, count = HALF_EQUATOR_M / unit_m(crs), 2**zoom * 256 // _TILE_PX
    # A national grid may count its eastings in tens of thousands of kilometres.
    columns = count if crs.is_geographic or crs.srs == WEB_MERCATOR else 2 * count
    size = 2 * half / (count * _TILE_PX)
    return TileMatrix(zoom, template, map_crs(crs), -half, half, size, _TILE_PX, _TILE_PX, columns, count, is_swapped)


def _offer(query: Query, client: Client, name: str) -> _Offer:
    asked = query.get("LAYERS", "LAYER")
    version = {"VERSION": version} if (version := query.get("VERSION")) else {}
    address = query.without(*_OWN_PARAMETERS).address(SERVICE="WMS", REQUEST="GetCapabilities", **version)
    try:
        root = read_capabilities(address, client, "WMS")
    except SceneError:
        if asked is None:
            raise
        return _Offer(asked)  # whether the service works shows at the first picture
    layers = dict(_named_layers(root.findall("Capability/Layer"), ()))
    names = [
        chosen_layer(name, list(layers), each, "LAYERS= to the address,")
        for each in (asked.split(",") if asked else [None])
    ]
    formats = texts_of(root, "Capability/Request/GetMap/Format")
    return _Offer(",".join(names), root.get("version", _Offer.version), layers[names[0]], tuple(formats))


def _named_layers(layers: list[Element], inherited: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each with the systems that it can be drawn in, its own first."""
    for layer in layers:
        systems = (*" ".join(texts_of(layer, "CRS") + texts_of(layer, "SRS")).split(), *inherited)
        if name := text_of(layer, "Name"):
            yield name, systems
        yield from _named_layers(layer.findall("Layer"), systems)


def _bbox_deg(text: str | None, crs: CRS, is_swapped: bool) -> tuple[float, ...] | None:
    try:
        a, b, c, d = map(float, (text or "").split(","))
    except ValueError:
        return None
    return project_bounds((b, a, d, c) if is_swapped else (a, b, c, d), crs, WGS84)
