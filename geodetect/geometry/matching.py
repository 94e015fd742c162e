"""The one matcher, for scoring, for ids across runs, for changes and for registers."""

import numpy as np


def greedy_match(first: np.ndarray, second: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Go through the pairs `first[i]`, `second[i]` in `order`, and take each whose members are both still free.

    Returns the indices of the pairs that were taken, in that order.
    """
    taken_first, taken_second, matches = set(), set(), []
    for pair, one, other in zip(order.tolist(), first[order].tolist(), second[order].tolist(), strict=True):
        if one not in taken_first and other not in taken_second:
            taken_first.add(one)
            taken_second.add(other)
            matches.append(pair)
    return np.array(matches, np.intp)
