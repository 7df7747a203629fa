"""Adding the tools that `[http]` and `[openapi]` tables declare."""

from toolrouter.config import Settings
from toolrouter.errors import SettingsError
from toolrouter.tools.connectors.declared import Declaration
from toolrouter.tools.connectors.http import declared_tool
from toolrouter.tools.connectors.wire import Wire
from toolrouter.tools.registry import Registry
from toolrouter.tools.tool import Tool


def add_declared_tools(registry: Registry, settings: Settings, wire: Wire) -> None:
    for name, table in settings.http.items():
        declaration = Declaration(settings.config, f"http.{name}")
        _add(registry, declared_tool(name, table, declaration, wire), declaration)
    for name, document in settings.openapi.items():
        from toolrouter.tools.connectors.openapi import openapi_tools

        declaration = Declaration(settings.config, f"openapi.{name}")
        for tool in openapi_tools(document, declaration, wire):
            _add(registry, tool, declaration)


def _add(registry: Registry, tool: Tool, declaration: Declaration) -> None:
    try:
        registry.add(tool)
    except SettingsError as exc:
        raise declaration.error("name", str(exc)) from exc
