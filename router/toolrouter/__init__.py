"""An assistant for a website, which answers from the site's own pages and tools."""

from typing import TYPE_CHECKING, Any

from toolrouter.decoding import decode
from toolrouter.errors import ToolError
from toolrouter.events import Ref, Result, Visitor

if TYPE_CHECKING:
    from starlette.applications import Starlette

    from toolrouter.assistant import Assistant
    from toolrouter.server.identify import Identify
    from toolrouter.tools.context import Context
    from toolrouter.tools.tool import Tool, Verbatim, tool

__all__ = [
    "Assistant",
    "Context",
    "Ref",
    "Result",
    "Tool",
    "ToolError",
    "Verbatim",
    "Visitor",
    "create_app",
    "decode",
    "tool",
]


def create_app(*, identify: "Identify | None" = None, **settings: Any) -> "Starlette":
    """The ASGI application, to run alone or mount in a Starlette or FastAPI site.

    `identify` gets each request, and returns the `Visitor` that the site has signed in, or None.
    The application's `state.assistant` is an `Assistant` on the same pages.
    """
    from toolrouter.application import build_app
    from toolrouter.assistant import Assistant, build_service

    service = build_service(settings, serves=True)
    app = build_app(service, identify)
    app.state.assistant = Assistant._around(service)
    return app


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the engine's child process does not load the whole service.
    if name in ("Context", "Tool", "Verbatim", "tool"):
        from importlib import import_module

        return getattr(import_module("toolrouter.tools.tool"), name)
    if name == "Assistant":
        from toolrouter.assistant import Assistant

        return Assistant
    raise AttributeError(f"module 'toolrouter' has no attribute {name!r}")
