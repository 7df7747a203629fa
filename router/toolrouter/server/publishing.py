"""`PUT` and `DELETE /admin/pages`: add, replace or remove one page, as from a publish hook."""

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.errors import NoIndex
from toolrouter.ingest.indexer import Indexer
from toolrouter.server.access import Access
from toolrouter.server.requests import body_of, parse
from toolrouter.server.responses import json


class _Fields(BaseModel, extra="allow"):
    """Any JSON object. The indexer validates the fields, here as for `Assistant.put`."""


def routes(access: Access, indexer: Indexer | None) -> list[BaseRoute]:
    async def pages(request: Request) -> Response:
        access.require_owner(request)
        if not indexer:
            raise NoIndex
        if request.method == "PUT":
            body = await body_of(request, "The page is over 256 KiB. Shorten or split it.")
            return json(await indexer.put(dict(parse(body, _Fields))))
        return json({"removed": await indexer.remove(request.query_params.get("url", ""))})

    return [Route("/admin/pages", pages, methods=["PUT", "DELETE"])]
