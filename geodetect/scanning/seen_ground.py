"""The ground that a scan really saw, put together from what its windows say."""

from dataclasses import dataclass

import numpy as np
import shapely

from geodetect.errors import SceneError
from geodetect.geometry.geodesy import polygonal
from geodetect.models.card import Card, title_of
from geodetect.scanning.clarity import enlarged_ground
from geodetect.scanning.detections import GridDetections
from geodetect.scanning.outcome import Outcome
from geodetect.scanning.prepared import PreparedScene

_MOST_STEPS = 10_000
_REFUSED_SHARE = 0.9  # of the clear ground: a scene with so much enlarged is refused as a whole
_GLARE_PX = 48  # the cloud network's cells are coarse, so a white object spills this far over its box


@dataclass(frozen=True)
class Seen:
    coverage_px: shapely.MultiPolygon
    cloud_share: float | None = None  # of the imagery that was to be looked at; None if nothing looked for cloud
    enlarged_share: float = 0.0
    hidden_px: shapely.Geometry | None = None  # what was to be looked at, but lies under cloud or a mask


class GroundTally:
    """Takes the windows row by row, and joins each row at once so that memory stays flat."""

    def __init__(self, prepared: PreparedScene) -> None:
        self._prepared = prepared
        self._gaps: list[shapely.Geometry] = []
        self._clouds: list[shapely.Geometry] = []
        self._cells: list[np.ndarray] = []

    def add_row(self, outcomes: list[Outcome], cells_px: list[shapely.Polygon]) -> None:
        gaps = shapely.intersection(np.array([outcome.gaps_px for outcome in outcomes], object), cells_px)
        self._gaps.append(polygonal(shapely.union_all(gaps)).simplify(0))
        self._clouds.append(shapely.union_all([outcome.clarity.cloud_px for outcome in outcomes]))
        self._cells += [outcome.clarity.cells for outcome in outcomes]

    def seen(self, found: GridDetections, card: Card) -> Seen:
        prepared = self._prepared
        imaged = prepared.ground_px.difference(shapely.union_all(self._gaps))
        # A slanting collar is traced as a staircase of pixels, whose steps say nothing and slow every later overlay.
        imaged = polygonal(
            imaged.simplify(1) if shapely.get_num_coordinates(self._gaps).sum() > _MOST_STEPS else imaged
        )

        cloud = _without_finds(shapely.union_all(self._clouds), found, prepared.min_score(card))
        clear = imaged if cloud.is_empty else polygonal(imaged.difference(cloud))
        enlarged = enlarged_ground(self._cells)
        sharp = clear if enlarged.is_empty else polygonal(clear.difference(shapely.make_valid(enlarged)))
        if sharp.area < (1 - _REFUSED_SHARE) * clear.area:
            if prepared.scene.source.tiles:  # a service is often coarse in some places, and that is no failure
                return Seen(shapely.MultiPolygon(), enlarged_share=1.0)
            raise SceneError(
                f"{prepared.scene.name}: its resolution is too coarse for {title_of(card.labels)}. Its pixels are "
                f"{prepared.scene.gsd_m:.3g} m, but they were enlarged from imagery beyond the limit of "
                f"{card.coarsest_gsd_m:g} m. Use finer imagery."
            )

        marked = prepared.marked_cloud_px
        whole = imaged.area + (marked.area if marked is not None else 0)
        wanted = prepared.grid.footprint if prepared.aoi_px is None else prepared.grid.footprint & prepared.aoi_px
        wanted = wanted if prepared.own_px is None else wanted & prepared.own_px
        hidden = polygonal(shapely.union(cloud & imaged, prepared.masked_px & wanted))
        if not whole:
            return Seen(sharp, hidden_px=hidden)
        is_known = prepared.options.finds_cloud or marked is not None
        cloud_share = round(1 - clear.area / whole, 4) if is_known else None
        return Seen(sharp, cloud_share, (clear.area - sharp.area) / whole, hidden)


def _without_finds(cloud_px: shapely.Geometry, found: GridDetections, min_score: float) -> shapely.Geometry:
    """What was detected was seen, whatever looked like cloud there. A patch no larger than a find is that object."""
    if cloud_px.is_empty:
        return cloud_px
    patches = shapely.get_parts(cloud_px)
    surroundings = shapely.box(*(found.boxes_px + np.multiply([-1, -1, 1, 1], _GLARE_PX)).T)
    objects, _ = shapely.STRtree(surroundings).query(patches, predicate="within")
    cloud_px = shapely.multipolygons(np.delete(patches, objects))
    if cloud_px is None or cloud_px.is_empty:
        return shapely.MultiPolygon()
    detections = shapely.box(*found[found.scores >= min_score].boxes_px.T)
    shapely.prepare(cloud_px)
    return cloud_px.difference(shapely.union_all(detections[shapely.intersects(cloud_px, detections)])).simplify(0)
