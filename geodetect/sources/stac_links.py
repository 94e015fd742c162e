"""Where the links and assets of a STAC document lead."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import url2pathname

import pystac

from geodetect.raster.source import Source
from geodetect.sources.services.query import Query


def resolved(href: str, document: Source) -> Source:
    if href.startswith("file://"):
        return Source.of(url2pathname(urlsplit(href).path) if not document.is_remote else href)
    if href.startswith("s3://"):
        return Source.of(_public_s3_address(href, None))
    if document.is_remote:
        return Source.of(Query.of(document.location).with_login(urljoin(document.location, href)))
    if "://" in href:
        return Source.of(href)
    # An href is a URL, with its spaces encoded, though many programs write plain paths.
    as_written, decoded = (Path(document.location).parent / text for text in (href, unquote(href)))
    return Source.of(decoded if _exists(decoded) and not _exists(as_written) else as_written)


def asset_source(asset: pystac.Asset, fields: dict[str, Any], document: Source) -> Source:
    """`fields` is the item. A relative href starts at the item's own address, unless its file lies beside a copy."""
    if "://" in asset.href and not asset.href.startswith(("http", "file://")):
        others = (each.get("href", "") for each in asset.extra_fields.get("alternate", {}).values())
        if address := next((other for other in others if other.startswith("http")), None):
            return Source.of(address)
        if asset.href.startswith("s3://"):
            region = asset.extra_fields.get("storage:region") or fields["properties"].get("storage:region")
            return Source.of(_public_s3_address(asset.href, region))
    beside = resolved(asset.href, document)
    own = next((link["href"] for link in fields.get("links", ()) if link["rel"] == "self"), None)
    if own is None or "://" in asset.href or (beside.is_file and _exists(beside.location)):
        return beside
    return resolved(asset.href, resolved(own, document))


def _exists(path: str | Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises on a forbidden folder)


def _public_s3_address(href: str, region: str | None) -> str:
    """A public object needs no signature, so no credentials are looked for. Variables may name a server."""
    bucket, _, key = href.removeprefix("s3://").partition("/")
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if not endpoint and (endpoint := os.environ.get("AWS_S3_ENDPOINT")) and "://" not in endpoint:
        is_plain = os.environ.get("AWS_HTTPS", "").upper() in ("NO", "FALSE", "OFF")
        endpoint = f"{'http' if is_plain else 'https'}://{endpoint}"
    host = f"s3.{region}.amazonaws.com" if region and region.replace("-", "").isalnum() else "s3.amazonaws.com"
    # The certificate does not cover a bucket's name that has dots.
    root = f"{endpoint.rstrip('/')}/{bucket}" if endpoint else f"https://{host}/{bucket}" if "." in bucket else None
    return f"{root or f'https://{bucket}.{host}'}/{quote(key, safe='/%')}"
