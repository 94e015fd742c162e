"""Tile addresses with {z}, {x} and {y}, as web maps and QGIS write them."""

import re
from urllib.parse import unquote

from geodetect.raster.remote.tiles import TileMatrix
from geodetect.sources.services.layer import FINEST_ZOOM, HALF_EQUATOR_M, WEB_MERCATOR, TileLayer

_PLACEHOLDER = re.compile(r"\$?(?:\{|%7B)(-?y|[xzqsr]|zoom|quadkey|level|col|row)(?:\}|%7D)", re.IGNORECASE)
_OTHER_NAMES = {"zoom": "{z}", "level": "{z}", "col": "{x}", "row": "{y}", "quadkey": "{q}", "s": "a", "r": ""}
_TILE_PX = 256


def template_of(address: str) -> str:
    """One spelling of the placeholders. Of several servers, as in {s} or {switch:a,b}, the first is enough."""
    address = _PLACEHOLDER.sub(lambda found: _OTHER_NAMES.get(found[1].lower(), f"{{{found[1].lower()}}}"), address)
    return re.sub(r"\{switch:([^,}]*)[^}]*\}|\{(\w)-\w\}", lambda found: found[1] or found[2], address)


def is_complete(template: str) -> bool:
    return "{q}" in template or ("{x}" in template and ("{y}" in template or "{-y}" in template) and "{z}" in template)


def xyz_layer(address: str) -> TileLayer:
    template, _, fragment = template_of(address).partition("#")
    limit = re.fullmatch(r"maxzoom=(\d+)", unquote(fragment))
    matrices = [
        TileMatrix(
            zoom,
            template.replace("{z}", str(zoom)),
            WEB_MERCATOR,
            west=-HALF_EQUATOR_M,
            north=HALF_EQUATOR_M,
            pixel_size=2 * HALF_EQUATOR_M / _TILE_PX / 2**zoom,
            tile_width=_TILE_PX,
            tile_height=_TILE_PX,
            columns=2**zoom,
            rows=2**zoom,
        )
        for zoom in range(min(int(limit[1]) if limit else FINEST_ZOOM, FINEST_ZOOM) + 1)
    ]
    return TileLayer(matrices, is_described=False)
