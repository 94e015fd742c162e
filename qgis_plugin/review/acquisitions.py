"""Which imagery, of which dates, a result has for a place."""

from __future__ import annotations

from dataclasses import dataclass, field

from qgis.core import QgsFeatureRequest, QgsGeometry, QgsRectangle, QgsVectorLayer
from qgis.PyQt.QtCore import QDateTime

SAME_MOMENT_S = 60  # as in the command: the frames of one pass are seconds apart
NO_DATE = "no date"


def is_same_moment(first: QDateTime | None, second: QDateTime | None) -> bool:
    if not first or not second:
        return not first and not second
    return abs(first.secsTo(second)) <= SAME_MOMENT_S


def as_text(moment: QDateTime | None) -> str:
    """In UTC, as it is stored. Older versions of QGIS take it for local time, so it must not be converted."""
    return moment.toString("yyyy-MM-dd HH:mm:ss").removesuffix(" 00:00:00") if moment else NO_DATE


@dataclass
class Acquisition:
    moment: QDateTime | None
    scenes: dict[str, QgsGeometry] = field(default_factory=dict)  # each with the ground that it showed

    def scene_under(self, box: QgsGeometry) -> str | None:
        """The one that shows most of the box, or of equals the first."""
        shares = {name: round(ground.intersection(box).area() / box.area(), 3) for name, ground in self.scenes.items()}
        return max(shares, key=shares.__getitem__) if any(shares.values()) else None


def acquisitions_in(coverage: QgsVectorLayer, extent: QgsRectangle, own_scene: str | None) -> list[Acquisition]:
    """The latest first. `own_scene` leads the scenes of its acquisition."""
    request = QgsFeatureRequest(extent).addOrderBy("acquired", False, False).addOrderBy("gsd_m")
    acquisitions: list[Acquisition] = []
    for row in coverage.getFeatures(request):
        if not acquisitions or not is_same_moment(acquisitions[-1].moment, row["acquired"]):
            acquisitions.append(Acquisition(row["acquired"] or None))
        last, scene = acquisitions[-1], {row["scene"]: row.geometry()}
        last.scenes = {**scene, **last.scenes} if row["scene"] == own_scene else {**last.scenes, **scene}
    return acquisitions
