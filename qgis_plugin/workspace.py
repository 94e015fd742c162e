"""Temporary folders that the same request finds again, so that a cancelled run can resume."""

from hashlib import sha256
from pathlib import Path

from qgis.core import QgsProcessingUtils


def folder_for(*request: object) -> Path:
    """A folder named after the `repr` of the request. QGIS deletes it on exit."""
    folder = Path(QgsProcessingUtils.tempFolder()) / f"geodetect-{sha256(repr(request).encode()).hexdigest()[:16]}"
    folder.mkdir(exist_ok=True)
    return folder


def is_temporary(path: Path) -> bool:
    return path.is_relative_to(QgsProcessingUtils.tempFolder())
