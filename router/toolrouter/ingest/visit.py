"""What one reply from a site amounts to."""

import base64
import re
import zlib
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import unquote, urlsplit

from toolrouter.events import Json
from toolrouter.ingest.addresses import is_same_site, resolve, route
from toolrouter.ingest.fetch import Reply
from toolrouter.ingest.formats import encoding_warnings, kind_of, read_document
from toolrouter.ingest.frontier import gist
from toolrouter.ingest.html import obey
from toolrouter.ingest.llms import key_of, page_of
from toolrouter.ingest.outcomes import (
    EDITION,
    LOGIN,
    OUT_OF_MEMORY,
    Document,
    Failed,
    Gone,
    Outcome,
    Skipped,
    Unchanged,
    Unreadable,
    fingerprint,
)
from toolrouter.ingest.scripted import Scripted
from toolrouter.ingest.site import AGENT
from toolrouter.search.pages import Page

EXPIRED = "refuses the login in `login_headers`; renew it"
_OFFICE = "application/vnd.openxmlformats-officedocument"
_KINDS = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "application/pdf": "pdf",
    "text/markdown": "markdown",
    "application/json": "openapi",
    "application/yaml": "openapi",
    "application/x-ipynb+json": "notebook",
    f"{_OFFICE}.wordprocessingml.document": "docx",
    f"{_OFFICE}.spreadsheetml.sheet": "xlsx",
    f"{_OFFICE}.presentationml.presentation": "pptx",
    "text/csv": "table",
    "text/tab-separated-values": "table",
}
_LOGIN_ADDRESS = re.compile(
    r"(?i)//(?:login|signin|sso|auth|accounts|passport)\."
    r"|[/_-](?:log-?[io]n|sign[-_]?in|authorize|saml2?)(?:\.\w+|/)?$"
)
_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


@dataclass
class PageVisit:
    outcome: Outcome
    links: list[str] = field(default_factory=list)
    gist: str = ""
    moved_to: str | None = None


def conditions(stamp: Json) -> dict[str, str]:
    """The headers that ask for a page only if it has changed."""
    is_current = stamp.get("edition") == EDITION
    return {ask: stamp[said] for said, ask in _CONDITIONS.items() if is_current and said in stamp}


def as_before(outcome: Outcome, stamp: Json) -> PageVisit:
    """A page that was not read this time leads where it led last time."""
    packed = stamp.get("links")
    links = zlib.decompress(base64.b64decode(packed)).decode().split() if packed else []
    return PageVisit(outcome, links, stamp.get("gist", ""))


def interpret(reply: Reply, stamp: Json, scripted: Scripted) -> PageVisit:
    visit = _interpret(reply, stamp, scripted)
    outcome = visit.outcome
    if isinstance(outcome, Page):
        outcome.private = outcome.stamp["private"] = reply.is_signed_in
    is_refused = reply.status == 403 or (isinstance(outcome, Skipped) and outcome.reason == LOGIN)
    if is_refused and reply.is_signed_in and stamp:
        return as_before(Failed(reply.address, EXPIRED, outdated=reply.status != 403), stamp)
    return visit


def _interpret(reply: Reply, stamp: Json, scripted: Scripted) -> PageVisit:
    address = reply.address
    if reply.target:
        return _moved(address, reply.target)
    rules = reply.headers.get_list("x-robots-tag")
    if reply.status == 304 and stamp:
        unlisted = _obeying(Document("", []), rules).unlisted
        return as_before(
            Skipped(address, unlisted) if unlisted else Unchanged(address, stamp), stamp
        )
    if reply.status in (404, 410):
        return PageVisit(Gone(address, reply.complaint, suspicious=reply.status == 404))
    if reply.status == 401:
        return as_before(Skipped(address, LOGIN), stamp)
    if reply.status >= 300:
        # Many refusals at once are more likely a firewall's than the owner's.
        return as_before(Failed(address, reply.complaint, reply.status != 403), stamp)

    fresh: Json = {"hash": fingerprint(reply.body, EDITION, rules), "edition": EDITION}
    fresh |= _validators(reply)
    if stamp.get("hash") == fresh["hash"]:
        kept = {key: value for key, value in stamp.items() if key not in _CONDITIONS}
        return as_before(Unchanged(address, kept | fresh), stamp)
    try:
        document, fresh["warnings"] = _document(reply, scripted)
    except Unreadable as exc:
        return as_before(Failed(address, str(exc), outdated=True), stamp)
    except MemoryError:
        return as_before(Failed(address, OUT_OF_MEMORY, outdated=True), stamp)
    _obeying(document, rules)
    if document.scripted and not (document.sections or document.unlisted or document.redirect):
        fresh = {}  # The empty page stays the same while what it shows changes.
        try:
            document = _obeying(scripted.read(reply, document), rules)
        except Unreadable as exc:
            shell = _visit(address, document, stamp, fresh)
            return replace(shell, outcome=Failed(address, str(exc)))
    return _visit(address, document, stamp, fresh)


def _obeying(document: Document, rules: list[str]) -> Document:
    """A line of X-Robots-Tag may start with the agent that it is for."""
    for line in rules:
        named = re.match(r"(?i)\s*(?!max-|unavailable_after)([\w-]+)\s*:(.*)", line)
        if not named or named[1].lower() == AGENT:
            obey(document, named[2] if named else line)
    return document


def is_a_login(target: str) -> bool:
    return bool(_LOGIN_ADDRESS.search(target.partition("?")[0]))


def _moved(address: str, target: str) -> PageVisit:
    reason = LOGIN if is_a_login(target) else f"redirects to {target}"
    return PageVisit(Skipped(address, reason), moved_to=target)


def _validators(reply: Reply) -> dict[str, str]:
    found = {name: value for name in _CONDITIONS if (value := reply.headers.get(name, ""))}
    # A date counts whole seconds, so it would miss a second change within this very one.
    if found.get("last-modified") == reply.headers.get("date", ""):
        del found["last-modified"]
    return {name: value for name, value in found.items() if value.isascii()}


def _document(reply: Reply, scripted: Scripted) -> tuple[Document, list[str]]:
    """The reply's content, and warnings about how it was read."""
    content_type = reply.headers.get("content-type", "").lower()
    media = content_type.partition(";")[0].strip()
    name = unquote(urlsplit(reply.address).path).rstrip("/") or reply.address
    is_vague = media in ("", "text/plain", "application/json") or media not in _KINDS
    usual = _KINDS.get(media) or {"": "html", "text/plain": "text"}.get(media)
    kind = (kind_of(name) if is_vague else None) or usual
    if not kind:
        raise Unreadable(f"is not a page but {media[:60]}")
    load_style = partial(scripted.style_sheet, reply.address)
    document = read_document(reply.body, kind, name, content_type, load_style)
    return document, encoding_warnings(reply.body, kind, content_type)


def _visit(address: str, document: Document, stamp: Json, fresh: Json) -> PageVisit:
    follow = route if document.is_rendered else resolve
    base = resolve(address.partition("#")[0], document.base) or address
    if (target := follow(base, document.redirect)) and document.redirect and target != address:
        return _moved(address, target)
    resolved = dict.fromkeys(follow(base, link) for link in dict.fromkeys(document.links))
    links = [link for link in resolved if link and is_same_site(link, address)]
    links = [link for link in links if link == page_of(link) or key_of(link) != key_of(address)]
    visit = PageVisit(Skipped(address, document.unlisted), links, gist(document, address))
    if document.unlisted:
        # A login form hides the links that led to the pages behind it.
        return as_before(visit.outcome, stamp) if document.unlisted == LOGIN and stamp else visit
    if not document.sections:
        earlier = as_before(Failed(address, document.why_empty, emptied=True), stamp)
        return PageVisit(earlier.outcome, links + earlier.links, visit.gist)
    canonical = (
        resolve(base, document.canonical) if document.canonical and "#" not in address else None
    )
    packed = base64.b64encode(zlib.compress(" ".join(links).encode())).decode()
    fresh |= {"links": packed, "gist": visit.gist, "canonical": canonical}
    fresh["opening"] = " ".join(section.text[:300] for section in document.sections[:5])[:300]
    visit.outcome = document.page(address, address, fresh)
    return visit
