"""The files that the plugin's zip carries beside its code."""

from configparser import ConfigParser, SectionProxy
from pathlib import Path

from qgis.PyQt.QtGui import QIcon

FOLDER = Path(__file__).parent


def _metadata() -> SectionProxy:
    metadata = ConfigParser()
    metadata.read(FOLDER / "metadata.txt", encoding="utf-8")
    return metadata["general"]


def plugin_version() -> str:
    return _metadata()["version"]


def wheel_address() -> str:
    """The URL of the wheel in the zip, or of the published one if the zip has none."""
    return _metadata().get("wheel") or (FOLDER / f"geodetect-{plugin_version()}-py3-none-any.whl").as_uri()


def style_path(table: str) -> str:
    return str(FOLDER / f"{table}.qml")


def icon_path(name: str) -> str:
    return str(FOLDER / "icons" / f"{name}.svg")


def icon(name: str) -> QIcon:
    return QIcon(icon_path(name))
