"""A tool in one line, which costs a third of the tokens of its schema."""

import orjson

from toolrouter.events import Json

_CONSTRAINTS = ("default", "minimum", "maximum", "pattern", "maxLength", "minItems", "maxItems")


def signature(tool: Json, detailed: bool = False) -> str:
    """`detailed` adds defaults and limits, which only a capable model heeds."""
    return f"{tool['name']}({_members(tool['parameters'], detailed)}): {tool['description']}"


def _members(schema: Json, detailed: bool) -> str:
    members = []
    for name, spec in schema.get("properties", {}).items():
        optional = "" if name in schema.get("required", ()) else "?"
        notes = [spec["description"].rstrip(".")] if spec.get("description") else []
        for key in _CONSTRAINTS if detailed else ():
            if spec.get(key) not in (None, ""):
                notes.append(f"{key} {orjson.dumps(spec[key]).decode()}")
        about = f" ({'; '.join(notes)})" if notes else ""
        members.append(f"{name}{optional}: {_type(spec, detailed)}{about}")
    return ", ".join(members)


def _type(spec: Json, detailed: bool) -> str:
    if "enum" in spec or "const" in spec:
        return "|".join(map(str, spec.get("enum") or [spec["const"]]))
    if options := spec.get("anyOf") or spec.get("oneOf"):
        return "|".join(_type(one, detailed) for one in options if one.get("type") != "null")
    if isinstance(spec.get("items"), dict):
        return f"[{_type(spec['items'], detailed)}]"
    if spec.get("properties"):
        return "{" + _members(spec, detailed) + "}"
    return str(spec.get("format") or spec.get("type", "any"))
