"""What a result comes to, in plain sentences."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas

from geodetect.analysis import comparing
from geodetect.errors import ModelError
from geodetect.models.loading import TARGETS, bundled_path, read_card
from geodetect.report import wording
from geodetect.report.handout import PERIODS, Handout
from geodetect.report.wording import CONFIDENT, LESS_SURE, UNCHECKED, counted, listed, noun
from geodetect.results.absence import SEEN_SHARE
from geodetect.results.derived import Derived
from geodetect.results.folders import text_without_folders
from geodetect.results.result import Target
from geodetect.results.schema import CONFIDENT_SCORE, NAME
from geodetect.results.site_status import DETECTED, GONE, NO_COORDINATES, NOT_COVERED, NOT_DETECTED, UNCERTAIN
from geodetect.results.verdicts import ACCEPTED, DRAWN, is_struck_out

_MOST_DATES = 4  # in a sentence. The chart has all


@dataclass(frozen=True)
class Answer:
    title: str
    headline: str
    details: list[str]
    warnings: list[str]  # what makes the answer less than it seems
    limits: str  # of the model


def answer_of(handout: Handout) -> Answer:
    title, limits = wording.title(handout.target.labels), _limits(handout)
    if (derived := handout.derived) is None:
        return Answer(f"{title}: changes", _changes(handout), _periods(handout), _comparison_warnings(handout), limits)
    details = [*_kinds(derived), _imagery(handout), *_sites(derived), *_zones(derived), _review(derived)]
    return Answer(title, _found(handout, derived), list(filter(None, details)), _warnings(handout, derived), limits)


def find_statuses(finds: pandas.DataFrame, derived: Derived) -> np.ndarray:
    """For the rows of a layer."""
    verdicts = finds["id"].map(derived.finds.set_index("id")["verdict"])
    by_score = np.where(finds["score"] >= CONFIDENT_SCORE, CONFIDENT, LESS_SURE)
    if not (derived.result.target.about or {}).get("is_calibrated", True):
        by_score = np.full(len(finds), UNCHECKED)
    return np.where(verdicts.isin([ACCEPTED, DRAWN]), verdicts, by_score).astype(object)


def _found(handout: Handout, derived: Derived) -> str:
    labels, total = derived.result.target.labels, len(derived.counted)
    if not derived.by_date:
        return f"No clear ground was seen, so nothing is known of {noun(labels)} here."
    if not derived.is_by_date:
        return f"{_so_many_found(total, labels)}."
    dates = [(_date_in_words(date), count) for date, count in derived.by_date.items()]
    last_date, last = dates[-1]
    latest = f"{_so_many_found(last, labels)} {last_date}, the latest of {len(dates):,} dates"
    seen = handout.scenes[handout.scenes["date"] == next(reversed(derived.by_date))]
    share = (handout.seen_km2(seen.index.to_numpy()) or 1) / (handout.seen_km2() or 1)
    latest += f", which shows {wording.percent(share)} of the ground." if share < SEEN_SHARE else "."
    if len(dates) <= _MOST_DATES:
        return f"{latest} Before that: {listed([f'{count:,} {date}' for date, count in dates[:-1]])}."
    counts = [count for _, count in dates[:-1]]
    return f"{latest} On the others there were between {min(counts):,} and {max(counts):,}."


def _so_many_found(count: int, labels: tuple[str, ...]) -> str:
    number = f"{count:,}" if count else "No"
    return f"{number} {noun(labels, count)} {'was' if count == 1 else 'were'} found"


def _date_in_words(text: str) -> str:
    if not text[0].isdigit():
        return "in imagery with no date"
    day, _, time = text.partition(" ")
    return f"on {wording.day(pandas.Timestamp(day))}" + f" at {time} UTC" * bool(time)


def _kinds(derived: Derived) -> list[str]:
    finds, sentences, start = derived.current, [], "By"
    if derived.is_by_date:
        sentences.append("They move, so each date is counted by itself, on the ground that its imagery shows.")
        start = "On the latest date, by"
    elif len(derived.by_date) > 1 and len(finds):
        sentences.append("Each counts once, on whichever dates it was seen.")
    kinds = [f"{count:,} {noun((label,), count)}" for label, count in derived.by_label.items() if count]
    if kinds and len(derived.by_label) > 1:
        sentences.append(f"{start} kind: {listed(kinds)}.")
    if finds["size_class"].notna().any():
        sizes = [
            f"{count:,} of class {size}" for size, count in finds["size_class"].value_counts().sort_index().items()
        ]
        sizes += [f"{unknown:,} not measured"] if (unknown := int(finds["size_class"].isna().sum())) else []
        sentences.append(f"{start} wingspan, from A (under 15 m) to F (65 m and over): {listed(sizes)}.")
    return sentences


def _imagery(handout: Handout, moment: int | None = None) -> str:
    rows = np.arange(len(handout.scenes)) if moment is None else np.flatnonzero(handout.scenes["moment"] == moment)
    km2, scenes = handout.seen_km2(rows), handout.scenes.iloc[rows]
    imagery = f"imagery {wording.when(scenes['acquired'])} ({counted(len(scenes), 'scene')})"
    if km2 is None:
        return f"The search was of {imagery}, which is not placed on the Earth."
    return f"{wording.area(km2)} km² were searched, in {imagery}."


def _sites(derived: Derived) -> list[str]:
    if "register" not in derived.tables:
        return []
    number = derived.tables["register"]["gd_status"].value_counts()
    total, unseen, unplaced = int(number.sum()), int(number.get(NOT_COVERED, 0)), int(number.get(NO_COORDINATES, 0))
    seen = [f"{number[status]:,} {status}" for status in (DETECTED, GONE, NOT_DETECTED, UNCERTAIN) if status in number]
    text = f"Of {counted(total, 'known site')}, clear imagery shows "
    text += f"{total - unseen - unplaced:,}: {listed(seen)}." if seen else "none."
    if seen and unseen + unplaced:
        text += (
            f" Nothing is known of the other {unseen + unplaced:,}."
            if unseen + unplaced > 1
            else " Nothing is known of the other one."
        )
    if new := int(derived.finds["unregistered"].sum()):
        text += (
            f" {counted(new, 'find matches', 'finds match')} no known site" + ", over all dates." * derived.is_by_date
        )
    return [text if text.endswith(".") else f"{text}."]


def _zones(derived: Derived) -> list[str]:
    if (zones := derived.result.zones) is None:
        return []
    seen = derived.tables["counts"].dropna(subset="count")
    unseen = len(derived.tables["counts"]) - len(seen)
    text = f"The search was limited to {counted(len(zones.table), 'zone')}"
    text += f", of which {unseen:,} {'was' if unseen == 1 else 'were'} not seen at all." if unseen else "."
    if len(zones.table) > 1 and seen["count"].any():
        most = seen.loc[seen["count"].idxmax()]
        date = (
            f" on {wording.day(most['acquired'])}"
            if len(derived.by_date) > 1 and pandas.notna(most["acquired"])
            else ""
        )
        text += f" The highest count is {most['count']:,}, in zone “{most[NAME]}”{date}."
    return [text]


def _review(derived: Derived) -> str:
    number = pandas.Series(find_statuses(derived.counted, derived)).value_counts()
    accepted, drawn, less_sure = (int(number.get(status, 0)) for status in (ACCEPTED, DRAWN, LESS_SURE))
    unchecked, rejected = len(derived.counted) - accepted - drawn, int(is_struck_out(derived.finds).sum())
    done = [
        f"{verb} {count:,}"
        for verb, count in (("accepted", accepted), ("added", drawn), ("rejected", rejected))
        if count
    ]
    if not done:
        text = "Nobody has checked the finds yet." if unchecked else ""
    else:
        text = f"A person has {listed(done)}." + " What was rejected counts nowhere." * bool(rejected)
        text += f" {counted(unchecked, 'find is', 'finds are')} not checked yet." if unchecked else ""
    return text + f" The model is less sure of {less_sure:,} of them." * bool(less_sure)


def _warnings(handout: Handout, derived: Derived) -> list[str]:
    warnings = []
    if failed := len(handout.failures):
        warnings.append(f"{counted(failed, 'scene')} could not be scanned, so this answer may be incomplete.")
    if derived.cloud_share:
        warnings.append(
            f"Cloud hides {wording.percent(derived.cloud_share)} of the imagery. Nothing is known of that ground."
        )
    if handout.scenes["approximate"].any():
        warnings.append("Some imagery is placed only approximately, so coordinates may be off by 100 m or more.")
    return warnings


def _changes(handout: Handout) -> str:
    number, labels = handout.layers["changes"]["change"].value_counts(), handout.target.labels
    appeared, gone, same = (
        int(number.get(each, 0)) for each in (comparing.APPEARED, comparing.GONE, comparing.UNCHANGED)
    )
    text = (
        f"{appeared:,} {noun(labels, appeared)} appeared, {counted(gone, 'is', 'are')} gone "
        f"and {counted(same, 'is', 'are')} unchanged."
    )
    unknown = int(number.sum()) - appeared - gone - same
    return f"{text} Of {unknown:,} more, it cannot be said." if unknown else text


def _periods(handout: Handout) -> list[str]:
    return [f"{period.capitalize()}: {_imagery(handout, moment)}" for moment, period in enumerate(PERIODS)]


def _comparison_warnings(handout: Handout) -> list[str]:
    scenes, warnings = handout.scenes, []
    before, after = (scenes["acquired"][scenes["moment"] == moment] for moment in range(len(PERIODS)))
    if before.min() > after.max():
        warnings.append(
            "The two results were given in reverse order: “before” is the later imagery. "
            "So “gone” means that an object is new, and “appeared” that it has left."
        )
    elif before.max() > after.min():
        warnings.append("The two periods overlap in time, so in some places “before” may be the later imagery.")
    elif before.hasnans or after.hasnans:
        warnings.append("Some imagery has no date, so its order is only the one in which the results were given.")
    if scenes["model"].nunique() > 1:
        warnings.append("The two results come from different models, which may differ where the ground does not.")
    if scenes["cloud_share"].any():
        warnings.append("Cloud hides some of the ground. What stands there is “not covered”.")
    return warnings


def models_of(handout: Handout) -> dict[str, dict[str, Any] | None]:
    """By the name of each model that made the result: its `Target.about`, if that is known."""
    names, known = sorted(set(handout.scenes["model"].dropna())), [handout.target.about]
    for target in TARGETS:
        with suppress(ModelError):
            known.append(Target.of(read_card(bundled_path(target))).about)
    by_name = {
        about["identity"]: about | {"lineage": list(map(text_without_folders, about["lineage"]))}
        for about in filter(None, known)
    }
    return {name: by_name.get(name) for name in names}


def measured_scores(about: dict[str, Any], labels: tuple[str, ...]) -> dict[str, dict[str, float]]:
    """Those of the labels for which a model's card has figures."""
    figures = {label: about["scores"].get(label) for label in labels}
    return {
        label: scores
        for label, scores in figures.items()
        if isinstance(scores, dict)
        and all(isinstance(scores.get(name), int | float) for name in ("precision", "recall"))
    }


def _limits(handout: Handout) -> str:
    models, start = list(models_of(handout).values()), "The finds come from a computer model, and can be wrong."
    measured = measured_scores(models[0], handout.target.labels) if len(models) == 1 and models[0] else {}
    if len(measured) != 1:
        return start if measured or len(models) > 1 else f"{start} It is not known how often."
    ((label, scores),) = measured.items()
    return (
        f"{start} In its own tests {scores['precision']:.0%} of its finds were right, and it found "
        f"{scores['recall']:.0%} of the {noun((label,))}. On other imagery it may do worse."
    )
