"""What the command can read of a raster layer by itself: its file, or its address with the headers of its login."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from qgis.core import QgsApplication, QgsDataSourceUri, QgsRasterLayer
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkRequest

from .process import Failure
from .workspace import folder_for

HEADER_LOGINS = ("Basic", "APIHeader", "EsriToken", "OAuth2")  # the others sign each request, or need a certificate
OGC_PARAMETERS = {"SERVICE", "REQUEST", "LAYER", "LAYERS", "STYLE", "STYLES", "FORMAT", "CRS", "SRS", "TILEMATRIXSET"}
LONGEST_COMMAND = 8000  # characters of sources; Windows takes 32,767 in all


@dataclass(frozen=True)
class Source:
    address: str
    headers: dict[str, str] = field(default_factory=dict)
    is_service: bool = False  # it has no end, so the ground must be named


def source_of(layer: QgsRasterLayer) -> Source | None:
    """None if only QGIS can read the layer."""
    if layer.providerType() == "wms":
        return _service(layer)
    if layer.providerType() != "gdal":
        return None
    login = re.search(r" authcfg='?(\w+)'?", layer.source())
    place = layer.source().replace(login[0], "") if login else layer.source()
    if (url := place.removeprefix("/vsicurl/")).startswith(("http://", "https://")):
        headers = _login_headers(url, login[1]) if login else {}
        return None if headers is None else Source(url, headers)
    return Source(str(Path(place).absolute())) if Path(place).is_file() else None


def as_arguments(sources: Sequence[Source]) -> list[str]:
    """Hundreds of files go as a list, since they would not fit on a command line."""
    addresses = [source.address for source in sources]
    if sum(map(len, addresses)) <= LONGEST_COMMAND:
        return addresses
    files = [address for address in addresses if "://" not in address]  # a URL may hold a key, which no file should
    listing = folder_for(files) / "scenes.txt"
    listing.write_text("\n".join(files), encoding="utf-8")
    return [str(listing), *(address for address in addresses if "://" in address)]


def login_variables(sources: Sequence[Source]) -> dict[str, str]:
    """The command sends these headers with every request, so no other server may be among its sources."""
    guarded = next((source for source in sources if source.headers), None)
    if guarded is None:
        return {}
    server = urlsplit(guarded.address)
    for other in sources:
        is_raster = Path(other.address).suffix.lower() in (".tif", ".tiff", ".jp2")  # a VRT or a list may name URLs
        is_same = urlsplit(other.address)[:2] == server[:2] and other.headers == guarded.headers
        if not (is_same or (is_raster and "://" not in other.address)):
            raise Failure(
                f"The login for {server.hostname} could reach other servers. Give that layer a run of its own."
            )
    return {"GDAL_HTTP_HEADERS": "\r\n".join(f"{name}: {value}" for name, value in guarded.headers.items())}


def _service(layer: QgsRasterLayer) -> Source | None:
    uri = QgsDataSourceUri()
    uri.setEncodedUri(layer.source())
    url = uri.param("url")
    has_dimensions = uri.param("tileDimensions") or layer.temporalProperties().isActive()
    if not url.startswith(("http://", "https://")) or has_dimensions:
        return None
    headers = _login_headers(url, uri.authConfigId()) if uri.authConfigId() else {}
    if headers is None:
        return None
    if uri.username():
        headers.setdefault(
            "Authorization", f"Basic {b64encode(f'{uri.username()}:{uri.password()}'.encode()).decode()}"
        )
    for name, _ in parse_qsl(layer.source()):
        if name == "referer" or name.startswith("http-header:"):
            headers[name.removeprefix("http-header:")] = uri.param(name)
    if uri.param("type") == "xyz":
        address = url.replace("%7B", "{").replace("%7D", "}") + (
            f"#maxzoom={uri.param('zmax')}" if uri.param("zmax") else ""
        )
    elif uri.param("tileMatrixSet"):
        wanted = {"SERVICE": "WMTS", "LAYER": uri.param("layers"), "STYLE": uri.param("styles")}
        address = _with_query(
            url, {**wanted, "FORMAT": uri.param("format"), "TILEMATRIXSET": uri.param("tileMatrixSet")}
        )
    else:
        wanted = {"SERVICE": "WMS", "LAYERS": ",".join(uri.params("layers")), "STYLES": ",".join(uri.params("styles"))}
        address = _with_query(url, {**wanted, "FORMAT": uri.param("format"), "CRS": uri.param("crs")})
    return Source(address, headers, is_service=True)


def _with_query(url: str, wanted: dict[str, str]) -> str:
    parts = urlsplit(url)
    own = [(name, value) for name, value in parse_qsl(parts.query) if name.upper() not in OGC_PARAMETERS]
    given = [(name, value) for name, value in wanted.items() if value]
    return parts._replace(query=urlencode([*own, *given], safe=":/,")).geturl()


def _login_headers(url: str, login: str) -> dict[str, str] | None:
    """None if headers cannot stand for that login."""
    manager = QgsApplication.authManager()
    if (method := manager.configAuthMethodKey(login)) and method not in HEADER_LOGINS:
        return None
    is_granted, request = manager.updateNetworkRequest(QNetworkRequest(QUrl(url)), login)
    if not is_granted:
        raise Failure(f"The layer's login ({login}) could not be opened. Check Settings > Options > Authentication.")
    headers = {bytes(name).decode(): bytes(request.rawHeader(name)).decode() for name in request.rawHeaderList()}
    return headers or None
