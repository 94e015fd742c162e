"""The finds and near misses of one result, and the edits that a review makes to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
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

from ..ground import size_m
from ..layers import open_sibling, shown_or_opened_sibling, table_of
from ..process import Failure
from .acquisitions import Acquisition, as_text, is_same_moment
from .edits import Undo, save

ACCEPTED, REJECTED, DRAWN = "accepted", "rejected", "drawn"
BUNDLED_LABELS = ("aircraft", "tpp")
EVEN_ODDS = 0.5  # scores are calibrated, so the model is least sure here
SAME_OBJECT_IOU = 0.5  # aircraft wingtip to wingtip overlap less
CHANGED = "The result has changed, so that was not saved."


@dataclass(eq=False)
class Find:
    layer: QgsVectorLayer
    feature_id: int
    score: float | None  # a drawn box has none
    verdict: str | None
    find_id: int | None  # its `id` field, which stays when its row moves


def is_reviewable(layer: QgsMapLayer) -> bool:
    return (
        isinstance(layer, QgsVectorLayer)
        and layer.isSpatial()
        and {"label", "score", "review"} <= set(layer.fields().names())
        and table_of(layer) not in ("candidates", "changes")
    )


def value_of(feature: QgsFeature, name: str) -> Any:
    """None for a null, and for a field that the layer lacks."""
    value = feature[column] if (column := feature.fieldNameIndex(name)) >= 0 else None
    return value if value or isinstance(value, (int, float)) else None


class Finds:
    """All geometry is in the CRS of `detections`."""

    def __init__(self, detections: QgsVectorLayer) -> None:
        self.detections = detections
        self.layers = [
            layer for layer in (detections, shown_or_opened_sibling(detections, "candidates")) if layer is not None
        ]
        self.coverage = open_sibling(detections, "coverage")  # only a whole result has it
        self.sightings = open_sibling(detections, "sightings")
        request = QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry).setFilterExpression("score >= 0")
        scored = [_find(layer, row) for layer in self.layers for row in layer.getFeatures(request)]
        self.by_doubt = sorted(scored, key=lambda find: abs((find.score or 0) - EVEN_ODDS))
        self.labels = self._labels()
        self._known = {_identity(find): find for find in scored}

    def _labels(self) -> list[str]:
        """What a drawn object may be called. Where nothing was found, the model's name tells the likeliest."""
        found = (layer.uniqueValues(layer.fields().indexOf("label")) for layer in self.layers)
        if labels := sorted({label for labels in found for label in labels if label}):
            return labels
        coverage = self.coverage
        models = str(coverage.uniqueValues(coverage.fields().indexOf("model"))) if coverage is not None else ""
        return sorted(BUNDLED_LABELS, key=lambda label: label not in models)

    def feature(self, find: Find) -> QgsFeature | None:
        """None if the find is gone, or if a new scan has given its row to another object."""
        feature = find.layer.getFeature(find.feature_id)
        if (
            feature.isValid()
            and value_of(feature, "score") == find.score
            and find.find_id in (None, value_of(feature, "id"))
        ):
            return feature
        # A refresh moves a near miss to the detections when it is accepted, and back when that is undone.
        for layer in self.layers if find.find_id is not None else ():
            for moved in layer.getFeatures(f"id = {find.find_id:d}"):
                if value_of(moved, "score") == find.score:
                    find.layer, find.feature_id = layer, moved.id()
                    return moved
        return None

    def seen_in(self, extent: QgsRectangle, acquisition: Acquisition | None) -> list[tuple[Find, QgsFeature]]:
        """The boxes that belong on that imagery. With none given, those of all dates."""
        sighted = set()
        if acquisition is not None and self.sightings is not None:
            rows = self.sightings.getFeatures(extent)
            sighted = {row["detection_id"] for row in rows if row["scene"] in acquisition.scenes}
        seen = []
        for layer in self.layers:
            for row in layer.getFeatures(extent):
                find = _find(layer, row)
                if (
                    acquisition is None
                    or find.find_id in sighted
                    or is_same_moment(value_of(row, "acquired"), acquisition.moment)
                ):
                    find = self._known.get(_identity(find), find)
                    find.layer, find.feature_id = layer, row.id()  # a refresh may have moved its row
                    seen.append((find, row))
        return seen

    def undecided_from(self, score: float) -> list[Find]:
        """Near misses are never accepted unseen."""
        undecided = (find for find in self.by_doubt if find.verdict is None and find.layer is self.detections)
        return [find for find in undecided if (find.score or 0) >= score]

    def judge(self, finds: Sequence[Find], verdict: str | None) -> Undo:
        return self._set_verdicts(dict.fromkeys(finds, verdict))

    def _set_verdicts(self, verdicts: dict[Find, str | None]) -> Undo:
        earlier = {find: value_of(self._present(find), "review") for find in verdicts}
        for layer in self.layers:
            column, own = layer.fields().indexOf("review"), [find for find in verdicts if find.layer is layer]
            changes = [partial(layer.changeAttributeValue, find.feature_id, column, verdicts[find]) for find in own]
            if changes:
                save(layer, partial(all, (change() for change in changes)))
            for find in own:
                find.verdict = verdicts[find]
        return partial(self._set_verdicts, earlier)

    def reshape(self, find: Find, box: QgsGeometry) -> Undo:
        earlier = self._present(find).geometry()
        save(find.layer, lambda: find.layer.changeGeometry(find.feature_id, box))
        return partial(self.reshape, find, earlier)

    def draw(self, box: QgsGeometry, label: str, acquisition: Acquisition | None) -> Undo:
        """Add a missed object. Round one that has a box already, it corrects that box and accepts it."""
        overlaps = {find: _iou(box, row.geometry()) for find, row in self.seen_in(box.boundingBox(), acquisition)}
        same = max(overlaps, key=overlaps.__getitem__, default=None)
        if same is not None and overlaps[same] > SAME_OBJECT_IOU and self._is_judged_on(same, acquisition):
            steps = [self.reshape(same, box), self.judge([same], DRAWN if same.score is None else ACCEPTED)]
            return lambda: [undo() for undo in steps]
        layer, names = self.detections, self.detections.fields().names()
        values = {"label": label, "review": DRAWN, "clipped": False, **_measure(box.boundingBox(), layer.crs())}
        values.update(self._origin(box, acquisition))
        by_column = {names.index(name): value for name, value in values.items() if name in names}
        save(layer, partial(layer.addFeature, QgsVectorLayerUtils.createFeature(layer, box, by_column)))
        return partial(self._erase, box)

    def _is_judged_on(self, find: Find, acquisition: Acquisition | None) -> bool:
        """A verdict belongs to the date of the find's own scene."""
        return acquisition is None or is_same_moment(value_of(self._present(find), "acquired"), acquisition.moment)

    def _origin(self, box: QgsGeometry, acquisition: Acquisition | None) -> dict[str, Any]:
        if self.coverage is None:
            return {}
        if acquisition is None or (scene := acquisition.scene_under(box)) is None:
            when = f" on {as_text(acquisition.moment)}" if acquisition and acquisition.moment else ""
            raise Failure(f"That ground was not scanned{when}, so the box was not saved. Draw inside the coverage.")
        return {"scene": scene, "acquired": acquisition.moment}

    def _erase(self, box: QgsGeometry) -> None:
        layer = self.detections
        rows = [row for row in layer.getFeatures(box.boundingBox()) if value_of(row, "score") is None]
        if not (drawn := [row.id() for row in rows if _iou(box, row.geometry()) > 0.999]):
            raise Failure(CHANGED)
        save(layer, partial(layer.deleteFeature, drawn[-1]))

    def _present(self, find: Find) -> QgsFeature:
        if (feature := self.feature(find)) is None:
            raise Failure(CHANGED)
        return feature


def _find(layer: QgsVectorLayer, row: QgsFeature) -> Find:
    return Find(layer, row.id(), value_of(row, "score"), value_of(row, "review"), value_of(row, "id"))


def _identity(find: Find) -> object:
    return (find.find_id, find.score) if find.find_id is not None else (find.layer.id(), find.feature_id)


def _iou(first: QgsGeometry, second: QgsGeometry) -> float:
    shared = max(first.intersection(second).area(), 0)
    return shared and shared / (first.area() + second.area() - shared)


def _measure(box: QgsRectangle, crs: QgsCoordinateReferenceSystem) -> dict[str, float]:
    if not crs.isValid():
        return {}
    width_m, height_m = size_m(box, crs)
    to_degrees = QgsCoordinateTransform(crs, QgsCoordinateReferenceSystem("EPSG:4326"), QgsProject.instance())
    centre = to_degrees.transform(box.center())
    return {"width_m": width_m, "height_m": height_m, "lon": centre.x(), "lat": centre.y()}
