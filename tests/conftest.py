"""Fixtures that any test may use."""

import os
from pathlib import Path

import pytest

from tests.scanning.shapes import ShapeDetector


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of real imagery, which is not in the repository."""
    folder = os.environ.get("GEODETECT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set GEODETECT_DATA to the folder of real imagery")
    return Path(folder)


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """No test reads the user's cache of imagery, or another test's: ports get reused."""
    monkeypatch.setenv("GEODETECT_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def detector() -> ShapeDetector:
    return ShapeDetector()


@pytest.fixture
def aircraft():
    return ShapeDetector(labels=("aircraft",))


@pytest.fixture
def cheap_commands(monkeypatch, detector):
    """Commands run in this process load the test detector in place of a bundled model."""
    monkeypatch.setattr("geodetect.models.loading.load_detector", lambda *_: detector)
    return detector
