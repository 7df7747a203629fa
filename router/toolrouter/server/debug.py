"""`POST /debug/tool/run`: run one tool as the owner, with no model."""

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.conversation import OWNER
from toolrouter.errors import Refusal, ToolError
from toolrouter.events import Call, Json, Step, Visitor
from toolrouter.question import Question, ToolAccess
from toolrouter.server.access import Access
from toolrouter.server.requests import read
from toolrouter.server.responses import json
from toolrouter.status import Status
from toolrouter.tools import Registry


class Trial(BaseModel):
    tool: str
    args: Json = {}
    write: bool = False  # Without it, a tool that changes something is not run.
    visitor: str = ""  # The id to act as, for a tool that needs a signed-in visitor.


def routes(access: Access, registry: Registry, status: Status) -> list[BaseRoute]:
    async def run(request: Request) -> Response:
        access.require_owner(request)
        step = await try_tool(registry, status, await read(request, Trial))
        return json({"text": step.result.text, "refs": step.result.refs, "ok": step.ok})

    return [Route("/debug/tool/run", run, methods=["POST"])]


async def try_tool(registry: Registry, status: Status, trial: Trial) -> Step:
    """Run a tool as the owner. An invalid call is refused. A failing one returns a failed step."""
    try:
        call = registry.check(Call(trial.tool, trial.args), ToolAccess.PERSONAL)
    except ToolError as exc:
        raise Refusal(400, "malformed", str(exc)) from exc
    tool = registry.tools[call.tool]
    if tool.writes and not trial.write:
        raise Refusal(400, "write", f"{tool.name} changes something. Set `write` to run it.")
    if tool.needs_visitor and not trial.visitor:
        raise Refusal(400, "malformed", f"{tool.name} acts for a visitor. Give their `visitor` id.")
    visitor = Visitor(trial.visitor, {"sub": trial.visitor}) if trial.visitor else None
    text = " ".join(map(str, call.args.values()))
    question = Question(text, visitor=visitor, owner=True, client=OWNER)
    await status.wait_briefly(question.seconds_left)
    return await registry.run(call, question, approved=trial.write)
