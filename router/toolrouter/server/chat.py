"""The chat route: a question in, its events out."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.server.access import caller
from toolrouter.server.requests import Asking, question_from, read
from toolrouter.server.responses import EventStream
from toolrouter.service import Service


def routes(service: Service) -> list[BaseRoute]:
    async def chat(request: Request) -> Response:
        # EventSource reconnects whenever a stream ends, which would ask the question again.
        if request.method == "HEAD" or (
            request.method == "GET" and "last-event-id" in request.headers
        ):
            return Response(status_code=204)
        question = question_from(
            await read(request, Asking), caller(request, service.settings), service
        )
        if not question.owner:
            await service.quota.spend(question.client)
        return EventStream(service.ask(question))

    return [Route("/agent/chat", chat, methods=["GET", "POST"])]
