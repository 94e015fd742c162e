"""Measures cloud and enlargement detection through `geodetect.scan`, on real images."""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import shapely

import geodetect
from examples.draw_scenes import write_geotiff
from geodetect.errors import SceneError
from geodetect.learning.data.images import LabelledImage
from geodetect.models.card import Card
from geodetect.models.detector import Detections, Detector, Window
from geodetect.models.loading import TARGETS, load_detector
from training import clouds
from training.clarity import KERNELS, enlarged
from training.data import NAMES, add_data_option, read_split
from training.scanned import TOP_LEFT, print_table

KERNEL_NAMES = ("nearest", "bilinear", "cubic", "Lanczos")
WHOLLY_OPAQUE = 0.95
SHOWN_KINDS = ("snowberg", "sea_ice", "desert", "water")


class Blind:
    """A detector that finds nothing, so that no find can give ground back to `coverage`."""

    batch_size = 1

    def __init__(self, card: Card) -> None:
        self.card = card

    def detect(self, windows: Sequence[Window]) -> list[Detections]:
        return [Detections.empty()] * len(windows)


def scanned(image: LabelledImage, detector: Detector, folder: Path, name: str, clouds: str = "auto") -> Path:
    scene = write_geotiff(folder / f"{name}.tif", image.rgb, image.gsd_m, TOP_LEFT)
    (result := scene.with_suffix(".gpkg")).unlink(missing_ok=True)
    geodetect.scan(scene, model=detector, output=result, clouds=clouds)
    return result


def covered_ground(image: LabelledImage, detector: Detector, clouds: str = "auto") -> shapely.Geometry | None:
    """In the image's pixels. None if it is refused."""
    try:
        layers = geodetect.inventory(image.rgb, model=detector, gsd=image.gsd_m, clouds=clouds).layers
    except SceneError:
        return None
    return shapely.union_all(layers["coverage"].geometry.to_numpy())


def clear_table(images: Sequence[LabelledImage], detector: Detector) -> None:
    """Black collars are no ground, and are left out of the whole."""
    groups = defaultdict(list)
    for image in images:
        if image.kind == "cloud" or image.gsd_m > detector.card.coarsest_gsd_m:
            continue
        ground, whole = covered_ground(image, Blind(detector.card)), np.count_nonzero(image.rgb.max(axis=2) > 1)
        figures = (whole * image.gsd_m**2, min((ground.area if ground else 0) / whole, 1), ground is None)
        for group in (image.kind if image.kind in SHOWN_KINDS else image.source, "all"):
            groups[group].append(figures)
    rows = []
    for group, listed in sorted(groups.items(), key=lambda item: item[0] == "all"):
        areas, shares, refusals = np.array(listed).T
        rows.append(
            [
                group,
                len(areas),
                float(np.average(shares, weights=areas)),
                int((shares < 0.9).sum()),
                int(refusals.sum()),
            ]
        )
    print_table(["clear images", "count", "share covered", "under 90%", "refused"], rows)


def cloud_table(images: Sequence[LabelledImage], detector: Detector, donors: Sequence[LabelledImage]) -> None:
    """Each image with objects is compared with itself under a real cloud."""
    rng, changes = np.random.default_rng(0), {least: Counter[str]() for least in (clouds.OPAQUE, WHOLLY_OPAQUE)}
    with tempfile.TemporaryDirectory() as name:
        for image in [image for image in images if len(image.targets_px)][:: 3 if len(images) > 100 else 1]:
            image = image.at(max(image.gsd_m, detector.card.gsd_m))
            donor, (height, width) = donors[int(rng.integers(len(donors)))], image.rgb.shape[:2]
            zoom = donor.gsd_m / image.gsd_m * rng.uniform(1, 2)
            cloud = clouds.lifted(donor, max(height, width), zoom, rng.uniform(120, 180), rng)
            cloud = clouds.Cloud(cloud.opacity[:height, :width], cloud.light[:height, :width])
            before = scanned(image, detector, Path(name), "before")
            after = scanned(replace(image, rgb=cloud.over(image.rgb)), detector, Path(name), "after")
            found = geodetect.changes(before, after).dropna(subset="id_before")
            west, south, east, north = ((found.bounds.to_numpy() - TOP_LEFT * 2) / image.gsd_m).T
            for change, box in zip(found["change"], np.column_stack([west, -north, east, -south]).clip(0), strict=True):
                left, top, right, bottom = box.astype(int)
                for least, counts in changes.items():
                    counts[change] += bool(np.mean(cloud.opacity[top : bottom + 1, left : right + 1] >= least) >= 0.8)
    kinds = ["not covered", "unchanged", "uncertain", "gone"]
    rows = [[least, counts.total(), *(counts[kind] for kind in kinds)] for least, counts in changes.items()]
    print_table(["opacity from", "objects", *kinds], rows)


def enlarged_table(images: Sequence[LabelledImage], detector: Detector) -> None:
    rows, blind = [], Blind(detector.card)
    images = [image.at(detector.card.gsd_m) for image in images if len(image.targets_px)]
    images = [image for image in images if image.size_px.min() >= 300][:: 1 + len(images) // 25]
    for factor in (3, 4, 5, 10, 30):
        shares = []
        for kernel in KERNELS:
            grounds = [covered_ground(replace(each, rgb=enlarged(each.rgb, factor, kernel)), blind) for each in images]
            areas = np.array([ground.area if ground else 0 for ground in grounds])
            shares.append(1 - float(areas.sum() / sum(image.size_px.prod() for image in images)))
        rows.append([f"{factor * detector.card.gsd_m:g} m", *shares])
    print_table([f"not covered, of {len(images)} images enlarged from", *KERNEL_NAMES], rows)


def draw_masks(images: Sequence[LabelledImage], detector: Detector, path: Path) -> None:
    """The real cloud images, with the edge of what stays covered."""
    side, tiles = 200, []
    for image in [image for image in images if image.kind == "cloud"]:
        tile, ground = cv2.resize(image.rgb[..., ::-1], (side, side)), covered_ground(image, Blind(detector.card))
        hidden = shapely.box(0, 0, *image.size_px).difference(ground or shapely.Polygon())
        for ring in shapely.get_rings(shapely.get_parts(hidden)):
            cv2.polylines(
                tile, [(shapely.get_coordinates(ring) * side / image.size_px).astype(np.int32)], True, (0, 0, 255)
            )
        tiles.append(tile)
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % 6)
    cv2.imwrite(path, np.vstack([np.hstack(tiles[first : first + 6]) for first in range(0, len(tiles), 6)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("table", choices=["clear", "cloud", "enlarged", "masks"])
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    add_data_option(parser)
    given = parser.parse_args()
    detector = load_detector(given.target)
    images = {folder: read_split(given.data, folder, given.split) for folder in NAMES}
    if given.table == "clear":
        clear_table([image for listed in images.values() for image in listed], detector)
    elif given.table == "cloud":
        cloud_table(images[given.target], detector, clouds.clouds_over_water(images["land"]))
    elif given.table == "enlarged":
        enlarged_table(images[given.target], detector)
    else:
        draw_masks(images["land"], detector, Path("cloud-masks.png"))


if __name__ == "__main__":
    main()
