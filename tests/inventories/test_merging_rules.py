"""Each rule of `merging` alone, on made-up records. Boxes are in metres, as in `scenes`."""

from dataclasses import replace

import numpy as np
import shapely

from geodetect.inventories import merging
from geodetect.inventories.stacking import Stack
from geodetect.inventories.visibility import Visibility
from geodetect.scanning.records import Record
from tests.scanning.shapes import CARD, UTM, on_map

MOVING = replace(CARD, moves=True)
WHOLE, WEST, EAST = (0, 0, 400, 400), (0, 0, 200, 400), (200, 0, 400, 400)
BOX, WEST_PIECE, EAST_PIECE = (170, 100, 230, 140), (170, 100, 200, 140), (200, 100, 230, 140)


def record(name, extent, boxes, acquired=None, members=()):
    def wkb(box):
        return shapely.to_wkb(on_map(*box), hex=True)

    finds = {"id": list(range(len(boxes))), "geometry": list(map(wkb, boxes))}
    finds |= {field: [value] * len(boxes) for field, value in (("label", "thing"), ("score", 0.9))}
    finds["clipped"] = [any(np.equal(box, extent)) for box in boxes]
    layers = {"detections": finds, "coverage": {"gsd_m": [1], "geometry": [wkb(extent)]}}
    return Record(name, name, ["thing"], UTM, acquired, 1, layers, list(members))


def compared(card, *records):
    stack = Stack.of(records)
    visibility = Visibility.of(stack, card)
    pairs = merging.comparable_pairs(stack, visibility, card)
    return stack, visibility, pairs, merging.duplicates(pairs, stack.finds["clipped"].to_numpy(), card)


def listed(pairs):
    return sorted({tuple(sorted(pair)) for pair in zip(pairs.first.tolist(), pairs.second.tolist(), strict=True)})


def test_comparable_pairs():
    dates = [
        record(name, WHOLE, [BOX, (231, 100, 260, 140)][:count], name) for name, count in (("2023", 2), ("2024", 1))
    ]
    assert listed(compared(CARD, *dates)[2]) == [(0, 2), (1, 2)]
    assert listed(compared(MOVING, *dates)[2]) == []


def test_duplicates():
    records = (
        record("a", WHOLE, [BOX, (231, 100, 260, 140)]),
        record("b", WHOLE, [BOX]),
        record("c", WEST, [WEST_PIECE]),
    )
    assert listed(compared(CARD, *records)[3]) == [(0, 2), (0, 3), (2, 3)]


def test_scenes_of_other_moments():
    stands = [(x, 100, x + 20, 120) for x in range(20, 340, 40)]

    def apart(later, acquired=None):
        stack, visibility, _, matches = compared(
            MOVING, record("a", WHOLE, stands, acquired), record("b", WHOLE, later, acquired)
        )
        return merging.scenes_of_other_moments(stack, visibility, matches, MOVING)

    assert apart(stands[:4]) == {(0, 1), (1, 0)}
    assert apart(stands[1:]) == apart(stands[:4], "2024-05-01T10:00:00Z") == set()


def test_overruled_by_a_fuller_view():
    stack, visibility, _, matches = compared(
        CARD, record("a", WEST, [(20, 20, 60, 60), WEST_PIECE]), record("b", WHOLE, [])
    )
    assert merging.overruled_by_a_fuller_view(stack, visibility, matches, set()).tolist() == [False, True]
    assert not merging.overruled_by_a_fuller_view(stack, visibility, matches, {(0, 1)}).any()


def test_needless_seam_finds():
    seam = record("seam", (100, 0, 300, 300), [BOX, (120, 200, 150, 230), (100, 20, 130, 50)], members="ab")
    stack, visibility, pairs, matches = compared(CARD, record("a", WEST, [WEST_PIECE]), record("b", EAST, []), seam)
    is_overruled = merging.overruled_by_a_fuller_view(stack, visibility, matches, set())
    assert merging.needless_seam_finds(stack, visibility, pairs, is_overruled).tolist() == [False, False, True, True]


def test_rank_of_views():
    """Each view lacks one virtue, a lesser one than the view before it lacks."""
    is_sure, is_trusted, is_whole, has_room, scores_high = ~np.eye(5, 6, dtype=bool)
    ranks = merging.rank_of_views(is_sure, ~is_trusted, ~is_whole, has_room, scores_high * 0.5)
    assert ranks.tolist() == [0, 1, 2, 3, 4, 5]


def test_best_views():
    row = [(100, 100, 140, 140), (141, 100, 181, 140)]
    matches = compared(CARD, record("a", WHOLE, row), record("b", WHOLE, [(x + 3, *rest) for x, *rest in row]))[3]
    assert merging.best_views(matches, np.array([3, 0, 1, 2])).tolist() == [0, 3, 0, 3]


def test_join_pieces():
    corner_to_corner = (200, 141, 230, 180)
    stack, _, pairs, _ = compared(
        CARD, record("a", WEST, [WEST_PIECE]), record("b", EAST, [EAST_PIECE, corner_to_corner])
    )
    assert merging.join_pieces(pairs, stack.finds["scene_row"].to_numpy(), np.arange(3)).tolist() == [1, 1, 2]
