"""`POST /debug/tool/run`: one tool, with no model."""

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.errors import Refusal, ToolError
from toolrouter.events import Call, Json, Step, Visitor
from toolrouter.question import Question, Reach
from toolrouter.server.owner import require_owner
from toolrouter.server.requests import read
from toolrouter.server.responses import json
from toolrouter.service import Service
from toolrouter.storage.conversations import OWNER


class Trial(BaseModel):
    tool: str
    args: Json = {}
    write: bool = False  # Without it, a tool that changes something is not run.
    visitor: str = ""  # The id to act as, for a tool that needs a signed-in visitor.


def routes(service: Service) -> list[BaseRoute]:
    async def run(request: Request) -> Response:
        await require_owner(request, service)
        step = await try_tool(service, await read(request, Trial))
        return json({"text": step.result.text, "refs": step.result.refs, "ok": step.ok})

    return [Route("/debug/tool/run", run, methods=["POST"])]


async def try_tool(service: Service, trial: Trial) -> Step:
    """Run a tool as the owner. A call that cannot start is refused; one that fails is a step."""
    try:
        call = service.registry.check(Call(trial.tool, trial.args), Reach.PERSONAL)
    except ToolError as exc:
        raise Refusal(400, "malformed", str(exc)) from exc
    tool = service.registry.tools[call.tool]
    if tool.writes and not trial.write:
        raise Refusal(400, "write", f"{tool.name} changes something. Set `write` to run it.")
    if tool.needs_visitor and not trial.visitor:
        raise Refusal(400, "malformed", f"{tool.name} acts for a visitor. Give their `visitor` id.")
    visitor = Visitor(trial.visitor, {"sub": trial.visitor}) if trial.visitor else None
    said = " ".join(map(str, call.args.values()))
    question = Question(said, visitor=visitor, owner=True, client=OWNER)
    await service.warm(question)
    return await service.registry.run(call, question, approved=trial.write)
