"""Real `dask scheduler` and `dask worker` processes, on the loopback address only."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from geopandas.testing import assert_geodataframe_equal

import geodetect
from examples.draw_scenes import write_geotiff
from examples.drawing import draw_airfield
from geodetect.errors import GeodetectError
from geodetect.scanning.progress import Progress
from tests.inventories.scenes import read, scene

distributed = pytest.importorskip("distributed", reason="install the [dask] extra")
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Killer(Progress):
    """Kills a process once two scenes are done."""

    def __init__(self, process):
        self.process, self.done_at_kill = process, None

    def advance(self, stage, done, total):
        if done >= 2 and self.done_at_kill is None:
            self.done_at_kill = done
            self.process.kill()


@pytest.fixture
def cluster(tmp_path):
    """A client, the scheduler's process and those of two workers."""
    with ExitStack() as stack:

        def start(*arguments):
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *ON_LOOPBACK],
                env=os.environ | {"OMP_NUM_THREADS": "1", "DASK_TEMPORARY_DIRECTORY": str(tmp_path)},
                stderr=subprocess.DEVNULL,
                cwd=tmp_path,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        file = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", str(file))
        workers = [start("worker", "--scheduler-file", str(file), "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with distributed.Client(scheduler_file=str(file), timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, scheduler, workers


def test_with_a_worker_killed_mid_run_the_result_is_the_local_one(tmp_path, cluster, monkeypatch):
    client, scheduler, workers = cluster
    (folder := tmp_path / "in").mkdir()
    drawn = draw_airfield(2, 600, 1.0, 8)
    for number in range(12):
        write_geotiff(folder / f"2024-05-{number + 1:02}.tif", drawn.rgb, 1.0, (500_000 + 300 * number, 5_600_000))
    (folder / "broken.tif").write_bytes(b"II*\0")

    killer, address = Killer(workers[0]), client.scheduler.address
    with pytest.warns(UserWarning, match="failed: 1"):
        remote = geodetect.inventory(folder, "aircraft", scheduler=address, output=tmp_path / "a.gpkg", progress=killer)
    with pytest.warns(UserWarning, match="failed: 1"):
        local = geodetect.inventory(folder, "aircraft", output=tmp_path / "b.gpkg")
    assert killer.done_at_kill < 12
    assert len(client.nthreads()) == 1
    assert len(local.detections) >= 12
    assert remote.failures == local.failures
    for name in ("detections", "candidates", "parts", "coverage", "sightings"):
        assert_geodataframe_equal(
            read(tmp_path / "a.gpkg", name), read(tmp_path / "b.gpkg", name), check_less_precise=True
        )

    with pytest.warns(UserWarning, match="failed: 1"):
        again = geodetect.inventory(folder, "aircraft", scheduler=address, output=tmp_path / "b.gpkg")
    assert len(again.scenes.unchanged) == 12

    client.close()
    monkeypatch.setattr("geodetect.inventories.executors._CONNECT_S", 3)
    options = {"output": tmp_path / "c.gpkg", "progress": Killer(scheduler)}
    with pytest.raises(GeodetectError, match="scheduler was lost"):
        geodetect.inventory(folder, "aircraft", scheduler=address, **options)
    with pytest.warns(UserWarning, match="failed: 1"):
        assert geodetect.inventory(folder, "aircraft", **options).scenes.unchanged


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, detector, monkeypatch):
    monkeypatch.setattr("geodetect.inventories.executors._CONNECT_S", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(GeodetectError, match=f"No dask scheduler answers at {address}"):
            geodetect.inventory(
                scene(tmp_path / "a.tif"), model=detector, scheduler=address, output=tmp_path / "a.gpkg"
            )
    assert [path.name for path in tmp_path.iterdir()] == ["a.tif"]
