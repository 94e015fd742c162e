"""A list of scenes: a table with a column of paths or URLs and perhaps dates and masks, or just one a line."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Any

from dateutil import parser

from geodetect.errors import VectorError
from geodetect.inputs.spreadsheet import TEXT_SUFFIXES, Table, read_table, read_text, words_of
from geodetect.raster.dates import in_utc

# The likeliest first: beside a `path`, a `scene` is only a name.
_PLACE_WORDS = ("path", "filepath", "url", "uri", "href", "file", "filename", "scene", "image", "source")
_DATE_WORDS = ("acquired", "datetime", "date")
_MASK_WORDS = ("mask",)


@dataclass(frozen=True)
class Entry:
    place: str
    acquired: datetime | None = None
    masks: tuple[str, ...] = ()


def read_scene_list(path: Path, failures: dict[str, str]) -> Iterator[Entry]:
    """Relative paths start at the list's folder. Rows that cannot be used go into `failures`."""
    table = read_table(path, _is_header) or _without_header(path)
    if not table.rows:
        raise VectorError(f"{path} lists no scene. Add a path or URL on each row.")
    mask = _column(table.header, _MASK_WORDS)
    place, date = _column(table.header, _PLACE_WORDS, {mask}), _column(table.header, _DATE_WORDS)
    for number, cells in table.rows.items():
        row = f"{path}, row {number}"
        when = None if date is None else cells[date]
        acquired = _moment(when)
        if place is None or cells[place] is None:
            failures[row] = f"{row}, names no scene. Fill in its path or URL, or delete the row."
        elif when is not None and acquired is None:
            failures[row] = f"{row}: the date {when!r} is ambiguous or no date. Put the year first, as in 2024-05-31."
        else:
            masks = () if mask is None or cells[mask] is None else (_located(cells[mask], path),)
            yield Entry(_located(cells[place], path), acquired, masks)


def _column(headings: list[str], wanted: tuple[str, ...], taken: Collection[int | None] = ()) -> int | None:
    worded = [(index, words_of(heading)) for index, heading in enumerate(headings) if index not in taken]
    bare = (index for word in wanted for index, words in worded if words == [word])
    last = (index for word in wanted for index, words in worded if len(words) <= 3 and words[-1:] == [word])
    first = (index for word in wanted for index, words in worded if len(words) <= 3 and words[:1] == [word])
    return next(chain(bare, last, first), None)


def _is_header(headings: list[str]) -> bool:
    """Not a title such as `Scene list`, and not a first path such as `scene.tif`."""
    index = _column(headings, _PLACE_WORDS)
    if index is None or any(_is_place(heading) or ":" in heading for heading in headings):
        return False
    words = words_of(headings[index])
    return words[-1] in (*_PLACE_WORDS, "name", "location")


def _is_place(text: str) -> bool:
    return bool(re.search(r"[/\\*]|\.\w{2,5}$", text))


def _without_header(path: Path) -> Table:
    lines = read_text(path).splitlines() if path.suffix.lower() in TEXT_SUFFIXES else []
    texts = {number: line.strip().strip(",;").strip('"') for number, line in enumerate(lines, 1)}
    rows = {number: [text] for number, text in texts.items() if text and not text.startswith("#")}
    if not rows or not _is_place(next(iter(rows.values()))[0]):
        raise VectorError(f"{path} has no column of scenes. Head the column of paths or URLs `path`.")
    return Table(["path"], rows)


def _located(cell: Any, listing: Path) -> str:
    text = str(cell).strip('"')
    if "://" in text or text.startswith(("/", "~")) or PureWindowsPath(text).is_absolute():
        return text
    return str(listing.parent / text.replace("\\", "/"))


def _moment(cell: Any) -> datetime | None:
    """None unless every way to read the day, month and year gives one date."""
    text = str(cell)
    if moment := in_utc(text):
        return moment
    if not re.search(r"(?<!\d)(19|20)\d\d(?!\d)", text):
        return None
    orders = (False,) if text[:4].isdigit() else (False, True)
    try:
        readings = {
            parser.parse(text, dayfirst=order, default=default)
            for order in orders
            for default in (datetime(2000, 1, 1), datetime(2001, 3, 2))  # they differ where the text leaves a part out
        }
    except (ValueError, OverflowError):
        return None
    moment = readings.pop()
    return None if readings else moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
