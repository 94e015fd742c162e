"""Where the private environment lies in the user's QGIS profile, and what QGIS gives the installer to build it with."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from qgis.core import QgsApplication, QgsFeedback

from ..process import check_cancel
from ..proxy import proxy_variables
from .installer import Installer, program_in


def private_command() -> str:
    return program_in(_folder(), "geodetect")


def installer_for(log: Callable[[str], None], feedback: QgsFeedback) -> Installer:
    return Installer(_folder(), {**os.environ, **proxy_variables()}, _pythons(), log, partial(check_cancel, feedback))


def _folder() -> Path:
    return Path(QgsApplication.qgisSettingsDirPath()) / "geodetect"


def _pythons() -> list[str]:
    """QGIS's own first. `sys.executable` will not do: on Windows and macOS it is QGIS itself."""
    prefix, beside_qgis = Path(sys.base_prefix), Path(QgsApplication.applicationDirPath())
    own = [prefix / "python.exe", prefix / "bin" / "python3", beside_qgis / "bin" / "python3", beside_qgis / "python"]
    others = ["py", "python"] if sys.platform == "win32" else ["python3"]
    return list(dict.fromkeys(filter(None, (shutil.which(str(candidate)) for candidate in [*own, *others]))))
