"""The knowledge base: the site's pages, and the search that finds answers in them."""

from collections.abc import Sequence
from typing import Any

import orjson

from toolrouter.config import Settings
from toolrouter.events import Message, Ref, Result
from toolrouter.knowledge.index import Index
from toolrouter.knowledge.pages import Findings, Hit, Page, Section
from toolrouter.knowledge.words import content_terms, terms
from toolrouter.language import clip
from toolrouter.store import Store

__all__ = ["Findings", "Hit", "Knowledge", "Page", "Section"]


class Knowledge(Index):
    """Every method blocks, and may be called from any thread."""

    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store)
        self.embedder: Any = None
        self.reranker: Any = None

    def search(self, q: str, history: Sequence[Message] = (), k: int = 5) -> list[Hit]:
        match = " OR ".join(f'"{term}"' for term in list(dict.fromkeys(content_terms(q)))[:40])
        if not match:
            return []
        rows = self._store.db.execute(
            "SELECT pages.page, url, title, headings, anchor, text, start, stop, score FROM "
            "(SELECT rowid, -bm25(passage_terms) AS score FROM passage_terms(?) "
            "ORDER BY score DESC LIMIT 50) AS best JOIN passages ON passages.id = best.rowid "
            "JOIN sections ON sections.id = section JOIN pages ON pages.id = passages.page "
            "ORDER BY score DESC",
            [match],
        )
        firsts: dict[str, Hit] = {}
        for page, url, title, headings, anchor, text, start, stop, score in rows:
            text = text[start:stop]
            ref = Ref(title, f"{url}#{anchor}" if anchor else url, clip(text, 60), page)
            firsts.setdefault(page, Hit(ref, [title, *orjson.loads(headings)][-1], text, score))
        return list(firsts.values())[:k]

    def find(self, q: str, history: Sequence[Message] = (), budget: int = 225) -> Findings:
        hits = self.search(q, history)
        if not hits:
            return Findings("")
        best, asked = hits[0], set(content_terms(q))
        strength = len(asked & set(terms(f"{best.ref.title} {best.heading} {best.text}")))
        if strength / len(asked) < 0.5:
            return Findings("", strength=strength / len(asked), hits=hits)
        text, quote = clip(f"{best.heading}\n{best.text}", budget), best.text[:900]
        return Findings(text, [best.ref], Result(quote, [best.ref]), strength / len(asked), hits)

    def load(self) -> None:
        """Fetch and load the models."""

    def pending(self) -> int:
        return 0

    def embed_some(self) -> int:
        return 0
