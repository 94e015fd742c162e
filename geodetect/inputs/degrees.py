"""Latitudes and longitudes as people type them: 51,25  -0.5  51°15'N  W 0 30 00."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from geodetect.inputs.spreadsheet import words_of

_NUMBER = r"\d+(?:\.\d*)?"
_ANGLE = re.compile(
    rf"(?P<before>[-+(nsew]?) ?(?P<degrees>{_NUMBER}(?:e[-+]\d+)?|\.\d+) ?(?:°|deg|:)?"
    rf"(?: ?(?<![\d.])(?P<minutes>{_NUMBER}) ?[':]?(?: ?(?<![\d.])(?P<seconds>{_NUMBER}) ?(?:\"|'')?)?)?"
    r" ?(?P<after>[-)nsew]?)"
)
_PLAIN_MARKS = str.maketrans("\u2212\u2013\u2014\u00ba\u02da\u2032\u2019\u2033\u201d,", "---°°''\"\".")


@dataclass(frozen=True)
class Coordinate:
    name: str
    words: frozenset[str]
    letter: str  # the heading that GIS programs export
    hemispheres: str  # positive, negative
    lowest: float
    highest: float

    def columns_in(self, headings: list[str]) -> list[int]:
        """The headings that fit best: the bare word, else one with further words, else x or y."""
        worded = [words_of(heading) for heading in headings]
        bare = [i for i, words in enumerate(worded) if len(words) == 1 and words[0] in self.words]
        among = [i for i, words in enumerate(worded) if len(words) <= 5 and self.words.intersection(words)]
        lettered = [i for i, words in enumerate(worded) if "".join(words) in self._exported]
        return bare or among or lettered

    @property
    def _exported(self) -> tuple[str, ...]:
        return self.letter, f"point{self.letter}", f"{self.letter}coord"

    def degrees(self, cell: Any) -> float | None:
        """None for an empty cell or a word such as `unknown`. Raises ValueError for a number that is no such angle."""
        text = " ".join(unicodedata.normalize("NFKC", str(cell).translate(_PLAIN_MARKS)).lower().split()).lstrip("'")
        if not re.search(r"\d", text) or text.startswith("#"):
            return None
        angle = _ANGLE.fullmatch(text)
        if angle is None:
            raise ValueError(cell)
        degrees, minutes, seconds = (float(angle[part] or 0) for part in ("degrees", "minutes", "seconds"))
        marks = set(angle["before"] + angle["after"])
        value = (degrees + minutes / 60 + seconds / 3600) * (-1 if marks & {"-", "(", self.hemispheres[1]} else 1)
        is_of_other_axis = marks & set("nsew") - set(self.hemispheres)
        if is_of_other_axis or max(minutes, seconds) > 60 or not self.lowest <= value <= self.highest:
            raise ValueError(cell)
        return value - 360 if value > 180 else value


LATITUDE = Coordinate(
    "latitude", frozenset({"lat", "latitude", "latitud", "latitudine", "breitengrad", "纬度"}), "y", "ns", -90, 90
)
LONGITUDE = Coordinate(
    "longitude",
    frozenset({"lon", "long", "lng", "longitude", "longitud", "longitudine", "längengrad", "经度"}),
    "x",
    "ew",
    -180,
    360,
)
