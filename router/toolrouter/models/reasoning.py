"""Keeping a reasoning model's thoughts out of its answer.

Some chat templates open the thought themselves, so that the reply marks only its end
(langgenius/dify#17660). Until a reply has shown whether a model does that, its replies are held
back to their end. The exception is a first reply that shows no sign of thinking, which is streamed.
"""

import re
from dataclasses import dataclass

from toolrouter.models.families import CAPABLE_BILLIONS, billions_in

_OPENING_TAGS = ("<think>", "<thinking>", "<thought>", "[THINK]")
_TAGS = (*_OPENING_TAGS, "</think>", "</thinking>", "</thought>", "[/THINK]")
_TAG = re.compile("|".join(map(re.escape, _TAGS)))
_REASONING_NAMES = re.compile(
    r"\br1\b|qwq|think|reason|qwen3|glm|minimax|nemotron|exaone|kimi", re.IGNORECASE
)
_THOUGHT_STARTS = (
    *("okay", "ok,", "alright", "hmm", "so,", "first,", "let me", "let's", "i need", "i should"),
    *("we need", "the user", "user ", "think"),
    *("好的", "好，", "嗯", "首先", "用户", "让我", "我需要"),
)


@dataclass
class ReasoningProfile:
    """What is known of how one model on one server thinks."""

    starts_in_thought: bool | None = None  # None until a reply has shown it.
    distrusted: bool = False  # While that is unknown, every reply is held back.
    fills_cap: bool = False  # Its thoughts have used up a token cap.

    @classmethod
    def of_name(cls, name: str) -> "ReasoningProfile":
        # A size in the name means open weights, which anyone may serve with any template.
        is_large_and_open = (billions_in(name) or 0) >= CAPABLE_BILLIONS
        return cls(distrusted=is_large_and_open or bool(_REASONING_NAMES.search(name)))


class ReasoningFilter:
    """Passes on one reply without its thoughts, its leading whitespace or any blank piece."""

    def __init__(self, profile: ReasoningProfile) -> None:
        self.started = False  # Some text has been passed on.
        self.saw_thought = False
        self._profile = profile
        self._in_thought = self._delimited = self._is_json = False
        self._unread = ""  # May turn out to be the start of a tag.
        self._held = ""  # Text outside any tag that has not been passed on.

    @property
    def is_empty(self) -> bool:
        """Whether there was no answer at all, as opposed to one that is held back."""
        return not self.started and bool(self._profile.starts_in_thought or not self._held.strip())

    def feed(self, piece: str, separate_thought: str = "") -> str:
        """The text that can be shown now. A server may send thoughts in a field of their own."""
        if separate_thought:
            self._delimit(starts_in_thought=False)
        self._unread += piece
        while not self._check_json() and (tag := _TAG.search(self._unread)):
            self._take(tag.start())
            self._unread = self._unread.removeprefix(tag[0])
            self._in_thought = tag[0] in _OPENING_TAGS
            self._delimit(starts_in_thought=not self._in_thought)
        self._take(len(self._unread) if self._is_json else _partial_tag_start(self._unread))
        return "" if self._may_be_thought() else self._release()

    def finish(self, cut: bool = False) -> str:
        """The text that was held back, unless the token cap may have cut a thought short."""
        if self._in_thought or (cut and self._may_be_thought()):
            return ""
        self._take(len(self._unread))
        text = self._release()
        if self.started and not (cut or self._delimited or self._is_json):
            # A model that has started in thought before needs two replies to clear it.
            self._profile.starts_in_thought = None if self._profile.starts_in_thought else False
        return text

    def _check_json(self) -> bool:
        """Whether the answer is a JSON object. A tag inside one is only somebody's words."""
        if not (self.started or self._in_thought):
            self._is_json = (self._held + self._unread).lstrip().startswith("{")
        return self._is_json

    def _take(self, end: int) -> None:
        if not self._in_thought:
            self._held += self._unread[:end]
        self._unread = self._unread[end:]

    def _delimit(self, starts_in_thought: bool) -> None:
        """Note where a thought starts or ends. The first such mark shows how the model thinks."""
        if not self._delimited:
            self._profile.starts_in_thought = starts_in_thought
            if starts_in_thought:
                self._held, self._profile.distrusted = "", True
        self._delimited = self.saw_thought = True

    def _may_be_thought(self) -> bool:
        if self.started or self._delimited or self._is_json:
            return False
        if self._profile.starts_in_thought is False:
            return False
        start = self._held.lstrip()[:12].lower()
        return self._profile.distrusted or any(
            start.startswith(words) or words.startswith(start) for words in _THOUGHT_STARTS
        )

    def _release(self) -> str:
        if not self._held.strip():
            return ""
        text, self._held = self._held, ""
        if self.started:
            return text
        self.started = True
        if not self._is_json:  # The reader may leave before this reply shows what it was.
            self._profile.distrusted = True
        return text.lstrip()


def _partial_tag_start(text: str) -> int:
    """Where an unfinished tag begins at the end of the text, or else the text's length."""
    start = max(text.rfind("<"), text.rfind("["), 0)
    return start if any(tag.startswith(text[start:]) for tag in _TAGS) else len(text)
