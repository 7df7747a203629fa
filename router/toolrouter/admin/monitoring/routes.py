"""`GET /metrics`, for the owner's Prometheus."""

import asyncio

from prometheus_client import generate_latest
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.admin.monitoring.metrics import Metrics
from toolrouter.server.access import Access


def routes(access: Access, metrics: Metrics) -> list[BaseRoute]:
    async def export(request: Request) -> Response:
        access.require_owner(request)
        text = await asyncio.to_thread(generate_latest, metrics.registry)
        return Response(text, media_type="text/plain; version=0.0.4")

    return [Route("/metrics", export)]
