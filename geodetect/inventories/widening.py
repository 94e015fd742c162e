"""More tiles for a service's scene, where an object turns out to lie at the edge of those that were fetched."""

from dataclasses import replace

import numpy as np
import shapely

from geodetect.geometry import boxes
from geodetect.models.card import Card
from geodetect.raster.source import Source
from geodetect.scanning.records import Record

_MOST_WINDOWS = 100  # a larger scene has a margin of tiles anyway, and would be long to scan again
_CUT_SCALE = 3  # as much of a cut object may lie beyond the edge as was seen


def widened(source: Source, record: Record, card: Card) -> Source | None:
    """None if every detection was seen with its surroundings, and no near miss was cut."""
    if source.tiles is None or record.windows > _MOST_WINDOWS:
        return None
    needed = []
    for name in record.layers.keys() & {"detections", "candidates"}:
        columns = record.layers[name]
        bounds, is_cut = shapely.bounds(shapely.from_wkb(columns["geometry"])), np.array(columns["clipped"], bool)
        needed.append(boxes.scaled(bounds[is_cut], _CUT_SCALE))
        if name == "detections":
            needed.append(boxes.scaled(bounds, card.context))
    if not needed:
        return None
    tiles = source.tiles.with_ground(shapely.union_all(shapely.box(*np.concatenate(needed).T)))
    if tiles.runs == source.tiles.runs:
        return None
    from geodetect.raster.remote.tile_scene import header_of

    return replace(source, location=header_of(tiles), tiles=tiles)
