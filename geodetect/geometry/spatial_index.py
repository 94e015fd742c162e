"""Finding neighbours, and overlaying large polygons, in time that grows about as the input does."""

import numpy as np
import shapely

_MOST_VERTICES = 400
_MOST_HALVINGS = 24


def overlapping(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The (2, m) index pairs of boxes that touch."""
    if not len(first) or not len(second):
        return np.zeros((2, 0), np.intp)
    # A box's diagonal has the same bounds, and is cheaper to make.
    return shapely.STRtree(shapely.linestrings(second.reshape(-1, 2, 2))).query(
        shapely.linestrings(first.reshape(-1, 2, 2))
    )


def subdivided(polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same ground in pieces of few vertices, and the index of the polygon that each piece is from."""
    finished, finished_owners = [], []
    owners = np.arange(len(polygons))
    for halvings in range(_MOST_HALVINGS + 1):
        polygons, parents = shapely.get_parts(polygons, return_index=True)
        has_area = shapely.area(polygons) > 0
        polygons, owners = polygons[has_area], owners[parents[has_area]]
        is_done = (shapely.get_num_coordinates(polygons) <= _MOST_VERTICES) | (halvings == _MOST_HALVINGS)
        finished.append(polygons[is_done])
        finished_owners.append(owners[is_done])
        if is_done.all():
            break
        polygons, owners = _halves(polygons[~is_done]), np.tile(owners[~is_done], 2)
    return np.concatenate(finished), np.concatenate(finished_owners)


def _halves(polygons: np.ndarray) -> np.ndarray:
    """Cut across the longer side: all first halves, then all second ones."""
    west, south, east, north = shapely.bounds(polygons).T
    is_wide = east - west > north - south
    middle_x, middle_y = (west + east) / 2, (south + north) / 2
    first = shapely.box(west, south, np.where(is_wide, middle_x, east), np.where(is_wide, north, middle_y))
    second = shapely.box(np.where(is_wide, middle_x, west), np.where(is_wide, south, middle_y), east, north)
    return shapely.intersection(np.tile(polygons, 2), np.concatenate([first, second]))
