"""What a browser loads: the widget, the page at `/`, and the demo site."""

import gzip
import hashlib
import html
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import BaseRoute, Route

from toolrouter_web import DEMO, HOME
from toolrouter_web.scripts import PARTS, first_script, part_script

if TYPE_CHECKING:
    from toolrouter.service import Service

_INVITATION = {
    "en": "To put this assistant on your site, paste this line into its pages:",
    "zh": "把下面这行代码贴进网页，就能在你的网站上使用这个助手：",
}
# The page at `/` may hold the owner's token, so it runs only its own scripts and is never framed.
_HOME_HEADERS = {
    "Content-Security-Policy": "script-src 'self'; base-uri 'none'; frame-ancestors 'self'",
    "Cache-Control": "no-cache",
    "Vary": "Accept-Language",
}
_DEMO_SUFFIXES = {".html", ".css", ".js", ".svg", ".png"}


def routes(service: "Service") -> list[BaseRoute]:
    """One route for each file, so no path from a request ever reaches the file system."""
    catalogue = service.catalogue

    def home(request: Request) -> Response:
        if service.demo and "chat" not in request.query_params:
            return _with_snippet(request, _read(DEMO / "index.html"), "en")
        chinese = request.headers.get("accept-language", "").lower().startswith("zh")
        language = "zh" if chinese else "en"
        page = Template(_read(HOME / "chat.html")).substitute(lang=language)
        return _with_snippet(request, page, language)

    def widget(request: Request) -> Response:
        catalogues = {tag: catalogue.sentences(tag) for tag in ("", *catalogue.languages())}
        return _script(request, first_script(catalogues))

    def part(name: str, request: Request) -> Response:
        sentences = catalogue.sentences(request.query_params.get("language", ""))
        return _script(request, part_script(name, sentences))

    found: list[BaseRoute] = [
        Route("/", home),
        Route("/agent/widget.js", widget),
        *(Route(f"/agent/widget/{name}.js", partial(part, name)) for name in PARTS),
        Route("/home.js", _file(HOME / "home.js")),
        Route("/home.css", _file(HOME / "home.css")),
    ]
    return found + _demo_routes() if service.demo else found


def _script(request: Request, script: str) -> Response:
    packed, tag = _packed(script)
    headers = {
        "ETag": f"W/{tag}",
        "Cache-Control": "public, max-age=600, stale-while-revalidate=86400",
        "Vary": "Accept-Encoding",
        "Access-Control-Allow-Origin": "*",
        "Cross-Origin-Resource-Policy": "cross-origin",
        "X-Content-Type-Options": "nosniff",
    }
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    if "gzip" not in request.headers.get("accept-encoding", ""):
        return Response(script, headers=headers, media_type="text/javascript")
    headers["Content-Encoding"] = "gzip"
    return Response(packed, headers=headers, media_type="text/javascript")


@lru_cache(32)
def _packed(script: str) -> tuple[bytes, str]:
    plain = script.encode()
    return gzip.compress(plain, mtime=0), f'"{hashlib.sha256(plain).hexdigest()[:16]}"'


def _with_snippet(request: Request, page: str, language: str, up: str = "") -> Response:
    """The page with the tag to paste. `up` leads from the page to the application's root."""
    host = request.headers.get("host", "localhost")
    root = f"{request.scope['scheme']}://{host}{request.scope.get('root_path', '')}"
    tag = f'<script src="{html.escape(root)}/agent/widget.js" defer></script>'
    snippet = (
        f'<div class="snippet"><p>{_INVITATION[language]}</p>'
        f"<pre><code>{html.escape(tag)}</code></pre></div>"
        f'<script src="{up}home.js" defer></script>'
    )
    return HTMLResponse(page.replace("<!-- snippet -->", snippet), headers=_HOME_HEADERS)


def _demo_routes() -> list[BaseRoute]:
    """Pages answer at the addresses that their refs give: without `.html`, and `index` as `/`."""

    def chinese_home(request: Request) -> Response:
        return _with_snippet(request, _read(DEMO / "zh" / "index.html"), "zh", up="../")

    found: list[BaseRoute] = [Route("/zh/", chinese_home)]
    for path in sorted(DEMO.rglob("*")):
        if path.suffix in _DEMO_SUFFIXES and path.name != "index.html":
            address = "/" + path.relative_to(DEMO).as_posix().removesuffix(".html")
            found.append(Route(address, _file(path)))
    return found


def _file(path: Path) -> Callable[[Request], Response]:
    return lambda request: FileResponse(path, headers={"Cache-Control": "no-cache"})


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")
