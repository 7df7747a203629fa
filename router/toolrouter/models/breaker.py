"""Taking a failing server out of use until a probe finds it working."""

import logging
import time
from collections import Counter

from toolrouter.errors import ModelError
from toolrouter.models.errors import BadPrompt, NoCredit, RateLimited, Refused, Unreachable
from toolrouter.models.interface import State

MAX_FAILURES = 3  # In a row.
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 15.0  # Seconds between probes.
log = logging.getLogger(__name__)


class CircuitBreaker:
    def __init__(self, address: str) -> None:
        self.state: State = "loading"
        self.problem = ""
        self.probe_at: float | None = 0.0  # When the next probe is due, if one is.
        # Whether the call that failed was streamed. With None, a probe need not generate.
        self.failed_stream: bool | None = None
        self._address = address
        # Streamed and plain calls count apart, so that good decisions cannot hide broken answers.
        self._failures: Counter[bool] = Counter()
        self._pause = FIRST_PAUSE

    def is_probe_due(self) -> bool:
        return self.probe_at is not None and time.monotonic() >= self.probe_at

    def record_success(self, stream: bool) -> None:
        self._failures[stream] = 0
        self._pause = FIRST_PAUSE

    def record_failure(self, error: ModelError, stream: bool) -> None:
        if isinstance(error, BadPrompt) or self.state != "ready":
            return
        if isinstance(error, Refused):  # A probe tells whether it refuses every request.
            self.probe_at, self.failed_stream = 0.0, stream
            return
        self._failures[stream] += 1
        is_outage = isinstance(error, Unreachable | RateLimited)
        keeps_failing = not is_outage and self._failures[stream] >= MAX_FAILURES
        if keeps_failing or isinstance(error, NoCredit):  # Only generating shows a recovery.
            self.failed_stream = stream
            self.open(error)
        elif is_outage:
            self.open(error)

    def open(self, error: ModelError) -> None:
        """Take the server out of use, and schedule a probe."""
        self.problem = self.describe(error)
        if self.state != "down":
            log.warning("%s", self.problem)
        self.state = "down"
        pause = error.seconds if isinstance(error, RateLimited) else self._pause
        self.probe_at = time.monotonic() + pause
        self._pause = min(self._pause * 2, LONGEST_PAUSE)

    def close(self) -> None:
        """Put the server into use."""
        if self.state == "down":
            log.info("The model server at %s is back.", self._address)
        self.state, self.problem = "ready", ""
        self.probe_at = self.failed_stream = None
        self._failures.clear()

    def describe(self, error: ModelError) -> str:
        return f"The model server at {self._address} failed: {error}."
