"""How often one visitor may ask."""

import ipaddress
import math
import re
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass

from toolrouter.errors import Refusal, SettingsError

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_LIMIT = re.compile(rf"(\d{{1,9}}) ?(?:/|per) ?([1-9]\d{{0,4}})? ?({'|'.join(_SECONDS)})s?")
# Multiples of the quota of questions. These cost no model call, and a search box asks often.
_MULTIPLIERS = {"search": 5, "suggest": 30, "feedback": 5}
MAX_WINDOWS = 50_000  # Beyond that, the least recently used are forgotten.

Limit = tuple[int, int]  # So many requests in so many seconds.


@dataclass(slots=True)
class _Window:
    """A count of requests, which starts with a visitor's first."""

    closes: float = 0.0
    used: int = 0


class Quota:
    def __init__(self, rule: str) -> None:
        self._limits = parse_quota(rule)
        self._windows: OrderedDict[tuple[str, int], _Window] = OrderedDict()
        self.refused = 0

    async def spend(self, client: str, what: str = "chat", rule: str | None = None) -> None:
        """Count one request of a kind, or refuse it. Those under another `rule` count apart."""
        key, limits = f"{what} {party(client)}", self._limits
        if rule:
            key, limits = f"{key} {rule}", parse_quota(rule)
        limits = [(most * _MULTIPLIERS.get(what, 1), span) for most, span in limits]
        if limits and (wait := math.ceil(await self._take(key, limits))):
            self.refused += 1
            raise Refusal(429, "quota", f"Too many requests. Try again in {_in_words(wait)}.", wait)

    async def _take(self, key: str, limits: list[Limit]) -> float:
        """Seconds until there is room. A refused request is not counted."""
        now = time.monotonic()
        windows = {limit: self._window(key, limit[1], now) for limit in limits}
        if full := [window.closes for (most, _), window in windows.items() if window.used >= most]:
            return max(full) - now
        for window in windows.values():
            window.used += 1
        return 0

    def _window(self, key: str, span: int, now: float) -> _Window:
        window = self._windows.pop((key, span), None)
        if window is None or window.closes <= now:
            window = _Window(now + span)
        self._windows[key, span] = window
        if len(self._windows) > MAX_WINDOWS:
            self._windows.popitem(last=False)
        return window


def party(client: str) -> str:
    """Who counts as one visitor. An IPv6 subscriber may pick any address of a /64."""
    if client.count(":") > 1:
        with suppress(ValueError):
            address = ipaddress.IPv6Address(client)
            return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), False))
    return client


def parse_quota(rule: str) -> list[Limit]:
    parts = [" ".join(part.split()) for part in re.split("[;,]", rule.lower()) if part.strip()]
    if parts == ["none"]:
        return []
    found = [match for part in parts if (match := _LIMIT.fullmatch(part))]
    if not parts or len(found) < len(parts):
        raise SettingsError(
            f"Cannot read the quota `{rule}`. Write it like `20/minute;200/day`, or `none`."
        )
    limits = [(int(match[1]), int(match[2] or 1) * _SECONDS[match[3]]) for match in found]
    strictest = {span: most for most, span in sorted(limits, reverse=True)}
    return [(most, span) for span, most in strictest.items()]


def _in_words(seconds: int) -> str:
    unit = "hour" if seconds > 7200 else "minute" if seconds > 120 else "second"
    return f"{math.ceil(seconds / _SECONDS[unit])} {unit}{'s' * (seconds > 1)}"
