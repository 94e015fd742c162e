import pytest

from tests.services.server import Services


@pytest.fixture(scope="package")
def running(tmp_path_factory):
    services = Services(tmp_path_factory.mktemp("served"))
    yield services
    services.close()


@pytest.fixture
def server(running, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("GEODETECT_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("geodetect.raster.remote.client._PAUSES_S", (0.01,) * 5)
    running.reset()
    return running
