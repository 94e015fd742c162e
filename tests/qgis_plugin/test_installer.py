"""The installer and the running of programs, with the real uv. They need no QGIS, so they run on every system."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from qgis_plugin.package import build_wheel
from qgis_plugin.programs import run_program, without_qgis
from qgis_plugin.setup import installer as installing
from qgis_plugin.setup.causes import SetupError
from qgis_plugin.setup.installer import Installer, program_in, python_version
from tests.qgis_plugin import mirror

THIS_PYTHON = str(Path(getattr(sys, "_base_executable", sys.executable)))
pytestmark = pytest.mark.skipif(python_version() != mirror.THIS_PYTHON, reason="the installer wants another Python")


@pytest.fixture
def log():
    return []


@pytest.fixture
def make_installer(tmp_path, log):
    def make(variables):
        path = os.pathsep.join([str(Path(THIS_PYTHON).parent), os.environ["PATH"]])
        environment = {**os.environ, "PATH": path, **variables}
        return Installer(tmp_path / "profile 図", environment, [THIS_PYTHON], log.append, lambda: None)

    return make


@pytest.fixture(scope="module")
def offline_variables(tmp_path_factory):
    return mirror.offline_variables(tmp_path_factory.mktemp("mirror"))


@pytest.fixture
def offline(make_installer, offline_variables):
    return make_installer(offline_variables)


def test_from_nothing_to_a_real_scan(make_installer, tmp_path):
    """This one downloads uv and the libraries."""
    installer = make_installer(mirror.python_mirror(tmp_path))
    installer.install(build_wheel(tmp_path).as_uri())
    installer.try_scan(program_in(installer.folder, "geodetect"))
    subprocess.run([program_in(installer.folder, "python"), "-c", "import distributed"], check=True)
    assert not (installer.folder / "cache").exists()


@pytest.mark.parametrize("lack", ["none_fits", "not_whole"])
def test_a_python_is_fetched_where_none_will_do(lack, make_installer, offline_variables, tmp_path, monkeypatch):
    if lack == "none_fits":
        offline_variables = offline_variables | {"UV_PYTHON_SEARCH_PATH": str(tmp_path), "UV_PYTHON_NO_REGISTRY": "1"}
    else:
        monkeypatch.setattr(installing, "PROBE", "import sys; sys.exit('profile' not in sys.base_prefix)")
    mirror.pack_this_python(tmp_path / "python.tar.gz")
    with mirror.served(tmp_path) as url:
        installer = make_installer(offline_variables | mirror.python_mirror(tmp_path, f"{url}/python.tar.gz"))
        installer.install(f"{url}/{mirror.write_small_geodetect(tmp_path).name}")
    installer.try_scan(program_in(installer.folder, "geodetect"))
    assert str(installer.folder / "python") in (installer.folder / "environment" / "pyvenv.cfg").read_text("utf-8")


def test_a_command_that_starts_but_cannot_scan_fails_with_its_own_words(offline, tmp_path):
    offline.install(mirror.write_small_geodetect(tmp_path, on_scan="import a_missing_library").as_uri())
    with pytest.raises(SetupError, match=r"^The trial scan failed: .*No module named 'a_missing_library'$"):
        offline.try_scan(program_in(offline.folder, "geodetect"))


def test_each_failure_names_its_own_cause(offline, offline_variables, tmp_path):
    foreign = Path(offline_variables["UV_CONFIG_FILE"]).with_name("exotic-1.0-py3-none-linux_s390x.whl")
    mirror.write_wheel(foreign, {}, tag="py3-none-linux_s390x")
    wheel = mirror.write_small_geodetect(tmp_path, metadata="Requires-Dist: exotic\n")
    with pytest.raises(SetupError, match="not made for this computer"):
        offline.install(wheel.as_uri())
    mirror.write_small_geodetect(tmp_path)
    offline.environment = {**offline.environment, "UV_HTTP_RETRIES": "0"}
    with mirror.served(tmp_path) as url, socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for address, cause in (
            (f"{url}/{wheel.name}#sha256={'0' * 64}", "not the file that this plugin was made for"),
            (f"{url}/gone/{wheel.name}", "refused a file"),
            (f"http://127.0.0.1:{silent.getsockname()[1]}/{wheel.name}", "could not be reached"),
        ):
            with pytest.raises(SetupError, match=cause):
                offline.add(address, "dask")


def test_osgeo4ws_folders_and_variables_do_not_reach_a_program(tmp_path):
    root = tmp_path / "OSGeo4W"
    path = os.pathsep.join(map(str, [root / "bin", root / "apps" / "Python312", tmp_path / "system32"]))
    environment = without_qgis({"OSGEO4W_ROOT": str(root), "PATH": path, "PYTHONHOME": str(root), "PROJ_LIB": "x"})
    assert environment["PATH"] == str(tmp_path / "system32") and not {"PYTHONHOME", "PROJ_LIB"} & set(environment)


def test_a_program_gets_and_gives_any_text_and_stops_on_request(tmp_path):
    beat, lines = tmp_path / "beat", []
    script = (
        "import sys, time\nprint(sys.argv[1])\nfor _ in range(600): open(sys.argv[2], 'a').write('.'); time.sleep(0.05)"
    )

    def poll():
        if lines and beat.exists():
            raise InterruptedError

    text = 'C:\\図 "a" & b\\'
    with pytest.raises(InterruptedError):
        run_program([sys.executable, "-c", script, text, str(beat)], without_qgis(os.environ), lines.append, poll)
    assert lines == [text]
    time.sleep(0.5)
    beats = beat.read_text()
    time.sleep(0.5)
    assert beat.read_text() == beats  # on Windows the program is the child of a launcher
