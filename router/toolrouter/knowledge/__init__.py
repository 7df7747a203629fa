"""The knowledge base: the site's pages, and the search that finds answers in them."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

import orjson

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.events import Message
from toolrouter.knowledge import selection
from toolrouter.knowledge.excerpts import Excerpt
from toolrouter.knowledge.index import Index
from toolrouter.knowledge.pages import Findings, Hit, Page, Section
from toolrouter.knowledge.ranking import Candidate, Ranker, Ranking
from toolrouter.knowledge.strength import THRESHOLD, signs_of, strength
from toolrouter.store import Store

if TYPE_CHECKING:
    from toolrouter.knowledge.encoders import Embedder, Reranker
    from toolrouter.knowledge.vectors import Vectors

__all__ = ["Findings", "Hit", "Knowledge", "Page", "Section"]

AUTO = {"embedder": "Xenova/all-MiniLM-L6-v2", "reranker": "cross-encoder/ms-marco-MiniLM-L6-v2"}
PASSAGES_READ, PASSAGES_TRACED = 5, 3
T = TypeVar("T")
log = logging.getLogger(__name__)
# onnxruntime reports to its makers unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class Knowledge(Index):
    """Every method blocks, and may be called from any thread."""

    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store)
        self._settings = settings
        self._ranker: Ranker | None = None
        self._vectors: Vectors | None = None
        self._loading = threading.Lock()
        self._excerpt = lru_cache(maxsize=128)(self._read_excerpt)  # No id is ever used twice.
        self.embedder: Embedder | None = None
        self.reranker: Reranker | None = None

    def search(self, q: str, history: Sequence[Message] = (), k: int = 5) -> list[Hit]:
        """The best passages. Each page's best comes before any page's second."""
        with self._snapshot():
            ranking = self._rank(q, history, k)
            found = self._excerpts(_by_page(ranking.candidates)[: max(k, 0)])
        return [_hit(ranking, passage, excerpt) for passage, excerpt in found]

    def find(self, q: str, history: Sequence[Message] = (), budget: int = 225) -> Findings:
        """The sentences that answer, within `budget` tokens. A procedure may take three times."""
        with self._snapshot():
            ranking = self._rank(q, history, PASSAGES_READ)
            found = self._excerpts(ranking.candidates[:PASSAGES_READ])
        hits = [_hit(ranking, passage, excerpt) for passage, excerpt in found[:PASSAGES_TRACED]]
        if not found or not (choices := selection.rank_sentences(ranking.queries[0], found)):
            return Findings("")
        asked, signs = ranking.queries[0].text, signs_of(ranking, choices)
        sureness = strength(asked, signs, lambda: selection.opinion(asked, choices, self.reranker))
        if sureness < THRESHOLD:
            return Findings("", strength=sureness, signs=signs, hits=hits)
        if self.reranker:
            choices = selection.rerank(asked, choices, self.reranker)
        read, quote = selection.for_model(q, choices, budget), selection.for_visitor(q, choices)
        # A quote may cite only refs that the result carried, so the two share them.
        cited = {(ref.page, ref.url): ref for ref in quote.refs + read.refs[::-1]}
        quote.refs = list(dict.fromkeys(cited[ref.page, ref.url] for ref in quote.refs))
        refs = list(dict.fromkeys(read.refs + quote.refs))
        return Findings(read.text, refs, quote, sureness, signs, hits)

    def load(self) -> None:
        """Fetch and load the models. Until then, words alone are searched."""
        if self._settings.embedder == "none":
            return
        from toolrouter.knowledge.encoders import Embedder, Reranker
        from toolrouter.knowledge.vectors import Vectors

        with self._loading:
            if not self.embedder and (embedder := self._load("embedder", Embedder)):
                vectors = Vectors(self._store, embedder)
                vectors.refresh(self.version())
                self._vectors, self.embedder = vectors, embedder
            if self.embedder and not self.reranker and self._settings.reranker != "none":
                self.reranker = self._load("reranker", Reranker)

    def pending(self) -> int:
        """How many passages wait for their vector."""
        return self._vectors.pending() if self._vectors else 0

    def embed_some(self) -> int:
        """Embed a few passages, and return how many. 0 means that none is left."""
        return self._vectors.embed_some() if self._vectors else 0

    def _load(self, setting: str, kind: Callable[[str], T]) -> T | None:
        wanted = getattr(self._settings, setting)
        name = AUTO[setting] if wanted == "auto" else wanted
        try:
            return kind(name)
        except Exception as exc:  # The hub, onnxruntime and tokenizers share no narrower class.
            cause = str(exc).strip().partition("\n")[0].rstrip(".")
            problem = (
                f"Cannot load the {setting} {name}: {cause}. "
                f"Check the network, or set `{setting}` to a model's folder or to `none`."
            )
            if wanted != "auto":
                raise ToolrouterError(problem) from exc
            log.warning("%s The search goes on without it.", problem)
            return None

    @contextmanager
    def _snapshot(self) -> Iterator[None]:
        """Read one state of the index, whatever is written meanwhile."""
        self._store.db.conn.execute("SAVEPOINT search")
        try:
            yield
        finally:
            self._store.db.conn.execute("RELEASE search")

    def _rank(self, q: str, history: Sequence[Message], k: int) -> Ranking:
        ranker, version = self._ranker, self.version()
        if not ranker or ranker.version != version:
            ranker = self._ranker = Ranker(self._store, version)
        return ranker.rank(q, history, self._vectors, k)

    def _excerpts(self, passages: list[Candidate]) -> list[tuple[Candidate, Excerpt]]:
        excerpts = {passage.section: self._excerpt(passage.section) for passage in passages}
        return [(passage, excerpts[passage.section]) for passage in passages]

    def _read_excerpt(self, section: int) -> Excerpt:
        page, url, anchor, title, headings, text = self._store.db.execute(
            "SELECT pages.page, url, anchor, title, headings, text FROM sections "
            "JOIN pages ON pages.id = sections.page WHERE sections.id = ?",
            [section],
        ).fetchone()
        address = f"{url}#{anchor}" if anchor else url
        return Excerpt(page, address, title, orjson.loads(headings), text)


def _by_page(passages: list[Candidate]) -> list[Candidate]:
    seen: Counter[int] = Counter()

    def place_in_page(passage: Candidate) -> int:
        seen[passage.page] += 1
        return seen[passage.page]

    return sorted(passages, key=place_in_page)


def _hit(ranking: Ranking, passage: Candidate, excerpt: Excerpt) -> Hit:
    text = excerpt.text[passage.start : passage.stop]
    snippet = selection.snippet(ranking.queries[0], text)
    return Hit(excerpt.ref(snippet), excerpt.heading, text, passage.score)
