"""Keeping a reasoning model's thoughts out of its answer."""

import re

_OPENERS = ("<think>", "<thinking>", "<thought>", "[THINK]")
_TAGS = (*_OPENERS, *(f"{tag[0]}/{tag[1:]}" for tag in _OPENERS))
_TAG = re.compile(f"({'|'.join(map(re.escape, _TAGS))})")
# Some templates open the thinking themselves, so that only its end is marked
# (langgenius/dify#17660). Either sign below only makes a model's first answer wait for its end.
_REASONERS = re.compile(r"\br1\b|qwq|think|reason|qwen3|glm|minimax|nemotron|exaone|kimi", re.I)
_MUSINGS = (
    *("okay", "ok,", "alright", "hmm", "so,", "first,", "let me", "let's", "i need", "i should"),
    *(
        "we need",
        "the user",
        "user ",
        "think",
        "好的",
        "好，",
        "嗯",
        "首先",
        "用户",
        "让我",
        "我需要",
    ),
)


class Spoken:
    """Lets through what the model says aloud: no thought, blank start or blank piece."""

    def __init__(self, starts_in_thought: bool | None = False, model: str = "") -> None:
        """`starts_in_thought` is None if unknown, and is updated once the reply shows it."""
        self.starts_in_thought = starts_in_thought
        self.began = self.thought = False
        self._suspect = bool(starts_in_thought or _REASONERS.search(model))
        self._watching = starts_in_thought is not False  # For an end that had no beginning.
        self._thinking = self._tagged = False
        self._held = self._unsaid = ""  # The former may turn out to be the start of a tag.

    @property
    def is_silent(self) -> bool:
        """It has said nothing, and not merely been held back on suspicion."""
        return not self.began and bool(self.starts_in_thought or not self._unsaid.strip())

    def feed(self, piece: str) -> str:
        *parts, rest = _TAG.split(self._held + piece)
        for text, tag in zip(parts[::2], parts[1::2], strict=True):
            self._unsaid += "" if self._thinking else text
            if tag not in _OPENERS and not self._tagged:
                self._unsaid, self.starts_in_thought = "", True
            self._thinking, self._watching = tag in _OPENERS, False
            self._tagged = self.thought = True
        tail = rest[max(rest.rfind("<"), rest.rfind("["), 0) :]
        self._held = tail if any(tag.startswith(tail) for tag in _TAGS) else ""
        self._unsaid += "" if self._thinking else rest.removesuffix(self._held)
        return "" if self._may_be_thought() else self._release()

    def finish(self, cut: bool = False) -> str:
        """What was held back, unless the cap may have cut a thought short."""
        if self._thinking or (cut and self._may_be_thought()):
            return ""
        if not cut and self._watching:  # Once it has shown both ways, the signs decide.
            self.starts_in_thought = None if self.starts_in_thought else False
        self._unsaid += self._held
        return self._release()

    def _may_be_thought(self) -> bool:
        start = self._unsaid.lstrip()[:12].lower()
        musing = any(start.startswith(each) or each.startswith(start) for each in _MUSINGS)
        return self._watching and not self.began and (self._suspect or musing)

    def _release(self) -> str:
        if not self._unsaid.strip():
            return ""
        text, self._unsaid = self._unsaid if self.began else self._unsaid.lstrip(), ""
        self.began = True
        return text
