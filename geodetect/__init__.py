"""Find aircraft and thermal power plants in satellite and aerial imagery."""

# Before GDAL is loaded. That may bring in the system's libexpat, which can be too old for Python's XML parser.
import pyexpat  # noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING

from geodetect.errors import GeodetectError

__version__ = "0.2.0"

__all__ = [
    "Card",
    "GeodetectError",
    "Inventory",
    "Progress",
    "changes",
    "evaluate",
    "export",
    "info",
    "inventory",
    "load_detector",
    "plot",
    "refresh",
    "scan",
    "train",
]

if TYPE_CHECKING:
    from geodetect.api import (
        Card,
        Inventory,
        Progress,
        changes,
        evaluate,
        export,
        info,
        inventory,
        load_detector,
        plot,
        refresh,
        scan,
        train,
    )
else:
    # Imported on first use, so that `geodetect --help` is quick and training hosts need no GDAL.
    # A type checker must not see this function, or it would accept any name.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'geodetect' has no attribute {name!r}")
        return getattr(import_module("geodetect.api"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
