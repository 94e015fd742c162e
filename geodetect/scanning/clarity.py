"""Ground that has pixels but was not seen: under cloud, or enlarged from imagery that is too coarse."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from geodetect.geometry.geodesy import polygonal
from geodetect.models.card import Card
from geodetect.models.clarity.judge import ENLARGED, SHARP, UNSURE, ClarityJudge
from geodetect.models.detector import Window
from geodetect.raster.levels import Span
from geodetect.raster.outlines import outline

CELL_PX = 128  # sharpness is judged once in each square of this side
_NEIGHBOURHOOD = 5  # cells a side
_FEWEST_VOTES, _MAJORITY = 3, 2  # enlarged cells that a neighbourhood needs, and how many for each sharp one


@dataclass(frozen=True)
class Clarity:
    """Of one window. Geometry is in grid pixels."""

    cloud_px: shapely.Geometry | None
    cells: np.ndarray  # (n, 3) int32: column, row, and SHARP, UNSURE or ENLARGED


NO_CELLS = np.zeros((0, 3), np.int32)


def clarity_of(
    window: Window, span: Span, own_px: shapely.Polygon, judge: ClarityJudge, card: Card, finds_cloud: bool
) -> Clarity:
    """`own_px` is the part of the window that it answers for."""
    left, top, right, bottom = np.clip(own_px.bounds, span[:2] * 2, span[2:] * 2)
    # Each cell belongs to the window that holds its corner.
    columns, rows = (
        np.arange(np.ceil(start / CELL_PX), end / CELL_PX) for start, end in ((left, right), (top, bottom))
    )
    cells = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2).astype(np.int32)
    points_px = ((cells + 0.5) * CELL_PX - span[:2]).clip(0, np.subtract(window.valid.shape[::-1], 1))
    states = judge.sharpness(window, points_px, card.coarsest_gsd_m / card.gsd_m)

    cloud_px = None
    if finds_cloud or (states == ENLARGED).any():
        hidden, cell_px = judge.cloud(window, card.gsd_m)
        x, y = (points_px // cell_px).astype(int).T
        states[hidden[y, x]] = UNSURE  # cloud is smooth at any resolution
        if finds_cloud and hidden.any():
            shape = shapely.transform(outline(hidden), lambda points: points * cell_px + span[:2])
            cloud_px = polygonal(shapely.intersection(shapely.make_valid(shape), own_px))
    return Clarity(cloud_px, np.column_stack([cells, states]).astype(np.int32))


def enlarged_ground(cells_by_window: Sequence[np.ndarray]) -> shapely.Geometry:
    """In grid pixels. Smooth ground, of which one cannot tell, goes with the nearest of which one can."""
    cells = np.concatenate([NO_CELLS, *cells_by_window])
    if not (cells[:, 2] == ENLARGED).any():
        return shapely.MultiPolygon()
    corner = cells[:, :2].min(axis=0)
    columns, rows = (cells[:, :2] - corner).T
    states = np.full((rows.max() + 1, columns.max() + 1), UNSURE, np.int8)
    states[rows, columns] = cells[:, 2]

    def votes(state: int) -> np.ndarray:
        size = (_NEIGHBOURHOOD,) * 2
        return cv2.boxFilter(
            (states == state).view(np.uint8), -1, size, normalize=False, borderType=cv2.BORDER_CONSTANT
        )

    # One soft patch proves nothing: a slope or a shadow can look enlarged.
    is_enlarged = (states == ENLARGED) & (votes(ENLARGED) >= np.maximum(_FEWEST_VOTES, _MAJORITY * votes(SHARP)))
    if not is_enlarged.any():
        return shapely.MultiPolygon()
    to_enlarged, to_sharp = (
        cv2.distanceTransform((~known).view(np.uint8), cv2.DIST_L2, 3) for known in (is_enlarged, states == SHARP)
    )
    return shapely.transform(outline(to_enlarged <= to_sharp), lambda points: (points + corner) * CELL_PX)
