"""The formats that are made to be sent on, as outputs of any command. Nothing is ever read back from them."""

import zipfile
from contextlib import suppress
from pathlib import Path

import pandas

from geodetect.errors import OutputError
from geodetect.raster.source import Source
from geodetect.report.handout import Handout, SourceNamed
from geodetect.results.derived import derive
from geodetect.results.destination import Inputs
from geodetect.results.output import Output, Written
from geodetect.results.result import Comparison, Result, Target
from geodetect.scanning.progress import Progress

PAGE_SUFFIXES = (".html", ".htm")
_ARCHIVE_SUFFIXES = (".xlsx", ".kmz")
# Any program that saves a workbook or a KMZ writes a new archive, and so drops this.
_ARCHIVE_COMMENT = b"As geodetect wrote it"


class AnyOutput(Output):
    """A destination for a result or a comparison, in any format."""

    written_suffixes = (*Output.written_suffixes, *_ARCHIVE_SUFFIXES, *PAGE_SUFFIXES)

    def __init__(
        self, path: Path, overwrite: bool, inputs: Inputs, progress: Progress, source_named: SourceNamed = Source.of
    ) -> None:
        super().__init__(path, overwrite, inputs)
        self._progress, self._source_named = progress, source_named
        self.is_handout = self._suffix in (*_ARCHIVE_SUFFIXES, *PAGE_SUFFIXES)

    def needs_crs_because(self) -> str | None:
        if self._suffix == ".kmz":
            return "KMZ, which holds longitude and latitude, will not do. Write a .gpkg"
        return super().needs_crs_because()

    def check_room(self, layer_names: list[str], target: Target | None) -> None:
        if not self.is_handout:
            super().check_room(layer_names, target)
        elif self._suffix in _ARCHIVE_SUFFIXES:
            with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(self.path) as archive:
                if archive.comment != _ARCHIVE_COMMENT:
                    raise OutputError(
                        f"{self.path} was last saved by another program, so it may hold work that would be lost. "
                        "Delete it, or give another name."
                    )

    def write_run(self, observed: Result, scenes_table: pandas.DataFrame | None, keeps_register: bool) -> Written:
        if not self.is_handout:
            return super().write_run(observed, scenes_table, keeps_register)
        derived = derive(observed)
        written = Written(derived, derived.layers)
        failures = {} if scenes_table is None else scenes_table.set_index("scene")["error"].dropna().to_dict()
        self.write_handout(Handout.of_result(derived, written.layers, failures, self._source_named))
        return written

    def write_changes(self, comparison: Comparison) -> Comparison:
        if not self.is_handout:
            return super().write_changes(comparison)
        self.write_handout(Handout.of_comparison(comparison))
        return comparison

    def write_handout(self, handout: Handout) -> None:
        with self.failures():
            staged = self.fresh_stage()
            if self._suffix == ".xlsx":
                from geodetect.report.workbook import write_workbook

                write_workbook(staged, handout)
            elif self._suffix == ".kmz":
                from geodetect.report.kmz import write_kmz

                write_kmz(staged, handout, self._progress)
            else:
                from geodetect.report.page import write_page

                write_page(staged, handout, self._progress)
            if self._suffix in _ARCHIVE_SUFFIXES:
                with zipfile.ZipFile(staged, "a") as archive:
                    archive.comment = _ARCHIVE_COMMENT
            self.check_room([], None)  # again, since a scan may have taken hours
            self.publish()
