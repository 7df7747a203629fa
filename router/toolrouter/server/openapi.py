"""`GET /agent/openapi.json`, generated from the types that requests and events really have."""

from copy import copy
from dataclasses import fields, make_dataclass
from functools import cache
from typing import Any, Literal, NamedTuple, get_type_hints

from pydantic import BaseModel, TypeAdapter
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.events import Delta, Done, Error, Json, Meta, Ref, Shown, State, Step
from toolrouter.models import State as ModelState
from toolrouter.server.feedback import Feedback
from toolrouter.server.requests import Asking, Session, Verdict
from toolrouter.server.responses import json
from toolrouter.server.search import Typing
from toolrouter.version import VERSION

_AT = "#/components/schemas/"
_REFUSALS = {
    400: "The request is malformed.",
    401: "Its Bearer token is not valid.",
    403: "Its origin is not allowed.",
    413: "It is too large.",
    429: "The quota is spent. See `Retry-After`.",
}


class Refs(BaseModel):
    refs: list[Ref]


class Suggested(Refs):
    marks: list[str]


class Cards(BaseModel):
    cards: dict[str, State]


class Recorded(BaseModel):
    ok: bool
    recorded: bool


class ToolOffer(BaseModel):
    name: str
    description: str
    parameters: Json
    examples: list[str]


class About(BaseModel):
    model: str
    tools: list[ToolOffer]
    limits: Json
    suggestions: list[str]
    features: list[str]


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    model: ModelState
    pages: int
    indexing: bool
    troubles: list[str]


class _Route(NamedTuple):
    summary: str
    reply: type[BaseModel] | None  # None for a stream of events.
    body: type[BaseModel] | None = None
    query: tuple[str, ...] | None = None  # The body's fields that a GET takes, if there is one.


_ROUTES = {
    "chat": _Route("Ask a question, or call a tool.", None, Asking, ("q", "session", "page")),
    "confirm": _Route("Approve or refuse an action that waits.", None, Verdict),
    "cards": _Route("The state of a conversation's actions.", Cards, Session),
    "search": _Route("Search the pages, with no model.", Refs, Asking, ("q", "k", "page")),
    "suggest": _Route("Find sections as a visitor types.", Suggested, Typing, ("q",)),
    "feedback": _Route("Rate an answer, or tell of a section opened.", Recorded, Feedback),
    "meta": _Route("The model, the tools and the limits.", About, query=()),
    "health": _Route("The state of the service.", Health, query=()),
}


def routes() -> list[BaseRoute]:
    def describe(request: Request) -> Response:
        return json(_description() | {"servers": [{"url": request.scope.get("root_path") or "/"}]})

    return [Route("/agent/openapi.json", describe)]


@cache
def _description() -> Json:
    schemas = _schemas()
    return {
        "openapi": "3.1.0",
        "info": {"title": "toolrouter", "version": VERSION},
        "paths": {f"/agent/{name}": _path(name, each, schemas) for name, each in _ROUTES.items()},
        "security": [{}, {"visitor": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"visitor": {"type": "http", "scheme": "bearer"}},
        },
    }


def _schemas() -> Json:
    events = {"meta": Meta, "tool": _as_sent(), "delta": Delta, "done": Done, "error": Error}
    shapes = {shape for route in _ROUTES.values() for shape in (route.body, route.reply) if shape}
    _, found = TypeAdapter.json_schemas(
        [(shape, "validation", TypeAdapter(shape)) for shape in (*events.values(), *shapes)],
        ref_template=_AT + "{model}",
    )
    schemas: Json = found["$defs"]
    schemas["Step"]["properties"] |= TypeAdapter(Shown).json_schema()["properties"]
    for event in events.values():
        schemas[event.__name__]["required"].append("type")
    mapping = {name: _AT + event.__name__ for name, event in events.items()}
    schemas["Event"] = {
        "oneOf": [{"$ref": each} for each in mapping.values()],
        "discriminator": {"propertyName": "type", "mapping": mapping},
    }
    return schemas


def _as_sent() -> type:
    """A step is sent with its result's parts, which are its properties, and not the result."""
    parts = {name: get_type_hints(getattr(Step, name).fget)["return"] for name in ("text", "refs")}
    own: list[Any] = [(each.name, each.type, copy(each)) for each in fields(Step)]
    sent = [*parts.items(), *(each for each in own if each[0] != "result")]
    return make_dataclass("Step", sent, kw_only=True, namespace={"__doc__": Step.__doc__})


def _path(name: str, route: _Route, schemas: Json) -> Json:
    replies = {str(status): _content(why, Error) for status, why in _REFUSALS.items()}
    replies["200"] = _content("Done.", route.reply) if route.reply else _stream()
    common = {"summary": route.summary, "responses": replies}
    path: Json = {}
    if route.body:
        body = _content("JSON, whatever its `Content-Type`.", route.body) | {"required": True}
        path["post"] = common | {"operationId": name, "requestBody": body}
    if route.query is not None:
        known = schemas[route.body.__name__]["properties"] if route.body else {}
        query = [{"name": key, "in": "query", "schema": known[key]} for key in route.query]
        path["get"] = common | {"operationId": f"get_{name}", "parameters": query}
    return path


def _content(description: str, shape: type) -> Json:
    schema = {"$ref": _AT + shape.__name__}
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _stream() -> Json:
    """OpenAPI 3.1 cannot type a stream's items, and generators do not yet read 3.2."""
    stream = {"schema": {"type": "string"}, "x-itemSchema": {"$ref": _AT + "Event"}}
    description = "Server-sent events. Each `data:` line is an `Event`, as JSON."
    return {"description": description, "content": {"text/event-stream": stream}}
