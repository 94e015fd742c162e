"""Finds a model, and loads it as a detector on the right device."""

import ctypes
import sys
from importlib.util import find_spec
from pathlib import Path

from geodetect.errors import ModelError, UsageError
from geodetect.models.aircraft.detector import AircraftDetector
from geodetect.models.card import Card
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


def load_detector(target: str | None, model: str | Path | None = None, device: str = "auto") -> CalibratedDetector:
    """Load `model`, or the bundled model for `target`."""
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


def _has_cuda() -> bool:
    if not (find_spec("torch") and find_spec("timm")):
        return False
    # Importing PyTorch takes seconds and most of a gigabyte, so first see whether there is a driver at all.
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
