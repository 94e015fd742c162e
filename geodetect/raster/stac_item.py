"""The STAC item that may lie beside a raster, as NAME.json."""

import json
from pathlib import Path
from typing import Any

from geodetect.raster.source import Source


def item_properties(source: Source) -> dict[str, Any]:
    if not source.is_file:
        return {}
    try:
        return dict(json.loads(Path(source.location).with_suffix(".json").read_bytes())["properties"])
    except (OSError, ValueError, LookupError, TypeError):  # no such file, or it is no STAC item
        return {}


def is_radar(properties: dict[str, Any]) -> bool:
    return any(name.startswith("sar:") for name in properties)
