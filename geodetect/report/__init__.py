"""What is handed over to someone with no GIS: the report, a workbook, a KMZ, and exports in any other format."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from geodetect.errors import UsageError
from geodetect.inventories.run import Inventory
from geodetect.report.handout import Handout, SourceNamed
from geodetect.report.outputs import PAGE_SUFFIXES, AnyOutput
from geodetect.results.destination import check_destination
from geodetect.results.result import Comparison
from geodetect.scanning.progress import Progress

_MARK = b'<meta name="generator" content="geodetect'


def check_report(
    place: str | os.PathLike[str],
    overwrite: bool,
    inputs: Iterable[str | os.PathLike[str] | None],
    may_update: bool = False,
) -> Path:
    """Refuse, before any work, a report that could not be written. `may_update` allows replacing one of ours."""
    path = Path(place).expanduser().resolve()
    if path.suffix.lower() not in PAGE_SUFFIXES:
        raise UsageError(f"--report is {path.name}. Give a name that ends in .html.")
    if may_update:
        with suppress(OSError), path.open("rb") as page:
            overwrite |= _MARK in page.read(1000)
    check_destination(path, overwrite, inputs)
    return path


def write_report(path: Path, inventory: Inventory, source_named: SourceNamed, progress: Progress) -> None:
    with AnyOutput(path, True, (), progress) as output:
        output.write_handout(Handout.of_result(inventory.derived, inventory.layers, inventory.failures, source_named))


def write_comparison_report(path: Path, comparison: Comparison, progress: Progress) -> None:
    with AnyOutput(path, True, (), progress) as output:
        output.write_changes(comparison)
