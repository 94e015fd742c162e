"""Decides which finds of different scenes are one object. Each rule is a function, in the order of `find_objects`."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from geodetect.geometry import boxes
from geodetect.geometry.lonlat_boxes import Pairs, neighbours, sizes_m
from geodetect.inventories.stacking import Stack
from geodetect.inventories.visibility import BETTER_BY, EDGE_PX, Visibility
from geodetect.models.card import Card
from geodetect.results.schema import CONFIDENT_SCORE
from geodetect.scanning.merge import are_views_of_one, coincide

_GAP_SHARE = 0.1  # of a fixed object's size: how far apart the boxes of its pieces may lie
_PIECE_INSIDE = 0.5  # of a clipped box: so much of it inside another makes it a piece of that one
_FEWEST_MISSED, _MISSED_SHARE = 2, 0.2  # one aircraft, or a few among many, may be the model's slip
_SHOWS_THE_BOX = 0.9
_SLIVER = 0.1  # of a find's surroundings: a scene that shows less has nothing to do with it
_ABREAST = 0.5  # of the shorter piece's side: how much of their common edge two pieces must share

ScenePairs = set[tuple[int, int]]


@dataclass(frozen=True)
class Objects:
    """Arrays with an entry for each find."""

    leaders: np.ndarray  # the find that stands for its object
    is_piece: np.ndarray  # it adds to its object's extent, as every leader does
    is_sure: np.ndarray  # a detection that no better view of the same moment overrules
    is_void: np.ndarray  # seen in a window across a seam, but none of that window's business

    @classmethod
    def of_one_scene(cls, stack: Stack) -> "Objects":
        count = len(stack.finds)
        return cls(
            np.arange(count), np.ones(count, bool), stack.finds["is_detection"].to_numpy(), np.zeros(count, bool)
        )


def find_objects(stack: Stack, visibility: Visibility, card: Card) -> Objects:
    """The best view of an object stands for it. Where nothing saw it whole, the pieces are joined."""
    scenes, clipped = stack.finds["scene_row"].to_numpy(), stack.finds["clipped"].to_numpy()

    pairs = comparable_pairs(stack, visibility, card)
    apart = scenes_of_other_moments(stack, visibility, duplicates(pairs, clipped, card), card)
    pairs = pairs[~_among(scenes[pairs.first], scenes[pairs.second], apart)]

    is_overruled = overruled_by_a_fuller_view(stack, visibility, duplicates(pairs, clipped, card), apart)
    is_void = needless_seam_finds(stack, visibility, pairs, is_overruled)
    pairs = pairs[~is_void[pairs.first] & ~is_void[pairs.second]]

    is_sure = stack.finds["is_detection"].to_numpy() & ~is_overruled
    merit = rank_of_views(is_sure, is_overruled, clipped, visibility.has_room, stack.finds["score"].to_numpy())
    # Two pieces that nothing has overruled each show part of the object, so neither replaces the other.
    is_open_piece = clipped & ~is_overruled
    rivals = pairs[~(is_open_piece[pairs.first] & is_open_piece[pairs.second])]
    leaders = best_views(duplicates(rivals, clipped, card), merit)

    is_leader = leaders == np.arange(len(leaders))
    is_cut = is_leader & ~visibility.has_room & ~is_overruled
    touching = pairs[is_cut[pairs.first] & is_cut[pairs.second] & (clipped[pairs.first] | clipped[pairs.second])]
    return Objects(join_pieces(touching, scenes, merit)[leaders], is_leader, is_sure, is_void)


def comparable_pairs(stack: Stack, visibility: Visibility, card: Card) -> Pairs:
    """Finds of one kind that nearly touch, or of two that coincide, in other scenes; if they move, of one moment."""
    scenes, labels = stack.finds["scene_row"].to_numpy(), stack.finds["label"].to_numpy()
    gap_m = EDGE_PX * stack.scenes["gsd_m"].to_numpy().clip(min=card.gsd_m)[scenes]
    if not card.objects_move:
        gap_m = np.maximum(gap_m, _GAP_SHARE * sizes_m(visibility.finds_deg).max(axis=1))
    pairs = neighbours(visibility.finds_deg, visibility.finds_deg, gap_m)
    is_alike = (labels[pairs.first] == labels[pairs.second]) | coincide(pairs.first_m, pairs.second_m)
    pairs = pairs[is_alike & (scenes[pairs.first] != scenes[pairs.second])]
    moment = stack.scenes["acquisition"].to_numpy()[scenes]
    return pairs[moment[pairs.first] == moment[pairs.second]] if card.objects_move else pairs


def duplicates(pairs: Pairs, clipped: np.ndarray, card: Card) -> Pairs:
    """The pairs that are one object: they overlap as the model's duplicates do, or one is a piece of the other."""
    is_piece = clipped[pairs.first] & (boxes.share_inside(pairs.first_m, pairs.second_m) > _PIECE_INSIDE)
    is_piece |= clipped[pairs.second] & (boxes.share_inside(pairs.second_m, pairs.first_m) > _PIECE_INSIDE)
    return pairs[is_piece | are_views_of_one(pairs.first_m, pairs.second_m, card)]


def scenes_of_other_moments(stack: Stack, visibility: Visibility, matches: Pairs, card: Card) -> ScenePairs:
    """Scenes with no time of day pass for one moment, unless they lack many of each other's aircraft."""
    if not card.objects_move:
        return set()
    scenes, times = stack.finds["scene_row"].to_numpy(), stack.scenes["acquired"]
    is_untimed = ((times.isna() | (times == times.dt.normalize())) & ~stack.scenes["is_seam"]).to_numpy()
    is_witness = visibility.has_room & (stack.finds["score"].to_numpy() >= CONFIDENT_SCORE) & is_untimed[scenes]
    should_show = is_witness[visibility.find_of] & is_untimed[visibility.scene_of] & (visibility.share == 1)

    matched = set(zip(matches.first.tolist(), scenes[matches.second].tolist(), strict=True))
    shared, missed = Counter[tuple[int, int]](), Counter[tuple[int, int]]()
    for find, other in np.column_stack([visibility.find_of, visibility.scene_of])[should_show].tolist():
        own = int(scenes[find])
        for pair in ((own, other), (other, own)):
            shared[pair] += 1
            missed[pair] += (find, other) not in matched
    return {pair for pair, count in missed.items() if count >= _FEWEST_MISSED and count > _MISSED_SHARE * shared[pair]}


def overruled_by_a_fuller_view(stack: Stack, visibility: Visibility, matches: Pairs, apart: ScenePairs) -> np.ndarray:
    """A piece may look like what it is not, so a view that shows more of its surroundings has the last word."""
    scenes, is_seam = stack.finds["scene_row"].to_numpy(), stack.scenes["is_seam"].to_numpy()
    find_of, scene_of = visibility.find_of, visibility.scene_of
    shows_more = is_seam[scene_of] & (visibility.share > visibility.own_share[find_of] + BETTER_BY)
    is_fuller = ((visibility.share == 1) | shows_more) & ~visibility.has_room[find_of]
    is_fuller &= ~_among(scenes[find_of], scene_of, apart)
    shown = visibility.coverage.shares_in(visibility.finds_deg[find_of[is_fuller]], scene_of[is_fuller])
    is_fuller[is_fuller] = shown > _SHOWS_THE_BOX
    # Two views with different boxes can each seem the fuller one, and must not strike each other out.
    mutual = matches[visibility.any_of(is_fuller)[matches.second]]
    is_mutual = _among(find_of, scene_of, set(zip(mutual.first.tolist(), scenes[mutual.second].tolist(), strict=True)))
    return visibility.any_of(is_fuller & ~is_mutual)


def needless_seam_finds(stack: Stack, visibility: Visibility, pairs: Pairs, is_overruled: np.ndarray) -> np.ndarray:
    """A window across a seam speaks only of what the seam cuts: not of what its own edge cuts, or one scene shows."""
    scenes, is_seam = stack.finds["scene_row"].to_numpy(), stack.scenes["is_seam"].to_numpy()
    replaces_a_piece = np.isin(np.arange(len(scenes)), pairs.first[is_overruled[pairs.second] & (pairs.iou > 0)])
    is_scene = ~is_seam[visibility.scene_of]
    as_well_in_one = visibility.any_of(
        is_scene & (visibility.share > visibility.own_share[visibility.find_of] - BETTER_BY)
    )
    in_none = ~visibility.any_of(is_scene & (visibility.share > _SLIVER))
    return is_seam[scenes] & ~replaces_a_piece & (stack.finds["clipped"].to_numpy() | as_well_in_one | in_none)


def rank_of_views(
    is_sure: np.ndarray, is_overruled: np.ndarray, clipped: np.ndarray, has_room: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Higher is better. In turn: a detection, not overruled, whole, with its surroundings, of higher score."""
    earlier_first = -np.arange(len(scores))
    return np.argsort(np.lexsort((earlier_first, scores, has_room, ~clipped, ~is_overruled, is_sure)))


def best_views(matches: Pairs, merit: np.ndarray) -> np.ndarray:
    """Each find that loses to others goes to the one that it overlaps most, so rows of neighbours never fuse."""
    leaders = np.arange(len(merit))
    leads = np.isin(leaders, boxes.nms_of_pairs(merit, np.array([matches.first, matches.second])))
    followers = matches[~leads[matches.first] & leads[matches.second]]
    followers = followers.best_for_each_first(followers.iou)
    leaders[followers.first] = followers.second
    return leaders


def join_pieces(touching: Pairs, scenes: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """For each box, the best of those that it is joined with. Pieces must lie abreast along their seam."""
    shorter_m = np.minimum(boxes.sizes(touching.first_m), boxes.sizes(touching.second_m))
    abreast = (touching.shared_m / np.maximum(shorter_m, 1e-9)).max(axis=1)
    order = np.argsort(-touching.shared_m.clip(min=1).prod(axis=1), kind="stable")
    touching = touching[order[abreast[order] >= _ABREAST]]
    groups: dict[int, list[int]] = {}
    for first, second in zip(touching.first.tolist(), touching.second.tolist(), strict=True):
        one, other = groups.get(first, [first]), groups.get(second, [second])
        if set(scenes[one]).isdisjoint(scenes[other]):  # two finds in one scene are two objects
            groups |= dict.fromkeys(joined := sorted(one + other), joined)
    heads = np.arange(len(merit))
    for member, group in groups.items():
        heads[member] = group[merit[group].argmax()]
    return heads


def _among(first: np.ndarray, second: np.ndarray, wanted: ScenePairs) -> np.ndarray:
    return np.array([pair in wanted for pair in zip(first.tolist(), second.tolist(), strict=True)], bool)
