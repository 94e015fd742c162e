"""What one window gave."""

from dataclasses import dataclass

import shapely

from geodetect.scanning.clarity import Clarity
from geodetect.scanning.detections import GridDetections


@dataclass(frozen=True)
class Outcome:
    detections: GridDetections
    gaps_px: shapely.Geometry | None  # its ground that has no imagery
    clarity: Clarity
