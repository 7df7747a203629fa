"""The addresses that wait for a visit, and the traps among them.

A calendar and a numbered series of articles have the same kind of address. They differ in that the
calendar's pages, numbers and dates aside, keep saying the same.
"""

import calendar
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from toolrouter.ingest.addresses import split
from toolrouter.ingest.outcomes import Document, fingerprint

_MOST_ECHOES = 25  # Pages of one shape that say nothing new.
_MOST_VARIANTS = 500  # Query strings that lead from one to the next.
_LONGEST, _DEEPEST, _MOST_REPEATS = 1000, 16, 3
_WORD = re.compile(r"\b[^\W\d]+\b|[^\x00-\x7f]")
_NUMBER, _TIME = re.compile(r"\d{1,9}"), re.compile(r"\d\d?:\d\d(?::\d\d)?")
_DATE = re.compile(r"(?:19|20)\d\d[-/.年]|[-/.](?:19|20)\d\d\b")
_MONTHS = {*calendar.month_name, *calendar.month_abbr} - {""}
_DATE_WORDS = {
    *(*calendar.month_name, *calendar.month_abbr, *calendar.day_name, *calendar.day_abbr),
    *"一二三四五六七八九十日天",
}


@dataclass
class _Lead:
    address: str
    doubtful: bool  # Found on an echo, or on a page of its own shape.


def gist(document: Document, address: str) -> str:
    """Its words, and those of its numbers that are neither dates nor its own or next page's."""
    text = " ".join([document.title, *(section.text[:2000] for section in document.sections)])
    words = set(_WORD.findall(text))
    counted = {int(n) + step for n in _NUMBER.findall(split(address)[1]) for step in (-1, 0, 1)}
    numbers = {int(number) for number in _NUMBER.findall(_TIME.sub("", text))} - counted
    if words & _MONTHS or _DATE.search(f"{text} {address}"):
        numbers = {number for number in numbers if 31 < number < 1000}
    return fingerprint(" ".join(sorted(words - _DATE_WORDS)).encode(), sorted(numbers))[:12]


def _shape(address: str) -> str:
    path, mark, _ = split(address)[1].partition("?")
    return re.sub(r"[^/]*\d[^/]*", "0", re.sub(r"%\w\w", "%", path)) + mark


class Frontier:
    """Iterating gives each address once, breadth first, and takes in those added meanwhile."""

    def __init__(self, capacity: int) -> None:
        self.seen: set[str] = set()
        self.traps: dict[str, str] = {}  # The first address that was left out, by shape.
        self.capacity = capacity
        self._waiting: deque[_Lead] = deque()
        self._gists: set[tuple[str, str]] = set()
        self._echoes: Counter[str] = Counter()
        self._variants: Counter[str] = Counter()

    def add(self, addresses: Iterable[str]) -> None:
        """Addresses that the site itself vouches for."""
        for address in addresses:
            self._add(address, doubtful=False)

    def add_links(self, page: str, gist: str, links: Iterable[str]) -> None:
        shape = _shape(page)
        is_echo = (shape, gist) in self._gists
        self._gists.add((shape, gist))
        self._echoes[shape] += is_echo
        for link in links:
            if link in self.seen:
                continue
            if _is_endless(link):
                self.traps.setdefault("", link)
            else:
                self._add(link, is_echo or _shape(link) == shape)

    def _add(self, address: str, doubtful: bool) -> None:
        if address not in self.seen and len(self.seen) < self.capacity:
            self.seen.add(address)
            self._waiting.append(_Lead(address, doubtful))

    def __iter__(self) -> Iterator[str]:
        while self._waiting:
            lead = self._waiting.popleft()
            shape = _shape(lead.address)
            self._variants[shape] += lead.doubtful and shape.endswith("?")
            spent = self._echoes[shape] >= _MOST_ECHOES or self._variants[shape] > _MOST_VARIANTS
            if lead.doubtful and spent:
                self.traps.setdefault(shape, lead.address)
            else:
                yield lead.address


def _is_endless(address: str) -> bool:
    """A relative link on a server that answers to any path makes /a/b/a/b/a/b/ and so on."""
    folders = Counter(filter(None, split(address)[1].partition("?")[0].split("/")))
    repeats = max(folders.values(), default=0)
    return len(address) > _LONGEST or folders.total() > _DEEPEST or repeats > _MOST_REPEATS
