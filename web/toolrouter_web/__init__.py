"""The widget, the page at `/` and the demo site, as files."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).parent
HOME = ROOT / "home"
DEMO = ROOT / "demo"
LANGUAGES = ROOT / "languages"

# The files of widget/ share one scope, in this order.
_SCRIPTS = "page text dom markdown identity service conversation turn chat placement main"


def widget_script() -> str:
    """The widget as it is served: its styles and scripts in one closure."""
    styles = json.dumps(_lean("styles.css").replace("\n", " "))
    scripts = "\n".join(_lean(f"{name}.js") for name in _SCRIPTS.split())
    return f'(() => {{\n"use strict";\nconst STYLES = {styles};\n{scripts}\n}})();\n'


def _lean(name: str) -> str:
    """A source without indentation, type casts, or the comments that start a line.

    This is safe without a parser as long as no string in the sources spans lines.
    """
    source = (ROOT / "widget" / name).read_text(encoding="utf-8")
    source = re.sub(r"^ *(//[^\n]*|/\*.*?\*/)|/\*\* @type .*?\*/ ", "", source, flags=re.M | re.S)
    return "\n".join(line.strip() for line in source.splitlines() if line.strip())
