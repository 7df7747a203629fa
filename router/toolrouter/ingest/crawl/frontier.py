"""The crawl frontier: the queue of URLs to visit, with detection of crawler traps.

An endless calendar and a numbered series of articles have URLs of the same form. The calendar is
recognised by its pages having the same text, apart from numbers and dates.
"""

import calendar
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator

from toolrouter.ingest.crawl.urls import split_origin
from toolrouter.ingest.outcomes import Document, fingerprint

_MAX_REPEATS = 25  # Pages with one URL pattern and the same text, before it counts as a trap.
_MAX_QUERIES = 500  # Interlinked query strings on one path, before it counts as a trap.
_MAX_URL_LENGTH, _MAX_DEPTH, _MAX_SAME_FOLDER = 1000, 16, 3
_WORD = re.compile(r"\b[^\W\d]+\b|[^\x00-\x7f]")
_NUMBER, _TIME = re.compile(r"\d{1,9}"), re.compile(r"\d\d?:\d\d(?::\d\d)?")
_DATE = re.compile(r"(?:19|20)\d\d[-/.年]|[-/.](?:19|20)\d\d\b")
_MONTHS = {*calendar.month_name, *calendar.month_abbr} - {""}
_DATE_WORDS = {
    *(*calendar.month_name, *calendar.month_abbr, *calendar.day_name, *calendar.day_abbr),
    *"一二三四五六七八九十日天",
}


def content_signature(document: Document, url: str) -> str:
    """A fingerprint of a page's words and numbers, without dates and page numbers."""
    text = " ".join([document.title, *(section.text[:2000] for section in document.sections)])
    words = set(_WORD.findall(text))
    numbers = {int(number) for number in _NUMBER.findall(_TIME.sub("", text))}
    for page_number in map(int, _NUMBER.findall(split_origin(url)[1])):
        numbers -= {page_number - 1, page_number, page_number + 1}
    if words & _MONTHS or _DATE.search(f"{text} {url}"):
        numbers = {number for number in numbers if 31 < number < 1000}  # Neither days nor years.
    return fingerprint(" ".join(sorted(words - _DATE_WORDS)).encode(), sorted(numbers))[:12]


def _url_pattern(url: str) -> str:
    """The path with `0` for each segment that holds a digit, and `?` for any query."""
    path, mark, _ = split_origin(url)[1].partition("?")
    return re.sub(r"[^/]*\d[^/]*", "0", re.sub(r"%\w\w", "%", path)) + mark


class Frontier:
    """Iteration yields each URL once, breadth first, including those added along the way."""

    def __init__(self, capacity: int) -> None:
        self.seen: set[str] = set()
        self.traps: dict[str, str] = {}  # URL pattern: the first URL that was skipped.
        self.capacity = capacity
        self._queue: deque[tuple[str, bool]] = deque()  # Each URL, and whether it may be a trap.
        self._signatures: set[tuple[str, str]] = set()
        self._repeats: Counter[str] = Counter()
        self._queries: Counter[str] = Counter()

    def add(self, urls: Iterable[str]) -> None:
        """Add URLs that are known to be pages, such as those of a sitemap."""
        for url in urls:
            self._add(url, may_be_trap=False)

    def add_links(self, page: str, signature: str, links: Iterable[str]) -> None:
        """Add a page's links. They may be a trap if they share its URL pattern, or it repeats."""
        pattern = _url_pattern(page)
        is_repeat = (pattern, signature) in self._signatures
        self._signatures.add((pattern, signature))
        self._repeats[pattern] += is_repeat
        for link in links:
            if link in self.seen:
                continue
            if _is_endless(link):
                self.traps.setdefault("", link)
            else:
                self._add(link, is_repeat or _url_pattern(link) == pattern)

    def _add(self, url: str, may_be_trap: bool) -> None:
        if url not in self.seen and len(self.seen) < self.capacity:
            self.seen.add(url)
            self._queue.append((url, may_be_trap))

    def __iter__(self) -> Iterator[str]:
        while self._queue:
            url, may_be_trap = self._queue.popleft()
            pattern = _url_pattern(url)
            if may_be_trap and pattern.endswith("?"):
                self._queries[pattern] += 1
            repeats, queries = self._repeats[pattern], self._queries[pattern]
            if may_be_trap and (repeats >= _MAX_REPEATS or queries > _MAX_QUERIES):
                self.traps.setdefault(pattern, url)
            else:
                yield url


def _is_endless(url: str) -> bool:
    """Detect URLs like /a/b/a/b/a/b/, from relative links on a server that answers any path."""
    folders = Counter(filter(None, split_origin(url)[1].partition("?")[0].split("/")))
    repeats = max(folders.values(), default=0)
    return len(url) > _MAX_URL_LENGTH or folders.total() > _MAX_DEPTH or repeats > _MAX_SAME_FOLDER
