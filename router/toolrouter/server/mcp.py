"""The site as an MCP server: `search`, `fetch` and `ask`, all read-only."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Annotated
from urllib.parse import urljoin, urlsplit

import orjson
from pydantic import Field
from starlette.requests import Request
from starlette.routing import BaseRoute, Route
from starlette.types import Receive, Scope, Send

from toolrouter.agent.answers import Answers
from toolrouter.errors import NoIndex, Refusal, SettingsError
from toolrouter.events import Done, Error, Kind, Ref
from toolrouter.question import Question
from toolrouter.quota import parse_quota
from toolrouter.search import Hit, Page, Search, Section
from toolrouter.search.pages import link_to
from toolrouter.server.access import Access
from toolrouter.server.requests import MAX_BODY, ChatRequest, fill_question, parse
from toolrouter.tools import Registry
from toolrouter.version import VERSION

try:
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.server.transport_security import TransportSecuritySettings
    from mcp.types import ToolAnnotations
except ImportError as exc:
    raise SettingsError(
        'Serving MCP needs its SDK. In the clone, run: pip install ".[mcp]"'
    ) from exc

_MAX_SECTIONS = 5
_MAX_SECTION_CHARS = 12_000
# Counted as JSON. Claude Code moves a result of over 50,000 characters into a file.
_MAX_RESULT_CHARS = 45_000
_INSTRUCTIONS = (
    "Answers from one website's own pages. Use `search` to find sections, `fetch` to read a whole "
    "page, and `ask` for a short answer. Cite each result's `url`."
)
log = logging.getLogger(__name__)


@dataclass
class Text:
    id: str
    title: str
    url: str
    text: str


@dataclass
class Results:
    results: list[Text]
    indexing: bool  # If true, the same search may soon find more.


@dataclass
class Fetched(Text):
    next: int | None  # The `start` of the rest of a long page.


@dataclass
class Answer:
    text: str
    kind: Kind
    sure: bool
    sources: list[Text]
    session: str


class _Tools:
    """The MCP tools. Their docstrings are the descriptions that the client's model reads."""

    def __init__(
        self, access: Access, answers: Answers, registry: Registry, search: Search
    ) -> None:
        self._access, self._answers, self._registry = access, answers, registry
        self._settings, self._search = access.settings, search

    async def search(self, query: str, context: Context) -> Results:
        """Find the sections of the site that bear on a question or some words, best first."""
        async with self._admit(context, query, "search") as question:
            await self._answers.status.wait_briefly(question.seconds_left)
            found = await self._search.queue.run(
                question.client, partial(self._find_sections, question, self._base_url(context))
            )
        return Results(found, self._answers.status.indexing)

    async def fetch(
        self, id: str, context: Context, start: Annotated[int, Field(ge=0)] = 0
    ) -> Fetched:
        """Read a page as Markdown, by the `id` that `search` gave. Go on with `start` = `next`."""
        async with self._admit(context, id, "search") as question:
            page = await asyncio.to_thread(self._page, id, question)
        if not page:
            raise ToolError("No page has this `id`. Take one from `search`.")
        text = "\n\n".join(map(_markdown, page.sections))
        stop = min(start + _MAX_RESULT_CHARS, len(text))
        while (excess := _json_length(text[start:stop]) - _MAX_RESULT_CHARS) > 0:
            stop -= math.ceil(excess / 6)  # No character takes more than six in JSON.
        url = urljoin(self._base_url(context), page.url)
        return Fetched(id, page.title, url, text[start:stop], stop if stop < len(text) else None)

    async def ask(self, question: str, context: Context, session: str = "") -> Answer:
        """Get the site's short answer, with its sources. If not `sure`, it may not answer.

        To follow up, or to pick a numbered choice by its number, pass the answer's `session`.
        """
        async with (
            self._admit(context, question, "chat") as asked,
            aclosing(self._answers.ask(asked)) as events,
        ):
            asked.session = session
            *_, last = [event async for event in events]
        if isinstance(last, Error):
            raise ToolError(last.err)
        assert isinstance(last, Done)
        base_url = self._base_url(context)
        sources = []
        for ref in last.refs:
            id = await asyncio.to_thread(self._id_of, ref, asked)
            sources.append(Text(id, ref.title, urljoin(base_url, ref.url), ref.snippet))
        sure = last.sure and last.kind != "declined"
        return Answer(last.text, last.kind, sure, sources, asked.session)

    @asynccontextmanager
    async def _admit(self, context: Context, q: str, kind: str) -> AsyncIterator[Question]:
        """Authenticate a call and spend its quota. A refusal becomes an MCP tool error."""
        request = context.request_context.request  # None over standard input.
        try:
            if kind == "search" and self._registry.has_custom_search:
                raise NoIndex
            question = self._access.caller(request) if request else Question("", client="mcp")
            fill_question(question, parse({"q": q}, ChatRequest), self._registry, self._settings)
            if request:
                await self._access.spend_quota(question, kind, self._settings.mcp_quota)
            question.reads_private_pages = question.owner or not request
            question.owner, question.channel = False, "mcp"
            yield question
        except Refusal as refusal:
            raise ToolError(str(refusal)) from refusal

    def _base_url(self, context: Context) -> str:
        """The site's address, for making relative links absolute."""
        request = context.request_context.request
        origins = [origin for origin in self._settings.origins if origin.startswith("http")]
        if not request:
            return origins[0] if origins else ""
        # `origins` may list MCP clients too, so only a parent domain is taken to be the site.
        for origin in origins:
            domain = (urlsplit(origin).hostname or "").removeprefix("www.")
            if (request.url.hostname or "").endswith(f".{domain}"):
                return origin
        return str(request.base_url)

    def _page(self, id: str, question: Question) -> Page | None:
        with self._search.view(question.asker.signed_in) as view:
            return view.page(id)

    def _id_of(self, ref: Ref, question: Question, full_id: str = "") -> str:
        with self._search.view(question.asker.signed_in) as view:
            return view.id_of(ref, full_id)

    def _find_sections(self, question: Question, base_url: str) -> list[Text]:
        """Expand the best hits to whole sections, or to excerpts once the result grows too long."""
        found: dict[tuple[str, str], Text] = {}
        chars_left = _MAX_RESULT_CHARS
        for hit in self._search.search(question.text, question.asker, 3 * _MAX_SECTIONS):
            if len(found) == _MAX_SECTIONS:
                break
            if not (page := self._page(hit.page_id, question)):
                continue
            text, url = _whole_section(page, hit), urljoin(base_url, hit.ref.url)
            if (url, text) not in found:
                shown = text if _json_length(text) <= chars_left else _excerpt(hit)
                id = self._id_of(hit.ref, question, hit.page_id)
                found[url, text] = Text(id, page.title, url, shown)
                chars_left -= _json_length(shown)
        return list(found.values())


def _whole_section(page: Page, hit: Hit) -> str:
    linked = [part for part in page.sections if link_to(page.url, part.anchor) == hit.ref.url]
    # Sections with no anchor share a link, so take the one with the most of the hit's lines.
    lines = hit.text.splitlines()
    section = max(linked, key=lambda part: sum(line in part.text for line in lines), default=None)
    if not section or not any(line in section.text for line in lines if line.strip()):
        return hit.text
    if len(section.text) > _MAX_SECTION_CHARS:
        return _excerpt(hit)
    return _markdown(section)


def _excerpt(hit: Hit) -> str:
    return f"{hit.text}\n\n(This is part of a long section. Use `fetch` for the rest.)"


def _json_length(text: str) -> int:
    return len(orjson.dumps(text).decode())


def _markdown(section: Section) -> str:
    if not section.headings:
        return section.text
    heading = section.headings[-1]
    if section.anchor.startswith("<"):  # A link of its own, as a row of a product table has.
        heading = f"[{heading}]({section.anchor})"
    level = 1 + min(len(section.headings), 5)
    return f"{'#' * level} {heading}\n\n{section.text}"


def build_server(access: Access, answers: Answers, registry: Registry, search: Search) -> MCPServer:
    server = MCPServer(
        "toolrouter",
        instructions=_INSTRUCTIONS,
        version=VERSION,
        log_level=None,
        subscriptions=False,  # The tools never change, and a listener would hold a connection.
    )
    tools = _Tools(access, answers, registry, search)
    read_only = ToolAnnotations(read_only_hint=True, destructive_hint=False, open_world_hint=False)
    server.add_tool(tools.search, title="Search the site", annotations=read_only)
    server.add_tool(tools.fetch, title="Read a page", annotations=read_only)
    server.add_tool(tools.ask, title="Ask the site", annotations=read_only)
    return server


class _Endpoint:
    """The ASGI endpoint. It is stateless, so that any of several processes can take any request."""

    def __init__(self, access: Access, server: MCPServer) -> None:
        self._access, self._server = access, server

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._access.caller(Request(scope))  # A bad token is refused with a 401.
        # This makes a new session manager for each request. One can be run only once, and a
        # mounted application has no lifespan in which to keep it running.
        self._server.streamable_http_app(
            stateless_http=True,
            max_request_body_size=MAX_BODY,
            # The application has already checked `Origin`, and the proxy checks the host.
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )
        async with (manager := self._server.session_manager).run():
            await manager.handle_request(scope, receive, send)


def routes(access: Access, server: MCPServer) -> list[BaseRoute]:
    settings = access.settings
    if settings.mcp_quota:
        parse_quota(settings.mcp_quota)  # Fail at start-up, not at the first request.
    has_folder = any("://" not in source for source in settings.sources)
    if has_folder and settings.origins and "://" not in settings.public_url:
        log.warning("Set `public_url`, or links in MCP results may point at this service's host.")
    return [Route("/agent/mcp", _Endpoint(access, server), methods=["POST"])]
