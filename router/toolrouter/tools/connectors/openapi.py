"""Tools from the operations of an OpenAPI 3.0 or 3.1 document."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urljoin

import httpx
import orjson
import yaml

from toolrouter.config import suggest
from toolrouter.config.actions import OpenApi, Operation
from toolrouter.events import Json
from toolrouter.tools.connectors.declared import PLACEHOLDER, Declaration, checkable
from toolrouter.tools.connectors.http import flaw_in, http_tool
from toolrouter.tools.connectors.request import FORM, JSON, Endpoint
from toolrouter.tools.connectors.styles import Style
from toolrouter.tools.connectors.wire import Wire
from toolrouter.tools.tool import Tool

_METHODS = ("get", "post", "put", "patch", "delete")
_DEEPEST = 6  # A small model cannot fill more, and references can multiply without end.
_KEYWORDS = (
    *("type", "description", "enum", "const", "default", "format", "pattern", "required"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
)


def openapi_tools(table: OpenApi, declaration: Declaration, wire: Wire) -> Iterator[Tool]:
    document = _Document(table, declaration)
    for name, options in table.operations.items():
        try:
            yield document.tool(name, options, wire)
        except (AttributeError, LookupError, TypeError, ValueError) as exc:
            raise declaration.error(
                "spec",
                f"{document.label} is malformed at or before `{name}` ({exc!r}). "
                "Check it with an OpenAPI validator.",
            ) from exc
    for key in sorted(table.fixed.keys() - document.inputs):
        hint = suggest(key, sorted(document.inputs))
        raise declaration.error(f"fixed.{key}", f"No listed operation has this parameter. {hint}")


class _Document:
    def __init__(self, table: OpenApi, declaration: Declaration) -> None:
        self._table, self._declaration = table, declaration
        self._remote = "://" in table.spec or table.spec.startswith("${")
        self._address = declaration.address("spec", table.spec) if self._remote else ""
        self.label = table.spec.partition("?")[0]
        self._root = self._load()
        self.inputs: set[str] = set()  # Of the tools made so far.

    def _load(self) -> Json:
        try:
            if self._remote:
                response = httpx.get(self._address, timeout=10, follow_redirects=True)
                data = response.raise_for_status().content
            else:
                data = (self._declaration.folder / self._table.spec).read_bytes()
            root: Any = None
            with suppress(orjson.JSONDecodeError):
                root = orjson.loads(data)
            root = root or yaml.load(data, _Yaml12Loader)
        except (OSError, ValueError, httpx.HTTPError, yaml.YAMLError) as exc:
            why = " ".join(str(exc).split("\nFor more")[0].split())
            message = f"Cannot read {self.label}: {why}. Correct it, or name a saved copy."
            raise self._declaration.error("spec", message) from None
        if not isinstance(root, dict) or not str(root.get("openapi")).startswith("3."):
            what = "not OpenAPI 3.0 or 3.1. Convert it" if root else "empty. Save it again"
            message = f"{self.label} is {what}, or use `[http.NAME]`."
            raise self._declaration.error("spec", message)
        return root

    def tool(self, name: str, options: Operation, wire: Wire) -> Tool:
        method, path, item = self._find(name)
        operation, shared = item[method], self._declaration
        url = self._server(operation.get("servers") or item.get("servers")).rstrip("/") + path
        headers = shared.headers(self._table.headers)
        own = Declaration(shared.file, f"{shared.key}.operations.{name}", shared.secrets)
        endpoint = Endpoint(method.upper(), url, headers, {}, {})
        fixed = self._table.fixed | options.fixed
        schema: Json = {"type": "object", "properties": {}, "required": []}
        inputs = [
            *self._parameters(item, operation, endpoint),
            *self._body(operation, endpoint, own),
        ]
        self.inputs.update(key for key, *_ in inputs)
        for key, place, spec, required in inputs:
            if key in fixed:
                endpoint.fixed[key] = fixed[key]
            elif place in ("header", "cookie"):
                # Identity travels in these, so the model never fills one.
                given = (key if place == "header" else place).lower() in map(str.lower, headers)
                if required and not given:
                    message = f"`{name}` needs the {place} {key}. Add it to `headers`."
                    raise shared.error("headers", message)
                continue
            elif key in schema["properties"]:
                continue  # The body repeats a parameter of the path, and gets the same value.
            else:
                schema["properties"][key] = spec
                schema["required"] += [key] if required else []
            if place != "path":
                endpoint.places[key] = place
        endpoint.places |= {key: "body" for key, place, *_ in inputs if place == "body"}
        for key in options.fixed.keys() - endpoint.fixed.keys():
            hint = suggest(key, [each[0] for each in inputs])
            raise own.error(f"fixed.{key}", f"The operation has no such parameter. {hint}")
        if flaw := flaw_in(schema):
            message = f"In {self.label}, `{flaw[0]}` of `{name}`: {flaw[1]}. Correct it."
            raise shared.error("spec", message)
        about = operation.get("description") or operation.get("summary") or ""
        return http_tool(name, about, schema, endpoint, options, own, wire)

    def _find(self, name: str) -> tuple[str, str, Json]:
        """An operation, by its `operationId` or as `GET /path`."""
        known = {}
        for path, entry in self._root.get("paths", {}).items():
            item = self._follow(entry) if path.startswith("/") else {}
            for method in filter(item.__contains__, _METHODS):
                for each in (f"{method.upper()} {path}", item[method].get("operationId")):
                    known[str(each)] = (method, path, item)
        if name not in known:
            message = f"{self.label} has no operation `{name}`. {suggest(name, known)}"
            raise self._declaration.error("operations", message)
        return known[name]

    def _server(self, servers: list[Json] | None) -> str:
        if self._table.url:
            return self._declaration.address("url", self._table.url)
        server = (servers or self._root.get("servers") or [{"url": "/"}])[0]
        url = PLACEHOLDER.sub(lambda m: str(server["variables"][m[2]]["default"]), server["url"])
        if "://" not in (url := urljoin(self._address, url)):
            message = f"{self.label} names no server. Set `url` to the API's address."
            raise self._declaration.error("url", message)
        return self._declaration.address("url", url)

    def _parameters(
        self, item: Json, operation: Json, endpoint: Endpoint
    ) -> Iterator[tuple[str, str, Json, bool]]:
        listed = map(self._follow, [*item.get("parameters", ()), *operation.get("parameters", ())])
        for (name, place), each in {(each["name"], each["in"]): each for each in listed}.items():
            media = next(iter(each.get("content", {}).values()), None)
            endpoint.styles[name] = Style("json") if media else _style(each, place)
            spec = self._schema((media or each).get("schema", {"type": "string"}))
            if "description" in each:
                spec["description"] = each["description"]
            yield name, place, spec, place == "path" or each.get("required", False)

    def _body(
        self, operation: Json, endpoint: Endpoint, declaration: Declaration
    ) -> Iterator[tuple[str, str, Json, bool]]:
        body = self._follow(operation.get("requestBody", {}))
        if not (content := body.get("content")):
            return
        kinds = [each for each in content if "json" in each and "json-patch" not in each]
        kind = JSON if JSON in kinds else next(iter(kinds), FORM)
        schema = self._schema(content.get(kind, {}).get("schema", {}))
        if schema.get("type") != "object" and "properties" not in schema:
            message = "Its body is not a JSON object or a form. Write this tool in Python."
            raise declaration.error("requestBody", message)
        endpoint.media, endpoint.has_body = (
            JSON if "*" in kind else kind,
            body.get("required", False),
        )
        for name, each in content[kind].get("encoding", {}).items():
            if each.keys() & {"style", "explode"}:
                endpoint.styles[name] = _style(each, "body")
        for name, spec in schema.get("properties", {}).items():
            yield name, "body", spec, name in schema.get("required", ())

    def _schema(self, node: Any, depth: int = 0, whole: bool = True) -> Json:
        """A schema of either version as plain JSON Schema, without what only a reply holds."""
        if not isinstance(node, dict) or depth > _DEEPEST:
            return {}
        node = self._follow(node)
        schema: Json = checkable({k: node[k] for k in _KEYWORDS if k in node})
        for bound in ("Minimum", "Maximum"):
            limit = node.get(f"exclusive{bound}", False)
            if limit is not False:  # 3.0 marks the bound beside it, and 3.1 gives a number.
                schema[f"exclusive{bound}"] = schema.pop(bound.lower()) if limit is True else limit
        if "items" in node:
            schema["items"] = self._schema(node["items"], depth + 1)
        for name, each in node.get("properties", {}).items():
            if not (isinstance(each, dict) and self._follow(each).get("readOnly")):
                schema.setdefault("properties", {})[str(name)] = self._schema(each, depth + 1)
        choices = [
            self._schema(each, depth + 1) for each in node.get("anyOf", node.get("oneOf", ()))
        ]
        choices = [each for each in choices if each.get("type") != "null"]
        if len(choices) > 1:
            schema["anyOf"] = choices
        parts = [self._schema(each, depth + 1, whole=False) for each in node.get("allOf", ())]
        for part in parts[::-1] + (choices if len(choices) == 1 else []):
            schema = _merged(part, schema)
        # A part of `allOf` may require what its sibling describes.
        if whole and "required" in schema and "properties" in schema:
            wanted = schema["required"]
            schema["required"] = [name for name in schema["properties"] if name in wanted]
        return schema

    def _follow(self, node: Json) -> Json:
        for _ in range(_DEEPEST):
            if not (reference := node.get("$ref")):
                break
            target: Any = self._root if reference.startswith("#/") else None
            for part in unquote(reference).split("/")[1:]:
                key = part.replace("~1", "/").replace("~0", "~")
                target = target[int(key)] if isinstance(target, list) else (target or {}).get(key)
            if target is None:
                message = f"{self.label} does not hold {reference}. Bundle it into one document."
                raise self._declaration.error("spec", message)
            node = target | {key: value for key, value in node.items() if key != "$ref"}
        return node


def _merged(base: Json, schema: Json) -> Json:
    merged = base | schema
    if "properties" in merged:
        merged["properties"] = base.get("properties", {}) | schema.get("properties", {})
    if "required" in merged:
        merged["required"] = list(
            dict.fromkeys([*base.get("required", ()), *schema.get("required", ())])
        )
    return merged


def _style(parameter: Json, place: str) -> Style:
    name = parameter.get("style", "simple" if place in ("path", "header") else "form")
    return Style(name, parameter.get("explode", name == "form"))


class _Yaml12Loader(yaml.SafeLoader):
    """YAML 1.2, in which `10:30`, `NO` and a date are text."""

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
