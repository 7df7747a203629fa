"""From a message to the site's answer: its parts, each ranked, quoted and judged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

from toolrouter.catalogue import Catalogue
from toolrouter.config import Settings
from toolrouter.events import Message
from toolrouter.knowledge import confidence, overview, parts, quoting
from toolrouter.knowledge.findings import Match, findings_of, hit
from toolrouter.knowledge.index import Index
from toolrouter.knowledge.lexicon import Lexicon, Query
from toolrouter.knowledge.meaning import Meaning, Pair
from toolrouter.knowledge.pages import Findings, Hit
from toolrouter.knowledge.ranking import Ranker
from toolrouter.knowledge.view import View
from toolrouter.knowledge.words import has_characters
from toolrouter.language import language_of, primary, simplified
from toolrouter.store import Store

if TYPE_CHECKING:
    from toolrouter.knowledge.encoders import Embedder, Reranker

RERANKED = {"english": 20, "multilingual": 14}  # Passages: half a second of two cores.
LONGEST = 2000  # Characters of a message that are searched: its start and its end.
SUGGESTED = 3


@dataclass(frozen=True)
class Asker:
    """Who asks, and from where."""

    history: Sequence[Message] = ()
    language: str = ""
    page: str = ""
    signed_in: bool = False
    hurried: bool = False  # Many others wait, and the reranker takes nearly all of a search's time.


class Knowledge(Index):
    """Every method blocks, and may be called from any thread."""

    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store, settings)
        self._settings = settings
        self._lexicons: dict[bool, Lexicon] = {}  # By whether the visitor is signed in.
        self._suggested: dict[str, dict[str, int]] = {}  # By language, each with its section.
        self._suggested_at = (-1, 0, 0)
        self.meaning = Meaning(store, settings)

    @property
    def embedder(self) -> "Embedder | None":
        """The one that reads most languages."""
        return pair.embedder if (pair := self.meaning.pair_for("")) else None

    @property
    def reranker(self) -> "Reranker | None":
        return pair.reranker if (pair := self.meaning.pair_for("")) else None

    def find(self, q: str, asker: Asker = Asker(), budget: int = 225) -> Findings:
        """What the site says to a message. `budget` is what a model may read, in tokens."""
        with self.view(asker.signed_in) as view:
            q, asker = self._settled(q, asker)
            self.meaning.hear(asker.language)
            pair = self.meaning.pair_for(asker.language)
            whole, likeness = overview.asked_for(q, asker.language, pair.embedder if pair else None)
            found = findings_of(self.matches(q, asker), self._store, budget)
            if likeness < (overview.SAME if found.sure or asker.history else overview.LIKELY):
                return found
            own = found.sure and found.refs[0].heading.casefold() == q.casefold()
            return found if own else self._overview(view, whole, asker) or found

    def search(self, q: str, asker: Asker = Asker(), k: int = 5) -> list[Hit]:
        """The best passages. Each page's best comes before any page's second."""
        with self.view(asker.signed_in) as view:
            ranker, _, queries = self._prepare(view, *self._settled(q, asker))
            ranked = ranker.rank(queries, k)
        seen: Counter[int] = Counter()
        places = {each: seen.update([each.page]) or seen[each.page] for each in ranked}
        return [hit(each) for each in sorted(ranked, key=places.__getitem__)[: max(k, 0)]]

    def matches(self, q: str, asker: Asker) -> dict[str, Match | None]:
        """Each question of the message with its answer. A later one may lean on the one before."""
        found, asked = {}, parts.parts(q, asker.language)
        with self.view(asker.signed_in) as view:
            for before, part in pairwise(["", *asked]):
                if before and parts.has(part, asker.language, "refers"):
                    asker = replace(asker, history=[{"role": "user", "content": before}])
                found[part] = self._match(view, part, asker, 1 / len(asked) ** 0.6)
        return found

    def suggestions(self, language: str) -> list[str]:
        """Questions from the site's own headings, each of which has a sure answer."""
        with self.view(signed_in=False) as view:
            chosen = self._suggested.get(_nearest_language(view, language), {})
            # They were chosen earlier, and their page may have been hidden since.
            sql = f"SELECT 1 FROM sections WHERE id = ? AND {view.allows('page')}"
            return [q for q in chosen if self._store.db.execute(sql, [chosen[q]]).fetchone()]

    def choose_suggestions(self) -> None:
        """It takes several searches a language, so no visitor's request may start it."""
        state = self.version(), len(self.meaning.pairs), self.pending()
        if state != self._suggested_at:
            chosen = {each: self._suggest(each) for each in self._languages()}
            self._suggested, self._suggested_at = chosen, state

    def language(self, address: str = "") -> str:
        """That of the page at this address, or else of most pages."""
        with self.view(signed_in=True) as view:
            return _language(view, address)

    def load(self) -> None:
        """Fetch and load the encoders that the pages and the questions so far call for."""
        self.meaning.load(self._languages, self.version())

    def lacks_encoders(self) -> bool:
        return bool(self.meaning.lacking(self._languages()))

    def pending(self) -> int:
        """How many passages wait for a vector, and pages to be cut again."""
        uncut = self._store.db.execute("SELECT count(*) FROM pages WHERE NOT cut").fetchone()[0]
        return int(uncut) + sum(pair.vectors.pending() for pair in self.meaning.pairs.values())

    def embed_some(self) -> int:
        """Do a little of what is pending, and return how much. 0 means that nothing is left."""
        steps = [*(pair.vectors.embed_some for pair in self.meaning.pairs.values()), self.cut_again]
        return next(filter(None, (step() for step in steps)), 0)

    def _match(self, view: View, q: str, asker: Asker, share: float) -> Match | None:
        """`share` is the question's part of its message's time and room."""
        ranker, pair, queries = self._prepare(view, q, asker)
        if not (ranked := ranker.rank(queries)):
            return None
        judge = "characters" if has_characters(q) else "words"
        judge = "embedder" if any(each.likeness for each in ranked) else judge
        reranker = pair.reranker if pair and not asker.hurried else None
        if judge == "embedder" and reranker and reranker.reads(q):
            judge = "multilingual" if reranker.multilingual else "english"
            ranked = ranker.rerank(queries, ranked, reranker, round(RERANKED[judge] * share))
        broad = share == 1 and parts.has(q, asker.language, "surveys", "compares")
        start = quoting.from_the_top(self._store, queries[0], ranked)
        shown = [quoting.excerpt(self._store, start, broad)]
        signs = confidence.signs_of(queries[0], ranked, shown[0], ranker.lexicon, asker.language)
        other = quoting.counterpart(queries[0], ranked, shown[0])
        if other and parts.has(q, asker.language, "compares"):
            shown.append(quoting.excerpt(self._store, [other], False))
        refers = any(query.weight > parts.SUBJECT_WEIGHT for query in queries[1:2])
        leans = refers and min(ranked[0].shares[1] - 0.5, ranked[0].shares[0]) > 0
        return Match(queries[0], ranked, shown, judge, signs, leans)

    def _overview(self, view: View, whole: str, asker: Asker) -> Findings | None:
        page = here = view.page_at(asker.page) if whole == "page" else None
        if not page and (home := overview.home(view.pages(), asker.language)):
            page = view.page(home.id)
        sure = bool(here) or (whole == "site" and page is not None)
        if not page:  # The site has no front page, so it may have an introduction.
            about = self.search(
                Catalogue().say("site.about", self.language()), replace(asker, history=()), 1
            )
            page = view.page(about[0].page_id) if about else None
        if not page:
            return None
        quote = overview.described(page, outline=bool(here))
        sources = {quote.refs[0]: quote.text}
        return Findings(quote.text, quote.refs, quote, sources=sources, strength=1.0, sure=sure)

    def _suggest(self, language: str) -> dict[str, int]:
        with self.view(signed_in=False) as view:
            rows = self._store.db.execute(
                "SELECT coalesce(json_extract(headings, '$[#-1]'), title) AS heading, "
                "min(sections.id) FROM sections JOIN pages ON pages.id = sections.page "
                f"WHERE language = ? AND {view.allows('pages.id')} AND date = '' "
                "AND anchor IS NOT NULL AND length(heading) BETWEEN 4 AND 70 GROUP BY heading "
                "ORDER BY substr(heading, -1) NOT IN ('?', '？'), headings != '[]', length(url), 2 "
                "LIMIT ?",
                [language, SUGGESTED * 2],
            ).fetchall()
        chosen: dict[str, int] = {}
        for q, section in rows:
            if len(chosen) < SUGGESTED and not any(q in earlier for earlier in chosen):
                with self.view(signed_in=False):
                    found = findings_of(self.matches(q, Asker(language=language)), self._store, 0)
                if found.sure:
                    chosen[q] = section
        return chosen

    def _languages(self) -> dict[str, int]:
        with self.view(signed_in=True) as view:
            return view.languages

    def _settled(self, q: str, asker: Asker) -> tuple[str, Asker]:
        if len(q) > LONGEST:
            q = f"{q[: LONGEST // 2]} {q[-LONGEST // 2 :]}"
        return q, replace(asker, language=asker.language or language_of(q, self.language()))

    def _prepare(self, view: View, q: str, asker: Asker) -> tuple[Ranker, Pair | None, list[Query]]:
        language, settings = asker.language, self._settings
        lexicon, pair = self._lexicon(view), self.meaning.pair_for(language)
        wanted = _nearest_language(view, language, asker.page)
        q = simplified(q) if wanted == "zh" else q  # The encoders take the two scripts differently.
        q = lexicon.corrected(q, language, pair.embedder.knows if pair else lambda _: False)
        turns = parts.turns(lexicon.in_own_words(q, settings.synonyms), asker.history, language)
        vectors = pair.vectors if pair else None
        ranker = Ranker(view, lexicon, vectors, wanted, settings.boost)
        return ranker, pair, [lexicon.query(text, weight, language) for text, weight in turns]

    def _lexicon(self, view: View) -> Lexicon:
        lexicon = self._lexicons.get(view.signed_in)
        if not lexicon or lexicon.view.version != view.version:
            lexicon = self._lexicons[view.signed_in] = Lexicon(view)
        return lexicon


def _language(view: View, address: str) -> str:
    return view.language_at(address) or next(iter(view.languages), "en")


def _nearest_language(view: View, language: str, address: str = "") -> str:
    """Of those that the site has: this one, or else that of the visitor's page."""
    if language in view.languages:
        return language
    related = [other for other in view.languages if primary(other) == primary(language)]
    return related[0] if related else _language(view, address)
