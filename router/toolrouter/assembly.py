"""Putting a service together from its settings. A part that is off is never imported."""

import asyncio
from collections.abc import Collection, Iterable
from functools import partial
from typing import TYPE_CHECKING

from toolrouter.agent.agent import Agent
from toolrouter.agent.cache import AnswerCache
from toolrouter.agent.confirmations import Confirmations
from toolrouter.agent.intents import Intents
from toolrouter.agent.pending import StoredClaims
from toolrouter.agent.toolbox import Toolbox
from toolrouter.config import Settings
from toolrouter.events import Done
from toolrouter.models import Model
from toolrouter.question import Question
from toolrouter.service import Service
from toolrouter.tools.loading import load_tools
from toolrouter.tools.tool import Tool

if TYPE_CHECKING:
    from toolrouter.personal.memory import Memory

# What a command may do `without`.
PARTS = frozenset(
    {
        "ingest",
        "connectors",
        "monitoring",
        "records",
        "personal",
        "cluster",
        "reuse",
    }
)


def assemble(
    settings: Settings,
    model: Model | None = None,
    tools: Iterable[Tool] = (),
    without: Collection[str] = (),
) -> Service:
    """A service that has not started yet, with further `tools` and `without` some parts."""
    service = Service(settings, model or choose_model(settings))
    for tool in (*load_tools(settings.tools), *tools):
        service.registry.add(tool)
    parts, offered = PARTS.difference(without), service.registry.tools.values()

    service.jobs.append(partial(service.search.follow_pins, embed=service.registry.own_search))
    if "ingest" in parts and not service.registry.own_search:
        from toolrouter.ingest.indexer import Indexer
        from toolrouter.ingest.library import Library

        library = Library(settings, service.index_store, service.search)
        service.indexer = Indexer(settings, library, status=service)
        service.openers.append(service.indexer.open)
        service.jobs.append(service.indexer.run)
    else:
        service.searchable.set()
    service.openers.append(partial(asyncio.to_thread, service.search.reload_pins))
    if "connectors" in parts and (service.demo or settings.has_connectors):
        from toolrouter.tools.connectors import installing

        service.shop = installing.install(service)
    if "monitoring" in parts:
        from toolrouter.admin.monitoring import monitor

        service.monitor = monitor.install(service)
    if "records" in parts:
        from toolrouter.admin.records import keeping

        service.records = keeping.install(service)
    if settings.daily_tokens:
        from toolrouter.models.budget import TokenBudget

        service.allowance = TokenBudget(settings.daily_tokens, service.model, service.store)
        service.openers.append(service.allowance.sync)
        service.jobs.append(service.allowance.run)
    if "cluster" in parts and settings.redis_url:
        from toolrouter.cluster import sharing

        sharing.install(service)
    if settings.questions and service.indexer:
        _add_question_writer(service)
    service.agent = _agent(service, has_cache="reuse" in parts and settings.shortcuts)
    if "personal" in parts and (settings.is_personal or any(tool.personal for tool in offered)):
        _add_personal(service)
    return service


def _agent(service: Service, has_cache: bool) -> Agent:
    settings, registry = service.settings, service.registry
    tools = Toolbox(registry, lambda: service.search.embedder)
    confirmations = Confirmations(service.claims, registry, tools, service.conversations, settings)
    service.jobs.append(StoredClaims(service.store).expire)
    service.cleanup.push_async_callback(confirmations.close)
    cache = None
    if has_cache:
        cache = AnswerCache(registry, service.model, service.search.version)
        service.observers.append(cache.ended)

    async def exact_pin(question: Question) -> Done | None:
        pin = service.search.pin_for(question.text.strip(), question.asker)
        if not pin:
            return None
        question.note("pin", pin=pin.id)
        return Done(pin.answer, "pinned")

    intents = Intents(lambda: service.search.embedder)
    return Agent(
        settings, service.model, service.gate, tools, intents, confirmations, exact_pin, cache
    )


def _add_question_writer(service: Service) -> None:
    from toolrouter.search.writer import QuestionWriter

    def is_busy() -> bool:
        return service.settings.slots == 1 and bool(service.under_way)

    service.question_writer = QuestionWriter(
        service.search, service.model, service.settings, is_busy
    )
    service.jobs.append(service.question_writer.run)


def _add_personal(service: Service) -> None:
    from toolrouter.personal import setup
    from toolrouter.personal.assistant import PersonalAssistant
    from toolrouter.personal.reminders import Reminders

    settings, tools = service.settings, service.registry.tools
    setup.check_settings(settings)
    if not settings.admin_token:
        service.made_token = settings.admin_token = setup.own_token(settings.data / "admin_token")
    if settings.memory:
        service.memory = memory_of(service)
        for tool in service.memory.tools():
            service.registry.add(tool)
    if "reminders" in settings.tools:
        service.reminders = Reminders(service.store, service.catalogue)
        service.abilities.add("push")
    if "run_command" in settings.tools:
        allowed = settings.allowed_commands
        tools["run_command"] = setup.with_allowed_commands(tools["run_command"], allowed)
    service.agent.personal = PersonalAssistant(
        service.agent.tools, service.memory, settings.allowed_commands
    )
    add_summaries(service)


def memory_of(service: Service) -> "Memory":
    from toolrouter.personal.memory import Memory

    erase_records = service.records.erase if service.records else None
    return Memory(
        service.store, service.conversations, erase_records, lambda: service.search.embedder
    )


def add_summaries(service: Service) -> None:
    from toolrouter.personal.summaries import Summaries

    if not service.summaries:
        service.summaries = summaries = Summaries(
            service.conversations, service.model, service.gate, lambda: not service.under_way
        )
        service.observers.append(summaries.question_ended)
        service.cleanup.callback(summaries.give_way)


def choose_model(settings: Settings) -> Model:
    if settings.model == "none":
        return Model()
    if settings.has_model_server:
        from toolrouter.models.client import connect

        return connect(settings)
    from toolrouter.models.engine.embedded import Embedded

    return Embedded(settings)
