"""Putting a service together from its settings. A feature that is off is never imported."""

from collections.abc import Callable, Iterable
from importlib import import_module

from toolrouter.config import Settings
from toolrouter.model import Model
from toolrouter.registry.loading import load_tools
from toolrouter.registry.tool import Tool
from toolrouter.service import Service

# Modules with an `install(service)`, and when each is wanted. Layers nest in this order.
FEATURES: dict[str, Callable[[Service], object]] = {
    "ingest": lambda service: True,
    "cluster": lambda service: service.settings.redis_url,
    "connectors": lambda service: service.demo or service.settings.has_connectors,
    "monitoring": lambda service: True,
    "records": lambda service: True,
    "personal": lambda service: (
        service.settings.is_personal
        or any(tool.personal for tool in service.registry.tools.values())
    ),
    "actions": lambda service: (
        service.settings.has_connectors
        or any(tool.writes or tool.needs_visitor for tool in service.registry.tools.values())
    ),
    "pins": lambda service: True,
    "reuse": lambda service: service.settings.shortcuts,
    "shortcuts": lambda service: service.settings.shortcuts,
}


def assemble(
    settings: Settings,
    model: Model | None = None,
    tools: Iterable[Tool] = (),
    without: Iterable[str] = (),
) -> Service:
    """A service that has not started yet, with further `tools` and `without` some features."""
    service = Service(settings, model or choose_model(settings))
    for tool in (*load_tools(settings.tools), *tools):
        service.registry.add(tool)
    for name, wanted in FEATURES.items():
        if name not in without and wanted(service):
            service.features[name] = import_module(f"toolrouter.{name}").install(service)
    if "ingest" not in service.features:
        service.searchable.set()
    return service


def choose_model(settings: Settings) -> Model:
    if settings.model == "none":
        return Model()
    if settings.model_url or settings.model_api == "ollama":
        from toolrouter.model.pool import connect

        return connect(settings)
    from toolrouter.engine import Embedded

    return Embedded(settings)
