"""Rewrites a graph's convolutions in 8-bit arithmetic, which a CPU runs about three times as fast."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.helper import make_node

from geodetect.models.onnx_runtime import onnxruntime


class _Batches:
    def __init__(self, name: str, batches: Sequence[np.ndarray]) -> None:
        self._feeds = ({name: batch} for batch in batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def quantized(model: onnx.ModelProto, batches: Sequence[np.ndarray]) -> onnx.ModelProto:
    """`batches` set each layer's range. The kernels stay in the graph as they are, under their names."""
    from onnxruntime import quantization  # only after `onnx_runtime` has switched the telemetry off

    own = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    with tempfile.TemporaryDirectory() as folder:
        folded, result = (Path(folder) / name for name in ("folded.onnx", "result.onnx"))
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath, options.log_severity_level = str(folded), 3
        onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        kernels, model = _hidden_kernels(model.graph), onnx.load(folded)
        _add_empty_band(model.graph)
        _normalise_in_fours(model.graph)
        onnx.save(model, folded)
        logging.disable(logging.WARNING)  # it advises, on the root logger, the folding that has just been done
        try:
            quantization.quantize_static(
                folded,
                result,
                _Batches(model.graph.input[0].name, batches),
                nodes_to_quantize=_with_followers(model.graph, set(kernels)),
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                reduce_range=True,  # processors without VNNI overflow on weights of more than 7 bits
            )
        finally:
            logging.disable(logging.NOTSET)
        model = onnx.load(result)
    _derive_kernels(model.graph, {node: (name, own[name]) for node, name in kernels.items()})
    return model


def _hidden_kernels(graph: onnx.GraphProto) -> dict[str, str]:
    """The kernel of each convolution but those that give logits, boxes or offsets, which need their precision."""
    hidden = {node.input[0] for node in graph.node if node.op_type in ("BatchNormalization", "Relu")}
    return {node.name: node.input[1] for node in graph.node if node.op_type == "Conv" and node.output[0] in hidden}


def _add_empty_band(graph: onnx.GraphProto) -> None:
    """Give the normalised picture and its kernel a fourth band: the fast routines take channels in fours."""
    normalising, first = (next(node for node in graph.node if node.op_type == kind) for kind in ("MatMul", "Conv"))
    for tensor in graph.initializer:
        if tensor.name in (normalising.input[1], first.input[1]):
            values = numpy_helper.to_array(tensor)
            tensor.CopyFrom(numpy_helper.from_array(np.insert(values, 3, 0, axis=1), tensor.name))
    del graph.value_info[:]


def _normalise_in_fours(graph: onnx.GraphProto) -> None:
    """The same product on four pixels a row, which fills the processor's vectors and takes half the time."""
    place, product = next((place, node) for place, node in enumerate(graph.node) if node.op_type == "MatMul")
    (pixels, matrix_name), (normalised,) = product.input, product.output
    matrix = next(tensor for tensor in graph.initializer if tensor.name == matrix_name)
    matrix.CopyFrom(numpy_helper.from_array(np.kron(np.eye(4, dtype="f"), numpy_helper.to_array(matrix)), matrix_name))
    graph.initializer.append(numpy_helper.from_array(np.array([-1, 16], np.int64), "four_pixels_a_row"))
    product.input[0], product.output[0] = "pixel_rows", "normalised_rows"
    graph.node.insert(place + 1, make_node("Reshape", ["normalised_rows", "pixels_shape"], [normalised]))
    graph.node.insert(place, make_node("Reshape", [pixels, "four_pixels_a_row"], ["pixel_rows"]))
    graph.node.insert(place, make_node("Shape", [pixels], ["pixels_shape"]))


def _with_followers(graph: onnx.GraphProto, convolutions: set[str]) -> list[str]:
    chosen, integers = [], set[str]()
    for node in graph.node:
        operands = node.input if node.op_type == "Add" else node.input[:1]
        follows = node.op_type in ("Relu", "MaxPool", "Resize", "Add") and integers.issuperset(operands)
        if follows or node.name in convolutions:
            chosen.append(node.name)
            integers.update(node.output)
    return chosen


def _derive_kernels(graph: onnx.GraphProto, kernels: Mapping[str, tuple[str, np.ndarray]]) -> None:
    """A folded integer kernel is the network's own, scaled by channel: compute it on loading, and store only one."""
    producers = {node.output[0]: node for node in graph.node}
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in [node for node in graph.node if node.name in kernels]:
        (name, kernel), (integer_name, _, zero_name) = kernels[node.name], producers[node.input[1]].input
        tensor = tensors.pop(integer_name, None)
        if tensor is None or tuple(tensor.dims) != kernel.shape:  # shared by several levels, or given a fourth band
            continue
        own, integers = (
            values.reshape(len(kernel), -1).astype(float) for values in (kernel, numpy_helper.to_array(tensor))
        )
        shared = (own * integers).sum(axis=1)
        steps = np.divide((own**2).sum(axis=1), shared, out=np.full(len(own), 1e9), where=shared != 0)
        tensor.CopyFrom(numpy_helper.from_array(kernel, name))
        graph.initializer.append(numpy_helper.from_array(steps.astype(np.float32), f"{name}_steps"))
        rounding = make_node("QuantizeLinear", [name, f"{name}_steps", zero_name], [integer_name], axis=0)
        graph.node.insert(0, rounding)
