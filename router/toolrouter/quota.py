"""Rate limiting per visitor, with fixed windows."""

import ipaddress
import math
import re
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from toolrouter.errors import Refusal, SettingsError

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_LIMIT = re.compile(rf"(\d{{1,9}}) ?(?:/|per) ?([1-9]\d{{0,4}})? ?({'|'.join(_SECONDS)})s?")
# These requests cost no model call, so each kind gets a multiple of the quota for questions.
_MULTIPLIERS = {"search": 5, "suggest": 30, "feedback": 5}
MAX_WINDOWS = 50_000  # Beyond this, the least recently used are evicted.


class Limit(NamedTuple):
    requests: int
    seconds: int


@dataclass(slots=True)
class _Window:
    """A count of requests. The window opens with a visitor's first request."""

    closes: float
    used: int = 0


class Quota:
    def __init__(self, rule: str) -> None:
        self._limits = parse_quota(rule)
        self._windows: OrderedDict[tuple[str, int], _Window] = OrderedDict()
        self.refused = 0

    async def spend(self, client: str, kind: str = "chat", rule: str | None = None) -> None:
        """Count one request, or raise a 429. Each kind and each `rule` is counted apart."""
        key, limits = f"{kind} {party(client)}", self._limits
        if rule:
            key, limits = f"{key} {rule}", parse_quota(rule)
        if not limits:
            return
        multiplier = _MULTIPLIERS.get(kind, 1)
        limits = [Limit(limit.requests * multiplier, limit.seconds) for limit in limits]
        if wait := math.ceil(await self._acquire(key, limits)):
            self.refused += 1
            message = f"Too many requests. Try again in {_format_duration(wait)}."
            raise Refusal(429, "quota", message, wait)

    async def _acquire(self, key: str, limits: list[Limit]) -> float:
        """Count the request and return 0. Over a limit, return the seconds to wait instead."""
        now = time.monotonic()
        windows = {limit: self._window(key, limit.seconds, now) for limit in limits}
        full = [window for limit, window in windows.items() if window.used >= limit.requests]
        if full:
            return max(window.closes for window in full) - now
        for window in windows.values():
            window.used += 1
        return 0

    def _window(self, key: str, seconds: int, now: float) -> _Window:
        window = self._windows.pop((key, seconds), None)
        if window is None or window.closes <= now:
            window = _Window(now + seconds)
        self._windows[key, seconds] = window
        if len(self._windows) > MAX_WINDOWS:
            self._windows.popitem(last=False)
        return window


def party(client: str) -> str:
    """The key that limits apply to. IPv6 counts by /64, since a subscriber owns a whole one."""
    if client.count(":") > 1:
        with suppress(ValueError):
            address = ipaddress.IPv6Address(client)
            return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), False))
    return client


def parse_quota(rule: str) -> list[Limit]:
    """Parse a rule such as `20/minute;200/day`. Of two limits on one period, the lower holds."""
    parts = [" ".join(part.split()) for part in re.split("[;,]", rule.lower()) if part.strip()]
    if parts == ["none"]:
        return []
    matches = [match for part in parts if (match := _LIMIT.fullmatch(part))]
    if not parts or len(matches) < len(parts):
        raise SettingsError(
            f"Cannot read the quota `{rule}`. Write it like `20/minute;200/day`, or `none`."
        )
    limits = [Limit(int(match[1]), int(match[2] or 1) * _SECONDS[match[3]]) for match in matches]
    lowest = {limit.seconds: limit for limit in sorted(limits, reverse=True)}
    return list(lowest.values())


def _format_duration(seconds: int) -> str:
    if seconds > 7200:
        return f"{math.ceil(seconds / 3600)} hours"
    if seconds > 120:
        return f"{math.ceil(seconds / 60)} minutes"
    return "1 second" if seconds == 1 else f"{seconds} seconds"
