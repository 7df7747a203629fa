"""`GET /metrics`, for the owner's Prometheus."""

import asyncio

from prometheus_client import generate_latest
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.server.owner import require_owner
from toolrouter.service import Service


def routes(service: Service) -> list[BaseRoute]:
    async def metrics(request: Request) -> Response:
        await require_owner(request, service)
        assert service.monitor and service.monitor.metrics
        registry = service.monitor.metrics.registry
        text = await asyncio.to_thread(generate_latest, registry)
        return Response(text, media_type="text/plain; version=0.0.4")

    return [Route("/metrics", metrics)]
