"""An OpenAPI or Swagger document as a reference in Markdown: a section for each operation."""

import json
from collections.abc import Iterator
from typing import Any

import yaml

Json = dict[str, Any]

_METHODS = ("get", "post", "put", "patch", "delete", "head", "options")
_DEEPEST = 3


def read(data: bytes, kind: str) -> Json:
    is_json = data.lstrip().startswith(b"{")
    spec = (
        json.loads(data)
        if is_json
        else yaml.load(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    )
    if not isinstance(spec.get("paths"), dict):
        return {"markdown": ""}
    return {"markdown": "\n\n".join(filter(None, _Reference(spec).blocks()))}


class _Reference:
    def __init__(self, spec: Json) -> None:
        self._spec = spec

    def blocks(self) -> Iterator[str]:
        spec, info = self._spec, self._spec.get("info", {})
        yield from (f"# {info.get('title', 'API')}", info.get("description", ""))
        yield "\n".join(f"- Server: {each['url']}" for each in spec.get("servers", ()))
        schemes = spec.get("components", {}).get("securitySchemes") or spec.get(
            "securityDefinitions"
        )
        for scheme in map(self._resolved, (schemes or {}).values()):
            facts = (scheme.get(key) for key in ("type", "scheme", "in", "name", "description"))
            yield f"Authentication: {', '.join(filter(None, facts))}"
        for path, item in spec["paths"].items():
            item = self._resolved(item)
            for method in _METHODS:
                if method in item and _is_public(item) and _is_public(item[method]):
                    yield from self._operation(f"{method.upper()} {path}", item, item[method])

    def _operation(self, call: str, item: Json, operation: Json) -> Iterator[str]:
        yield f"## {_line(operation.get('summary')) or call}"
        yield f"`{call}`" + " (deprecated)" * bool(operation.get("deprecated"))
        yield operation.get("description", "")
        parameters = map(
            self._resolved, item.get("parameters", []) + operation.get("parameters", [])
        )
        lines = []
        for each in filter(_is_public, parameters):
            schema = self._resolved(each.get("schema", {})) | each
            lines.append(self._field(each["name"], schema, bool(each.get("required"))))
            lines += self._fields(each.get("schema", {}))
        lines += self._fields(self._schema(self._resolved(operation.get("requestBody", {}))))
        yield from ("Parameters:", "\n".join(lines)) if lines else ()
        lines = []
        for status, reply in operation.get("responses", {}).items():
            reply = self._resolved(reply)
            lines.append(f"- {status}: {_line(reply.get('description'))}")
            lines += (f"  {line}" for line in self._fields(self._schema(reply)))
        yield from ("Responses:", "\n".join(lines)) if lines else ()

    def _schema(self, body: Json) -> Any:
        return next(iter(body.get("content", {}).values()), body).get("schema", {})

    def _fields(self, schema: Any, prefix: str = "", depth: int = 0) -> Iterator[str]:
        if depth > _DEEPEST:
            return
        schema = self._resolved(schema)
        for part in [*schema.get("allOf", ()), *filter(None, [schema.get("items")])]:
            yield from self._fields(part, prefix, depth + 1)
        for name, inner in schema.get("properties", {}).items():
            if _is_public(inner := self._resolved(inner)):
                yield self._field(f"{prefix}{name}", inner, name in schema.get("required", ()))
                yield from self._fields(inner, f"{prefix}{name}.", depth + 2)

    def _field(self, name: str, schema: Json, is_required: bool) -> str:
        facts = [schema.get("type"), schema.get("in"), is_required and "required"]
        facts += [
            f"{key} {schema[key]}" for key in ("default", "minimum", "maximum") if key in schema
        ]
        facts += [f"one of {', '.join(map(str, schema['enum']))}"] if "enum" in schema else []
        about = ", ".join(map(_line, filter(None, facts)))
        return f"- `{name}` ({about}) {_line(schema.get('description'))}".replace(" ()", "")

    def _resolved(self, value: Any) -> Json:
        """Only references within the document are followed."""
        for _ in range(_DEEPEST):
            if isinstance(value, dict) and str(value.get("$ref")).startswith("#/"):
                keys, value = value["$ref"].split("/")[1:], self._spec
                for key in keys:
                    value = value.get(key.replace("~1", "/"), {}) if isinstance(value, dict) else {}
        return value if isinstance(value, dict) else {}


def _is_public(part: Json) -> bool:
    return not any(part.get(key) for key in ("x-internal", "x-hidden", "x-private"))


def _line(text: object) -> str:
    return " ".join(str(text or "").split())
