"""The options that say what to ask a service for, and the run's one HTTP client."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Self

from geodetect.errors import UsageError
from geodetect.raster.dates import in_utc

if TYPE_CHECKING:
    from geodetect.raster.remote.client import Client

_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class ServiceOptions:
    zoom: int | None = None
    collections: tuple[str, ...] = ()
    when: str | None = None  # an interval as STAC writes it

    @classmethod
    def of(cls, zoom: int | None = None, collection: str | None = None, when: str | None = None) -> Self:
        """From values as the command line or a Python caller gives them."""
        if zoom is not None and not (isinstance(zoom, Integral) and zoom >= 0):
            raise UsageError(f"--zoom is {zoom!r}. Give the number of a level, such as 17.")
        collections = tuple(filter(None, map(str.strip, str(collection or "").split(","))))
        return cls(None if zoom is None else int(zoom), collections, None if when is None else _interval(str(when)))

    @cached_property
    def client(self) -> "Client":
        from geodetect.raster.remote.client import Client  # a run on files does not wait for requests to load

        return Client()

    def admits(self, collection: str | None, start: datetime | None, end: datetime | None) -> bool:
        """Whether a STAC item is wanted. A static catalogue has no server to choose."""
        if self.collections and collection and collection not in self.collections:
            return False
        if not (self.when and start and end):
            return not self.when
        bounds = self.when.split("/")
        return (in_utc(bounds[0]) or _FIRST) <= end and start <= (in_utc(bounds[-1]) or _LAST)


def _interval(text: str) -> str:
    """A year, a month or a day stands for the whole of it."""
    from pystac_client import ItemSearch

    given = "/".join(part.strip() or ".." for part in text.split("/"))
    try:
        interval = ItemSearch("", datetime=given).get_parameters()["datetime"]
    except Exception:  # noqa: BLE001 (which is the type that it raises)
        interval = "unreadable"
    moments = [in_utc(part) for part in interval.split("/") if part != ".."]
    if not moments or not all(moments) or moments != sorted(filter(None, moments)):
        raise UsageError(f"--when is {text!r}. Give START/END with the year first, as in 2018/2024 or 2024-05-01/.. .")
    return interval
