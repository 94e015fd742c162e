"""An Excel workbook: a sheet for each layer, and one that says what they come to."""

import math
from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path
from typing import Any

import geopandas
import pandas
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.worksheet import Worksheet

from geodetect.errors import OutputError
from geodetect.report.answer import answer_of, models_of
from geodetect.report.handout import Handout
from geodetect.report.tables import text_of
from geodetect.report.wording import CHANGE_STATUSES, SITE_STATUSES
from geodetect.results.schema import CHANGES, REGISTER

_MOST_ROWS = 1_048_575  # below the headings
_EXACT_BELOW = 10**15  # Excel keeps 15 digits
_FIRST_YEAR = 1901  # its calendar starts in 1900, and gets that year wrong
_WIDTHS = (8, 50)  # characters


def write_workbook(path: Path, handout: Handout) -> None:
    sheets = {name: _fields(name, layer) for name, layer in handout.public_layers.items()}
    if handout.failures:
        sheets["failed scenes"] = pandas.DataFrame(handout.failures.items(), columns=["scene", "error"])
    for name, table in sheets.items():
        if len(table) > _MOST_ROWS:
            raise OutputError(f"`{name}` has {len(table):,} rows, and a sheet holds {_MOST_ROWS:,}. Write a .csv.")
    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as book:
            writer = _SheetWriter(book)
            for name, table in sheets.items():
                writer.add_table(name, table)
            writer.add_text("summary", _summary(handout))
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError


def _fields(name: str, layer: geopandas.GeoDataFrame) -> pandas.DataFrame:
    fields = pandas.DataFrame(layer).drop(columns="geometry")
    if name == REGISTER.name:  # its own fields may have no coordinates, or ones that the user has since corrected
        points = layer.geometry.representative_point()
        fields = fields.assign(gd_lon=points.x, gd_lat=points.y)
    return fields


def _summary(handout: Handout) -> list[str]:
    answer = answer_of(handout)
    lines = [answer.title, answer.headline, *answer.details, *answer.warnings, answer.limits, ""]
    for layer, field, statuses in (
        (REGISTER.name, "gd_status", SITE_STATUSES),
        (CHANGES.name, "change", CHANGE_STATUSES),
    ):
        if layer in handout.layers:
            lines += [f"{field} “{name}”: {status.meaning}" for name, status in statuses.items()]
    if handout.derived:
        lines.append("“detections” lists the finds that count, and “candidates” the near misses, which do not.")
    lines.append("Times are in UTC. Longitude and latitude are in WGS 84.")
    return lines + [f"Model {name}. {about['terms'] if about else ''}" for name, about in models_of(handout).items()]


class _SheetWriter:
    def __init__(self, book: xlsxwriter.Workbook) -> None:
        self._book = book
        self._bold, self._wrapped = book.add_format({"bold": True}), book.add_format({"text_wrap": True})
        self._day, self._time = (
            book.add_format({"num_format": form}) for form in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
        )
        self._text = book.add_format({"num_format": "@"})  # so that it stays text when someone edits the cell

    def add_text(self, name: str, lines: Iterable[str]) -> None:
        sheet = self._book.add_worksheet(name)
        sheet.set_column(0, 0, 120)
        for row, line in enumerate(lines):
            sheet.write_string(row, 0, line, self._wrapped if row else self._bold)

    def add_table(self, name: str, table: pandas.DataFrame) -> None:
        sheet = self._book.add_worksheet(name)
        columns = []
        for number, (heading, values) in enumerate(table.items()):
            if isinstance(values.dtype, pandas.DatetimeTZDtype):
                values = values.dt.tz_convert("UTC").dt.tz_localize(None)
            columns.append(values.to_numpy(object, na_value=None).tolist())
            longest = max((len(text_of(value)) for value in values.dropna()[:200]), default=0)
            sheet.set_column(number, number, min(max(longest + 4, len(str(heading)) + 4, _WIDTHS[0]), _WIDTHS[1]))
            sheet.write_string(0, number, str(heading), self._bold)
        for row, cells in enumerate(zip(*columns, strict=True), 1):
            for number, value in enumerate(cells):
                if value is not None:
                    self._write(sheet, row, number, value)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table), len(columns) - 1)

    def _write(self, sheet: Worksheet, row: int, column: int, value: Any) -> None:
        """What Excel would alter goes in as text."""
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        elif (isinstance(value, float) and math.isfinite(value)) or (
            isinstance(value, int) and abs(value) < _EXACT_BELOW
        ):
            sheet.write_number(row, column, value)
        elif isinstance(value, date) and value.year >= _FIRST_YEAR and not getattr(value, "tzinfo", None):
            has_time = isinstance(value, datetime) and value.time() != datetime.min.time()
            sheet.write_datetime(row, column, value, self._time if has_time else self._day)
        elif (text := text_of(value)).startswith("<r>") and text.endswith("</r>"):  # the library takes that for XML
            sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], self._text)
        else:
            sheet.write_string(row, column, text, self._text)
