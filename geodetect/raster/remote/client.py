"""The HTTP client for imagery services: few connections, our name, and patience with a busy server.

requests supplies certifi's certificates and the proxies of the environment.
"""

import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from geodetect.errors import SceneError
from geodetect.raster.remote.addresses import censored, host_of
from geodetect.raster.source import USER_AGENT

CONNECTIONS = 6  # to one host, as a browser keeps

_BUSY = {408, 429, 500, 502, 503, 504}
_PAUSES_S = (0.25, 0.5, 1, 2, 4)  # before each further attempt, where the server names no time
_MOST_ATTEMPTS = 12  # where it does
_LONGEST_WAIT_S = 600
_TIMEOUTS_S = (15, 30)  # to connect, and between bytes
_MOST_FAILURES_IN_A_ROW = 24  # then the host is left alone for the rest of the run
_MOST_BYTES = 256 << 20
_RESUME = "Run the same command again to resume."
_COMPLAINT = re.compile(r"<(?:\w+:)?(?:ServiceException|ExceptionText)(?:\s[^>]*)?>\s*(?:<!\[CDATA\[)?([^<\]]+)")


@dataclass(frozen=True)
class Reply:
    address: str  # as it was asked for
    status: int
    headers: Mapping[str, str]
    body: bytes

    def refusal(self, expected: str) -> SceneError:
        """For a reply that is not what was asked for, such as "a tile"."""
        said = _COMPLAINT.search(self.body[:4000].decode(errors="replace"))
        cause = f"HTTP {self.status}" + (f": {' '.join(censored(said[1], self.address).split())[:160]}" if said else "")
        remedy = "Check the address and its key." if self.status in (401, 403) else "Check the address."
        return SceneError(f"{host_of(self.address)} did not send {expected} ({cause}). {remedy}")


@dataclass
class _Host:
    connections: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(CONNECTIONS))
    resume_at: float = 0.0
    failures_in_a_row: int = 0
    last_failure: str = ""


class Client:
    """For one run, whose threads share it."""

    def __init__(self) -> None:
        self._session = requests.Session()
        self._session.headers.update({"User-Agent": USER_AGENT, **_users_headers()})
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=CONNECTIONS))
        self._hosts: dict[str, _Host] = defaultdict(_Host)
        self._turns: WeakValueDictionary[object, threading.Lock] = WeakValueDictionary()
        self._lock, self._cancelled = threading.Lock(), threading.Event()

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, ()  # a cluster's worker uses its own

    def cancel(self) -> None:
        """Make every wait and further request end with `CancelledError`."""
        self._cancelled.set()

    def turn_at(self, thing: object) -> threading.Lock:
        """Held while a thing is fetched, so that another thread waits for it and does not fetch it too."""
        with self._lock:
            return self._turns.setdefault(thing, threading.Lock())

    def request(self, address: str, method: str = "GET", most_bytes: int = _MOST_BYTES, **options: Any) -> Reply:
        """Any final answer, cut off after `most_bytes`. Raises `SceneError` if the server stays busy or silent."""
        name = host_of(address)
        with self._lock:
            host = self._hosts[name]
        if host.failures_in_a_row >= _MOST_FAILURES_IN_A_ROW and self is not SHARED:
            raise SceneError(host.last_failure)
        pauses_s, cause = iter(_PAUSES_S), ""
        for _ in range(_MOST_ATTEMPTS):
            with host.connections:
                self._wait_until_free(host)
                answer = self._attempt(address, method, most_bytes, options)
                if isinstance(answer, Reply) and answer.status not in _BUSY:
                    is_refused = answer.status in (401, 403)
                    host.last_failure = str(answer.refusal("imagery")) if is_refused else host.last_failure
                    host.failures_in_a_row = host.failures_in_a_row + 1 if is_refused else 0
                    return answer
                cause = f"HTTP {answer.status}" if isinstance(answer, Reply) else answer
                asked_s = _retry_after_s(answer) if isinstance(answer, Reply) else None
                if asked_s is not None and asked_s > _LONGEST_WAIT_S:
                    host.last_failure = f"{name} asks to be left alone for {asked_s / 60:,.0f} minutes. Then: {_RESUME}"
                    host.failures_in_a_row = _MOST_FAILURES_IN_A_ROW
                    raise SceneError(host.last_failure)
                pause_s = next(pauses_s, None) if asked_s is None else max(asked_s, _PAUSES_S[0])
                if pause_s is None:
                    break
                if asked_s is not None or cause == "HTTP 429":  # which is meant for all our connections
                    host.resume_at = max(host.resume_at, time.monotonic() + pause_s)
            self._cancelled.wait(pause_s)
        host.last_failure = f"{name} does not answer properly ({cause}). {_RESUME}"
        host.failures_in_a_row += 1
        raise SceneError(host.last_failure)

    def _wait_until_free(self, host: _Host) -> None:
        while not self._cancelled.wait(max(host.resume_at - time.monotonic(), 0)):
            if time.monotonic() >= host.resume_at:
                return
        raise CancelledError

    def _attempt(self, address: str, method: str, most_bytes: int, options: dict[str, Any]) -> Reply | str:
        """The reply, or why there is none. No error is passed on, since their texts hold the address."""
        try:
            with self._session.request(method, address, timeout=_TIMEOUTS_S, stream=True, **options) as response:
                body = bytearray()
                for piece in response.iter_content(1 << 16):
                    body += piece
                    if len(body) > most_bytes:
                        break
                return Reply(address, response.status_code, response.headers, bytes(body))
        except requests.exceptions.SSLError:
            raise SceneError(
                f"{host_of(address)} has no certificate that can be trusted. "
                "Behind a company's proxy, set REQUESTS_CA_BUNDLE to its certificate."
            ) from None
        except requests.exceptions.ProxyError:
            return "the proxy cannot be reached"
        except requests.Timeout:
            return "it took too long"
        except requests.ConnectionError:
            return "no connection"
        except (requests.exceptions.ChunkedEncodingError, requests.exceptions.ContentDecodingError):
            return "the reply was cut off"
        except (requests.RequestException, ValueError) as error:
            raise SceneError(
                f"{host_of(address)} cannot be asked ({type(error).__name__}). Check the address."
            ) from None


def _retry_after_s(reply: Reply) -> float | None:
    try:
        return Retry(0).parse_retry_after(reply.headers["Retry-After"])
    except (KeyError, InvalidHeader):
        return None


def _users_headers() -> dict[str, str]:
    """A login or a Referer, in the variable from which GDAL takes them too."""
    lines = (line.partition(":") for line in os.environ.get("GDAL_HTTP_HEADERS", "").splitlines())
    return {name.strip(): value.strip() for name, colon, value in lines if colon}


def _shared() -> Client:
    return SHARED


SHARED = Client()  # for reads outside a run, such as a report's. It never gives up on a host
