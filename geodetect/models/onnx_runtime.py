"""Runs a model file's graphs on the CPU with ONNX Runtime, which needs no PyTorch."""

import os

import numpy as np

from geodetect.cores import THREAD_LIMIT
from geodetect.models.file import ModelFile

# Nothing may leave the user's machine, and ONNX Runtime reads this as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.disable_telemetry_events()  # on Windows, and where the caller imported it first


def cpu_options(threads: int | None = None) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Spinning threads would take the cores from the other window in the model, and from decoding.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # a plan is kept for every input shape, and edge windows have many
    options.intra_op_num_threads = threads or THREAD_LIMIT  # with 0, it takes one for each physical core
    return options


class OnnxNetwork:
    def __init__(self, model: ModelFile, name: str, threads: int | None = None) -> None:
        self.name, graph = name, model.graphs[name]
        options = cpu_options(threads)
        weights = [model.weights[f"{name}.{key}"].astype(np.float32) for key in graph.weight_names]
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights]
        options.add_external_initializers(list(graph.weight_names), values)
        self._session = onnxruntime.InferenceSession(graph.onnx, options, providers=["CPUExecutionProvider"])
        self._input_names = [given.name for given in self._session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, dict(zip(self._input_names, inputs, strict=True)))


def onnx_networks(model: ModelFile) -> dict[str, OnnxNetwork]:
    return {name: OnnxNetwork(model, name) for name in model.graphs}
