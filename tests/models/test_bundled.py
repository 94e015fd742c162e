"""The bundled models on drawn scenes: checks of behaviour, not measures of accuracy."""

import subprocess
import sys
from functools import cache

import cv2
import numpy as np
import pytest
import torch

from examples.drawing import draw_airfield, draw_plants
from geodetect.errors import ModelError
from geodetect.geometry import boxes
from geodetect.models.architectures import build_networks, settings_of
from geodetect.models.detector import Window
from geodetect.models.export import exported
from geodetect.models.file import read_model
from geodetect.models.loading import TARGETS, bundled_path, detector_for, load_detector
from geodetect.models.onnx_runtime import onnx_networks
from geodetect.models.torch_runtime import load_weights, torch_networks

on_cpu = cache(lambda target: load_detector(target, device="cpu"))


def drawn_window(target):
    drawing = draw_plants(3, size_m=1500, count=1) if target == "tpp" else draw_airfield(3, size_m=700, count=12)
    factor = drawing.gsd_m / on_cpu(target).card.gsd_m
    rgb = cv2.resize(drawing.rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    return Window.all_valid(rgb), drawing.boxes_px[np.array(drawing.labels) == target] * factor


def confident(finds):
    return finds[(finds.scores >= 0.7) & (finds.labels == 0)]


@pytest.mark.parametrize("target", TARGETS)
def test_onnx_and_pytorch_give_the_same_boxes(target):
    window, true_px = drawn_window(target)
    model = read_model(bundled_path(target))
    in_floats = exported(model.card, load_weights(build_networks(settings_of(model.card)), model))
    (ours,) = detector_for(model.card, onnx_networks(in_floats)).detect([window])
    for theirs in detector_for(model.card, torch_networks(model, "cpu")).detect([window, window]):
        np.testing.assert_allclose(ours.boxes_px, theirs.boxes_px, atol=0.05)
        np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-3)
    ours, quantized = confident(ours), confident(on_cpu(target).detect([window])[0])
    assert len(quantized) == len(ours) == len(true_px)
    assert boxes.iou(ours.boxes_px[:, None], quantized.boxes_px).max(axis=1).min() > 0.9
    assert boxes.iou(true_px[:, None], quantized.boxes_px).max(axis=1).min() > 0.5


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("target", TARGETS)
def test_cuda_at_half_precision_agrees_with_the_cpu(target):
    window, _ = drawn_window(target)
    expected = confident(on_cpu(target).detect([window])[0])
    found = confident(load_detector(target, device="cuda").detect([window, Window.all_valid(window.rgb[:99])])[0])
    assert boxes.iou(expected.boxes_px[:, None], found.boxes_px).max(axis=1).min() > 0.85


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_is_refused_without_a_gpu():
    with pytest.raises(ModelError, match="--device cpu"):
        load_detector("tpp", device="cuda")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (33, 2), (200, 200)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_blank_windows_of_any_size_hold_nothing(target, shape, level):
    assert len(on_cpu(target).detect([Window.all_valid(np.full((*shape, 3), level, np.uint8))])[0]) == 0


@pytest.mark.parametrize("target", TARGETS)
def test_what_invalid_pixels_hold_does_not_matter(target):
    window, _ = drawn_window(target)
    valid = window.valid.copy()
    valid[:, :60] = False
    filled = (Window(np.where(valid[..., None], window.rgb, np.uint8(fill)), valid) for fill in (0, 255))
    black, white = (on_cpu(target).detect([each])[0] for each in filled)
    np.testing.assert_array_equal(black.boxes_px, white.boxes_px)


def test_an_empty_window_costs_only_the_screen():
    model = read_model(bundled_path("aircraft"))
    only_the_screen = onnx_networks(model) | {"agent": None, "vgg": None}
    assert (
        len(detector_for(model.card, only_the_screen).detect([Window.all_valid(np.full((900, 900, 3), 90, "u1"))])[0])
        == 0
    )


def test_a_thousand_aircraft_wingtip_to_wingtip_are_neither_capped_nor_fused():
    window, true_px = drawn_window("aircraft")
    left, top, right, bottom = true_px[0].round().astype(int)
    stand = cv2.resize(window.rgb[top - 1 : bottom + 1, left - 1 : right + 1], (28, 28), interpolation=cv2.INTER_AREA)
    (finds,) = on_cpu("aircraft").detect([Window.all_valid(np.tile(stand, (32, 32, 1)))])
    centres = boxes.centres(finds[finds.scores >= on_cpu("aircraft").card.threshold].boxes_px)
    assert len(np.unique(centres // 28, axis=0)) == len(centres) == 32 * 32


def test_scanning_needs_no_pytorch_and_training_needs_no_gdal():
    scanning = "from geodetect.models.loading import load_detector; load_detector('tpp', device='cpu')"
    training = "import geodetect.learning.refiner_task, geodetect.learning.agent_task, geodetect.learning.vgg_task"
    for code, absent in ((scanning, {"torch"}), (training, {"rasterio", "geopandas"})):
        listed = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
        assert not absent & set(listed.split())
