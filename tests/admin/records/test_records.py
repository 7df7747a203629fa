import asyncio
import json
import sqlite3
from contextlib import aclosing, closing

import pytest

from tests.admin.console.owner import stored
from tests.support import ScriptedModel, ask, call, command, make_service
from toolrouter.admin.records import gaps, outages
from toolrouter.admin.records.queries import find
from toolrouter.errors import ModelError
from toolrouter.events import Done, Visitor
from toolrouter.question import Question
from toolrouter.storage.store import Store

pytestmark = pytest.mark.anyio
REFUNDS = "How long do refunds to a card take?"


async def records_of(service, **wanted):
    await service.store.flush()
    return await service.store.run(find, 100, True, **wanted)


async def test_show_prompt_replays_exactly_what_the_model_saw(tmp_path):
    replies = ["Sure!\x1b[2J " + call("kb_search", q="refunds")]
    model = ScriptedModel(replies)
    async with make_service(tmp_path, model, shortcuts=False) as service:
        meta = (await ask(service, REFUNDS))[0]
        await ask(service, "And vouchers?", session=meta["session"])
    show = ["show-prompt", "--data", tmp_path / "data"]

    lines = command(*show, "--json", meta["session"][:8]).stdout.splitlines()
    notes = [note for line in lines for note in json.loads(line)["details"]["notes"]]
    calls = [note for note in notes if note["what"] == "model"]
    assert [note["messages"] for note in calls] == [prompt.messages for prompt in model.prompts]
    assert calls[0]["reply"] == replies[0]

    shown = command(*show, meta["id"]).stdout
    assert model.prompts[0].messages[-1]["content"] in shown
    assert "\x1b" not in shown
    assert "And vouchers?" not in shown

    assert "And vouchers?" in command(*show).stdout

    unknown = command(*show, "nobody")
    assert (unknown.returncode, "expired" in unknown.stderr) == (1, True)


async def test_an_unsure_answer_is_a_gap_until_it_is_found_helpful(tmp_path):
    async def answerer(question):
        return Done("Five days.", "quoted", sure=question.text == "sure")

    async with make_service(tmp_path) as service:
        for text in ("sure", "unsure"):
            meta, *_ = [event async for event in service.answers.ask(Question(text), answerer)]
        assert [record.question for record in await records_of(service, gap=0)] == ["unsure"]
        await service.records.rate(meta.id, True, "")
        assert await records_of(service, gap=0) == []


async def test_a_long_deleted_text_leaves_the_file(tmp_path):
    store = Store(tmp_path)
    store.define("CREATE TABLE long (text TEXT)")

    def times_in_the_file():
        store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return store.path.read_bytes().count(b"quagga")

    await store.run(lambda db: db.execute("INSERT INTO long VALUES (?)", ["quagga " * 5000]))
    assert times_in_the_file() > 4000
    await store.run(lambda db: db.execute("DELETE FROM long"))
    assert times_in_the_file() == 0


async def test_no_address_id_or_secret_is_stored(tmp_path):
    failure = ModelError("No reply from http://ann:hunter22@model.test/v1 with key-123456.")
    settings = {"model_key": "key-123456", "shortcuts": False}
    async with make_service(tmp_path, ScriptedModel([failure]), **settings) as service:
        await ask(service, f"{REFUNDS} key-123456", client="203.0.113.77")
        await ask(service, REFUNDS, client="203.0.113.77")
        await ask(service, REFUNDS, client="visitor:ann-4711")
        signed_in, second, first = await records_of(service)
    assert first.visitor == second.visitor != signed_in.visitor
    assert "http://[hidden]@model.test/v1 with [hidden]" in str(first)
    assert "key-123456" not in str(first)
    key = (tmp_path / "data" / "records.key").read_bytes()
    assert not any(secret in stored(service) for secret in (b"203.0.113.77", b"ann-4711", key))


@pytest.mark.parametrize(
    ("fields", "who"),
    [
        ({"client": "203.0.113.77"}, "203.0.113.77"),
        ({"client": "2001:db8::1"}, "2001:DB8:0:0::1"),
        ({"client": "visitor:ann", "visitor": Visitor("ann")}, "ann"),
    ],
)
async def test_deleting_a_visitor_leaves_nothing_of_theirs(tmp_path, fields, who):
    async with make_service(tmp_path) as service:
        session = (await ask(service, "Is my xylophone insured?", **fields))[0]["session"]
        await ask(service, REFUNDS, client="198.51.100.1")
        await service.store.flush()
        assert b"xylophone" in stored(service)

        assert await service.records.delete_visitor(who) == 1
        assert [record.question for record in await records_of(service)] == [REFUNDS]
        assert await service.conversations.load(session) is None
        assert b"xylophone" not in stored(service)


async def test_erasing_finds_text_in_prompts_and_spares_visitors(tmp_path):
    async with make_service(tmp_path, ScriptedModel(), shortcuts=False) as service:
        earlier = [{"role": "user", "content": "I live in Hangzhou."}]
        await ask(service, "Hello", client="owner", history=earlier)
        await ask(service, "Goodbye", client="owner")
        await ask(service, "Hangzhou?", client="198.51.100.1")
        assert await service.records.erase(lambda text: "Hangzhou" in text) == 1
        assert [record.question for record in await records_of(service)] == ["Hangzhou?", "Goodbye"]


async def test_records_expire_even_once_switched_off(tmp_path):
    async with make_service(tmp_path) as service:
        await ask(service, REFUNDS)
    async with make_service(tmp_path, records=False) as service:
        await ask(service, "Are vouchers paid out?")
        assert [record.question for record in await records_of(service)] == [REFUNDS]
    async with make_service(tmp_path, records=False, record_days=1e-6) as service:
        async with asyncio.timeout(30):
            while await records_of(service):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        assert service.store.db["record_details"].count == 0


async def test_a_locked_or_failing_database_costs_no_answer(tmp_path):
    async with make_service(tmp_path) as service:
        await service.status.ready()
        with closing(sqlite3.connect(service.store.path, timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            assert "five working days" in (await ask(service, REFUNDS))[-1]["text"]
            other.execute("DROP TABLE record_details")
            other.commit()
        assert "five working days" in (await ask(service, REFUNDS))[-1]["text"]
        await service.store.flush()
        assert service.store.db["records"].count == 0


async def test_a_visitor_who_leaves_is_recorded(tmp_path):
    async with make_service(tmp_path, ScriptedModel(pause=60), shortcuts=False) as service:
        await service.status.ready()
        async with aclosing(service.answers.ask(Question(REFUNDS))) as events:
            await anext(events)
        async with asyncio.timeout(30):
            while not (found := await records_of(service)):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        assert found[0].kind == "left"


async def test_an_outage_counts_from_the_failure_that_led_to_it(tmp_path):
    model = ScriptedModel([call("kb_search", q="refunds"), ModelError("Refused.")])
    async with make_service(tmp_path, model, shortcuts=False, rounds=1) as service:
        await ask(service, REFUNDS)
        await ask(service, "First failure: refunds?")
        model.state, model.problem = "down", "Cannot connect."
        await ask(service, "While down: refunds?")
        await service.store.flush()
        assert (await service.store.run(outages.recent))[0].ended is None
        model.state = "ready"
        await asyncio.sleep(0.3)
        await ask(service, REFUNDS)
        affected = await records_of(service, outage=1)
        (outage,) = await service.store.run(outages.recent)
    assert [record.question for record in affected] == [
        "While down: refunds?",
        "First failure: refunds?",
    ]
    assert (outage.questions, outage.problem, bool(outage.ended)) == (2, "Cannot connect.", True)


async def grouped(service):
    await service.store.flush()
    while await service.records.group():
        pass
    found = await service.store.run(gaps.most_frequent, 20)
    return [sorted(text for text, _, _ in gap.wordings) for gap in found]


@pytest.mark.parametrize(
    ("embedder", "groups"),
    [
        (
            "none",
            [
                ["Do you sell bikes?", "bikes you sell", "Sell a bike?"],
                ["密码可以更改吗", "请问怎么更改密码"],
            ],
        ),
        (
            "auto",
            [
                ["Do you have a mobile app?", "Is there an app for my phone?", "Any mobile app?"],
                ["Are you hiring?"],
            ],
        ),
    ],
)
async def test_gaps_are_grouped_most_frequent_first(tmp_path, embedder, groups):
    async with make_service(tmp_path, embedder=embedder, reranker="none") as service:
        await service.status.ready(timeout=120)
        for question in [REFUNDS, *groups[1], *groups[0]]:
            await ask(service, question)
        assert await grouped(service) == [sorted(group) for group in groups]

        # A gap survives the deletion of its first question.
        (first,) = await records_of(service, text=groups[0][-1])
        await service.records.delete_conversation(first.session)
        assert sorted(groups[0][:-1]) in await grouped(service)


async def test_a_rating_moves_an_answer_in_and_out_of_the_gaps(tmp_path):
    async with make_service(tmp_path) as service:
        id, records = (await ask(service, REFUNDS))[0]["id"], service.records
        await records.rate(id, False, "Too slow")
        assert await grouped(service) == [[REFUNDS]]
        await records.rate(id, True, "")
        assert await grouped(service) == []
