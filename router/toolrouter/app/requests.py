"""Reading what a request asks, within its limits."""

from typing import Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError
from starlette.requests import ClientDisconnect, Request

from toolrouter.errors import Refusal
from toolrouter.question import Question

MAX_BODY = 256 * 1024
MAX_QUESTION = 4000
M = TypeVar("M", bound=BaseModel)


class Turn(BaseModel):
    role: Literal["user", "assistant"]
    content: str


class Asking(BaseModel):
    q: str
    session: str | None = None
    history: list[Turn] | None = None
    page: str | None = Field(None, max_length=4000)
    large: bool = False
    k: int = Field(5, ge=1)


async def read(request: Request, shape: type[M]) -> M:
    """The query of a GET, or else the JSON body, whatever its `Content-Type`."""
    if request.method in ("GET", "HEAD"):
        return parse(dict(request.query_params), shape)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise Refusal(413, "too_large", "The request is over 256 KiB. Send less history.")
    except ClientDisconnect as exc:
        raise Refusal(400, "malformed", "The request broke off. Send it again.") from exc
    return parse(bytes(body), shape)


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
        wanted = ", ".join(name for name, each in shape.model_fields.items() if each.is_required())
        sentence = f"{where} is not usable: {problem['msg']}. Send a JSON object with: {wanted}."
        raise Refusal(400, "malformed", sentence) from exc


def question_from(asking: Asking, caller: Question) -> Question:
    """Fill a caller's blank question with what was asked."""
    if len(asking.q) > MAX_QUESTION:
        raise Refusal(413, "too_large", "The question is over 4,000 characters. Please shorten it.")
    if not asking.q.strip():
        raise Refusal(400, "malformed", "The question is blank. Put it in `q`.")
    caller.text, caller.session, caller.large = asking.q.strip(), asking.session or "", asking.large
    caller.page = asking.page or ""
    caller.history = [turn.model_dump() for turn in (asking.history or [])[-40:]]
    return caller
