"""Real proxies and Redis, a model server that fails on cue, and a light client for load."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support import call, free_port, wait_until, write_site
from toolrouter.testing import pieces

DEPLOY = Path(__file__).parents[2] / "docs" / "deploy"
REFUNDS = "How long do refunds to a card take?"
ANSWER = "Refunds to a card take five working days."


def variant(n):
    """`REFUNDS` in a letter case that depends on `n`, so that no cached answer is used."""
    cased = (c.upper() if n >> i & 1 else c for i, c in enumerate("howlongdorefundsto"))
    return "{}{}{} {}{}{}{} {}{} {}{}{}{}{}{}{} {}{} a card take?".format(*cased)


def flags(folder, **settings):
    """Arguments of a command on the small site: words only, no quota, and no model unless given."""
    defaults = {"data": folder / "data", "embedder": "none", "quota": "none", "tools": "none"}
    defaults["model"] = "auto" if "model_url" in settings else "none"
    if settings.get("model", defaults["model"]) != "none":
        defaults["answers"] = "written"  # Or a small model would be given no work.
    if "sources" not in settings:
        defaults["sources"] = write_site(folder / "site")
    pairs = [pair for pair in (defaults | settings).items() if pair[1] is not None]
    return [part for key, value in pairs for part in (f"--{key.replace('_', '-')}", str(value))]


def program(*names):
    places = f"{os.environ['PATH']}{os.pathsep}/usr/sbin{os.pathsep}{Path(sys.executable).parent}"
    found = next(filter(None, (shutil.which(name, path=places) for name in names)), None)
    return found or pytest.skip(f"{names[0]} is not on PATH")


@contextmanager
def listening(line, port, env=None):
    def accepts():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
            return True

    environment = os.environ | (env or {})
    process = subprocess.Popen(map(str, line), stdout=subprocess.DEVNULL, env=environment)
    try:
        wait_until(lambda: process.poll() is not None or accepts())
        assert process.poll() is None, f"{line[0]} ended"
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        process.kill()
        process.wait()


def redis(port):
    server = program("valkey-server", "redis-server")
    return listening([server, "--port", port, "--bind", "127.0.0.1", "--save", ""], port)


def _edited(recipe, changes):
    text = (DEPLOY / recipe).read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return text


@contextmanager
def nginx(folder, upstream, recipe="nginx.conf", changes=None):
    """nginx with a recipe from the docs, in a site that has rules of its own."""
    port = free_port()
    rules = _edited(recipe, {"http://127.0.0.1:8000": upstream} | (changes or {}))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
        events {{ worker_connections 1024; }}
        http {{
            access_log off; gzip on; gzip_types *;
            {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
            server {{
                listen 127.0.0.1:{port};
                location = / {{ return 200 "the website"; }}
                location / {{ return 404; }}
                location ~ \\.js$ {{ return 404; }}
                {rules}
            }}
        }}""")
    with listening([program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"], port):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def caddy(folder, changes, recipe="Caddyfile"):
    """Caddy with a recipe from the docs, its addresses changed to local ones."""
    port, text = free_port(), _edited(recipe, changes)
    site = f"{{\nadmin off\n}}\nhttp://127.0.0.1:{port} {{\nbind 127.0.0.1\n"
    (folder / "Caddyfile").write_text(site + text.partition("\n")[2])
    homes = dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(folder))
    with listening([program("caddy"), "run", "--config", folder / "Caddyfile"], port, homes):
        yield f"http://127.0.0.1:{port}"


class ModelServer:
    """An OpenAI-compatible server in a thread. While `held`, it stops after `lead` words.

    The client allows a long pause only before the first word, so use `lead=0` for a long hold.
    `fault` is called for each request, and names one of `FAULTS` or gives None.
    `script` gives the reply to a request's body. Without one, it searches and writes `ANSWER`.
    """

    FAULTS = ("500", "hang", "cut", "error", "garbage", "blanks")

    def __init__(self, pause=0.0, held=False, lead=6, script=None):
        self._script = script or _search_and_answer
        self.pause, self.held, self.lead, self.fault = pause, held, lead, lambda: None
        self.busy = self.most_busy = self.calls = self.abandoned = 0
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", self.port), backlog=2048)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._run(listener)], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        """Stop at once, even in the middle of a response."""
        self._stopped.set()
        self._thread.join()

    async def _run(self, listener):
        server = await asyncio.start_server(self._connection, sock=listener, backlog=2048)
        await asyncio.to_thread(self._stopped.wait)
        server.close()

    async def _connection(self, reader, writer):
        with suppress(OSError, EOFError, asyncio.CancelledError):
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            if head.startswith(b"post"):
                length = int(head.partition(b"content-length:")[2].split()[0])
                await self._generate(json.loads(await reader.readexactly(length)), reader, writer)
            else:
                writer.write(_head(200) + b'{"data": [{"id": "scripted"}]}')
        writer.close()

    async def _generate(self, body, reader, writer):
        self.calls += 1
        self.busy += 1
        self.most_busy = max(self.most_busy, self.busy)
        left = asyncio.create_task(reader.read())
        left.add_done_callback(lambda task: task.cancelled() or task.exception())
        work = asyncio.create_task(self._reply(body, writer.write, self.fault()))
        try:
            await asyncio.wait([left, work], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.abandoned += work.cancel()
            left.cancel()
            self.busy -= 1

    async def _reply(self, body, send, fault):
        def chunk(text, finish=None):
            choice = {"delta": {"content": text}, "finish_reason": finish}
            return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()

        if fault == "hang":
            await asyncio.sleep(3600)
        if fault == "500":
            return send(_head(500) + b'{"error": {"message": "out of memory"}}')
        if not body.get("stream"):
            text = '{"tool": {"ar' if fault else self._script(body)
            choice = {"message": {"content": text}, "finish_reason": "stop"}
            return send(_head(200) + json.dumps({"choices": [choice]}).encode())
        send(_head(200, "text/event-stream"))
        faulty_replies = {"garbage": '{"tool": {"ar', "blanks": " " * 400}
        parts = pieces(faulty_replies.get(fault) or self._script(body))
        for n, piece in enumerate(parts):
            if n == min(6, len(parts) - 1) and fault in ("cut", "error"):
                return send(b'data: {"error": {"message": "lost"}}\n\n' * (fault == "error"))
            while n == self.lead and self.held:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            if self.pause:
                await asyncio.sleep(self.pause)
            send(chunk(piece))
        return send(chunk("", "stop") + b"data: [DONE]\n\n")


def _search_and_answer(body):
    return ANSWER if body.get("stream") else call("kb_search", q=REFUNDS)


def _head(status, kind="application/json"):
    return f"HTTP/1.1 {status} -\r\nContent-Type: {kind}\r\nConnection: close\r\n\r\n".encode()


@dataclass
class Visit:
    """One question over HTTP. It costs far less than httpx, which would slow what is measured."""

    url: str
    q: str
    source: str = "127.0.0.1"  # Each loopback address is another visitor.
    headers: dict = field(default_factory=dict)
    session: str | None = None
    route: str = "chat"
    body: dict | None = None  # Takes the place of `q`, for a button or a card.
    status: int = 0
    head: str = ""
    left: bool = False
    events: list = field(default_factory=list)
    times: list = field(default_factory=list)  # Seconds from the request to each event.

    async def run(self, leave_after=None):
        began, url = time.monotonic(), urlsplit(self.url)
        body = json.dumps((self.body or {"q": self.q}) | {"session": self.session}).encode()
        fields = {"Host": url.netloc, "Connection": "close", "Content-Length": len(body)}
        lines = [f"{name}: {value}\r\n" for name, value in (fields | self.headers).items()]
        reader, writer = await asyncio.open_connection(
            url.hostname, url.port, local_addr=(self.source, 0), limit=2**20
        )
        try:
            path = f"{url.path}/agent/{self.route}"
            writer.write(f"POST {path} HTTP/1.1\r\n{''.join(lines)}\r\n".encode())
            writer.write(body)
            self.head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
            self.status, rest = int(self.head.split()[1]), b""
            while self.status == 200 and (size := int(await reader.readline() or b"0", 16)):
                *whole, rest = (rest + (await reader.readexactly(size + 2))[:-2]).split(b"\n")
                for line in whole:
                    if line.startswith(b"data:"):
                        self.events.append(json.loads(line[5:]))
                        self.times.append(time.monotonic() - began)
                        if len(self.events) == leave_after:
                            self.left = True
                            return self
        finally:
            writer.close()
        return self

    def start(self):
        self.task = asyncio.create_task(self.run())
        return self

    def first(self, key):
        """Seconds until an event had something under the key."""
        return next((t for t, e in zip(self.times, self.events, strict=True) if e.get(key)), None)

    def has(self, kind):
        return any(event["type"] == kind for event in self.events)

    @property
    def kind(self):
        return self.events[-1].get("kind") if self.events else None


def address(n):
    return f"127.0.{1 + n // 250}.{1 + n % 250}"


async def until(condition, seconds=120):
    async with asyncio.timeout(seconds):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
