"""Reading what a request asks, within its limits."""

from typing import Literal, TypeVar

from pydantic import BaseModel, Field, StrictBool, ValidationError
from starlette.requests import ClientDisconnect, Request

from toolrouter.config import Settings
from toolrouter.errors import Refusal, ToolError
from toolrouter.events import Call, Json
from toolrouter.question import Question
from toolrouter.tools import Registry
from toolrouter.tools.schema import check

MAX_BODY = 256 * 1024
M = TypeVar("M", bound=BaseModel)


class Turn(BaseModel):
    role: Literal["user", "assistant"]
    content: str


class Asking(BaseModel, extra="forbid"):
    q: str = ""
    tool: str | None = None  # In place of `q`, with its `args`.
    args: Json = {}
    session: str | None = None
    history: list[Turn] | None = None
    page: str | None = Field(None, max_length=4000)
    large: bool = False
    k: int = Field(5, ge=1)


class Session(BaseModel, extra="forbid"):
    session: str


class Verdict(Session):
    id: str
    approve: StrictBool


async def read(request: Request, shape: type[M]) -> M:
    """The query of a GET, or else the JSON body, whatever its `Content-Type`."""
    if request.method in ("GET", "HEAD"):
        query = request.query_params  # Links and caches add parameters of their own.
        return parse({name: query[name] for name in shape.model_fields if name in query}, shape)
    return parse(await body_of(request, "The request is over 256 KiB. Send less history."), shape)


async def body_of(request: Request, too_large: str) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise Refusal(413, "too_large", too_large)
    except ClientDisconnect as exc:
        raise Refusal(400, "malformed", "The request broke off. Send it again.") from exc
    return bytes(body)


def parse(data: bytes | str | dict[str, str], shape: type[M]) -> M:
    try:
        return (
            shape.model_validate(data)
            if isinstance(data, dict)
            else shape.model_validate_json(data)
        )
    except ValidationError as exc:
        problem = exc.errors()[0]
        where = f"`{'.'.join(map(str, problem['loc']))}`" if problem["loc"] else "The body"
        wanted = ", ".join(shape.model_fields)
        sentence = f"{where} is not usable: {problem['msg']}. Send a JSON object with: {wanted}."
        raise Refusal(400, "malformed", sentence) from exc


def question_from(
    asking: Asking, caller: Question, registry: Registry, settings: Settings
) -> Question:
    """Fill a caller's blank question with what was asked."""
    text = asking.q or " ".join(map(str, asking.args.values()))
    if len(text) > (most := settings.question_chars):
        sentence = f"The question is over {most:,} characters. Please shorten it."
        raise Refusal(413, "too_large", sentence)
    if asking.tool:
        caller.call = _named_call(asking.tool, asking.args, caller, registry)
    elif not asking.q.strip():
        raise Refusal(400, "malformed", "The question is blank. Put it in `q`.")
    caller.text, caller.session, caller.large = text, asking.session or "", asking.large
    caller.page = asking.page or ""
    caller.history = [turn.model_dump() for turn in (asking.history or [])[-40:]]
    return caller


def _named_call(name: str, args: Json, caller: Question, registry: Registry) -> Call:
    """Missing arguments are asked for later. Wrong ones are refused now."""
    if not (tool := registry.named(name, caller.reach)):
        names = ", ".join(registry.offered(caller.reach))
        raise Refusal(400, "no_tool", f"There is no tool {name[:80]!r}. The tools are: {names}.")
    if unknown := args.keys() - tool.parameters["properties"].keys():
        raise Refusal(400, "malformed", f"{tool.name} takes no `{min(unknown)[:80]}`. Remove it.")
    try:
        return Call(tool.name, check(args, tool.parameters | {"required": []}), "visitor")
    except ToolError as exc:
        raise Refusal(400, "malformed", str(exc)) from exc
