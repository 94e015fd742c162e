"""Restricted EdgeBoxes: boxes that enclose contours, within the sizes and shapes that aircraft have."""

import cv2
import numpy as np

from geodetect.geometry import boxes
from geodetect.models.aircraft.settings import RlCnnSettings
from geodetect.models.crops import square_crops, squares

EDGE_STRIDE = 2
# Each spot's surroundings are resampled to one size, so that EdgeBoxes costs and behaves the same for any aircraft.
PATCH_PX = 64  # on fewer pixels EdgeBoxes skips its own refinement, and its boxes stay loose
PATCH_SPAN = 1.6
PATCHES_AT_ONCE = 16  # thinned as one tall picture that fits the processor's cache


def thinned(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """EdgeBoxes' two inputs: the ridges of an edge map, one pixel wide, and the angle of their normals in [0, pi)."""
    smooth = cv2.GaussianBlur(edges, (3, 3), 0)
    dx, dy = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    # The gradient vanishes on a ridge itself; the structure tensor takes its direction from both flanks.
    normals = cv2.phase(cv2.blur(dx * dx - dy * dy, (5, 5)), cv2.blur(2 * dx * dy, (5, 5))) / 2
    rows, columns = np.indices(edges.shape, np.float32)
    across, down = np.cos(normals), np.sin(normals)
    ahead, behind = (cv2.remap(smooth, columns + s * across, rows + s * down, cv2.INTER_LINEAR) for s in (1, -1))
    return edges * (1.01 * smooth >= np.maximum(ahead, behind)), normals


def edge_boxes(ridges: np.ndarray, normals: np.ndarray, most: int, min_area_px: float) -> np.ndarray:
    """EdgeBoxes' answer, best first."""
    finder = cv2.ximgproc.createEdgeBoxes(beta=0.7, maxBoxes=most, minBoxArea=min_area_px)
    found = np.array(finder.getBoundingBoxes(ridges, normals)[0], np.float32).reshape(-1, 4)
    # OpenCV counts from 1 and gives the first and last pixel inside; their centres are where the contour runs.
    return np.concatenate([found[:, :2], found[:, :2] + found[:, 2:]], axis=1) - 0.5


def within_limits(boxes_px: np.ndarray, settings: RlCnnSettings) -> np.ndarray:
    """The paper's restriction. EdgeBoxes itself has no largest size."""
    shorter, longer = np.sort(boxes.sizes(boxes_px), axis=1).T
    return (
        (shorter >= settings.min_side_px) & (longer <= settings.max_side_px) & (longer <= settings.max_aspect * shorter)
    )


def proposals_in_window(rgb: np.ndarray, settings: RlCnnSettings) -> np.ndarray:
    """Unrestricted proposals from the picture's own gradients, for the setting with no screen."""
    grey = cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1)
    gradient = cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)) / 255
    return edge_boxes(*thinned(gradient.clip(max=1)), settings.proposals, settings.min_side_px**2)


def spotlights(spots_px: np.ndarray) -> np.ndarray:
    """(n, side, side) weights that fade a patch beyond its spot: neighbours in a row have spots of their own."""
    offsets = ((np.arange(PATCH_PX, dtype=np.float32) + 0.5) / PATCH_PX * 2 - 1) * PATCH_SPAN
    sizes = boxes.sizes(spots_px)
    across, down = (sizes.max(axis=1) / sizes.T).astype(np.float32)[..., None] * offsets
    return ((PATCH_SPAN - np.sqrt(across[:, None] ** 2 + down[..., None] ** 2)) / 0.4).clip(0, 1)


def proposals_at_spots(edges: np.ndarray, spots_px: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Unrestricted proposals round each spot from the screen's edge map, best first, and the spot that each is for."""
    found_px, owners = [np.zeros((0, 4), np.float32)], [np.zeros(0, np.int64)]
    regions_px = squares(spots_px, PATCH_SPAN)
    for first in range(0, len(spots_px), PATCHES_AT_ONCE):
        rows = slice(first, first + PATCHES_AT_ONCE)
        patches = square_crops(edges, regions_px[rows] / EDGE_STRIDE, PATCH_PX) * spotlights(spots_px[rows])
        patches /= patches.max(axis=(1, 2), keepdims=True) + 1e-6  # a doubtful spot's faint outline still counts
        ridges, normals = (maps.reshape(patches.shape) for maps in thinned(patches.reshape(-1, PATCH_PX)))
        for spot, (own_ridges, own_normals) in enumerate(zip(ridges, normals, strict=True), first):
            in_patch = edge_boxes(own_ridges, own_normals, most, min_area_px=(PATCH_PX / PATCH_SPAN) ** 2 / 2)
            region = regions_px[spot]
            found_px.append(in_patch * (region[2] - region[0]) / PATCH_PX + region[[0, 1, 0, 1]])
            owners.append(np.full(len(in_patch), spot))
    return np.concatenate(found_px), np.concatenate(owners)
