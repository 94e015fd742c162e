"""Scans a labelled image as a user would: saved as a GeoTIFF and given to `geodetect.scan`."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import geopandas
import numpy as np

import geodetect
from examples.draw_scenes import write_geotiff
from geodetect import metrics
from geodetect.learning.calibration import overlaps_in
from geodetect.learning.data.images import LabelledImage
from geodetect.models.detector import Detector

TOP_LEFT = (500_000, 5_600_000)


def scanned(image: LabelledImage, detector: Detector, min_score: float | None = 0) -> geopandas.GeoDataFrame:
    with tempfile.TemporaryDirectory() as folder:
        write_geotiff(path := Path(folder) / "image.tif", image.rgb, image.gsd_m, TOP_LEFT)
        return geodetect.scan(path, model=detector, min_score=min_score)


def boxes_in(found: geopandas.GeoDataFrame, image: LabelledImage) -> np.ndarray:
    """In the image's pixels."""
    west, south, east, north = ((found.bounds.to_numpy() - TOP_LEFT * 2) / image.gsd_m).T
    return np.column_stack([west, -north, east, -south])


def scan_image(image: LabelledImage, detector: Detector) -> tuple[np.ndarray, np.ndarray]:
    """Boxes and scores of everything down to the model's floor."""
    found = scanned(image, detector)
    return boxes_in(found, image), found["score"].to_numpy()


def scanned_overlaps(images: Sequence[LabelledImage], detector: Detector) -> list[metrics.Overlaps]:
    return [overlaps_in(image, *scan_image(image, detector)) for image in images]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, for the docs."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = ("-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
