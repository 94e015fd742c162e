"""From the columns of a data frame to the values and types that a GeoPackage stores."""

from datetime import date, datetime
from typing import Any

import numpy as np
import pandas
import shapely

from geodetect.results.schema import BOOLEAN, DATETIME, INTEGER, REAL, TEXT

Cells = dict[str, Any]  # one row; `geometry` is WKB


def type_of(values: pandas.Series) -> str:
    if values.dtype.kind in "biufM":
        return {"b": BOOLEAN, "i": INTEGER, "u": INTEGER, "f": REAL, "M": DATETIME}[values.dtype.kind]
    kinds = {"date": "DATE", "bytes": "BLOB", "boolean": BOOLEAN, "integer": INTEGER, "floating": REAL}
    return kinds.get(pandas.api.types.infer_dtype(values, skipna=True), TEXT)


def cells_of(values: pandas.Series) -> list[Any]:
    if values.dtype.kind == "M":
        times = values.to_numpy("datetime64[ms]")
        cells = np.datetime_as_string(times, timezone="UTC" if values.dt.tz else "naive").astype(object)
    else:
        cells = values.to_numpy(object, copy=True)
    cells[values.isna().to_numpy()] = None
    if values.name == "geometry":
        return shapely.to_wkb(cells, byte_order=1, flavor="iso").tolist()
    if values.dtype.kind in "biufM" or pandas.api.types.infer_dtype(cells, skipna=True) in ("string", "empty"):
        return cells.tolist()
    is_text = type_of(values) in (TEXT, "DATE")
    return [_as_text(cell) if is_text else cell.item() if isinstance(cell, np.generic) else cell for cell in cells]


def _as_text(cell: object) -> str | None:
    return cell.isoformat() if isinstance(cell, date) else None if cell is None else str(cell)


def are_one_time(first: object, second: object) -> bool:
    """A GIS writes the same time in its own way."""
    try:
        one, other = (datetime.fromisoformat(str(text)) for text in (first, second))
    except ValueError:
        return False
    return one == other or (not one.tzinfo and one == other.replace(tzinfo=None))
