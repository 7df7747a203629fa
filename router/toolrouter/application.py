"""The ASGI application. It gives each route the parts that the route uses."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from toolrouter.errors import Refusal
from toolrouter.server import chat, feedback, openapi, pages, search, status, websocket
from toolrouter.server.access import Access
from toolrouter.server.identify import Identify
from toolrouter.server.middleware import AccessMiddleware
from toolrouter.server.proxies import ProxyWatch
from toolrouter.server.responses import refused
from toolrouter.service import Service

if TYPE_CHECKING:
    from mcp.server.mcpserver import MCPServer


def build_app(service: Service, identify: Identify | None = None) -> Starlette:
    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with service:
            yield

    async def on_refusal(_: Request, exc: Exception) -> Response:
        assert isinstance(exc, Refusal)
        return refused(exc)

    settings = service.settings
    access = Access(settings, service.quota)
    routes = _visitor_routes(service, access)
    if settings.admin_token:
        routes += _owner_routes(service, access)
    routes += pages.routes(settings, service.answers.catalogue, service.status.demo)
    service.lifecycle.jobs.append(partial(status.keep_suggestions, service.search, service.status))
    proxies = ProxyWatch(settings, service.status.troubles)
    return Starlette(
        routes=routes,
        middleware=[Middleware(AccessMiddleware, service.lifecycle, access, proxies, identify)],
        exception_handlers={Refusal: on_refusal},
        lifespan=lifespan,
    )


def build_mcp_server(service: Service, access: Access | None = None) -> "MCPServer":
    from toolrouter.server import mcp

    access = access or Access(service.settings, service.quota)
    return mcp.build_server(access, service.answers, service.registry, service.search)


def _visitor_routes(service: Service, access: Access) -> list[BaseRoute]:
    answers, registry, model = service.answers, service.registry, service.model
    records = service.records if "feedback" in service.features else None
    routes = [
        *chat.routes(access, answers, registry),
        *websocket.routes(access, answers, registry, service.reminders),
        *search.routes(access, answers, registry, service.search),
        *feedback.routes(access, records, answers.agent.cache),
        status.meta_route(access, model, registry, service.search, service.features),
        status.health_route(model, service.status, service.search.count),
        status.pulse_route(access, model),
        *openapi.routes(),
    ]
    if service.settings.serve_mcp:
        from toolrouter.server import mcp

        routes += mcp.routes(access, build_mcp_server(service, access))
    if service.shop:
        from toolrouter.server import demo_shop

        routes += demo_shop.routes(access, service.shop, answers.catalogue)
    return routes


def _owner_routes(service: Service, access: Access) -> list[BaseRoute]:
    from toolrouter.admin.console import routes as console
    from toolrouter.admin.console.parts import Parts
    from toolrouter.admin.monitoring import routes as monitoring
    from toolrouter.server import debug, publishing

    routes = [
        *debug.routes(access, service.registry, service.status),
        *publishing.routes(access, service.indexer),
    ]
    if service.metrics:
        routes += monitoring.routes(access, service.metrics)
    if service.records:
        parts = Parts(
            access=access,
            lifecycle=service.lifecycle,
            status=service.status,
            store=service.store,
            records=service.records,
            answers=service.answers,
            model=service.model,
            budget=service.budget,
            registry=service.registry,
            search=service.search,
            indexer=service.indexer,
            question_writer=service.question_writer,
        )
        routes += console.routes(parts)
    return routes
