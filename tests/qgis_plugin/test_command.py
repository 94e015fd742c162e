"""Finding, starting and stopping the command. Stand-ins play the commands that are old, broken or stuck."""

import json
import os
import re

import pytest

from geodetect import __version__


@pytest.fixture
def detect(qgis, scenes):
    def run(how="in_background", **keywords):
        return qgis.call(f"running.{how}", "detectaircraft", {"INPUT": scenes["aircraft"]}, **keywords)

    return run


def says(**event):
    return f"echo '{json.dumps(event)}' >&2"


def test_a_missing_command_is_one_line_with_the_remedy(detect, set_variable):
    set_variable("GEODETECT_EXE", None)
    outcome = detect()
    assert outcome["results"] is None
    assert outcome["errors"] == [
        "The geodetect command is not installed. Open Raster > geodetect > Set Up and press Install."
    ]


def test_a_variable_that_points_nowhere_is_named(detect, set_variable, tmp_path):
    set_variable("GEODETECT_EXE", tmp_path / "gone")
    [error] = detect()["errors"]
    assert str(tmp_path / "gone") in error and "GEODETECT_EXE" in error


def test_the_variable_comes_before_the_setting_and_the_setting_before_path(qgis, detect, set_variable, stand_in):
    def naming(place):
        return stand_in(f"{says(event='error', text=place)}; exit 1", folder=place)

    set_variable("GEODETECT_EXE", None)
    set_variable("PATH", naming("path").parent)
    assert detect()["errors"] == ["path"]
    qgis.call("window.set_command_setting", naming("setting"))
    assert detect()["errors"] == ["setting"]
    set_variable("GEODETECT_EXE", naming("variable"))
    assert detect()["errors"] == ["variable"]


def test_another_version_is_refused_with_the_remedy(qgis, detect, set_variable, stand_in):
    set_variable("GEODETECT_EXE", None)
    qgis.call("window.set_command_setting", stand_in(version="0.0.1"))
    [error] = detect()["errors"]
    assert f"plugin is version {__version__}" in error and "is version 0.0.1" in error and "press Install" in error


def test_a_crash_is_told_apart_from_an_error(detect, set_variable, stand_in):
    set_variable("GEODETECT_EXE", stand_in("echo out of memory; kill -9 $$"))
    [error] = detect()["errors"]
    assert "stopped unexpectedly with status -9 (out of memory)" in error


def test_qgis_variables_do_not_reach_the_command(qgis, detect, set_variable, stand_in):
    cleared = ["PYTHONHOME", "PYTHONPATH", "GDAL_DATA", "GDAL_DRIVER_PATH", "PROJ_LIB", "PROJ_DATA", "LD_LIBRARY_PATH"]
    kept = ["GDAL_HTTP_TIMEOUT", "CUDA_VISIBLE_DEVICES"]
    # PROJ must still find its database, or QGIS would remember a CRS as invalid in the tests that follow.
    proj_path = os.pathsep.join(["marked", *qgis.call("window.proj_folders")])
    for name in cleared + kept:
        set_variable(name, proj_path if name.startswith("PROJ") else "marked")
    set_variable("GEODETECT_EXE", stand_in("env | grep =marked; exit 1"))
    assert set(re.findall(r"^(\w+)=marked", detect("on_main_thread")["log"], re.MULTILINE)) == set(kept)


def test_the_window_stays_alive_and_cancel_ends_even_a_stuck_command(detect, set_variable, stand_in, tmp_path):
    set_variable("GEODETECT_EXE", stand_in(f"echo $$ > {tmp_path}/pid; trap '' INT TERM; exec sleep 600"))
    outcome = detect("on_main_thread", cancel_after_ms=1500)
    assert outcome["results"] is None and outcome["errors"][0].startswith("Cancelled")
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
