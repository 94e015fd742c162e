"""Scenes that a Python caller holds: open datasets, DataArrays and arrays.

Each becomes a file that GDAL can open again in any thread, so that it is read exactly as a file would be.
"""

import os
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.io import DatasetReaderBase
from rasterio.vrt import WarpedVRT

from geodetect.errors import SceneError, UsageError
from geodetect.raster.source import Source, without_secrets

_MOST_BANDS = 32


def is_one_scene(given: object) -> bool:
    """As opposed to a list of them."""
    return isinstance(given, str | os.PathLike | Source) or hasattr(given, "shape")


def as_place(scene: Any, transform: rasterio.Affine | None, cleanup: ExitStack) -> str | os.PathLike[str] | Source:
    """A path, address or source for any kind of scene. Temporary files last until `cleanup` closes."""
    if transform is not None and not (isinstance(scene, np.ndarray) and isinstance(transform, rasterio.Affine)):
        raise UsageError("`transform` is a rasterio.Affine that places an array. Other scenes have their own.")
    if isinstance(scene, str | os.PathLike | Source):
        return scene
    if not isinstance(scene, DatasetReaderBase | np.ndarray) and not hasattr(scene, "dims"):
        raise UsageError(
            f"The scene is of type {type(scene).__name__}. "
            "Give a path, a rasterio dataset, a rioxarray DataArray or a NumPy array."
        )
    if isinstance(scene, DatasetReaderBase) and _is_plain_file(scene):
        return scene.name
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="geodetect-")))
    try:
        with warnings.catch_warnings(action="ignore"):  # that there is no georeferencing is said later, with a remedy
            if isinstance(scene, DatasetReaderBase):
                return _from_dataset(scene, folder)
            if isinstance(scene, np.ndarray):
                return _from_array(scene, transform, folder / "scene.tif")
            return _from_data_array(scene, folder / "scene.tif")
    except (RasterioError, CPLE_BaseError, OSError, TypeError) as error:
        cause = without_secrets(" ".join(str(error).split()))
        raise SceneError(f"The scene cannot be read ({cause}). Save it as a GeoTIFF, and give that.") from None


def _is_plain_file(dataset: DatasetReaderBase) -> bool:
    if dataset.closed:
        raise UsageError("The rasterio dataset is closed. Scan inside its `with` block, or give its path.")
    is_as_stored = type(dataset) is rasterio.DatasetReader and not dataset.options
    return is_as_stored and (os.path.isfile(dataset.name) or dataset.name.startswith(("http", "/vsicurl/", "/vsizip/")))  # noqa: PTH113


def _from_dataset(dataset: DatasetReaderBase, folder: Path) -> Source:
    path = folder / ("scene.vrt" if isinstance(dataset, WarpedVRT) else "scene.tif")
    rasterio.shutil.copy(dataset, path, driver="VRT" if isinstance(dataset, WarpedVRT) else "GTiff")
    return Source(str(path), "dataset")


def _from_array(pixels: np.ndarray, transform: rasterio.Affine | None, path: Path) -> Source:
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.ndim != 3 or not pixels.size or pixels.shape[2] > min(_MOST_BANDS, *pixels.shape[:2]):
        raise UsageError(
            f"The array's shape is {pixels.shape}, and a scene's is (height, width, bands). "
            "For what rasterio reads, give array.transpose(1, 2, 0)."
        )
    height, width, count = pixels.shape
    dtype = np.float32 if pixels.dtype == np.float16 else pixels.dtype
    with rasterio.open(path, "w", "GTiff", width, height, count, transform=transform, dtype=dtype, tiled=True) as file:
        file.write(np.ma.getdata(pixels).transpose(2, 0, 1))
        if np.ma.is_masked(pixels):
            file.write_mask(~np.ma.getmaskarray(pixels).all(axis=2))
    return Source(str(path), "array")


def _from_data_array(array: Any, path: Path) -> Source:
    try:
        from rioxarray.exceptions import RioXarrayError
    except ImportError as error:
        raise UsageError("A DataArray needs rioxarray. Run: pip install rioxarray") from error
    try:
        plane = (array.rio.y_dim, array.rio.x_dim)
        array = array.squeeze([name for name in array.dims if name not in plane and array.sizes[name] == 1])
        # After a selection of bands, the attribute still names all of the file's.
        if not isinstance(names := array.attrs.get("long_name", ""), str) and len(names) != array.rio.count:
            array = array.drop_attrs(deep=False).rio.write_nodata(array.rio.nodata)
        array.transpose(..., *plane).rio.to_raster(path, tiled=True, windowed=True)
    except (RioXarrayError, AttributeError, ValueError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise UsageError(f"The DataArray is no raster ({cause}). Give one with x, y and at most a band.") from error
    return Source(str(path), "array")
