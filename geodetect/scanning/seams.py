"""Objects that a window's edge may have cut, and the second looks that show them whole."""

from collections import deque
from collections.abc import Callable, Iterable

import numpy as np
import shapely

from geodetect.geometry import boxes
from geodetect.geometry.spatial_index import overlapping
from geodetect.models.card import Card
from geodetect.raster.levels import Span
from geodetect.scanning.detections import GridDetections
from geodetect.scanning.merge import coincide

Look = Callable[[list[Span]], Iterable[GridDetections]]

_EDGE_PX = 4  # the box of a cut object can stop this short of the cut
_SPARE_PX = 24  # room for a box to come out larger in the second look
_ROUNDS = 3
_REMEMBERED_ROWS = 3


class Seams:
    """Takes the windows' finds row by row, and keeps those that were seen whole, in a window or in a second look."""

    def __init__(self, card: Card, size: tuple[int, int], aoi_px: shapely.Geometry | None, look: Look) -> None:
        self._card = card
        self._size = np.array(size)
        self._aoi_px = aoi_px
        self._look = look
        self._fragments = GridDetections.joined()
        self._recent: deque[tuple[list[Span], list[GridDetections]]] = deque(maxlen=_REMEMBERED_ROWS)
        self.found: list[GridDetections] = []  # whole objects, and all parts

    def add_row(self, windows: list[Span], found: GridDetections, next_top: float) -> None:
        """Fragments that reach `next_top`, where the next row starts, wait for what that row shows of them."""
        self._recent.append((windows, []))
        objects = self._set_parts_aside(found)
        is_whole = self._is_whole(objects.boxes_px, objects.windows_px)
        self._keep(objects[is_whole])
        fragments = GridDetections.joined([self._fragments, objects[~is_whole]])
        if not len(fragments):
            return
        waits = self._reach(fragments.boxes_px)[:, 3] > next_top
        self._fragments = fragments[waits]
        due = fragments[~waits & ~self._is_disowned(fragments)]
        if self._aoi_px is not None:
            due = due[shapely.intersects(self._aoi_px, shapely.box(*due.boxes_px.T))]
        for rounds_left in reversed(range(_ROUNDS)):
            due = due[~self._is_explained(due)]
            if not len(due):
                break
            due = self._look_again(due, is_final=not rounds_left)

    def _set_parts_aside(self, found: GridDetections) -> GridDetections:
        is_part = found.labels >= len(self._card.labels)
        self.found.append(found[is_part])
        return found[~is_part]

    def _keep(self, whole: GridDetections) -> None:
        self.found.append(whole)
        self._recent[-1][1].append(whole)

    def _reach(self, boxes_px: np.ndarray) -> np.ndarray:
        """The ground that a window must hold for its box to be final. For a huge box, being near the middle will do."""
        sizes = boxes.sizes(boxes_px)
        margins = np.minimum(sizes * (self._card.context - 1) / 2, (self._card.window_px - sizes) * 0.375).clip(
            min=_EDGE_PX
        )
        return (boxes_px + np.hstack([-margins, margins])).clip(0, np.tile(self._size, 2))

    def _is_whole(self, boxes_px: np.ndarray, windows_px: np.ndarray) -> np.ndarray:
        return boxes.contains(windows_px, self._reach(boxes_px))

    def _is_disowned(self, fragments: GridDetections) -> np.ndarray:
        """Near misses on ground that another window saw whole, with nothing there: they are an effect of the cut."""
        windows = np.array([window for row, _ in self._recent for window in row], float)
        mine, other = overlapping(fragments.boxes_px, windows)
        seen_whole = mine[self._is_whole(fragments.boxes_px[mine], windows[other])]
        rows = np.arange(len(fragments))
        return (
            np.isin(rows, seen_whole)
            & ~np.isin(rows, _partners(fragments)[0])
            & (fragments.scores < self._card.threshold)
        )

    def _is_explained(self, fragments: GridDetections) -> np.ndarray:
        """Whether each fragment is a piece of something that has been seen whole."""
        whole = GridDetections.joined([piece for _, pieces in self._recent for piece in pieces])
        mine, other = overlapping(fragments.boxes_px, whole.boxes_px)
        pieces, holders = fragments[mine], whole[other]
        explained = (
            (boxes.share_inside(_visible(pieces), holders.boxes_px) > 0.75)
            & ((pieces.labels == holders.labels) | coincide(pieces.boxes_px, holders.boxes_px))
            & (holders.scores >= pieces.scores / 2)
            & (pieces.windows_px != holders.windows_px).any(axis=1)
        )
        return np.isin(np.arange(len(fragments)), mine[explained])

    def _look_again(self, fragments: GridDetections, is_final: bool) -> GridDetections:
        """Replace the fragments with what second looks show in their place. Returns what is still cut."""
        looks = self._place_looks(fragments)
        still_cut = []
        for served, found in zip(looks.values(), self._look(list(looks)), strict=True):
            objects, asked = self._set_parts_aside(found), _visible(fragments[np.array(served)])
            mine, other = overlapping(objects.boxes_px, asked)
            first, second = objects.boxes_px[mine], asked[other]
            is_answer = np.maximum(boxes.share_inside(first, second), boxes.share_inside(second, first)) > 0.3
            answers = objects[np.unique(mine[is_answer])]
            is_whole = self._is_whole(answers.boxes_px, answers.windows_px) | is_final
            self._keep(answers[is_whole])
            still_cut.append(answers[~is_whole])
        return GridDetections.joined(still_cut)

    def _place_looks(self, fragments: GridDetections) -> dict[Span, list[int]]:
        """Few windows that between them hold every fragment's likely whole, each with the fragments that it is for."""
        wholes = fragments.boxes_px.copy()
        for mine, other in _partners(fragments).T:
            if boxes.sizes(joint := boxes.unions(wholes[mine], fragments.boxes_px[other])).max() < self._card.window_px:
                wholes[mine] = joint
        needs = self._reach(wholes)
        looks: dict[Span, list[int]] = {}
        waiting = np.lexsort((needs[:, 1], needs[:, 0]))
        while len(waiting):
            held, served = needs[waiting[0]], [waiting[0]]
            limit = np.maximum(self._card.window_px - 2 * _SPARE_PX, boxes.sizes(held))
            for index in waiting[1:][(boxes.sizes(boxes.unions(held, needs[waiting[1:]])) <= limit).all(axis=1)]:
                if (boxes.sizes(joint := boxes.unions(held, needs[index])) <= limit).all():
                    held = joint
                    served.append(index)
            corner = np.round(boxes.centres(held) - self._card.window_px / 2).clip(
                0, (self._size - self._card.window_px).clip(min=0)
            )
            left, top, right, bottom = map(int, (*corner, *np.minimum(corner + self._card.window_px, self._size)))
            looks.setdefault((left, top, right, bottom), []).extend(served)
            waiting = waiting[~np.isin(waiting, served)]
        return looks


def _visible(detections: GridDetections) -> np.ndarray:
    return boxes.intersections(detections.boxes_px, detections.windows_px)


def _partners(fragments: GridDetections) -> np.ndarray:
    """(2, m) pairs of fragments from different windows that may be pieces of one object, likeliest partner first."""
    mine, other = overlapping(fragments.boxes_px, fragments.boxes_px)
    keep = (fragments.windows_px[mine] != fragments.windows_px[other]).any(axis=1)
    pairs = np.array([mine[keep], other[keep]])
    return pairs[:, np.argsort(-fragments.scores[pairs[1]], kind="stable")]
