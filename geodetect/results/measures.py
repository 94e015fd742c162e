"""The size and the centre of a box, whether the model or the user drew it."""

import numpy as np
import shapely
from pyproj import CRS

from geodetect.geometry.geodesy import lon_lat, offsets_m

_SKEW = 0.01  # of its diagonal: how far a box may be from a parallelogram


def measures(shapes: np.ndarray, crs: CRS | None, scales: np.ndarray) -> np.ndarray:
    """(n, 4): `width_m`, `height_m`, `lon` and `lat`. `scales` is (n, 2), as in `SceneFacts`."""
    corners = _corners(shapes)
    first, second, _, last = corners.transpose(1, 0, 2)
    if crs is None:
        sides, centres = np.stack([last - first, second - first]), np.full((len(shapes), 2), np.nan)
    else:
        start, *ends, centres = np.split(lon_lat(np.concatenate([first, last, second, corners.mean(axis=1)]), crs), 4)
        sides = np.stack([offsets_m(start, end).reshape(-1, 2) for end in ends])
    lengths = np.hypot(sides[..., 0], sides[..., 1]).T
    # A GIS may start a ring at any corner. The width is the side that runs more nearly east.
    is_turned = np.abs(sides[0, :, 0] * sides[1, :, 1]) < np.abs(sides[0, :, 1] * sides[1, :, 0])
    sizes = np.where(is_turned[:, None], lengths[:, ::-1], lengths)
    return np.column_stack([(sizes * scales).round(2), centres.round(7)])


def _corners(shapes: np.ndarray) -> np.ndarray:
    """(n, 4, 2): a box's own corners, which may be turned against the map's axes; of any other shape, its bounds'."""
    corners = shapely.bounds(shapes)[:, [0, 3, 0, 1, 2, 1, 2, 3]].reshape(-1, 4, 2)
    rows = np.flatnonzero(shapely.get_num_coordinates(shapes) == 5)
    own = shapely.get_coordinates(shapes[rows]).reshape(-1, 5, 2)[:, :4]
    skew = np.linalg.norm(own[:, 0] + own[:, 2] - own[:, 1] - own[:, 3], axis=1)
    is_box = skew <= _SKEW * np.linalg.norm(own[:, 0] - own[:, 2], axis=1)
    corners[rows[is_box]] = own[is_box]
    return corners
