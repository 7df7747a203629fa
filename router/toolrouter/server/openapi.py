"""`GET /agent/openapi.json`, generated from the request and event types."""

from functools import cache
from typing import Literal, NamedTuple

from pydantic import BaseModel, TypeAdapter
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.events import Delta, Done, Error, Json, Meta, Ref, Shown, State, Step
from toolrouter.models import State as ModelState
from toolrouter.server.feedback import FeedbackRequest
from toolrouter.server.requests import CardsRequest, ChatRequest, ConfirmRequest
from toolrouter.server.responses import json
from toolrouter.server.search import SuggestRequest
from toolrouter.version import VERSION

_SCHEMAS = "#/components/schemas/"
_EVENTS = {"meta": Meta, "tool": Step, "delta": Delta, "done": Done, "error": Error}
_ERRORS = {
    400: "The request is malformed.",
    401: "Its Bearer token is not valid.",
    403: "Its origin is not allowed.",
    413: "It is too large.",
    429: "The quota is spent. See `Retry-After`.",
}


class SearchResponse(BaseModel):
    refs: list[Ref]


class SuggestResponse(SearchResponse):
    marks: list[str]


class CardsResponse(BaseModel):
    cards: dict[str, State]


class FeedbackResponse(BaseModel):
    ok: bool
    recorded: bool


class ToolInfo(BaseModel):
    name: str
    description: str
    parameters: Json
    examples: list[str]


class MetaResponse(BaseModel):
    model: str
    tools: list[ToolInfo]
    limits: Json
    suggestions: list[str]
    features: list[str]


class HealthResponse(BaseModel):
    status: Literal["ok", "degraded"]
    model: ModelState
    pages: int
    indexing: bool
    troubles: list[str]


class _Route(NamedTuple):
    summary: str
    body: type[BaseModel] | None  # None if there is no POST.
    response: type[BaseModel] | None  # None for a stream of events.
    query: tuple[str, ...] | None = None  # The body's fields that a GET takes. None for no GET.


_ROUTES = {
    "chat": _Route("Ask a question, or call a tool.", ChatRequest, None, ("q", "session", "page")),
    "confirm": _Route("Approve or refuse a pending action.", ConfirmRequest, None),
    "cards": _Route("The state of a conversation's actions.", CardsRequest, CardsResponse),
    "search": _Route("Search the pages.", ChatRequest, SearchResponse, ("q", "k", "page")),
    "suggest": _Route("Find sections as a visitor types.", SuggestRequest, SuggestResponse, ("q",)),
    "feedback": _Route("Rate an answer, or report a click.", FeedbackRequest, FeedbackResponse),
    "meta": _Route("The model, the tools and the limits.", None, MetaResponse, ()),
    "health": _Route("The state of the service.", None, HealthResponse, ()),
}


def routes() -> list[BaseRoute]:
    def openapi(request: Request) -> Response:
        return json(_document() | {"servers": [{"url": request.scope.get("root_path") or "/"}]})

    return [Route("/agent/openapi.json", openapi)]


@cache
def _document() -> Json:
    schemas = _schemas()
    return {
        "openapi": "3.1.0",
        "info": {"title": "toolrouter", "version": VERSION},
        "paths": {f"/agent/{name}": _path(name, route, schemas) for name, route in _ROUTES.items()},
        "security": [{}, {"visitor": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"visitor": {"type": "http", "scheme": "bearer"}},
        },
    }


def _schemas() -> Json:
    bodies = {body for route in _ROUTES.values() for body in (route.body, route.response) if body}
    _, generated = TypeAdapter.json_schemas(
        [(type_, "validation", TypeAdapter(type_)) for type_ in (*_EVENTS.values(), *bodies)],
        ref_template=_SCHEMAS + "{model}",
    )
    schemas: Json = generated["$defs"]

    # `events.encode` sends a step's `result` as separate fields.
    step, result = schemas["Step"], schemas.pop("Result")
    del step["properties"]["result"]
    step["required"].remove("result")
    for name in ("text", "refs"):
        step["properties"][name] = result["properties"][name]
        step["required"].append(name)
    step["properties"] |= TypeAdapter(Shown).json_schema()["properties"]

    for event in _EVENTS.values():
        schemas[event.__name__]["required"].append("type")
    mapping = {name: _SCHEMAS + event.__name__ for name, event in _EVENTS.items()}
    schemas["Event"] = {
        "oneOf": [{"$ref": ref} for ref in mapping.values()],
        "discriminator": {"propertyName": "type", "mapping": mapping},
    }
    return schemas


def _path(name: str, route: _Route, schemas: Json) -> Json:
    responses = {str(status): _json_content(cause, Error) for status, cause in _ERRORS.items()}
    responses["200"] = _json_content("Done.", route.response) if route.response else _event_stream()
    common = {"summary": route.summary, "responses": responses}
    path: Json = {}
    if route.body:
        body = _json_content("JSON, whatever its `Content-Type`.", route.body) | {"required": True}
        path["post"] = common | {"operationId": name, "requestBody": body}
    if route.query is not None:
        fields = schemas[route.body.__name__]["properties"] if route.body else {}
        query = [{"name": key, "in": "query", "schema": fields[key]} for key in route.query]
        path["get"] = common | {"operationId": f"get_{name}", "parameters": query}
    return path


def _json_content(description: str, type_: type) -> Json:
    schema = {"$ref": _SCHEMAS + type_.__name__}
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _event_stream() -> Json:
    # OpenAPI 3.1 cannot type a stream's items, and client generators do not yet read 3.2.
    stream = {"schema": {"type": "string"}, "x-itemSchema": {"$ref": _SCHEMAS + "Event"}}
    description = "Server-sent events. Each `data:` line is an `Event`, as JSON."
    return {"description": description, "content": {"text/event-stream": stream}}
