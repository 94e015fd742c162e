"""A picture of some of the labels on their imagery, by which a user sees at once if they are misplaced."""

from collections.abc import Sequence
from itertools import zip_longest

import cv2
import numpy as np

from geodetect.geometry import boxes
from geodetect.learning.data.images import LabelledImage
from geodetect.models.crops import square_crops, squares

SIDE_PX, SPAN, COLUMNS, ROWS = 160, 2.0, 8, 6
BOX_RGB = (255, 214, 10)


def contact_sheet(images: Sequence[LabelledImage], labels: Sequence[str]) -> bytes:
    """As a PNG. Each row is of one class, and the classes take turns."""
    rng = np.random.default_rng(0)
    rows_by_class = []
    for index, name in enumerate(labels):
        own = [
            (image, row)
            for image in images
            for row in np.flatnonzero(image.labels == 0).tolist()
            if image.class_of(row) == index
        ]
        chosen = [own[each] for each in rng.permutation(len(own))[: COLUMNS * ROWS]]
        crops = [_outlined(image, row, name) for image, row in chosen]
        crops += [np.zeros((SIDE_PX, SIDE_PX, 3), np.uint8)] * (-len(crops) % COLUMNS)
        rows_by_class.append([np.hstack(crops[first : first + COLUMNS]) for first in range(0, len(crops), COLUMNS)])
    rows = [row for turn in zip_longest(*rows_by_class) for row in turn if row is not None]
    return cv2.imencode(".png", np.vstack(rows[: max(ROWS, len(labels))])[..., ::-1])[1].tobytes()


def _outlined(image: LabelledImage, row: int, name: str) -> np.ndarray:
    square_px = squares(image.boxes_px[[row]], SPAN)
    (crop,) = square_crops(image.rgb, square_px, SIDE_PX)
    corners = (image.boxes_px[row].reshape(2, 2) - square_px[0, :2]) * SIDE_PX / boxes.sizes(square_px[0])
    top_left, bottom_right = corners.round().astype(int).tolist()
    cv2.rectangle(crop, top_left, bottom_right, BOX_RGB)
    cv2.rectangle(crop, (0, 0), (SIDE_PX, 15), (0, 0, 0), cv2.FILLED)
    return cv2.putText(crop, name, (3, 11), cv2.FONT_HERSHEY_SIMPLEX, 0.4, BOX_RGB, 1, cv2.LINE_AA)
