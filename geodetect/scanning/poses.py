"""Each aircraft's heading, length and span, from the working grid to the ground."""

import numpy as np

from geodetect.geometry.geodesy import lon_lat, offsets_m
from geodetect.raster.grid import Grid
from geodetect.scanning.detections import GridDetections

LEAST_PX = 12  # of an aircraft's longer dimension, in the pixels of the imagery or of the grid, whichever are coarser


def pose_columns(found: GridDetections, grid: Grid) -> dict[str, list[float | None]]:
    """None where an aircraft is too small to tell or is cut by the imagery's edge, and for a heading with no CRS."""
    angles, sizes_m = found.poses[:, 0], found.poses[:, 1:] * grid.pixel_m.mean()
    headings = np.full(len(found), np.nan)
    if grid.scene.crs and len(found):
        # The grid's up is the map's north, which may be far from the true one.
        ahead_px = found.centres_px + LEAST_PX * np.nan_to_num(np.column_stack([np.sin(angles), -np.cos(angles)]))
        east, north = offsets_m(
            *(lon_lat(grid.to_map(each), grid.scene.crs) for each in (found.centres_px, ahead_px))
        ).T
        headings = np.where(np.isnan(angles), np.nan, np.degrees(np.arctan2(east, north)).round() % 360)
    is_told = (sizes_m.max(axis=1) >= LEAST_PX * max(grid.gsd_m, grid.scene.gsd_m)) & ~found.clipped
    columns = {"heading_deg": headings, "length_m": sizes_m[:, 0].round(1), "span_m": sizes_m[:, 1].round(1)}
    return {
        name: np.where(is_told & np.isfinite(values), values, np.array(None)).tolist()
        for name, values in columns.items()
    }
