"""An assistant for a website, which answers from the site's own pages and tools."""

from typing import TYPE_CHECKING, Any

from toolrouter.errors import ToolError
from toolrouter.events import Ref, Result, Visitor

if TYPE_CHECKING:
    from starlette.applications import Starlette

    from toolrouter.registry.context import Context
    from toolrouter.registry.tool import Tool, tool

__all__ = ["Context", "Ref", "Result", "Tool", "ToolError", "Visitor", "create_app", "tool"]


def create_app(**settings: Any) -> "Starlette":
    """The ASGI application, to run alone or mount in a Starlette or FastAPI site."""
    from toolrouter.app import build_app
    from toolrouter.assembly import assemble
    from toolrouter.config import load
    from toolrouter.ingest.choice import prepare_to_serve

    prepare_to_serve(loaded := load(**settings))
    return build_app(assemble(loaded))


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the engine's child process does not load the whole service.
    if name in ("Context", "Tool", "tool"):
        from importlib import import_module

        return getattr(import_module("toolrouter.registry.tool"), name)
    raise AttributeError(f"module 'toolrouter' has no attribute {name!r}")
