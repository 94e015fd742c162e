"""ONNX models of other makers. The graphs are built here: each reports the bright 8 x 8 cells of its picture."""

import json

import numpy as np
import onnx
import pytest
import torch
from torch.nn.functional import avg_pool2d

from geodetect.cli import main
from geodetect.errors import GeodetectError
from geodetect.models.detector import Window
from geodetect.models.loading import load_detector
from tests.inventories.scenes import read
from tests.scanning.shapes import assert_boxes, draw, save

NAMES = {"names": "{0: 'tank', 1: 'ship'}"}
MOST_BOXES = 20


class Cells(torch.nn.Module):
    """Class 0 is red and class 1 green."""

    def __init__(self, layout, classes):
        super().__init__()
        self.layout, self.classes = layout, classes

    def forward(self, pixels):
        cells = avg_pool2d(pixels.float(), 8)
        scores = (cells[:, : self.classes] - cells[:, 2:]).clamp(0, 1).flatten(2)[0].T
        y, x = torch.meshgrid(*(torch.arange(count) * 8.0 + 4 for count in cells.shape[2:]), indexing="ij")
        centres = torch.stack([x.flatten(), y.flatten()], dim=1)
        sized = torch.cat([centres, torch.full_like(centres, 8)], dim=1)
        if self.layout == "v8":
            return torch.cat([sized, scores], dim=1).T[None]
        if self.layout == "v5":
            return torch.cat([sized, scores.amax(1, keepdim=True), (scores > 0).float()], dim=1).repeat(3, 1)[None]
        if self.layout == "classifier":
            return cells.mean(dim=(2, 3))
        best, label = scores.max(dim=1, keepdim=True)
        rows = torch.cat([centres - 4, centres + 4, best, label.float()], dim=1)
        return rows[best[:, 0].topk(MOST_BOXES).indices][None]


def graph(folder, layout, metadata=NAMES, size=(128, 128), classes=2, dtype=torch.float32):
    path = folder / "mine.onnx"
    example = (torch.zeros(1, 3, *size, dtype=dtype),)
    model = torch.onnx.export(Cells(layout, classes).eval(), example, verbose=False).model_proto
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def picture(side, red=(), green=()):
    rgb = np.full((side, side, 3), 90, np.uint8)
    for corners, colour in ((red, (255, 0, 0)), (green, (0, 255, 0))):
        for x, y in corners:
            rgb[y : y + 8, x : x + 8] = colour
    return rgb


def found_by(detector, rgb):
    (found,) = detector.detect([Window.all_valid(rgb)])
    return sorted((detector.card.labels[n], *box) for n, box in zip(found.labels, found.boxes_px.tolist(), strict=True))


@pytest.mark.parametrize("layout", ["v5", "v8", "end-to-end"])
def test_each_layout_gives_its_boxes_and_names(tmp_path, layout):
    detector = load_detector(None, path := graph(tmp_path, layout, size=(96, 160)), model_gsd=0.5)
    rgb = picture(80, red=[(8, 16)], green=[(48, 64)])
    assert found_by(detector, rgb) == [("ship", 48, 64, 56, 72), ("tank", 8, 16, 16, 24)]
    assert (detector.card.settings["layout"], detector.card.window_px) == (layout, 96)
    assert "not calibrated" in detector.card.identity
    ships = load_detector("ship", path, model_gsd=0.5)
    assert found_by(ships, rgb) == [("ship", 48, 64, 56, 72)]
    assert len({detector.card.digest, ships.card.digest, load_detector(None, path, model_gsd=1).card.digest}) == 3


def test_the_command_lists_each_object_once_over_several_windows(tmp_path):
    corners = {"tank": [(x, 112) for x in range(16, 380, 32)], "ship": [(112, y) for y in range(160, 280, 32)]}
    pixels = draw(400, 304)
    for (x, y), colour in zip(corners["tank"] + corners["ship"], [(255, 0, 0)] * 12 + [(0, 255, 0)] * 4, strict=True):
        pixels[:, y : y + 8, x : x + 8] = np.reshape(colour, (3, 1, 1))
    command = ["scan", save(tmp_path / "a.tif", pixels), "--model", graph(tmp_path, "v8"), "--model-gsd", 1]
    assert main([*map(str, command), "-o", str(tmp_path / "a.gpkg")]) == 0
    found = read(tmp_path / "a.gpkg")
    for label, own in corners.items():
        assert_boxes(found[found["label"] == label], [(x, y, x + 8, y + 8) for x, y in own])


def test_one_unnamed_class_of_v5_in_half_precision_is_not_taken_for_end_to_end(tmp_path):
    detector = load_detector(None, graph(tmp_path, "v5", {}, classes=1, dtype=torch.float16), model_gsd=1)
    assert found_by(detector, picture(64, red=[(8, 16)])) == [("object", 8, 16, 16, 24)]


def test_deepness_metadata_give_names_resolution_and_threshold(tmp_path):
    stated = {"model_type": "Detector", "class_names": {0: "Öl", 1: "船"}, "resolution": 150, "det_conf": 0.6}
    card = load_detector(None, graph(tmp_path, "v8", {key: json.dumps(value) for key, value in stated.items()})).card
    assert (card.labels, card.gsd_m, card.threshold) == (("Öl", "船"), 1.5, 0.6)


def test_an_end_to_end_graph_is_not_capped_at_its_count_of_boxes(tmp_path):
    corners = [(x, y) for x in range(0, 128, 16) for y in range(0, 128, 16)]
    found = found_by(load_detector(None, graph(tmp_path, "end-to-end"), model_gsd=1), picture(128, red=corners))
    assert [row[1:3] for row in found] == corners
    assert len(corners) > 3 * MOST_BOXES


@pytest.mark.parametrize(
    ("layout", "metadata", "gsd", "cause"),
    [
        ("classifier", NAMES, 1, r"gives \[1, 3\] for \[1, 3, 128, 128\]"),
        ("v8", {"names": "['only one']"}, 1, r"gives \[1, 6, 256\] .* 1 classes"),
        ("v8", NAMES | {"task": "obb"}, 1, "task obb"),
        ("v8", {"names": "__import__('os')"}, 1, "`names`"),
        ("v8", NAMES, None, "--model-gsd"),
    ],
)
def test_what_does_not_fit_is_refused_with_its_cause(tmp_path, layout, metadata, gsd, cause):
    with pytest.raises(GeodetectError, match=cause) as refusal:
        load_detector(None, graph(tmp_path, layout, metadata), model_gsd=gsd)
    assert "\n" not in str(refusal.value)


def test_a_graph_may_not_read_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = graph(tmp_path, "v8")
    onnx.save(onnx.load(path), path, save_as_external_data=True, size_threshold=0, convert_attribute=True)
    with pytest.raises(GeodetectError, match="other files"):
        load_detector(None, path, model_gsd=1)


@pytest.mark.parametrize("content", [b"", b"\x80\x04not a graph", None])
def test_a_damaged_or_missing_file_gets_one_line(tmp_path, content):
    if content is not None:
        (tmp_path / "mine.onnx").write_bytes(content)
    with pytest.raises(GeodetectError, match=r"^[^\n]*mine\.onnx[^\n]*$"):
        load_detector(None, tmp_path / "mine.onnx", model_gsd=1)
