"""The quota, token count, conversations and pending confirmations that processes share."""

from contextlib import suppress

import orjson

from toolrouter.cluster.connection import PREFIX, RedisConnection, RedisUnavailable, digest
from toolrouter.conversation import Conversation
from toolrouter.events import Json
from toolrouter.quota import Limit, Quota
from toolrouter.storage.conversations import Conversations
from toolrouter.storage.store import Store

# KEYS: a counter for each limit. ARGV: pairs of requests and seconds. Returns 0 if the request
# was counted, and otherwise the milliseconds to wait.
_ACQUIRE = """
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
# Sets a field of an action's hash, and returns 1, only if it is not set yet.
# KEYS: the action, its conversation's set of actions. ARGV: the field (empty for the proposal,
# which must come first), its value, and the TTL in seconds.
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
    def __init__(self, rule: str, redis: RedisConnection) -> None:
        super().__init__(rule)
        self._redis = redis

    async def _acquire(self, key: str, limits: list[Limit]) -> float:
        keys = [f"{PREFIX}quota:{digest(key)}:{limit.seconds}" for limit in limits]
        numbers = [number for limit in limits for number in limit]
        try:
            wait_ms: int = await self._redis.call("EVAL", _ACQUIRE, len(keys), *keys, *numbers)
        except RedisUnavailable:
            return await super()._acquire(key, limits)
        if not wait_ms:  # Count locally too, so that an outage does not reset the quota.
            await super()._acquire(key, limits)
        return wait_ms / 1000


async def add_tokens(redis: RedisConnection, day: str, tokens: int) -> int:
    """Add to the day's token count, and return the total of all processes. 0 in an outage."""
    key = f"{PREFIX}tokens:{day}"
    with suppress(RedisUnavailable):
        await redis.call("SET", key, 0, "NX", "EX", 2 * 86_400)
        return int(await redis.call("INCRBY", key, tokens))
    return 0


class SharedConversations(Conversations):
    """Conversations in Redis, with a copy in this process's SQLite for outages and the console."""

    def __init__(self, store: Store, days: float, redis: RedisConnection) -> None:
        super().__init__(store, days)
        self._redis = redis

    async def load(self, session: str) -> Conversation | None:
        body = None
        with suppress(RedisUnavailable):
            body = await self._redis.call("GET", _conversation_key(session))
        if body == "":  # Deleted.
            return None
        copies = [Conversation.from_json(body)] if body else []
        if local := await super().load(session):
            copies.append(local)
        return max(copies, key=lambda copy: copy.updated, default=None)

    async def save(self, conversation: Conversation) -> None:
        await super().save(conversation)
        await self._share(conversation.id, orjson.dumps(conversation))

    async def delete(self, session: str) -> bool:
        existed = await self.load(session) is not None
        with suppress(RedisUnavailable):
            actions = await self._redis.call("SMEMBERS", _session_actions_key(session))
            await self._redis.call("DEL", _session_actions_key(session), *actions)
        if existed:  # Leave a tombstone, or another process would load it from its own SQLite.
            await self._share(session, b"")
        return await super().delete(session) or existed

    async def _share(self, session: str, body: bytes) -> None:
        with suppress(RedisUnavailable):
            await self._redis.call(
                "SET", _conversation_key(session), body, "EX", int(self._ttl) + 1
            )


def _conversation_key(session: str) -> str:
    return f"{PREFIX}conversation:{session}"


def _session_actions_key(session: str) -> str:
    return f"{PREFIX}actions:{session}"


class SharedClaims:
    """Pending actions in Redis. A local fallback would let two processes run the same write.

    An action is one hash, so that eviction cannot drop its verdict and keep its proposal.
    """

    def __init__(self, redis: RedisConnection, ttl: int) -> None:
        self._redis = redis
        self._ttl = ttl

    async def claim(self, key: str, value: Json) -> bool:
        action, _, field = key.partition(":")  # "ID", "ID:verdict" or "ID:outcome"
        keys = _action_key(action), _session_actions_key(value.get("session", ""))
        args = field, orjson.dumps(value), self._ttl
        return bool(await self._redis.call("EVAL", _CLAIM, 2, *keys, *args))

    async def read(self, key: str) -> Json | None:
        action, _, field = key.partition(":")
        body = await self._redis.call("HGET", _action_key(action), field)
        return orjson.loads(body) if body else None


def _action_key(action: str) -> str:
    return f"{PREFIX}pending:{action}"
