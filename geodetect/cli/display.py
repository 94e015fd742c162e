"""Progress, messages and the closing summary, all on stderr."""

import json
import sys
import time
from datetime import timedelta
from typing import Any, Self

import click

from geodetect.scanning.progress import Progress, ProgressBar

_JSON_INTERVAL_S = 0.1
_PLAIN_INTERVAL_S = 10


def _emit(event: str, **fields: Any) -> None:
    click.echo(json.dumps({"event": event, **fields}), err=True)


def show_error(text: str, as_json: bool, code: str = "GeodetectError") -> None:
    """`code` names the kind of error, for a program."""
    text = " ".join(text.splitlines())
    if "://" in text:  # click quotes arguments that it did not expect
        from geodetect.raster.source import without_secrets

        text = without_secrets(text)
    if as_json:
        _emit("error", text=text, code=code)
    else:
        click.echo(f"Error: {text}", err=True)


class Display(Progress):
    """A context manager for one `--progress` mode: a bar on a terminal, a line now and then in a log, or JSON."""

    def __init__(self, mode: str) -> None:
        self._mode = mode
        self._bar = ProgressBar(keep_finished=False)
        self._stage = ""
        self._started = self._shown = (0.0, 0)  # a time, and the steps done by then

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def advance(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        is_new, self._stage = stage != self._stage, stage
        if is_new:
            self._started = self._shown = (now, done)
        waited = now - self._shown[0]
        if self._mode == "json":
            # Quick steps are thinned to whole percents.
            if is_new or done == total or waited >= _JSON_INTERVAL_S or (done - self._shown[1]) * 100 >= total:
                self._shown = (now, done)
                _emit("progress", done=done, total=total, stage=stage)
        elif self._mode == "auto" and sys.stderr.isatty():
            self._bar.advance(stage, done, total)
        elif self._mode == "auto" and waited >= _PLAIN_INTERVAL_S and done > self._started[1]:
            self._shown = (now, done)
            left_s = round((now - self._started[0]) / (done - self._started[1]) * (total - done))
            click.echo(f"{stage}: {done} of {total}, {timedelta(seconds=left_s)} left", err=True)

    def message(self, text: str) -> None:
        self._say("message", text)

    def error(self, text: str) -> None:
        self._bar.close()
        show_error(text, self._mode == "json")

    def summary(self, text: str, **counts: Any) -> None:
        self._say("summary", text, **counts)

    def _say(self, event: str, text: str, **counts: Any) -> None:
        if self._mode == "json":
            _emit(event, text=text, **counts)
        else:
            self._bar.close()
            click.echo(text, err=True)
