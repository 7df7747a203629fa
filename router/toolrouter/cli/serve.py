"""`toolrouter serve`"""

import asyncio
import socket
import sys
from typing import Annotated

import typer
import uvicorn

from toolrouter.app import build_app
from toolrouter.assembly import assemble
from toolrouter.cli.options import with_settings
from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.service import Service


@with_settings
def serve(
    settings: Settings,
    sources: Annotated[
        list[str] | None, typer.Argument(help="Folders, files or addresses.", show_default=False)
    ] = None,
) -> None:
    """Answer questions over HTTP. With no source anywhere, on the demo site."""
    with _listen(settings.host, settings.port) as listener:
        settings.port = listener.getsockname()[1]
        asyncio.run(_serve(assemble(settings), listener))


async def _serve(service: Service, listener: socket.socket) -> None:
    settings = service.settings
    config = uvicorn.Config(build_app(service), lifespan="off", log_level="warning")
    async with service:
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        print(f"toolrouter is at http://{host}:{settings.port}/", file=sys.stderr)
        await uvicorn.Server(config).serve([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as exc:
        raise ToolrouterError(
            f"Cannot listen on {host}, port {port}: {exc.strerror}. "
            "Stop the program that uses it, or choose another with --port or --host."
        ) from exc
    # Connections inherit this. Without it each event can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
