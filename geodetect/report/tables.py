"""A table of the page. Its rows are written once, as HTML: a browser with no JavaScript shows them, and the script
reads them from there."""

import base64
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any

import numpy as np
import pandas
from markupsafe import Markup, escape

from geodetect.report.wording import OTHER_STATUS, Status
from geodetect.results.acquisitions import as_text
from geodetect.results.schema import CLASS_COUNT_FIELDS, SIZE_CLASSES

_HEADINGS = {
    "acquired": "date",
    "acquired_before": "date before",
    "acquired_after": "date after",
    "width_m": "width (m)",
    "height_m": "height (m)",
    "length_m": "length (m)",
    "span_m": "wingspan (m)",
    "heading_deg": "heading (°)",
    "lon": "longitude",
    "lat": "latitude",
    "clipped": "cut off",
    "sightings": "scenes showing it",
    "gd_status": "status",
    "gd_detection_id": "find",
    "gd_distance_m": "distance (m)",
    "gd_reason": "reason",
    "gd_first_seen": "first seen",
    "gd_last_seen": "last seen",
    "gd_last_looked": "last looked",
}
_HEADINGS |= {field: f"class {letter}" for field, letter in zip(CLASS_COUNT_FIELDS, SIZE_CLASSES, strict=True)}
_DECIMALS = dict.fromkeys(("width_m", "height_m", "length_m", "span_m", "heading_deg", "gd_distance_m"), 0)
_DECIMALS |= {"score": 2, "score_before": 2, "score_after": 2, "lon": 5, "lat": 5}
_MOST_CHOICES, _MOST_MENUS = 300, 6
_WITHOUT_MENU = ("reason", "first seen", "last seen", "last looked", "scene")
_UNBROKEN = 17  # characters: a date with its time stays on one line
_A4_CHARACTERS, _PICTURE_CHARACTERS = 110, 26


@dataclass(frozen=True)
class Column:
    heading: str
    texts: list[str]
    is_number: bool

    @classmethod
    def of(cls, values: pandas.Series, is_ours: bool = True) -> "Column":
        """Our own fields are tidied for reading. The user's are shown as they are."""
        name, is_number = str(values.name), values.dtype.kind in "iuf"
        if is_ours and is_number and name in _DECIMALS:
            texts = ["" if number != number else f"{number:.{_DECIMALS[name]}f}" for number in values.astype(float)]
        else:
            codes, distinct = pandas.factorize(values)
            texts = np.array([*map(text_of, distinct), ""], object)[codes].tolist()
        return cls(_HEADINGS.get(name, name.replace("_", " ")) if is_ours else name, texts, is_number)

    @cached_property
    def longest(self) -> int:
        return max(map(len, self.texts), default=0)

    @property
    def is_unbroken(self) -> bool:
        return self.is_number or self.longest <= _UNBROKEN

    @cached_property
    def choices(self) -> list[str]:
        """Its values, if it sorts the rows into a few kinds."""
        distinct = set(self.texts)
        is_kind = 1 < len(distinct) <= min(_MOST_CHOICES, len(self.texts) - 1) and not self.is_number
        return sorted(distinct - {""}) if is_kind and self.longest <= 60 else []


def text_of(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return np.format_float_positional(value, trim="-")
    if isinstance(value, datetime):
        return as_text(pandas.Timestamp(value))
    if isinstance(value, bytes):
        return f"({len(value):,} bytes)"
    return value.isoformat() if isinstance(value, date) else str(value)


def image_tag(jpeg: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'


@dataclass
class Table:
    name: str
    title: str
    columns: list[Column]  # the first names the row, and the second is its status if there are any
    statuses: dict[str, Status] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    pictures: dict[str, list[str]] = field(default_factory=dict)  # by heading: each row's cell, as HTML
    folded: int = 0  # so many last rows are one line until they are asked for
    folded_line: str = ""

    def __len__(self) -> int:
        return len(self.columns[0].texts)

    @cached_property
    def legend(self) -> list[tuple[str, int, Status]]:
        """The statuses that occur, each with its count. A row's class is its place in this list."""
        counts = Counter(self.columns[1].texts if self.statuses else ())
        names = [name for name in dict.fromkeys([*self.statuses, *counts]) if counts[name]]
        return [(name, counts[name], self.statuses.get(name, OTHER_STATUS)) for name in names]

    @cached_property
    def kinds(self) -> list[int]:
        number_of = {name: number for number, (name, _, _) in enumerate(self.legend)}
        return [number_of[name] for name in self.columns[1].texts] if self.statuses else []

    @property
    def menus(self) -> list[int]:
        """The columns that have a menu of their values. Any other can be named in the search."""
        fitting = [
            number
            for number, column in enumerate(self.columns)
            if (self.statuses and number == 1) or (column.choices and column.heading not in _WITHOUT_MENU)
        ]
        return fitting[:_MOST_MENUS]

    @property
    def fits_a4(self) -> bool:
        """If not, a row is printed as a paragraph, so that no column is cut off."""
        widths = [
            max(column.longest if column.is_unbroken else _UNBROKEN, *map(len, column.heading.split() or [""])) + 2
            for column in self.columns
        ]
        return sum(widths) + _PICTURE_CHARACTERS * len(self.pictures) <= _A4_CHARACTERS

    @property
    def text_bytes(self) -> int:
        return sum(map(len, self._text_cells)) + (len("<tr class=k0>\n") + 2 * len("<td>left out")) * len(self)

    @cached_property
    def _text_cells(self) -> list[str]:
        escaped: list[Sequence[str]] = []
        for column in self.columns:
            safe = {text: str(escape(text)) for text in set(column.texts)}
            escaped.append([safe[text] for text in column.texts])
        return ["<td>" + "<td>".join(cells) for cells in zip(*escaped, strict=True)]

    def rows(self, are_folded: bool) -> Markup:
        """With the closing tags that HTML lets one leave out, a long table would be half as large again."""
        first_folded = len(self) - self.folded
        return Markup(
            "".join(  # a line break would belong to the last cell, and an empty one must be empty to be hidden
                (f"<tr class=k{self.kinds[row]}>" if self.kinds else "<tr>")
                + "".join(f"<td>{cells[row]}" for cells in self.pictures.values())
                + self._text_cells[row]
                for row in (range(first_folded, len(self)) if are_folded else range(first_folded))
            )
        )
