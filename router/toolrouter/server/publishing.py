"""`PUT` and `DELETE /admin/pages`: one page at a time, as a publish hook sends it."""

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.server.owner import require_owner
from toolrouter.server.requests import body_of, parse
from toolrouter.server.responses import json
from toolrouter.service import Service


class _Fields(BaseModel, extra="allow"):
    """Any object. The indexer checks it, as it does one from Python."""


def routes(service: Service) -> list[BaseRoute]:
    async def pages(request: Request) -> Response:
        await require_owner(request, service)
        indexer = service.need_index()
        if request.method == "PUT":
            body = await body_of(request, "The page is over 256 KiB. Shorten or split it.")
            return json(await indexer.put(dict(parse(body, _Fields))))
        return json({"removed": await indexer.remove(request.query_params.get("url", ""))})

    return [Route("/admin/pages", pages, methods=["PUT", "DELETE"])]
