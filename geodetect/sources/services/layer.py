"""What XYZ, WMTS and WMS have in common once their address has been understood."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from geodetect.errors import SceneError
from geodetect.raster.remote.tiles import TileMatrix

WEB_MERCATOR = "EPSG:3857"
HALF_EQUATOR_M = math.pi * 6_378_137
FINEST_ZOOM = 23
_MOST_LISTED = 12


@dataclass(frozen=True, repr=False)
class TileLayer:
    matrices: Sequence[TileMatrix]  # from coarse to fine
    bounds_deg: tuple[float, ...] | None = None  # outside which it has no imagery
    acquired: datetime | None = None
    is_described: bool = True  # XYZ says neither which levels exist nor how large its tiles are
    own_ground_deg: tuple[float, ...] | None = None  # the address's BBOX, for a run that names no ground


def chosen_layer(service: str, offered: Sequence[str], asked: str | None, parameter: str) -> str:
    if asked in offered or (asked is None and len(offered) == 1):
        return asked or offered[0]
    listed = ", ".join(offered[:_MOST_LISTED]) + (" and more" if len(offered) > _MOST_LISTED else "")
    problem = f"has no {asked}" if asked else "offers a choice"
    remedy = f"Add {parameter} with one of: {listed}." if offered else "It offers nothing: check the address."
    raise SceneError(f"{service} {problem}. {remedy}")
