"""Adding the declared tools to a service."""

from toolrouter.errors import SettingsError
from toolrouter.service import Service
from toolrouter.tools.connectors import handover, mcp
from toolrouter.tools.connectors.declared import Declaration
from toolrouter.tools.connectors.http import declared_tool
from toolrouter.tools.connectors.shop import Shop
from toolrouter.tools.connectors.wire import Wire
from toolrouter.tools.tool import Tool


def install(service: Service) -> Shop | None:
    """Add the tools, and give the demo's shop if it opens."""
    settings, wire = service.settings, Wire()
    for name, table in settings.http.items():
        declaration = Declaration(settings.config, f"http.{name}")
        _add(service, declared_tool(name, table, declaration, wire), declaration)
    for name, document in settings.openapi.items():
        from toolrouter.tools.connectors.openapi import openapi_tools

        declaration = Declaration(settings.config, f"openapi.{name}")
        for tool in openapi_tools(document, declaration, wire):
            _add(service, tool, declaration)
    if settings.mcp:
        mcp.install(service)
    if settings.handover_url:
        handover.install(service, wire)
    return _open_shop(service)


def _add(service: Service, tool: Tool, declaration: Declaration) -> None:
    try:
        service.registry.add(tool)
    except SettingsError as exc:
        raise declaration.error("name", str(exc)) from exc


def _open_shop(service: Service) -> Shop | None:
    """The shop signs anyone in, so it stays shut beside an owner's own secret or tools."""
    settings = service.settings
    own_tools = "tools" in settings.model_fields_set or settings.http or settings.openapi
    if not service.demo or settings.identity_secret or own_tools or settings.mcp:
        return None
    shop = Shop()
    settings.identity_secret = shop.secret
    for tool in shop.tools():
        service.registry.add(tool)
    return shop
