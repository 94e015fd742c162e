"""A layer of a Web Map Tile Service, by KVP or REST."""

import re
from urllib.parse import quote
from xml.etree.ElementTree import Element

from geodetect.errors import SceneError
from geodetect.geometry.geodesy import unit_m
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
from geodetect.sources.services.layer import WEB_MERCATOR, TileLayer, chosen_layer
from geodetect.sources.services.query import Query

_PIXEL_M = 0.00028  # the standard's screen pixel, which turns a scale into a resolution
_FORMATS = ("image/vnd.jpeg-png", "image/jpgpng", "image/jpeg", "image/png")
_OWN_PARAMETERS = (
    *("SERVICE", "REQUEST", "VERSION", "LAYER", "LAYERS", "STYLE", "STYLES", "FORMAT"),
    *("TILEMATRIXSET", "TILEMATRIX", "TILEROW", "TILECOL"),
)


def wmts_layer(address: str, client: Client) -> TileLayer:
    query, name = Query.of(address), public(address)
    plain = query.without(*_OWN_PARAMETERS)
    is_document = query.base.lower().endswith(".xml")
    asked = {} if is_document else {"SERVICE": "WMTS", "REQUEST": "GetCapabilities", "VERSION": "1.0.0"}
    root = read_capabilities(plain.address(**asked), client, "WMTS")
    layers = {text_of(layer, "Identifier"): layer for layer in root.findall("Contents/Layer")}
    layer = layers[chosen_layer(name, list(layers), query.get("LAYER", "LAYERS"), "LAYER= to the address,")]
    matrix_set = _matrix_set(root, layer, query.get("TILEMATRIXSET"), name)

    dimensions = {
        text_of(each, "Identifier"): query.get(text_of(each, "Identifier").upper()) or text_of(each, "Default")
        for each in layer.findall("Dimension")
    }
    styles = sorted(layer.findall("Style"), key=lambda style: style.get("isDefault") != "true")
    values = {
        "LAYER": text_of(layer, "Identifier"),
        "STYLE": query.get("STYLE", "STYLES") or (text_of(styles[0], "Identifier") if styles else "default"),
        "TILEMATRIXSET": text_of(matrix_set, "Identifier"),
        **{dimension.upper(): value for dimension, value in dimensions.items()},
    }
    image_format = query.get("FORMAT") or preferred(texts_of(layer, "Format"), _FORMATS)
    template = _rest_template(layer, image_format, values, plain) or _kvp_template(root, image_format, values, plain)
    try:
        matrices = _matrices(matrix_set, template)
        corners = [text_of(layer, f"WGS84BoundingBox/{corner}") for corner in ("LowerCorner", "UpperCorner")]
        bounds_deg = tuple(map(float, " ".join(corners).split()))
    except ValueError:
        raise SceneError(f"{name} describes its tiles in a way that cannot be read. Use its WMS or XYZ.") from None
    return TileLayer(matrices, bounds_deg if len(bounds_deg) == 4 else None, in_utc(values.get("TIME", "")))


def _matrix_set(root: Element, layer: Element, asked: str | None, name: str) -> Element:
    """By default Web Mercator, else the first in a known CRS."""
    linked = texts_of(layer, "TileMatrixSetLink/TileMatrixSet")
    sets = {text_of(each, "Identifier"): each for each in root.findall("Contents/TileMatrixSet")}
    systems = {key: crs for key in linked if key in sets and (crs := crs_named(text_of(sets[key], "SupportedCRS")))}
    usable = sorted(systems, key=lambda key: systems[key].srs != WEB_MERCATOR)
    return sets[chosen_layer(name, usable, asked or next(iter(usable), None), "TILEMATRIXSET= to the address,")]


def _matrices(matrix_set: Element, template: str) -> list[TileMatrix]:
    crs = crs_named(text_of(matrix_set, "SupportedCRS"))
    elements = sorted(matrix_set.findall("TileMatrix"), key=lambda each: -float(text_of(each, "ScaleDenominator")))
    if crs is None or not elements:
        raise ValueError("no levels")
    matrices = []
    for position, element in enumerate(elements):
        first, second = map(float, text_of(element, "TopLeftCorner").split())
        # Some servers write degrees east first, whatever the CRS says.
        is_swapped = is_north_first(crs) and not (crs.is_geographic and abs(first) > 90 >= abs(second))
        identifier = text_of(element, "Identifier")
        number = re.search(r"(?:^|:)(\d{1,2})$", identifier)
        tile_width, tile_height, columns, rows = (
            int(text_of(element, size)) for size in ("TileWidth", "TileHeight", "MatrixWidth", "MatrixHeight")
        )
        matrices.append(
            TileMatrix(
                int(number[1]) if number else position,
                template.replace("{TILEMATRIX}", quote(identifier, safe=":")),
                map_crs(crs),
                *((second, first) if is_swapped else (first, second)),
                float(text_of(element, "ScaleDenominator")) * _PIXEL_M / unit_m(crs),
                tile_width,
                tile_height,
                columns,
                rows,
            )
        )
    return matrices


def _rest_template(layer: Element, image_format: str, values: dict[str, str], plain: Query) -> str | None:
    resources = [each for each in layer.findall("ResourceURL") if each.get("resourceType") == "tile"]
    if not resources:
        return None
    template = min(resources, key=lambda each: each.get("format") != image_format).get("template", "")
    filled = {name: quote(value, safe=":") for name, value in values.items()} | {"TILECOL": "{x}", "TILEROW": "{y}"}
    template = re.sub(r"\{(\w+)\}", lambda found: filled.get(found[1].upper(), found[0].upper()), template)
    return plain.without(*values).follow(template)


def _kvp_template(root: Element, image_format: str, values: dict[str, str], plain: Query) -> str:
    """The user's own endpoint is used where there is one: the one in the document is often an internal name."""
    endpoint = plain.address()
    if plain.base.lower().endswith(".xml"):
        links = root.findall("OperationsMetadata/Operation[@name='GetTile']/DCP/HTTP/Get")
        hrefs = [value for link in links for key, value in link.items() if key.endswith("href")]
        endpoint = plain.follow(hrefs[0]) if hrefs else endpoint
    request = {"SERVICE": "WMTS", "REQUEST": "GetTile", "VERSION": "1.0.0", **values, "FORMAT": image_format}
    return Query.of(endpoint).address(**request, TILEMATRIX="{TILEMATRIX}", TILEROW="{y}", TILECOL="{x}")
