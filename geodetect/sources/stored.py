"""What a result keeps of a source beyond its name, so that it can be read again. No secret is kept."""

from dataclasses import replace
from typing import Any

from geodetect.raster.source import Source


def stored_form(source: Source) -> dict[str, Any]:
    """As JSON. It is empty for a plain file or URL."""
    fields = {
        "tiles": source.tiles and source.tiles.stored(),
        "cached": source.cached and source.cached.copy,
        "green_blue": [{"name": band.name, **stored_form(band)} for band in source.green_blue],
    }
    return {name: value for name, value in fields.items() if value}


def as_scanned(source: Source, stored: dict[str, Any] | None) -> Source:
    """The source that an earlier scan read. `source` is that scene as this run knows it, or has only its name."""
    stored = stored or {}
    if "tiles" in stored:
        from geodetect.raster.remote.tile_scene import header_of
        from geodetect.raster.remote.tiles import TileSet

        tiles = TileSet.restored(stored["tiles"])
        tiles = replace(tiles, matrix=source.tiles.matrix) if source.tiles else tiles  # which has the key
        return replace(source, location=header_of(tiles), tiles=tiles)
    if "cached" in stored and not source.cached:
        from geodetect.raster.remote.cached_file import CachedFile

        source = replace(source, cached=CachedFile(source.location, stored["cached"]))
    bands = tuple(as_scanned(Source.of(band["name"]), band) for band in stored.get("green_blue", ()))
    return replace(source, green_blue=source.green_blue or bands)
