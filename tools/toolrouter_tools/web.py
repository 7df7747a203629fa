"""Searching the web through SearXNG, and reading pages of the allowed domains."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import httpx
import orjson

from toolrouter import Context, Ref, Result, ToolError, decode, tool
from toolrouter_tools.keywords import keywords

_SECONDS = 15
_MAX_BYTES = 2 * 1024 * 1024
_MAX_REDIRECTS = 5
_SHOWN = 3000
_TEXT_TYPES = re.compile(r"text/|application/(?:\S+\+)?(?:json|xml)")
_NOT_CONTENT = ["script", "style", "noscript", "template", "svg", "nav", "footer", "aside"]
_BLOCKS = "p, div, li, tr, br, pre, dt, dd, h1, h2, h3, h4, h5, h6"
# With no model to pick out the query, it arrives as the person put it.
_ASKING = re.compile(
    r"^(?:please )?(?:search (?:on )?(?:the web|the internet|online)|look up online|google)(?: for)?:? "
    r"|^(?:请|帮我)?(?:在?网上|上网|联网|百度|谷歌)(?:搜索?|查查?|找找?)?(?:一下)?",
    re.IGNORECASE,
)


@tool(
    personal=True,
    untrusted=True,
    sensitive=True,
    timeout=_SECONDS + 5,
    max_chars=_SHOWN,
    examples=[
        "Search the web for quiet mechanical keyboards",
        "Look up online who won the match yesterday",
        "Google the opening hours of the city museum",
        "Find reviews of this phone on the internet",
        "上网搜一下静音机械键盘",
        "网上查查昨天的比赛谁赢了",
        "百度一下市博物馆的开放时间",
        "在网上找找这款手机的评测",
    ],
)
def web_search(query: str, context: Context) -> Result:
    """Search the web."""
    address = context.setting("searxng_url").rstrip("/").removesuffix("/search") + "/search"
    with (
        _client(context, "SearXNG") as client,
        client.stream(
            "GET",
            address,
            params={"q": _ASKING.sub("", query) or query, "format": "json"},
            follow_redirects=True,
        ) as response,
    ):
        body = _body(response, context, time.monotonic() + _SECONDS)
    if response.status_code == 429:
        raise ToolError(context.say("searxng.limited"))
    try:
        found = orjson.loads(body)
        results = [each for each in found["results"] if _is_page(each)]
    except (ValueError, KeyError, TypeError) as exc:
        raise ToolError(context.say("web.no_json", status=response.status_code)) from exc
    if not results and found.get("unresponsive_engines"):
        raise ToolError(context.say("searxng.unresponsive"))
    refs = [
        Ref(_tidy(each.get("title"), 150) or url, url, _tidy(each.get("content"), 350), url)
        for each in results[:5]
        for url in [each["url"]]
    ]
    return Result("\n".join(f"- {ref.title}: {ref.snippet}" for ref in refs), refs)


@tool(
    personal=True,
    untrusted=True,
    sensitive=True,
    timeout=_SECONDS + 5,
    max_chars=_SHOWN,
    examples=[
        "Fetch https://example.com/news",
        "What does the page at https://example.org/about say?",
        "Summarise this link: https://example.com/post",
        "Open the website example.org",
        "Read the web page https://example.net/guide",
        "打开网页 https://example.com/news",
        "https://example.org/about 这个页面说了什么？",
        "总结一下这个链接：https://example.com/post",
        "看看 example.org 这个网站",
        "抓取 https://example.net/guide",
    ],
)
def fetch_page(url: str, context: Context) -> Result:
    """Read a web page at a known address."""
    until = time.monotonic() + _SECONDS
    with _client(context, url) as client:
        request = client.build_request("GET", url if "://" in url else f"https://{url}")
        for _ in range(1 + _MAX_REDIRECTS):
            _check(request.url, context)
            with closing(client.send(request, stream=True)) as response:
                if response.next_request is None:
                    return _page(response, context, until)
                request = response.next_request
    raise ToolError(context.say("web.redirects", url=url))


def _check(url: httpx.URL, context: Context) -> None:
    allowed = context.setting("allowed_domains")
    if url.scheme in ("http", "https") and not url.userinfo:
        host = url.raw_host.lower().rstrip(b".")
        port = url.port or (443 if url.scheme == "https" else 80)
        for entry in allowed:
            # With a scheme of no default port, `:80` and `:443` are kept.
            domain = httpx.URL("any://" + entry.rpartition("://")[2].lstrip("*."))
            within = host == domain.raw_host or host.endswith(b"." + domain.raw_host)
            if domain.raw_host and within and domain.port in (None, port):
                return
    where = url.copy_with(query=None, fragment=None, userinfo=b"")
    raise ToolError(context.say("web.not_allowed", url=where, allowed=", ".join(allowed)))


@contextmanager
def _client(context: Context, whom: str) -> Iterator[httpx.Client]:
    """A client that honours the proxy variables, and whose failures say what happened."""
    try:
        with httpx.Client(timeout=_SECONDS / 2, headers={"User-Agent": "toolrouter"}) as client:
            yield client
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as exc:
        raise ToolError(context.say("web.unreachable", whom=whom, why=type(exc).__name__)) from exc


def _body(response: httpx.Response, context: Context, until: float) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > _MAX_BYTES:
            raise ToolError(context.say("web.large"))
        if time.monotonic() > until:
            raise httpx.ReadTimeout("The page trickles in.")
    return bytes(body)


def _page(response: httpx.Response, context: Context, until: float) -> Result:
    url = str(response.url)
    kind = response.headers.get("content-type", "text/html").lower()
    if not response.is_success:
        raise ToolError(context.say("web.status", url=url, status=response.status_code))
    if not _TEXT_TYPES.match(kind):
        raise ToolError(context.say("web.not_text", url=url))
    title, text = "", decode(_body(response, context, until), kind)
    if "html" in kind:
        title, text = _readable(text)
    lines = [tidy for line in text.splitlines() if (tidy := _tidy(line, _SHOWN))]
    text = _relevant(lines, re.sub(r"\S+://\S+", "", context.question))
    if not text:
        return Result(context.say("web.no_text"), final=True)
    return Result(text, [Ref(title or url, url, text[:200], url)])


def _readable(html: str) -> tuple[str, str]:
    from selectolax.lexbor import LexborHTMLParser

    tree = LexborHTMLParser(html)
    title = tree.css_first("title")
    tree.strip_tags(_NOT_CONTENT)
    content = tree.css_first("main") or tree.body
    for block in tree.css(_BLOCKS):
        block.insert_after("\u2029")
    for cell in tree.css("td, th"):
        cell.insert_after(" ")
    return _tidy(title and title.text(), 150), content.text().replace("\n", " ") if content else ""


def _relevant(lines: list[str], question: str) -> str:
    """As many lines as fit, in order: those that share words with the question, then the first."""
    words = keywords(question)
    ranked = sorted(range(len(lines)), key=lambda n: -sum(bool(w.search(lines[n])) for w in words))
    kept, room = [], _SHOWN + 1
    for n in ranked:
        if (room := room - len(lines[n]) - 1) < 0:
            break
        kept.append(n)
    return "\n".join(lines[n] for n in sorted(kept))


def _is_page(result: Any) -> bool:
    return isinstance(result, dict) and bool(re.match(r"https?://", str(result.get("url"))))


def _tidy(text: object, most: int) -> str:
    return " ".join(str(text or "").split())[:most]
