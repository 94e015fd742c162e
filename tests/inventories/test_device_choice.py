"""A mock stands in for the GPU, so these run anywhere."""

import pytest

import geodetect
from geodetect.inventories import device_choice
from geodetect.models import loading
from tests.scanning.shapes import draw, on_map, save


@pytest.fixture
def devices(monkeypatch, detector):
    """Those that a model was loaded for. A GPU repays its start after two windows."""
    asked = []
    monkeypatch.setattr(loading, "may_have_cuda", lambda: True)
    monkeypatch.setattr(loading, "load_detector", lambda _target, _path, device, _gsd: asked.append(device) or detector)
    monkeypatch.setattr(device_choice, "WINDOWS_IN_CUDA_START", 2 / device_choice.CORES)
    return asked


@pytest.mark.parametrize(
    ("side_px", "options", "expected"),
    [
        (400, {}, "cpu"),
        (1500, {}, "auto"),
        (1500, {"aoi": on_map(0, 0, 100, 100)}, "cpu"),
        (400, {"device": "cuda"}, "cuda"),
    ],
)
def test_auto_takes_a_gpu_only_for_many_windows(tmp_path, devices, side_px, options, expected):
    geodetect.scan(save(tmp_path / "a.tif", draw(side_px, side_px)), "tpp", **options)
    assert devices[-1] == expected


def test_scenes_are_counted_together_and_a_bad_one_is_left_to_the_scan(tmp_path, devices):
    (tmp_path / "a.tif").write_bytes(b"II*\0 and nothing more")
    save(tmp_path / "b.tif", draw(1500, 1500))
    with pytest.warns(UserWarning, match="failed: 1"):
        geodetect.inventory(tmp_path, "tpp")
    assert devices == ["cpu", "auto"]
