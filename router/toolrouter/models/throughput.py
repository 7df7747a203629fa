"""How fast a model is, and so how long to wait for it."""

import time
from dataclasses import replace
from typing import Literal

from toolrouter.errors import ModelError
from toolrouter.language.detection import count_tokens
from toolrouter.models.interface import Speed

HOSTED_SPEED = Speed(read=2000.0, write=40.0)
UNMEASURED_SPEED = Speed(read=2.0, write=2.0)  # The slowest model that is still waited for.
MIN_WRITE_SPEED = 0.5  # Tokens a second, below which a stream counts as broken.
GRACE_SECONDS = 15.0  # A silence this long is always allowed.
SLOWDOWN = 5  # How many times slower than before a call may be on a busy machine.
MAX_WHITESPACE = 256  # Characters in a row, after which the model will never stop.
STALE_SECONDS = 30.0  # A slowdown that was measured so long ago may have passed.
TYPICAL_ANSWER = 200, 30  # Tokens read and written.

Phase = Literal["read", "write"]


class Throughput:
    """Measures a model's `speed`."""

    def __init__(self, deadline: float, hosted: bool = False) -> None:
        self._assumed = HOSTED_SPEED if hosted else Speed()
        self.speed = replace(self._assumed)
        self.grace = min(GRACE_SECONDS, deadline)
        self._deadline, self._hosted = deadline, hosted
        self._slowest: dict[Phase, float] = {}
        self._fastest: dict[Phase, float] = {}
        self._measured_at = 0.0
        self._reset_after = STALE_SECONDS

    def timeout(self, read: int, written: int, measured: bool = True) -> float:
        """Seconds after which a call of this size has hung."""
        seconds = UNMEASURED_SPEED.seconds(read, written)
        has_both_phases = len(self._slowest) == 2
        if measured and (self._hosted or has_both_phases):
            # Some servers count cached tokens as read and so seem fast, hence the slowest seen.
            slowest = Speed()
            for phase, rate in self._slowest.items():
                setattr(slowest, phase, min(rate, getattr(slowest, phase)))
            seconds = min(seconds, SLOWDOWN * slowest.seconds(read, written))
        return self.grace + seconds

    def record(self, phase: Phase, tokens: int, seconds: float, exact: bool = False) -> None:
        """Add one timing, which is `exact` if the server made it."""
        too_few = tokens < (16 if phase == "read" else 2)  # They show only the call's overhead.
        if too_few or seconds <= 0:
            return
        rate = tokens / seconds
        if self._hosted and phase == "read" and not exact:
            # The wait for a provider's first word is mostly network, queue and hidden reasoning.
            rate = max(rate, HOSTED_SPEED.read)
        if phase in self._slowest:  # Averaging the time per token shows a slowdown at once.
            rate = 1 / (0.6 / getattr(self.speed, phase) + 0.4 / rate)
        setattr(self.speed, phase, rate)
        self._slowest[phase] = min(rate, self._slowest.get(phase, rate))
        self._fastest[phase] = max(rate, self._fastest.get(phase, rate))
        self._measured_at = time.monotonic()

    def record_total(self, read: int, written: int, seconds: float) -> None:
        """Add a call that was only timed as a whole, dividing its time as expected."""
        if expected := self.speed.seconds(read, written):
            reading = seconds * self.speed.seconds(read, 0) / expected
            self.record("read", read, reading)
            self.record("write", written, seconds - reading)

    def expire(self, now: float) -> None:
        """Drop an old slowdown, since a model thought too slow is never called and remeasured."""
        age = now - self._measured_at
        if age < STALE_SECONDS or not self._fastest:
            return
        for phase, rate in self._fastest.items():
            setattr(self.speed, phase, rate)
        if self.speed.seconds(*TYPICAL_ANSWER) > self._deadline / 2 and age > self._reset_after:
            self._reset_after = min(self._reset_after * 2, 3600)  # It may really be that slow.
            self.reset()

    def reset(self) -> None:
        self._slowest.clear()
        self._fastest.clear()
        self.speed.read, self.speed.write = self._assumed.read, self._assumed.write


class Watchdog:
    """Times one reply. Only words count as progress: pings and whitespace do not."""

    def __init__(self, timeout: float, grace: float) -> None:
        self.timeout = timeout  # Seconds that the next words may take.
        self.reading = self.writing = 0.0  # Seconds before the first word, and since.
        self.tokens = 0
        self._grace, self._whitespace = grace, 0

    def advance(self, text: str, waited: float) -> None:
        if self.tokens:
            self.writing += waited
        else:
            self.reading += waited
        self.timeout -= waited
        if words := text.rstrip():
            self._whitespace = 0
            self.tokens += max(1, count_tokens(words.lstrip()) - 1)
            behind = max(0, self.writing - self.tokens / MIN_WRITE_SPEED)
            self.timeout = self._grace - behind
        self._whitespace += len(text) - len(words)
        if self._whitespace > MAX_WHITESPACE:
            raise ModelError("it writes endless whitespace")
