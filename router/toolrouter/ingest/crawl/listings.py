"""Sitemaps, feeds and llms.txt: the files in which a site lists its pages."""

import io
import re
from dataclasses import dataclass, field
from itertools import pairwise
from xml.sax import SAXParseException

from lxml import etree

from toolrouter.decoding import decode
from toolrouter.ingest.crawl.fetch import Response, check_size, gunzip
from toolrouter.ingest.crawl.urls import is_same_site, resolve
from toolrouter.ingest.outcomes import Unreadable

MAX_LISTING_BYTES = 52_428_800  # The sitemap protocol's own limits.
MAX_URLS = 50_000
_XML_ROOT = re.compile(r"(?s)\s*(?:(?:<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)\s*)*+<(?:\w+:)?(\w+)")
_URL_LINES = re.compile(r"(?:\s*https?://\S++)+\s*")  # A sitemap in plain text.
_SITEMAPS, _FEEDS = ("urlset", "sitemapindex"), ("rss", "feed", "RDF")

_LLMS_LINK = re.compile(r"(?m)^\s*[-*+] +\[[^\n]*?\]\(<?([^\s()<>]+)")
# How a page begins in llms-full.txt: a title with its address below, or front matter.
_LLMS_PAGE_START = re.compile(
    r"(?m)^(?:(?P<title># .*\n)\s*(?:Source|URL): *(?P<below>\S+)"
    r"|---\n(?:[\w ].*\n)*?url: *(?:>-\n +)?['\"]?(?P<within>[^\s'\"]+).*\n(?:[\w ].*\n)*---)$"
)


@dataclass
class Listing:
    pages: list[str] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)
    markdown_urls: dict[str, str] = field(default_factory=dict)  # By `page_key`.
    is_feed: bool = False
    is_truncated: bool = False


def read_listing(response: Response) -> Listing | None:
    """Parse a sitemap, feed or llms.txt. Returns None for anything else, such as a page."""
    body, content_type = response.body, response.content_type
    if body.startswith(b"\x1f\x8b"):
        body = gunzip(body, MAX_LISTING_BYTES)
        check_size(len(body), MAX_LISTING_BYTES)
    if response.url.endswith(("/llms.txt", "/llms-full.txt")) and "html" not in content_type:
        return read_llms_txt(body.decode("utf-8-sig", "replace"), response.url)
    start = decode(body[:4000], content_type)
    if "html" not in content_type and _URL_LINES.fullmatch(start.rpartition("\n")[0] or start):
        lines = decode(body, content_type).split(maxsplit=MAX_URLS)
        return Listing(pages=lines[:MAX_URLS], is_truncated=bool(lines[MAX_URLS:]))
    root = _XML_ROOT.match(start)
    if not root or root[1] not in (*_SITEMAPS, *_FEEDS):
        return None
    if root[1] in _FEEDS:
        return _read_feed(body, response)
    try:
        return _read_sitemap(body)
    except etree.XMLSyntaxError as exc:
        raise Unreadable(f"is not valid XML ({exc.msg})") from exc


def read_llms_txt(text: str, url: str) -> Listing | None:
    """The pages that llms.txt or llms-full.txt names, or None if it names none."""
    if "-full" in url:
        links = list(split_llms_full(text, url))
    else:
        links = [link for href in _LLMS_LINK.findall(text) if (link := resolve(url, href))]
    links = [link for link in links if is_same_site(link, url)]
    markdown_urls = {page_key(link): link for link in links if link != page_url(link)}
    return Listing(list(map(page_url, links)), markdown_urls=markdown_urls) if links else None


def _read_feed(body: bytes, response: Response) -> Listing:
    import feedparser

    headers = {"content-location": response.url}
    # feedparser would treat bytes as a file name.
    feed = feedparser.parse(io.BytesIO(body), response_headers=headers, sanitize_html=False)
    if not feed.entries and isinstance(feed.get("bozo_exception"), SAXParseException):
        raise Unreadable(f"is not valid XML ({feed.bozo_exception.getMessage()})")
    links = [entry.get("link") or entry.get("id", "") for entry in feed.entries]
    return Listing(is_feed=True, pages=list(filter(None, links)))


def _read_sitemap(body: bytes) -> Listing:
    """Parse incrementally, since the tree of a full sitemap takes hundreds of megabytes."""
    listing, file = Listing(), io.BytesIO(body.lstrip())
    for _, entry in etree.iterparse(file, tag=("{*}url", "{*}sitemap"), resolve_entities=False):
        urls = listing.pages if entry.tag.endswith("url") else listing.sitemaps
        if len(urls) == MAX_URLS:
            listing.is_truncated = True
            break
        if url := entry.findtext("{*}loc", "").strip():
            urls.append(url)
        entry.clear()
    return listing


def page_url(url: str) -> str:
    """The URL of the HTML page, given that of its Markdown version."""
    return re.sub(r"(?:(?<=/)index(?:\.html)?)?\.mdx?$", "", url)


def page_key(url: str) -> str:
    """A key that a page and its Markdown version share, however each is spelled."""
    return re.sub(r"(?:/index)?\.html$|/$", "", page_url(url).partition("://")[2])


def split_llms_full(text: str, base: str) -> dict[str, str]:
    """The Markdown of each page of llms-full.txt, by the page's URL."""
    pages = {}
    for start, following in pairwise([*_LLMS_PAGE_START.finditer(text), None]):
        if start and (url := resolve(base, start["below"] or start["within"])):
            end = following.start() if following else len(text)
            pages[page_url(url)] = (start["title"] or "") + text[start.end() : end]
    return pages
