"""The finds in a file, with what the user has done to each."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas
from pyproj import CRS

from geodetect.results.ledger import Row
from geodetect.results.result import FIND_STATE
from geodetect.results.schema import FINDS, INTEGER, PLACE_FIELDS, POSE_FIELDS, TEXT, column
from geodetect.results.stored_layer import StoredLayer
from geodetect.results.verdicts import ACCEPTED, DRAWN, REJECTED, read_verdicts


def finds_table(
    values_of: Callable[[str], Sequence[object]], shapes: np.ndarray, part_labels: Iterable[str], place: str
) -> pandas.DataFrame:
    """As `Result.finds`, from a function that gives the values of a field. Only verdicts count as work so far."""
    kinds = {
        name: kind for name, kind in FINDS.fields.items() if name not in ("unregistered", "size_class", *PLACE_FIELDS)
    }
    kinds |= dict.fromkeys(part_labels, INTEGER)
    fields = {name: column(values_of(name), kind) for name, kind in kinds.items()}
    verdicts = read_verdicts(fields["review"].tolist(), place)
    verdicts[pandas.isna(verdicts) & fields["score"].isna().to_numpy()] = DRAWN
    state = FIND_STATE | {
        "verdict": column(verdicts, TEXT),
        "is_touched": pandas.notna(verdicts),
        "stored_row": np.arange(len(shapes)),
        "is_detection": True,
        "found_label": fields["label"],
    }
    return pandas.DataFrame(fields | state | {"geometry": shapes, "found_geometry": shapes})


def read_finds(layer: StoredLayer, part_labels: Iterable[str], crs: CRS | None, place: str) -> pandas.DataFrame:
    rows = layer.rows
    for row in rows:
        if row.entry and row.entry.number is None and row.cells.get("score") is None:  # drawn before there was a ledger
            row.entry, row.edited = None, {name for name in FINDS.editable if row.cells.get(name) is not None}

    def values_of(name: str) -> list[object]:
        if name == "id":  # which is ours, whatever has been typed over it
            return [(row.entry.cells if row.entry else row.cells).get(name) for row in rows]
        if name == "review":
            return [cell or _verdict_by_pasting(row) for cell, row in zip(layer.cells(name), rows, strict=True)]
        return layer.cells(name).tolist()

    finds = finds_table(values_of, layer.shapes(layer.cells("geometry").tolist(), crs), part_labels, place)
    is_ours = np.array([row.entry is not None for row in rows], bool)
    is_detection = np.array([row.table == "detections" for row in rows], bool)
    is_moved = np.array(["geometry" in row.edited for row in rows], bool)
    is_deleted = np.array([row.fid is None for row in rows], bool)
    finds.loc[is_ours & (finds["verdict"] == DRAWN) & finds["review"].isna(), "verdict"] = None  # it only lacks a score
    finds.loc[~is_ours & is_detection & finds["verdict"].isna(), "verdict"] = DRAWN  # a copy of another find
    found = finds["geometry"].to_numpy(copy=True)
    if is_moved.any():
        written = [row.as_written["geometry"] if moved else None for row, moved in zip(rows, is_moved, strict=True)]
        found[is_moved] = layer.shapes(written, crs)[is_moved]
    return finds.assign(
        is_detection=is_detection,
        is_moved=is_moved,
        is_relabelled=np.array(["label" in row.edited for row in rows], bool),
        is_remeasured=np.array([not row.edited.isdisjoint(POSE_FIELDS) for row in rows], bool),
        is_deleted=is_deleted,
        is_touched=finds["verdict"].notna() | is_deleted | np.array([row.is_touched for row in rows], bool),
        found_geometry=found,
        found_label=column([row.entry and row.entry.cells.get("label") for row in rows], TEXT),
    )


def _verdict_by_pasting(row: Row) -> str | None:
    """Cutting a find from one layer and pasting it into the other is a verdict too."""
    if row.entry is None or row.entry.table == row.table:
        return None
    return ACCEPTED if row.table == "detections" else REJECTED
