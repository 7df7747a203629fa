"""`/agent/chat` and `/agent/confirm`, which stream an answer, and `/agent/cards`."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.agent.answers import Answers
from toolrouter.server.access import Access
from toolrouter.server.requests import (
    CardsRequest,
    ChatRequest,
    ConfirmRequest,
    fill_question,
    read,
)
from toolrouter.server.responses import EventStream, json
from toolrouter.tools import Registry


def routes(access: Access, answers: Answers, registry: Registry) -> list[BaseRoute]:
    async def chat(request: Request) -> Response:
        # EventSource reconnects whenever a stream ends, which would ask the question again.
        is_reconnect = request.method == "GET" and "last-event-id" in request.headers
        if request.method == "HEAD" or is_reconnect:
            return Response(status_code=204)
        body = await read(request, ChatRequest)
        question = access.caller(request)
        fill_question(question, body, registry, access.settings)
        await access.spend_quota(question)
        return EventStream(answers.ask(question))

    async def confirm(request: Request) -> Response:
        # No quota is spent: the question that proposed the action was already counted.
        body = await read(request, ConfirmRequest)
        question = access.caller(request)
        question.session = body.session
        return EventStream(await answers.confirm(question, body.id, body.approve))

    async def cards(request: Request) -> Response:
        question = access.caller(request)
        question.session = (await read(request, CardsRequest)).session
        return json({"cards": await answers.card_states(question)})

    return [
        Route("/agent/chat", chat, methods=["GET", "POST"]),
        Route("/agent/confirm", confirm, methods=["POST"]),
        Route("/agent/cards", cards, methods=["POST"]),
    ]
