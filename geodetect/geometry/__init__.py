"""Boxes, geodesy and matching. Nothing here knows of files or models."""
