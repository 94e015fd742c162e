"""Decodes the JPEG blocks of a GeoTIFF straight to 1/2, 1/4 or 1/8 size, which takes a fraction of the work.

GDAL can do this too, but 3.10 then leaks about as much memory as it reads.
"""

from itertools import product
from pathlib import Path

import cv2
import numpy as np
import rasterio
import simplejpeg
from rasterio.errors import RasterioIOError

FACTORS = (2, 4, 8)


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
    with Path(dataset.name).open("rb") as file:
        for (y, row), (x, column) in product(enumerate(rows), enumerate(columns)):
            offset, size = (
                int(dataset.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", 1) or 0) for item in ("OFFSET", "SIZE")
            )
            if not size:  # a sparse file, whose missing blocks are nodata
                rgb[y * height : (y + 1) * height, x * width : (x + 1) * width] = dataset.nodata or 0
                continue
            file.seek(offset)
            data = file.read(min(size, 8 * width * height * factor**2 + 4096))
            # The tables' end marker and the block's start marker go.
            block = _decoded(tables[:-2] + data[2:] if tables else data, factor) if len(data) == size else None
            if block is None or block.shape[0] > height or block.shape[1] > width:
                raise RasterioIOError(f"the JPEG block in column {column}, row {row} cannot be decoded")
            rgb[y * height : y * height + block.shape[0], x * width : x * width + block.shape[1]] = block
    wanted = rgb[top % height :, left % width :][: bottom - top, : right - left]
    return np.stack(cv2.split(wanted))


def _decoded(stream: bytes, factor: int) -> np.ndarray | None:
    """None for damaged data, over which OpenCV's decoder would only print a warning."""
    try:
        height, width, *_ = simplejpeg.decode_jpeg_header(stream)
        least = {"min_height": -(-height // factor), "min_width": -(-width // factor), "min_factor": factor}
        return simplejpeg.decode_jpeg(stream, "RGB", strict=True, **least)
    except ValueError:
        return None
