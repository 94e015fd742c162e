"""The words in which someone with no GIS is told of a result, and the colour of each status."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pandas

from geodetect.analysis import comparing
from geodetect.models.card import title_of
from geodetect.models.loading import TARGETS
from geodetect.results import site_status
from geodetect.results.verdicts import ACCEPTED, DRAWN

CONFIDENT, LESS_SURE, UNCHECKED = "confident", "less sure", "not checked"
_MOST_LABELS = 3  # in a title or a sentence. A model may have eighty
# Dark enough for text on white, and told apart by their lightness too.
_GREEN, _RED, _AMBER, _VIOLET, _GREY, _BLUE, _SLATE = (
    "#0a7d3e",
    "#d0163f",
    "#b26a00",
    "#7a1fa2",
    "#6b7480",
    "#0b62c4",
    "#39424e",
)


@dataclass(frozen=True)
class Status:
    colour: str
    meaning: str


FIND_STATUSES = {
    ACCEPTED: Status(_BLUE, "A person has looked at it and agreed."),
    DRAWN: Status(_BLUE, "The model missed it, and a person added it."),
    CONFIDENT: Status(_RED, "The model gave it a score of 0.7 or more, out of 1. Nobody has checked it."),
    LESS_SURE: Status(_AMBER, "Its score is under 0.7, so it is more often wrong. Nobody has checked it."),
    UNCHECKED: Status(_AMBER, "Only the model has seen it. Its scores rank the finds, but are no chances."),
}
# In the order in which they need a reader's eye.
SITE_STATUSES = {
    site_status.GONE: Status(_RED, "Earlier imagery shows a find there. The latest shows that ground without it."),
    site_status.NOT_DETECTED: Status(
        _VIOLET,
        "Clear imagery shows the place, and the model found nothing. It may have missed it, or the register's "
        "coordinates may be wrong: judge by the picture.",
    ),
    site_status.UNCERTAIN: Status(
        _AMBER, "There is only a weak sign of it, or a find that is nearer to another site. The reason says which."
    ),
    site_status.DETECTED: Status(_GREEN, "The latest clear imagery shows a find at or near the site."),
    site_status.NOT_COVERED: Status(_GREY, "No clear imagery shows the place, so nothing is known of it."),
    site_status.NO_COORDINATES: Status(_GREY, "The register does not say where it is, so it was not looked for."),
}
CHANGE_STATUSES = {
    comparing.APPEARED: Status(_GREEN, "Found after. The imagery before shows that ground without it."),
    comparing.GONE: Status(_RED, "Found before. The imagery after shows that ground without it."),
    comparing.UNCERTAIN: Status(_AMBER, "Found only once, but that is no proof of a change. The reason says why."),
    comparing.NOT_COVERED: Status(_GREY, "Found once. The other imagery does not show its ground clearly."),
    comparing.UNCHANGED: Status(_SLATE, "Found both times. An aircraft may have taken another's stand."),
}
OTHER_STATUS = Status(_GREY, "A person wrote this.")


def counted(number: int, one: str, several: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else several or one + 's'}"


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def noun(labels: tuple[str, ...], number: int = 2) -> str:
    """The plural of a label of the user's cannot be known, so it is quoted."""
    if labels and set(labels) <= set(TARGETS):
        return title_of(labels, number)
    names = " or ".join(f"“{label_in_words(label)}”" for label in labels) if len(labels) <= _MOST_LABELS else ""
    return f"{names} {'object' if number == 1 else 'objects'}".strip()


def label_in_words(label: str) -> str:
    return title_of((label,), 1).replace("_", " ")


def title(labels: tuple[str, ...]) -> str:
    named = labels if len(labels) <= _MOST_LABELS else ()
    words = listed([title_of((label,)).replace("_", " ") for label in named]) or "finds"
    return words[0].upper() + words[1:]


def day(moment: datetime) -> str:
    return f"{moment.day} {pandas.Timestamp(moment).month_name()} {moment.year}"


def when(times: pandas.Series) -> str:
    """Completes "imagery ..."."""
    dated = times.dropna()
    if dated.empty:
        return "that has no date"
    first, last = day(dated.min()), day(dated.max())
    return (f"of {first}" if first == last else f"from {first} to {last}") + ", some with no date" * times.hasnans


def area(km2: float) -> str:
    return f"{km2:,.0f}" if km2 >= 100 else f"{km2:.3g}"


def percent(share: float) -> str:
    """Never rounded to all or nothing."""
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"
