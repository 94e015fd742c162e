import json
import os
import shutil

import pytest

from geodetect import __version__
from tests.qgis_plugin import mirror
from tests.qgis_plugin.desktop import GEODETECT
from tests.qgis_plugin.finds import MIN_SCORE, read


@pytest.fixture
def without_command(qgis, set_variable):
    """QGIS as a new user has it: the plugin has just been loaded, and there is no command."""
    set_variable("GEODETECT_EXE", None)
    qgis.call("window.set_loaded", False)
    qgis.call("window.set_loaded", True)


@pytest.fixture
def small_wheel(qgis, set_variable, tmp_path):
    """The path of the plugin's wheel, which is now one with no dependencies. Nothing needs the network."""
    for name, value in mirror.offline_variables(tmp_path).items():
        set_variable(name, value)
    [path] = qgis.profile.glob("python/plugins/geodetect_qgis/*.whl")
    real = path.rename(path.with_suffix(".real"))
    yield mirror.write_small_geodetect(path.parent)
    real.replace(path)


def test_the_plugin_unloads_without_a_trace_and_loads_again(qgis):
    menu = qgis.call("window.menu")
    assert {"Detect aircraft…", "Detect power plants…", "Review", "Set Up…"} <= set(menu)
    qgis.call("window.set_loaded", False)
    assert (qgis.call("window.algorithms"), qgis.call("window.menu")) == (None, [])
    qgis.call("window.set_loaded", True)
    assert qgis.call("window.menu") == menu
    assert qgis.call("panels.setup_state")["bar"] == []


def test_a_command_of_ones_own_is_ready_only_if_it_can_scan(qgis, without_command, stand_in):
    state = qgis.call("panels.open_setup")
    assert "is not installed" in state["status"] and state["can_install"]
    state = qgis.call("panels.choose_command", stand_in("echo No module named sqlite3; exit 1"))
    assert state["status"] == "The trial scan failed: No module named sqlite3" and state["can_install"]
    state = qgis.call("panels.choose_command", GEODETECT)
    assert state["status"] == f"geodetect {__version__} is ready: {GEODETECT}" and not state["can_install"]


def test_install_builds_a_private_environment_in_the_background(qgis, without_command, small_wheel, scenes):
    needs_torch = json.dumps({"event": "error", "code": "MissingExtraError", "text": "Run pip."})
    mirror.write_small_geodetect(
        small_wheel.parent, f"sys.exit({needs_torch!r}) if '--device' in sys.argv else {mirror.SCANS}"
    )
    state = qgis.call("panels.press_install")
    assert state["in_background"] and state["bar"] == []
    assert state["status"] == f"geodetect {__version__} is ready: {qgis.profile}/geodetect/environment/bin/geodetect"
    [error] = qgis.call("running.in_background", "detectaircraft", {"INPUT": scenes["aircraft"]})["errors"]
    assert error.endswith("press Add PyTorch.") and "pip" not in error
    assert "is ready" in qgis.call("panels.press_add_torch")["status"]


def test_an_environment_that_cannot_scan_is_never_called_ready(qgis, without_command, small_wheel):
    mirror.write_small_geodetect(small_wheel.parent, "import a_missing_library")
    state = qgis.call("panels.press_install")
    assert "No module named 'a_missing_library'" in state["status"] and state["can_install"]
    qgis.call("window.set_loaded", False)
    qgis.call("window.set_loaded", True)
    assert qgis.call("panels.setup_state")["can_install"]


def test_downloads_go_through_the_proxy_of_qgis(qgis, without_command, small_wheel, set_variable, tiles, tmp_path):
    (tmp_path / "uv.toml").write_text("")
    set_variable("UV_DEFAULT_INDEX", "https://localhost:9/simple")
    set_variable("UV_HTTP_RETRIES", "0")
    mirror.write_small_geodetect(small_wheel.parent, metadata="Requires-Dist: numpy\n")
    assert "The proxy did not let the download through" in qgis.call("panels.press_install")["status"]
    assert set(tiles.strays) == {"localhost:9"}
    tiles.strays.clear()


def test_a_stopped_installation_can_be_started_again(qgis, without_command, small_wheel):
    state = qgis.call("panels.press_install", stop=True)
    assert state["status"] == "Cancelled." and state["can_install"]


@pytest.mark.skipif(not os.environ.get("GEODETECT_TEST_INSTALL"), reason="downloads; set GEODETECT_TEST_INSTALL=1")
def test_install_leads_from_nothing_to_a_first_scan(qgis, without_command, scenes, set_variable, tmp_path):
    for name, value in mirror.python_mirror(tmp_path).items():
        set_variable(name, value)
    shutil.rmtree(qgis.profile / "geodetect", ignore_errors=True)
    qgis.call("window.use_proxy", False)
    state = qgis.call("panels.press_install", 850, timeout_s=900)
    qgis.call("window.use_proxy", True)
    assert "is ready" in state["status"], state["log"]
    outcome = qgis.call(
        "running.in_background", "detectaircraft", {"INPUT": scenes["aircraft"], "MIN_SCORE": MIN_SCORE}
    )
    assert len(read(outcome["results"]["OUTPUT"])) > 0
