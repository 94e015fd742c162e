"""`geodetect.info`: how a scene will be read and what it is fit for, or what a model is."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from geodetect.geometry.geodesy import WGS84, project_bounds
from geodetect.models.card import Card
from geodetect.models.loading import TARGETS, bundled_path, is_onnx, onnx_facts, read_card
from geodetect.raster.scene import Scene
from geodetect.raster.source import Source
from geodetect.scanning.options import ScanOptions
from geodetect.scanning.pipeline import why_unfit
from geodetect.sources.delivery import is_delivery, read_delivery
from geodetect.sources.gathering import single_source

_MODEL_SUFFIXES = (".safetensors", ".pt", ".pth", ".pkl", ".ckpt")


def describe(path: str | os.PathLike[str] | Source, options: ScanOptions) -> dict[str, Any]:
    if not isinstance(path, Source):
        if (name := os.fspath(path)) in TARGETS and not Path(name).is_file():
            return _describe_model(read_card(bundled_path(name)))
        if is_onnx(name):
            return onnx_facts(Path(name))
        if name.lower().endswith(_MODEL_SUFFIXES):
            return _describe_model(read_card(Path(name)))
        if os.access(name, os.R_OK) and is_delivery(name):
            return _describe_delivery(name, options)
    with options.open(single_source(path)) as scene:
        return _describe_scene(scene)


def _describe_model(card: Card) -> dict[str, Any]:
    return {"kind": "model", "identity": card.identity, **asdict(card), "moves": card.objects_move}


def _describe_delivery(path: str, options: ScanOptions) -> dict[str, Any]:
    delivery = read_delivery(path)
    facts = {"kind": "folder", **delivery.describe()}
    if len(delivery.products) == 1:
        facts["product"] = describe(Source.of(delivery.products[0].path), options)
    return facts


def _describe_scene(scene: Scene) -> dict[str, Any]:
    dataset, placement, stretch = scene.dataset, scene.placement, scene.fit_stretch()
    unfit = {target: why_unfit(scene, read_card(bundled_path(target))) for target in TARGETS}
    authority = scene.crs.to_authority() if scene.crs else None
    return {
        "kind": "scene",
        "scene": scene.name,
        "format": dataset.driver,
        "width": dataset.width,
        "height": dataset.height,
        "band_count": dataset.count,
        "dtype": dataset.dtypes[0],
        "crs": ":".join(authority) if authority else scene.crs and scene.crs.name,
        "placed_by": placement.method,
        "approximate": placement.approximate,
        "bounds_lon_lat": _bounds_lon_lat(scene),
        "gsd_m": round(scene.gsd_m, 4),
        "pixel_m": placement.pixel_m.round(4).tolist(),
        "bands": list(scene.bands.numbers),
        "bands_reason": scene.bands.reason,
        "alpha_band": scene.alpha[0] if scene.alpha else None,
        "stretch": stretch and asdict(stretch),
        "cloud_masks": [*scene.source.masks, *(each.name for each in [scene.dimap and scene.dimap.clouds()] if each)],
        "valid_share": round(scene.valid_share(), 3),
        "acquired": scene.acquired and scene.acquired.isoformat().replace("+00:00", "Z"),
        "fit_for": [target for target, reason in unfit.items() if not reason],
        "unfit_for": {target: reason for target, reason in unfit.items() if reason},
    }


def _bounds_lon_lat(scene: Scene) -> list[float] | None:
    if scene.crs is None:
        return None
    corners = scene.placement.to_map(np.array([[0, 0], [0, 1], [1, 0], [1, 1]], float) * scene.full.size)
    bounds = project_bounds((*corners.min(axis=0), *corners.max(axis=0)), scene.crs, WGS84)
    return np.round(bounds, 6).tolist() if np.isfinite(bounds).all() else None
