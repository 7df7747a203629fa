"""A section that a search found, as sentences that can be taken a few at a time."""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from toolrouter.events import Ref
from toolrouter.knowledge import layout
from toolrouter.knowledge.words import indexed_terms
from toolrouter.language import clip

_REFERS_BACK = re.compile(
    r"(?i)(?:\w+(?: \w+){0,2}, )?(?:he|she|it|they|his|her|its|their|this|that|these|those|such)\b"
    r"|(?:.{1,8}，)?[他她它这那其该此]"
)
_STEP = re.compile(r"(\d+)\. ")
_RULE = re.compile(r"[|:\-\s]+")


@dataclass(frozen=True)
class Sentence:
    """A sentence, or a line of a table or of code."""

    start: int
    end: int
    block: layout.Span


@dataclass(eq=False)
class Excerpt:
    page: str
    url: str
    title: str
    headings: list[str]
    text: str  # The whole section's.
    _terms: dict[int, frozenset[str]] = field(default_factory=dict, repr=False)

    @property
    def heading(self) -> str:
        return [self.title, *self.headings][-1]

    @cached_property
    def label(self) -> str:
        """What the section is about, for a reader who sees only a sentence of it."""
        parts = dict.fromkeys(clip(part, 40) for part in (self.title, self.heading) if part)
        return ": ".join(parts)

    @cached_property
    def label_terms(self) -> frozenset[str]:
        return frozenset(indexed_terms(self.label))

    @cached_property
    def sentences(self) -> list[Sentence]:
        return [
            Sentence(start, end, block)
            for block in layout.blocks(self.text)
            for start, end, _ in layout.sentences(self.text, block)
        ]

    def ref(self, snippet: str) -> Ref:
        return Ref(self.title, self.url, snippet, self.page)

    def between(self, start: int, stop: int) -> range:
        """The numbers of the sentences that start in this stretch of the text."""
        first, last = (
            bisect_left(self.sentences, at, key=lambda s: s.start) for at in (start, stop)
        )
        return range(first, last)

    def words(self, number: int) -> str:
        return self.text[self.sentences[number].start : self.sentences[number].end]

    def terms(self, number: int) -> frozenset[str]:
        if number not in self._terms:
            self._terms[number] = frozenset(map(sys.intern, indexed_terms(self.words(number))))
        return self._terms[number]

    def block(self, number: int) -> range:
        block = self.sentences[number].block
        return self.between(block.start, block.end)

    def following(self, number: int) -> range:
        """The next sentence of the same block, if there is one."""
        return range(number + 1, min(number + 2, self.block(number).stop))

    def with_context(self, number: int) -> set[int]:
        """A sentence and what it cannot be read without."""
        block = self.block(number)
        match self.sentences[number].block.kind:
            case "table":
                rule = [n for n in block[1:2] if _RULE.fullmatch(self.words(n))]
                return {block[0], *rule, number}
            case "code":
                return {block[0], number, block[-1]}
            case _ if number and _REFERS_BACK.match(self.words(number)):
                prose = self.sentences[number - 1].block.kind in ("prose", "list")
                return {number - 1, number} if prose else {number}
        return {number}

    def whole(self, number: int) -> set[int]:
        """The list, table or code that a sentence is in or announces, with its announcement."""
        if self._announces(number):
            return {number, *self.block(number + 1)}
        block = self.block(number)
        if self.sentences[number].block.kind == "prose":
            return set()
        return {*block, block[0] - 1} if self._announces(block[0] - 1) else set(block)

    def first_step(self, number: int) -> int:
        """Where the procedure around a line begins. Code or a note may part its steps."""
        first = self.block(number)[0]
        for earlier in range(first, -1, -1):
            if step := _STEP.match(self.words(earlier)):
                first = earlier
                if step[1] == "1":
                    break
        return first - self._announces(first - 1)

    def _announces(self, number: int) -> bool:
        if not 0 <= number < len(self.sentences) - 1:
            return False
        kinds = [sentence.block.kind for sentence in self.sentences[number : number + 2]]
        return kinds[0] == "prose" != kinds[1] and self.words(number).endswith((":", "："))

    def join(self, numbers: Iterable[int]) -> str:
        """The sentences word for word, in the page's order, with a line break at each gap."""
        text, previous = "", None
        for _, group in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
            run = [self.sentences[number] for _, number in group]
            if previous:
                lines = previous.block == run[0].block and previous.block.kind != "prose"
                text += "\n" if lines else "\n\n"
            text += self.text[run[0].start : run[-1].end]
            previous = run[-1]
        return text
