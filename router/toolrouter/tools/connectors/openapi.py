"""Tools from the operations of an OpenAPI 3.0 or 3.1 document."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

import httpx
import orjson
import yaml

from toolrouter.config import suggest
from toolrouter.config.actions import OpenApi, Operation
from toolrouter.events import Json
from toolrouter.tools.connectors.declaration import (
    PLACEHOLDER,
    Declaration,
    without_invalid_patterns,
)
from toolrouter.tools.connectors.http import tool_from_endpoint
from toolrouter.tools.connectors.request import FORM, JSON, Endpoint, Style
from toolrouter.tools.connectors.transport import Transport
from toolrouter.tools.schema import find_schema_error
from toolrouter.tools.tool import Tool

_METHODS = ("get", "post", "put", "patch", "delete")
_MAX_DEPTH = 6  # A small model cannot fill a deeper schema, and references may be recursive.
_COPIED_KEYWORDS = (
    *("type", "description", "enum", "const", "default", "format", "pattern", "required"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
)


def openapi_tools(table: OpenApi, declaration: Declaration, transport: Transport) -> Iterator[Tool]:
    """Build the tools of an `[openapi.NAME]` table."""
    document = _Document(table, declaration)
    for name, options in table.operations.items():
        try:
            yield document.tool(name, options, transport)
        except (AttributeError, LookupError, TypeError, ValueError) as exc:
            raise declaration.error(
                "spec",
                f"{document.label} is malformed at or before `{name}` ({exc!r}). "
                "Check it with an OpenAPI validator.",
            ) from exc
    for key in sorted(table.fixed.keys() - document.input_names):
        hint = suggest(key, sorted(document.input_names))
        raise declaration.error(f"fixed.{key}", f"No listed operation has this parameter. {hint}")


class _Input(NamedTuple):
    """One of an operation's parameters, or a property of its body."""

    name: str
    location: str  # "path", "query", "header", "cookie" or "body".
    schema: Json
    required: bool


class _Document:
    def __init__(self, table: OpenApi, declaration: Declaration) -> None:
        self._table = table
        self._declaration = declaration
        is_remote = "://" in table.spec or table.spec.startswith("${")
        self._url = declaration.url("spec", table.spec) if is_remote else ""
        self.label = table.spec.partition("?")[0]  # For messages. The query may hold a key.
        self._root = self._load()
        self.input_names: set[str] = set()  # Of all the tools built so far.

    def _load(self) -> Json:
        try:
            if self._url:
                response = httpx.get(self._url, timeout=10, follow_redirects=True)
                data = response.raise_for_status().content
            else:
                data = (self._declaration.folder / self._table.spec).read_bytes()
            root = _parse_json_or_yaml(data)
        except (OSError, ValueError, httpx.HTTPError, yaml.YAMLError) as exc:
            cause = " ".join(str(exc).split("\nFor more")[0].split())  # Without httpx's help link.
            message = f"Cannot read {self.label}: {cause}. Correct it, or name a saved copy."
            raise self._declaration.error("spec", message) from None
        if not isinstance(root, dict) or not str(root.get("openapi")).startswith("3."):
            problem = "not OpenAPI 3.0 or 3.1. Convert it" if root else "empty. Save it again"
            message = f"{self.label} is {problem}, or use `[http.NAME]`."
            raise self._declaration.error("spec", message)
        return root

    def tool(self, name: str, options: Operation, transport: Transport) -> Tool:
        method, path, path_item = self._find_operation(name)
        operation, api = path_item[method], self._declaration
        declaration = Declaration(api.file, f"{api.key}.operations.{name}", api.secrets)
        base_url = self._base_url(operation.get("servers") or path_item.get("servers"))
        url = base_url.rstrip("/") + path
        endpoint = Endpoint(method.upper(), url, api.headers(self._table.headers))
        inputs = [
            *self._parameters(path_item, operation, endpoint),
            *self._body_properties(operation, endpoint, declaration),
        ]
        input_names = [item.name for item in inputs]
        self.input_names.update(input_names)

        schema = self._bind(name, inputs, self._table.fixed | options.fixed, endpoint)
        for key in options.fixed.keys() - endpoint.fixed.keys():
            message = f"The operation has no such parameter. {suggest(key, input_names)}"
            raise declaration.error(f"fixed.{key}", message)
        if error := find_schema_error(schema):
            where, message = error
            raise api.error(
                "spec", f"In {self.label}, `{where}` of `{name}`: {message}. Correct it."
            )
        description = operation.get("description") or operation.get("summary") or ""
        return tool_from_endpoint(
            name, description, schema, endpoint, options, declaration, transport
        )

    def _bind(self, operation: str, inputs: list[_Input], fixed: Json, endpoint: Endpoint) -> Json:
        """Tell the endpoint where each input goes. Return the schema of those the model fills."""
        schema: Json = {"type": "object", "properties": {}, "required": []}
        header_names = {name.lower() for name in endpoint.headers}
        for name, location, spec, required in inputs:
            if name in fixed:
                endpoint.fixed[name] = fixed[name]
            elif location in ("header", "cookie"):
                # These carry credentials and identity, so the model never fills one.
                header = name.lower() if location == "header" else "cookie"
                if required and header not in header_names:
                    message = f"`{operation}` needs the {location} {name}. Add it to `headers`."
                    raise self._declaration.error("headers", message)
                continue
            elif name not in schema["properties"]:
                schema["properties"][name] = spec
                if required:
                    schema["required"].append(name)
            elif location != "body":  # A body that repeats a path parameter gets the same value.
                continue
            if location != "path":
                endpoint.locations[name] = location
        return schema

    def _find_operation(self, name: str) -> tuple[str, str, Json]:
        """The method, path and path item of an `operationId` or of `METHOD /path`."""
        operations = {}
        for path, entry in self._root.get("paths", {}).items():
            path_item = self._resolve(entry) if path.startswith("/") else {}
            for method in _METHODS:
                if method in path_item:
                    for key in (f"{method.upper()} {path}", path_item[method].get("operationId")):
                        operations[str(key)] = (method, path, path_item)
        if name not in operations:
            message = f"{self.label} has no operation `{name}`. {suggest(name, operations)}"
            raise self._declaration.error("operations", message)
        return operations[name]

    def _base_url(self, servers: list[Json] | None) -> str:
        if self._table.url:
            return self._declaration.url("url", self._table.url)
        server = (servers or self._root.get("servers") or [{"url": "/"}])[0]

        def default_of(variable: re.Match[str]) -> str:
            return str(server["variables"][variable["name"]]["default"])

        url = urljoin(self._url, PLACEHOLDER.sub(default_of, server["url"]))
        if "://" not in url:
            message = f"{self.label} names no server. Set `url` to the API's address."
            raise self._declaration.error("url", message)
        return self._declaration.url("url", url)

    def _parameters(self, path_item: Json, operation: Json, endpoint: Endpoint) -> Iterator[_Input]:
        """The operation's parameters. Their styles are set on the endpoint."""
        listed = [*path_item.get("parameters", ()), *operation.get("parameters", ())]
        # An operation's parameter overrides the path's one of the same name and location.
        parameters = {(item["name"], item["in"]): item for item in map(self._resolve, listed)}
        for (name, location), parameter in parameters.items():
            media_type = next(iter(parameter.get("content", {}).values()), None)
            endpoint.styles[name] = Style("json") if media_type else _style(parameter, location)
            spec = self._json_schema((media_type or parameter).get("schema", {"type": "string"}))
            if "description" in parameter:
                spec["description"] = parameter["description"]
            required = location == "path" or parameter.get("required", False)
            yield _Input(name, location, spec, required)

    def _body_properties(
        self, operation: Json, endpoint: Endpoint, declaration: Declaration
    ) -> Iterator[_Input]:
        """The properties of the request body. Its type and styles are set on the endpoint."""
        body = self._resolve(operation.get("requestBody", {}))
        content = body.get("content")
        if not content:
            return
        json_types = [name for name in content if "json" in name and "json-patch" not in name]
        content_type = JSON if JSON in json_types else next(iter(json_types), FORM)
        schema = self._json_schema(content.get(content_type, {}).get("schema", {}))
        if schema.get("type") != "object" and "properties" not in schema:
            message = "Its body is not a JSON object or a form. Write this tool in Python."
            raise declaration.error("requestBody", message)
        endpoint.content_type = JSON if "*" in content_type else content_type
        endpoint.requires_body = body.get("required", False)
        for name, encoding in content[content_type].get("encoding", {}).items():
            if encoding.keys() & {"style", "explode"}:
                endpoint.styles[name] = _style(encoding, "body")
        for name, spec in schema.get("properties", {}).items():
            yield _Input(name, "body", spec, name in schema.get("required", ()))

    def _json_schema(self, node: Any, depth: int = 0, in_all_of: bool = False) -> Json:
        """Convert an OpenAPI schema to plain JSON Schema, without its read-only properties."""
        if not isinstance(node, dict) or depth > _MAX_DEPTH:
            return {}
        node = self._resolve(node)
        schema = _scalar_keywords(node)
        if "items" in node:
            schema["items"] = self._json_schema(node["items"], depth + 1)
        for name, spec in node.get("properties", {}).items():
            if not (isinstance(spec, dict) and self._resolve(spec).get("readOnly")):
                schema.setdefault("properties", {})[str(name)] = self._json_schema(spec, depth + 1)

        alternatives = node.get("anyOf", node.get("oneOf", ()))
        options = [self._json_schema(spec, depth + 1) for spec in alternatives]
        options = [option for option in options if option.get("type") != "null"]
        if len(options) > 1:
            schema["anyOf"] = options
        for part in reversed(node.get("allOf", ())):
            schema = _merge(self._json_schema(part, depth + 1, in_all_of=True), schema)
        if len(options) == 1:
            schema = _merge(options[0], schema)

        # A part of `allOf` keeps its whole `required`, because a sibling may define the property.
        if not in_all_of and "required" in schema and "properties" in schema:
            required = schema["required"]
            schema["required"] = [name for name in schema["properties"] if name in required]
        return schema

    def _resolve(self, node: Json) -> Json:
        """Follow a node's `$ref`, which must point into this document."""
        for _ in range(_MAX_DEPTH):
            reference = node.get("$ref")
            if not reference:
                break
            target: Any = self._root if reference.startswith("#/") else None
            for part in unquote(reference).split("/")[1:]:
                key = part.replace("~1", "/").replace("~0", "~")  # JSON Pointer's escapes.
                target = target[int(key)] if isinstance(target, list) else (target or {}).get(key)
            if target is None:
                message = f"{self.label} does not hold {reference}. Bundle it into one document."
                raise self._declaration.error("spec", message)
            node = target | {key: value for key, value in node.items() if key != "$ref"}
        return node


def _scalar_keywords(node: Json) -> Json:
    """The keywords of a schema that hold no further schema."""
    schema: Json = without_invalid_patterns(
        {keyword: node[keyword] for keyword in _COPIED_KEYWORDS if keyword in node}
    )
    for exclusive, inclusive in ("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum"):
        # OpenAPI 3.0 has a flag beside the inclusive bound, and 3.1 has the number itself.
        limit = node.get(exclusive, False)
        if limit is not False:
            schema[exclusive] = schema.pop(inclusive) if limit is True else limit
    return schema


def _merge(base: Json, schema: Json) -> Json:
    merged = base | schema
    if "properties" in merged:
        merged["properties"] = base.get("properties", {}) | schema.get("properties", {})
    if "required" in merged:
        required = [*base.get("required", ()), *schema.get("required", ())]
        merged["required"] = list(dict.fromkeys(required))
    return merged


def _style(parameter: Json, location: str) -> Style:
    name = parameter.get("style", "simple" if location in ("path", "header") else "form")
    return Style(name, parameter.get("explode", name == "form"))


def _parse_json_or_yaml(data: bytes) -> Any:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(data)
    return yaml.load(data, _Yaml12Loader)


class _Yaml12Loader(yaml.SafeLoader):
    """Reads YAML 1.2, in which `10:30`, `NO` and dates are strings. PyYAML's default is 1.1."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(?:0|[1-9]\d*)",
    "float": r"[-+]?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?",
    "merge": "<<",
}.items():
    _Yaml12Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None
    )
