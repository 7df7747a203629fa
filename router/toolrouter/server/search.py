"""`/agent/search` and `/agent/suggest`, which use no model and record nothing."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.agent.answers import Answers
from toolrouter.errors import NoIndex
from toolrouter.search import Search
from toolrouter.search.suggest import Suggester
from toolrouter.server.access import Access
from toolrouter.server.requests import ChatRequest, fill_question, read
from toolrouter.server.responses import json
from toolrouter.tools import Registry

_MAX_RESULTS = 50


class SuggestRequest(BaseModel):
    q: str
    language: str = ""  # Of the visitor's page. Sections in it come first.


def routes(access: Access, answers: Answers, registry: Registry, search: Search) -> list[BaseRoute]:
    suggester = Suggester(search)
    suggest_thread = ThreadPoolExecutor(1)  # So that a keystroke does not wait behind searches.

    async def find(request: Request) -> Response:
        if registry.has_custom_search:
            raise NoIndex
        body = await read(request, ChatRequest)
        question = access.caller(request)
        fill_question(question, body, registry, access.settings)
        await access.spend_quota(question, "search")
        await answers.resume(question)
        await answers.status.wait_briefly(question.seconds_left)
        work = partial(search.search, question.text, question.asker, min(body.k, _MAX_RESULTS))
        hits = await search.queue.run(question.client, work)
        return json({"refs": [hit.ref for hit in hits]})

    async def suggest(request: Request) -> Response:
        if registry.has_custom_search:
            raise NoIndex
        body = await read(request, SuggestRequest)
        caller = access.caller(request)
        await access.spend_quota(caller, "suggest")
        signed_in = bool(caller.owner or caller.visitor)
        work = suggest_thread.submit(suggester.suggest, body.q, signed_in, body.language)
        refs, marks = await asyncio.wrap_future(work)
        return json({"refs": refs, "marks": marks})

    return [
        Route("/agent/search", find, methods=["GET", "POST"]),
        Route("/agent/suggest", suggest, methods=["GET", "POST"]),
    ]
