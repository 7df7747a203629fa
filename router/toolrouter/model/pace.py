"""How fast a model is, and so how long it is worth waiting for."""

import time

from toolrouter.errors import ModelError
from toolrouter.language import count_tokens
from toolrouter.model import Prompt, Speed

SLOWEST = 2.0  # Tokens a second that a model not yet measured may read and write at.
TRICKLE = 0.5  # Tokens a second below which writing counts as broken.
GRACE = 15.0  # Seconds of silence that are always forgiven.
SLACK = 5  # A busy machine makes a call this many times slower than the last.
BLANKS = 256  # Whitespace characters in a row that mean it will never stop.
WORTH_TRYING = Speed(read=20, write=2)


def size_of(prompt: Prompt) -> int:
    """About how many tokens the model must read."""
    messages = sum(count_tokens(message["content"]) + 4 for message in prompt.messages)
    return messages + sum(count_tokens(str(tool)) for tool in prompt.tools)


class Pace:
    """Keeps a `Speed` measured."""

    def __init__(self, speed: Speed) -> None:
        self.speed = speed
        self._best: dict[str, float] = {}
        self._measured_at = 0.0

    def patience(self, read: int, written: int) -> float:
        """Seconds after which a call of this size has hung."""
        slowest = (read + written) / SLOWEST
        if len(self._best) < 2:
            return GRACE + slowest
        return GRACE + min(slowest, SLACK * self.speed.seconds(read, written))

    def record(self, kind: str, tokens: int, seconds: float) -> None:
        """Take in one timing of `read` or `write`. A few tokens show only the call's overhead."""
        if tokens < (16 if kind == "read" else 2) or seconds <= 0:
            return
        rate = tokens / seconds
        if kind in self._best:  # Averages time a token, so that a slowdown shows at once.
            rate = 1 / (0.6 / getattr(self.speed, kind) + 0.4 / rate)
        setattr(self.speed, kind, rate)
        self._best[kind] = max(rate, self._best.get(kind, 0))
        self._measured_at = time.monotonic()

    def record_whole(self, read: int, written: int, seconds: float) -> None:
        """Take in a call timed only as a whole, by sharing its time out as expected."""
        expected = self.speed.seconds(read, written)
        for kind, tokens in (("read", read), ("write", written)):
            if tokens:
                self.record(kind, tokens, seconds * tokens / getattr(self.speed, kind) / expected)

    def relax(self) -> None:
        """Forget an old slowdown: a model thought too slow is not called, so never remeasured."""
        if time.monotonic() - self._measured_at > 30:
            for kind, best in self._best.items():
                setattr(self.speed, kind, max(best, getattr(WORTH_TRYING, kind)))


class Progress:
    """Watches one stream. Only words count: pings and blanks do not keep it alive."""

    def __init__(self, patience: float) -> None:
        self.allowed = patience  # Seconds that the next words may take.
        self.reading = self.writing = 0.0
        self.tokens = 0
        self._blanks = 0

    def advance(self, text: str, waited: float) -> None:
        if self.tokens:
            self.writing += waited
        else:
            self.reading += waited
        self.allowed -= waited
        if words := text.rstrip():
            self._blanks = 0
            self.tokens += max(1, count_tokens(words.lstrip()) - 1)
            self.allowed = min(GRACE, GRACE + self.tokens / TRICKLE - self.writing)
        self._blanks += len(text) - len(words)
        if self._blanks > BLANKS:
            raise ModelError("it writes endless whitespace")
