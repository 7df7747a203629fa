"""What a browser loads: the widget, the page at `/`, and the demo site."""

import hashlib
import html
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from string import Template

from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import BaseRoute, Route

from toolrouter.config import Settings
from toolrouter.language.catalogue import Catalogue
from toolrouter_web import DEMO, HOME
from toolrouter_web.scripts import PARTS, first_script, part_script

# The page at `/` may hold the owner's token, so it runs only its own scripts and is never framed.
_HOME_HEADERS = {
    "Content-Security-Policy": "script-src 'self'; base-uri 'none'; frame-ancestors 'self'",
    "Cache-Control": "no-cache",
    "Vary": "Accept-Language",
}
_GZIP = [Middleware(GZipMiddleware)]
_DEMO_SUFFIXES = {".html", ".css", ".js", ".svg", ".png"}


def routes(settings: Settings, catalogue: Catalogue, is_demo: bool) -> list[BaseRoute]:
    """One route for each file, so no path from a request ever reaches the file system."""

    def home(request: Request) -> Response:
        if is_demo and "chat" not in request.query_params:
            return _demo_home(request, settings, catalogue, "en")
        return _chat_page(request, settings, catalogue, is_demo)

    def widget(request: Request) -> Response:
        catalogues = {tag: catalogue.sentences(tag) for tag in ("", *catalogue.languages())}
        return _script(request, first_script(catalogues))

    def part(name: str, request: Request) -> Response:
        sentences = catalogue.sentences(request.query_params.get("language", ""))
        return _script(request, part_script(name, sentences))

    found: list[BaseRoute] = [
        Route("/", home),
        Route("/agent/widget.js", widget, middleware=_GZIP),
        *(Route(f"/agent/widget/{n}.js", partial(part, n), middleware=_GZIP) for n in PARTS),
        *(Route(f"/{name}", _file(HOME / name)) for name in ("home.js", "home.css", "ways.css")),
    ]
    return found + _demo_routes(settings, catalogue) if is_demo else found


def _script(request: Request, script: str) -> Response:
    tag = f'"{hashlib.sha256(script.encode()).hexdigest()[:16]}"'
    headers = {
        "ETag": f"W/{tag}",
        "Cache-Control": "public, max-age=600, stale-while-revalidate=86400",
        "Access-Control-Allow-Origin": "*",
        "Cross-Origin-Resource-Policy": "cross-origin",
        "X-Content-Type-Options": "nosniff",
    }
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(script, headers=headers, media_type="text/javascript")


def _chat_page(
    request: Request, settings: Settings, catalogue: Catalogue, is_demo: bool
) -> Response:
    wanted = re.match(r"[A-Za-z0-9-]*", request.headers.get("accept-language", ""))
    language = (wanted and wanted[0]) or "en"
    words = _words(catalogue, language)
    if settings.is_personal and not settings.sources:
        opening = f'<p id="sign-in" hidden>{words["sign_in"]}</p>'
        options = 'data-title="{private_title}" data-greeting="{private_greeting}"'.format(**words)
    else:
        opening, options = _setup_snippets(request, settings, catalogue, language), "data-search"
    shopper = ""
    if is_demo:
        options += ' data-site="./" data-sign-in="shop?sign-in"'
        shopper = '<script src="shopper.js" defer></script>'
    page = Template(_read(HOME / "chat.html"))
    filled = page.substitute(language=language, opening=opening, options=options, shopper=shopper)
    return HTMLResponse(filled, headers=_HOME_HEADERS)


def _demo_home(
    request: Request, settings: Settings, catalogue: Catalogue, language: str
) -> Response:
    folder, up = (DEMO, "") if language == "en" else (DEMO / language, "../")
    ways = _setup_snippets(request, settings, catalogue, language, up)
    page = _read(folder / "index.html").replace("<!-- snippet -->", ways)
    return HTMLResponse(page, headers=_HOME_HEADERS)


def _setup_snippets(
    request: Request, settings: Settings, catalogue: Catalogue, language: str, up: str = ""
) -> str:
    """HTML that shows how to add the assistant to a site. `up` is the relative path to the root."""
    words = _words(catalogue, language)
    origin = html.escape(f"{request.scope['scheme']}://{request.headers.get('host', 'localhost')}")
    address = origin + html.escape(request.scope.get("root_path", ""))
    sites = (re.match(r"https?://[^/@]+(?=/|$)", source) for source in settings.sources)
    example = next((site[0] for site in sites if site), "https://example.com")
    if settings.demo and not settings.sources:
        example += " --demo on"  # Setting `origins` turns off a demo that nobody asked for.
    origins = words["origins"].replace("{example}", html.escape(example))
    copied = html.escape(catalogue.say("widget.copied", language))
    return Template(_read(HOME / "ways.html")).substitute(
        words,
        up=up,
        address=f'<span data-address="root">{address}</span>',
        origins=origins.replace("{origin}", f'<span data-address="origin">{origin}</span>'),
        button=f'<button data-done="{copied}">{words["copy"]}</button>',
    )


def _words(catalogue: Catalogue, language: str) -> dict[str, str]:
    """The catalogue's `home.*` messages, escaped for HTML."""
    return {
        key.removeprefix("home."): html.escape(sentence)
        for key, sentence in catalogue.sentences(language).items()
        if key.startswith("home.")
    }


def _demo_routes(settings: Settings, catalogue: Catalogue) -> list[BaseRoute]:
    """Pages answer at the addresses that their refs give: without `.html`, and `index` as `/`."""
    found: list[BaseRoute] = [
        Route("/zh/", lambda request: _demo_home(request, settings, catalogue, "zh"))
    ]
    for path in sorted(DEMO.rglob("*")):
        if path.suffix in _DEMO_SUFFIXES and path.name != "index.html":
            address = "/" + path.relative_to(DEMO).as_posix().removesuffix(".html")
            found.append(Route(address, _file(path)))
    return found


def _file(path: Path) -> Callable[[Request], Response]:
    return lambda request: FileResponse(path, headers={"Cache-Control": "no-cache"})


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")
