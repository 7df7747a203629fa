"""A tool's JSON Schema, and fitting a small model's arguments to it."""

import re
from contextlib import suppress
from typing import Any

import orjson

from toolrouter.errors import ToolError
from toolrouter.events import Json

VERBATIM = "verbatim"  # The `format` of a text that must stay as it is.
_QUOTED = re.compile(r"""(?:"([^"]*)"|'([^']*)'|“([^“”]*)”|`([^`]*)`)""")
_THOUSANDS = re.compile(r"-?\d{1,3}(,\d{3})+(\.\d+)?")
_TRUTH = {"true": True, "yes": True, "是": True, "false": False, "no": False, "否": False}


class BadCall(ToolError):
    """A call that never reached its tool."""


def plain(schema: Json, definitions: Json | None = None, inside: tuple[str, ...] = ()) -> Json:
    """The schema without titles or references, which model servers mishandle."""
    if definitions is None:
        definitions = schema.get("$defs", {}) | schema.get("definitions", {})
    result: Json = {}
    for key, value in schema.items():
        if key == "$ref":
            name = value.rpartition("/")[2]
            if name not in inside:  # A structure that holds itself is left open at that point.
                result = plain(definitions.get(name, {}), definitions, (*inside, name)) | result
        elif key == "properties":
            result[key] = {
                name: plain(spec, definitions, inside) if isinstance(spec, dict) else {}
                for name, spec in value.items()
            }
        elif key in ("anyOf", "oneOf", "allOf", "prefixItems"):
            result[key] = [plain(spec, definitions, inside) for spec in value]
        elif key in ("items", "additionalProperties") and isinstance(value, dict):
            result[key] = plain(value, definitions, inside)
        elif key not in ("title", "$defs", "definitions", "$schema"):
            result[key] = value
    return result


def check(args: Json, schema: Json) -> Json:
    """The arguments as the schema wants them, or a `ToolError` that names the valid choices."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    fitted: Json = coerce(args, schema | {"additionalProperties": False})
    if problem := best_match(Draft202012Validator(schema).iter_errors(fitted)):
        where = "".join(f"{part}: " for part in problem.absolute_path)
        names = ", ".join(schema["properties"]) or "none"
        raise BadCall(f"Bad arguments. {where}{problem.message}. The arguments are: {names}.")
    return fitted


def coerce(value: Any, spec: Json) -> Any:
    """Mend what has only one meaning, and leave the rest for validation to name."""
    options = [each for each in spec.get("anyOf", ()) if each.get("type") != "null"]
    if len(options) == 1:
        return coerce(value, options[0])
    kind = spec.get("type")
    if isinstance(kind, list):
        kinds = [each for each in kind if each != "null"]
        kind = kinds[0] if len(kinds) == 1 else None
    if isinstance(value, str) and spec.get("format") != VERBATIM:
        # Quotation marks may belong to a free text, but never to a choice or a number.
        is_free_text = kind == "string" and "enum" not in spec
        value = value.strip() if is_free_text else _from_text(value, kind)
    if kind == "string" and type(value) in (int, float):
        value = str(value)
    elif (
        kind == "integer" and isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    ):
        value = int(value)
    elif kind == "array" and value is not None:
        each = spec["items"] if isinstance(spec.get("items"), dict) else {}
        value = [coerce(item, each) for item in (value if isinstance(value, list) else [value])]
    elif isinstance(value, dict) and "properties" in spec:
        value = _members(value, spec)
    choices = spec.get("enum", ())
    alike = [choice for choice in choices if str(choice).casefold() == str(value).casefold()]
    return alike[0] if len(alike) == 1 else value


def _from_text(text: str, kind: str | None) -> Any:
    text = text.strip()
    if quoted := _QUOTED.fullmatch(text):
        text = quoted[quoted.lastindex or 0]
    if kind == "boolean":
        return _TRUTH.get(text.lower(), text)
    if kind in ("integer", "number", "array", "object"):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(text.replace(",", "") if _THOUSANDS.fullmatch(text) else text)
    return text


def _members(given: Json, spec: Json) -> Json:
    properties, required = spec["properties"], spec.get("required", ())
    names = {name.casefold(): name for name in properties}
    given = {k if k in properties else names.get(k.casefold(), k): v for k, v in given.items()}
    # With one value given and one wanted, a wrong name ("query" for "q") is only a name.
    if len(given) == len(properties) == len(required) == 1:
        given = dict(zip(properties, given.values(), strict=True))
    return {
        name: coerce(value, properties.get(name, {}))
        for name, value in given.items()
        if (name in properties or spec.get("additionalProperties", not properties))
        and (name in required or value not in (None, ""))
    }
