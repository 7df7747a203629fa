"""A model server on a bare socket, so that it can misbehave down to the byte."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

from toolrouter.config import Settings
from toolrouter.models import Prompt
from toolrouter.models.client import connect

HANG = object()
TOOL = {"name": "clock", "description": "The time.", "parameters": {"type": "object"}}
_CALL = {"name": "clock", "arguments": '{"zone": "UTC"}'}
HISTORY = [
    {"role": "user", "content": "What time is it?"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "call00001", "type": "function", "function": _CALL}],
    },
    {"role": "tool", "tool_call_id": "call00001", "content": "It is noon in UTC."},
]


def head(status=200, kind="application/json", **headers):
    extra = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nConnection: close\r\n{extra}\r\n"


def plain(body, status=200, **headers):
    return [head(status, **headers), json.dumps(body)]


def error(status, message, **headers):
    return plain({"error": {"message": message}}, status, **headers)


def reply(content, finish="stop", message=None, **more):
    choice = {"message": {"content": content, **(message or {})}, "finish_reason": finish}
    return plain({"choices": [choice], **more})


def event(body):
    return f"data: {json.dumps(body)}\n\n"


def delta(content, finish=None):
    return event({"choices": [{"delta": {"content": content}, "finish_reason": finish}]})


SSE, STOP, DONE = head(kind="text/event-stream"), delta(None, "stop"), "data: [DONE]\n\n"


def sound(body):
    return [SSE, delta("Yes"), delta("."), STOP, DONE] if body["stream"] else reply("{}")


class Script:
    """`answer` is a list of text to send, pauses and HANG, or a function from body to list."""

    def __init__(self, answer=sound, listing=None):
        self.answer, self.listing = answer, listing or plain({"data": [{"id": "first"}]})
        self.bodies, self.heads, self.open, self.port = [], [], 0, 0

    async def __aenter__(self):
        self.listener = await asyncio.start_server(self.handle, "127.0.0.1", self.port)
        self.port = self.listener.sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        return self

    async def __aexit__(self, *_):
        self.listener.close()

    async def handle(self, reader, writer):
        self.open += 1
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            self.heads.append(top := (await reader.readuntil(b"\r\n\r\n")).decode())
            steps = self.listing(top) if callable(self.listing) else self.listing
            if top.startswith("POST"):
                size = int(top.lower().partition("content-length:")[2].split()[0])
                self.bodies.append(body := json.loads(await reader.readexactly(size)))
                steps = self.answer(body) if callable(self.answer) else self.answer
            for step in steps:
                if step is HANG:
                    await reader.read()
                elif isinstance(step, float):
                    await asyncio.sleep(step)
                else:
                    writer.write(step.encode())
                    await writer.drain()
        writer.close()
        self.open -= 1


@asynccontextmanager
async def started(model):
    task = asyncio.create_task(model.run())
    try:
        async with asyncio.timeout(600):
            await model.settled()
        yield model
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


def client(*servers, **settings):
    return started(connect(Settings(model_url=[server.url for server in servers], **settings)))


def prompt(text="Hi", purpose="write", tokens=20, **more):
    return Prompt(purpose, [{"role": "user", "content": text}], tokens, **more)


async def written(model, asked=None):
    return "".join([piece async for piece in model.write(asked or prompt())])


async def decided(model, asked):
    return [piece async for piece in model.stream_decision(asked)]


async def until(condition, seconds=120):
    for _ in range(seconds * 50):
        if condition():
            return
        await asyncio.sleep(0.02)
    raise AssertionError("the condition never held")
