"""A proxy before the model server, so that every way's calls and tokens are counted alike."""

import json
import re
import time
from dataclasses import dataclass

import httpx
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

TIMINGS = re.compile(rb'"timings":(\{[^}]*\})')
WORD = re.compile(rb'"delta":\{"content":"[^"]')


@dataclass
class Call:
    read: int = 0  # Cached tokens aside.
    written: int = 0
    first_word: float | None = None


def meter(upstream, calls):
    """An ASGI app that passes requests on, and adds a `Call` to `calls` for each completion."""
    client = httpx.AsyncClient(base_url=upstream, timeout=None, trust_env=False)

    async def relay(request):
        body, call = await request.body(), Call()
        if request.method == "POST":
            calls.append(call)
        onward = client.build_request(request.method, request.path_params["path"], content=body)
        reply = await client.send(onward, stream=True)

        async def chunks():
            seen = b""
            try:
                async for chunk in reply.aiter_bytes():
                    seen += chunk
                    if not call.first_word and WORD.search(seen):
                        call.first_word = time.monotonic()
                    if found := TIMINGS.search(seen):
                        timings = json.loads(found[1])
                        call.read, call.written = timings["prompt_n"], timings["predicted_n"]
                    yield chunk
            finally:
                await reply.aclose()

        kind = reply.headers.get("content-type")
        return StreamingResponse(chunks(), reply.status_code, media_type=kind)

    return Starlette(routes=[Route("/v1/{path:path}", relay, methods=["GET", "POST"])])
