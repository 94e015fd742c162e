"""Tells which kind of service an address is, if any."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from geodetect.errors import SceneError
from geodetect.raster.remote.addresses import public
from geodetect.raster.source import Source
from geodetect.sources.services.options import ServiceOptions
from geodetect.sources.services.query import Query

XYZ, WMTS, WMS, STAC_API, STAC = "XYZ", "WMTS", "WMS", "STAC API", "STAC"

_GDAL_PREFIX = re.compile(r"(WMTS|WMS):(?=https?://)", re.IGNORECASE)
_GDAL_WMTS_OPTION = re.compile(r",(layer|tilematrixset|style)=([^,]*)", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"(\{|%7B)(-?y|[xzq]|quadkey|row)(\}|%7D)", re.IGNORECASE)
_FIRST_BYTES = 4096


@dataclass(frozen=True, repr=False)
class Service:
    kind: str
    address: str  # with its secrets
    acquired: datetime | None = None  # as a list of scenes gives it

    @property
    def name(self) -> str:
        return public(self.address)


def service_named(text: str) -> Service | None:
    """From the address alone."""
    if prefix := _GDAL_PREFIX.match(text):
        kind, address = prefix[1].upper(), text[prefix.end() :]
        options = {name.upper(): value for name, value in _GDAL_WMTS_OPTION.findall(address) if kind == WMTS}
        return Service(kind, Query.of(_GDAL_WMTS_OPTION.sub("", address)).address(**options) if options else address)
    if not re.match(r"https?://", text, re.IGNORECASE):
        return None
    if _PLACEHOLDER.search(text):
        return Service(XYZ, text)
    query = Query.of(text)
    if (kind := (query.get("SERVICE") or "").upper()) in (WMTS, WMS):
        return Service(kind, text)
    path = urlsplit(query.base).path.lower().rstrip("/")
    if path.endswith(("wmtscapabilities.xml", "/wmts")):
        return Service(WMTS, text)
    if path.endswith(("/wms", "/wmsserver")):
        return Service(WMS, text)
    return Service(STAC_API, text) if re.search(r"/search$|/collections/[^/]+/items$", path) else None


def service_asked(source: Source, options: ServiceOptions) -> Service | None:
    """From the start of what the address answers, where its ending does not say. None for a raster."""
    path = urlsplit(source.location).path
    if not source.is_remote or re.fullmatch(r"\.(?!xml|php|cgi|fcgi|as.x)[a-z]\w+", PurePosixPath(path).suffix.lower()):
        return None
    reply = options.client.request(source.location, most_bytes=_FIRST_BYTES)
    start = reply.body[:_FIRST_BYTES].lstrip()
    if start.startswith(b"{") and reply.status == 200:
        return Service(STAC, source.location)
    if start.startswith(b"<") and b"opengis.net/wmts" in start:
        return Service(WMTS, source.location)
    if start.startswith(b"<") and re.search(rb"ServiceException|WMS_Capabilities|WMT_MS_|ExceptionReport", start):
        return Service(WMS, source.location)
    if options.collections or options.when:
        raise SceneError(str(reply.refusal("a STAC document")))
    return None
