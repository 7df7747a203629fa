"""Scripted models and real servers for the tests."""

import asyncio
import json
import os
import random
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import uvicorn
from httpx._config import DEFAULT_TIMEOUT_CONFIG
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from toolrouter.application import build_app
from toolrouter.assembly import assemble
from toolrouter.config import load
from toolrouter.events import encode
from toolrouter.question import Question
from toolrouter.testing import ScriptedModel as ScriptedModel
from toolrouter.testing import pieces
from toolrouter.tools.tool import MARK

# A loaded machine can miss the five seconds that httpx allows a request by default.
vars(DEFAULT_TIMEOUT_CONFIG).update(vars(httpx.Timeout(120)))

_CLAIMS = []
SMALLEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PAGES = {
    "refunds.md": "# Refunds\n\n## Cards\n\nRefunds to a card take five working days.\n\n"
    "## Vouchers\n\nA voucher is reissued at once, and never paid out in cash.\n",
    "plans.md": "# Plans\n\nThe team plan costs $40 a month. The solo plan is free.\n",
    "shipping.md": "# Shipping\n\nParcels leave the warehouse every weekday at noon.\n",
    "zh/refunds.md": "# 退款政策\n\n银行卡退款需要五个工作日到账。\n",
    "zh/go.md": "# Go 运行时\n\n使用goroutine调度时，运行时会把任务分配到各个线程上。\n",
}


def call(tool, **args):
    return json.dumps({"tool": tool, "args": args}, ensure_ascii=False)


def final(text):
    return json.dumps({"final": text}, ensure_ascii=False)


def model_server(replies=(), answer="Five working days.", pause=0.0):
    """The same script as an OpenAI-compatible ASGI app. Bodies gather in `app.state.requests`.

    `replies` may be a function of the request's body, which then gives every reply.
    """
    script = replies if callable(replies) else None
    replies = [] if script else list(replies)

    async def models(request):
        return JSONResponse({"data": [{"id": "scripted"}]})

    async def chunks(text):
        for piece in pieces(text):
            await asyncio.sleep(pause)
            yield f"data: {json.dumps({'choices': [{'delta': {'content': piece}}]})}\n\n"
        yield 'data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n'

    async def complete(request):
        app.state.requests.append(body := await request.json())
        if body.get("stream"):
            return StreamingResponse(
                chunks(script(body) if script else answer), media_type="text/event-stream"
            )
        await asyncio.sleep(pause)
        content = script(body) if script else replies.pop(0) if replies else final("Done.")
        message = {"role": "assistant", "content": content}
        return JSONResponse({"choices": [{"message": message, "finish_reason": "stop"}]})

    app = Starlette(
        routes=[
            Route("/v1/models", models),
            Route("/v1/chat/completions", complete, methods=["POST"]),
        ]
    )
    app.state.requests = []
    return app


def write_site(folder, pages=PAGES):
    for name, text in pages.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def make_service(folder, model=None, extra_tools=(), pages=PAGES, **settings):
    """A service on a small site in `folder`: words only, no quota, no model unless one is given."""
    usual = {"data": folder / "data", "embedder": "none", "quota": "none", "tools": ["none"]}
    if "model_url" not in settings:
        usual["model"] = "none"
    if "sources" not in settings:
        usual["sources"] = [str(write_site(folder / "site", pages))]
    tools = [getattr(each, MARK, each) for each in extra_tools]
    return assemble(load(**usual | settings), model, tools)


async def ask(service, text, **fields):
    """The events of one answer from a started service, as a visitor's JSON, checked."""
    await service.status.ready(timeout=120)
    return checked(
        [json.loads(encode(e)) async for e in service.answers.ask(Question(text, **fields))]
    )


def checked(events):
    """The events, after asserting the rules that every stream obeys."""
    types = [event["type"] for event in events]
    assert types[0] == "meta"
    assert types[-1] in ("done", "error")
    assert types.count("done") + types.count("error") == 1
    if types[-1] == "done":
        assert "".join(e["text"] for e in events if e["type"] == "delta") == events[-1]["text"]
        carried = [ref for e in events if e["type"] == "tool" for ref in e["refs"]]
        assert all(ref in carried for ref in events[-1]["refs"])
    return events


def tools_of(events):
    return [event["tool"] for event in events if event["type"] == "tool"]


def events_of(response):
    lines = response.text.split("\n")
    return checked([json.loads(line[5:]) for line in lines if line.startswith("data:")])


def chat(url, q, headers=None, **body):
    """The checked events of one answer over HTTP."""
    response = httpx.post(f"{url}/agent/chat", json={"q": q, **body}, headers=headers, timeout=120)
    assert response.status_code == 200, response.text
    return events_of(response)


def wait_until(condition, seconds=120):
    """Poll until the condition gives something true, and return that."""
    until = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < until, "the condition never held"
        time.sleep(0.02)
    return value


def free_port():
    """A port that stays ours while nothing listens on it.

    The system hands out none this low, and other test processes see its UDP twin taken.
    """
    for port in random.SystemRandom().sample(range(20_000, 32_000), 200):
        _CLAIMS.append(claim := socket.socket(type=socket.SOCK_DGRAM))
        with suppress(OSError):
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
            return port
    raise AssertionError("no port is free")


def health(url):
    try:
        return httpx.get(f"{url}/agent/health", timeout=30).json()
    except httpx.TransportError:
        return None


def settled(url):
    """Wait until the service has read its pages and looked for its model."""
    wait_until(lambda: not (state := health(url))["indexing"] and state["model"] != "loading", 280)


@contextmanager
def running(app, port=0):
    """Serve an ASGI app on a real uvicorn in a thread, and give its address."""
    config = uvicorn.Config(app, port=port, log_level="warning", timeout_graceful_shutdown=1)
    config.timeout_keep_alive = 600  # So that no client reuses a connection just as it closes.
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    wait_until(lambda: server.started or not thread.is_alive())
    try:
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join(30)


@contextmanager
def serving(service, port=0):
    """Serve a service with its pages indexed, and give its address."""
    with running(build_app(service), port) as url:
        wait_until(lambda: not service.status.indexing)
        if service.settings.model_url:
            wait_until(lambda: service.model.state != "loading")
        yield url


def command(*args, cwd=None, env=None, input=None):
    """Run `toolrouter` to its end."""
    line = [sys.executable, "-m", "toolrouter", *map(str, args)]
    environment = os.environ | (env or {})
    return subprocess.run(
        line, cwd=cwd, env=environment, input=input, capture_output=True, text=True, timeout=600
    )


@contextmanager
def serve_process(*args, cwd=None, env=None, stderr=None):
    """Run `toolrouter serve` on a free port until it answers, and give (address, process)."""
    port = free_port()
    line = [sys.executable, "-m", "toolrouter", "serve", "--port", str(port), *map(str, args)]
    process = subprocess.Popen(line, cwd=cwd, env=os.environ | (env or {}), stderr=stderr)
    url = f"http://127.0.0.1:{port}"
    try:
        wait_until(lambda: process.poll() is not None or health(url))
        assert process.poll() is None, "toolrouter serve ended"
        yield url, process
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()
