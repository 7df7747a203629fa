"""Reading a capable model's reply while it streams."""

import re
from contextlib import suppress

import orjson
import pydantic_core

from toolrouter.agent.draft import Draft
from toolrouter.agent.parsing import is_json, parse_decision
from toolrouter.events import Call
from toolrouter.language.text import ends_in_question_mark
from toolrouter.models import ToolCalls

_FINAL_OPENING = re.compile(
    r'\s*(?:```json\s*)?\{\s*(?:"calls"\s*:\s*\[\s*\]\s*,\s*)?"final"\s*:\s*(?=")'
)


class StreamedReply:
    """A streamed reply, which may turn out to be calls, a JSON `final` or plain text."""

    def __init__(self, is_prose_expected: bool) -> None:
        self.raw = self.native_calls = self.words = ""
        self._is_prose_expected = is_prose_expected
        self._draft = Draft(is_capable=True)

    @property
    def is_long(self) -> bool:
        """Whether it is past any short remark that may lead up to a call."""
        return len(self.words) > 200

    def add(self, piece: str | ToolCalls) -> str:
        """Take the next piece, and return any new words for the visitor."""
        if isinstance(piece, ToolCalls):
            self.native_calls = orjson.dumps({"tool_calls": piece.calls}).decode()
            return ""
        self.raw += piece
        if opening := _FINAL_OPENING.match(self.raw):
            with suppress(ValueError):
                string = re.match(r'"(?:\\.|[^"\\])*"?', self.raw[opening.end() :], re.DOTALL)
                assert string  # The opening ends before a quotation mark.
                final = pydantic_core.from_json(string[0], allow_partial="trailing-strings")
                return self._advance(final) if not final.lstrip().startswith("{") else ""
            return ""
        if self._is_prose_expected:
            self._draft.add(piece)
        return self._advance(self._draft.shown)

    def calls(self) -> list[Call]:
        # JSON within an answer may be an example, and no call.
        may_call = is_json(self.raw) or self._draft.is_over or not self._is_prose_expected
        decision = parse_decision(self.native_calls or (self.raw if may_call else ""))
        return decision if isinstance(decision, list) else []

    def finish(self) -> str:
        """The words that were held back."""
        if is_json(self.raw) or not self._is_prose_expected:
            final = parse_decision(self.raw)
            # Outside the protocol, a question to the visitor is harmless and a statement is not.
            if final is None and "{" not in self.raw and ends_in_question_mark(self.raw):
                final = self.raw
            return self._advance(final) if isinstance(final, str) else ""
        self._draft.end()
        return self._advance(self._draft.shown)

    def _advance(self, words: str) -> str:
        words = words.lstrip()
        new = words[len(self.words) :] if words.startswith(self.words) else ""
        self.words += new
        return new
