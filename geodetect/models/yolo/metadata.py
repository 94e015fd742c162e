"""What an ONNX file says of itself, in the keys of Ultralytics and of Deepness."""

import ast
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

THRESHOLD, DUPLICATE_IOU = 0.25, 0.7  # what YOLO's own predictors use


@dataclass(frozen=True)
class Metadata:
    names: tuple[str, ...]  # empty if it gives none
    task: str
    gsd_m: float | None
    size_px: tuple[int, int] | None  # height and width, for a graph that takes any
    threshold: float
    duplicate_iou: float
    mean: list[float]  # for pixels from 0 to 1
    deviation: list[float]
    licence: str

    @classmethod
    def of(cls, stated: Mapping[str, str]) -> Self:
        """Raises a ValueError that names the key whose value makes no sense."""
        centimetres = _numbers(stated, "resolution", math.inf)
        size = _numbers(stated, "imgsz", 8192) or _numbers(stated, "tile_size", 8192)
        return cls(
            names=_names(stated),
            task=stated.get("task", stated.get("model_type", "detect")).strip('"').lower(),
            gsd_m=centimetres[0] / 100 if centimetres else None,
            size_px=(int(size[0]), int(size[-1])) if size else None,
            threshold=(_numbers(stated, "det_conf", 1) or [THRESHOLD])[0],
            duplicate_iou=(_numbers(stated, "det_iou_thresh", 1) or [DUPLICATE_IOU])[0],
            mean=_numbers(stated, "standardization_mean", 255, least=-255) or [0.0],
            deviation=_numbers(stated, "standardization_std", 255) or [1.0],
            licence=stated.get("license", ""),
        )


def _value(stated: Mapping[str, str], key: str) -> Any:
    """Ultralytics writes Python literals, and Deepness JSON."""
    try:
        return json.loads(stated[key]) if key == "class_names" else ast.literal_eval(stated[key])
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError) as error:
        raise ValueError(key) from error


def _numbers(stated: Mapping[str, str], key: str, most: float, least: float = 0) -> list[float]:
    if key not in stated:
        return []
    value = _value(stated, key)
    try:
        numbers = [float(each) for each in (value if isinstance(value, list | tuple) else [value])]
    except (ValueError, TypeError) as error:
        raise ValueError(key) from error
    if not all(least < number <= most and math.isfinite(number) for number in numbers):
        raise ValueError(key)
    return numbers


def _names(stated: Mapping[str, str]) -> tuple[str, ...]:
    key = next((key for key in ("class_names", "names") if key in stated), None)
    if key is None:
        return ()
    value = _value(stated, key)
    if isinstance(value, list):
        return tuple(map(str, value))
    if isinstance(value, dict):
        by_number = {str(number): str(name) for number, name in value.items()}
        if by_number.keys() == set(map(str, range(len(value)))):
            return tuple(by_number[str(number)] for number in range(len(value)))
    raise ValueError(key)
