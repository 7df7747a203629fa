"""The connection to Redis or Valkey, with a circuit breaker for outages."""

import asyncio
import hashlib
import logging
from contextlib import suppress
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import RedisError

from toolrouter.errors import SettingsError, ToolrouterError

PREFIX = "toolrouter:"
TIMEOUT = 1.5  # Seconds to wait for a reply.
log = logging.getLogger(__name__)


class RedisUnavailable(ToolrouterError):
    """Redis gave no reply. The command may or may not have run."""


class RedisConnection:
    def __init__(self, url: str, troubles: set[str]) -> None:
        try:
            # A pool's connections never retry a command, so none can run twice.
            # The timeout is in `_send`. The client's own uses `wait_for`, which on Python 3.11 can
            # swallow a cancellation and so keep the service from stopping.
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
    def _is_down(self) -> bool:
        return "redis" in self._troubles

    async def call(self, *command: str | float | bytes) -> Any:
        """Run a command. During an outage, fail at once: only `probe` still tries the server."""
        if self._is_down:
            raise RedisUnavailable("Redis is unavailable.")
        return await self._send(*command)

    async def probe(self) -> None:
        """Check the server, and end the outage if it answers."""
        with suppress(RedisUnavailable):
            # A write, because a full or read-only server still answers PING.
            await self._send("SET", f"{PREFIX}probe", 1, "EX", 60)
            if self._is_down:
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
            async with asyncio.timeout(TIMEOUT):
                return await self._redis.execute_command(*command)  # type: ignore[no-untyped-call]
        except (RedisError, OSError) as exc:
            if not self._is_down:
                self._troubles.add("redis")
                log.warning(
                    "Redis failed: %s. Until it is back, this process keeps limits of its own and "
                    "refuses writes. Check the server, and `redis_url`.",
                    str(exc).rstrip(".") or "it does not reply",
                )
            raise RedisUnavailable("Redis is unavailable.") from exc


def digest(text: str) -> str:
    """A short hash, so that Redis holds no visitor's address or identity."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
