"""What a run wants of a service: which ground, how fine, and of when."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import shapely

from geodetect.errors import VectorError
from geodetect.geometry.geodesy import polygonal, to_wgs84
from geodetect.geometry.lonlat_boxes import grown
from geodetect.inputs.areas import Areas
from geodetect.models.detector import WINDOW_PX

_NEIGHBOURS_PX = WINDOW_PX / 4  # areas this close share windows, so they are cheaper as one scene


@dataclass(frozen=True)
class Wanted:
    areas: Areas | None
    # The areas lie round the sites of a register. Otherwise they are the AOI, which every scene is cut to anyway.
    is_round_sites: bool
    gsd_m: float  # the model's
    coarsest_gsd_m: float
    margin_px: int  # how far an object with its centre on the ground, and its surroundings, may reach beyond it
    date: datetime | None = None

    @cached_property
    def grounds_deg(self) -> list[shapely.MultiPolygon]:
        """The areas in groups of neighbours, from west to east. None crosses the antimeridian."""
        if self.areas is None:
            return []
        table = self.areas.table
        if table.crs is None:
            raise VectorError(f"{self.areas.name} has no CRS. Assign one in your GIS, or restore its .prj file.")
        parts = shapely.get_parts(to_wgs84(shapely.get_parts(table.geometry.to_numpy()), table.crs))
        surroundings = shapely.box(*grown(shapely.bounds(parts), _NEIGHBOURS_PX * self.gsd_m).T)
        groups = shapely.get_parts(shapely.union_all(surroundings))
        group_of, part_of = shapely.STRtree(parts).query(groups, "intersects")
        members = np.split(shapely.make_valid(parts)[part_of], np.flatnonzero(np.diff(group_of)) + 1)
        return sorted((polygonal(shapely.union_all(group)) for group in members), key=lambda ground: ground.bounds)
