"""Asking as the owner, and over a WebSocket."""

import asyncio
import json
from contextlib import asynccontextmanager, contextmanager

from websockets.sync.client import connect

from tests.support import checked, make_service
from toolrouter.events import Call, encode
from toolrouter.language.catalogue import Catalogue
from toolrouter.question import Question, ToolAccess

NOTES = {
    "home.md": "# Home\n\nTODO: renew the passport\n\nThe boiler was serviced in March.\n",
    "家.md": "待办：换滤芯\n\n热水器保修到2027年。\n",
}


def say(key, language="en", **values):
    return Catalogue().say(key, language, **values)


def personal(folder, model=None, **settings):
    """A service with no pages, as on a laptop."""
    usual = {"sources": [], "memory": True, "answers": "auto"}
    return make_service(folder, model, **usual | settings)


@asynccontextmanager
async def laptop(folder, model=None, **settings):
    """A personal service, once its embedder is loaded and its examples are embedded."""
    async with personal(folder, model, **settings) as service:
        await service.status.ready(timeout=240)
        await asyncio.to_thread(service.answers.agent.intents.prepare)
        await asyncio.to_thread(service.answers.agent.tools.prepare, ToolAccess.PERSONAL)
        yield service


def facts_of(service):
    return [fact.text for fact in service.memory.facts.all()]


class Talk:
    """One conversation of the owner's. Each turn gives the reply's text without its buttons."""

    def __init__(self, service):
        self.service, self.session, self.events = service, "", []

    async def __call__(self, text, *decisions):
        """`decisions` are what a scripted model replies."""
        if decisions:
            self.service.model.replies = list(decisions)
        return await self._answer(self._question(text))

    async def press(self, label):
        """Press the one button whose label holds these words."""
        [choice] = [choice for choice in self.done["choices"] if label in choice["label"]]
        question = self._question("")
        question.call = Call(choice["tool"], choice["args"], "visitor")
        return await self._answer(question)

    async def confirm(self, approve=True):
        question, card = self._question(""), self.done["confirm"]
        report = await self.service.answers.agent.confirmations.decide(
            question, card["id"], approve
        )
        return await self._answer(question, report)

    @property
    def steps(self):
        return [event for event in self.events if event["type"] == "tool"]

    @property
    def tools(self):
        return [step["tool"] for step in self.steps]

    @property
    def done(self):
        return self.events[-1]

    @property
    def card(self):
        """The card's tool, and what it shows of its arguments."""
        card = self.done["confirm"]
        return card["tool"], *card["details"].values()

    def _question(self, text):
        return Question(text, owner=True, client="owner", session=self.session)

    async def _answer(self, question, report=None):
        await self.service.status.ready(timeout=120)
        events = self.service.answers.ask(question, report)
        self.events = checked([json.loads(encode(event)) async for event in events])
        self.session, text = self.events[0]["session"], self.done["text"]
        return text.rpartition("\n\n1. ")[0] if self.done.get("choices") else text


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
