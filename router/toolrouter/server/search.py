"""The route of the search dialog. What is typed is never recorded."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.server.access import caller
from toolrouter.server.requests import read
from toolrouter.server.responses import json
from toolrouter.service import Service

if TYPE_CHECKING:
    from toolrouter.search.suggest import Suggester


class Typing(BaseModel):
    q: str
    language: str = ""  # Of the visitor's page. Sections in it come first.


def routes(service: Service) -> list[BaseRoute]:
    aside = ThreadPoolExecutor(1)  # So that a keystroke does not wait behind slower searches.

    @cache
    def suggester() -> "Suggester":
        from toolrouter.search.suggest import Suggester

        return Suggester(service.search)

    async def suggest(request: Request) -> Response:
        service.need_index()
        typing, who = await read(request, Typing), caller(request, service.settings)
        if not who.owner:
            await service.quota.spend(who.client, "suggest")
        signed_in = bool(who.owner or who.visitor)
        work = aside.submit(lambda: suggester().suggest(typing.q, signed_in, typing.language))
        refs, marks = await asyncio.wrap_future(work)
        return json({"refs": refs, "marks": marks})

    return [Route("/agent/suggest", suggest, methods=["GET", "POST"])]
