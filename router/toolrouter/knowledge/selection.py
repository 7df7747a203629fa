"""The few sentences that answer a question."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from toolrouter.events import Result
from toolrouter.knowledge import layout
from toolrouter.knowledge.excerpts import Excerpt
from toolrouter.knowledge.ranking import Candidate, Query
from toolrouter.knowledge.words import (
    content_terms,
    has_characters,
    indexed_terms,
    is_question,
    terms,
)
from toolrouter.language import clip, count_tokens

if TYPE_CHECKING:
    from toolrouter.knowledge.encoders import Reranker

CHOICES = 8
RERANKED, CONTENDING = 5, 3.2  # The reranker reads so many at most, and none further behind.
NEARBY_WEIGHT = 0.4  # Of a term in the heading or the sentence before, against one in the sentence.
WORDS_SCALE = 8  # Puts a match of words on the scale of the reranker's log-odds.
READING_MARGIN, QUOTING_MARGIN = 4.0, 7.0  # How far behind the best a sentence may score.
MOST_SECTIONS = 3
MOST_SENTENCES = 5  # That the model reads.
QUOTE_CHARACTERS = 900
SNIPPET_TOKENS = 75
STRETCH = 3  # How many budgets a whole procedure may take.
_HOW_TO = re.compile(
    r"(?i)\bhow (?:to|(?:do|can|should|would|does) (?:i|we|you|one))\b|\b(?:steps|instructions)\b"
    r"|如何|怎[么样](?!样)|步骤"
)

Taken = dict[Excerpt, set[int]]


@dataclass
class Choice:
    excerpt: Excerpt
    number: int  # Of the sentence in the excerpt.
    share: float  # Of the question's words, by their rarity.
    score: float

    @property
    def text(self) -> str:
        return self.excerpt.words(self.number)


def rank_sentences(query: Query, found: list[tuple[Candidate, Excerpt]]) -> list[Choice]:
    """The best sentences of the best passages, best first."""
    # Once a page in the question's language leads, its translations only repeat it.
    if (script := found[0][0].has_characters) == has_characters(query.text):
        found = [pair for pair in found if pair[0].has_characters == script]
    choices = [
        Choice(excerpt, number, share, WORDS_SCALE * (share + passage.score / found[0][0].score))
        for passage, excerpt in found
        for number, share in _shares(query, passage, excerpt)
    ]
    return sorted(choices, key=lambda choice: -choice.score)[:CHOICES]


def rerank(q: str, choices: list[Choice], reranker: "Reranker") -> list[Choice]:
    """Let the reranker settle a close race. It is slow, and seldom overturns a clear lead."""
    close = _near(choices[:RERANKED], CONTENDING)
    if close[1:] and (odds := _odds(q, close, reranker)):
        for choice, own in zip(close, odds, strict=True):
            choice.score += own - min(odds)
    return sorted(choices, key=lambda choice: -choice.score)


def opinion(q: str, choices: list[Choice], reranker: "Reranker | None") -> float | None:
    """The reranker's log-odds that one of the first sentences answers, if it can read them."""
    odds = _odds(q, choices[:3], reranker) if reranker else []
    return max(odds, default=None)


def _odds(q: str, choices: list[Choice], reranker: "Reranker") -> list[float]:
    texts = [_as_read(choice) for choice in choices]
    readable = all(map(reranker.reads, [q, " ".join(texts)]))
    return reranker.score(clip(q, 64), texts) if readable else []


def _shares(query: Query, passage: Candidate, excerpt: Excerpt) -> Iterator[tuple[int, float]]:
    heading, total = set(passage.heading_terms.split()), query.total
    before: frozenset[str] = frozenset()
    for number in excerpt.between(passage.start, passage.stop):
        own = excerpt.terms(number)
        held = sum(
            rarity * (1 if term in own else NEARBY_WEIGHT * (term in heading or term in before))
            for term, rarity in query.rarity.items()
        )
        if own:
            yield number, held / total
        before = own


def _as_read(choice: Choice) -> str:
    excerpt, number = choice.excerpt, choice.number
    table = excerpt.sentences[number].block.kind == "table"
    text = excerpt.join(excerpt.with_context(number)) if table else excerpt.words(number)
    return f"{excerpt.label}. {text}"


def for_model(q: str, choices: list[Choice], budget: int) -> Result:
    """What the model reads: each section's heading, then its sentences."""

    def write(taken: Taken) -> str:
        return "\n\n".join(f"{each.label}\n{each.join(taken[each])}".strip() for each in taken)

    limit = budget * STRETCH if _HOW_TO.search(q) else budget
    near = _near(choices[:MOST_SENTENCES], READING_MARGIN)
    taken = _take(q, near, lambda t: count_tokens(write(t)), budget, limit)
    if taken:
        return Result(write(taken), [each.ref(each.join(taken[each])) for each in taken])
    excerpt = choices[0].excerpt
    text = _around(q, choices[0].text, budget)
    return Result(text, [excerpt.ref(text)])


def for_visitor(q: str, choices: list[Choice]) -> Result:
    """What the visitor reads when no model words the answer."""

    def write(taken: Taken) -> str:
        return "\n\n".join(each.join(taken[each]) for each in taken)

    best, *others = _near(choices, QUOTING_MARGIN)
    # A sentence often states the question, and the next one answers it.
    following = [replace(best, number=n) for n in best.excerpt.following(best.number)]
    limit = QUOTE_CHARACTERS
    taken = _take(q, [best, *following, *others], lambda t: len(write(t)), limit, limit)
    return Result(write(taken), [each.ref(each.join(taken[each])) for each in taken])


def _near(choices: list[Choice], margin: float) -> list[Choice]:
    return [choice for choice in choices if choice.score >= choices[0].score - margin]


def _take(
    q: str, choices: list[Choice], size: Callable[[Taken], int], room: int, most: int
) -> Taken:
    """Sentences that fit the `room`, or a procedure that fits `most`."""
    taken: Taken = {}

    def add(excerpt: Excerpt, numbers: Iterable[int], limit: int = room) -> bool:
        more = taken.get(excerpt, set()).union(numbers)
        if fits := bool(more) and size(taken | {excerpt: more}) <= limit:
            taken[excerpt] = more
        return fits

    def add_choice(choice: Choice, limit: int = room) -> bool:
        excerpt, number = choice.excerpt, choice.number
        whole = excerpt.whole(number)
        return bool(whole and add(excerpt, whole, limit)) or add(
            excerpt, excerpt.with_context(number)
        )

    best = choices[0]
    if not add_choice(best, most) and not add(best.excerpt, [best.number]):
        return taken
    steps = list(_procedure(best)) if _HOW_TO.search(q) else []
    all(add(best.excerpt, step, most) for step in steps)
    if _answers_as_a_whole(q, best.excerpt):
        all(add(best.excerpt, step) for step in _from_the_top(best.excerpt))
    seen = {best.text}  # Manuals repeat a sentence on many pages.
    for choice in choices[1:]:
        # A procedure is complete, and lines from elsewhere would read as further steps.
        welcome = choice.excerpt in taken or (not steps and len(taken) < MOST_SECTIONS)
        if welcome and choice.text not in seen and add_choice(choice):
            seen.add(choice.text)
    return taken


def _procedure(best: Choice) -> Iterator[Iterable[int]]:
    """The section's steps and code, line by line, starting from those nearest the best match."""
    excerpt = best.excerpt
    steps = [n for n, each in enumerate(excerpt.sentences) if each.block.kind != "prose"]
    if steps:
        first = excerpt.first_step(min(steps, key=lambda n: abs(n - best.number)))
        yield from _in_order(excerpt, range(first, steps[-1] + 1))


def _from_the_top(excerpt: Excerpt) -> Iterator[Iterable[int]]:
    return _in_order(excerpt, range(len(excerpt.sentences)))


def _in_order(excerpt: Excerpt, numbers: range) -> Iterator[Iterable[int]]:
    for number in numbers:
        code = excerpt.sentences[number].block.kind == "code"
        yield excerpt.block(number) if code else [number]


def _answers_as_a_whole(q: str, excerpt: Excerpt) -> bool:
    """Whether the heading asks a question, as in an FAQ, or is itself what was asked for."""
    return is_question(excerpt.heading) or set(content_terms(q)) <= set(terms(excerpt.label))


def _around(q: str, sentence: str, budget: int) -> str:
    """The stretch of a long sentence, within the budget, that holds most of the question."""
    asked = set(content_terms(q))
    starts = [match.start() for match in re.finditer(r"(?<!\S)\S|[^\x00-\u2e7f]", sentence)]
    windows = [clip(sentence[start:], max(budget - 2, 1)) for start in starts]
    scores = [len(asked & set(terms(window))) for window in windows]
    fullest = [window for window, n in zip(windows, scores, strict=True) if n == max(scores)]
    return fullest[len(fullest) // 2]


def snippet(query: Query, passage: str) -> str:
    """A line or two of a passage, from the sentence that matches best."""
    held = _sentence_terms(passage)
    start = max(held, key=lambda at: sum(r for t, r in query.rarity.items() if t in held[at]))
    return clip(" ".join(passage[start:].split()), SNIPPET_TOKENS)


@lru_cache(maxsize=256)
def _sentence_terms(passage: str) -> dict[int, set[str]]:
    """By where each sentence starts. A search would lose time by splitting whole sections."""
    spans = [s for block in layout.blocks(passage) for s in layout.sentences(passage, block)]
    return {start: set(indexed_terms(passage[start:end])) for start, end, _ in spans}
