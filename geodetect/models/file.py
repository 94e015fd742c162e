"""The model file: one safetensors file with the weights, the ONNX graphs that use them, and the card."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from geodetect.errors import ModelError
from geodetect.models.card import Card

FORMAT = "geodetect-model"
FORMAT_VERSION = 2  # 2 added `moves` to the card
MAX_BYTES = 2**30
WEIGHTS, GRAPHS = "weights/", "graphs/"


@dataclass(frozen=True)
class Graph:
    """An ONNX graph without its weights, which are stored once, for both runtimes."""

    onnx: bytes
    weight_names: tuple[str, ...]  # keys of the network's PyTorch state that the graph expects to be handed


@dataclass(frozen=True)
class ModelFile:
    card: Card
    weights: dict[str, np.ndarray]  # by "network.key"
    graphs: dict[str, Graph]  # by network


def write_model(path: Path, model: ModelFile) -> None:
    tensors = {WEIGHTS + name: values for name, values in model.weights.items()}
    tensors |= {GRAPHS + name: np.frombuffer(graph.onnx, np.uint8) for name, graph in model.graphs.items()}
    metadata = {
        "format": FORMAT,
        "format_version": str(FORMAT_VERSION),
        "card": json.dumps(asdict(replace(model.card, digest=_digest(model)))),
        "graph_weights": json.dumps({name: graph.weight_names for name, graph in model.graphs.items()}),
    }
    staged = path.with_name(path.name + ".part")
    staged.write_bytes(save(tensors, metadata))
    staged.replace(path)


def read_card(path: str | Path) -> Card:
    with _opened(Path(path)) as stored:
        return _card(stored.metadata())


def read_model(path: str | Path) -> ModelFile:
    with _opened(Path(path)) as stored:
        metadata, names = stored.metadata(), stored.keys()
        weights = {name.removeprefix(WEIGHTS): stored.get_tensor(name) for name in names if name.startswith(WEIGHTS)}
        graphs = {
            name: Graph(stored.get_tensor(GRAPHS + name).tobytes(), tuple(weight_names))
            for name, weight_names in json.loads(metadata["graph_weights"]).items()
        }
        model = ModelFile(_card(metadata), weights, graphs)
    if _digest(model) != model.card.digest:
        raise ModelError(f"{path} is damaged: its contents do not match its checksum. Copy or install it again.")
    return model


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    remedy = "Give a .safetensors model file made for geodetect, or leave out --model to use a bundled one."
    if not path.is_file():
        raise ModelError(f"There is no model file at {path}. {remedy}")
    if path.suffix.lower() == ".onnx":
        raise ModelError(f"{path} is an ONNX graph, which can scan but cannot be trained. {remedy}")
    if path.stat().st_size > MAX_BYTES:
        raise ModelError(f"{path} is larger than the 1 GiB that a model may be. {remedy}")
    try:
        with safe_open(path, "np") as stored:
            metadata = stored.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise ModelError(f"{path} holds weights, but is not a geodetect model. {remedy}")
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise ModelError(f"{path} was written by a newer geodetect. Upgrade geodetect to use it.")
            yield stored
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is not a model file, or is damaged ({error}). {remedy}") from error


def _card(metadata: dict[str, str]) -> Card:
    fields = json.loads(metadata["card"])
    return Card(**fields | {name: tuple(value) for name, value in fields.items() if isinstance(value, list)})


def _digest(model: ModelFile) -> str:
    """Covers what decides a scan's result. The fields are named so that a later release's new ones change nothing."""
    card = model.card
    deciding = [card.architecture, card.labels, card.gsd_m, card.overlap_px, card.context, card.duplicate_iou]
    deciding += [card.duplicate_cover, card.threshold, card.floor, card.part_labels, card.part_thresholds]
    digest = hashlib.sha256(json.dumps([*deciding, card.settings, card.calibration], sort_keys=True).encode())
    for name in sorted(model.weights):
        digest.update(model.weights[name].tobytes())
    for name in sorted(model.graphs):
        digest.update(model.graphs[name].onnx)
    return digest.hexdigest()
