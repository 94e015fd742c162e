"""The two things that a review steps through: finds, and the register's sites that have none."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

from qgis.core import (
    QgsCoordinateTransform,
    QgsExpression,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsGeometry,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDateTime

from ..ground import square_around
from ..process import Failure
from .acquisitions import Acquisition, as_text
from .edits import Undo, save
from .finds import ACCEPTED, CHANGED, REJECTED, Find, Finds, value_of

VIEW_SCALE = 4  # the map shows this many times a find's size
REACH_M = {"aircraft": 500}  # the map shows this far round a site: the command's match distance
DEFAULT_REACH_M = 1000
UNSETTLED = ("uncertain", "not detected")
CONFIRMED_NONE = "confirmed_none"  # the register's field for the date of the imagery that the user found empty


@dataclass(frozen=True)
class Stop:
    """What the panel shows at one position. Its geometry is in the CRS of `detections`."""

    title: str
    detail: str
    state: str
    view: QgsRectangle
    moment: QDateTime | None  # of the imagery that a verdict here speaks of
    scene: str | None = None
    find: Find | None = None  # the box that Accept and Adjust act on
    point: QgsGeometry | None = None


class Queue(ABC):
    REJECT: str  # the button's text
    EMPTY: str  # what the panel says if there is no stop

    def __init__(self, finds: Finds) -> None:
        self.finds = finds

    @abstractmethod
    def decided(self) -> list[bool]:
        """For each position."""

    @abstractmethod
    def stop(self, position: int) -> Stop | None:
        """None if the result has changed under the queue."""

    @abstractmethod
    def judge(self, position: int, verdict: str | None) -> Undo: ...

    def next_undecided(self, after: int) -> int | None:
        """Going round past the end."""
        decided = self.decided()
        positions = ((after + step) % len(decided) for step in range(1, len(decided) + 1))
        return next((position for position in positions if not decided[position]), None)

    def note_drawing(self, position: int) -> Undo | None:
        """None unless a drawn box settles the stop."""
        return None


class FindQueue(Queue):
    REJECT, EMPTY = "Reject", "Nothing was found. Draw what was missed."

    def decided(self) -> list[bool]:
        return [find.verdict is not None for find in self.finds.by_doubt]

    def stop(self, position: int) -> Stop | None:
        find = self.finds.by_doubt[position]
        if (feature := self.finds.feature(find)) is None:
            return None
        kind = "Find" if find.layer is self.finds.detections else "Near miss"
        places = [f"{name.capitalize()}: {feature[name]}" for name in ("site", "zone") if value_of(feature, name)]
        places += ["Not in the register"] if value_of(feature, "unregistered") else []
        return Stop(
            title=f"{kind}: {feature['label']}, score {find.score:.2f}",
            detail="\n".join(places),
            state=find.verdict or "undecided",
            view=feature.geometry().boundingBox().scaled(VIEW_SCALE),
            moment=value_of(feature, "acquired"),
            scene=value_of(feature, "scene"),
            find=find,
        )

    def judge(self, position: int, verdict: str | None) -> Undo:
        return self.finds.judge([self.finds.by_doubt[position]], verdict)


class SiteQueue(Queue):
    """A site stays in the queue until it is opened anew, so that positions hold while statuses follow the verdicts."""

    REJECT, EMPTY = "None here", "No site of the register is uncertain or not detected."

    def __init__(self, finds: Finds, register: QgsVectorLayer) -> None:
        super().__init__(finds)
        self.register = register
        self.reach_m = REACH_M.get(finds.labels[0], DEFAULT_REACH_M)
        wanted = f"gd_status IN ({', '.join(map(QgsExpression.quotedString, UNSETTLED))})"
        rows = list(
            register.getFeatures(QgsFeatureRequest().setFilterExpression(wanted).addOrderBy("gd_status", False))
        )
        self.sites = [row.id() for row in rows]
        self.states = ["none here" if _is_confirmed_empty(row) else None for row in rows]
        self.accepted: dict[int, Find] = {}

    def decided(self) -> list[bool]:
        return [state is not None for state in self.states]

    def stop(self, position: int) -> Stop | None:
        site = self.register.getFeature(self.sites[position])
        if not site.isValid() or not site.hasGeometry():
            return None
        crs, point, moment = self.finds.detections.crs(), site.geometry(), value_of(site, "gd_last_looked")
        point.transform(QgsCoordinateTransform(self.register.crs(), crs, QgsProject.instance()))
        view = square_around(point.centroid().asPoint(), 2 * self.reach_m, crs)
        return Stop(
            title=f"Site: {self._name(site)}",
            detail=f"{site['gd_status'].capitalize()}: {value_of(site, 'gd_reason') or 'no find is its own'}",
            state=self.states[position] or "undecided",
            view=view,
            moment=moment,
            find=self.accepted.get(position) or self._nearest_near_miss(point, view, moment),
            point=point,
        )

    def judge(self, position: int, verdict: str | None) -> Undo:
        """Accepting takes the marked near miss for the site's. Rejecting says that the imagery shows no object."""
        if (stop := self.stop(position)) is None:
            raise Failure(CHANGED)
        if verdict == ACCEPTED and stop.find is None:
            raise Failure("There is no near miss to accept here. Press D and draw the object.")
        steps = [self._set_state(position, {ACCEPTED: "accepted", REJECTED: "none here"}.get(verdict or ""))]
        if stop.find is not None and (verdict == ACCEPTED or position in self.accepted):
            steps.append(self.finds.judge([stop.find], verdict))
            self.accepted[position] = stop.find
        return lambda: [undo() for undo in steps]

    def note_drawing(self, position: int) -> Undo:
        return self._set_state(position, "drawn")

    def _set_state(self, position: int, state: str | None) -> Undo:
        site, earlier = self.register.getFeature(self.sites[position]), self.states[position]
        if "none here" in (state, earlier):
            date = as_text(value_of(site, "gd_last_looked")) if state == "none here" else None
            save(self.register, partial(self._confirm, site.id(), date))
        self.states[position] = state
        return partial(self._set_state, position, earlier)

    def _confirm(self, feature_id: int, date: str | None) -> bool:
        register = self.register
        if CONFIRMED_NONE not in register.fields().names():
            text = register.fields().field("gd_status").type()  # Qt 5 and Qt 6 name this type differently
            register.addAttribute(QgsField(CONFIRMED_NONE, text))
        return register.changeAttributeValue(feature_id, register.fields().indexOf(CONFIRMED_NONE), date)

    def _name(self, site: QgsFeature) -> str:
        """By the layer's display field, which QGIS guesses and the user can set."""
        context = self.register.createExpressionContext()
        context.setFeature(site)
        is_ours = self.register.displayField().startswith("gd_")
        return str((not is_ours and QgsExpression(self.register.displayExpression()).evaluate(context)) or site.id())

    def _nearest_near_miss(self, point: QgsGeometry, view: QgsRectangle, moment: QDateTime | None) -> Find | None:
        distances = {
            find: row.geometry().distance(point)
            for find, row in self.finds.seen_in(view, Acquisition(moment))
            if find.layer is not self.finds.detections and find.verdict is None
        }
        return min(distances, key=distances.__getitem__, default=None)


def _is_confirmed_empty(site: QgsFeature) -> bool:
    """Newer imagery asks again."""
    return value_of(site, CONFIRMED_NONE) == as_text(value_of(site, "gd_last_looked"))
