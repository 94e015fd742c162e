"""One 900 x 900 window of real imagery in our models and in the papers' baselines, side by side.

Run: python -m benchmarks.windows --data FOLDER
"""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

import numpy as np
import torch
from torchvision.models import detection

from geodetect.learning.data.images import LabelledImage
from geodetect.models.aircraft import settings as aircraft
from geodetect.models.architectures import build_networks
from geodetect.models.detector import WINDOW_PX, Detector, Window
from geodetect.models.loading import detector_for, load_detector
from geodetect.models.torch_runtime import wrapped
from geodetect.models.tpp import settings as tpp
from training.data import add_data_option, read_split
from training.scanned import print_table

# The paper's thousands of proposals would take a CPU many minutes a window; the cost is in proportion to them.
PAPER: dict[str, tpp.PcanSettings | aircraft.RlCnnSettings] = {
    "tpp": tpp.PAPER,
    "aircraft": replace(aircraft.PAPER, proposals=20),
}


def median_ms(call: Callable[[Window], object], windows: Sequence[Window]) -> float:
    call(windows[0])
    seconds = []
    for window in windows:
        started = time.perf_counter()
        call(window)
        seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds)


def filled(picture: LabelledImage, ground: np.ndarray) -> Window:
    """The picture in the corner of a window of other ground."""
    rgb, shown = ground.copy(), picture.rgb[:WINDOW_PX, :WINDOW_PX]
    rgb[: shown.shape[0], : shown.shape[1]] = shown
    return Window.all_valid(rgb)


def baseline(build: Callable[..., torch.nn.Module]) -> Callable[[Window], object]:
    """With random weights, which cost the same; torchvision would shrink the window to 800 pixels unless told."""
    network = build(weights=None, weights_backbone=None, num_classes=2, min_size=WINDOW_PX, max_size=WINDOW_PX).eval()
    return torch.inference_mode()(lambda window: network([torch.from_numpy(window.rgb).permute(2, 0, 1) / 255]))


def paper_window_ms(detector: Detector, window: Window) -> float:
    """In PyTorch, with random weights."""
    return median_ms(lambda window: detector.detect([window]), [window])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    data = parser.parse_args().data
    plants = [picture.at(2.0) for picture in read_split(data, "tpp", "test")]
    airports = [picture.at(1.0) for picture in read_split(data, "aircraft", "test")]
    industry = [Window.all_valid(p.rgb[:WINDOW_PX, :WINDOW_PX].copy()) for p in plants if p.source == "spot-industry"]
    ground = np.tile(next(p.rgb for p in airports if p.source == "rsod-empty"), (3, 3, 1))[:WINDOW_PX, :WINDOW_PX]
    crowded = sorted(
        (p for p in airports if len(p.targets_px) >= 50 and p.size_px.max() <= WINDOW_PX),
        key=lambda p: len(p.targets_px),
    )[:3]
    with_plant = [p for p in plants if p.source == "muren" and len(p.targets_px)]
    counts = ", ".join(str(len(picture.targets_px)) for picture in crowded)
    cases = {
        ("tpp", "RetinaNet-R50", detection.retinanet_resnet50_fpn): {
            "a plant amid industry": [filled(picture, industry[0].rgb) for picture in with_plant],
            "heavy industry": industry,
        },
        ("aircraft", "Faster R-CNN-R50", detection.fasterrcnn_resnet50_fpn): {
            f"{counts} aircraft": [filled(picture, ground) for picture in crowded] * 3,
            "no aircraft": [filled(picture, ground) for picture in airports if picture.source == "rsod-empty"],
        },
    }
    rows = []
    for (target, name, build), kinds in cases.items():
        detector = load_detector(target, device="cpu")
        theirs = median_ms(baseline(build), next(iter(kinds.values()))[:5])
        for kind, windows in kinds.items():
            ours = median_ms(lambda window: detector.detect([window]), windows)  # noqa: B023
            rows.append([target, kind, f"{ours:.0f}", f"{name}: {theirs:.0f}", f"{theirs / ours:.1f}x"])
        networks = build_networks(settings := PAPER[target]).eval()
        card = replace(detector.card, settings=asdict(settings), calibration={}, part_labels=(), part_thresholds=())
        paper_ms = paper_window_ms(detector_for(card, wrapped(networks)), next(iter(kinds.values()))[0])
        rows.append(
            [target, "the `paper` setting", f"{paper_ms:.0f}", f"{name}: {theirs:.0f}", f"{theirs / paper_ms:.2f}x"]
        )
    print_table(["target", "window", "ours, ms", "baseline, ms", "faster by"], rows)


if __name__ == "__main__":
    main()
