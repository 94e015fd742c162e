"""Makes the model-labelled poses that aircraft are measured by, since the data hold only boxes.

Mirror symmetry gives the axis of the large, clear aircraft, and swept wings or a tailplane tell nose from tail. A
network that has learnt those then labels all aircraft, and learns again. Sizes come from tight boxes alone.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from geodetect.geometry import boxes
from geodetect.learning.data.images import LabelledImage
from geodetect.models.aircraft.measuring import measure
from geodetect.models.aircraft.settings import RlCnnSettings
from geodetect.models.crops import warped, with_alpha
from geodetect.models.runtime import Network

SIDE_PX, SPAN = 48, 1.35
LEAST_SEED_PX = 22  # of a box's longer side
SEED_SHARE = 0.5  # the more symmetric of those
CLEAR_SWEEP, CLEAR_TAILPLANE, FAR_FORWARD = 0.06, 0.3, 0.22  # chosen by looking at contact sheets
SURE_NOSE = 0.6
TIGHT_SOURCES = ("hrplanes", "simd")
ON_AXIS = np.radians(5)  # within this of an image axis, a tight box's sides are the length and the span

_OFFSETS = (np.arange(SIDE_PX) + 0.5) / SIDE_PX * 2 - 1
_SPOTLIGHT = ((0.95 - np.hypot(*np.meshgrid(_OFFSETS, _OFFSETS))) / 0.25).clip(0, 1).astype(np.float32)


def nose_up(image: LabelledImage, box_px: np.ndarray, heading: float, side: int = SIDE_PX) -> np.ndarray:
    """A crop turned so that `heading` points up."""
    cos, sin = np.cos(heading), np.sin(heading)
    linear = np.array([[cos, sin], [-sin, cos]]) * side / (SPAN * boxes.sizes(box_px).max())
    return warped(image.rgb, linear, side / 2 - linear @ boxes.centres(box_px), side, cv2.BORDER_REPLICATE)


def _bright_parts(rgb: np.ndarray) -> np.ndarray:
    """What is brighter than its surroundings. Shadows, which are not symmetric, are left out."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return np.sqrt((grey - np.median(grey)).clip(min=0)) * _SPOTLIGHT


def _symmetry(bright: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of (n, side, side) pictures: how like its mirror image it is, about the best upright line, and where."""
    bright = bright - np.stack([cv2.blur(each, (11, 11)) for each in bright])
    # Convolving each row with itself compares it with its mirror image about every line at once.
    likeness = np.fft.irfft((np.fft.rfft(bright, 2 * SIDE_PX) ** 2).sum(axis=1))[:, SIDE_PX - 10 : SIDE_PX + 9]
    return likeness.max(axis=1) / ((bright**2).sum(axis=(1, 2)) + 1e-6), (likeness.argmax(axis=1) - 9) / 2


def mirror_axis(image: LabelledImage, box_px: np.ndarray, angles: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The angle at which an aircraft is most symmetric, how much so, and its bright parts turned upright."""
    bright = _bright_parts(nose_up(image, box_px, 0))
    middle = ((SIDE_PX - 1) / 2,) * 2
    turns = (cv2.getRotationMatrix2D(middle, angle, 1) for angle in np.degrees(angles))
    turned = np.stack([cv2.warpAffine(bright, turn, bright.shape) for turn in turns])
    likeness, shifts = _symmetry(turned)
    best = likeness.argmax()
    return angles[best], likeness[best], np.roll(turned[best], -round(shifts[best]), axis=1)


def nose_side(upright: np.ndarray) -> float:
    """1 if an upright aircraft's nose is at the top, -1 if at the bottom, and NaN if its shape does not say."""
    both_sides = np.minimum(upright, upright[:, ::-1])  # what lies on one side only is a bridge or a neighbour
    down, across = (slopes[:, _OFFSETS > 0.17] for slopes in np.gradient(cv2.GaussianBlur(both_sides, (0, 0), 0.8)))
    sweep = -(across * down).sum() / ((across**2 + down**2).sum() + 1e-6)
    wings = both_sides[:, np.abs(_OFFSETS) > 0.4].sum(axis=1) ** 2
    wings_at = (wings * _OFFSETS).sum() / (wings.sum() + 1e-6)
    if abs(wings_at) >= FAR_FORWARD and abs(sweep) < 2 * CLEAR_SWEEP:  # a light aircraft's straight wing is at its nose
        return -np.sign(wings_at)
    if abs(sweep) >= CLEAR_SWEEP:
        return np.sign(sweep)
    # With straight wings amidships, the end with the tailplane is the wider one.
    beside_fuselage = both_sides[:, (np.abs(_OFFSETS) > 0.1) & (np.abs(_OFFSETS) < 0.26)].mean(axis=1)
    bottom, top = beside_fuselage[_OFFSETS > 0.52].sum(), beside_fuselage[_OFFSETS < -0.52].sum()
    tailplane = (bottom - top) / (bottom + top + 5)
    return np.sign(tailplane) if abs(tailplane) >= CLEAR_TAILPLANE else np.nan


def labelled_by_symmetry(images: Sequence[LabelledImage]) -> list[LabelledImage]:
    large = [
        (index, row)
        for index, image in enumerate(images)
        for row in np.flatnonzero((image.labels == 0) & (boxes.sizes(image.boxes_px).max(axis=1) >= LEAST_SEED_PX))
    ]
    angles = np.radians(np.arange(0, 180, 3))
    found = (mirror_axis(images[index], images[index].boxes_px[row], angles) for index, row in large)
    axes, likeness, upright = map(np.array, zip(*found, strict=True))
    seeds = np.flatnonzero(likeness >= np.quantile(likeness, 1 - SEED_SHARE))
    headings = [np.full(len(image.labels), np.nan) for image in images]
    for seed in seeds:
        index, row = large[seed]
        headings[index][row] = axes[seed] + np.pi * (1 - nose_side(upright[seed])) / 2
    return [with_headings(image, own) for image, own in zip(images, headings, strict=True)]


def labelled_by_network(
    images: Sequence[LabelledImage], network: Network, settings: RlCnnSettings
) -> list[LabelledImage]:
    """Headings on which the network's eight views agree."""
    labelled = []
    for image in images:
        headings, rows = np.full(len(image.labels), np.nan), image.labels == 0
        if rows.any():
            poses, sureness = measure(network, [with_alpha(image.window(image.gsd_m))], [image.targets_px], settings, 8)
            headings[rows] = np.where(sureness >= SURE_NOSE, poses[:, 0], np.nan)
        labelled.append(with_headings(image, headings))
    return labelled


def with_headings(image: LabelledImage, headings: np.ndarray) -> LabelledImage:
    """And with the sizes of those that point along an image axis, where the box is tight and whole."""
    sizes = boxes.sizes(image.boxes_px)
    sizes = sizes / sizes.max(axis=1, keepdims=True).clip(min=1)
    points_up, points_across = np.abs(np.sin(headings)) < np.sin(ON_AXIS), np.abs(np.cos(headings)) < np.sin(ON_AXIS)
    is_whole = (image.boxes_px[:, :2] > 1).all(axis=1) & (image.boxes_px[:, 2:] < image.size_px - 1).all(axis=1)
    is_sized = (points_up | points_across) & is_whole & (image.source in TIGHT_SOURCES)
    length_and_span = np.where(points_up[:, None], sizes[:, ::-1], sizes)
    return replace(image, poses=np.column_stack([headings, np.where(is_sized[:, None], length_and_span, np.nan)]))


def contact_sheet(images: Sequence[LabelledImage], columns: int = 16, rows: int = 10, seed: int = 0) -> np.ndarray:
    """Labelled aircraft at random, each turned so that its nose should point up."""
    posed: list[tuple[LabelledImage, np.ndarray, float]] = [
        (image, box_px, heading)
        for image in images
        if image.poses is not None
        for box_px, heading in zip(image.boxes_px, image.poses[:, 0], strict=True)
        if np.isfinite(heading)
    ]
    chosen = np.random.default_rng(seed).choice(len(posed), (rows, columns), replace=len(posed) < rows * columns)
    crops = [[nose_up(image, box, heading, 96) for image, box, heading in (posed[i] for i in row)] for row in chosen]
    return np.vstack([np.hstack(row) for row in crops])
