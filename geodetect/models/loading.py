"""Finds a model, and loads it as a detector on the right device."""

import ctypes
import math
import sys
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from typing import Any

from geodetect.errors import ModelError, UsageError
from geodetect.models.aircraft.detector import AircraftDetector
from geodetect.models.card import YOLO, Card
from geodetect.models.detector import Detector
from geodetect.models.file import read_card, read_model
from geodetect.models.raw_detections import CalibratedDetector
from geodetect.models.runtime import Networks
from geodetect.models.tpp.detector import PlantDetector

__all__ = ["DEVICES", "TARGETS", "bundled_path", "detector_for", "load_detector", "read_card", "resolved_device"]

TARGETS = ("aircraft", "tpp")
DEVICES = ("auto", "cpu", "cuda")
CUDA_BATCH = 8
DETECTORS: dict[str, type[AircraftDetector | PlantDetector]] = {"rlcnn": AircraftDetector, "pcan": PlantDetector}


def bundled_path(target: str) -> Path:
    if target not in TARGETS:
        raise UsageError(f"There is no bundled model for {target!r}. Use --target aircraft or tpp, or give --model.")
    return Path(__file__).with_name("weights") / f"{target}.safetensors"


def detector_for(card: Card, networks: Networks, batch_size: int = 1) -> CalibratedDetector:
    return DETECTORS[card.architecture](card, networks, batch_size)


def load_detector(
    target: str | None, model: str | Path | None = None, device: str = "auto", model_gsd: float | None = None
) -> Detector:
    """Load `model`, or the bundled model for `target`. `model_gsd` is the resolution of an ONNX model, in metres."""
    if model is not None and is_onnx(model):
        return _yolo_detector(target, Path(model), device, model_gsd)
    if model_gsd is not None:
        raise UsageError("--model-gsd is for an ONNX model; geodetect's own know their resolution. Leave it out.")
    return load_own_detector(target, model, device)


def is_onnx(model: str | Path) -> bool:
    return Path(model).suffix.lower() == ".onnx"


def _yolo_detector(target: str | None, path: Path, device: str, gsd_m: float | None) -> Detector:
    from geodetect.models.yolo.detector import YoloDetector

    if device not in ("auto", "cpu"):
        raise UsageError(f"An ONNX model runs on the CPU, not on {device!r}. Leave out --device.")
    if gsd_m is not None and not (isinstance(gsd_m, Real) and 0 < gsd_m < math.inf):
        raise UsageError(f"--model-gsd is {gsd_m!r}. Give a positive number of metres.")
    return YoloDetector(path, gsd_m and float(gsd_m), target)


def onnx_facts(path: Path) -> dict[str, Any]:
    """What `info` shows of an ONNX model, which may not know its resolution."""
    from geodetect.models.yolo.detector import names_of
    from geodetect.models.yolo.graph import YoloGraph

    graph = YoloGraph(path)
    stated = graph.metadata
    facts: dict[str, Any] = {"architecture": YOLO, "layout": graph.layout.name, "input_px": [graph.height, graph.width]}
    facts |= {"labels": list(names_of(graph)), "gsd_m": stated.gsd_m, "threshold": stated.threshold}
    return {"kind": "model", "name": path.stem, **facts, "calibrated": False, "terms": stated.licence or None}


def load_own_detector(target: str | None, model: str | Path | None = None, device: str = "auto") -> CalibratedDetector:
    device = resolved_device(device)
    if model is None:
        if target is None:
            raise UsageError("Say what to look for: --target aircraft, --target tpp, or --model FILE.")
        model = bundled_path(target)
    stored = read_model(model)
    card = stored.card
    if target is not None and target not in card.labels:
        raise UsageError(
            f"{model} finds {', '.join(card.labels)}, not {target}. Leave out --target, or change --model."
        )
    if card.architecture not in DETECTORS:
        raise ModelError(f"{model} has the unknown architecture {card.architecture!r}. Upgrade geodetect to use it.")
    if device == "cuda":
        from geodetect.models.torch_runtime import torch_networks

        return detector_for(card, torch_networks(stored, "cuda"), CUDA_BATCH)
    from geodetect.models.onnx_runtime import onnx_networks

    return detector_for(card, onnx_networks(stored))


def resolved_device(device: str) -> str:
    if device not in DEVICES:
        raise UsageError(f"There is no device {device!r}. Use auto, cpu or cuda.")
    if device != "cpu" and _has_cuda():
        return "cuda"
    if device == "cuda":
        raise ModelError("--device cuda needs an NVIDIA GPU and geodetect's [torch] extra. Use --device cpu otherwise.")
    return "cpu"


def may_have_cuda() -> bool:
    """Without importing PyTorch, which takes seconds and most of a gigabyte."""
    if not (find_spec("torch") and find_spec("timm")):
        return False
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _has_cuda() -> bool:
    if not may_have_cuda():
        return False
    import torch

    return torch.cuda.is_available()
