"""Which scenes show one moment. That matters for counts, and for whatever moves."""

import numpy as np
import pandas

SAME_MOMENT = pandas.Timedelta(seconds=60)  # the frames of one pass are seconds apart
NONE = -1


def acquisition_numbers(times: pandas.Series) -> np.ndarray:
    """From 0, rising with the time, and equal for times that follow closely on each other. The undated come first."""
    ordered = times.reset_index(drop=True).dropna().sort_values()
    numbers = np.zeros(len(times), int)
    numbers[ordered.index] = (ordered.diff() > SAME_MOMENT).cumsum() + times.hasnans
    return numbers


def as_text(moment: pandas.Timestamp) -> str:
    return "no date" if pandas.isna(moment) else moment.strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")


class Acquisitions:
    """Those of a result's scenes, by number."""

    def __init__(self, scenes: pandas.DataFrame) -> None:
        self.of_scenes = acquisition_numbers(scenes["acquired"])
        by_number = scenes["acquired"].groupby(self.of_scenes)
        self.times: pandas.Series = by_number.min()
        self._last_times = by_number.max()
        self._by_name = dict(zip(scenes["scene"], self.of_scenes.tolist(), strict=True))

    def __len__(self) -> int:
        return len(self.times)

    def of(self, table: pandas.DataFrame) -> np.ndarray:
        """The acquisition of each row, by its `acquired` and `scene`; NONE if the result does not hold that imagery."""
        numbers = self.at(table["acquired"])
        if self.times.hasnans:  # with no date to go by, only the scene itself will do
            is_in_undated_scene = (table["scene"].map(self._by_name) == 0).to_numpy()
            numbers[table["acquired"].isna().to_numpy() & is_in_undated_scene] = 0
        return numbers

    def at(self, times: pandas.Series) -> np.ndarray:
        starts, ends = self.times.dropna() - SAME_MOMENT / 2, self._last_times.dropna() + SAME_MOMENT / 2
        if starts.empty:
            return np.full(len(times), NONE)
        starts_at, ends_at, moments = (each.to_numpy("datetime64[ms]") for each in (starts, ends, times))
        rows = np.searchsorted(starts_at, moments, "right") - 1
        return np.where((rows >= 0) & (moments <= ends_at[rows]), starts.index.to_numpy()[rows], NONE)

    def times_of(self, numbers: np.ndarray) -> pandas.api.extensions.ExtensionArray:
        return self.times.reindex(numbers).array
