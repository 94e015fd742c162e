"""On each system, every dependency has a wheel for the Python that the plugin chooses. This asks the package index."""

import os
import subprocess
import sys

import pytest
from uv import find_uv_bin

from qgis_plugin.package import PROJECT
from qgis_plugin.setup.installer import python_version

DEVELOPED_ON = (PROJECT / ".python-version").read_text().strip()


@pytest.mark.parametrize(
    ("system", "macos", "processor", "python"),
    [
        ("x86_64-pc-windows-msvc", "", "", DEVELOPED_ON),
        ("x86_64-manylinux_2_28", "", "", DEVELOPED_ON),
        ("aarch64-manylinux_2_28", "", "", DEVELOPED_ON),
        ("aarch64-apple-darwin", "14.0", "arm64", DEVELOPED_ON),
        ("aarch64-apple-darwin", "13.0", "arm64", "3.12"),
        ("x86_64-apple-darwin", "13.0", "x86_64", "3.12"),
        ("x86_64-apple-darwin", "15.0", "x86_64", "3.12"),
    ],
)
def test_the_dependencies_resolve_to_wheels(system, macos, processor, python, monkeypatch):
    monkeypatch.setattr("platform.mac_ver", lambda: (macos, ("", "", ""), processor))
    assert python_version() == python
    target = ["--python-platform", system, "--python-version", python, "--python", sys.executable]
    wanted = [PROJECT / "pyproject.toml", "--extra", "dask", "--only-binary", ":all:", "--no-python-downloads"]
    environment = os.environ | ({"MACOSX_DEPLOYMENT_TARGET": macos} if macos else {})
    command = [find_uv_bin(), "pip", "compile", *wanted, *target]
    resolved = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert resolved.returncode == 0, resolved.stderr
