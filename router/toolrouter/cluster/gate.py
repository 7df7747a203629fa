"""One queue for the model, shared by all processes.

Each process keeps its own tickets and regularly reports all of them to Redis. The next report
therefore repairs a lost reply or an emptied Redis, and a process that stops reporting loses its
places when its lease ends.
"""

import asyncio
import secrets
from contextlib import suppress
from itertools import count

from toolrouter.agent.queue import Gate, Ticket
from toolrouter.cluster.connection import PREFIX, RedisConnection, RedisUnavailable, digest

LEASE = 5  # Seconds after its last report for which a process keeps its places.
_RENEW_INTERVAL = 1.0  # Seconds between reports while this process only holds slots.
_POLL_INTERVAL = 0.05  # Seconds between reports while it has questions waiting.

# Replaces one process's tickets in the queue, and returns the whole queue.
# KEYS: the queue, the leases. ARGV: the lease, the process, then pairs of a ticket and whether it
# holds a slot. After an outage, a slot holder that Redis does not know goes to the front.
_REPORT = """
local now, me, mine = tonumber(redis.call('TIME')[1]), ARGV[2], {}
redis.call('ZADD', KEYS[2], now + ARGV[1], me)
redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', now - 1)
local last = tonumber(redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2] or 0)
for i = 3, #ARGV, 2 do
  mine[ARGV[i]] = true
  last = last + redis.call('ZADD', KEYS[1], 'NX', ARGV[i + 1] == '1' and 0 or last + 1, ARGV[i])
end
for _, ticket in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1)) do
  local process = string.match(ticket, '^[^:]*')
  if (process == me and not mine[ticket]) or not redis.call('ZSCORE', KEYS[2], process) then
    redis.call('ZREM', KEYS[1], ticket)
  end
end
return redis.call('ZRANGE', KEYS[1], 0, -1)
"""


class SharedGate(Gate):
    def __init__(self, slots: int, queue: int, redis: RedisConnection) -> None:
        super().__init__(slots, queue)
        self._redis = redis
        self._process = secrets.token_hex(8)
        self._serial = count()
        self._names: dict[Ticket, str] = {}  # Each ticket's name in Redis, as last reported.
        self._needs_report = asyncio.Event()

    def _changed(self) -> None:
        self._needs_report.set()

    async def keep_reporting(self) -> None:
        """Report after each change and at intervals, until cancelled."""
        while True:
            is_waiting = any(ticket.place != 0 for ticket in self.tickets)
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_INTERVAL if is_waiting else _RENEW_INTERVAL):
                    await self._needs_report.wait()
            self._needs_report.clear()
            if self.tickets or self._names:
                await self.report()

    async def report(self) -> None:
        """Send this process's tickets to Redis, and take their places from the shared queue."""
        self._names = {
            ticket: self._names.get(ticket) or self._new_name(ticket) for ticket in self.tickets
        }
        own = {name: ticket for ticket, name in self._names.items()}
        args: list[str | int] = [LEASE, self._process]
        for name, ticket in own.items():
            args += [name, int(ticket.place == 0)]
        keys = f"{PREFIX}line", f"{PREFIX}leases"
        try:
            names = await self._redis.call("EVAL", _REPORT, 2, *keys, *args)
        except RedisUnavailable:
            self._arrange(self.tickets)
            return
        holders = [ticket for ticket in own.values() if ticket.place == 0]
        self._arrange([own.get(name) or Ticket(name.rpartition(":")[2]) for name in names])
        # A holder keeps its slot, even if an outage has left more holders than slots.
        for ticket in holders:
            ticket.place = 0

    def _new_name(self, ticket: Ticket) -> str:
        # Hash the local ticket's party too, so that it equals that visitor's in other processes.
        if ticket.party:
            ticket.party = digest(ticket.party)
        return f"{self._process}:{next(self._serial)}:{ticket.party}"
