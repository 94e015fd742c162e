"""Opens someone else's ONNX graph, and finds out how to feed and read it."""

import hashlib
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

from geodetect.errors import ModelError
from geodetect.models.detector import Window
from geodetect.models.file import MAX_BYTES
from geodetect.models.onnx_runtime import cpu_options, onnxruntime
from geodetect.models.yolo.layouts import Layout, layout_of
from geodetect.models.yolo.metadata import Metadata

PADDING = 114  # the grey that YOLO is trained to see beyond a picture
USUAL_SIZE_PX = (640, 640)
SMALLEST_PX, LARGEST_PX = 32, 4096
_REMEDY = "Export a YOLO detector with format=onnx."
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class YoloGraph:
    def __init__(self, path: Path) -> None:
        self.path = path
        content = _content(path)
        self.digest = hashlib.sha256(content).hexdigest()
        options = cpu_options()
        options.log_severity_level = 4  # its errors are reported here, in one line
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no other class
            raise ModelError(f"{path} cannot be run ({_one_line(error)}). {_REMEDY}") from error
        try:
            self.metadata = Metadata.of(self._session.get_modelmeta().custom_metadata_map)
        except ValueError as error:
            raise ModelError(
                f"{path} has a value for `{error}` in its metadata that is not valid. Correct it."
            ) from None
        if self.metadata.task not in ("detect", "detector"):
            raise ModelError(f"{path} is for the task {self.metadata.task}, and only boxes are read. {_REMEDY}")
        self._input_shape = self._picture_shape()
        self.height, self.width = self._input_shape[2:]
        self.layout = self._layout()

    def _picture_shape(self) -> tuple[int, ...]:
        inputs = self._session.get_inputs()
        if len(inputs) == 1 and len(inputs[0].shape) == 4 and inputs[0].type in _TYPES:
            usual = (1, 3, *(self.metadata.size_px or USUAL_SIZE_PX))
            shape = tuple(own if isinstance(own, int) else n for own, n in zip(inputs[0].shape, usual, strict=True))
            statistics = {len(self.metadata.mean), len(self.metadata.deviation)}
            fits = 0 < shape[0] <= 64 and shape[1] in (1, 3) and statistics <= {1, shape[1]}
            if fits and min(shape[2:]) >= SMALLEST_PX and max(shape[2:]) <= LARGEST_PX:
                return shape
        takes = " and ".join(f"{each.type} {each.shape}" for each in inputs) or "nothing"
        raise ModelError(
            f"{self.path} takes {takes}, not one picture of [batch, 3, height, width] floats with sides from "
            f"{SMALLEST_PX} to {LARGEST_PX}. {_REMEDY}"
        )

    def _layout(self) -> Layout:
        shapes = [np.shape(output) for output in self.outputs(Window.all_valid(np.full((1, 1, 3), PADDING, np.uint8)))]
        names = self.metadata.names
        if layout := layout_of(shapes, self.height, self.width, len(names) or None):
            return layout
        raise ModelError(
            f"{self.path} gives {' and '.join(str(list(shape)) for shape in shapes)} for {list(self._input_shape)}"
            f"{f' and {len(names)} classes' if names else ''}, which is no YOLO layout: v5's [1, boxes, 5 + classes], "
            f"v8's [1, 4 + classes, boxes], or [1, boxes, 6] end to end. {_REMEDY}"
        )

    def outputs(self, window: Window) -> list[np.ndarray]:
        """The window is padded, never resized, so that the model sees the resolution that it was made for."""
        (given,) = self._session.get_inputs()
        rgb = np.full((self.height, self.width, 3), PADDING, np.uint8)
        np.copyto(rgb[: len(window.rgb), : window.rgb.shape[1]], window.rgb, where=window.valid[..., None])
        bands = rgb.transpose(2, 0, 1) if self._input_shape[1] == 3 else cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)[None]
        mean, deviation = (
            np.array(each, "f4")[:, None, None] for each in (self.metadata.mean, self.metadata.deviation)
        )
        pixels = (bands.astype(np.float32, order="C") / 255 - mean) / deviation
        batch = np.ascontiguousarray(np.broadcast_to(pixels, self._input_shape), _TYPES[given.type])
        try:
            return self._session.run(None, {given.name: batch})
        except Exception as error:
            raise ModelError(f"{self.path} failed on {list(batch.shape)} ({_one_line(error)}). {_REMEDY}") from error


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ModelError(f"{path} is larger than the 1 GiB that a model may be. Export a smaller one.")
        content = path.read_bytes()
        is_whole = not _names_other_files(onnx.load_model_from_string(content))
    except OSError as error:
        raise ModelError(f"{path} cannot be read ({error.strerror}). Check the path given to --model.") from error
    except DecodeError as error:
        raise ModelError(f"{path} is not an ONNX file, or is damaged. {_REMEDY}") from error
    if not is_whole:
        raise ModelError(f"{path} takes weights from other files, which a model may not read. Save it as one file.")
    return content


def _names_other_files(message: Any) -> bool:
    """A tensor may stand in any attribute, subgraph or function, so the whole file is searched."""
    if isinstance(message, onnx.TensorProto):
        return message.data_location == onnx.TensorProto.EXTERNAL or len(message.external_data) > 0
    values = (value for field, value in message.ListFields() if field.message_type)
    return any(
        _names_other_files(each) for value in values for each in ([value] if isinstance(value, Message) else value)
    )


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:200]
