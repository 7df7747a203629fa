"""The widget's files, joined into the scripts that a browser loads."""

import json
import re
import zlib
from functools import cache

from toolrouter_web import ROOT

# The files of a script share one scope, in this order. A part also sees the names of the first.
_FIRST = (
    "page.js text.js dom.js theme.js identity.js service.js cited.js shortcut.js main.js base.css"
)
PARTS = {
    "chat": "markdown.js marks.js events.js conversation.js quote.js action.js "
    "form.js controls.js turn.js log.js chat.js viewport.js placement.js chat.css",
    "search": "marks.js viewport.js search.js search.css",
}
_EARLY = ("widget.open", "widget.unreachable")  # All that is said before a part has loaded.
_TABLES = ("widget.", "tool_names.", "argument_names.")


def first_script(catalogues: dict[str, dict[str, str]]) -> str:
    """What every page loads. The catalogue with no tag is for a language that has none."""
    early = {tag: {key: said[key] for key in _EARLY} for tag, said in catalogues.items()}
    version = zlib.crc32("".join(map(_joined, [_FIRST, *PARTS.values()])).encode())
    return (
        f'(() => {{\n"use strict";\nconst VERSION = {version}, CATALOGUES = {_json(early)};\n'
        f"const shared = () => ({_shared()});\n{_joined(_FIRST)}\nstart();\n}})();\n"
    )


def part_script(name: str, sentences: dict[str, str]) -> str:
    """A module that `loadPart` imports when it is first needed, in one language."""
    own = {key: text for key, text in sentences.items() if key.startswith(_TABLES)}
    return (
        f"export default ({_shared()}) => {{\nObject.assign(SENTENCES, {_json(own)});\n"
        f"{_joined(PARTS[name])}\nreturn {name}Part;\n}};\n"
    )


def _shared() -> str:
    declared = r"^(?:const|class|function|async function) (\w+)"
    return "{" + ", ".join(re.findall(declared, _joined(_FIRST), re.M)) + "}"


@cache
def _joined(names: str) -> str:
    """The sources without the comments that start a line, and a style sheet as a call."""
    sources = []
    for name in names.split():
        source = (ROOT / "widget" / name).read_text(encoding="utf-8")
        # This is safe without a parser as long as no string in the sources spans lines.
        source = re.sub(r"^ *(//[^\n]*|/\*.*?\*/)\n", "", source, flags=re.M | re.S)
        sources.append(f"adopt({_json(source)});" if name.endswith(".css") else source)
    return "\n".join(sources)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
