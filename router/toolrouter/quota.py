"""How often one visitor may ask."""

import math
import time

from limits import parse_many
from limits.aio.storage import MemoryStorage
from limits.aio.strategies import MovingWindowRateLimiter

from toolrouter.errors import Refusal, SettingsError


class Quota:
    def __init__(self, rule: str) -> None:
        try:
            self._limits = [] if rule.strip().lower() == "none" else parse_many(rule)
        except ValueError as exc:
            raise SettingsError(
                f"Cannot read the quota `{rule}`. Write it like `20/minute;200/day`, or `none`."
            ) from exc
        self._limiter = MovingWindowRateLimiter(MemoryStorage())

    async def spend(self, client: str, what: str = "chat") -> None:
        """Count one request of a kind (`chat`, `search`, `feedback`), or refuse it."""
        for limit in self._limits:
            if not await self._limiter.hit(limit, what, client):
                window = await self._limiter.get_window_stats(limit, what, client)
                wait = max(1, math.ceil(window.reset_time - time.time()))
                raise Refusal(
                    429, "quota", f"Too many requests. Try again in {wait} seconds.", wait
                )
