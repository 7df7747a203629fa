"""Letting a model's text through one checked sentence at a time."""

import re
from collections.abc import Sequence

from toolrouter.events import Ref
from toolrouter.finish.checks import CITATION, Evidence
from toolrouter.text import split_sentences

_CITED = re.compile(r"(?:\s*\[\d{1,2}\])+(?!\()|\s*\[\d{0,2}\Z")
_LISTED = re.compile(r"【(\d{1,2})】|\[(\d{1,2}(?:[,，] ?\d{1,2})+)\]")  # Other ways to cite.
_CLOSED = tuple(".!?。！？|]")
_ITEM = re.compile(r"\s*(?:[-*]|\d+[.)]) ")


class Checked:
    """The first sentence that fails ends the text: without it, what follows could mislead."""

    def __init__(
        self, evidence: Evidence, numbered: Sequence[Ref], strict: bool, sure: bool
    ) -> None:
        self._evidence, self._numbered, self._strict = evidence, numbered, strict
        self._sure = sure
        self._unread = self._held = ""
        self.shown = ""
        self.cited: list[Ref] = []  # In the order of their numbers in `shown`.
        self.fault = ""

    def add(self, text: str, ended: bool = False) -> str:
        """Take more of the model's text, and return what the visitor may now see."""
        self._unread = _LISTED.sub(_one_by_one, self._unread + text)
        before = len(self.shown)
        while not self.fault and (sentence := self._next(ended)):
            self.fault = self._evidence.refutes(sentence, self._strict, self._sure)
            if not self.fault:
                self._take(sentence)
        return self.shown[before:]

    def _take(self, sentence: str) -> None:
        """Show it if it rests on a source. "Here is how:" waits for something that does."""
        supported, item = self._evidence.supports(sentence), _ITEM.match(sentence)
        if not supported and self._evidence.claims(sentence):
            # Nothing is lost with an opening remark.
            self.fault = "claim" if self.shown or item else ""
            return
        self._held += sentence
        if supported or (self.shown and (item or sentence.rstrip().endswith(_CLOSED))):
            text = CITATION.sub(self._link, self._held)
            self.shown, self._held = self.shown + text.rstrip(), text[len(text.rstrip()) :]

    def _next(self, ended: bool) -> str:
        """A whole sentence with its citations, or a whole block of code."""
        end = 0
        for sentence in split_sentences(self._unread):
            end += len(sentence)
            if self._unread.count("```", 0, end) % 2 == 0:
                break
        cited = _CITED.match(self._unread, end)
        end = cited.end() if cited else end
        if not ended and not self._unread[end:].strip(" \n[【,，0123456789"):
            return ""
        sentence, self._unread = self._unread[:end], self._unread[end:]
        return sentence

    def _link(self, citation: re.Match[str]) -> str:
        if _in_code(citation):
            return citation[0]
        if not 0 < int(citation[1]) <= len(self._numbered):
            return ""
        if (ref := self._numbered[int(citation[1]) - 1]) not in self.cited:
            self.cited.append(ref)
        return f" [{self.cited.index(ref) + 1}]({ref.url})"


def _one_by_one(cited: re.Match[str]) -> str:
    numbers = re.findall(r"\d+", cited[0])
    return cited[0] if _in_code(cited) else "".join(f"[{number}]" for number in numbers)


def _in_code(match: re.Match[str]) -> bool:
    return match.string.count("`", 0, match.start()) % 2 == 1
