"""Puts an export of labels in its place, whole or not at all."""

import tempfile
from pathlib import Path

from geodetect.errors import OutputError, VectorError
from geodetect.learning.data.labels import read_labels
from geodetect.report.handout import Handout
from geodetect.report.labels import LabelExport
from geodetect.results.destination import Destination, check_destination
from geodetect.scanning.progress import Progress


def export_labels(
    result: Path, handout: Handout, path: Path, are_chips: bool, overwrite: bool, progress: Progress
) -> str:
    """Returns what was written, in words."""
    if handout.derived is None:
        raise VectorError(f"{result} is a comparison, which holds no labels. Export one of the two results.")
    export = LabelExport(handout, read_labels(result), progress)
    if are_chips:
        return _write_folder(export, path.resolve())
    with Destination(path, overwrite, [result]) as destination, destination.failures():
        summary = export.write_coco(destination.fresh_stage())
        destination.publish()
    return summary


def _write_folder(export: LabelExport, folder: Path) -> str:
    """Labels get corrected in place, and trainers write beside them, so a folder with anything in it is left alone."""
    if folder.is_dir() and any(folder.iterdir()):
        raise OutputError(f"The folder {folder} is not empty, and is never replaced. Delete it, or give another name.")
    if folder.exists() and not folder.is_dir():
        raise OutputError(f"{folder} is a file, and chips need a folder. Give another name.")
    check_destination(folder.with_name(f".{folder.name}.chips"), overwrite=True)
    with (
        Destination(folder).failures(),
        tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as stage,
    ):
        summary = export.write_yolo(chips := Path(stage, "chips"))
        if folder.is_dir():
            folder.rmdir()
        chips.rename(folder)
    return summary
