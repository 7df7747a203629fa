"""The routes by which a visitor approves or refuses an action, and learns its state."""

from collections.abc import AsyncGenerator

from pydantic import BaseModel, StrictBool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.events import Event
from toolrouter.question import Question
from toolrouter.server.access import caller
from toolrouter.server.requests import read
from toolrouter.server.responses import EventStream, json
from toolrouter.service import Service


class Session(BaseModel, extra="forbid"):
    session: str


class Verdict(Session):
    id: str
    approve: StrictBool


def routes(service: Service) -> list[BaseRoute]:
    async def confirm(request: Request) -> Response:
        verdict = await read(request, Verdict)
        question = caller(request, service.settings)
        return EventStream(await decided(verdict, question, service))

    async def cards(request: Request) -> Response:
        question = caller(request, service.settings)
        question.session = (await read(request, Session)).session
        await service.resume(question)
        states = await service.agent.confirmations.states(question)
        return json({"cards": states})

    return [
        Route("/agent/confirm", confirm, methods=["POST"]),
        Route("/agent/cards", cards, methods=["POST"]),
    ]


async def decided(
    verdict: Verdict, question: Question, service: Service
) -> AsyncGenerator[Event, None]:
    """No quota is spent: the question that proposed the action has paid for it."""
    question.session, question.catalogue = verdict.session, service.catalogue
    report = await service.agent.confirmations.decide(question, verdict.id, verdict.approve)
    return service.ask(question, report)
