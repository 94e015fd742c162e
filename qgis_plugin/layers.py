"""Where a layer's data lies, and which layers lie beside it in a result."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsMapLayer, QgsProject, QgsProviderRegistry, QgsVectorLayer


def file_of(layer: QgsMapLayer) -> str:
    return _uri_parts(layer).get("path") or ""


def table_of(layer: QgsVectorLayer) -> str:
    """The layer's name inside its file."""
    return _uri_parts(layer).get("layerName") or ""


def is_geopackage(path: str) -> bool:
    return path.lower().endswith(".gpkg")


def table_uri(path: str | Path, table: str) -> str:
    return f"{path}|layername={table}"


def open_sibling(layer: QgsVectorLayer, table: str) -> QgsVectorLayer | None:
    """Another layer of the same GeoPackage, with its stored style."""
    path = file_of(layer)
    if not is_geopackage(path):
        return None
    sibling = QgsVectorLayer(table_uri(path, table), table, "ogr")
    return sibling if sibling.isValid() else None


def shown_or_opened_sibling(layer: QgsVectorLayer, table: str) -> QgsVectorLayer | None:
    """The project's own layer if it has one, so that an edit joins any that the user is making."""
    shown = [other for other in layers_from(file_of(layer), QgsProject.instance()) if table_of(other) == table]
    return shown[0] if shown else open_sibling(layer, table)


def layers_from(path: str, project: QgsProject | None) -> list[QgsVectorLayer]:
    """The project's layers that show that file."""
    layers = project.mapLayers().values() if project and path else ()
    return [layer for layer in layers if isinstance(layer, QgsVectorLayer) and Path(file_of(layer)) == Path(path)]


def why_not_saved(path: str, project: QgsProject | None) -> str:
    """Empty if the file holds all that QGIS shows of it."""
    edited = [layer.name() for layer in layers_from(path, project) if layer.isModified()]
    return f"{edited[0]} in {Path(path).name} has unsaved edits. Save or discard them first." if edited else ""


def _uri_parts(layer: QgsMapLayer) -> dict[str, str]:
    return QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
