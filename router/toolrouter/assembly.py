"""Putting a service together from its settings. A part that is off is never imported."""

import asyncio
from collections.abc import Collection, Iterable
from functools import partial

from toolrouter.config import Settings
from toolrouter.model import Model
from toolrouter.registry.loading import load_tools
from toolrouter.registry.tool import Tool
from toolrouter.service import Service

# What a command may do `without`.
PARTS = frozenset(
    {
        "ingest",
        "connectors",
        "monitoring",
        "records",
        "personal",
        "actions",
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

    service.openers.append(partial(asyncio.to_thread, service.search.reload_pins))
    service.jobs.append(partial(service.search.follow_pins, embed=service.registry.own_search))
    if "ingest" in parts and not service.registry.own_search:
        from toolrouter.ingest.indexer import Indexer

        service.indexer = Indexer(service)
        service.openers.append(service.indexer.open)
        service.jobs.append(service.indexer.run)
    else:
        service.searchable.set()
    if "connectors" in parts and (service.demo or settings.has_connectors):
        from toolrouter.connectors import installing

        service.shop = installing.install(service)
    if "monitoring" in parts:
        from toolrouter.monitoring import monitor

        service.monitor = monitor.install(service)
    if "records" in parts:
        from toolrouter.records import keeping

        service.records = keeping.install(service)
    if "personal" in parts and (settings.is_personal or any(tool.personal for tool in offered)):
        from toolrouter.personal import assistant
        from toolrouter.personal.summaries import Summaries

        service.personal, service.summaries = assistant.install(service), Summaries(service)
    if "actions" in parts and (settings.has_connectors or any(tool.is_guarded for tool in offered)):
        from toolrouter.actions.rules import Actions

        service.actions = Actions(service)
    elif "actions" in parts and service.store.db["actions"].exists():
        from toolrouter.actions.pending import Pending

        service.jobs.append(Pending(service.store).expire)  # What earlier tools left.
    if settings.daily_tokens:
        from toolrouter.budget import TokenBudget

        service.allowance = TokenBudget(settings.daily_tokens, service.model, service.store)
        service.openers.append(service.allowance.sync)
        service.jobs.append(service.allowance.run)
    if "cluster" in parts and settings.redis_url:
        from toolrouter.cluster import sharing

        sharing.install(service)
    if settings.questions and service.indexer:
        from toolrouter.search.writer import QuestionWriter

        writer = QuestionWriter(service.search, service.model, settings)
        writer.is_busy = lambda: (
            service.indexing or (settings.slots == 1 and bool(service.under_way))
        )
        service.question_writer = writer
        service.jobs.append(writer.run)
    if "reuse" in parts and settings.shortcuts:
        from toolrouter.reuse import Reuse

        service.reuse = Reuse(service)
    if settings.shortcuts:
        from toolrouter.shortcuts.rules import Shortcuts

        service.shortcuts = Shortcuts(service)
    return service


def choose_model(settings: Settings) -> Model:
    if settings.model == "none":
        return Model()
    if settings.has_model_server:
        from toolrouter.model.client import connect

        return connect(settings)
    from toolrouter.engine.embedded import Embedded

    return Embedded(settings)
