"""pystac-client's reading of links, which knows how POST pages follow each other, over our own HTTP client."""

import json
from typing import Any

import pystac
from pystac_client.stac_api_io import StacApiIO

from geodetect.raster.remote.client import Client
from geodetect.sources.services.query import Query


class _OverOurClient(StacApiIO):
    def __init__(self, client: Client) -> None:
        super().__init__(max_retries=None)
        self._client = client

    def request(
        self,
        href: str,
        method: str | None = None,
        headers: dict[str, str] | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> str:
        is_post = (method or "GET").upper() == "POST"
        reply = self._client.request(
            href, "POST" if is_post else "GET", headers=headers, json=parameters if is_post else None
        )
        if reply.status != 200:
            raise reply.refusal("a STAC document")
        return reply.body.decode("utf-8-sig")


def read_link(link: dict[str, Any], search: dict[str, Any] | None, client: Client) -> Any:
    """`search` is what a link with `merge` adds its body to."""
    return json.loads(_OverOurClient(client).read_text(pystac.Link.from_dict(link), parameters=search or {}))


def as_query(search: dict[str, Any]) -> dict[str, str]:
    """A search's parameters as a GET request writes them."""
    return {
        name: json.dumps(value)
        if isinstance(value, dict)
        else ",".join(map(str, value))
        if isinstance(value, list)
        else value
        for name, value in search.items()
    }


def search_in(query: Query) -> dict[str, Any]:
    """The standard parameters of a search's address, as a POST request writes them. Raises ValueError."""
    readers: dict[str, Any] = {"bbox": lambda text: list(map(float, text.split(","))), "datetime": str, "limit": int}
    readers |= dict.fromkeys(("collections", "ids"), lambda text: text.split(","))
    readers |= dict.fromkeys(("intersects", "query"), json.loads) | dict.fromkeys(("filter", "filter-lang"), str)
    return {name: read(text) for name, read in readers.items() if (text := query.get(name.upper()))}
