"""How fast a model is, and so how long it is worth waiting for."""

import time

from toolrouter.errors import ModelError
from toolrouter.language import count_tokens
from toolrouter.model.interface import Prompt, Speed

SLOWEST = 2.0  # Tokens a second that a model not yet measured may read and write at.
TRICKLE = 0.5  # Tokens a second below which writing counts as broken.
GRACE = 15.0  # Seconds of silence that are always forgiven.
SLACK = 5  # A busy machine makes a call this many times slower than the last.
BLANKS = 256  # Whitespace characters in a row that mean it will never stop.
STALE = 30.0  # Seconds after which a slowdown may have passed.
TYPICAL = 200, 30  # Tokens that an answer takes to read and to write.


def size_of(prompt: Prompt) -> int:
    """About how many tokens the model must read."""
    messages = sum(count_tokens(message["content"]) + 4 for message in prompt.messages)
    return messages + sum(count_tokens(str(tool)) for tool in prompt.tools)


class Pace:
    """Keeps a `Speed` measured."""

    def __init__(self, speed: Speed, deadline: float) -> None:
        self.speed, self._deadline = speed, deadline
        self._range: dict[str, tuple[float, float]] = {}  # Slowest and fastest so far.
        self._measured_at = 0.0
        self._doubt = STALE
        self.grace = min(GRACE, deadline)

    def patience(self, read: int, written: int, known: bool = True) -> float:
        """Seconds after which a call of this size has hung."""
        seconds = (read + written) / SLOWEST
        if known and len(self._range) == 2:
            # The slowest seen: some servers count cached tokens as read, and so seem fast.
            slowest = Speed(
                min(self._range["read"][0], Speed.read), min(self._range["write"][0], Speed.write)
            )
            seconds = min(seconds, SLACK * slowest.seconds(read, written))
        return self.grace + seconds

    def record(self, kind: str, tokens: int, seconds: float) -> None:
        """Take in one timing of `read` or `write`. A few tokens show only the call's overhead."""
        if tokens < (16 if kind == "read" else 2) or seconds <= 0:
            return
        rate = tokens / seconds
        if kind in self._range:  # Averages time a token, so that a slowdown shows at once.
            rate = 1 / (0.6 / getattr(self.speed, kind) + 0.4 / rate)
        setattr(self.speed, kind, rate)
        slowest, fastest = self._range.get(kind, (rate, rate))
        self._range[kind] = min(slowest, rate), max(fastest, rate)
        self._measured_at = time.monotonic()

    def record_whole(self, read: int, written: int, seconds: float) -> None:
        """Take in a call timed only as a whole, by sharing its time out as expected."""
        expected = self.speed.seconds(read, written)
        for kind, tokens in (("read", read), ("write", written)):
            if tokens:
                self.record(kind, tokens, seconds * tokens / getattr(self.speed, kind) / expected)

    def relax(self, now: float) -> None:
        """Forget an old slowdown: a model thought too slow is not called, so never remeasured."""
        if now - self._measured_at < STALE or not self._range:
            return
        for kind, (_, fastest) in self._range.items():
            setattr(self.speed, kind, fastest)
        too_slow = self.speed.seconds(*TYPICAL) > self._deadline / 2
        if too_slow and now - self._measured_at > self._doubt:
            self._doubt = min(self._doubt * 2, 3600)  # It may simply be that slow.
            self.forget()

    def forget(self) -> None:
        self._range.clear()
        self.speed.read, self.speed.write = Speed.read, Speed.write


class Progress:
    """Watches one stream. Only words count: pings and blanks do not keep it alive."""

    def __init__(self, patience: float, grace: float) -> None:
        self.allowed = patience  # Seconds that the next words may take.
        self.reading = self.writing = 0.0
        self.tokens = 0
        self._grace, self._blanks = grace, 0

    def advance(self, text: str, waited: float) -> None:
        if self.tokens:
            self.writing += waited
        else:
            self.reading += waited
        self.allowed -= waited
        if words := text.rstrip():
            self._blanks = 0
            self.tokens += max(1, count_tokens(words.lstrip()) - 1)
            self.allowed = self._grace + min(0, self.tokens / TRICKLE - self.writing)
        self._blanks += len(text) - len(words)
        if self._blanks > BLANKS:
            raise ModelError("it writes endless whitespace")
