"""Simplifying a tool's JSON Schema, and coercing a model's arguments to it."""

import re
from contextlib import suppress
from typing import Any

import orjson

from toolrouter.errors import ToolError
from toolrouter.events import Json

VERBATIM = "verbatim"  # The `format` of a string that must not be changed.
_QUOTED = re.compile(r"""(?:"([^"]*)"|'([^']*)'|“([^“”]*)”|`([^`]*)`)""")
_WITH_THOUSANDS = re.compile(r"-?\d{1,3}(,\d{3})+(\.\d+)?")
_BOOLEANS = {"true": True, "yes": True, "是": True, "false": False, "no": False, "否": False}
_MAX_EXACT_FLOAT = 2**53


class BadCall(ToolError):
    """A call that was rejected before its tool ran."""


def simplify(schema: Json) -> Json:
    """Inline references and drop titles, both of which model servers mishandle."""
    definitions = schema.get("$defs", {}) | schema.get("definitions", {})

    def inline(node: Json, ancestors: tuple[str, ...]) -> Json:
        result: Json = {}
        for key, value in node.items():
            if key == "$ref":
                name = value.rpartition("/")[2]
                if name not in ancestors:  # A recursive reference is left unconstrained.
                    result = inline(definitions.get(name, {}), (*ancestors, name)) | result
            elif key == "properties":
                result[key] = {
                    name: inline(spec, ancestors) if isinstance(spec, dict) else {}
                    for name, spec in value.items()
                }
            elif key in ("anyOf", "oneOf", "allOf", "prefixItems"):
                result[key] = [inline(spec, ancestors) for spec in value]
            elif key in ("items", "additionalProperties") and isinstance(value, dict):
                result[key] = inline(value, ancestors)
            elif key not in ("title", "$defs", "definitions", "$schema"):
                result[key] = value
        return result

    return inline(schema, ())


def non_null_options(spec: Json) -> list[Json]:
    """The alternatives of `anyOf` other than null. `X | None` has one."""
    return [option for option in spec.get("anyOf", ()) if option.get("type") != "null"]


def find_schema_error(schema: Json) -> tuple[str, str] | None:
    """If the schema itself is invalid, the path of the parameter at fault and a message."""
    from jsonschema import Draft202012Validator, SchemaError  # Slow to import.

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as exc:
        return ".".join(map(str, list(exc.absolute_path)[1:])), exc.message
    return None


def check(args: Json, schema: Json) -> Json:
    """Coerce and validate arguments. The `BadCall` says what is wrong, so a model can retry."""
    from jsonschema import Draft202012Validator  # Slow to import.
    from jsonschema.exceptions import best_match

    coerced: Json = _coerce(args, schema | {"additionalProperties": False})
    if error := best_match(Draft202012Validator(schema).iter_errors(coerced)):
        path = "".join(f"{part}: " for part in error.absolute_path)
        names = ", ".join(schema["properties"]) or "none"
        raise BadCall(f"Bad arguments. {path}{error.message}. The arguments are: {names}.")
    return coerced


def _coerce(value: Any, spec: Json) -> Any:
    """Correct unambiguous slips, such as "5" for 5. Validation reports the others."""
    options = non_null_options(spec)
    if len(options) == 1:
        return _coerce(value, options[0])
    kind = _single_type(spec)
    if isinstance(value, str) and spec.get("format") != VERBATIM:
        # Quotation marks may belong to free text, but never to an enum value or a number.
        is_free_text = kind == "string" and "enum" not in spec
        value = value.strip() if is_free_text else _parse_string(value, kind)
    match kind, value:
        case "string", int() | float() if not isinstance(value, bool):
            value = str(value)
        case "integer", float() if value.is_integer() and abs(value) < _MAX_EXACT_FLOAT:
            value = int(value)
        case "array", _ if value is not None:
            item_spec = spec["items"] if isinstance(spec.get("items"), dict) else {}
            items = value if isinstance(value, list) else [value]
            value = [_coerce(item, item_spec) for item in items]
        case _, dict() if "properties" in spec:
            value = _coerce_object(value, spec)
    choices = spec.get("enum", ())
    matches = [choice for choice in choices if str(choice).casefold() == str(value).casefold()]
    return matches[0] if len(matches) == 1 else value


def _single_type(spec: Json) -> Any:
    """The schema's `type`, ignoring null. None if it allows several."""
    kind = spec.get("type")
    if not isinstance(kind, list):
        return kind
    kinds = [name for name in kind if name != "null"]
    return kinds[0] if len(kinds) == 1 else None


def _parse_string(text: str, kind: str | None) -> Any:
    text = text.strip()
    if quoted := _QUOTED.fullmatch(text):
        text = quoted[quoted.lastindex or 0]
    if kind == "boolean":
        return _BOOLEANS.get(text.lower(), text)
    if kind in ("integer", "number", "array", "object"):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(text.replace(",", "") if _WITH_THOUSANDS.fullmatch(text) else text)
    return text


def _coerce_object(given: Json, spec: Json) -> Json:
    """Correct the keys' letter case, and drop unknown keys and empty optional values."""
    properties, required = spec["properties"], spec.get("required", ())
    by_folded_name = {name.casefold(): name for name in properties}
    given = {
        name if name in properties else by_folded_name.get(name.casefold(), name): value
        for name, value in given.items()
    }
    # With one value given and one required, accept a wrong name, such as "query" for "q".
    if len(given) == len(properties) == len(required) == 1:
        given = dict(zip(properties, given.values(), strict=True))
    allows_unknown = spec.get("additionalProperties", not properties)
    return {
        name: _coerce(value, properties.get(name, {}))
        for name, value in given.items()
        if (name in properties or allows_unknown) and (name in required or value not in (None, ""))
    }
