"""Measures a model through `geodetect.scan`: by source, across the window grid, and against ground resolution."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from geodetect import metrics
from geodetect.geometry import boxes
from geodetect.learning.calibration import scores_of_label, seen_by
from geodetect.learning.data.images import LabelledImage
from geodetect.models.detector import WINDOW_PX, Detector
from geodetect.models.file import read_model
from geodetect.models.loading import TARGETS, bundled_path, detector_for, load_detector
from geodetect.models.torch_runtime import torch_networks
from training.data import add_data_option, read_split
from training.scanned import print_table, scan_image, scanned_overlaps

CONFIDENT = 0.7
LOOSE_IOU = 0.1  # the object was noticed, whatever its extent
GROUPS = {
    "tpp": [("muren",), ("us-coal",), ("muren", "us-coal"), ("spot-industry", "us-refinery")],
    "aircraft": [
        ("rsod", "rsod-empty"),
        ("pleiades",),
        ("gdit",),
        ("simd",),
        ("nwpu-empty",),
        ("rsod", "rsod-empty", "pleiades", "gdit", "simd", "nwpu-empty"),
        ("hrplanes",),
    ],
}
RESOLUTIONS_M = {"tpp": (2, 3, 4, 5, 6, 8, 10), "aircraft": (1, 1.5, 2, 2.5, 3, 4, 5)}


def ap50_interval(images: Sequence[LabelledImage], overlaps: Sequence[metrics.Overlaps]) -> str | None:
    """The 90% interval of a bootstrap over sites."""
    sites = sorted({image.site for image in images})
    by_site = [
        metrics.Overlaps.joined([each for each, p in zip(overlaps, images, strict=True) if p.site == site])
        for site in sites
    ]
    draws = np.random.default_rng(0).integers(len(sites), size=(300, len(sites)))
    drawn = (metrics.Overlaps.joined([by_site[site] for site in draw]) for draw in draws)
    values = [metrics.average_precision(metrics.ranked(each)) or 0 for each in drawn if each.truths]
    return "{:.2f}-{:.2f}".format(*np.quantile(values, [0.05, 0.95])) if values else None


def grouped(images: Sequence[LabelledImage], target: str) -> dict[str, list[int]]:
    return {
        " + ".join(group) or "all": [row for row, each in enumerate(images) if each.source in group or not group]
        for group in [*GROUPS[target], ()]
    }


def by_source(images: Sequence[LabelledImage], detector: Detector) -> None:
    overlaps, rows = scanned_overlaps(images, detector), []
    shown = ["ap50", "map", "precision", "recall", "false_alarms", "mean_iou", "far_at_90", "far_at_95", "ece"]
    for name, chosen in grouped(images, detector.card.labels[0]).items():
        own_pictures, own = [images[index] for index in chosen], [overlaps[index] for index in chosen]
        measured = metrics.summary(metrics.Overlaps.joined(own), detector.card.threshold)
        km2 = round(sum(p.size_px.prod() * p.gsd_m**2 for p in own_pictures) / 1e6)
        interval = ap50_interval(own_pictures, own)
        loosely = metrics.ranked(metrics.Overlaps.joined(own), LOOSE_IOU).above(detector.card.threshold)
        noticed = loosely.hits.sum() / loosely.truths if loosely.truths else None
        rows.append([name, km2, measured["truths"], interval, *map(measured.get, shown), noticed])
    print_table(["source", "km2", "objects", "ap50, 90% interval", *shown, "recall at IoU 0.1"], rows)


def false_finds(images: Sequence[LabelledImage], detector: Detector) -> None:
    """On ground that holds no target."""
    images = [image for image in images if image.gsd_m <= detector.card.coarsest_gsd_m]
    scores = np.concatenate([scan_image(image, detector)[1] for image in images])
    km2 = float(sum(image.size_px.prod() * image.gsd_m**2 for image in images)) / 1e6
    count = int((scores >= detector.card.threshold).sum())
    print_table(["km2", "false finds", "per 100 km2"], [[round(km2), count, 100 * count / km2]])


def parts(images: Sequence[LabelledImage], detector: Any) -> None:
    """Every kind of part that the model learns, on the bare detector."""
    seen = seen_by(detector, images)
    rows = [
        [name, *scores_of_label(detector, seen, label).values()]
        for label, name in enumerate(detector.card.trained_labels)
    ]
    print_table(["label", "objects", "ap50", "map", "precision", "recall"], rows)


def curves(images: Sequence[LabelledImage], detector: Detector) -> None:
    """Precision against recall for each group of sources, with the default threshold marked."""
    from matplotlib.figure import Figure

    target, overlaps = detector.card.labels[0], scanned_overlaps(images, detector)
    axes = (figure := Figure(figsize=(5.5, 4), layout="constrained")).subplots()
    for name, chosen in grouped(images, target).items():
        ranking = metrics.ranked(metrics.Overlaps.joined([overlaps[index] for index in chosen]))
        if ranking.truths:
            last = len(ranking.above(detector.card.threshold).scores) - 1
            marked = [last] if last >= 0 else []
            axes.plot(ranking.recalls, ranking.precisions, "-o", markevery=marked, label=f"{name} ({ranking.truths})")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02), title=f"{target}, at IoU 0.5")
    axes.legend(loc="lower right" if target == "tpp" else "lower left", fontsize="small")
    figure.savefig(path := f"precision-recall-{target}.png", dpi=100)
    print(path)


def slid(image: LabelledImage, detector: Detector, middle_in_windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scan the image on plain ground, with its middle this many windows from the scene's corner."""
    window_px = WINDOW_PX * detector.card.gsd_m / image.gsd_m
    left, top = np.maximum(middle_in_windows * window_px - image.size_px / 2, 0).astype(int).tolist()
    beyond = int(window_px / 4)
    ground = cv2.mean(image.rgb)
    rgb = cv2.copyMakeBorder(image.rgb, top, beyond, left, beyond, cv2.BORDER_CONSTANT, value=ground)
    boxes_px, scores = scan_image(replace(image, rgb=rgb), detector)
    return boxes_px - [left, top, left, top], scores


def sliding(images: Sequence[LabelledImage], detector: Detector) -> None:
    """Each confident find, with the image inside one window, against three placements on the seams."""
    rng, ious, doubled = np.random.default_rng(0), [], 0
    for image in [image for image in images if len(image.targets_px)][:40]:
        first_px, first_scores = slid(image, detector, np.array([0.5, 0.5]))
        confident_px = first_px[first_scores >= CONFIDENT]
        for middle in ([0.95, 0.5], [0.5, 0.95], [0.95, 0.95]):
            found_px, scores = slid(image, detector, middle + rng.uniform(-0.1, 0.1, 2))
            found_px = found_px[scores >= detector.card.threshold]
            ious += boxes.iou(confident_px[:, None], found_px).max(axis=1, initial=0).tolist()
            now, before = (
                (boxes.share_inside(px, confident_px[:, None]) > 0.5).sum(axis=1) for px in (found_px, first_px)
            )
            doubled += int((now > before).sum())
    kept = float(np.mean(np.array(ious) >= 0.7))
    print_table(["comparisons", "share that keeps IoU 0.7", "split or doubled"], [[len(ious), kept, doubled]])


def resolution(images: Sequence[LabelledImage], detector: Detector) -> None:
    detector.card = replace(detector.card, coarsest_gsd_m=100.0)
    shown, rows = ["ap50", "map", "precision", "recall"], []
    for gsd_m in RESOLUTIONS_M[detector.card.labels[0]]:
        coarse = [image.at(gsd_m) if image.gsd_m < gsd_m else image for image in images]
        measured = metrics.summary(metrics.Overlaps.joined(scanned_overlaps(coarse, detector)), detector.card.threshold)
        rows.append([f"{gsd_m} m", *map(measured.get, shown)])
    print_table(["resolution", *shown], rows)


def main() -> None:
    tables = {
        "sources": by_source,
        "curves": curves,
        "sliding": sliding,
        "resolution": resolution,
        "land": false_finds,
        "parts": parts,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    parser.add_argument("--model", help="default: the bundled one")
    parser.add_argument("--floats", action="store_true", help="run the weights in PyTorch, not the 8-bit graphs")
    add_data_option(parser)
    options = parser.parse_args()
    detector = load_detector(options.target, options.model)
    if options.floats:
        stored = read_model(options.model or bundled_path(options.target))
        detector = detector_for(stored.card, torch_networks(stored, "cpu"))
    print(f"{detector.card.identity}, {options.split} split, threshold {detector.card.threshold}")
    folder = "land" if options.table == "land" else options.target
    tables[options.table](read_split(options.data, folder, options.split), detector)


if __name__ == "__main__":
    main()
