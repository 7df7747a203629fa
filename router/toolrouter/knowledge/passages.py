"""Stored passages, read with their place on the site."""

import re
from dataclasses import dataclass, field

import orjson

from toolrouter.events import Ref
from toolrouter.knowledge.index import titled
from toolrouter.knowledge.layout import Piece
from toolrouter.knowledge.pages import link_to
from toolrouter.knowledge.words import SPELLING
from toolrouter.language import clip
from toolrouter.store import Store

READ_TOKENS = 200
_SELECT = """
SELECT passages.id, passages.page, section, hash, size, pages.page, url, anchor, title, date,
  language, sections.headings, passage_terms.headings, passage_terms.text,
  source, passages.text, kind, unit, joint, repeated
FROM passages CROSS JOIN passage_terms ON passage_terms.rowid = passages.id
JOIN sections ON sections.id = section JOIN pages ON pages.id = passages.page
"""


@dataclass(eq=False)
class Passage:
    id: int
    page: int
    section: int
    hash: int
    size: int  # In terms.
    ref: Ref
    language: str
    headings: list[str]
    # With a space at each end, so that `" term " in text` finds whole terms.
    heading_terms: str
    text_terms: str
    piece: Piece
    source: str
    # How it matches. The lists have an entry for the question and for each earlier turn.
    words: list[float] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)  # Of the query's rarity, from 0 to 1.
    likeness: list[float] | None = None
    opinion: float | None = None  # The reranker's log-odds.
    score: float = 0.0

    def as_read(self) -> str:
        return titled(
            self.ref.title, self.ref.url, self.headings, clip(self.piece.text, READ_TOKENS)
        )


def read(store: Store, where: str, *values: object) -> list[Passage]:
    found = []
    for row in store.db.execute(f"{_SELECT} WHERE {where} ORDER BY passages.id", values):
        key, page, section, digest, size, name, url, anchor, title, date, language = row[:11]
        headings = orjson.loads(row[11])
        ref = Ref(title, link_to(url, anchor), "", name, [title, *headings][-1], date)
        terms = f" {row[12]} ", f" {row[13].partition(SPELLING)[0]} "
        piece = Piece(*row[15:])
        place = key, page, section, digest, size
        found.append(Passage(*place, ref, language, headings, *terms, piece, row[14]))
    return found


def plain(text: str) -> str:
    """On one line, without the marks of fences and table rules."""
    return " ".join(re.sub(r"(?m)^[ \t]*+(?:```.*|[|:\- ]+)$", "", text).split())
