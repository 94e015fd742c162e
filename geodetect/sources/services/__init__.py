"""Imagery services: XYZ, WMTS, WMS and STAC APIs. Each becomes scenes once the ground and the model are known."""
