"""Runs the two networks on a window."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from geodetect.models.card import Card
from geodetect.models.crops import padded_batch, with_alpha
from geodetect.models.detector import Window
from geodetect.models.file import read_model
from geodetect.models.runtime import Networks

BUNDLED = Path(__file__).parents[1] / "weights" / "clarity.safetensors"

CLOUD_GSD_M, CLOUD_STRIDE = 4.0, 4
_MOST_SHRINKING = 8  # a window of a very fine model would otherwise be a few pixels, with no surroundings to judge by
_DARKEST_CLOUD = 70  # in green. Calm sea is as smooth as overcast, and the network sometimes mistakes it
_MARGIN = np.ones((3, 3), np.uint8)  # a cell all round, since a cloud's rim veils more than it shows

PATCH_PX = 48
LIMIT_PX = 2.5  # the enlargement network sees the model's coarsest resolution as this many pixels
_SECOND_SCALE = 4  # a patch of imagery that was enlarged 20 times holds too little to judge, so it is seen shrunk too

_LEAST_CONTRAST = 8  # grey levels of standard deviation: fainter ground, such as water, is smooth at any resolution

SHARP, UNSURE, ENLARGED = -1, 0, 1


class ClarityJudge:
    def __init__(self, card: Card, networks: Networks) -> None:
        self.card, self._networks = card, networks

    def cloud(self, window: Window, gsd_m: float) -> tuple[np.ndarray, float]:
        """Which cells of the window are hidden by cloud, and the side of a cell in the window's pixels."""
        logits, cell_px = self.cloud_logits(window, gsd_m)
        _, patches = cv2.connectedComponents((logits > self.card.settings["cloud_edge_logit"]).view(np.uint8))
        # A cloud needs a core that the network is sure of. Its edge then reaches as far as there is doubt.
        has_core = np.bincount(patches[logits > self.card.settings["cloud_core_logit"]], minlength=patches.max() + 1)
        is_cloud = (has_core >= self.card.settings["cloud_core_cells"])[patches]
        return cv2.dilate(is_cloud.view(np.uint8), _MARGIN).view(bool), cell_px

    def cloud_logits(self, window: Window, gsd_m: float) -> tuple[np.ndarray, float]:
        shrink = int(np.clip(round(CLOUD_GSD_M / gsd_m), 1, _MOST_SHRINKING))
        rgba = with_alpha(window)
        rgba = cv2.copyMakeBorder(rgba, 0, -len(rgba) % shrink, 0, -rgba.shape[1] % shrink, cv2.BORDER_REPLICATE)
        view = _shrunk(rgba, shrink)
        view *= view[..., 3:]
        (logits,) = self._networks["cloud"](padded_batch([view]))
        rows, columns = (-(-side // CLOUD_STRIDE) for side in view.shape[:2])
        # What the network says of no ground means nothing. A cell at the edge may join a cloud, but not start one.
        means = cv2.resize(view.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
        ground_shares = means[..., 3]
        is_too_dark = means[..., 1] <= _DARKEST_CLOUD * ground_shares
        ceilings = np.select(
            [is_too_dark, ground_shares > 0.5], [-np.inf, np.inf], self.card.settings["cloud_core_logit"]
        )
        return np.minimum(logits[0, :rows, :columns], ceilings), shrink * CLOUD_STRIDE

    def sharpness(self, window: Window, points_px: np.ndarray, limit_px: float) -> np.ndarray:
        """SHARP, UNSURE or ENLARGED round each point. `limit_px` is the coarsest resolution that will do."""
        grey, scale = cv2.cvtColor(window.rgb, cv2.COLOR_RGB2GRAY), max(limit_px / LIMIT_PX, 1)
        logits = self.enlargement_logits(grey, window.valid, points_px, scale)
        states = np.where(logits < self.card.settings["sharp_logit"], SHARP, UNSURE)
        states[logits > self.card.settings["enlarged_logit"]] = ENLARGED
        if (unsure := np.flatnonzero(states == UNSURE)).size:
            logits = self.enlargement_logits(grey, window.valid, points_px[unsure], scale * _SECOND_SCALE)
            states[unsure[logits > self.card.settings["enlarged_logit"]]] = ENLARGED
        return states

    def enlargement_logits(
        self, grey: np.ndarray, valid: np.ndarray, points_px: np.ndarray, scale: float
    ) -> np.ndarray:
        """NaN where a patch would not lie wholly on valid ground."""
        side, logits = round(PATCH_PX * scale), np.full(len(points_px), np.nan)
        if side > min(grey.shape):
            return logits
        corners = (points_px - side / 2).clip(0, np.subtract(grey.shape[::-1], side)).astype(int)
        spans = [np.s_[top : top + side, left : left + side] for left, top in corners.tolist()]
        rows = [row for row, span in enumerate(spans) if valid[span].all()]
        if rows:
            patches = [cv2.resize(grey[spans[row]], (PATCH_PX, PATCH_PX), interpolation=cv2.INTER_AREA) for row in rows]
            logits[rows] = self._networks["enlargement"](np.stack(patches))[0]
            is_faint = np.std(patches, axis=(1, 2)) < _LEAST_CONTRAST
            logits[rows] = np.where(is_faint, logits[rows].clip(max=0), logits[rows])
        return logits


def _shrunk(pixels: np.ndarray, factor: int) -> np.ndarray:
    """By halves where it can, which OpenCV does several times as fast as any other factor."""
    while factor > 1:
        step = 2 if factor % 2 == 0 else factor
        pixels, factor = (
            cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA),
            factor // step,
        )
    return pixels


@cache
def load_judge(path: Path = BUNDLED) -> ClarityJudge:
    """Always on the CPU, and on one thread: the networks are too small to gain from more."""
    from geodetect.models.onnx_runtime import OnnxNetwork

    model = read_model(path)
    return ClarityJudge(model.card, {name: OnnxNetwork(model, name, threads=1) for name in model.graphs})
