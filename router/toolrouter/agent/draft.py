"""The model's answer as it arrives: without the tool calls and loops that it may slip into."""

import re

from toolrouter.agent.parsing import is_json, parse_decision

_STRUCTURE = ("{", "[", "`", "<")
_PROTOCOL_CALL = re.compile(r'<tool_call>|(?:```\w*\s*)?\{\s*"(?:calls|tool|final)"\s*:')
_ANY_CALL = re.compile(
    r"<tool_call>|(?:```\w*\s*)?(?:\[\s*)?\{\s*"
    r"""(?:["'“]?(?:tool\w*|final|function|action)["'”]?\s*:"""
    r"""|"name":\s*"[\w.-]+",\s*"(?:arg|param))"""
)
_MAY_BECOME_CALL = re.compile(r"(?:`{1,3}\w*\s*)?(?:[\[{<][^}\]>]{0,64})?\s*\Z")
_SENTENCE = re.compile(r".+?(?:[.!?](?=\s)|[。！？\n]|\Z)", re.S)
_STUTTER = re.compile(r"(.{2,60}?)\1{4,}\Z", re.S)
_MAX_REPEATS = 2  # Of a sentence in numbered steps, such as "Click Next."
_STEP = re.compile(r"(?:^|\n) *\d{1,2}[.)、]? *\Z")


class Draft:
    """Passes text on as it comes, holding back only what may turn out to be JSON or a loop."""

    def __init__(self, is_capable: bool = False) -> None:
        """A capable model keeps to the protocol and does not loop, so less is held back."""
        self._is_capable = is_capable
        self.raw = ""
        self.shown = ""
        self.is_over = False  # Nothing worth showing can follow.

    def add(self, piece: str) -> str:
        """Take the next piece, and return what the visitor may now see."""
        self.raw = (self.raw + piece).lstrip()
        if self.raw.startswith(_STRUCTURE) and (len(self.raw) < 24 or is_json(self.raw)):
            return ""
        text = self._usable_text(ended=False)
        text = _STEP.sub("", text)  # A step's number waits for its words.
        undecided = _MAY_BECOME_CALL.search(text, max(0, len(text) - 88))
        return self._show(text[: undecided.start()] if undecided and not self.is_over else text)

    def end(self) -> str:
        """Return what was held back, if it is fit to show."""
        if is_json(self.raw):  # The model is still deciding, though it may have put words inside.
            final = parse_decision(self.raw)
            return self._show(final) if isinstance(final, str) and not self.shown else ""
        if self.is_over and self.shown:
            return ""
        return self._show(self._usable_text(ended=not self.is_over))

    def _usable_text(self, ended: bool) -> str:
        """The text up to any tool call or repetition."""
        text = self.raw
        if call := (_PROTOCOL_CALL if self._is_capable else _ANY_CALL).search(text):
            text, self.is_over = text[: call.start()], True
        return text if self._is_capable else self._before_repetition(text, ended)

    def _before_repetition(self, text: str, ended: bool) -> str:
        stutter = _STUTTER.search(text, max(0, len(text) - 300))
        if stutter and len(stutter[0]) > 24 and any(map(str.isalpha, stutter[1])):  # Not "-----".
            text, self.is_over = text[: stutter.end(1)], True
        if "```" in text:  # Code repeats itself for good reasons.
            return text
        seen: list[str] = []
        for match in _SENTENCE.finditer(text):
            sentence = match[0].strip()
            repeats = sum(earlier.startswith(sentence) for earlier in seen)
            if repeats > _MAX_REPEATS or (repeats and not _STEP.search(text, 0, match.start())):
                if not text[match.end() :].strip():  # The last sentence may still turn out new.
                    return text if ended and sentence not in seen else text[: match.start()]
                # A list may say the same twice; twice running, or three times, is a loop.
                if seen[-1:] == [sentence] or seen.count(sentence) > 1:
                    self.is_over = True
                    return text[: match.start()]
            if len(sentence) > 5:
                seen.append(sentence)
        return text

    def _show(self, text: str) -> str:
        new = text.rstrip()[len(self.shown) :]
        self.shown += new
        return new
