"""One request to the console, and the page or redirect that answers it."""

import asyncio
import base64
import hashlib
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import orjson
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from toolrouter.admin.console import sessions
from toolrouter.admin.console.parts import Parts
from toolrouter.admin.console.wording import in_chinese, in_english
from toolrouter.admin.records.keeping import Records
from toolrouter.errors import Refusal
from toolrouter.search.pins import Pins
from toolrouter_web import ROOT

_FOLDER = ROOT / "console"
_STYLE = (_FOLDER / "console.css").read_text(encoding="utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass
class Visit:
    request: Request
    parts: Parts
    given: QueryParams = field(default_factory=QueryParams)  # The query, or a form's fields.

    @property
    def page(self) -> str:
        return str(self.request.path_params.get("page", ""))

    @property
    def records(self) -> Records:
        return self.parts.records

    @property
    def pins(self) -> Pins:
        return self.parts.search.pins

    def text(self, name: str) -> str:
        return self.given.get(name, "").strip()

    def lines(self, name: str) -> list[str]:
        every = "\n".join(self.given.getlist(name)).splitlines()
        return list(dict.fromkeys(line.strip() for line in every if line.strip()))

    def number(self, name: str) -> int | None:
        if (text := self.text(name)) and not re.fullmatch("[0-9]{1,15}", text):
            raise Refusal(400, "malformed", f"`{name}` must be a whole number. Check the address.")
        return int(text) if text else None

    def link(self, page: str = "", /, **query: object) -> str:
        """Relative, so that it holds under a sub-path that only the proxy knows."""
        inside = self.page or self.request.scope["path"].endswith("/")
        wanted = urlencode({k: v for k, v in query.items() if v is not None and v != ""})
        return f"{'./' if inside else 'admin/'}{page}{'?' * bool(wanted)}{wanted}"

    def go(self, page: str, /, **query: object) -> Response:
        return RedirectResponse(self.link(page, **query), 303)

    async def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        chinese = self.request.headers.get("accept-language", "").lower().startswith("zh")
        common = {
            "_": in_chinese if chinese else in_english,
            "lang": "zh" if chinese else "en",
            "link": self.link,
            "page": self.page,
            "given": self.given,
            "form_token": sessions.form_token(self.request, self.parts) if status != 401 else "",
            "settings": {
                name: getattr(self.parts.settings, name)
                for name in ("records", "record_days", "serve_mcp")
            },
            "has_index": bool(self.parts.indexer),
            "demo": self.parts.status.demo,
            "problem": "",
        }

        def render() -> str:
            return _templates.get_template(f"{template}.html").render(common | values)

        return HTMLResponse(await asyncio.to_thread(render), status)


def compile_templates() -> None:
    for name in _templates.list_templates(["html"]):
        _templates.get_template(name)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f}".removesuffix(".0") + " s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _percent(share: float | None) -> str:
    return "–" if share is None else "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def _json(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _listed(value: object) -> str:
    """The outermost list or mapping without its brackets and quotes."""
    if isinstance(value, dict):
        value = [f"{name}: {_json(item)}" for name, item in value.items()]
    return " · ".join(map(_json, value)) if isinstance(value, list) else _json(value)


_templates = Environment(
    loader=FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals["style"] = Markup(_STYLE)
_templates.filters |= {
    "duration": _duration,
    "moment": lambda at: f"{datetime.fromtimestamp(at).astimezone():%Y-%m-%d %H:%M %Z}",
    "number": "{:,}".format,
    "percent": _percent,
    "json": _json,
    "listed": _listed,
}
# Pages and tools choose these addresses, so `javascript:` and the like never become links.
_templates.tests["openable"] = lambda url: bool(re.match(r"(?i)https?://|/(?![/\\\s])", str(url)))
