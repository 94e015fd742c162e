"""Pixels as the networks take them: padded windows, and square crops round boxes."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from geodetect.geometry import boxes
from geodetect.models.detector import Window


def with_alpha(window: Window) -> np.ndarray:
    """(height, width, 4) uint8, alpha 1 on valid ground; elsewhere all four are 0."""
    rgba = cv2.cvtColor(window.rgb, cv2.COLOR_RGB2RGBA)
    rgba[..., 3] = 1
    if not window.valid.all():
        rgba *= window.valid[..., None]
    return rgba


def padded_batch(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """Stack RGBA pictures, with invalid ground added on the right and below up to a common multiple of 32."""
    height, width = (math.ceil(max(picture.shape[axis] for picture in pictures) / 32) * 32 for axis in (0, 1))
    batch = np.zeros((len(pictures), height, width, 4), np.uint8)
    for slot, picture in zip(batch, pictures, strict=True):
        slot[: picture.shape[0], : picture.shape[1]] = picture
    return batch


def warped(
    pixels: np.ndarray, linear: np.ndarray, shift: np.ndarray, side: int, border: int = cv2.BORDER_CONSTANT
) -> np.ndarray:
    """Resample so that the point p of `pixels` lands on `linear @ p + shift`, with pixel corners at whole numbers."""
    # Bilinear sampling aliases when it shrinks much, so sample finer and average.
    finer = int(np.ceil(0.7 / np.sqrt(abs(np.linalg.det(linear)))))
    linear, shift = linear * finer, shift * finer
    matrix = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])
    view = cv2.warpAffine(pixels, matrix, (side * finer, side * finer), flags=cv2.INTER_LINEAR, borderMode=border)
    return cv2.resize(view, (side, side), interpolation=cv2.INTER_AREA) if finer > 1 else view


def squares(boxes_px: np.ndarray, span: float) -> np.ndarray:
    """Squares about the boxes' centres, `span` times their longer side."""
    return boxes.around(boxes.centres(boxes_px), span * boxes.sizes(boxes_px).max(axis=1, keepdims=True).clip(min=1))


def square_crops(pixels: np.ndarray, squares_px: np.ndarray, side: int) -> np.ndarray:
    zooms = side / boxes.sizes(squares_px)[:, 0]
    return np.stack(
        [
            warped(pixels, np.eye(2) * zoom, -zoom * square[:2], side)
            for square, zoom in zip(squares_px, zooms, strict=True)
        ]
    )
