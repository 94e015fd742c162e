"""The parameters of an OGC service's address, whose names may be in any case."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import quote, unquote_plus, urljoin, urlsplit

from geodetect.raster.remote.addresses import host_of


@dataclass(frozen=True, repr=False)
class Query:
    base: str  # all before the question mark
    pairs: tuple[str, ...]  # as they were written, since a signature depends on that

    @classmethod
    def of(cls, address: str) -> Self:
        base, _, query = address.partition("#")[0].partition("?")
        return cls(base, tuple(filter(None, query.split("&"))))

    def get(self, *names: str) -> str | None:
        pairs = (pair.partition("=") for pair in self.pairs)
        return next((unquote_plus(value) for name, _, value in pairs if name.upper() in names and value), None)

    def without(self, *names: str) -> Self:
        return type(self)(self.base, tuple(pair for pair in self.pairs if pair.partition("=")[0].upper() not in names))

    def address(self, **values: object) -> str:
        """With these parameters in place of any of the same name."""
        added = (f"{name}={quote(str(value), safe='{}:,/')}" for name, value in values.items())
        query = "&".join([*self.without(*values).pairs, *added])
        return f"{self.base}?{query}" if query else self.base

    def with_login(self, address: str) -> str:
        """This address's login goes to the same host, and to no other."""
        if not self._is_own(address) or "@" in urlsplit(address).netloc:
            return address
        return address.replace(urlsplit(address).netloc, urlsplit(self.base).netloc, 1)

    def follow(self, href: str) -> str:
        """A link of the service. On the same host it takes this address's login and parameters, such as a key."""
        target = self.of(self.with_login(urljoin(self.base, href)))
        added = self.without(*(pair.partition("=")[0].upper() for pair in target.pairs)).pairs
        return Query(target.base, target.pairs + added * self._is_own(target.base)).address()

    def _is_own(self, address: str) -> bool:
        return host_of(address) == host_of(self.base)
