"""The assistant as a Python object."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from datetime import date as Date
from os import PathLike
from typing import Any, Self

from toolrouter.assembly import assemble
from toolrouter.config import load
from toolrouter.errors import NoIndex, SettingsError
from toolrouter.events import Event, Json, Message, Visitor
from toolrouter.ingest.choice import prepare_read_only, prepare_to_serve, read_stored
from toolrouter.ingest.indexer import Indexer
from toolrouter.models import Model
from toolrouter.question import Question
from toolrouter.service import Service
from toolrouter.tools.loading import as_tool


def build_service(arguments: dict[str, Any], serves: bool) -> Service:
    """Build a service from keyword settings. `tools` may hold functions, and `model` an object."""
    model = arguments.pop("model") if isinstance(arguments.get("model"), Model) else None
    functions = []
    if (tools := arguments.get("tools")) is not None:
        tools = tools if isinstance(tools, list | tuple) else [tools]
        arguments["tools"] = [tool for tool in tools if isinstance(tool, str | PathLike)]
        functions = [as_tool(tool) for tool in tools if not isinstance(tool, str | PathLike)]
    settings = load(**arguments)
    # A script that happens to run in a site's folder must not change what that site serves.
    if not serves and settings.run.default_data and read_stored(settings.data).own:
        prepare_read_only(settings)
    else:
        prepare_to_serve(settings)
    return assemble(settings, model, functions)


class Assistant:
    """Answers questions from Python. Its keyword arguments are the settings.

    Use it with `async with`, which waits until the model is loaded and the pages are indexed.
    """

    def __init__(self, **settings: Any) -> None:
        self._service = build_service(settings, serves=False)

    @classmethod
    def _around(cls, service: Service) -> Self:
        """Wrap the service of an ASGI application."""
        assistant = cls.__new__(cls)
        assistant._service = service
        return assistant

    async def __aenter__(self) -> Self:
        try:
            await self._service.lifecycle.start()
            await self._service.status.ready()
        except BaseException:
            await self._service.lifecycle.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._service.lifecycle.close()

    async def ask(
        self,
        q: str,
        *,
        session: str = "",
        history: Sequence[Message] = (),
        page: str = "",
        visitor: Visitor | None = None,
    ) -> AsyncGenerator[Event, None]:
        """Yield the events of one answer, as a visitor would get them. No quota is spent."""
        if not q.strip():
            raise ValueError("The question is blank.")
        if len(q) > (limit := self._service.settings.question_chars):
            raise ValueError(f"The question is over {limit:,} characters. Raise `question_chars`.")
        question = Question(q, list(history), session, page=page, client="python")
        if visitor:
            question.sign_in(visitor)
        await self._service.lifecycle.start()
        async with aclosing(self._service.answers.ask(question)) as events:
            async for event in events:
                yield event

    async def put(
        self,
        url: str,
        *,
        title: str | None = None,
        date: str | Date | None = None,
        markdown: str | None = None,
        html: str | None = None,
    ) -> Json:
        """Add or replace a page. With no text, read it again from its source."""
        fields = {"url": url, "title": title, "date": date, "markdown": markdown, "html": html}
        indexer = await self._indexer()
        return await indexer.put(fields)

    async def remove(self, url: str) -> bool:
        """Remove a page, and return whether it existed."""
        indexer = await self._indexer()
        return await indexer.remove(url)

    async def _indexer(self) -> Indexer:
        settings = self._service.settings
        if settings.run.aside:
            raise SettingsError(
                f"{settings.data} belongs to other sources, so this change would not last. "
                "Give the assistant a folder of its own, as `data`."
            )
        await self._service.lifecycle.start()
        if not self._service.indexer:
            raise NoIndex
        return self._service.indexer
