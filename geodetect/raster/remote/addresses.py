"""What of a service's address may be shown and stored, and what tells one service from another."""

import hashlib
import re
from urllib.parse import unquote, urlsplit

HIDDEN = "***"

# Any parameter may be a key, so only those of the OGC's standards are shown.
_STANDARD_PARAMETERS = {
    *("service", "request", "version", "format", "transparent", "time", "layer", "layers", "style", "styles"),
    *("crs", "srs", "bbox", "width", "height", "tilematrixset", "tilematrix", "tilerow", "tilecol"),
}
# These surely are keys or parts of a signature, and may be renewed without the imagery changing.
_CREDENTIAL = re.compile(
    r"key$|token|secret|passw|auth|^sig|signature|session|connectid|^expires$|^policy$|^x-amz-|^x-goog-|^key-pair-id$"
    r"|^s[teprv]$|^spr$|^sk(oid|tid|[tesv])$",
    re.IGNORECASE,
)
_NAMES_A_KEY = re.compile(r"(?<![a-z])(api|access)?[-_]?(key|token|secret)s?(?![a-z])", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}", re.IGNORECASE)
_PLACEHOLDERS = re.compile(r"(\{[^{}]*\}[-_,./]?)+(\w{3,4})?")
_RANDOM_LENGTH = 12


def public(address: str) -> str:
    """Without its login, and with `***` for whatever may be a key."""
    return _split_off_secrets(address)[0]


def censored(text: str, address: str) -> str:
    """A server's complaint may repeat the key that it was sent."""
    secrets = {form for secret in _split_off_secrets(address)[1] for form in (secret, unquote(secret)) if len(form) > 3}
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text


def identity(address: str) -> str:
    """A hash that stays the same when a key or signature in the query is renewed."""
    parts = urlsplit(address)
    query = sorted(pair for pair in parts.query.split("&") if pair and not _CREDENTIAL.search(pair.partition("=")[0]))
    return hashlib.sha256(repr((host_of(address), parts.path, query)).encode()).hexdigest()[:24]


def host_of(address: str) -> str:
    return urlsplit(address).netloc.rpartition("@")[2]


def _split_off_secrets(address: str) -> tuple[str, list[str]]:
    parts = urlsplit(address)
    secrets, segments, pairs = [parts.password or parts.username or ""], [], []
    given = parts.path.split("/")
    for before, segment in zip(["", *given], given, strict=False):
        is_secret = "{" not in segment and bool(_NAMES_A_KEY.fullmatch(before) or _looks_like_a_key(segment))
        secrets += [segment] * is_secret
        segments.append(HIDDEN if is_secret else segment)
    for pair in filter(None, parts.query.split("&")):
        name, equals, value = pair.partition("=")
        if name.lower() in _STANDARD_PARAMETERS or _PLACEHOLDERS.fullmatch(value):
            pairs.append(pair)
        else:
            secrets.append(value if equals else name)
            pairs.append(f"{name}={HIDDEN}" if equals else HIDDEN)
    query = f"?{'&'.join(pairs)}" if pairs else ""
    return f"{parts.scheme}://{host_of(address)}{'/'.join(segments)}{query}", secrets


def _looks_like_a_key(segment: str) -> bool:
    runs = [run for run in re.findall(r"[A-Za-z0-9]+", segment) if len(run) >= _RANDOM_LENGTH]
    is_random = any(not run.isalpha() for run in runs)
    is_base64 = len(segment) >= 2 * _RANDOM_LENGTH and all(
        re.search(kind, segment) for kind in ("[a-z][A-Z]", r"\d[A-Za-z]")
    )
    is_labelled = _NAMES_A_KEY.search(segment) and not _NAMES_A_KEY.fullmatch(segment)
    return bool(is_random or is_base64 or is_labelled or _UUID.search(segment))
