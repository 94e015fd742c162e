"""What a run asks of its services, and what it says when they show nothing."""

from collections.abc import Sequence

import geopandas
import pandas

from geodetect.errors import SceneError
from geodetect.geometry.geodesy import WGS84
from geodetect.inputs.areas import read_areas
from geodetect.models.card import Card
from geodetect.raster.remote.addresses import host_of
from geodetect.raster.remote.tiles import MISSING
from geodetect.results.site_status import REACH_PX
from geodetect.scanning.options import ScanOptions
from geodetect.scanning.progress import Progress
from geodetect.scanning.records import Record
from geodetect.sources.gathering import Gathered
from geodetect.sources.services.wanted import Wanted


def wanted_by(card: Card, options: ScanOptions, sites: pandas.DataFrame | None, reach_m: float | None) -> Wanted:
    """The AOI; or else the ground in which a site's find may lie."""
    areas = options.aoi
    if areas is None and sites is not None:
        places = geopandas.GeoSeries(sites["geometry"].to_numpy(), crs=WGS84)
        # However near its find must be, a site is judged only if the ground round it was seen.
        areas = read_areas(places, "register", max(reach_m or REACH_PX * card.gsd_m, REACH_PX * card.gsd_m / 2))
    is_round_sites = options.aoi is None and areas is not None
    return Wanted(areas, is_round_sites, card.gsd_m, card.coarsest_gsd_m, 2 * card.overlap_px, options.date)


def tell_of_unseen_ground(
    gathered: Gathered, records: Sequence[Record], is_inventory: bool, progress: Progress
) -> None:
    """A mistyped address and a level that is too coarse both look like a service with nothing to show."""
    own = [(record, tiles) for record in records if (tiles := gathered.source(record.scene).tiles)]
    blank = [tiles for record, tiles in own if "coverage" not in record.layers]
    if not blank:
        return
    host = host_of(blank[0].matrix.address)
    if len(blank) == len(records):
        if all(tiles.content(tile) == MISSING for tiles in blank for tile in tiles):
            raise SceneError(f"{host} has none of the tiles, so nothing was written. Check the address and --zoom.")
        if not is_inventory:
            raise SceneError(
                f"{host} shows none of this ground: it sends placeholders, or imagery that was enlarged from too "
                "coarse a resolution. Use finer imagery."
            )
    progress.message(
        f"{len(blank):,} of {len(own):,} places are not covered: {host} has no tiles of them, only placeholders, or "
        "imagery that was enlarged from too coarse a resolution."
    )
