import asyncio
import itertools
import json

import pytest

from tests.ops.parts import ANSWER, REFUNDS, until, variant
from tests.support import ScriptedModel, ask, call, checked, make_service, tools_of
from toolrouter import Visitor, tool
from toolrouter.agent import cache
from toolrouter.errors import ModelError
from toolrouter.events import encode
from toolrouter.question import Question
from toolrouter.search import Page, Section

pytestmark = pytest.mark.anyio
TICKS = itertools.count()


def writing_service(*args, **settings):
    """Only a model's words are cached, and by default a small model words no page."""
    return make_service(*args, answers="written", **settings)


@tool
def ticket() -> str:
    """Draw a number."""
    return f"Your number is {next(TICKS)}."


@tool(cacheable=True)
def whoami(visitor: Visitor) -> str:
    """Say who is signed in."""
    return f"You are {visitor.id}."


@tool(personal=True)
def diary() -> str:
    """Read the diary."""
    return "Dear diary."


@tool(writes=True)
def close_account() -> None:
    """Close the account."""


class HeldModel(ScriptedModel):
    """Stops before each decision, and in the middle of writing, until `go` is set."""

    def __init__(self, replies=()):
        super().__init__(replies, ANSWER)
        self.go = asyncio.Event()

    async def decide(self, prompt):
        await self.go.wait()
        return await super().decide(prompt)

    async def write(self, prompt):
        with self._track_call(prompt):
            yield "Refunds to a card take five "
            await self.go.wait()
            yield "working days."


def listeners(service):
    return sum(len(first.listeners) for first in service.answers.agent.cache._under_way.values())


async def join(service, text=REFUNDS, **fields):
    """Start a question, and wait until it has reached the model or another's generation."""
    question, before = Question(text, **fields), listeners(service)

    async def read():
        return checked([json.loads(encode(event)) async for event in service.answers.ask(question)])

    task = asyncio.create_task(read())
    await until(lambda: listeners(service) > before)
    return question, task


async def test_a_repeated_question_is_replayed_with_a_conversation_of_its_own(tmp_path):
    model = ScriptedModel(answer=ANSWER)
    async with writing_service(tmp_path, model) as service:
        first = await ask(service, REFUNDS)
        second = await ask(service, REFUNDS.replace(" ", "  "))
        assert len(model.prompts) == 1
        assert second[-1] == first[-1] | {"cached": True}
        assert second[1] == first[1]
        assert second[0]["session"] != first[0]["session"]

        again = await ask(service, REFUNDS, session=second[0]["session"])
        assert "cached" not in again[-1]


async def test_an_answer_that_did_not_help_or_had_a_page_is_not_given_again(tmp_path):
    async with writing_service(tmp_path, ScriptedModel(answer=ANSWER)) as service:
        await ask(service, REFUNDS, page="/refunds")
        assert "cached" not in (await ask(service, REFUNDS))[-1]
        meta, *_, done = await ask(service, REFUNDS)
        assert done["cached"]
        service.answers.agent.cache.forget(meta["id"])
        assert "cached" not in (await ask(service, REFUNDS))[-1]


async def test_what_the_owner_was_told_from_a_private_page_is_not_given_to_a_guest(tmp_path):
    text = "Staff bonuses are paid every quarter."
    async with writing_service(tmp_path, ScriptedModel(answer=text)) as service:
        await service.status.ready()
        page = Page("pay", "/pay", "Staff bonuses", [Section([], "", text)], private=True)
        service.search.update("put", [page])
        asked = [
            await ask(service, "When are staff bonuses paid?", owner=is_owner)
            for is_owner in (True, False)
        ]
    assert ["/pay" in str(events) for events in asked] == [True, False]


async def test_changed_pages_drop_the_cache(tmp_path):
    async with writing_service(tmp_path, ScriptedModel(answer=ANSWER)) as service:
        await ask(service, REFUNDS)
        (tmp_path / "site/refunds.md").write_text("# Refunds\n\nRefunds to a card take a month.\n")
        async with writing_service(tmp_path, sources=[str(tmp_path / "site")]) as other_process:
            await other_process.status.ready()
        events = await ask(service, REFUNDS)
    assert "cached" not in events[-1]
    assert "a month" in events[1]["text"]


async def test_the_cache_is_bounded_in_size_and_age(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CAPACITY", 2)
    async with writing_service(tmp_path, ScriptedModel(answer=ANSWER)) as service:
        hits = ["cached" in (await ask(service, variant(n)))[-1] for n in (0, 1, 0, 2, 0, 1)]
        assert hits == [False, False, True, False, True, False]
        monkeypatch.setattr(cache, "LIFETIME", 0)
        assert "cached" not in (await ask(service, variant(1)))[-1]


NEVER_KEPT = {  # The model's answer, settings, and the question's fields.
    "a failed model": ([ModelError("down")], {}, {}),
    "a broken answer": (["Refunds to a card take five ", ModelError("cut")], {}, {}),
    "an invented number": ("Refunds to a card take 99 days.", {}, {}),
    "the bare protocol": (ANSWER, {"shortcuts": False}, {}),
    "a follow-up": (ANSWER, {}, {"history": [{"role": "user", "content": "Refunds?"}]}),
    "personal use": (ANSWER, {"extra_tools": [diary]}, {"owner": True}),
}


@pytest.mark.parametrize(("answer", "settings", "fields"), NEVER_KEPT.values(), ids=NEVER_KEPT)
async def test_what_is_never_kept(tmp_path, answer, settings, fields):
    model = ScriptedModel(answer=answer)
    async with writing_service(tmp_path, model, **settings) as service:
        await ask(service, REFUNDS, **fields)
        calls = len(model.prompts)
        await ask(service, REFUNDS, **fields)
    assert len(model.prompts) == 2 * calls > 0


async def test_a_quote_made_while_the_model_loads_is_not_kept(tmp_path):
    model = ScriptedModel(answer=ANSWER)
    model.state = "loading"
    async with writing_service(tmp_path, model) as service:
        assert (await ask(service, REFUNDS))[-1]["kind"] == "quoted"
        model.state = "ready"
        assert (await ask(service, REFUNDS))[-1]["kind"] == "written"


async def test_questions_in_flight_share_a_generation_that_outlives_the_first(tmp_path):
    model = HeldModel()
    async with writing_service(tmp_path, model) as service:
        await service.status.ready()
        first, leaving = await join(service)
        await until(lambda: first.events[-1].type == "delta")
        others = [await join(service) for _ in range(3)]
        leaving.cancel()
        await asyncio.sleep(0.05)
        model.go.set()
        for question, task in others:
            events = await task
            assert [e["id"] for e in events if e["type"] == "meta"] == [question.id]
            assert (events[-1]["text"], events[-1]["shared"]) == (ANSWER, True)
            assert tools_of(events) == ["kb_search"]
            assert [note["source"] for note in question.trace if "source" in note] == [first.id]
    assert (len(model.prompts), model.abandoned) == (1, 0)


async def test_the_last_to_leave_stops_the_model(tmp_path):
    model = HeldModel()
    async with writing_service(tmp_path, model) as service:
        await service.status.ready()
        tasks = [(await join(service))[1] for _ in range(3)]
        await until(lambda: model.busy)
        for task in tasks:
            task.cancel()
        await until(lambda: model.abandoned == 1 and not service.gate.tickets)
        model.go.set()
        assert (await ask(service, REFUNDS))[-1]["text"] == ANSWER


async def test_a_sharer_hears_the_place_in_line_under_its_own_name(tmp_path):
    model = HeldModel()
    async with writing_service(tmp_path, model) as service:
        await service.status.ready()
        await join(service, variant(0))
        await until(lambda: model.busy)
        await join(service)
        question, task = await join(service)
        await until(lambda: getattr(question.events[-1], "queue", None))
        model.go.set()
        metas = [(e["session"], e.get("queue")) for e in await task if e["type"] == "meta"]
    assert metas == [(question.session, None), (question.session, 1)]


@pytest.mark.parametrize("name", ["ticket", "whoami"])
async def test_a_result_of_the_moment_or_the_visitor_is_neither_shared_nor_kept(tmp_path, name):
    model = HeldModel(
        [search := call("kb_search", q=REFUNDS), call(name), call(name), search, search, call(name)]
    )
    async with writing_service(
        tmp_path, model, [ticket, whoami], identity_secret="s" * 32
    ) as service:
        service.settings.shortcuts = False  # The model decides, and the cache stays on.
        await service.status.ready()
        tasks = [(await join(service, visitor=Visitor(who)))[1] for who in ("ann", "bo")]
        model.go.set()
        answers = [await task for task in tasks]
        answers.append(await ask(service, REFUNDS, visitor=Visitor("cy")))
    assert [tools_of(events) for events in answers] == [["kb_search", name]] * 3
    results = {e["text"] for events in answers for e in events if e.get("tool") == name}
    assert len(results) == 3


async def test_a_question_back_to_the_visitor_is_never_shared(tmp_path):
    model = HeldModel([call("close_account")] * 2)
    async with writing_service(tmp_path, model, [close_account]) as service:
        service.settings.shortcuts = False  # The model decides, and the cache stays on.
        await service.status.ready()
        tasks = [(await join(service, "Close my account"))[1] for _ in range(2)]
        model.go.set()
        assert len({(await task)[-1]["confirm"]["id"] for task in tasks}) == 2
