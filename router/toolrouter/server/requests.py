"""The request bodies, and reading them within their limits."""

from typing import Literal, TypeVar

from pydantic import BaseModel, Field, StrictBool, ValidationError
from starlette.requests import ClientDisconnect, Request

from toolrouter.config import Settings
from toolrouter.errors import Refusal, ToolError
from toolrouter.events import Call, Json
from toolrouter.question import Question, ToolAccess
from toolrouter.tools import Registry
from toolrouter.tools.schema import check

MAX_BODY = 256 * 1024
_MAX_HISTORY = 40  # Turns.
M = TypeVar("M", bound=BaseModel)


class Turn(BaseModel):
    role: Literal["user", "assistant"]
    content: str


class ChatRequest(BaseModel, extra="forbid"):
    q: str = ""
    tool: str | None = None  # With `args`, calls a tool in place of asking `q`.
    args: Json = {}
    session: str | None = None
    history: list[Turn] | None = None
    page: str | None = Field(None, max_length=4000)
    large: bool = False
    k: int = Field(5, ge=1)  # The number of results, for `/agent/search`.


class CardsRequest(BaseModel, extra="forbid"):
    session: str


class ConfirmRequest(CardsRequest):
    id: str
    approve: StrictBool


async def read(request: Request, model: type[M]) -> M:
    """Validate the query of a GET, or else the body as JSON, whatever its `Content-Type`."""
    if request.method in ("GET", "HEAD"):
        query = request.query_params  # Links and caches add parameters, which are ignored.
        return parse({name: query[name] for name in model.model_fields if name in query}, model)
    return parse(await body_of(request, "The request is over 256 KiB. Send less history."), model)


async def body_of(request: Request, too_large: str) -> bytes:
    """Read the body. Past `MAX_BODY`, stop and refuse with the message `too_large`."""
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise Refusal(413, "too_large", too_large)
    except ClientDisconnect as exc:
        raise Refusal(400, "malformed", "The request broke off. Send it again.") from exc
    return bytes(body)


def parse(data: bytes | dict[str, str], model: type[M]) -> M:
    """Validate JSON or a dictionary, or refuse it with a 400 that names the bad field."""
    try:
        if isinstance(data, dict):
            return model.model_validate(data)
        return model.model_validate_json(data)
    except ValidationError as exc:
        problem = exc.errors()[0]
        where = f"`{'.'.join(map(str, problem['loc']))}`" if problem["loc"] else "The body"
        fields = ", ".join(model.model_fields)
        message = f"{where} is not usable: {problem['msg']}. Send a JSON object with: {fields}."
        raise Refusal(400, "malformed", message) from exc


def fill_question(
    question: Question, body: ChatRequest, registry: Registry, settings: Settings
) -> None:
    """Check a request, and copy it into the empty question that `Access.caller` returned."""
    text = body.q or " ".join(map(str, body.args.values()))
    if len(text) > (limit := settings.question_chars):
        message = f"The question is over {limit:,} characters. Please shorten it."
        raise Refusal(413, "too_large", message)
    if body.tool:
        question.call = _check_call(body.tool, body.args, question.tool_access, registry)
    elif not body.q.strip():
        raise Refusal(400, "malformed", "The question is blank. Put it in `q`.")
    question.text = text
    question.session = body.session or ""
    question.page = body.page or ""
    question.large = body.large
    question.history = [turn.model_dump() for turn in (body.history or [])[-_MAX_HISTORY:]]


def _check_call(name: str, args: Json, reach: ToolAccess, registry: Registry) -> Call:
    """Refuse an unknown tool or a bad argument. Missing ones are asked for later, by a form."""
    if not (tool := registry.named(name, reach)):
        names = ", ".join(registry.offered(reach))
        raise Refusal(400, "no_tool", f"There is no tool {name[:80]!r}. The tools are: {names}.")
    if unknown := args.keys() - tool.parameters["properties"].keys():
        raise Refusal(400, "malformed", f"{tool.name} takes no `{min(unknown)[:80]}`. Remove it.")
    try:
        return Call(tool.name, check(args, tool.parameters | {"required": []}), "visitor")
    except ToolError as exc:
        raise Refusal(400, "malformed", str(exc)) from exc
