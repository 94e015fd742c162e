"""A YOLO graph behind the scanner's interface."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from geodetect.errors import ModelError, UsageError
from geodetect.geometry import boxes
from geodetect.models.card import YOLO, Card
from geodetect.models.detector import Detections, Window
from geodetect.models.yolo.graph import YoloGraph
from geodetect.models.yolo.layouts import END_TO_END

NEAR_MISS_SHARE = 0.4  # of the threshold
CONTEXT = 1.25  # a box that comes nearer than this to a window's edge is looked at again
SMALLEST_REGION_PX = 16


class YoloDetector:
    batch_size = 1

    def __init__(self, path: Path, gsd_m: float | None = None, target: str | None = None) -> None:
        """With a `target`, only that class is reported."""
        self._graph = graph = YoloGraph(path)
        if not (gsd_m := gsd_m or graph.metadata.gsd_m):
            raise UsageError(f"{path} does not say what resolution it was trained at. Give --model-gsd METRES.")
        names = names_of(graph)
        if target is not None and target not in names:
            raise UsageError(f"{path} finds {', '.join(names)}, not {target}. Leave out --target, or change it.")
        self.card = card_of(graph, gsd_m, (target,) if target else tuple(dict.fromkeys(names)))
        self._label_of_class = np.array([self.card.labels.index(n) if n in self.card.labels else -1 for n in names])

    def detect(self, windows: Sequence[Window]) -> list[Detections]:
        return [self._labelled(self._found_in(each, np.array([0, 0, *each.valid.shape[::-1]]))) for each in windows]

    def _found_in(self, window: Window, region_px: np.ndarray) -> Detections:
        """An end-to-end graph gives only so many boxes. Where it runs out, it is shown a quarter at a time."""
        layout, output = self._graph.layout, self._graph.outputs(window)[0][0]
        found = layout.decoded(output, self.card.floor)
        is_full = layout.name == END_TO_END and 1 < len(output) == (found.scores >= self.card.threshold).sum()
        if not is_full or boxes.sizes(region_px).min() < 2 * SMALLEST_REGION_PX:
            return found
        margin = int(boxes.sizes(found.boxes_px).max() * CONTEXT / 2) + 1
        if 2 * margin >= boxes.sizes(region_px).max():  # a quarter with its margin would show no less
            return found
        (left, top), (x, y), (right, bottom) = region_px[:2], boxes.centres(region_px).astype(int), region_px[2:]
        pieces = []
        for (x0, x1), (y0, y1) in product([(left, x), (x, right)], [(top, y), (y, bottom)]):
            shown = np.zeros_like(window.valid)
            shown[max(y0 - margin, 0) : y1 + margin, max(x0 - margin, 0) : x1 + margin] = True
            piece = self._found_in(Window(window.rgb, window.valid & shown), np.array([x0, y0, x1, y1]))
            centres = boxes.centres(piece.boxes_px)
            # With a little to spare, since a box moves between looks. Its double is suppressed later.
            pieces.append(piece[boxes.contains(np.array([[x0 - 1, y0 - 1, x1 + 1, y1 + 1]]), np.tile(centres, 2))])
        return Detections.joined(pieces)

    def _labelled(self, found: Detections) -> Detections:
        if ((found.labels < 0) | (found.labels >= len(self._label_of_class)) | (found.scores > 1.001)).any():
            raise ModelError(
                f"{self._graph.path} gives a score above 1, or a class that its metadata do not name. "
                "Export it again as a YOLO detector, with its class names."
            )
        found = replace(found, labels=self._label_of_class[found.labels])
        by_label = [found[found.labels == label] for label in np.unique(found.labels[found.labels >= 0])]
        return Detections.joined(
            [own[boxes.nms(own.boxes_px, own.scores, self.card.duplicate_iou)] for own in by_label]
        )


def names_of(graph: YoloGraph) -> tuple[str, ...]:
    count = graph.layout.classes or 1
    return graph.metadata.names or (tuple(f"class_{index}" for index in range(count)) if count > 1 else ("object",))


def card_of(graph: YoloGraph, gsd_m: float, labels: tuple[str, ...]) -> Card:
    stated, window_px = graph.metadata, min(graph.height, graph.width)
    return Card(
        name=graph.path.stem,
        architecture=YOLO,
        labels=labels,
        gsd_m=gsd_m,
        coarsest_gsd_m=2.5 * gsd_m,  # as for the bundled models
        overlap_px=window_px // 16 * 2,
        context=CONTEXT,
        duplicate_iou=stated.duplicate_iou,
        duplicate_cover=1.0,
        threshold=stated.threshold,
        floor=NEAR_MISS_SHARE * stated.threshold,
        settings={"layout": graph.layout.name, "window_px": window_px},
        lineage=("a YOLO graph that was not made by geodetect",),
        terms=stated.licence or "Its file states none.",
        digest=hashlib.sha256(repr((graph.digest, gsd_m, labels)).encode()).hexdigest(),
    )
