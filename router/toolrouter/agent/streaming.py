"""Sending a model's words to the visitor, one checked sentence at a time."""

import asyncio
import re
from collections.abc import Callable, Sequence

from toolrouter.events import Delta, Ref
from toolrouter.language.text import split_sentences
from toolrouter.question import Question

NO_ANSWER = "NONE"  # The word with which a model admits that it has no answer.
_ADMISSION = re.compile(rf"\W*{NO_ANSWER}(?![A-Za-z])[*:：.,\s—-]*")
_CITATION = re.compile(r"[ \t]*\[(\d{1,2})\](?!\()")
_OTHER_CITATIONS = re.compile(r"【(\d{1,2})】|\[(\d{1,2}(?:[,，] ?\d{1,2})+)\]")
_TRAILING_CITATIONS = re.compile(r"(?:\s*\[\d{1,2}\])+(?!\()")


class AnswerStream:
    """Streams until a sentence fails its check, since what follows may build on that one."""

    def __init__(
        self, question: Question, sources: Sequence[Ref], check: Callable[[str], str]
    ) -> None:
        """`check` blocks, and names what is wrong with a sentence. [1] cites the first source."""
        self._question, self._sources, self._check = question, sources, check
        self._earlier = streamed_text(question)  # A remark that led up to an earlier call.
        self._pending = self._space = ""
        self.shown = ""
        self.cited: list[Ref] = []  # In the order of their numbers in `shown`.
        self.problem = ""
        self.admits_gap = False

    @property
    def whole_text(self) -> str:
        """All that the visitor has been sent for this question."""
        return "\n\n".join(filter(None, [self._earlier, self.shown]))

    async def add(self, text: str, ended: bool = False) -> None:
        """Take more text. The last sentence waits for `ended`, since half of one can be false."""
        self._pending = _OTHER_CITATIONS.sub(_one_by_one, self._pending + text)
        while not self.problem and (sentence := self._next_sentence(ended)):
            if not self.shown and (admission := _ADMISSION.match(sentence)):
                self.admits_gap, sentence = True, sentence[admission.end() :]
            self.problem = await asyncio.to_thread(self._check, sentence)
            if not self.problem:
                self.send(_CITATION.sub(self._link, sentence))

    def send(self, sentence: str) -> None:
        """Send text that needs no further check."""
        text = self._space + sentence if self.shown else sentence.lstrip()
        visible = text.rstrip()
        self._space = text[len(visible) :]
        if visible:
            separator = "\n\n" if self._earlier and not self.shown else ""
            self.shown += visible
            self._question.emit(Delta(separator + visible))

    def _next_sentence(self, ended: bool) -> str:
        """A whole sentence with its citations, or a whole block of code."""
        end = 0
        for sentence in split_sentences(self._pending):
            end += len(sentence)
            if self._pending.count("```", 0, end) % 2 == 0:
                break
        if citations := _TRAILING_CITATIONS.match(self._pending, end):
            end = citations.end()
        citation_may_follow = not self._pending[end:].strip(" \n[【,，0123456789")
        if citation_may_follow and not ended:
            return ""
        sentence, self._pending = self._pending[:end], self._pending[end:]
        return sentence

    def _link(self, citation: re.Match[str]) -> str:
        if _is_in_code(citation):
            return citation[0]
        if not 0 < int(citation[1]) <= len(self._sources):
            return ""
        if (ref := self._sources[int(citation[1]) - 1]) not in self.cited:
            self.cited.append(ref)
        return f" [{self.cited.index(ref) + 1}]({ref.url})"


def streamed_text(question: Question) -> str:
    return "".join(event.text for event in question.events if isinstance(event, Delta))


def admits_gap(text: str) -> bool:
    return bool(_ADMISSION.match(text))


def without_citations(text: str) -> str:
    return re.sub(r" ?\[\d{1,2}\]\([^)\s]*\)", "", text)


def _one_by_one(citations: re.Match[str]) -> str:
    """Rewrite "[1, 2]" as "[1][2]", and "【1】" as "[1]"."""
    if _is_in_code(citations):
        return citations[0]
    return "".join(f"[{number}]" for number in re.findall(r"\d+", citations[0]))


def _is_in_code(match: re.Match[str]) -> bool:
    return match.string.count("`", 0, match.start()) % 2 == 1
