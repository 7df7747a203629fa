"""Adding the tools that `[http]` and `[openapi]` tables declare."""

from toolrouter.config import Settings
from toolrouter.errors import SettingsError
from toolrouter.tools.connectors.declaration import Declaration
from toolrouter.tools.connectors.http import tool_from_table
from toolrouter.tools.connectors.openapi import openapi_tools
from toolrouter.tools.connectors.transport import Transport
from toolrouter.tools.registry import Registry
from toolrouter.tools.tool import Tool


def add_declared_tools(registry: Registry, settings: Settings, transport: Transport) -> None:
    for name, table in settings.http.items():
        declaration = Declaration(settings.config, f"http.{name}")
        _add(registry, tool_from_table(name, table, declaration, transport), declaration)
    for name, api in settings.openapi.items():
        declaration = Declaration(settings.config, f"openapi.{name}")
        for tool in openapi_tools(api, declaration, transport):
            _add(registry, tool, declaration)


def _add(registry: Registry, tool: Tool, declaration: Declaration) -> None:
    try:
        registry.add(tool)
    except SettingsError as exc:
        raise declaration.error("name", str(exc)) from exc
