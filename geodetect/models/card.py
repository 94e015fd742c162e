"""A model's card: everything a model file says about itself."""

import re
from dataclasses import dataclass, field
from typing import Any

WINDOW_PX = 900
YOLO = "yolo"

_TITLES = {"tpp": ("power plant", "power plants")}
_VEHICLE = re.compile(r"(aircraft|airliner|(air|aero)?plane|jet|helicopter|ship|boat|vessel|vehicle|car|truck)s?")


def names_a_vehicle(label: str) -> bool:
    """A guess for where nobody has said whether a label moves. The last word decides, as in `aircraft_hangar`."""
    words = re.findall(r"[a-z]+", label.lower())
    return bool(words and _VEHICLE.fullmatch(words[-1]))


def title_of(labels: tuple[str, ...], count: int = 2) -> str:
    """What a sentence calls so many objects."""
    return " or ".join(_TITLES.get(label, (label, label))[count != 1] for label in labels)


@dataclass(frozen=True)
class Card:
    name: str  # shown in results, with the start of `digest`
    architecture: str  # "pcan", "rlcnn" or YOLO
    labels: tuple[str, ...]
    gsd_m: float  # the working resolution
    coarsest_gsd_m: float  # coarser imagery is refused
    overlap_px: int  # how far neighbouring windows overlap
    context: float  # a find is final only if its box, scaled by this about its centre, lies inside the window
    duplicate_iou: float  # two boxes of one label that overlap more than this are one object
    duplicate_cover: float  # so are two of which the smaller lies inside the other by more than this share
    threshold: float = 0.5  # the default lowest score of a detection
    floor: float = 0.05  # the lowest score of a near miss
    part_labels: tuple[str, ...] = ()  # the kinds of part that are reported
    part_thresholds: tuple[float, ...] = ()  # the lowest score of each; the detector applies them
    settings: dict[str, Any] = field(default_factory=dict)  # the architecture's own
    calibration: dict[str, list[float]] = field(default_factory=dict)  # by label: weights on the logits, then a bias
    recipe: dict[str, Any] = field(default_factory=dict)
    lineage: tuple[str, ...] = ()  # what the weights descend from, oldest first
    terms: str = ""
    scores: dict[str, Any] = field(default_factory=dict)  # measured on the validation set
    moves: bool | None = None  # whether its objects move between dates; format 1 does not say
    digest: str = ""  # SHA-256 of all that decides a result, set when the file is written

    @property
    def trained_labels(self) -> tuple[str, ...]:
        """The labels, then every kind of part that the networks learn, reported or not."""
        return (*self.labels, *self.settings.get("part_kinds", ()))

    @property
    def objects_move(self) -> bool:
        return any(map(names_a_vehicle, self.labels)) if self.moves is None else self.moves

    @property
    def window_px(self) -> int:
        return self.settings.get("window_px", WINDOW_PX)

    @property
    def is_calibrated(self) -> bool:
        """Whether a score is the chance that the find is right."""
        return self.architecture != YOLO

    @property
    def measures(self) -> bool:
        """Whether each find gets a heading, a length and a span."""
        return bool(self.settings.get("pose_widths"))

    @property
    def identity(self) -> str:
        """The `model` field of a result."""
        return f"{self.name}@{self.digest[:8]}" + ("" if self.is_calibrated else " (scores not calibrated)")
