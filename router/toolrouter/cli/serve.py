"""`toolrouter serve`"""

import asyncio
import errno
import gc
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from sse_starlette.sse import AppStatus

from toolrouter.admin.monitoring.logs import log_as_server
from toolrouter.application import build_app
from toolrouter.assembly import assemble
from toolrouter.cli.connections import TimedConnection
from toolrouter.cli.options import Replace, Sources, with_settings
from toolrouter.config import Settings
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.ingest.choice import (
    choose,
    has_tools,
    offer_demo,
    prepare_to_serve,
    read_stored,
    refuse_to_drop,
)
from toolrouter.models import Model
from toolrouter.search.visibility import DEMO
from toolrouter.server.requests import MAX_BODY
from toolrouter.service import Service

log = logging.getLogger(__name__)
_CANNOT_LISTEN: dict[int | None, str] = {
    errno.EADDRINUSE: "it is already in use. Stop the program that has it, or set another --port",
    errno.EACCES: "permission denied. Set --port to 1024 or above, and put a proxy in front",
}


@with_settings
def serve(settings: Settings, sources: Sources = None, replace: Replace = False) -> None:
    """Answer questions over HTTP. With no source, --tools or --origins, on the demo site."""
    log_as_server(settings.log_format)
    # The hub's client would print each of its retries twice, beside our own account of a download.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    offer_demo(settings)
    stored = read_stored(settings.data)
    chosen = choose(settings, stored)
    refuse_to_drop(settings, stored, chosen, "serve")
    has_pages = chosen or stored.with_pages - {DEMO}
    if not (has_pages or has_tools(settings) or settings.admin_token or settings.is_personal):
        raise SettingsError(
            f"There is nothing to answer from: no source is named, and {settings.data.absolute()} "
            "holds none. Run this where the site was indexed, or name it: "
            "toolrouter serve FOLDER_OR_ADDRESS. For the demo site, add --demo on."
        )
    _allow_many_files()
    with _listen(settings.host, settings.port) as listener:
        settings.port = listener.getsockname()[1]
        prepare_to_serve(settings)
        asyncio.run(_serve(assemble(settings), listener))


async def _serve(service: Service, listener: socket.socket) -> None:
    server = _Server(service)
    server.config.load()  # Its imports would otherwise compete with the first indexing.
    async with service:
        _announce(service)
        service.lifecycle.spawn(_announce_decider(service.model, service.settings.shortcuts))
        _keep_loop_free()
        await server.serve([listener])
    # Everything is saved. Python would now wait for any thread, such as a tool's that hangs.
    last_resort = threading.Timer(3, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()


class _Server(uvicorn.Server):
    """Stops only when the answers under way have ended."""

    def __init__(self, service: Service) -> None:
        self._service = service
        AppStatus.enable_automatic_graceful_drain = False  # It would cut every stream at once.
        TimedConnection.read_seconds = min(30, max(3, service.settings.deadline))
        config = uvicorn.Config(
            build_app(service),
            http=TimedConnection,
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,  # A GET's address holds the question.
            forwarded_allow_ips=service.settings.trusted_proxies,
            timeout_keep_alive=130,  # Longer than a proxy's, so it never reuses a closing one.
            timeout_graceful_shutdown=4,
            ws_max_size=4 * MAX_BODY,  # So that an oversized frame gets a clear error message.
            ws_ping_interval=20,
            ws_ping_timeout=20,
            ws_per_message_deflate=False,  # Costs more memory than the rest of a connection.
        )
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        # uvicorn's version raises the signal again on exit, before the service has closed.
        def stop(*_: object) -> None:
            self.should_exit = True
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for HTTP responses, but closes a WebSocket in the middle of an answer.
        for server in self.servers:
            server.close()
        connections = self.server_state.connections
        for connection in list(connections):
            if isinstance(connection, TimedConnection):
                connection.shutdown()  # No further question is taken.
        under_way = self._service.status.under_way
        if awaited := set(under_way):
            log.info("Finishing the answers under way (%d). Ctrl-C stops at once.", len(awaited))
        while awaited:
            awaited &= under_way
            await asyncio.sleep(0.1)  # Also once after the last, whose ending is still to be sent.
        asyncio.get_running_loop().call_later(2, self._drop_stalled)
        await super().shutdown(sockets)

    def _drop_stalled(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def _announce(service: Service) -> None:
    settings = service.settings
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    address = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}/"
    log.info("toolrouter is at %s", address)
    log.info("Its data is in %s", settings.data.absolute())
    if service.status.demo:
        log.info("This is the demo site. For your own: toolrouter serve FOLDER_OR_ADDRESS")
    if token := service.made_token:
        if sys.stderr.isatty():  # A log is kept, and others may read it.
            print(f"Sign in at {address}#token={token}", file=sys.stderr)
        else:
            log.info("Sign in at %s#token= and the token in %s/admin_token", address, settings.data)


async def _announce_decider(model: Model, shortcuts: bool) -> None:
    """Say who chooses the tools. A model that becomes ready says so itself."""
    await model.settled()
    if model.state == "none":
        log.info("%s", model.describe_decider(shortcuts))
    elif model.state == "down":
        log.info("Until the model works, answers are quoted and visitors choose with buttons.")


def _keep_loop_free() -> None:
    """Shorten the event loop's pauses for garbage collection, and for threads holding the GIL."""
    gc.freeze()  # A full collection would otherwise walk every module.
    # Make full collections rare: each walks every open stream, and new connections trigger them.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    sys.setswitchinterval(0.001)  # The loop waits this long for a thread after each system call.


def _allow_many_files() -> None:
    """Each stream is an open file, and the usual limit is 1,024, or 256 on macOS."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (4096, 10_240, 65_536):
            with suppress(ValueError, OSError):  # Above the hard limit.
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as exc:
        cause = _CANNOT_LISTEN.get(
            exc.errno, "the address is not this machine's. Set --host to 127.0.0.1 or 0.0.0.0"
        )
        raise ToolrouterError(f"Cannot listen on {host}, port {port}: {cause}.") from exc
    # Connections inherit this. Without it each event can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
