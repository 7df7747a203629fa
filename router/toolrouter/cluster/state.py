"""Quota, conversations and pending confirmations, kept where every process finds them."""

from contextlib import suppress

import orjson

from toolrouter.cluster.link import PREFIX, Away, RedisLink, digest
from toolrouter.conversation import Conversation
from toolrouter.events import Json
from toolrouter.quota import Limit, Quota
from toolrouter.storage.conversations import Conversations
from toolrouter.storage.store import Store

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
# KEYS: an action, and its conversation's set of them. ARGV: the part (empty for the proposal),
# its value, and seconds to keep it.
_CLAIM = """
if ARGV[1] ~= '' and redis.call('EXISTS', KEYS[1]) == 0 then return 0 end
if redis.call('HSETNX', KEYS[1], ARGV[1], ARGV[2]) == 0 then return 0 end
if ARGV[1] == '' then
  redis.call('SADD', KEYS[2], KEYS[1])
  for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, ARGV[3]) end
end
return 1
"""


class SharedQuota(Quota):
    def __init__(self, rule: str, link: RedisLink) -> None:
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


async def add_tokens(link: RedisLink, day: str, tokens: int) -> int:
    """The day's tokens in all processes, or 0 while that cannot be known."""
    with suppress(Away):
        await link.call("SET", key := f"{PREFIX}tokens:{day}", 0, "NX", "EX", 2 * 86_400)
        return int(await link.call("INCRBY", key, tokens))
    return 0


class SharedConversations(Conversations):
    """Each is also kept in the file of the process that answered, for outages and the console."""

    def __init__(self, store: Store, days: float, link: RedisLink) -> None:
        super().__init__(store, days)
        self._link = link

    async def load(self, session: str) -> Conversation | None:
        body = None
        with suppress(Away):
            body = await self._link.call("GET", _key(session))
        if body == "":
            return None
        copies = [Conversation.from_json(body)] if body else []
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
            await self._link.call("DEL", _actions_of(session), *actions)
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
    """It has no local fallback: two processes could then each run the same write.

    An action is one hash, so a Redis that evicts keys cannot drop its verdict and keep the rest.
    """

    def __init__(self, link: RedisLink, seconds: int) -> None:
        self._link, self._seconds = link, seconds

    async def claim(self, key: str, value: Json) -> bool:
        action, _, part = key.partition(":")
        keys = _action(action), _actions_of(value.get("session", ""))
        given = part, orjson.dumps(value), self._seconds
        return bool(await self._link.call("EVAL", _CLAIM, 2, *keys, *given))

    async def read(self, key: str) -> Json | None:
        action, _, part = key.partition(":")
        body = await self._link.call("HGET", _action(action), part)
        return orjson.loads(body) if body else None


def _action(id: str) -> str:
    return f"{PREFIX}pending:{id}"
