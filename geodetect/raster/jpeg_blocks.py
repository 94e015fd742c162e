"""Decodes the JPEG blocks of a GeoTIFF straight to 1/2, 1/4 or 1/8 size, which takes a fraction of the work.

GDAL can do this too, but 3.10 then leaks about as much memory as it reads.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import rasterio
import simplejpeg
from rasterio.errors import RasterioIOError

from geodetect.cores import CORES

FACTORS = (2, 4, 8)
_THREADS = max(1, CORES // 2)  # the model has the other cores


def has_jpeg_blocks(dataset: rasterio.DatasetReader) -> bool:
    """Only YCbCr: such a block is an ordinary JPEG picture, once the tables that all blocks share are put before it."""
    height, width = dataset.block_shapes[0]
    return (
        dataset.driver == "GTiff"
        and dataset.dtypes == ("uint8",) * 3
        and dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION") == "YCbCr JPEG"
        and height % 8 == 0
        and (width % 8 == 0 or width == dataset.width)
    )


def read_reduced(dataset: rasterio.DatasetReader, factor: int, span: tuple[int, int, int, int]) -> np.ndarray:
    """The (3, rows, columns) pixels of a span, which is counted in reduced pixels."""
    left, top, right, bottom = span
    height, width = (-(-side // factor) for side in dataset.block_shapes[0])
    rows, columns = range(top // height, -(-bottom // height)), range(left // width, -(-right // width))
    tables = bytes.fromhex(dataset.get_tag_item("JPEGTABLES", "TIFF", 1) or "")
    rgb = np.zeros((len(rows) * height, len(columns) * width, 3), np.uint8)

    def decode_row(row: int, streams: list[bytes | None]) -> None:
        for x, (column, stream) in enumerate(zip(columns, streams, strict=True)):
            place = rgb[(row - rows.start) * height :, x * width :][:height, :width]
            if stream is None:  # a sparse file, whose missing blocks are nodata
                place[:] = nodata
                continue
            # The tables' end marker and the block's start marker go.
            block = _decoded(tables[:-2] + stream[2:] if tables else stream, factor)
            if block is None or block.shape[0] > height or block.shape[1] > width:
                raise RasterioIOError(f"the JPEG block in column {column}, row {row} cannot be decoded")
            place[: block.shape[0], : block.shape[1]] = block

    most_bytes, nodata = 8 * width * height * factor**2 + 4096, dataset.nodata or 0
    with Path(dataset.name).open("rb") as file, ThreadPoolExecutor(_THREADS, "geodetect-jpeg") as pool:
        streams = ([_stored(dataset, file, column, row, most_bytes) for column in columns] for row in rows)
        list(pool.map(decode_row, rows, streams))
    wanted = rgb[top % height :, left % width :][: bottom - top, : right - left]
    return np.stack(cv2.split(wanted))


def _stored(dataset: rasterio.DatasetReader, file: IO[bytes], column: int, row: int, most_bytes: int) -> bytes | None:
    """None for a block that the file leaves out."""
    offset, size = (
        int(dataset.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", 1) or 0) for item in ("OFFSET", "SIZE")
    )
    if not size:
        return None
    file.seek(offset)
    if len(stream := file.read(min(size, most_bytes))) != size:
        raise RasterioIOError(f"the JPEG block in column {column}, row {row} is cut short, or too long")
    return stream


def _decoded(stream: bytes, factor: int) -> np.ndarray | None:
    """None for damaged data, over which OpenCV's decoder would only print a warning."""
    try:
        height, width, *_ = simplejpeg.decode_jpeg_header(stream)
        least = {"min_height": -(-height // factor), "min_width": -(-width // factor), "min_factor": factor}
        return simplejpeg.decode_jpeg(stream, "RGB", strict=True, **least)
    except ValueError:
        return None
