"""What the `review` field says. No other file interprets it."""

from collections.abc import Iterable

import numpy as np
import pandas

from geodetect.errors import VectorError

ACCEPTED, REJECTED, DRAWN = "accepted", "rejected", "drawn"
_SPELLINGS = {"": None, ACCEPTED: ACCEPTED, "accept": ACCEPTED, REJECTED: REJECTED, "reject": REJECTED, DRAWN: DRAWN}


def read_verdicts(reviews: Iterable[object], place: str, is_lenient: bool = False) -> np.ndarray:
    """In any case and with any spaces. Another word is refused, since counting it either way could be wrong.

    `is_lenient` is for a layer that is not ours, where `review` may mean anything.
    """
    verdicts = []
    for review in reviews:
        word = "" if review is None or review is pandas.NA or review != review else str(review).strip().lower()
        if word not in _SPELLINGS and not is_lenient:
            raise VectorError(
                f"{place} has {review!r} in its `review` field. "
                "Write accepted, rejected or nothing there, and keep remarks in a field of your own."
            )
        verdicts.append(_SPELLINGS.get(word))
    return np.array(verdicts, object)


def is_vouched_for(finds: pandas.DataFrame) -> np.ndarray:
    return (finds["verdict"].isin([ACCEPTED, DRAWN]) & ~finds["is_deleted"]).to_numpy(bool)


def is_struck_out(finds: pandas.DataFrame) -> np.ndarray:
    return (finds["verdict"].isin([REJECTED]) | finds["is_deleted"]).to_numpy(bool)
