"""From a message to the site's answer: its questions, each ranked, quoted and judged."""

import asyncio
import logging
import sqlite3
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.events import Message, Ref
from toolrouter.language.detection import clip, language_of, primary, simplified
from toolrouter.language.text import content_words, words
from toolrouter.search import confidence, excerpts, findings, message, overview
from toolrouter.search.fair_queue import FairQueue
from toolrouter.search.findings import Answer, Findings
from toolrouter.search.index import Index
from toolrouter.search.layout import plain
from toolrouter.search.lexicon import Lexicon
from toolrouter.search.loader import EncoderLoader
from toolrouter.search.pages import Hit, Page
from toolrouter.search.pins import MAX_QUESTIONS, Pin, Pins
from toolrouter.search.ranking import Query, Ranker, rerank
from toolrouter.search.view import View
from toolrouter.storage.store import Store

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder

MAX_MESSAGE_CHARS = 1000  # Of a longer message, the start and the end are searched.
SUGGESTED = 3  # Starter questions for each language.
# The weight of the question read together with the one before, against the question alone.
CONTEXT_WEIGHT, REFERRING_CONTEXT_WEIGHT = 0.3, 0.6
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Asker:
    """Who asks, and from where."""

    history: Sequence[Message] = ()
    language: str = ""
    page: str = ""
    signed_in: bool = False
    client: str = ""  # The visitor's key in the `FairQueue`.
    wants_sections: bool = True  # Whole sections, which only a capable model reads.


class Search(Index):
    """Hybrid search over the index and the pins.

    Every method blocks, except the coroutines, `exact_pin`, `pin_for` and `embedder`.
    """

    def __init__(self, store: Store, settings: Settings, pin_store: Store | None = None) -> None:
        super().__init__(store, settings)
        self._settings = settings
        self.pins = Pins(pin_store or store, store)
        self.loader = EncoderLoader(store, settings)
        self.queue = FairQueue()
        self.guests_get_pins = False  # Stays false if every page needs a sign-in.
        self._lexicons: dict[tuple[bool, bool], Lexicon] = {}
        self._suggested: dict[str, dict[str, int]] = {}  # By language, each with its section.
        self._suggested_at: int | None = None

    @property
    def embedder(self) -> "Embedder | None":
        return self.loader.vectors.embedder if self.loader.vectors else None

    async def find(self, query: str, asker: Asker = Asker()) -> Findings:
        """Search for the answer to a message, in a worker thread."""
        return await self.queue.run(asker.client, lambda: self.answer(query, asker))

    async def find_pin(self, query: str, asker: Asker = Asker()) -> Findings | None:
        """The pin that may answer, for a site whose pages are searched by a tool of its own."""
        if not self.pins.all or not (asker.signed_in or self.guests_get_pins):
            return None
        found = await self.queue.run(asker.client, lambda: self.answer(query, asker, True))
        return found if found.pinned else None

    def exact_pin(self, text: str, asker: Asker = Asker()) -> str | None:
        """The answer that is pinned for this very question."""
        pin = self.pin_for(text, asker)
        return pin.answer if pin else None

    def pin_for(self, text: str, asker: Asker) -> Pin | None:
        pin = self.pins.exact(text)
        if not pin or not (asker.signed_in or (self.guests_get_pins and not pin.private)):
            return None
        # "How much is it?" may be about whatever was said before, so the search has to judge it.
        language = asker.language or "en"
        is_short = len(content_words(text, language)) <= 2
        if asker.history and is_short and message.refers_back(text, language):
            return None
        return pin

    def answer(self, query: str, asker: Asker = Asker(), only_pins: bool = False) -> Findings:
        """The blocking form of `find`."""
        with self.view(asker.signed_in) as view:
            query, asker = _prepare_query(view, query, asker)
            page = view.page_at(asker.page) if self._asks_for_summary(query, asker) else None
            if page and not only_pins:
                return _summarise(page)
            lexicon = self.lexicon(view, only_pins)
            answers = self.answers(lexicon, query, asker)
            return findings.gather(lexicon.view, answers, asker.wants_sections)

    def answers(self, lexicon: Lexicon, query: str, asker: Asker) -> list[Answer | None]:
        """The answer to each question of the message. One may refer to the one before."""
        answers: list[Answer | None] = []
        ranker = self._ranker(lexicon, asker)
        for question in message.split_questions(query, asker.language):
            queries = self._queries(lexicon, question, asker)
            ranked = ranker.rank(queries) if queries else []
            if ranked and self.loader.reranker:
                ranked = rerank(ranked, queries[0].text, self.loader.reranker)
            if ranked:
                features = confidence.features_of(queries[0], ranked, lexicon, asker.language)
                answers.append(Answer(queries[0], ranked, features))
            else:
                answers.append(None)
            asker = replace(asker, history=[{"role": "user", "content": question}])
        return answers

    def search(self, query: str, asker: Asker = Asker(), k: int = 5) -> list[Hit]:
        """The pages' best passages. Each page's best comes before any page's second."""
        with self.view(asker.signed_in) as view:
            query, asker = _prepare_query(view, query, asker)
            lexicon = self.lexicon(view)
            queries = self._queries(lexicon, query, asker)
            ranked = self._ranker(lexicon, asker).rank(queries, k) if queries else []
        seen: Counter[int] = Counter()
        places = {}
        for match in ranked:
            if not match.passage.pin:
                seen[match.passage.page] += 1
                places[match] = seen[match.passage.page]
        return [
            findings.hit(match) for match in sorted(places, key=places.__getitem__)[: max(k, 0)]
        ]

    def version(self) -> int:
        """A number that changes whenever an answer might. Compare it for equality only."""
        newest = self.store.db.execute("SELECT max(id) FROM passage_vectors").fetchone()
        return hash((self.content_version(), newest, self.embedder))

    def language(self, address: str = "") -> str:
        """The language of the page at this address, or else of most pages."""
        with self.view(signed_in=True) as view:
            return view.language(address)

    def suggestions(self, language: str) -> list[str]:
        """Questions from the site's own headings, each of which has a sure answer."""
        with self.view(signed_in=False) as view:
            chosen = self._suggested.get(_nearest_language(view, language), {})
            # They were chosen earlier, and their page may have been hidden since.
            sql = f"SELECT 1 FROM sections WHERE id = ? AND {view.allows('page')}"
            return [q for q in chosen if self.store.db.execute(sql, [chosen[q]]).fetchone()]

    def choose_suggestions(self) -> None:
        """Recompute `suggestions`. It runs several searches, so keep it out of any request."""
        version = self.version()
        if version != self._suggested_at:
            with self.view(signed_in=False) as view:
                self._suggested = {tag: self._suggest(view, tag) for tag in view.languages}
            self._suggested_at = version

    def save_pin(self, pin: Pin) -> Pin:
        """Save a pin, and make it searchable before returning."""
        pin = self.pins.save(pin)
        self.reload_pins()
        self.embed_latest()
        return pin

    def reload_pins(self) -> None:
        """Load the pins that any process has saved, and check whether guests may get them."""
        self.pins.reload()
        if self.pins.all:
            with self.view(signed_in=False) as view:
                self.guests_get_pins = view.shows_public_pins

    async def follow_pins(self, embed: bool) -> None:
        """Keep reloading the pins. With `embed`, also embed them, since no indexer will."""
        while True:
            try:
                await asyncio.to_thread(self.reload_pins)
                if embed and self.loader.is_due():
                    await asyncio.to_thread(self.load)
                embedded = await asyncio.to_thread(self.embed_some) if embed else 0
                if embedded:
                    continue
            except sqlite3.Error as exc:
                log.debug("The pins could not be read again: %s", exc)
            except ToolrouterError as exc:
                log.error("%s", exc)
            await asyncio.sleep(1)

    def load(self) -> None:
        """Fetch and load the embedder. Until then, words alone are searched."""
        with self.view(signed_in=True) as view:
            languages = view.languages
        self.loader.load(languages)
        if self.loader.vectors:  # So that the first visitor does not wait for it.
            self.loader.vectors.refresh(self.content_version())

    def pending(self) -> int:
        """How many pages wait to be split again, and passages and questions for a vector."""
        uncut = self.store.db.execute("SELECT count(*) FROM pages WHERE NOT cut").fetchone()[0]
        return int(uncut) + (self.loader.vectors.pending() if self.loader.vectors else 0)

    def embed_some(self) -> int:
        """Do a little of what is pending, and return how much. 0 means that nothing is left."""
        return self.rechunk_some() or (
            self.loader.vectors.embed_some() if self.loader.vectors else 0
        )

    def embed_all(self) -> None:
        while self.embed_some():
            pass

    def embed_latest(self) -> None:
        """Give a new pin or correction its vectors now, unless much else is waiting."""
        if self.pending() <= 2 * MAX_QUESTIONS:
            self.embed_all()

    def _asks_for_summary(self, query: str, asker: Asker) -> bool:
        return bool(asker.page) and overview.asks_for_summary(query, asker.language, self.embedder)

    def _queries(self, lexicon: Lexicon, question: str, asker: Asker) -> list[Query]:
        """The question alone, and together with the one before. The higher weight comes first."""
        if not words(question):
            return []
        language, embedder = asker.language, self.embedder
        if _nearest_language(lexicon.view, language, asker.page) == "zh":
            question = simplified(question)  # Traditional characters embed differently.
        question = lexicon.correct_typos(question, language, embedder.knows if embedder else _never)
        question = lexicon.apply_synonyms(question, self._settings.synonyms)
        earlier = message.earlier_question(asker.history, language)
        if not earlier:
            weights = {question: 1.0}
        elif message.is_vague(question, language):
            weights = {earlier: 1.0}
        elif message.refers_back(question, language):
            weight = REFERRING_CONTEXT_WEIGHT
            weights = {f"{earlier} {question}": weight, question: 1 - weight}
        else:
            weights = {question: 1 - CONTEXT_WEIGHT, f"{earlier} {question}": CONTEXT_WEIGHT}
        queries = []
        for text, weight in weights.items():
            encoding = embedder.encode(text) if embedder and embedder.reads(question) else None
            queries.append(Query(text, weight, lexicon.weigh(text, language), encoding))
        return queries

    def _ranker(self, lexicon: Lexicon, asker: Asker) -> Ranker:
        language = _nearest_language(lexicon.view, asker.language, asker.page)
        return Ranker(lexicon, self.loader.vectors, language, self._settings.boost)

    def lexicon(self, view: View, only_pins: bool = False) -> Lexicon:
        lexicon = self._lexicons.get((view.signed_in, only_pins))
        if not lexicon or lexicon.view.version != view.version:
            lexicon = Lexicon(view.of_pins() if only_pins else view)
            self._lexicons[view.signed_in, only_pins] = lexicon
        return lexicon

    def _suggest(self, view: View, language: str) -> dict[str, int]:
        rows = self.store.db.execute(
            "SELECT coalesce(json_extract(headings, '$[#-1]'), title) AS heading, "
            "min(sections.id) FROM sections JOIN pages ON pages.id = sections.page "
            f"WHERE language = ? AND {view.allows('pages.id')} AND date = '' "
            "AND anchor IS NOT NULL AND length(heading) BETWEEN 4 AND 70 GROUP BY heading "
            "ORDER BY substr(heading, -1) NOT IN ('?', '？'), headings != '[]', length(url), 2 "
            "LIMIT ?",
            [language, SUGGESTED * 2],
        ).fetchall()
        chosen: dict[str, int] = {}
        for heading, section in rows:
            is_new = len(chosen) < SUGGESTED and not any(heading in other for other in chosen)
            if is_new and self.answer(heading, Asker(language=language)).sure:
                chosen[heading] = section
        return chosen


def _prepare_query(view: View, query: str, asker: Asker) -> tuple[str, Asker]:
    """Shorten a long message, and detect the asker's language if it is not given."""
    if len(query) > MAX_MESSAGE_CHARS:
        query = f"{query[: MAX_MESSAGE_CHARS // 2]} {query[-MAX_MESSAGE_CHARS // 2 :]}"
    return query, replace(asker, language=asker.language or language_of(query, view.language()))


def _summarise(page: Page) -> Findings:
    summary = overview.summary(page, excerpts.MAX_CHARS, outline=True)
    snippet = clip(plain(summary), excerpts.SNIPPET_TOKENS)
    ref = Ref(page.title, page.url, snippet, page.page, page.title, page.date)
    found = Findings(f"## {page.title}\n\n{summary}", [ref], strength=1.0, confidence=1.0)
    found.sources = {ref: found.text}
    blocks = [f"## {[page.title, *part.headings][-1]}\n\n{part.text}" for part in page.sections]
    found.whole_sections = [(ref, "\n\n".join(blocks)[: 2 * findings.SECTION_CHARS])]
    return found


def _nearest_language(view: View, language: str, address: str = "") -> str:
    """The site's language that matches this one, or else that of the visitor's page."""
    if language in view.languages:
        return language
    related = [other for other in view.languages if primary(other) == primary(language)]
    return related[0] if related else view.language(address)


def _never(word: str) -> bool:
    return False
