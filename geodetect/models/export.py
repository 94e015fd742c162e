"""Turns trained PyTorch networks into a model file's contents."""

import copy
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from torch import Tensor, nn
from torch.export import Dim

from geodetect.models.aircraft.settings import RlCnnSettings
from geodetect.models.architectures import settings_of
from geodetect.models.card import Card
from geodetect.models.clarity.judge import PATCH_PX
from geodetect.models.detector import Window
from geodetect.models.file import Graph, ModelFile
from geodetect.models.loading import detector_for
from geodetect.models.quantization import quantized
from geodetect.models.torch_runtime import load_weights, wrapped
from geodetect.models.tpp.settings import PcanSettings

OPSET = 18
CONVOLUTIONAL = ("pcan", "refiner", "parts", "screen", "sieve", "vgg", "pose")
_ANY_SIZE = Dim.DYNAMIC  # type: ignore[attr-defined]

_Example = tuple[tuple[Tensor, ...], list[dict[int, Any]]]  # inputs for a network, and which of their dimensions vary


def exported(card: Card, networks: nn.ModuleDict, samples: Sequence[Window] = ()) -> ModelFile:
    """With `samples` of imagery to set their ranges, the convolutions are exported in 8-bit arithmetic."""
    model, networks = _with_stored_weights(card, networks)
    seen, graphs = _inputs_seen(card, networks, samples), {}
    for name, network in networks.items():
        proto, state = _traced(network, *_example(name, settings_of(card))), network.state_dict()
        if name in CONVOLUTIONAL and seen[name]:
            proto = quantized(proto, seen[name])
        graphs[name] = _without_weights(proto, state)
    return replace(model, graphs=graphs)


def exported_clarity(card: Card, networks: nn.ModuleDict) -> ModelFile:
    """The cloud and enlargement networks, which are too small to gain from 8 bits."""
    model, networks = _with_stored_weights(card, networks)
    patches = torch.ones(2, PATCH_PX, PATCH_PX, dtype=torch.uint8)
    examples = {"cloud": _window_example(), "enlargement": ((patches,), [{0: _ANY_SIZE}])}
    graphs = {
        name: _without_weights(_traced(each, *examples[name]), each.state_dict()) for name, each in networks.items()
    }
    return replace(model, graphs=graphs)


def _with_stored_weights(card: Card, networks: nn.ModuleDict) -> tuple[ModelFile, nn.ModuleDict]:
    """A model file with no graphs yet, and a copy of the networks with their weights rounded as it stores them."""
    networks = copy.deepcopy(networks).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    # Kernels are nearly all of the size. Normalisation statistics stay in single precision, where none underflows.
    weights = {
        name: (values.half() if values.ndim > 1 else values).numpy() for name, values in networks.state_dict().items()
    }
    model = ModelFile(card, weights, {})
    load_weights(networks, model)
    return model, networks


def _window_example() -> _Example:
    return (torch.ones(2, 288, 320, 4, dtype=torch.uint8),), [
        {0: _ANY_SIZE, 1: 32 * Dim("rows"), 2: 32 * Dim("columns")}
    ]


def _inputs_seen(card: Card, networks: nn.ModuleDict, samples: Sequence[Window]) -> dict[str, list[np.ndarray]]:
    seen: dict[str, list[np.ndarray]] = {name: [] for name in networks}
    hooks = [
        networks[name].register_forward_pre_hook(lambda _, inputs, own=seen[name]: own.append(inputs[0].numpy()))
        for name in networks
        if name in CONVOLUTIONAL
    ]
    detector = detector_for(card, wrapped(networks))
    for window in samples:
        detector.detect([window])
    for hook in hooks:
        hook.remove()
    return seen


def _example(name: str, settings: PcanSettings | RlCnnSettings) -> _Example:
    if name in ("pcan", "parts", "screen"):
        return _window_example()
    if name == "sieve" and isinstance(settings, RlCnnSettings):
        return _example("vgg", settings.of_sieve())
    if isinstance(settings, PcanSettings) or name in ("vgg", "pose"):
        side = settings.refiner_crop_px if isinstance(settings, PcanSettings) else settings.crop_px
        return (torch.ones(2, side, side, 4, dtype=torch.uint8),), [{0: _ANY_SIZE}]
    boxes_px = torch.tensor([[0.0, 0, 30, 30]] * 3)
    seen, axes = (
        (_window_example()[0][0][:1], (1, 2))
        if settings.agent_backbone
        else (torch.ones(1, settings.screen_channels, 9, 7), (2, 3))
    )
    return (seen, boxes_px), [dict.fromkeys(axes, _ANY_SIZE), {0: _ANY_SIZE}]


def _traced(network: nn.Module, inputs: tuple[Tensor, ...], varying: list[dict[int, Any]]) -> onnx.ModelProto:
    with warnings.catch_warnings(action="ignore"):
        # Unoptimised, the graph's weights are the network's own, by name. ONNX Runtime folds them as it loads.
        program = torch.onnx.export(
            network, inputs, dynamic_shapes=varying, opset_version=OPSET, optimize=False, verbose=False
        )
    if program is None:
        raise RuntimeError("PyTorch's exporter returned no graph")
    for node in program.model.graph:
        # The exporter makes up a bias of zeros at run time, which stops ONNX Runtime folding the normalisation in.
        if node.op_type == "Conv" and (bias := node.inputs[-1]) and bias.producer():
            node.replace_input_with(2, None)
    onnxscript.optimizer.remove_unused_nodes(program.model)
    return program.model_proto


def _without_weights(proto: onnx.ModelProto, state: dict[str, Tensor]) -> Graph:
    own = [
        tensor
        for tensor in proto.graph.initializer
        if tensor.name in state and np.array_equal(onnx.numpy_helper.to_array(tensor), state[tensor.name].numpy())
        if tensor.data_type == tensor.FLOAT
    ]
    for tensor in own:
        onnx.external_data_helper.set_external_data(tensor, "weights")
        tensor.ClearField("raw_data")
    _strip_traces([proto.graph, *proto.graph.node, *proto.graph.input, *proto.graph.output, *proto.graph.initializer])
    del proto.graph.value_info[:]
    return Graph(proto.SerializeToString(), tuple(tensor.name for tensor in own))


def _strip_traces(parts: Iterable[Any]) -> None:
    """The exporter attaches stack traces, which would give away paths on the trainer's machine."""
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
