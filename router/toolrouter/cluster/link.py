"""The connection to Redis or Valkey, and whether it can be relied on just now."""

import asyncio
import hashlib
import logging
from contextlib import suppress
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import RedisError

from toolrouter.errors import SettingsError, ToolrouterError

PREFIX = "toolrouter:"
PATIENCE = 1.5  # Seconds for a reply.
log = logging.getLogger(__name__)


class Away(ToolrouterError):
    """Redis gave no reply. The command may or may not have run."""


class RedisLink:
    def __init__(self, url: str, troubles: set[str]) -> None:
        try:
            # A pool's connections never retry a command, which could run it twice.
            # `_send` keeps the time. The client's own limit would use `wait_for`, which on
            # Python 3.11 can swallow a cancellation, and the service would then never stop.
            pool = BlockingConnectionPool.from_url(
                url, max_connections=32, decode_responses=True, socket_timeout=None
            )
        except ValueError as exc:
            raise SettingsError(
                "Cannot read `redis_url`. Write it like redis://127.0.0.1:6379/0."
            ) from exc
        self._redis = Redis.from_pool(pool)
        self._troubles = troubles

    @property
    def away(self) -> bool:
        return "redis" in self._troubles

    async def call(self, *command: str | float | bytes) -> Any:
        """Once Redis is known to be away, fail at once: only `watch` goes on waiting for it."""
        if self.away:
            raise Away("Redis is away.")
        return await self._send(*command)

    async def probe(self) -> None:
        with suppress(Away):
            # A write, because a full or read-only server still answers PING.
            await self._send("SET", f"{PREFIX}probe", 1, "EX", 60)
            if self.away:
                self._troubles.discard("redis")
                log.info("Redis is back, and limits are shared again.")

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self.probe()

    async def close(self) -> None:
        await self._redis.aclose()

    async def _send(self, *command: str | float | bytes) -> Any:
        try:
            async with asyncio.timeout(PATIENCE):
                return await self._redis.execute_command(*command)  # type: ignore[no-untyped-call]
        except (RedisError, OSError) as exc:
            if not self.away:
                self._troubles.add("redis")
                log.warning(
                    "Redis failed: %s. Until it is back, this process keeps limits of its own and "
                    "refuses writes. Check the server, and `redis_url`.",
                    str(exc).rstrip(".") or "it does not reply",
                )
            raise Away("Redis is away.") from exc


def digest(text: str) -> str:
    """A short stand-in for a visitor's address or identity."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
