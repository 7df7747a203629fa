"""Putting the answers to a message's parts together: what is quoted, read, and offered next."""

from dataclasses import dataclass, replace

from toolrouter.events import Ref, Result
from toolrouter.knowledge import confidence, quoting
from toolrouter.knowledge.lexicon import Query
from toolrouter.knowledge.pages import Findings, Hit, page_id
from toolrouter.knowledge.passages import Passage
from toolrouter.knowledge.quoting import Excerpt
from toolrouter.knowledge.words import ends_in_question_mark
from toolrouter.language import clip, count_tokens, primary
from toolrouter.store import Store

RELATED = TRACED = 3
NO_ANSWER = -8  # The reranker's log-odds for a text that has nothing to do with the question.
RARE = 0.75  # Of the rarity of a word that the site never uses.
MOST_SOURCES = 8
WHOLE_SECTIONS = 600  # Tokens of a budget from which a model reads more than the quote.


@dataclass
class Match:
    """The site's answer to one question."""

    query: Query
    ranked: list[Passage]
    shown: list[Excerpt]
    judge: str  # Which encoders had a say, since each set has its own weights.
    signs: confidence.Signs
    leans: bool

    @property
    def strength(self) -> float:
        # A keyword or a code that the site uses is never declined, whatever the weights say.
        # Nor is a question that refers back, if the passage is on the subject of the one before.
        whole = self.signs["anywhere"] > 0.999
        return max(
            confidence.chance(self.judge, "subject", self.signs), 0.5 * (whole or self.leans)
        )

    @property
    def confidence(self) -> float:
        chance, best = confidence.chance(self.judge, "answer", self.signs), self.ranked[0]
        # Being far ahead proves nothing where the reranker sees no answer at all, or doubts an
        # FAQ's entry that lacks a rare word of the question: that entry answers another one.
        other = ends_in_question_mark(best.ref.heading) and self.signs["missing"] > RARE
        doubted = best.opinion is not None and best.opinion < (0 if other else NO_ANSWER)
        return min(chance, 0.49) if doubted else chance


def findings_of(matches: dict[str, Match | None], store: Store, budget: int) -> Findings:
    """`matches` are by the part that they answer. `budget` is what a model may read, in tokens."""
    made = [match for match in matches.values() if match]
    if not made:
        return Findings("")
    kept = [match for match in made if match.strength >= 0.5]
    shown = _merged([excerpt for match in kept for excerpt in match.shown])
    ranked = sorted((each for match in made for each in match.ranked), key=lambda e: -e.score)
    found = Findings("", strength=max(match.strength for match in made))
    found.hits = [hit(each) for each in ranked[:TRACED]]
    found.related = _related(ranked, shown)
    if not kept:
        return found
    found.quote = Result("\n\n".join(each.text() for each in shown), [each.ref for each in shown])
    found.marks = [mark for m in kept if (mark := quoting.mark(m.query, m.shown[0]))]
    found.confidence = sum(match.confidence for match in kept) / len(kept)
    found.sure = found.confidence >= 0.5
    found.unanswered = [part for part, match in matches.items() if match not in kept]
    found.more = next((each.ref for each in shown if each.cut), None)
    found.sources = _sources(store, shown, ranked, budget)
    found.text, found.refs = "\n\n".join(found.sources.values()), list(found.sources)
    return found


def hit(passage: Passage) -> Hit:
    text = passage.piece.text
    ref = replace(passage.ref, snippet=quoting.snippet(text))
    return Hit(ref, text, passage.score, page_id(passage.source, ref.page))


def _merged(excerpts: list[Excerpt]) -> list[Excerpt]:
    """Two parts that one section answers show it once."""
    merged: list[Excerpt] = []
    for excerpt in excerpts:
        sections = {each.section for each in excerpt.taken}
        if earlier := next((e for e in merged if sections & {p.section for p in e.taken}), None):
            known = {each.id for each in earlier.taken}
            earlier.add([each for each in excerpt.taken if each.id not in known], quoting.LONG)
        else:
            merged.append(excerpt)
    return merged


def _related(ranked: list[Passage], shown: list[Excerpt]) -> list[Ref]:
    pages: dict[int, Ref] = {}
    cited = {each.best.page for each in shown}
    for each in ranked:
        alike = primary(each.language) == primary(ranked[0].language)  # Not its translations.
        if alike and each.page not in cited and len(pages) < RELATED:
            pages.setdefault(each.page, hit(each).ref)
    return list(pages.values())


def _sources(
    store: Store, shown: list[Excerpt], ranked: list[Passage], budget: int
) -> dict[Ref, str]:
    if budget < WHOLE_SECTIONS:  # Reading is what takes a small model's time.
        room = budget // len(shown)
        return {
            each.ref: each.text()
            if each.best.piece.kind in ("steps", "code") or count_tokens(each.text()) <= room
            else clip(quoting.joined([each.best]), max(room, 160))
            for each in shown
        }
    sources: dict[Ref, str] = {}
    read: set[int] = set()
    for number, passage in enumerate([*(each.best for each in shown), *ranked]):
        if passage.id not in read and len(sources) < MOST_SOURCES:
            section = quoting.whole_section(store, passage, budget * 4 // 3)
            if count_tokens(text := section.text()) > budget and number >= len(shown):
                break
            sources[section.ref] = text
            read |= {each.id for each in section.taken}
            budget -= count_tokens(text)
    return {each.ref: each.text() for each in shown} | sources
