"""What one reply from a site amounts to."""

import base64
import re
import zlib
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from toolrouter.events import Json
from toolrouter.ingest.addresses import is_same_site, resolve
from toolrouter.ingest.fetch import Reply
from toolrouter.ingest.formats import kind_of, read_document
from toolrouter.ingest.frontier import gist
from toolrouter.ingest.html import obey
from toolrouter.ingest.outcomes import (
    EDITION,
    LOGIN,
    Document,
    Failed,
    Gone,
    Outcome,
    Skipped,
    Unchanged,
    Unreadable,
    fingerprint,
)

_KINDS = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "application/pdf": "pdf",
    "text/markdown": "markdown",
    "text/csv": "table",
    "text/tab-separated-values": "table",
}
_LOGIN_ADDRESS = re.compile(
    r"(?i)//(?:login|signin|sso|auth|accounts|passport)\."
    r"|[/_-](?:log-?[io]n|sign[-_]?in|authorize|saml2?)(?:\.\w+|/)?$"
)
_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


@dataclass
class Visit:
    outcome: Outcome
    links: list[str] = field(default_factory=list)
    gist: str = ""
    moved_to: str | None = None


def conditions(stamp: Json) -> dict[str, str]:
    """The headers that ask for a page only if it has changed."""
    is_current = stamp.get("edition") == EDITION
    return {ask: stamp[said] for said, ask in _CONDITIONS.items() if is_current and said in stamp}


def as_before(outcome: Outcome, stamp: Json) -> Visit:
    """A page that was not read this time leads where it led last time."""
    packed = stamp.get("links")
    links = zlib.decompress(base64.b64decode(packed)).decode().split() if packed else []
    return Visit(outcome, links, stamp.get("gist", ""))


def interpret(reply: Reply, stamp: Json) -> Visit:
    address = reply.address
    if reply.target:
        return _moved(address, reply.target)
    if reply.status == 304 and stamp:
        return as_before(Unchanged(address, stamp), stamp)
    if reply.status in (404, 410):
        return Visit(Gone(address, reply.complaint, suspicious=reply.status == 404))
    if reply.status == 401:
        return as_before(Skipped(address, LOGIN), stamp)
    if reply.status >= 300:
        # Many refusals at once are more likely a firewall's than the owner's.
        return as_before(Failed(address, reply.complaint, reply.status != 403), stamp)

    rules = reply.headers.get_list("x-robots-tag")
    fresh: Json = {"hash": fingerprint(reply.body, EDITION, rules), "edition": EDITION}
    fresh |= _validators(reply)
    if stamp.get("hash") == fresh["hash"]:
        kept = {key: value for key, value in stamp.items() if key not in _CONDITIONS}
        return as_before(Unchanged(address, kept | fresh), stamp)
    try:
        document = _document(reply)
    except Unreadable as exc:
        return as_before(Failed(address, str(exc), outdated=True), stamp)
    for line in rules:
        agent, colon, rest = line.partition(":")
        if not colon or "," in agent or agent.strip().lower() == "toolrouter":
            obey(document, rest if colon and "," not in agent else line)
    return _visit(address, document, stamp, fresh)


def is_a_login(target: str) -> bool:
    return bool(_LOGIN_ADDRESS.search(target.partition("?")[0]))


def _moved(address: str, target: str) -> Visit:
    reason = LOGIN if is_a_login(target) else f"redirects to {target}"
    return Visit(Skipped(address, reason), moved_to=target)


def _validators(reply: Reply) -> dict[str, str]:
    found = {name: value for name in _CONDITIONS if (value := reply.headers.get(name, ""))}
    # A date counts whole seconds, so it would miss a second change within this very one.
    if found.get("last-modified") == reply.headers.get("date", ""):
        del found["last-modified"]
    return {name: value for name, value in found.items() if value.isascii()}


def _document(reply: Reply) -> Document:
    content_type = reply.headers.get("content-type", "").lower()
    media = content_type.partition(";")[0].strip()
    name = unquote(urlsplit(reply.address).path).rstrip("/") or reply.address
    kind = _KINDS.get(media)
    if media in ("", "text/plain", "application/octet-stream", "binary/octet-stream"):
        kind = kind_of(name) or {"": "html", "text/plain": "text"}.get(media)
    if not kind:
        raise Unreadable(f"is not a page but {media[:60]}")
    return read_document(reply.body, kind, name, content_type)


def _visit(address: str, document: Document, stamp: Json, fresh: Json) -> Visit:
    base = resolve(address, document.base) or address
    if (target := resolve(base, document.redirect)) and document.redirect and target != address:
        return _moved(address, target)
    resolved = dict.fromkeys(resolve(base, link) for link in dict.fromkeys(document.links))
    links = [link for link in resolved if link and is_same_site(link, address)]
    visit = Visit(Skipped(address, document.unlisted), links, gist(document))
    if document.unlisted:
        # A login form hides the links that led to the pages behind it.
        return as_before(visit.outcome, stamp) if document.unlisted == LOGIN and stamp else visit
    if not document.sections:
        earlier = as_before(Failed(address, document.why_empty), stamp)
        return Visit(earlier.outcome, links + earlier.links, visit.gist)
    canonical = resolve(base, document.canonical) if document.canonical else None
    packed = base64.b64encode(zlib.compress(" ".join(links).encode())).decode()
    fresh |= {"links": packed, "gist": visit.gist, "canonical": canonical}
    visit.outcome = document.page(address, address, fresh)
    return visit
