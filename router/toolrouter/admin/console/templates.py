"""The Jinja templates, their filters, and the security headers that go with them."""

import base64
import hashlib
import re
from datetime import datetime
from typing import Any

import orjson
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from toolrouter_web import ROOT

_FOLDER = ROOT / "console"
_STYLE = (_FOLDER / "console.css").read_text(encoding="utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
SECURITY_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# A page or a model chooses an answer's text, so its HTML, links and images all stay text.
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable(
    ["autolink", "image", "link", "reference"]
)


def render(name: str, values: dict[str, Any]) -> str:
    return _environment.get_template(f"{name}.html").render(values)


def compile_all() -> None:
    for name in _environment.list_templates(["html"]):
        _environment.get_template(name)


def _markdown(text: str) -> Markup:
    tokens = _MARKDOWN.parse(text)
    for token in tokens:
        token.attrs.pop("style", None)  # A column's alignment, which the CSP would refuse.
        if token.type in ("heading_open", "heading_close"):  # Kept out of the page's outline.
            token.tag = "p"
        if token.type == "heading_open":
            token.attrSet("class", "title")
    html = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
    return Markup(f'<div class="markdown">{html}</div>')


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f}".removesuffix(".0") + " s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def _local_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp).astimezone():%Y-%m-%d %H:%M %Z}"


def _percent(share: float | None) -> str:
    if share is None:
        return "–"
    return "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def _json(value: object) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _inline(value: object) -> str:
    """A list or mapping on one line, without its outer brackets and quotes."""
    if isinstance(value, dict):
        value = [f"{name}: {_json(item)}" for name, item in value.items()]
    return " · ".join(map(_json, value)) if isinstance(value, list) else _json(value)


def _is_safe_url(url: object) -> bool:
    """Pages and tools choose these URLs, so `javascript:` and the like must not become links."""
    return bool(re.match(r"(?i)https?://|/(?![/\\\s])", str(url)))


_environment = Environment(
    loader=FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals["style"] = Markup(_STYLE)
_environment.filters |= {
    "duration": _duration,
    "inline": _inline,
    "json": _json,
    "local_time": _local_time,
    "markdown": _markdown,
    "number": "{:,}".format,
    "percent": _percent,
}
_environment.tests["safe_url"] = _is_safe_url
