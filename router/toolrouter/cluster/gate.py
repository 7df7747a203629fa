"""One line for the model across processes.

Each process keeps its own tickets, as it would alone, and tells Redis the whole list again and
again. So a lost reply or an emptied Redis mends itself, and a silent process loses its places.
"""

import asyncio
import secrets
from contextlib import suppress
from itertools import count

from toolrouter.agent.queue import Gate, Ticket
from toolrouter.cluster.link import PREFIX, Away, RedisLink, digest

LEASE = 5  # Seconds that a process may be silent.
RENEW, POLL = 1.0, 0.05  # Seconds between reports: with slots only, and with questions waiting.

# KEYS: the line, the leases. ARGV: the lease, the process, then pairs of a ticket and whether it
# holds a slot. A holder that Redis does not know, after an outage, goes to the front.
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
    def __init__(self, slots: int, queue: int, link: RedisLink) -> None:
        super().__init__(slots, queue)
        self._link, self._process, self._serial = link, secrets.token_hex(8), count()
        self._names: dict[Ticket, str] = {}
        self._stale = asyncio.Event()

    def _changed(self) -> None:
        self._stale.set()

    async def keep(self) -> None:
        while True:
            waiting = any(ticket.place != 0 for ticket in self.tickets)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL if waiting else RENEW):
                    await self._stale.wait()
            self._stale.clear()
            if self.tickets or self._names:
                await self.report()

    async def report(self) -> None:
        self._names = {each: self._names.get(each) or self._name(each) for each in self.tickets}
        own = {name: ticket for ticket, name in self._names.items()}
        pairs: list[str | int] = []
        for name, ticket in own.items():
            pairs += [name, int(ticket.place == 0)]
        keys = f"{PREFIX}line", f"{PREFIX}leases"
        try:
            names = await self._link.call("EVAL", _REPORT, 2, *keys, LEASE, self._process, *pairs)
        except Away:
            self._arrange(self.tickets)
            return
        line = [own.get(name) or Ticket(name.rpartition(":")[2]) for name in names]
        holders = [ticket for ticket in own.values() if ticket.place == 0]
        self._arrange(line)
        for ticket in holders:  # After an outage there may be more than `slots`, until they end.
            ticket.place = 0

    def _name(self, ticket: Ticket) -> str:
        ticket.party = ticket.party and digest(ticket.party)
        return f"{self._process}:{next(self._serial)}:{ticket.party}"
