"""One request to the console: its parameters, and the page or redirect that answers it."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from toolrouter.admin.console import i18n, sessions, templates
from toolrouter.admin.console.parts import Parts
from toolrouter.errors import Refusal

T = TypeVar("T")


@dataclass
class ConsoleRequest:
    http: Request
    parts: Parts
    params: QueryParams = field(default_factory=QueryParams)  # The query, or a form's fields.

    @property
    def page(self) -> str:
        """The name of the page or form. The overview's is empty."""
        return str(self.http.path_params.get("page", ""))

    @property
    def start(self) -> int:
        """The offset of the first item on this page of a long list."""
        return self.number("start") or 0

    def text(self, name: str) -> str:
        return self.params.get(name, "").strip()

    def lines(self, name: str) -> list[str]:
        """The distinct lines of a text area, without the blank ones."""
        lines = "\n".join(self.params.getlist(name)).splitlines()
        return list(dict.fromkeys(line.strip() for line in lines if line.strip()))

    def number(self, name: str) -> int | None:
        text = self.text(name)
        if text and not re.fullmatch("[0-9]{1,15}", text):
            raise Refusal(400, "malformed", f"`{name}` must be a whole number. Check the address.")
        return int(text) if text else None

    def next_start(self, page_size: int, total: int) -> int | None:
        """The offset of a list's next page, if there is one."""
        end = self.start + page_size
        return end if end < total else None

    def paginate(self, items: Sequence[T], page_size: int) -> tuple[Sequence[T], int | None]:
        """This page of a list, and the offset of the next."""
        return items[self.start : self.start + page_size], self.next_start(page_size, len(items))

    def link(self, page: str = "", /, **query: object) -> str:
        """A relative URL, which also works under a path prefix that only the proxy knows."""
        is_below_admin = self.page or self.http.scope["path"].endswith("/")
        path = f"./{page}" if is_below_admin else f"admin/{page}"
        query = {name: value for name, value in query.items() if value not in (None, "")}
        return f"{path}?{urlencode(query)}" if query else path

    def redirect(self, page: str, /, **query: object) -> Response:
        return RedirectResponse(self.link(page, **query), 303)

    async def render(self, template: str, status: int = 200, /, **values: Any) -> Response:
        settings = self.parts.settings
        is_chinese = self.http.headers.get("accept-language", "").lower().startswith("zh")
        form_token = "" if status == 401 else sessions.form_token(self.http, settings)
        common = {
            "_": i18n.in_chinese if is_chinese else i18n.in_english,
            "lang": "zh" if is_chinese else "en",
            "link": self.link,
            "page": self.page,
            "params": self.params,
            "form_token": form_token,
            "settings": settings.model_dump(include={"records", "record_days", "serve_mcp"}),
            "has_index": bool(self.parts.indexer),
            "demo": self.parts.status.demo,
            "problem": "",
        }
        html = await asyncio.to_thread(templates.render, template, common | values)
        return HTMLResponse(html, status)
