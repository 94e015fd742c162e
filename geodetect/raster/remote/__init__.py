"""Imagery that is fetched by our own client and kept in a cache on disk: tiles, and the assets of STAC searches."""
