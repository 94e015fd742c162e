"""One HTML file that shows a result, and needs no network and no other file."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from geodetect.analysis.changes import Comparison
from geodetect.errors import OutputError, UsageError
from geodetect.inventories.run import Inventory
from geodetect.raster.source import Source
from geodetect.results.destination import check_destination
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
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--report is {path.name}. Give a name that ends in .html.")
    if may_update:
        with suppress(OSError), path.open("rb") as page:
            overwrite |= _MARK in page.read(1000)
    check_destination(path, overwrite, inputs)
    return path


def write_report(path: Path, inventory: Inventory, source_named: Callable[[str], Source], progress: Progress) -> None:
    from geodetect.report.contents import result_contents

    _write(path, result_contents(inventory, source_named, progress))


def write_comparison_report(path: Path, comparison: Comparison, progress: Progress) -> None:
    from geodetect.report.contents import comparison_contents

    _write(path, comparison_contents(comparison, progress))


def _write(path: Path, contents: dict[str, Any]) -> None:
    """The file appears whole or not at all."""
    import jinja2

    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = templates.get_template("page.html").render(contents)
    staged = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        staged.write_text(page, encoding="utf-8", errors="replace")
        staged.replace(path)
    except OSError as error:
        raise OutputError(f"{path} cannot be written ({error.strerror}). Check free space and permissions.") from error
    finally:
        staged.unlink(missing_ok=True)
