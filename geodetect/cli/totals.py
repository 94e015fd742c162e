"""A result's totals, as the summaries of several commands give them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from geodetect.results.derived import Derived

_MOST_DATES = 6


@dataclass(frozen=True)
class Totals:
    found: str  # the start of a sentence
    more: str  # further sentences, each after a space
    figures: dict[str, Any]


def totals_of(derived: "Derived") -> Totals:
    from geodetect.models.card import title_of
    from geodetect.results.site_status import STATUSES

    target, count, by_date = derived.result.target, len(derived.counted), derived.by_date
    figures: dict[str, Any] = {"detections": count, "by_date": by_date, "by_label": derived.by_label}
    one, several = (title_of(target.labels, 1), title_of(target.labels))
    if len(target.labels) != 1:
        one, several = "object", "objects"
    found = f"Found {count:,} {one if count == 1 else several}"
    if derived.is_by_date:
        dates = [f"{number:,} ({date})" for date, number in by_date.items()]
        earlier = f"{len(dates) - _MOST_DATES:,} earlier dates, then " * (len(dates) > _MOST_DATES)
        found = f"Found {several} by date: {earlier}{', '.join(dates[-_MOST_DATES:])}"
    more, figures["cloud_share"] = "", derived.cloud_share
    kinds = [f"{number:,} {title_of((label,), number)}" for label, number in figures["by_label"].items() if number]
    if len(figures["by_label"]) > 1 and kinds:
        more += f" {'On the latest date, by' if derived.is_by_date else 'By'} label: {', '.join(kinds)}."
    if derived.cloud_share:
        percent = "under 1%" if derived.cloud_share < 0.005 else f"{derived.cloud_share:.0%}"
        more += f" Cloud hides {percent} of the imagery; that ground is not covered."
    if derived.kept:
        more += f" Finds with your work that this imagery does not show are kept, and not counted: {derived.kept:,}."
    if deleted := int(derived.finds["is_deleted"].sum()):
        more += f" Finds that you deleted stay deleted: {deleted:,}."
    if "register" in derived.tables:
        statuses = derived.tables["register"]["gd_status"].value_counts().reindex(STATUSES, fill_value=0)
        figures |= {status.replace(" ", "_"): int(statuses[status]) for status in STATUSES}
        figures["unregistered"] = int(derived.finds["unregistered"].sum())
        listed = ", ".join(f"{number:,} {status}" for status, number in statuses.items() if number)
        more += f" Known sites: {listed}. Unregistered finds: {figures['unregistered']:,}."
    return Totals(found, more, figures)
