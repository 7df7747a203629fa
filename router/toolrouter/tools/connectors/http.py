"""Tools that call the site's own HTTP API."""

import asyncio
import codecs
import logging
from dataclasses import dataclass
from typing import Any

import httpx
import orjson

from toolrouter.config import suggest
from toolrouter.config.actions import HttpTool, Operation
from toolrouter.errors import ToolError
from toolrouter.events import Json, Result, Visitor, strings
from toolrouter.question import Question
from toolrouter.tools.connectors.declaration import Declaration, map_strings
from toolrouter.tools.connectors.request import FORM, JSON, Endpoint
from toolrouter.tools.connectors.response import get_path, has_path, to_result
from toolrouter.tools.connectors.transport import MAX_RESPONSE_BYTES, Transport
from toolrouter.tools.schema import find_schema_error
from toolrouter.tools.tool import Tool

log = logging.getLogger(__name__)
_MAX_REDIRECTS = 3
_ERROR_MESSAGE_PATHS = ("message", "detail", "error.message", "error", "msg")


def tool_from_table(
    name: str, table: HttpTool, declaration: Declaration, transport: Transport
) -> Tool:
    """Build the tool of an `[http.NAME]` table."""
    endpoint = Endpoint(
        table.method,
        declaration.url("url", table.url),
        declaration.headers(table.headers),
        fixed=table.fixed,
        content_type=FORM if table.form else JSON,
    )
    if both := table.parameters.keys() & table.fixed.keys():
        raise declaration.error(f"fixed.{min(both)}", "It is a parameter too. Remove one of them.")

    default_location = "query" if table.method in ("GET", "DELETE") else "body"
    endpoint.locations = dict.fromkeys(table.fixed, default_location)
    schema: Json = {"type": "object", "properties": {}, "required": []}
    for key, parameter in table.parameters.items():
        endpoint.locations[key] = parameter.place or default_location
        spec = parameter.model_dump(exclude={"required", "place"}, exclude_none=True)
        if parameter.type == "array":
            spec["items"] = {"type": "string"}
        schema["properties"][key] = spec
        if parameter.default is not None:
            endpoint.defaults[key] = parameter.default
        elif parameter.required or key in endpoint.placeholders:
            schema["required"].append(key)
    for key in endpoint.placeholders:
        endpoint.locations.pop(key, None)

    if error := find_schema_error(schema):
        path, message = error
        raise declaration.error(f"parameters.{path}", f"{message}. Correct it.")
    return tool_from_endpoint(name, "", schema, endpoint, table, declaration, transport)


def tool_from_endpoint(
    name: str,
    description: str,
    schema: Json,
    endpoint: Endpoint,
    options: Operation,
    declaration: Declaration,
    transport: Transport,
) -> Tool:
    _check_placeholders(schema, endpoint, declaration)
    writes = endpoint.method != "GET" if options.writes is None else options.writes
    if not (writes or options.fields or any(options.text.values())):
        raise declaration.error(
            "fields",
            "Visitors can read what this tool returns, so name the parts of the reply that they "
            'may see, like `fields = ["status"]`, or give a `text`. `fields = ["*"]` shows it all.',
        )
    options = options.model_copy(update={"writes": writes})
    caller = _ApiCaller(endpoint, options, declaration, transport)

    # The underscores avoid a clash with the API's own parameter names.
    async def run_for_anyone(_question: Question, **args: Any) -> Result:
        return await caller.call(args, None, _question)

    async def run_for_visitor(_question: Question, _visitor: Visitor, **args: Any) -> Result:
        return await caller.call(args, _visitor, _question)

    needs_visitor = any(key.startswith("visitor.") for key in endpoint.placeholders)
    run = run_for_visitor if needs_visitor else run_for_anyone
    return declaration.tool(name, description, schema, run, options)


def _check_placeholders(schema: Json, endpoint: Endpoint, declaration: Declaration) -> None:
    for template in strings(endpoint.fixed):
        declaration.expand("fixed", template)  # Raises if a variable is unset, and notes secrets.
    known = [*schema["properties"], *endpoint.fixed]
    for name in endpoint.placeholders:
        if name not in known and not name.startswith("visitor."):
            hint = suggest(name, [*known, "visitor.id"]).replace("Remove it.", "Declare it.")
            raise declaration.error("parameters", f"Nothing fills {{{name}}}. {hint}")


@dataclass
class _ApiCaller:
    """Sends one tool's requests, and turns each response into a result or an error."""

    endpoint: Endpoint
    options: Operation
    declaration: Declaration
    transport: Transport

    async def call(self, args: Json, visitor: Visitor | None, question: Question) -> Result:
        try:
            response, body = await self._send(self.endpoint.request(args, visitor))
        except httpx.ConnectError:
            log.warning("%s: cannot connect. Check `url`, and the server.", self.declaration.key)
            raise ToolError(question.say("api.no_answer")) from None
        except (httpx.HTTPError, httpx.InvalidURL) as exc:
            # Only the type is reported, because the message may quote a header.
            raise self._failure(f"the request failed ({type(exc).__name__})", question) from None
        return await asyncio.to_thread(self._read, response, body, args, question)

    async def _send(self, request: httpx.Request) -> tuple[httpx.Response, bytes]:
        """Send the request. A GET that only reads follows redirects within its origin."""
        response, body = await self.transport.send(request)
        follows_redirects = request.method == "GET" and not self.options.writes
        for _ in range(_MAX_REDIRECTS):
            if not (follows_redirects and response.has_redirect_location):
                break
            url = request.url.join(response.headers["location"])
            if (url.scheme, url.netloc) != (request.url.scheme, request.url.netloc):
                break
            request = httpx.Request("GET", url, headers=request.headers)
            response, body = await self.transport.send(request)
        return response, body

    def _read(
        self, response: httpx.Response, body: bytes, args: Json, question: Question
    ) -> Result:
        self._check_status(response, question)
        data = self._parse(response, body, question)
        if response.is_client_error or self._reports_failure(data):
            raise self._refusal(response.status_code, data, question)
        if not self.options.writes and not has_path(data, self.options.each):
            raise self._failure(f"the reply has no `{self.options.each}`. Check `each`", question)
        result = to_result(data, response, args, self.options, question)
        if not self.options.writes and not result.text:
            log.warning("%s: the reply has none of `fields`. Check them.", self.declaration.key)
        return result

    def _check_status(self, response: httpx.Response, question: Question) -> None:
        # One message for all three, so that a visitor cannot learn which ids belong to others.
        if response.status_code in (403, 404, 410):
            raise ToolError(question.say("api.not_found"))
        if response.status_code == 401:
            log.warning("%s: the API answered 401. Check `headers`.", self.declaration.key)
            raise ToolError(question.say("api.refused"))
        if not (response.is_success or response.is_client_error):
            raise self._failure(f"the API answered {response.status_code}", question)

    def _parse(self, response: httpx.Response, body: bytes, question: Question) -> Any:
        """The body's JSON, with secrets redacted."""
        if len(body) > MAX_RESPONSE_BYTES:
            raise self._failure("the reply is over 1 MiB", question)
        try:
            data = orjson.loads(body.removeprefix(codecs.BOM_UTF8).strip() or b"null")
        except orjson.JSONDecodeError:
            if response.is_client_error:
                return None
            raise self._failure("the reply is not JSON", question) from None
        return map_strings(data, self.declaration.redact)

    def _reports_failure(self, data: Any) -> bool:
        """Whether the body reports a failure, as many APIs do with status 200."""
        expected = self.options.expect
        if any(get_path(data, path) != value for path, value in expected.items()):
            return True
        if not self.options.writes:  # For a read, `ok` may be ordinary data.
            return False
        flags = [get_path(data, name) for name in ("ok", "success") if name not in expected]
        return any(flag in (False, "false") for flag in flags)

    def _refusal(self, status: int, data: Any, question: Question) -> ToolError:
        """The API's own error message is shown only if `fields` names it."""
        values = {path: get_path(data, path) for path in _ERROR_MESSAGE_PATHS}
        messages = {path: value for path, value in values.items() if isinstance(value, str)}
        for path, message in messages.items():
            if path in self.options.fields:
                return ToolError(message[:300] or question.say("api.refused"))
        key = self.declaration.key
        log.warning("%s: the API refused, with %d and %.300r.", key, status, messages)
        return ToolError(question.say("api.refused"))

    def _failure(self, cause: str, question: Question) -> Exception:
        return self.declaration.failure(cause, bool(self.options.writes), question)
