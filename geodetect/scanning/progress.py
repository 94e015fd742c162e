"""How long work reports on itself."""

import sys
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from tqdm import tqdm

_BAR = "{desc} {bar} {n_fmt}/{total_fmt} {remaining} left"


class Progress:
    """Shows nothing; subclass it to follow a scan."""

    def advance(self, stage: str, done: int, total: int) -> None:
        """`done` of the stage's `total` steps are finished."""

    def message(self, text: str) -> None:
        """Something that the user should know, in one line."""

    def error(self, text: str) -> None:
        """A failure that does not end the run."""


class ProgressBar(Progress):
    """A context manager that draws a bar with the time left on stderr, which a notebook shows too."""

    def __init__(self, keep_finished: bool = True) -> None:
        self._keep_finished = keep_finished
        self._bar: tqdm | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def advance(self, stage: str, done: int, total: int) -> None:
        from tqdm import tqdm

        if self._bar is None or self._bar.desc != stage:
            self.close()
            self._bar = tqdm(desc=stage, total=total, initial=done, leave=self._keep_finished, bar_format=_BAR)
        self._bar.total = total
        self._bar.update(done - self._bar.n)

    def message(self, text: str) -> None:
        self.close()
        print(text, file=sys.stderr)

    def error(self, text: str) -> None:
        self.message(f"Error: {text}")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.refresh()
            self._bar.close()
            self._bar = None
