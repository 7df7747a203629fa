"""Asking as the owner, and over a WebSocket."""

import json
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.support import ask, make_service
from toolrouter.events import Call
from toolrouter.question import Question


def personal(folder, model=None, **settings):
    """A service with no pages, as on a laptop."""
    return make_service(folder, model, **{"sources": [], "memory": True} | settings)


class Talk:
    """One conversation of the owner's."""

    def __init__(self, service):
        self.service, self.session, self.events = service, "", []

    async def __call__(self, text):
        self.events = await ask(
            self.service, text, owner=True, client="owner", session=self.session
        )
        self.session = self.events[0]["session"]
        return self.events[-1]["text"]

    @property
    def steps(self):
        return [event for event in self.events if event["type"] == "tool"]

    @property
    def done(self):
        return self.events[-1]


async def run_tool(service, name, **args):
    return await service.registry.run(Call(name, args), Question("", owner=True))


class Socket:
    def __init__(self, connection):
        self.connection = connection

    def send(self, **frame):
        self.connection.send(json.dumps(frame))

    def next(self):
        return json.loads(self.connection.recv(300))

    def answer(self):
        events = [self.next()]
        while events[-1]["type"] not in ("done", "error"):
            events.append(self.next())
        return events

    def ask(self, **frame):
        self.send(**frame)
        return self.answer()


@contextmanager
def opened(url, **options):
    with connect(f"ws{url[4:]}/ws/chat", proxy=None, **options) as connection:
        yield Socket(connection)
