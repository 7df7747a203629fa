"""The route by which a visitor approves or refuses an action."""

from pydantic import BaseModel, StrictBool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.app.callers import caller
from toolrouter.app.requests import read
from toolrouter.app.responses import EventStream
from toolrouter.errors import Refusal
from toolrouter.service import Service


class Verdict(BaseModel):
    session: str
    id: str
    approve: StrictBool


def routes(service: Service) -> list[BaseRoute]:
    async def confirm(request: Request) -> Response:
        verdict = await read(request, Verdict)
        question = caller(request, service.settings)
        question.session = verdict.session
        if not (actions := service.features.get("actions")):
            raise Refusal(404, "no_action", "No such action is waiting. Please ask again.")
        # No quota is spent: the question that proposed the action has paid for it.
        report = await actions.decide(question, verdict.id, verdict.approve)
        return EventStream(service.ask(question, report))

    return [Route("/agent/confirm", confirm, methods=["POST"])]
