"""Searching the web through SearXNG, and reading pages of the allowed domains."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import httpx
import orjson
from selectolax.lexbor import LexborHTMLParser

from toolrouter import Context, Ref, Result, ToolError, decode, tool
from toolrouter_tools.keywords import keywords

_TIMEOUT = 15
_MAX_BYTES = 2 * 1024 * 1024
_MAX_REDIRECTS = 5
_MAX_CHARS = 3000
_TEXT_TYPES = re.compile(r"text/|application/(?:\S+\+)?(?:json|xml)")
_BOILERPLATE_TAGS = ["script", "style", "noscript", "template", "svg", "nav", "footer", "aside"]
_BLOCK_TAGS = "p, div, li, tr, br, pre, dt, dd, h1, h2, h3, h4, h5, h6"
# Without a model, the query still has its opening words, such as "search the web for".
_LEAD_IN = re.compile(
    r"^(?:please )?(?:search (?:on )?(?:the web|the internet|online)|look up online|google)"
    r"(?: for)?:? "
    r"|^(?:请|帮我)?(?:在?网上|上网|联网|百度|谷歌)(?:搜索?|查查?|找找?)?(?:一下)?",
    re.IGNORECASE,
)
_OPTIONS = {"personal": True, "untrusted": True, "sensitive": True}


@tool(
    **_OPTIONS,
    timeout=_TIMEOUT + 5,
    max_chars=_MAX_CHARS,
    # Without a capable model, a search needs one of these phrases in the message, or a button.
    examples=[
        "Search the web",
        "Search the internet",
        "Search online",
        "Look up online",
        "上网搜",
        "上网查",
        "网上搜",
        "网上查",
    ],
)
def web_search(query: str, context: Context) -> Result:
    """Search the web. / 上网搜索。"""
    address = context.setting("searxng_url").rstrip("/").removesuffix("/search") + "/search"
    params = {"q": _LEAD_IN.sub("", query) or query, "format": "json"}
    with (
        _client(context, "SearXNG") as client,
        client.stream("GET", address, params=params, follow_redirects=True) as response,
    ):
        body = _read_body(response, context, time.monotonic() + _TIMEOUT)
    if response.status_code == 429:
        raise ToolError(context.say("searxng.limited"))
    try:
        found = orjson.loads(body)
        results = list(filter(_is_page, found["results"]))
    except (ValueError, KeyError, TypeError) as exc:
        raise ToolError(context.say("web.no_json", status=response.status_code)) from exc
    if not results and found.get("unresponsive_engines"):
        raise ToolError(context.say("searxng.unresponsive"))
    refs = []
    for result in results[:5]:
        url, title = result["url"], _one_line(result.get("title"), 150)
        refs.append(Ref(title or url, url, _one_line(result.get("content"), 350), url))
    return Result("\n".join(f"- {ref.title}: {ref.snippet}" for ref in refs), refs)


@tool(
    **_OPTIONS,
    timeout=_TIMEOUT + 5,
    max_chars=_MAX_CHARS,
    examples=[
        "Fetch https://example.com/news",
        "What does the page at https://example.org/about say?",
        "Summarise this link: https://example.com/post",
        "Open the website example.org",
        "打开网页 https://example.com/news",
        "https://example.org/about 这个页面说了什么？",
        "总结一下这个链接：https://example.com/post",
        "看看 example.org 这个网站",
    ],
)
def fetch_page(url: str, context: Context) -> Result:
    """Read a web page at a known address. / 读取网页。"""
    deadline = time.monotonic() + _TIMEOUT
    with _client(context, url) as client:
        request = client.build_request("GET", url if "://" in url else f"https://{url}")
        for _ in range(1 + _MAX_REDIRECTS):
            _check_allowed(request.url, context)
            with closing(client.send(request, stream=True)) as response:
                if response.next_request is None:
                    return _read_page(response, context, deadline)
                request = response.next_request
    raise ToolError(context.say("web.redirects", url=url))


def _check_allowed(url: httpx.URL, context: Context) -> None:
    allowed = context.setting("allowed_domains")
    if url.scheme in ("http", "https") and not url.userinfo:
        host = url.raw_host.lower().rstrip(b".")
        port = url.port or (443 if url.scheme == "https" else 80)
        for entry in allowed:
            # httpx drops `:80` and `:443` from an http(s) address, so another scheme is used.
            domain = httpx.URL("any://" + entry.rpartition("://")[2].lstrip("*."))
            within = host == domain.raw_host or host.endswith(b"." + domain.raw_host)
            if domain.raw_host and within and domain.port in (None, port):
                return
    where = url.copy_with(query=None, fragment=None, userinfo=b"")
    raise ToolError(context.say("web.not_allowed", url=where, allowed=", ".join(allowed)))


@contextmanager
def _client(context: Context, host: str) -> Iterator[httpx.Client]:
    """A client that honours the proxy variables, and raises its failures as `ToolError`."""
    try:
        with httpx.Client(timeout=_TIMEOUT / 2, headers={"User-Agent": "toolrouter"}) as client:
            yield client
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as exc:
        raise ToolError(context.say("web.unreachable", whom=host, why=type(exc).__name__)) from exc


def _read_body(response: httpx.Response, context: Context, deadline: float) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > _MAX_BYTES:
            raise ToolError(context.say("web.large"))
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("The page arrives too slowly.")
    return bytes(body)


def _read_page(response: httpx.Response, context: Context, deadline: float) -> Result:
    url = str(response.url)
    content_type = response.headers.get("content-type", "text/html").lower()
    if not response.is_success:
        raise ToolError(context.say("web.status", url=url, status=response.status_code))
    if not _TEXT_TYPES.match(content_type):
        raise ToolError(context.say("web.not_text", url=url))
    title, text = "", decode(_read_body(response, context, deadline), content_type)
    if "html" in content_type:
        title, text = _title_and_text(text)
    lines = [_one_line(line, _MAX_CHARS) for line in text.splitlines() if line.strip()]
    text = _relevant_lines(lines, re.sub(r"\S+://\S+", "", context.question))
    if not text:
        return Result(context.say("web.no_text"), final=True)
    return Result(text, [Ref(title or url, url, text[:200], url)])


def _title_and_text(html: str) -> tuple[str, str]:
    tree = LexborHTMLParser(html)
    title = tree.css_first("title")
    tree.strip_tags(_BOILERPLATE_TAGS)
    content = tree.css_first("main") or tree.body
    for block in tree.css(_BLOCK_TAGS):
        block.insert_after("\u2029")  # A paragraph separator, at which `splitlines` splits.
    for cell in tree.css("td, th"):
        cell.insert_after(" ")
    text = content.text().replace("\n", " ") if content else ""
    return _one_line(title and title.text(), 150), text


def _relevant_lines(lines: list[str], question: str) -> str:
    """The lines that fit, in page order. Those with the question's words are preferred."""
    patterns = keywords(question)
    hits = [sum(bool(pattern.search(line)) for pattern in patterns) for line in lines]
    kept, chars_left = [], _MAX_CHARS + 1
    for index in sorted(range(len(lines)), key=lambda index: -hits[index]):
        chars_left -= len(lines[index]) + 1
        if chars_left < 0:
            break
        kept.append(index)
    return "\n".join(lines[index] for index in sorted(kept))


def _is_page(result: Any) -> bool:
    return isinstance(result, dict) and bool(re.match(r"https?://", str(result.get("url"))))


def _one_line(text: object, max_chars: int) -> str:
    return " ".join(str(text or "").split())[:max_chars]
