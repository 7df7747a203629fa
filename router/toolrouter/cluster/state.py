"""Quota, conversations and pending confirmations, kept where every process finds them."""

from contextlib import suppress

import orjson

from toolrouter.cluster.link import PREFIX, Away, Link, digest
from toolrouter.conversations import Conversation, Conversations
from toolrouter.events import Json
from toolrouter.quota import Limit, Quota
from toolrouter.store import Store

# KEYS: a counter for each limit. ARGV: pairs of requests and seconds. Gives the milliseconds
# until there is room.
_TAKE = """
local wait = 0
for i, key in ipairs(KEYS) do
  redis.call('SET', key, 0, 'NX', 'EX', ARGV[2 * i])
  if tonumber(redis.call('GET', key)) >= tonumber(ARGV[2 * i - 1]) then
    wait = math.max(wait, redis.call('PTTL', key), 1)
  end
end
if wait == 0 then
  for _, key in ipairs(KEYS) do redis.call('INCR', key) end
end
return wait
"""


class SharedQuota(Quota):
    def __init__(self, rule: str, link: Link) -> None:
        super().__init__(rule)
        self._link = link

    async def _take(self, key: str, limits: list[Limit]) -> float:
        keys = [f"{PREFIX}quota:{digest(key)}:{span}" for _, span in limits]
        numbers = [number for limit in limits for number in limit]
        try:
            wait: int = await self._link.call("EVAL", _TAKE, len(keys), *keys, *numbers)
        except Away:
            return await super()._take(key, limits)
        if not wait:  # Counted here too, so that an outage hands out no fresh allowance.
            await super()._take(key, limits)
        return wait / 1000


class SharedConversations(Conversations):
    """Each is also kept in the file of the process that answered, for outages and the console."""

    def __init__(self, store: Store, days: float, link: Link) -> None:
        super().__init__(store, days)
        self._link = link

    async def load(self, session: str) -> Conversation | None:
        body = None
        with suppress(Away):
            body = await self._link.call("GET", _key(session))
        if body == "":
            return None
        copies = [Conversation(**orjson.loads(body))] if body else []
        if own := await super().load(session):
            copies.append(own)
        return max(copies, key=lambda copy: copy.updated, default=None)

    async def save(self, conversation: Conversation) -> None:
        await super().save(conversation)
        await self._keep(conversation.id, orjson.dumps(conversation))

    async def delete(self, session: str) -> bool:
        known = await self.load(session) is not None
        with suppress(Away):
            actions = await self._link.call("SMEMBERS", _actions_of(session))
            keys = [f"{PREFIX}action:{key}{part}" for key in actions for part in ("", ":outcome")]
            await self._link.call("DEL", _actions_of(session), *keys)
        if known:  # A blank, or another process would bring it back from its own file.
            await self._keep(session, b"")
        return await super().delete(session) or known

    async def _keep(self, session: str, body: bytes) -> None:
        with suppress(Away):
            await self._link.call("SET", _key(session), body, "EX", int(self._lifetime) + 1)


def _key(session: str) -> str:
    return f"{PREFIX}conversation:{session}"


def _actions_of(session: str) -> str:
    return f"{PREFIX}actions:{session}"


class SharedPending:
    """It has no local fallback: two processes could then each run the same write."""

    def __init__(self, link: Link, seconds: int) -> None:
        self._link, self._seconds = link, seconds

    async def claim(self, key: str, value: Json) -> bool:
        if session := value.get("session"):  # A proposal, which goes when its conversation does.
            await self._link.call("SADD", _actions_of(session), key)
            await self._link.call("EXPIRE", _actions_of(session), self._seconds)
        command = "SET", f"{PREFIX}action:{key}", orjson.dumps(value), "NX", "EX", self._seconds
        return bool(await self._link.call(*command))

    async def read(self, key: str) -> Json | None:
        body = await self._link.call("GET", f"{PREFIX}action:{key}")
        return orjson.loads(body) if body else None
