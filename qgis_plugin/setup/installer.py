"""Builds the private environment with uv.

It imports nothing of QGIS, so that it can be tested on Windows without one.
"""

from __future__ import annotations

import platform
import random
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from ..programs import run_program, without_qgis
from .causes import SetupError, failure_of

UV = "uv>=0.14,<0.15"
# A Python may be whole in its own shell and yet lack these modules in an environment, as OSGeo4W's lacks sqlite3.
# And some wheels are not made for 32-bit or free-threaded builds, or for Windows on Arm, where one for x64 runs.
PROBE = (
    "import ctypes, sqlite3, ssl, sys; from sysconfig import get_config_var, get_platform; "
    "sys.exit(sys.maxsize < 2**32 or get_platform() == 'win-arm64' or bool(get_config_var('Py_GIL_DISABLED')))"
)
PIP = ("-m", "pip", "--disable-pip-version-check", "--no-input")
EXE = ".exe" if sys.platform == "win32" else ""

TRIAL_PX = 128
TRIAL_HEADER = f"""ENVI
samples = {TRIAL_PX}
lines = {TRIAL_PX}
bands = 3
data type = 1
interleave = bsq
map info = {{UTM, 1, 1, 500000, 5600000, 1, 1, 33, North, WGS-84}}
"""


def python_version() -> str:
    """The Python for which every dependency has a wheel on this computer.

    ONNX Runtime for 3.14 needs macOS 14 and an Apple processor. A QGIS that runs through Rosetta counts as Intel,
    because its pip downloads an Intel uv, which fetches an Intel Python.
    """
    macos, _, processor = platform.mac_ver()  # empty on other systems
    return "3.12" if macos and (processor != "arm64" or int(macos.split(".")[0]) < 14) else "3.14"


def program_in(folder: Path, name: str) -> str:
    """A program of the environment that an `Installer` builds in that folder."""
    return str(folder / "environment" / ("Scripts" if sys.platform == "win32" else "bin") / f"{name}{EXE}")


@dataclass
class Installer:
    """Each step raises `SetupError` if it fails, or whatever `poll` raises to stop it."""

    folder: Path
    environment: Mapping[str, str]  # QGIS's, with its proxy
    pythons: Sequence[str]  # any, of any version: one that has pip downloads uv
    log: Callable[[str], None]
    poll: Callable[[], None]

    def install(self, address: str) -> None:
        """`address` is the URL of geodetect's wheel."""
        self._create_environment()
        self.add(address, "dask")

    def add(self, address: str, extra: str) -> None:
        options = ["--python", program_in(self.folder, "python"), "--only-binary", ":all:"]
        self._uv("Installing the libraries", "pip", "install", *options, f"geodetect[{extra}] @ {address}")
        shutil.rmtree(self.folder / "cache", ignore_errors=True)  # kept until now, so that a second try resumes

    def try_scan(self, command: str) -> None:
        """Scan a tiny scene. That loads GDAL, PROJ, SQLite and the models, none of which `--version` needs."""
        with TemporaryDirectory() as scratch:
            scene, result = Path(scratch) / "trial.bsq", Path(scratch) / "trial.gpkg"
            grain = random.Random(0).choices(range(60, 140), k=3 * TRIAL_PX**2)  # nosec B311 - pixels, not secrets
            scene.write_bytes(bytes(grain))
            scene.with_suffix(".hdr").write_text(TRIAL_HEADER)
            self._require("The trial scan", [command, "scan", str(scene), "--target", "aircraft", "-o", str(result)])
            if not result.exists():
                raise SetupError(f"The trial scan failed: {command} wrote no result.")

    def _create_environment(self) -> None:
        step, python = "Creating the environment", program_in(self.folder, "python")
        venv = ["venv", "--no-project", "--clear", "--force", str(self.folder / "environment")]
        venv += ["--python", f"cpython@{python_version()}"]
        self.log(f"Using {self._uv_path}")
        try:
            self._uv(step, *venv, "--no-python-downloads")
            self._require(step, [python, "-c", PROBE])
        except SetupError:
            self.log("This computer has no Python that will do, so one is fetched.")
            self._uv("Fetching Python", *venv, "--managed-python")
            self._require(step, [python, "-c", PROBE])

    def _uv(self, step: str, *arguments: str) -> None:
        own = {"UV_PYTHON_INSTALL_DIR": str(self.folder / "python"), "UV_CACHE_DIR": str(self.folder / "cache")}
        # The system's certificates include those of a company's proxy.
        variables = {"UV_SYSTEM_CERTS": "1", "NO_COLOR": "1", **self._pips_mirror, **without_qgis(self.environment)}
        self._require(step, [self._uv_path, *arguments], {**variables, **own})

    @cached_property
    def _uv_path(self) -> str:
        """Our own uv, which pip downloads. Where there is no pip, one that the user has installed."""
        own = self.folder / f"uv{EXE}"
        if own.exists():
            return str(own)
        self.folder.mkdir(parents=True, exist_ok=True)
        if (pip := self._pip) is None:
            # An application that is started from the desktop has none of these folders on its PATH.
            usual = [Path.home() / ".local" / "bin", "/opt/homebrew/bin", "/usr/local/bin"]
            found = (shutil.which("uv", path=str(path)) for path in (self.environment.get("PATH", ""), *usual))
            if installed := next(filter(None, found), None):
                return installed
            raise SetupError(
                "Neither pip nor uv was found. Install one (Debian and Ubuntu: python3-pip), then try again."
            )
        with TemporaryDirectory(dir=self.folder) as scratch:
            options = ["--no-deps", "--only-binary", ":all:", "--progress-bar", "off", "--dest", scratch]
            self._require("Downloading uv", [*pip, "download", *options, UV], self.environment)
            with ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                member = next(name for name in wheel.namelist() if name.endswith(f"/scripts/{own.name}"))
                unpacked = Path(wheel.extract(member, scratch))
            unpacked.chmod(0o700)
            return str(unpacked.replace(own))

    @cached_property
    def _pip(self) -> list[str] | None:
        """It runs in QGIS's own environment, without which QGIS's Python may not start."""
        for python in self.pythons:
            pip = [python, *PIP]
            if self._run([*pip, "--version"], self.environment, lambda _: None) == 0:
                return pip
        # Debian's Python has no pip of its own, but puts one in a virtual environment.
        spare = self.folder / "pip"
        for python in self.pythons:
            if self._run([python, "-m", "venv", str(spare / "environment")], self.environment, lambda _: None) == 0:
                return [program_in(spare, "python"), *PIP]
        return None

    @cached_property
    def _pips_mirror(self) -> dict[str, str]:
        """uv does not read pip's settings, and on some networks a mirror that is named there is the only way out."""
        if self.environment.keys() & {"UV_DEFAULT_INDEX", "UV_INDEX_URL"}:
            return {}
        lines = [self.environment["PIP_INDEX_URL"]] if "PIP_INDEX_URL" in self.environment else []
        if not lines and (pip := self._pip):
            self._run([*pip, "config", "get", "global.index-url"], self.environment, lines.append)
        urls = [line for line in lines if line.startswith(("http://", "https://", "file:"))]
        return {"UV_DEFAULT_INDEX": urls[0]} if urls else {}

    def _require(self, step: str, arguments: list[str], environment: Mapping[str, str] | None = None) -> None:
        output: list[str] = []

        def hear(line: str) -> None:
            output.append(line)
            self.log(line)

        self.log(f"{step}…")
        if self._run(arguments, environment or without_qgis(self.environment), hear):
            raise failure_of(step, output)

    def _run(self, arguments: list[str], environment: Mapping[str, str], on_line: Callable[[str], None]) -> int:
        try:
            return run_program(arguments, environment, on_line, self.poll)
        except OSError as error:
            on_line(f"{arguments[0]} did not start: {error.strerror}.")
            return 1
