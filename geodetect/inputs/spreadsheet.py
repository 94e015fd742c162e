"""Finds the table in a CSV or XLSX file as spreadsheets save them: any separator, titles above it, empty rows."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from geodetect.errors import VectorError

TEXT_SUFFIXES, WORKBOOK_SUFFIXES = (".csv", ".tsv", ".txt"), (".xlsx", ".xlsm")
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 50

Row = tuple[int, list[Any]]  # its number as the user sees it, and its cells
IsHeader = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: dict[int, list[Any]]  # by row number; as long as the header, with None for an empty cell

    def column(self, index: int) -> list[Any]:
        return [cells[index] for cells in self.rows.values()]


def words_of(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading))
    return re.findall(r"[^\W_]+", spaced.casefold())


def read_table(path: Path, is_header: IsHeader) -> Table | None:
    """The table under the first row that `is_header` accepts, or None if there is no such row."""
    try:
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            return _from_workbook(path, is_header)
        return _from_text(path, is_header)
    except OSError as error:
        raise VectorError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise VectorError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or as XLSX.') from error


def _from_text(path: Path, is_header: IsHeader) -> Table | None:
    lines = io.StringIO(read_text(path)).readlines()
    readings = []
    for separator in _SEPARATORS:
        # Line by line, so that a stray quote in a title cannot swallow the header.
        top = (next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []) for line in lines)
        if header := _first_header(enumerate(top, 1), is_header):
            readings.append((header, separator))
    if not readings:
        return None
    (number, cells), separator = max(readings, key=lambda reading: len(reading[0][1]))
    return _table(path, cells, _text_rows(path, lines, number, separator), is_ragged_wrong=True)


def _text_rows(path: Path, lines: list[str], header_number: int, separator: str) -> Iterator[Row]:
    body = [line.rstrip(" \n") + "\n" if line.rstrip(" \n").endswith('"') else line for line in lines[header_number:]]
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    number = header_number + 1
    try:
        for cells in reader:
            yield number, cells
            number = header_number + reader.line_num + 1
    except csv.Error as error:
        raise VectorError(f"{path}, row {number}, has a quotation mark out of place ({error}). Mend it.") from error


def _from_workbook(path: Path, is_header: IsHeader) -> Table | None:
    import openpyxl

    found = {}
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:  # of styles that it does not know
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                # A sheet's stated size includes every cell that was ever formatted, and may be a million rows.
                sheet.reset_dimensions()
                rows = enumerate(map(list, sheet.iter_rows(values_only=True)), 1)
                if sheet.sheet_state == "visible" and (header := _first_header(rows, is_header)):
                    body = (row for row in rows if row[1])
                    found[sheet.title] = _table(path, header[1], body, is_ragged_wrong=False)
    except (zipfile.BadZipFile, KeyError, ValueError, ParseError) as error:
        raise VectorError(f"{path} is damaged, has a password or is no workbook. Save it again as XLSX.") from error
    filled = {title: table for title, table in found.items() if table.rows}
    if len(filled) > 1:
        raise VectorError(f"{path} has such a table on several sheets: {', '.join(filled)}. Keep one, or join them.")
    return next(iter((filled or found).values()), None)


def _first_header(rows: Iterable[Row], is_header: IsHeader) -> tuple[int, list[str]] | None:
    for number, cells in islice(rows, _HEADER_WITHIN_ROWS):
        headings = [" ".join(str(cell).split()) if cell is not None else "" for cell in cells]
        if is_header(headings):
            return number, headings
    return None


def _table(path: Path, header: list[str], body: Iterable[Row], is_ragged_wrong: bool) -> Table:
    rows = {}
    for number, raw in body:
        cells = [(cell.replace("\0", "").strip() or None) if isinstance(cell, str) else cell for cell in raw]
        if is_ragged_wrong and any(cell is not None for cell in cells[len(header) :]):
            raise VectorError(
                f"{path}, row {number}, has more cells than the header. Quote the values that hold the separator."
            )
        if any(cell is not None for cell in cells):
            rows[number] = cells
    width = max([len(header), *map(len, rows.values())])
    header = header + [""] * (width - len(header))
    rows = {number: cells + [None] * (width - len(cells)) for number, cells in rows.items()}
    used = [i for i, heading in enumerate(header) if heading or any(cells[i] is not None for cells in rows.values())]
    return Table(
        [header[i] or f"column_{i + 1}" for i in used],
        {number: [cells[i] for i in used] for number, cells in rows.items()},
    )
