"""The XML in which a WMTS or a WMS describes itself."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pyproj import CRS
from pyproj.exceptions import CRSError

from geodetect.geometry.geodesy import parsed_crs
from geodetect.raster.remote.client import Client
from geodetect.sources.services.layer import WEB_MERCATOR

_OLD_MERCATOR_CODES = {"900913", "102100", "102113", "3785"}


def read_capabilities(address: str, client: Client, kind: str) -> Element:
    """Without namespaces, which servers use as they please."""
    reply = client.request(address)
    try:
        root = ElementTree.fromstring(reply.body.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError):
        root = None
    if root is None or not root.tag.endswith("Capabilities"):
        raise reply.refusal(f"the capabilities of a {kind}")
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def text_of(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def texts_of(element: Element, path: str) -> list[str]:
    return [each.text.strip() for each in element.findall(path) if each.text]


def crs_named(name: str) -> CRS | None:
    """From a code, a URN or a URL. None if it is unknown."""
    if re.search(r"CRS:?84$", name):
        return parsed_crs("OGC:CRS84")
    code = re.search(r"(?:EPSG|ESRI|OSGEO)\b.*\b(\d+)$", name, re.IGNORECASE)
    try:
        return code and parsed_crs(WEB_MERCATOR if code[1] in _OLD_MERCATOR_CODES else f"EPSG:{code[1]}")
    except CRSError:
        return None


def is_north_first(crs: CRS) -> bool:
    return [axis.direction for axis in crs.axis_info[:2]] == ["north", "east"]


def map_crs(crs: CRS) -> str:
    """What a result is written in. We always put east first, so CRS84 is plain WGS 84."""
    return "EPSG:4326" if crs.srs == "OGC:CRS84" else crs.srs


def preferred(offered: Sequence[str], liked: Sequence[str]) -> str:
    return next((each for each in liked if each in offered), offered[0] if offered else liked[-1])
