"""When the imagery was taken. A TIFF's DateTime tag is only when the file was written, so it is never used."""

import re
from datetime import UTC, datetime

import rasterio

from geodetect.raster.source import Source
from geodetect.raster.stac_item import item_properties

_TAGS = (
    "ACQUISITIONDATETIME",
    "ACQUISITIONTIME",
    "ACQUISITIONDATE",
    "ACQUIRED",
    "DATEACQUIRED",
    "NITFIDATIM",
    "IMAGINGDATE",
    "SENSINGTIME",
)
_YEAR_FIRST = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?:[T_ -]?([01]\d|2[0-3])[-:]?([0-5]\d)[-:]?([0-5]\d)\d?)?(?!\d)"
)
_MAXAR = re.compile(r"(?<![A-Z\d])(\d\d)([A-Z]{3})(\d\d)(\d{6})(?!\d)")
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")


def in_utc(text: str) -> datetime | None:
    """An ISO 8601 date or time; with no zone it is taken as UTC."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def acquired(source: Source, dataset: rasterio.DatasetReader) -> datetime | None:
    return _from_stac_item(source) or _from_tags(dataset) or date_in(re.split(r"[/\\]", source.name)[-1])


def _from_stac_item(source: Source) -> datetime | None:
    return in_utc(str(item_properties(source).get("datetime")))


def _from_tags(dataset: rasterio.DatasetReader) -> datetime | None:
    tags = dataset.tags() | dataset.tags(ns="IMAGERY")  # GDAL fills IMAGERY from vendors' side-car files
    values = {re.sub(r"[^A-Z]", "", key.upper()): value for key, value in tags.items()}
    if "IMAGINGDATE" in values and "IMAGINGTIME" in values:  # DIMAP gives them apart
        values["IMAGINGDATE"] += f"T{values['IMAGINGTIME']}"
    moments = (date_in(values[tag]) if values[tag].isdigit() else in_utc(values[tag]) for tag in _TAGS if tag in values)
    # GDAL writes the start of 1970 where it could not parse the vendor's date.
    return next((moment for moment in moments if moment and moment.timestamp() != 0), None)


def date_in(name: str) -> datetime | None:
    """The date in a file name, if it has just one and the year comes first."""
    texts = [f"{y}{m}{d}T{h or '00'}{mi or '00'}{s or '00'}" for y, _, m, d, h, mi, s in _YEAR_FIRST.findall(name)]
    texts += [
        f"20{year}{_MONTHS.index(month) + 1:02}{day}T{time}"
        for year, month, day, time in _MAXAR.findall(name.upper())
        if month in _MONTHS
    ]
    moments = [moment for moment in map(in_utc, texts) if moment and moment.year >= 1930]
    moments = [moment for moment in moments if moment <= datetime.now(UTC)]
    return moments[0] if len({moment.date() for moment in moments}) == 1 else None
