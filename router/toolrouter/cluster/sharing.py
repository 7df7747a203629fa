"""Putting the shared gate, quota and conversations in the place of a service's own."""

from functools import partial
from importlib.util import find_spec

from toolrouter.agent.pending import KEPT_SECONDS
from toolrouter.errors import SettingsError
from toolrouter.service import Service


def install(service: Service) -> None:
    if not find_spec("redis"):
        raise SettingsError(
            "`redis_url` needs the Redis client. Install toolrouter with its `redis` extra, "
            "or run: pip install redis"
        )
    from toolrouter.cluster.gate import SharedGate
    from toolrouter.cluster.link import RedisLink
    from toolrouter.cluster.state import SharedConversations, SharedPending, SharedQuota, add_tokens

    settings = service.settings
    link = RedisLink(settings.redis_url or "", service.troubles)
    service.gate = gate = SharedGate(settings.slots, settings.queue, link)
    service.quota = SharedQuota(settings.quota, link)
    service.conversations = SharedConversations(service.store, settings.conversation_days, link)

    if service.allowance:
        service.allowance.shared = partial(add_tokens, link)
    service.claims = SharedPending(link, KEPT_SECONDS)
    service.openers.append(link.probe)
    service.jobs += [link.watch, gate.keep]
    service.cleanup.push_async_callback(link.close)
    service.cleanup.push_async_callback(gate.report)  # Frees its places without a lease's wait.
