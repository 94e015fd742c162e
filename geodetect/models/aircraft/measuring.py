"""Measures found aircraft with the pose network."""

from collections.abc import Sequence

import numpy as np

from geodetect.geometry import boxes
from geodetect.models.aircraft.settings import RlCnnSettings
from geodetect.models.crops import squares
from geodetect.models.refine import VIEWS, Pictures, answers_by_view, by_picture
from geodetect.models.runtime import Network


def measure(
    network: Network, pictures: Pictures, boxes_px: Sequence[np.ndarray], settings: RlCnnSettings, views: int
) -> tuple[np.ndarray, np.ndarray]:
    """For all boxes in turn: poses as `Detections` holds them, and from 0 to 1 how sure each nose is of its end."""
    squares_px = squares(np.concatenate(boxes_px), settings.crop_span)
    noses, axes, sizes_px = answers_by_view(
        network, pictures, by_picture(squares_px, boxes_px), settings.crop_px, views
    )
    noses, axes = (vectors[..., 0] + 1j * vectors[..., 1] for vectors in (noses, axes))
    for view, (mirror_x, mirror_y, swap) in enumerate(VIEWS[:views]):
        # Each is a mirroring in the line at some angle a, which takes the angle t to 2a - t.
        for is_applied, twice_the_line in ((swap, 1j), (mirror_y, 1), (mirror_x, -1)):
            if is_applied:
                noses[view], axes[view] = twice_the_line * noses[view].conj(), twice_the_line**2 * axes[view].conj()
    along = np.exp(0.5j * np.angle(axes.mean(axis=0)))
    sureness = (noses.mean(axis=0) * along.conj()).real
    nose = np.where(sureness < 0, -along, along)
    sizes_px = sizes_px.mean(axis=0) * boxes.sizes(squares_px) / settings.crop_px
    return np.column_stack([np.arctan2(nose.real, -nose.imag), sizes_px]), np.abs(sureness).clip(max=1)
