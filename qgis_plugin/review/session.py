"""One result under review: its finds and near misses in order of doubt, and the edits made to them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsMapLayer,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)
from qgis.PyQt import sip

from ..ground import size_m
from ..layers import file_of, layers_from, open_sibling, table_of
from ..process import Failure

ACCEPTED, REJECTED, DRAWN = "accepted", "rejected", "drawn"
BUNDLED_LABELS = ("aircraft", "tpp")
EVEN_ODDS = 0.5  # scores are calibrated, so the model is least sure here


@dataclass
class Item:
    layer: QgsVectorLayer
    feature_id: int
    score: float
    verdict: str | None
    find_id: int | None  # its `id` field, which stays when its row moves


def is_reviewable(layer: QgsMapLayer) -> bool:
    return (
        isinstance(layer, QgsVectorLayer)
        and layer.isSpatial()
        and {"label", "score", "review"} <= set(layer.fields().names())
        and table_of(layer) not in ("candidates", "changes")
    )


class Session:
    def __init__(self, detections: QgsVectorLayer) -> None:
        self.detections = detections
        self.candidates = _loaded_sibling(detections, "candidates") or open_sibling(detections, "candidates")
        self.layers = [layer for layer in (detections, self.candidates) if layer is not None]
        self.items = sorted(
            (item for layer in self.layers for item in _items(layer)), key=lambda item: abs(item.score - EVEN_ODDS)
        )

    def is_alive(self) -> bool:
        """False once one of its layers has been removed from the project."""
        return not any(sip.isdeleted(layer) for layer in self.layers)

    def next_undecided(self, after: int) -> int | None:
        """The position of the next item without a verdict, going round past the end."""
        positions = ((after + step) % len(self.items) for step in range(1, len(self.items) + 1))
        return next((position for position in positions if self.items[position].verdict is None), None)

    def labels(self) -> list[str]:
        """What a drawn object may be called. Where nothing was found, the model's name tells the likeliest."""
        found = (layer.uniqueValues(layer.fields().indexOf("label")) for layer in self.layers)
        if labels := sorted({label for labels in found for label in labels if label}):
            return labels
        coverage = open_sibling(self.detections, "coverage")
        models = str(coverage.uniqueValues(coverage.fields().indexOf("model"))) if coverage is not None else ""
        return sorted(BUNDLED_LABELS, key=lambda label: label not in models)

    def feature(self, item: Item) -> QgsFeature | None:
        """None if the item is gone, or if a new scan has given its row to another object."""
        feature = item.layer.getFeature(item.feature_id)
        if feature.isValid() and feature["score"] == item.score:
            return feature
        # A refresh moves a near miss to the detections when it is accepted, and back when that is undone.
        for layer in self.layers if item.find_id is not None else ():
            for moved in layer.getFeatures(f"id = {item.find_id:d}"):
                if moved["score"] == item.score:
                    item.layer, item.feature_id = layer, moved.id()
                    return moved
        return None

    def can_be_refreshed(self) -> bool:
        """Only a whole result has totals."""
        return open_sibling(self.detections, "coverage") is not None

    def judge(self, item: Item, verdict: str | None) -> None:
        column = item.layer.fields().indexOf("review")
        _edit(item.layer, lambda: item.layer.changeAttributeValue(item.feature_id, column, verdict))
        item.verdict = verdict

    def add_drawn(self, box: QgsRectangle, label: str) -> None:
        """Add a missed object. `box` is in the layer's CRS."""
        layer = self.detections
        values = {"label": label, "review": DRAWN, "clipped": False, **_measure(box, layer.crs()), **self._scene(box)}
        names = layer.fields().names()
        by_column = {names.index(name): value for name, value in values.items() if name in names}
        feature = QgsVectorLayerUtils.createFeature(layer, QgsGeometry.fromRect(box), by_column)
        _edit(layer, lambda: layer.addFeature(feature))

    def _scene(self, box: QgsRectangle) -> dict[str, Any]:
        """The latest scene that covers the box, so that a drawn object is counted under the right date."""
        coverage = open_sibling(self.detections, "coverage")
        if coverage is None:
            return {}
        request = QgsFeatureRequest(box).setFlags(QgsFeatureRequest.Flag.ExactIntersect)
        scenes = list(coverage.getFeatures(request.addOrderBy("acquired", False, False)))
        return {name: scene[name] for scene in scenes[:1] for name in ("scene", "acquired")}


def _items(layer: QgsVectorLayer) -> list[Item]:
    request = QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry).setFilterExpression("score >= 0")
    request.setSubsetOfAttributes(["score", "review", "id"], layer.fields())
    has_ids = "id" in layer.fields().names()
    return [
        Item(layer, row.id(), row["score"], row["review"] or None, (row["id"] or None) if has_ids else None)
        for row in layer.getFeatures(request)
    ]


def _loaded_sibling(layer: QgsVectorLayer, table: str) -> QgsVectorLayer | None:
    loaded = layers_from(file_of(layer), QgsProject.instance())
    return next((other for other in loaded if table_of(other) == table), None)


def _edit(layer: QgsVectorLayer, change: Callable[[], bool]) -> None:
    """Save the change at once, unless the user is editing the layer: then it joins their edits, for them to save."""
    if layer.isEditable():
        saved = change()
    elif not (saved := layer.startEditing() and change() and layer.commitChanges()):
        layer.rollBack()
    if not saved:
        raise Failure(f"{layer.name()} could not be changed. Check that {file_of(layer)} is writable and not in use.")
    layer.triggerRepaint()


def _measure(box: QgsRectangle, crs: QgsCoordinateReferenceSystem) -> dict[str, float]:
    if not crs.isValid():
        return {}
    width_m, height_m = size_m(box, crs)
    to_degrees = QgsCoordinateTransform(crs, QgsCoordinateReferenceSystem("EPSG:4326"), QgsProject.instance())
    centre = to_degrees.transform(box.center())
    return {"width_m": width_m, "height_m": height_m, "lon": centre.x(), "lat": centre.y()}
