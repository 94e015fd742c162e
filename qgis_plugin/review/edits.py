"""Saves each step of a review at once, into the GeoPackage itself."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from qgis.core import QgsProviderConnectionException, QgsProviderRegistry, QgsVectorLayer

from ..layers import file_of, is_geopackage
from ..process import Failure

Undo = Callable[[], object]  # takes one step back


def save(layer: QgsVectorLayer, change: Callable[[], bool]) -> None:
    """Unless the user is editing the layer: then the change joins their edits, for them to save."""
    if layer.isEditable():
        saved = change()
    elif not (saved := layer.startEditing() and change() and layer.commitChanges()):
        layer.rollBack()
    if not saved:
        raise Failure(f"{layer.name()} could not be changed. Check that {file_of(layer)} is writable and not in use.")
    layer.triggerRepaint()


def checkpoint(path: str) -> None:
    """QGIS saves into a `-wal` file beside a GeoPackage, which a copy of the GeoPackage would lack. Move that in."""
    if is_geopackage(path):
        with suppress(QgsProviderConnectionException):  # the edit is saved even so, and the next one tries again
            database = QgsProviderRegistry.instance().providerMetadata("ogr").createConnection(path, {})
            database.executeSql("PRAGMA wal_checkpoint(FULL)")
