"""The answer to a message: the quote, the sections to offer next, and what a model reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

from toolrouter.events import Ref, Result, Shown
from toolrouter.language.detection import clip, count_tokens, primary
from toolrouter.language.text import split_sentences
from toolrouter.search import confidence, excerpts
from toolrouter.search.excerpts import Excerpt
from toolrouter.search.layout import linearise
from toolrouter.search.lexicon import coverage
from toolrouter.search.pages import Hit
from toolrouter.search.passages import Passage, indexed_terms
from toolrouter.search.ranking import Match, Query
from toolrouter.search.view import View

MAX_RELATED, RELATED_CHARS = 3, 1500  # Sections that are offered after the quote.
MIN_RELATED_SHARE = 0.6  # The share of the best score below which a section is not offered.
SURE_SIMILARITY = 0.88  # The similarity to a passage's question that makes its answer sure.
TRACED = 5  # Passages that the owner's trace shows.
MAX_SECTIONS, SECTION_CHARS = 12, 4000  # For a capable model.
SENTENCE_PASSAGES = 3  # A small model reads sentences from this many of the best passages.
SENTENCE_WORDS_WEIGHT = 0.3  # Of a sentence's keyword coverage, against its passage's score.


@dataclass
class Findings(Result):
    """A search's result. `text` is the quote, or empty if the message is off the site's subject.

    No method reads the database, so all are safe to call on the event loop.
    """

    quote: Result | None = None  # The visitor's quote, once `with_sources` has replaced `text`.
    sources: dict[Ref, str] = field(default_factory=dict)  # `text`, by where it comes from.
    marks: list[str] = field(default_factory=list)  # The words of the quote that answer.
    strength: float = 0.0  # The probability that the message is on the site's subject.
    confidence: float = 0.0  # The probability that the quote answers it.
    related: list[Ref] = field(default_factory=list)
    pin: int | None = None  # The id of the pin that is quoted.
    is_rewording: bool = False  # The message rewords the question of a pin or a correction.
    hits: list[Hit] = field(default_factory=list)
    whole_sections: list[tuple[Ref, str]] = field(default_factory=list)  # The best first.
    # The best passages: each with its score as a share of the first's, and the question's terms.
    passages: list[tuple[Passage, float, dict[str, float]]] = field(
        default_factory=list, compare=False, repr=False
    )

    @property
    def sure(self) -> bool:
        return self.confidence >= 0.5

    @property
    def pinned(self) -> bool:
        return self.pin is not None

    def quoted(self) -> Result:
        return self.quote or self

    def shown(self) -> Shown:
        return {"quote": self.quoted().text, "marks": self.marks, "sure": self.sure}

    def with_sources(self, sources: dict[Ref, str]) -> "Findings":
        """A copy whose text is these sources, for a model. The visitor's quote stays as it is."""
        text, refs = "\n\n".join(sources.values()), list(dict.fromkeys([*self.refs, *sources]))
        quote = Result(self.text, self.refs)
        return replace(self, text=text, refs=refs, quote=quote, sources=sources)

    def sections(self, max_chars: int) -> dict[Ref, str]:
        """Whole sections within this size, the best first, however weak the match."""
        chosen: dict[Ref, str] = {}
        for ref, text in self.whole_sections:
            if len(text) <= max_chars:
                chosen[ref] = text
                max_chars -= len(text)
            elif not chosen:  # The quote is the part of the best section that matters most.
                chosen[ref] = (self.text or text)[:max_chars]
                max_chars -= len(chosen[ref])
        return chosen

    def sentences(self, max_tokens: int) -> dict[Ref, str]:
        """The sentences that are likeliest to answer, in the page's order below their heading."""
        chosen: dict[Ref, dict[int, str]] = {}
        for ref, place, sentence in self._ranked_sentences():
            if count_tokens(sentence) > max_tokens and chosen:
                break
            chosen.setdefault(ref, {})[place] = clip(sentence, max_tokens)
            max_tokens -= count_tokens(sentence)
        texts = {}
        for ref, by_place in chosen.items():
            texts[ref] = f"{ref.heading}\n" + " ".join(by_place[n] for n in sorted(by_place))
        return texts or self.sources

    def _ranked_sentences(self) -> list[tuple[Ref, int, str]]:
        """The best passages' sentences as (source, position in the passage, text), best first."""
        scored = []
        for passage, share, idf in self.passages:
            text = linearise(passage.piece.text)
            is_one_unit = passage.piece.kind in ("steps", "code")
            for place, sentence in enumerate([text] if is_one_unit else split_sentences(text)):
                terms = f" {' '.join(indexed_terms(sentence, passage.language))} "
                score = share + SENTENCE_WORDS_WEIGHT * coverage(idf, terms)
                scored.append((score, excerpts.ref_to(passage), place, sentence.strip()))
        scored.sort(key=lambda row: -row[0])
        return [row[1:] for row in scored]


@dataclass
class Answer:
    """The site's answer to one question of a message."""

    query: Query
    ranked: list[Match]
    features: confidence.Features

    @property
    def strength(self) -> float:
        """The probability that the question is on the site's subject."""
        best = self.ranked[0]
        chance = confidence.probability(confidence.ON_SUBJECT[best.is_embedded], self.features)
        # A keyword or a code that the site uses is never declined, whatever the weights say.
        has_every_word = self.features.coverage > 0.999
        return max(chance, self.confidence, 0.5 * has_every_word, 0.5 * best.scores.owner)

    @property
    def confidence(self) -> float:
        """The probability that the best passage answers. From 0.5 up, the answer is `sure`."""
        best = self.ranked[0]
        chance = confidence.probability(confidence.ANSWERS[best.is_embedded], self.features)
        is_weak = not best.is_embedded and self.features.coverage < 0.5
        # An FAQ heading also matches the same question about something that the site lacks.
        is_faq = best.question and best.question.text == best.passage.ref.heading
        if is_weak or (is_faq and self.features.unknown and best.similarity < SURE_SIMILARITY):
            chance = min(chance, 0.49)
        if not (best.question and best.question.by_owner):
            return chance
        # A pin answers its own question only, where a page's section may answer others too.
        by_wording = min(0.5 + 3 * (best.similarity - SURE_SIMILARITY), 0.99)
        return max(by_wording, 0.3 * best.scores.owner, 0.0 if best.passage.pin else chance)


def gather(view: View, answers: Sequence[Answer | None], with_sections: bool) -> Findings:
    """Put together the answers to a message's questions."""
    made = [answer for answer in answers if answer]
    if not made:
        return Findings("")
    kept = [answer for answer in made if answer.strength >= 0.5]
    found = Findings("", strength=max(answer.strength for answer in made))
    ranked = _interleave(kept or made)
    found.hits = [hit(match) for _, match in ranked[:TRACED] if not match.passage.pin]
    if with_sections:
        found.whole_sections = _whole_sections(view, [match.passage for _, match in ranked])
    if not kept:
        return found

    shown = _excerpts(view, kept)
    found.text = "\n\n".join(excerpt.text() for excerpt in shown)
    found.sources = {excerpts.ref_to(e.best): e.text() for e in shown if not e.best.pin}
    found.refs = list(found.sources)
    found.pin = next((excerpt.best.pin for excerpt in shown if excerpt.best.pin), None)
    found.final = found.pinned  # No model may reword a pin.
    found.is_rewording = kept[0].ranked[0].scores.owner == 1
    found.confidence = min(answer.confidence for answer in kept)
    for answer in kept:
        line = excerpts.best_line(answer.ranked[0].passage, answer.query.idf)
        if line and line in found.text and not found.text.endswith(f"\n\n{line}"):
            found.marks.append(line)
    found.related = _related(view, ranked, shown)
    for answer, match in ranked[:SENTENCE_PASSAGES]:
        if not match.passage.pin:
            share = match.score / answer.ranked[0].score
            found.passages.append((match.passage, share, answer.query.idf))
    return found


def hit(match: Match) -> Hit:
    passage = match.passage
    ref = excerpts.ref_to(passage)
    return Hit(ref, passage.piece.text, match.score, passage.page_id)


def _interleave(answers: list[Answer]) -> list[tuple[Answer, Match]]:
    """Each question's best match, then each one's second, and so on."""
    columns = [[(answer, match) for match in answer.ranked] for answer in answers]
    return [pair for pair in chain.from_iterable(zip_longest(*columns)) if pair]


def _excerpts(view: View, answers: list[Answer]) -> list[Excerpt]:
    shown: dict[int, Excerpt] = {}  # Two questions that one section answers show it once.
    for answer in answers:
        best = answer.ranked[0]
        if best.passage.pin and best.question:
            # A pin stands under the wording that matched, so that the visitor can judge it.
            best.passage.headings = [best.question.text]
        excerpt = excerpts.answer(view, best.passage, excerpts.MAX_CHARS // len(answers))
        if earlier := shown.get(best.passage.section):
            earlier.add(excerpt.taken, excerpts.MAX_CHARS)
        else:
            shown[best.passage.section] = excerpt
    return list(shown.values())


def _related(view: View, ranked: list[tuple[Answer, Match]], shown: list[Excerpt]) -> list[Ref]:
    """The next sections, or the rest of one that was quoted in part."""
    seen = [part.id for excerpt in shown for part in excerpt.taken]
    texts = [excerpt.body() for excerpt in shown]
    languages = {primary(excerpt.best.language) for excerpt in shown}
    related = []
    for excerpt in shown:
        if excerpt.is_partial:
            rest = excerpts.section(view, excerpt.best, RELATED_CHARS)
            related.append(replace(excerpts.ref_to(excerpt.best), quote=rest.body()))
            seen += [part.id for part in rest.taken]
    for answer, match in ranked:
        if len(related) >= MAX_RELATED:
            break
        passage = match.passage
        is_translation = "" not in languages and primary(passage.language) not in {*languages, ""}
        is_weak = match.score < MIN_RELATED_SHARE * answer.ranked[0].score
        is_seen = passage.id in seen or any(passage.piece.text in text for text in texts)
        if is_translation or is_weak or is_seen or len(passage.piece.text) > RELATED_CHARS:
            continue
        excerpt = excerpts.section(view, passage, RELATED_CHARS, seen)
        ref = excerpts.ref_to(passage, excerpts.best_line(passage, answer.query.idf))
        related.append(replace(ref, quote=excerpt.body()))
        seen += [part.id for part in excerpt.taken]
        texts.append(excerpt.body())
    return related


def _whole_sections(view: View, passages: Sequence[Passage]) -> list[tuple[Ref, str]]:
    sections = []
    seen: list[int] = []
    for passage in passages:
        if passage.id in seen or passage.pin:
            continue
        excerpt = excerpts.section(view, passage, SECTION_CHARS, seen)
        sections.append((excerpts.ref_to(passage), excerpt.text()))
        seen += [part.id for part in excerpt.taken]
        if len(sections) == MAX_SECTIONS:
            break
    return sections
