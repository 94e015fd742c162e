"""Keeps decoded chunks, so that overlapping windows and second looks decode nothing twice.

They are kept in a temporary file, not in memory: the rows of windows in progress are as wide as the scene.
"""

import io
import math
import tempfile
from collections import OrderedDict
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import IO

import numpy as np

from geodetect.errors import OutputError
from geodetect.raster.chunks import Chunks, Pixels
from geodetect.raster.levels import Span
from geodetect.raster.stretch import Stretch
from geodetect.raster.validity import OUTSIDE

_IN_MEMORY_BYTES = 16 << 20
_KEPT_ROWS_PX = 5000
_CELL_PX = 1024  # a wide chunk is stored in columns of this width, so that a window takes a few large reads


class ChunkCache:
    def __init__(self, chunks: Chunks, stretch: Stretch | None, in_order: bool) -> None:
        """`in_order` promises that reads move down the file. If not, strips are streamed through from the top."""
        self._chunks, self._stretch = chunks, stretch
        self._side_x, self._side_y = chunks.across.side, chunks.down.side
        self._slot_bytes = self._side_x * self._side_y * 4
        width, height = chunks.size
        count = math.ceil(width / self._side_x) * math.ceil(height / self._side_y)
        # JPEG and PNG start again from the first row whenever a read goes backwards.
        self._next_streamed_row = 0 if chunks.level.is_striped and not in_order else None
        reach = width if in_order else 2 * (width + height)
        needed = math.ceil(reach / self._side_x + 1) * math.ceil(_KEPT_ROWS_PX / self._side_y + 1)
        self._capacity = count if self._next_streamed_row is not None else min(count, needed)
        self._slots: OrderedDict[tuple[int, int], tuple[int, bool]] = OrderedDict()  # offset, and whether it has kinds
        is_small = self._capacity * self._slot_bytes <= _IN_MEMORY_BYTES
        self._file: IO[bytes] = io.BytesIO() if is_small else tempfile.TemporaryFile(prefix="geodetect-")  # noqa: SIM115
        self.is_cancelled = False

    def close(self) -> None:
        with suppress(OSError):  # a full disk has been reported already
            self._file.close()

    def read(self, span: Span) -> Pixels:
        """Reduced pixels, which may lie outside the scene."""
        left, top, right, bottom = span
        inside = (max(left, 0), max(top, 0), min(right, self._chunks.size[0]), min(bottom, self._chunks.size[1]))
        rgb = np.zeros((bottom - top, right - left, 3), np.uint8)
        kinds = np.full(rgb.shape[:2], OUTSIDE, np.uint8)
        for row, chunk_top, first, last in _pieces(inside[1], inside[3], self._side_y):
            for column, chunk_left, start, end in _pieces(inside[0], inside[2], self._side_x):
                offset, has_kinds = self._slot(column, row)
                chunk_width = min(self._side_x, self._chunks.size[0] - chunk_left)
                for _, cell_left, low, high in _pieces(start, end, _CELL_PX):
                    width = min(_CELL_PX, chunk_width - cell_left)
                    cell = offset + cell_left * self._side_y * 4
                    x, y = chunk_left + cell_left - left, chunk_top - top
                    target = np.s_[y + first : y + last, x + low : x + high]
                    rgb[target] = self._rows(cell, first, last, (width, 3))[:, low:high]
                    after_rgb = cell + width * self._side_y * 3
                    kinds[target] = self._rows(after_rgb, first, last, (width,))[:, low:high] if has_kinds else 0
        return Pixels(rgb, kinds if kinds.any() else None)

    def _rows(self, offset: int, first: int, last: int, row_shape: tuple[int, ...]) -> np.ndarray:
        row_bytes = math.prod(row_shape)
        self._file.seek(offset + first * row_bytes)
        return np.frombuffer(self._file.read((last - first) * row_bytes), np.uint8).reshape(-1, *row_shape)

    def _slot(self, column: int, row: int) -> tuple[int, bool]:
        while self._next_streamed_row is not None and self._next_streamed_row < row:
            self._fill(column, self._next_streamed_row)
            self._next_streamed_row += 1
        self._fill(column, row)
        self._slots.move_to_end((column, row))
        return self._slots[column, row]

    def _fill(self, column: int, row: int) -> None:
        if (column, row) in self._slots:
            return
        if self.is_cancelled:
            raise CancelledError
        picture = self._chunks.decode(column, row, self._stretch)
        is_full = len(self._slots) == self._capacity
        offset = self._slots.popitem(last=False)[1][0] if is_full else len(self._slots) * self._slot_bytes
        try:
            for left in range(0, picture.rgb.shape[1], _CELL_PX):
                rgb = np.ascontiguousarray(picture.rgb[:, left : left + _CELL_PX])
                cell = offset + left * self._side_y * 4
                self._file.seek(cell)
                self._file.write(rgb.data)
                if picture.kinds is not None:
                    self._file.seek(cell + rgb.shape[1] * self._side_y * 3)
                    self._file.write(np.ascontiguousarray(picture.kinds[:, left : left + _CELL_PX]).data)
            self._file.flush()
        except OSError as error:
            raise OutputError(
                f"A temporary file in {tempfile.gettempdir()} cannot be written ({error.strerror}). "
                "Free some space there or set TMPDIR, then run the same command to resume."
            ) from error
        self._slots[column, row] = (offset, picture.kinds is not None)


def _pieces(start: int, end: int, side: int) -> Iterator[tuple[int, int, int, int]]:
    """Each piece of length `side` that a range touches: its index, its start, and the range measured from there."""
    for index in range(start // side, math.ceil(end / side)) if end > start else ():
        origin = index * side
        yield index, origin, max(start - origin, 0), min(end - origin, side)
