"""The three ways in which YOLO graphs give their boxes, told apart by the shape of the output."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geodetect.geometry import boxes
from geodetect.models.detector import Detections

V5, V8, END_TO_END = "v5", "v8", "end-to-end"
_STRIDES = (4, 8, 16, 32, 64)
_V5_ANCHORS = 3  # in each cell


@dataclass(frozen=True)
class Layout:
    name: str
    classes: int | None  # an end-to-end output does not show how many there are

    def decoded(self, output: np.ndarray, floor: float) -> Detections:
        """One picture's boxes that score at least `floor`, each with its best class."""
        rows = (output.T if self.name == V8 else output).astype(np.float32)
        if self.name == END_TO_END:
            found = Detections(rows[:, :4], rows[:, 4], np.nan_to_num(rows[:, 5]).astype(np.int64))
        else:
            by_class = rows[:, 4:] if self.name == V8 else rows[:, 4:5] * rows[:, 5:]
            found = Detections(boxes.around(rows[:, :2], rows[:, 2:4]), by_class.max(axis=1), by_class.argmax(axis=1))
        return found[(found.scores >= floor) & np.isfinite(found.boxes_px).all(axis=1)]


def layout_of(shapes: Sequence[tuple[int, ...]], height: int, width: int, classes: int | None) -> Layout | None:
    """From a graph's outputs for a picture of this size. `classes` is how many its metadata name."""
    first, *others = shapes
    # Older v5 graphs add their raw grids, which have five dimensions. A fourth alone is a segmenter's masks.
    if len(first) != 3 or any(len(shape) != 5 for shape in others):
        return None
    _, rows, columns = first
    cells = [-(-height // stride) * -(-width // stride) for stride in _STRIDES]
    pyramids = {sum(cells[start:end]) for start in range(len(cells)) for end in range(start + 1, len(cells) + 1)}
    v8, v5 = Layout(V8, rows - 4), Layout(V5, columns - 5)
    # One class of v5 and an end-to-end output both have six columns, so the count of boxes is tried first.
    likeliest_first = [
        (v8, columns in pyramids and columns != 6),
        (v5, rows / _V5_ANCHORS in pyramids),
        (Layout(END_TO_END, None), columns == 6),
        (v8, classes is not None),
        (v5, classes is not None),
    ]
    for layout, fits in likeliest_first:
        if fits and (layout.classes is None or (layout.classes > 0 and classes in (None, layout.classes))):
            return layout
    return None
