"""Tools that call the site's own HTTP API."""

import asyncio
import logging
from dataclasses import dataclass
from typing import Any, NoReturn

import httpx
import orjson

from toolrouter.config import suggest
from toolrouter.config.actions import HttpTool, Operation
from toolrouter.errors import ToolError
from toolrouter.events import Json, Result, Visitor, strings
from toolrouter.question import Question
from toolrouter.tools.connectors.declared import Declaration, OutcomeUnknown, map_strings
from toolrouter.tools.connectors.reply import holds, pick, result_of
from toolrouter.tools.connectors.request import FORM, JSON, Endpoint
from toolrouter.tools.connectors.wire import MAX_REPLY, Wire
from toolrouter.tools.tool import Tool

log = logging.getLogger(__name__)
_MOST_REDIRECTS = 3
_REASONS = ("message", "detail", "error.message", "error", "msg")  # Where an API explains.


def declared_tool(name: str, table: HttpTool, declaration: Declaration, wire: Wire) -> Tool:
    """The tool of an `[http.NAME]` table."""
    given = table.parameters
    endpoint = Endpoint(
        table.method,
        declaration.address("url", table.url),
        declaration.headers(table.headers),
        places={},
        fixed=table.fixed,
        defaults={key: each.default for key, each in given.items() if each.default is not None},
        media=FORM if table.form else JSON,
    )
    if both := given.keys() & table.fixed.keys():
        raise declaration.error(f"fixed.{min(both)}", "It is a parameter too. Remove one of them.")
    usual = "query" if table.method in ("GET", "DELETE") else "body"
    places = dict.fromkeys(table.fixed, usual) | {k: v.place or usual for k, v in given.items()}
    endpoint.places = {key: place for key, place in places.items() if key not in endpoint.gaps}
    properties = {
        key: each.model_dump(exclude={"required", "place"}, exclude_none=True)
        | ({"items": {"type": "string"}} if each.type == "array" else {})
        for key, each in given.items()
    }
    required = [
        key
        for key, each in given.items()
        if each.default is None and (each.required or key in endpoint.gaps)
    ]
    schema = {"type": "object", "properties": properties, "required": required}
    if flaw := flaw_in(schema):
        raise declaration.error(f"parameters.{flaw[0]}", f"{flaw[1]}. Correct it.")
    return http_tool(name, "", schema, endpoint, table, declaration, wire)


def http_tool(
    name: str,
    about: str,
    schema: Json,
    endpoint: Endpoint,
    options: Operation,
    declaration: Declaration,
    wire: Wire,
) -> Tool:
    _check(schema, endpoint, declaration)
    writes = endpoint.method != "GET" if options.writes is None else options.writes
    if not (writes or options.fields or any(options.text.values())):
        raise declaration.error(
            "fields",
            "Visitors can read what this tool returns, so name the parts of the reply that they "
            'may see, like `fields = ["status"]`, or give a `text`. `fields = ["*"]` shows it all.',
        )
    options = options.model_copy(update={"writes": writes})
    caller = _Caller(endpoint, options, declaration, wire)

    # The underscores keep these apart from the API's own parameters.
    async def for_anyone(_question: Question, **args: Any) -> Result:
        return await caller.call(args, None, _question)

    async def for_visitor(_question: Question, _visitor: Visitor, **args: Any) -> Result:
        return await caller.call(args, _visitor, _question)

    personal = any(gap.startswith("visitor.") for gap in endpoint.gaps)
    return declaration.tool(name, about, schema, for_visitor if personal else for_anyone, options)


def flaw_in(schema: Json) -> tuple[str, str] | None:
    """Where a tool's parameters are not valid JSON Schema, and why."""
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as exc:
        return ".".join(map(str, list(exc.absolute_path)[1:])), exc.message
    return None


def _check(schema: Json, endpoint: Endpoint, declaration: Declaration) -> None:
    for text in strings(endpoint.fixed):
        declaration.expand("fixed", text)
    known = [*schema["properties"], *endpoint.fixed]
    for gap in endpoint.gaps:
        if gap not in known and not gap.startswith("visitor."):
            hint = suggest(gap, [*known, "visitor.id"]).replace("Remove it.", "Declare it.")
            raise declaration.error("parameters", f"Nothing fills {{{gap}}}. {hint}")


@dataclass
class _Caller:
    endpoint: Endpoint
    options: Operation
    declaration: Declaration
    wire: Wire

    async def call(self, args: Json, visitor: Visitor | None, question: Question) -> Result:
        try:
            response, body = await self._send(self.endpoint.request(args, visitor))
        except httpx.ConnectError:
            log.warning("%s: cannot connect. Check `url`, and the server.", self.declaration.key)
            raise ToolError(question.say("api.no_answer")) from None
        except (httpx.HTTPError, httpx.InvalidURL) as exc:  # Its text may quote a header.
            self._fail(f"the request failed ({type(exc).__name__})", question)
        return await asyncio.to_thread(self._read, response, body, args, question)

    async def _send(self, request: httpx.Request) -> tuple[httpx.Response, bytes]:
        """Follow redirects within the origin, for a GET that only reads."""
        response, body = await self.wire.send(request)
        follows = request.method == "GET" and not self.options.writes
        for _ in range(_MOST_REDIRECTS if follows else 0):
            if not response.has_redirect_location:
                break
            url = request.url.join(response.headers["location"])
            if (url.scheme, url.netloc) != (request.url.scheme, request.url.netloc):
                break
            request = httpx.Request("GET", url, headers=request.headers)
            response, body = await self.wire.send(request)
        return response, body

    def _read(
        self, response: httpx.Response, body: bytes, args: Json, question: Question
    ) -> Result:
        status = response.status_code
        # One sentence for both, so that nobody learns which numbers belong to someone else.
        if status in (403, 404, 410):
            raise ToolError(question.say("api.not_found"))
        if status == 401:
            log.warning("%s: the API answered 401. Check `headers`.", self.declaration.key)
            raise ToolError(question.say("api.refused"))
        if not (200 <= status < 300 or 400 <= status < 500):
            self._fail(f"the API answered {status}", question)
        if len(body) > MAX_REPLY:
            self._fail("the reply is over 1 MiB", question)
        try:
            data = orjson.loads(body.removeprefix(b"\xef\xbb\xbf").strip() or b"null")
        except orjson.JSONDecodeError:
            if status < 400:
                self._fail("the reply is not JSON", question)
            data = None
        data = map_strings(data, self.declaration.scrub)
        if status >= 400 or self._reports_failure(data):
            raise ToolError(self._reason(status, data) or question.say("api.refused"))
        if not (self.options.writes or holds(data, self.options.each)):
            self._fail(f"the reply has no `{self.options.each}`. Check `each`", question)
        result = result_of(data, response, args, self.options, question)
        if not (result.text or self.options.writes):
            log.warning("%s: the reply has none of `fields`. Check them.", self.declaration.key)
        return result

    def _reports_failure(self, data: Any) -> bool:
        """Many APIs refuse with status 200. To a tool that only reads, `ok` may be plain data."""
        expected = self.options.expect
        if any(pick(data, path) != value for path, value in expected.items()):
            return True
        flags = [pick(data, name) for name in ("ok", "success") if name not in expected]
        return bool(self.options.writes) and any(flag in (False, "false") for flag in flags)

    def _reason(self, status: int, data: Any) -> str:
        """The API's own words for a refusal, if the owner lets visitors read that field."""
        found = {path: text for path in _REASONS if isinstance(text := pick(data, path), str)}
        if named := [text for path, text in found.items() if path in self.options.fields]:
            return named[0][:300]
        log.warning("%s: the API refused, with %d and %.300r.", self.declaration.key, status, found)
        return ""

    def _fail(self, why: str, question: Question) -> NoReturn:
        if self.options.writes:
            raise OutcomeUnknown(f"{self.declaration.key}: {why}.") from None
        log.warning("%s: %s.", self.declaration.key, why)
        raise ToolError(question.say("api.no_answer")) from None
