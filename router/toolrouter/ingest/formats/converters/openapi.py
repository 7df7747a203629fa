"""An OpenAPI or Swagger document as a reference in Markdown: a section for each operation."""

import json
from collections.abc import Iterator
from typing import Any

import yaml

Json = dict[str, Any]

_METHODS = ("get", "post", "put", "patch", "delete", "head", "options")
_MAX_DEPTH = 3


def read(data: bytes) -> Json:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    spec = json.loads(data) if data.lstrip().startswith(b"{") else yaml.load(data, loader)
    if not isinstance(spec.get("paths"), dict):
        return {"markdown": ""}
    return {"markdown": "\n\n".join(filter(None, _Reference(spec).blocks()))}


class _Reference:
    def __init__(self, spec: Json) -> None:
        self._spec = spec

    def blocks(self) -> Iterator[str]:
        spec, info = self._spec, self._spec.get("info", {})
        yield from (f"# {info.get('title', 'API')}", info.get("description", ""))
        yield "\n".join(f"- Server: {server['url']}" for server in spec.get("servers", ()))
        schemes = spec.get("components", {}).get("securitySchemes")
        schemes = schemes or spec.get("securityDefinitions") or {}
        for scheme in map(self._resolve, schemes.values()):
            details = (scheme.get(key) for key in ("type", "scheme", "in", "name", "description"))
            yield f"Authentication: {', '.join(filter(None, details))}"
        for path, item in spec["paths"].items():
            item = self._resolve(item)
            for method in _METHODS:
                if method in item and _is_public(item) and _is_public(item[method]):
                    yield from self._operation(f"{method.upper()} {path}", item, item[method])

    def _operation(self, call: str, item: Json, operation: Json) -> Iterator[str]:
        yield f"## {_one_line(operation.get('summary')) or call}"
        yield f"`{call}` (deprecated)" if operation.get("deprecated") else f"`{call}`"
        yield operation.get("description", "")
        parameters, responses = [], []
        declared = item.get("parameters", []) + operation.get("parameters", [])
        for parameter in filter(_is_public, map(self._resolve, declared)):
            schema = self._resolve(parameter.get("schema", {}))
            is_required = bool(parameter.get("required"))
            parameters.append(self._field(parameter["name"], schema | parameter, is_required))
            parameters += self._fields(schema)
        parameters += self._fields(self._schema(self._resolve(operation.get("requestBody", {}))))
        for status, response in operation.get("responses", {}).items():
            response = self._resolve(response)
            responses.append(f"- {status}: {_one_line(response.get('description'))}")
            responses += (f"  {line}" for line in self._fields(self._schema(response)))
        for title, lines in (("Parameters:", parameters), ("Responses:", responses)):
            if lines:
                yield from (title, "\n".join(lines))

    def _schema(self, body: Json) -> Any:
        return next(iter(body.get("content", {}).values()), body).get("schema", {})

    def _fields(self, schema: Any, prefix: str = "", depth: int = 0) -> Iterator[str]:
        if depth > _MAX_DEPTH:
            return
        schema = self._resolve(schema)
        for part in [*schema.get("allOf", ()), *filter(None, [schema.get("items")])]:
            yield from self._fields(part, prefix, depth + 1)
        for name, inner in schema.get("properties", {}).items():
            if _is_public(inner := self._resolve(inner)):
                yield self._field(f"{prefix}{name}", inner, name in schema.get("required", ()))
                yield from self._fields(inner, f"{prefix}{name}.", depth + 2)

    def _field(self, name: str, schema: Json, is_required: bool) -> str:
        details = [schema.get("type"), schema.get("in"), is_required and "required"]
        for key in ("default", "minimum", "maximum"):
            if key in schema:
                details.append(f"{key} {schema[key]}")
        if "enum" in schema:
            details.append(f"one of {', '.join(map(str, schema['enum']))}")
        about = ", ".join(map(_one_line, filter(None, details)))
        return f"- `{name}` ({about}) {_one_line(schema.get('description'))}".replace(" ()", "")

    def _resolve(self, value: Any) -> Json:
        """Follow `$ref`, within this document only."""
        for _ in range(_MAX_DEPTH):
            if isinstance(value, dict) and str(value.get("$ref")).startswith("#/"):
                keys, value = value["$ref"].split("/")[1:], self._spec
                for key in keys:
                    value = value.get(key.replace("~1", "/"), {}) if isinstance(value, dict) else {}
        return value if isinstance(value, dict) else {}


def _is_public(part: Json) -> bool:
    return not any(part.get(key) for key in ("x-internal", "x-hidden", "x-private"))


def _one_line(text: object) -> str:
    return " ".join(str(text or "").split())
