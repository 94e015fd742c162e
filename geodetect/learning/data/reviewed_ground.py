"""The ground of a result that its review speaks of."""

import numpy as np
import pandas
import shapely

from geodetect.geometry.geodesy import WGS84, polygonal, reprojected
from geodetect.geometry.lonlat_boxes import grown, in_degrees, neighbours
from geodetect.results.acquisitions import SAME_MOMENT, as_text
from geodetect.results.derived import Derived
from geodetect.results.result import geometries
from geodetect.results.schema import CONFIRMED_NONE, DATETIME, column
from geodetect.results.site_status import REACH_PX
from geodetect.results.verdicts import REJECTED, is_vouched_for


def labelled_ground(derived: Derived) -> pandas.DataFrame:
    """Each `scene`, its `geometry` in the result's CRS, and whether it `has_confirmed_site`.

    A known site with no accepted or drawn find probably has an object that the model missed. Its ground is no
    background unless the user has confirmed, on that date, that there is none.
    """
    result = derived.result
    table = result.scenes[["scene", "acquired"]].assign(geometry=geometries(result.scenes), has_confirmed_site=False)
    if result.sites is None:
        return table
    sites, finds = result.sites.dropna(subset="geometry"), derived.finds.dropna(subset="geometry")
    sites_deg = shapely.bounds(in_degrees(geometries(sites), WGS84))
    finds_deg = shapely.bounds(in_degrees(geometries(finds), result.crs)).reshape(-1, 4)
    reach_m = result.match_distance_m or REACH_PX * result.target.gsd_m
    is_found = np.isin(np.arange(len(sites)), neighbours(sites_deg, finds_deg[is_vouched_for(finds)], reach_m).first)

    # A little wider than the reach, so that no rim of a site's own scene is left over.
    surroundings_deg = grown(sites_deg, 1.02 * reach_m)
    site_of, scene_of = result.coverage.touching(surroundings_deg)
    said = sites.get(CONFIRMED_NONE, pandas.Series(None, sites.index, object)).iloc[site_of].reset_index(drop=True)
    taken = table["acquired"].iloc[scene_of].reset_index(drop=True)
    is_confirmed = (abs(column(said, DATETIME) - taken) <= 2 * SAME_MOMENT) | (
        taken.isna() & (said == as_text(pandas.NaT))
    )
    table.loc[np.unique(scene_of[is_confirmed]), "has_confirmed_site"] = True

    is_open = ~is_found[site_of] & ~is_confirmed.to_numpy(bool)
    unknown = reprojected(shapely.box(*surroundings_deg[site_of[is_open]].T), WGS84, result.crs)
    rejected = shapely.STRtree(geometries(finds[finds["verdict"] == REJECTED]))
    grounds = geometries(table)
    for scene, members in pandas.Series(unknown).groupby(scene_of[is_open]):
        left_out = shapely.union_all(members.to_numpy())
        known_mistakes = shapely.union_all(rejected.geometries[rejected.query(left_out)])
        grounds[scene] = polygonal(shapely.make_valid(grounds[scene]) - (left_out - known_mistakes))
    return table.assign(geometry=grounds)
