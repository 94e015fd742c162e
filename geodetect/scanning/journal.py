"""What a run has finished, windows and whole scenes, so that an interrupted one can resume.

A resumed scan takes the same steps as a whole one and finds the answers here, so it ends with the same result.
Entries are keyed by scene, model and options, so those of a run with other inputs are never used.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np
import shapely

from geodetect.errors import OutputError
from geodetect.raster.levels import Span
from geodetect.scanning.clarity import Clarity
from geodetect.scanning.detections import GridDetections
from geodetect.scanning.outcome import Outcome
from geodetect.scanning.records import Record

_WORTH_KEEPING = 100  # windows
# An exclusive log needs no shared memory, which network drives lack, and no flush for each window.
_SET_UP = """PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS finished_windows (key TEXT, span TEXT, detections BLOB, gaps BLOB,
    cloud BLOB, cells BLOB, PRIMARY KEY (key, span));
CREATE TABLE IF NOT EXISTS finished_scenes (key TEXT PRIMARY KEY, record TEXT);"""


class Journal:
    """A context manager, which several threads may share. One that cannot be read is discarded."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        with self._failures():
            try:
                self._open()
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                    raise
                self.delete()
                self._open()

    def _open(self) -> None:
        self._is_deleted = False
        self._database = sqlite3.connect(self._path, check_same_thread=False)
        self._database.executescript(_SET_UP)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_deleted and not self._run("SELECT 1 FROM finished_windows UNION SELECT 1 FROM finished_scenes"):
            self.delete()
        self._database.close()

    def delete(self) -> None:
        self._database.close()
        self._is_deleted = True
        for file in self._path.parent.glob(f"{self._path.name}*"):
            file.unlink()

    def count_windows(self, key: str) -> int:
        return self._run("SELECT count(*) FROM finished_windows WHERE key = ?", key)[0][0]

    def window(self, key: str, span: Span) -> Outcome | None:
        query = "SELECT detections, gaps, cloud, cells FROM finished_windows WHERE key = ? AND span = ?"
        for detections, gaps, cloud, cells in self._run(query, key, str(span)):
            clarity = Clarity(shapely.from_wkb(cloud), np.frombuffer(cells, "<i4").reshape(-1, 3))
            return Outcome(GridDetections.from_bytes(detections), shapely.from_wkb(gaps), clarity)
        return None

    def add_window(self, key: str, span: Span, outcome: Outcome) -> None:
        gaps, cloud = shapely.to_wkb([outcome.gaps_px, outcome.clarity.cloud_px])
        row = (outcome.detections.to_bytes(), gaps, cloud, outcome.clarity.cells.astype("<i4").tobytes())
        self._run("INSERT OR REPLACE INTO finished_windows VALUES (?, ?, ?, ?, ?, ?)", key, str(span), *row)

    def drop_windows(self, key: str) -> None:
        self._run("DELETE FROM finished_windows WHERE key = ?", key)

    def abandon_if_short(self, key: str) -> None:
        """Leave nothing behind, unless that would lose more than a moment's work."""
        if self.count_windows(key) < _WORTH_KEEPING:
            self.drop_windows(key)

    def scenes(self) -> list[Record]:
        return [Record.from_text(text) for (text,) in self._run("SELECT record FROM finished_scenes")]

    def add_scene(self, record: Record) -> None:
        self._run("INSERT OR REPLACE INTO finished_scenes VALUES (?, ?)", record.key, record.to_text())
        self.drop_windows(record.key)

    def _run(self, statement: str, *values: object) -> list[tuple]:
        with self._lock, self._failures(), self._database:
            return self._database.execute(statement, values).fetchall()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise OutputError(
                f"The scan's progress cannot be saved in {self._path.parent} ({error}). "
                "Free some space there, or delete that folder if it is damaged, and run the same command to resume."
            ) from error
