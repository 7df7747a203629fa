"""Bundles the widget's files into the scripts that a browser loads.

Every page loads the first script. It imports a part (the chat or the search dialog) when the
visitor first opens it. The files of a bundle share one scope, and a part also sees the top-level
names of the first script.
"""

import json
import re
import zlib
from functools import cache

from toolrouter_web import ROOT

_FIRST_FILES = (
    "page.js i18n.js dom.js theme.js identity.js service.js anchors.js shortcut.js main.js base.css"
)
PARTS = {
    "chat": "strings.js markdown.js highlight.js events.js state.js conversation.js answer.js "
    "related.js steps.js card.js choices.js form.js controls.js turn.js log.js chat.js sheet.js "
    "placement.js chat.css",
    "search": "highlight.js sheet.js search.js search.css",
}
# The only messages that can be shown before a part has loaded.
_FIRST_KEYS = ("widget.open", "widget.unreachable")
_PART_TABLES = ("widget.", "tool_names.", "argument_names.")


def first_script(catalogues: dict[str, dict[str, str]]) -> str:
    """The script that every page loads. The catalogue with the tag "" is the fallback."""
    messages = {}
    for tag, catalogue in catalogues.items():
        messages[tag] = {key: catalogue[key] for key in _FIRST_KEYS}
    all_sources = "".join(_bundle(files) for files in [_FIRST_FILES, *PARTS.values()])
    lines = [
        "(() => {",
        '"use strict";',
        f"const VERSION = {zlib.crc32(all_sources.encode())};",
        f"const CATALOGUES = {_json(messages)};",
        f"const sharedNames = () => ({_shared_names()});",
        _bundle(_FIRST_FILES),
        "start();",
        "})();\n",
    ]
    return "\n".join(lines)


def part_script(name: str, catalogue: dict[str, str]) -> str:
    """The module that `loadPart` imports, with its messages in one language."""
    messages = {key: text for key, text in catalogue.items() if key.startswith(_PART_TABLES)}
    lines = [
        f"export default ({_shared_names()}) => {{",
        f"Object.assign(MESSAGES, {_json(messages)});",
        _bundle(PARTS[name]),
        f"return {name}Part();",
        "};\n",
    ]
    return "\n".join(lines)


def _shared_names() -> str:
    """The first script's top-level names, as a JavaScript object in shorthand."""
    declaration = r"^(?:const|class|function|async function) (\w+)"
    names = re.findall(declaration, _bundle(_FIRST_FILES), re.MULTILINE)
    return "{" + ", ".join(names) + "}"


@cache
def _bundle(file_names: str) -> str:
    """Join files, less the comments that start a line. CSS becomes a call of `addStyles`."""
    sources = []
    for name in file_names.split():
        source = (ROOT / "widget" / name).read_text(encoding="utf-8")
        # This needs no parser as long as no string in the sources spans lines.
        source = re.sub(r"^ *(//[^\n]*|/\*.*?\*/)\n", "", source, flags=re.MULTILINE | re.DOTALL)
        sources.append(f"addStyles({_json(source)});" if name.endswith(".css") else source)
    return "\n".join(sources)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
