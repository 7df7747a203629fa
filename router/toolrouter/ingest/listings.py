"""Sitemaps, feeds and llms.txt: lists of addresses."""

import io
import re
from dataclasses import dataclass, field
from xml.sax import SAXParseException

from lxml import etree

from toolrouter.decoding import decode
from toolrouter.ingest import llms
from toolrouter.ingest.addresses import is_same_site
from toolrouter.ingest.fetch import Reply, unpack
from toolrouter.ingest.outcomes import Unreadable

MOST_BYTES = 52_428_800  # The sitemap protocol's own limits.
MOST_ENTRIES = 50_000
_ROOT = re.compile(r"(?s)\s*(?:(?:<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)\s*)*+<(?:\w+:)?(\w+)")
_ADDRESSES = re.compile(r"(?:\s*https?://\S++)+\s*")  # A sitemap in plain text.
_SITEMAPS, _FEEDS = ("urlset", "sitemapindex"), ("rss", "feed", "RDF")


@dataclass
class Listing:
    is_feed: bool
    pages: list[str] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)
    twins: dict[str, str] = field(default_factory=dict)  # In Markdown, by `llms.key_of`.
    is_cut: bool = False


def read_listing(reply: Reply) -> Listing | None:
    """None if the reply is something else. Raises `Unreadable`."""
    body = unpack(reply.body, MOST_BYTES) if reply.body.startswith(b"\x1f\x8b") else reply.body
    content_type = reply.headers.get("content-type", "")
    if reply.address.endswith(("/llms.txt", "/llms-full.txt")) and "html" not in content_type:
        return llms_listing(body.decode("utf-8-sig", "replace"), reply.address)
    start = decode(body[:4000], content_type)
    if "html" not in content_type and _ADDRESSES.fullmatch(start.rpartition("\n")[0] or start):
        lines = decode(body, content_type).split(maxsplit=MOST_ENTRIES)
        return Listing(is_feed=False, pages=lines[:MOST_ENTRIES], is_cut=bool(lines[MOST_ENTRIES:]))
    root = _ROOT.match(start)
    if not root or root[1] not in (*_SITEMAPS, *_FEEDS):
        return None
    if root[1] in _FEEDS:
        return _feed(body, reply)
    try:
        return _sitemap(body)
    except etree.XMLSyntaxError as exc:
        raise Unreadable(f"is not valid XML ({exc.msg})") from exc


def llms_listing(text: str, address: str) -> Listing | None:
    """None if it names no page, and so can only be read as one."""
    links = (
        list(llms.full_texts(text, address)) if "-full" in address else llms.listed(text, address)
    )
    links = [link for link in links if is_same_site(link, address)]
    twins = {llms.key_of(link): link for link in links if link != llms.page_of(link)}
    return Listing(False, list(map(llms.page_of, links)), twins=twins) if links else None


def _feed(body: bytes, reply: Reply) -> Listing:
    import feedparser

    headers = {"content-location": reply.address}
    # As a file, since feedparser would take bytes for a file's name.
    feed = feedparser.parse(io.BytesIO(body), response_headers=headers, sanitize_html=False)
    if not feed.entries and isinstance(feed.get("bozo_exception"), SAXParseException):
        raise Unreadable(f"is not valid XML ({feed.bozo_exception.getMessage()})")
    links = [entry.get("link") or entry.get("id", "") for entry in feed.entries]
    return Listing(is_feed=True, pages=list(filter(None, links)))


def _sitemap(body: bytes) -> Listing:
    """Streams through it, since the tree of a full sitemap takes hundreds of megabytes."""
    listing, file = Listing(is_feed=False), io.BytesIO(body.lstrip())
    for _, entry in etree.iterparse(file, tag=("{*}url", "{*}sitemap"), resolve_entities=False):
        addresses = listing.pages if entry.tag.endswith("url") else listing.sitemaps
        if len(addresses) == MOST_ENTRIES:
            listing.is_cut = True
            break
        addresses += filter(None, [entry.findtext("{*}loc", "").strip()])
        entry.clear()
    return listing
