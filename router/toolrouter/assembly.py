"""The one place that builds the parts and connects them. A part that is off is never imported."""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from toolrouter.agent.agent import Agent
from toolrouter.agent.answers import Answers
from toolrouter.agent.cache import AnswerCache
from toolrouter.agent.confirmations import Confirmations
from toolrouter.agent.intents import Intents
from toolrouter.agent.queue import Gate
from toolrouter.agent.small_prompts import openings
from toolrouter.agent.toolbox import Toolbox
from toolrouter.config import Settings
from toolrouter.errors import SettingsError
from toolrouter.language.catalogue import Catalogue
from toolrouter.lifecycle import Lifecycle
from toolrouter.models import Model
from toolrouter.models.budget import TokenBudget
from toolrouter.question import Question, ToolAccess
from toolrouter.quota import Quota
from toolrouter.search import Search
from toolrouter.service import Service
from toolrouter.status import Status
from toolrouter.storage.claims import KEPT_SECONDS, Claims, StoredClaims
from toolrouter.storage.conversations import Conversations
from toolrouter.storage.store import Store
from toolrouter.tools import HANDOVER, Registry
from toolrouter.tools.loading import load_tools
from toolrouter.tools.tool import Tool

if TYPE_CHECKING:
    from toolrouter.personal.memory import Memory

# The optional parts, which `assemble` leaves out if they are named in `without`.
PARTS = frozenset({"ingest", "connectors", "monitoring", "records", "personal", "cluster", "cache"})


def assemble(
    settings: Settings,
    model: Model | None = None,
    tools: Iterable[Tool] = (),
    without: Collection[str] = (),
) -> Service:
    """A service that has not started yet, with further `tools` and `without` some parts."""
    parts = PARTS.difference(without)
    service = _core(settings, model or choose_model(settings), parts)
    registry = service.registry
    for tool in (*load_tools(settings.tools), *tools):
        registry.add(tool)

    _add_index(service, has_indexer="ingest" in parts and not registry.has_custom_search)
    if "connectors" in parts and (service.status.demo or settings.has_connectors):
        _add_connectors(service)
    is_personal = settings.is_personal or any(tool.personal for tool in registry.tools.values())
    is_personal = is_personal and "personal" in parts
    if is_personal:
        _require_owner_token(service)
    if "monitoring" in parts:
        _add_monitoring(service)
    if "records" in parts:
        _add_records(service)
    if is_personal:
        _add_personal(service)
    service.lifecycle.on_start.append(partial(_check_lookups, registry, settings))
    service.lifecycle.jobs.append(partial(_embed_examples, service.answers.agent, service.status))
    return service


def choose_model(settings: Settings) -> Model:
    if settings.model == "none":
        return Model()
    if settings.has_model_server:
        from toolrouter.models.client import connect

        return connect(settings)
    from toolrouter.models.engine.embedded import Embedded

    return Embedded(settings)


def _core(settings: Settings, model: Model, parts: Collection[str]) -> Service:
    """The parts that every service has."""
    lifecycle, status = Lifecycle(), Status(model, settings.has_model_server)
    catalogue = Catalogue(settings.languages)
    model.configure(settings)
    model.warm_up = openings()
    lifecycle.jobs.append(model.run)

    store = Store(settings.data, min(5, settings.deadline / 2))
    lifecycle.on_close.push_async_callback(store.close)
    index_store = store
    if settings.run.aside:
        index_store = Store(settings.run.aside)
        lifecycle.on_close.push_async_callback(index_store.close)
    search = Search(index_store, settings, store)
    registry = Registry(search, store, settings, status.troubles, model)

    budget = TokenBudget(settings.daily_tokens, model, store) if settings.daily_tokens else None
    if "cluster" in parts and settings.redis_url:
        state = _state_in_redis(settings, store, budget, status, lifecycle)
    else:
        state = _local_state(settings, store)
    if budget:
        lifecycle.on_start.append(budget.sync)
        lifecycle.jobs.append(budget.run)
    lifecycle.jobs += [state.conversations.expire, StoredClaims(store).expire]

    toolbox = Toolbox(registry, lambda: search.embedder)
    intents = Intents(lambda: search.embedder)
    confirmations = Confirmations(state.claims, registry, toolbox, state.conversations, settings)
    lifecycle.on_close.push_async_callback(confirmations.close)
    agent = Agent(settings, model, state.gate, toolbox, intents, confirmations, search.pin_for)
    answers = Answers(
        agent, state.conversations, catalogue, search.language, status, lifecycle.spawn
    )
    if "cache" in parts and settings.shortcuts:
        agent.cache = AnswerCache(registry, model, search.version)
        answers.on_end.append(agent.cache.ended)

    return Service(
        settings=settings,
        lifecycle=lifecycle,
        status=status,
        model=model,
        gate=state.gate,
        quota=state.quota,
        store=store,
        conversations=state.conversations,
        search=search,
        registry=registry,
        answers=answers,
        budget=budget,
    )


@dataclass
class _State:
    """What several processes share through Redis, and one process keeps for itself."""

    gate: Gate
    quota: Quota
    conversations: Conversations
    claims: Claims


def _local_state(settings: Settings, store: Store) -> _State:
    return _State(
        Gate(settings.slots, settings.queue),
        Quota(settings.quota),
        Conversations(store, settings.conversation_days),
        StoredClaims(store),
    )


def _state_in_redis(
    settings: Settings,
    store: Store,
    budget: TokenBudget | None,
    status: Status,
    lifecycle: Lifecycle,
) -> _State:
    if not find_spec("redis"):
        raise SettingsError(
            "`redis_url` needs the Redis client. Install toolrouter with its `redis` extra, "
            "or run: pip install redis"
        )
    from toolrouter.cluster.connection import RedisConnection
    from toolrouter.cluster.gate import SharedGate
    from toolrouter.cluster.state import SharedClaims, SharedConversations, SharedQuota, add_tokens

    redis = RedisConnection(settings.redis_url or "", status.troubles)
    gate = SharedGate(settings.slots, settings.queue, redis)
    if budget:
        budget.shared = partial(add_tokens, redis)
    lifecycle.on_start.append(redis.probe)
    lifecycle.jobs += [redis.watch, gate.keep_reporting]
    lifecycle.on_close.push_async_callback(redis.close)
    # Frees this process's places at once, so that others need not wait for their leases to end.
    lifecycle.on_close.push_async_callback(gate.report)
    return _State(
        gate,
        SharedQuota(settings.quota, redis),
        SharedConversations(store, settings.conversation_days, redis),
        SharedClaims(redis, KEPT_SECONDS),
    )


def _add_index(service: Service, has_indexer: bool) -> None:
    settings, search, status = service.settings, service.search, service.status
    lifecycle = service.lifecycle
    if has_indexer:
        from toolrouter.ingest.demo import DemoSourceManager
        from toolrouter.ingest.indexer import Indexer
        from toolrouter.ingest.manager import SourceManager

        manager_class = DemoSourceManager if settings.demo else SourceManager
        manager = manager_class(settings, search.store, search)
        service.indexer = Indexer(settings, manager, status)
        lifecycle.on_start.append(service.indexer.open)
        lifecycle.jobs.append(service.indexer.run)
    else:
        status.searchable.set()
    lifecycle.on_start.append(partial(asyncio.to_thread, search.reload_pins))
    lifecycle.jobs.append(partial(search.follow_pins, embed=service.registry.has_custom_search))
    if has_indexer and settings.questions:
        from toolrouter.search.writer import QuestionWriter

        def is_busy() -> bool:
            return settings.slots == 1 and bool(status.under_way)

        service.question_writer = QuestionWriter(search, service.model, settings, is_busy)
        lifecycle.jobs.append(service.question_writer.run)


def _add_connectors(service: Service) -> None:
    from toolrouter.tools.connectors import handover, loading, mcp, shop
    from toolrouter.tools.connectors.transport import Transport

    settings, registry, status = service.settings, service.registry, service.status
    lifecycle, transport = service.lifecycle, Transport()
    loading.add_declared_tools(registry, settings, transport)
    if settings.mcp:
        servers = mcp.Servers(settings, registry, status.troubles)
        lifecycle.on_start.append(partial(servers.connect, lifecycle.spawn))
        status.connecting += servers.first_attempts
    if settings.handover_url:
        outbox = handover.Outbox(settings, service.store, transport, status.troubles)
        registry.add(handover.handover_tool(outbox))
        lifecycle.jobs.append(outbox.deliver)
        service.features.add(HANDOVER)
    if status.demo and shop.may_open(settings):
        service.shop = shop.Shop()
        settings.identity_secret = service.shop.secret
        for tool in service.shop.tools():
            registry.add(tool)


def _add_monitoring(service: Service) -> None:
    from toolrouter.admin.monitoring.database import DatabaseWatch
    from toolrouter.admin.monitoring.monitor import Monitor

    if service.settings.admin_token:
        from toolrouter.admin.monitoring.metrics import Metrics

        service.metrics = Metrics(
            service.model, service.gate, service.quota, service.status, service.search.count
        )
    monitor = Monitor(service.registry.tools, service.metrics, service.settings.log_questions)
    service.answers.on_end.append(monitor.end)
    database = DatabaseWatch(service.store, service.status.troubles)
    service.lifecycle.jobs += [database.watch_writes, database.watch_integrity]


def _add_records(service: Service) -> None:
    """With `records` off, earlier records still expire, and outages are still noted."""
    from toolrouter.admin.records.recorder import Records

    settings, jobs, on_end = service.settings, service.lifecycle.jobs, service.answers.on_end
    service.records = records = Records(
        settings,
        service.store,
        service.conversations,
        service.model,
        lambda: service.search.embedder,
    )
    jobs += [records.expire, records.expire_askers, records.outages.run]
    on_end.append(records.note_asker)
    if not settings.handover_url:
        jobs.append(records.expire_handovers)
    if settings.records:
        on_end.append(records.add)
        service.features.add("feedback")
    if settings.admin_token:
        jobs.append(records.group_in_background)


def _require_owner_token(service: Service) -> None:
    from toolrouter.personal import setup

    settings = service.settings
    setup.check_settings(settings)
    if not settings.admin_token:
        service.made_token = settings.admin_token = setup.own_token(settings.data / "admin_token")


def _add_personal(service: Service) -> None:
    from toolrouter.personal import setup
    from toolrouter.personal.assistant import PersonalAssistant
    from toolrouter.personal.reminders import Reminders

    settings, tools, agent = service.settings, service.registry.tools, service.answers.agent
    if settings.memory:
        service.memory = memory = build_memory(service)
        for tool in memory.tools():
            service.registry.add(tool)

        def add_facts(question: Question) -> None:
            question.facts = memory.for_model(question, service.model.capable)

        service.answers.add_facts = add_facts
    if "reminders" in settings.tools:
        service.reminders = Reminders(service.store, service.answers.catalogue)
        service.features.add("push")
    if "run_command" in settings.tools:
        allowed = settings.allowed_commands
        tools["run_command"] = setup.with_allowed_commands(tools["run_command"], allowed)
    agent.personal = PersonalAssistant(agent.tools, service.memory, settings.allowed_commands)
    add_summaries(service)


def build_memory(service: Service) -> "Memory":
    from toolrouter.personal.memory import Memory

    erase_records = service.records.erase if service.records else None
    return Memory(
        service.store, service.conversations, erase_records, lambda: service.search.embedder
    )


def add_summaries(service: Service) -> None:
    """Summarise the owner's long conversations while the model is idle."""
    from toolrouter.personal.summaries import Summaries

    if service.summaries:
        return
    service.summaries = summaries = Summaries(
        service.conversations, service.model, service.gate, lambda: not service.status.under_way
    )
    # Stop before a question loads its conversation, or saving that copy would undo the summary.
    service.answers.on_arrival.append(lambda _: summaries.give_way())
    service.answers.on_end.append(summaries.question_ended)
    service.lifecycle.on_close.callback(summaries.give_way)


async def _check_lookups(registry: Registry, settings: Settings) -> None:
    """Check that each tool's lookups exist. An MCP server's tools count, as they may come later."""
    servers = settings.mcp.values()
    expected = [tool.name or name for server in servers for name, tool in server.tools.items()]
    registry.check_lookups(expected)


async def _embed_examples(agent: Agent, status: Status) -> None:
    """Embed the examples of tools and intents before the first question needs them."""
    await status.ready(timeout=60)
    await asyncio.to_thread(agent.tools.prepare, ToolAccess.PUBLIC)
    await asyncio.to_thread(agent.intents.prepare)
    if agent.personal:
        await asyncio.to_thread(agent.tools.prepare, ToolAccess.PERSONAL)
