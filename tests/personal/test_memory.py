import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.personal.helpers import NOTES, Talk, facts_of, laptop, personal, say
from tests.support import ScriptedModel, ask, call, command, final, write_site
from toolrouter.admin.records.details import unpack

pytestmark = pytest.mark.anyio

STATEMENTS = {
    "I live in Hangzhou.": "I live in Hangzhou",
    "by the way, i'm allergic to peanuts": "by the way, i'm allergic to peanuts",
    "I live in Oslo and work as a nurse": "I live in Oslo and work as a nurse",
    "My sister lives in St. Louis": "My sister lives in St. Louis",
    "I play the cello": "I play the cello",
    "Remember that the gate code is 4711": "the gate code is 4711",
    "I moved to Oslo today": "I moved to Oslo today",
    "My alarm code is 5150": "My alarm code is 5150",
    "我住在杭州": "我住在杭州",
    "我叫林夏，住在杭州。": "我叫林夏，住在杭州",
    "对了，我对花生过敏": "对了，我对花生过敏",
    "请记住：门禁密码是4711": "门禁密码是4711",
}
NOT_STATEMENTS = [
    "I have a meeting at 3",
    "I just finished the report",
    "我今天很开心",
    "where do I live",
    "I live where?",
    "I want to know the time",
    "I'm looking for the budget",
    "I have a question",
    "I don't understand",
    "I'd like a summary",
    "My printer is not working",
    "Hangzhou is a city",
    "我住在哪里",
    "我想查一下天气",
    "我有哪些提醒",
    "Call me when the build ends",
    "我叫外卖",
    "Remember my shoe size?",
    "Move the swim reminder to 8",
]
KNOWN = [
    "I live in Hangzhou",
    "My sister lives in Paris",
    "I'm a nurse",
    "I am allergic to peanuts",
    "I have a dog called Rex",
    "My name is Lin",
    "我喜欢喝绿茶",
    "我的生日是三月五日",
    "the gate code is 4711",
    "I play the cello",
]
BY_WORDS = {
    "Where do I live?": "Hangzhou",
    "Do you remember where I live?": "Hangzhou",
    "Where does my sister live?": "Paris",
    "What's my name?": "Lin",
    "What is my dog's name?": "Rex",
    "Who is Rex?": "Rex",
    "我喜欢喝什么？": "绿茶",
    "What is the gate code?": "4711",
    "I forget the gate code": "4711",
}
BY_MEANING = {
    "我住在哪里？": "Hangzhou",
    "What's my job?": "nurse",
    "Do I have any allergies?": "peanuts",
    "我叫什么名字？": "Lin",
    "Do I have a pet?": "Rex",
    "我有什么爱好？": "绿茶",
    "When is my birthday?": "三月五日",
    "Which musical instrument do I practise?": "cello",
    "Which nuts must I avoid?": "peanuts",
    "every single morning I forget the gate code, what is it?": "4711",
}


@pytest.fixture(params=["none", "auto"])
async def service(request, tmp_path):
    async with laptop(tmp_path, embedder=request.param, tools=["reminders"]) as service:
        yield service


def know(service, facts):
    for fact in facts:
        service.memory.facts.add(fact)


def stored_text(data):
    """Every file of the data folder, and the records' details, which are compressed."""
    sql = """SELECT record_dictionaries.body, record_details.body FROM record_details
        JOIN record_dictionaries ON dictionary = id"""
    texts = [file.read_bytes().decode(errors="replace") for file in data.iterdir()]
    with closing(sqlite3.connect(data / "toolrouter.db")) as db:
        return "\n".join([*texts, *(str(unpack(*row)) for row in db.execute(sql))])


def is_stored(text, folder):
    return text in stored_text(folder / "data")


async def test_a_statement_about_oneself_is_kept_and_no_other_message(service):
    kept = {}
    for message in (*STATEMENTS, *NOT_STATEMENTS):
        await Talk(service)(message)
        kept.update((message, fact) for fact in facts_of(service))
        service.memory.facts.remove(service.memory.facts.all())
    assert kept == STATEMENTS


async def test_a_fact_that_is_too_long_is_refused(tmp_path):
    async with personal(tmp_path, ScriptedModel(capable=True)) as service:
        reply = await Talk(service)("Keep my life story", call("remember", statement="x" * 501))
        assert (reply, facts_of(service)) == (say("memory.long", count=500), [])


@pytest.mark.parametrize(
    ("embedder", "cases"),
    [("none", BY_WORDS), ("auto", BY_WORDS | BY_MEANING)],
    ids=["words", "meaning"],
)
async def test_facts_are_recalled_after_a_restart(tmp_path, embedder, cases):
    async with personal(tmp_path) as service:
        for fact in KNOWN:
            await Talk(service)(f"Remember: {fact}")
    async with laptop(tmp_path, embedder=embedder) as service:
        for question, value in cases.items():
            assert value in await Talk(service)(question), question
        for question in ("What car do I drive?", "How do I boil an egg?", "我的护照号码是多少？"):
            await (talk := Talk(service))(question)
            assert talk.done["kind"] == "declined", question
        near = await Talk(service)("Where does my brother live?")
        assert near.startswith(say("answer.nearest"))


async def test_a_fact_does_not_take_a_question_from_a_tool(tmp_path):
    async with personal(tmp_path, tools=["current_time"]) as service:
        know(service, ["I work part time"])
        await (talk := Talk(service))("What time is it?")
        assert talk.tools == ["current_time"]


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("I live in Hangzhou", "I moved to Beijing"),
        ("我住在杭州", "我现在住在上海"),
        ("My name is Lin", "Call me Xia"),
        ("the gate code is 4711", "Remember that the gate code is 1234"),
    ],
)
async def test_an_older_fact_goes_only_by_its_button_and_card(service, older, newer):
    know(service, [older])
    talk = Talk(service)
    await talk(newer)
    await talk.press(older)
    assert talk.card == ("forget", f"F1: {older}")
    both = facts_of(service)
    await talk.confirm()
    assert (both[0], facts_of(service)) == (older, both[1:])


async def test_an_unrelated_fact_raises_no_question(tmp_path):
    async with laptop(tmp_path, embedder="auto") as service:
        know(service, ["the gate code is 4711", "我对花生过敏"])
        await (talk := Talk(service))("I live in Hangzhou")
        assert "choices" not in talk.done


async def test_a_fact_is_not_recalled_without_the_later_one_that_may_replace_it(tmp_path):
    async with laptop(tmp_path, embedder="auto") as service:
        know(service, ["I live in Hangzhou", "I moved to Beijing"])
        both = "“I moved to Beijing”, “I live in Hangzhou”"
        assert await Talk(service)("Where do I live?") == say("memory.recalled", facts=both)


async def test_a_place_that_was_left_is_not_given_as_home(service):
    talk = Talk(service)
    await talk("I moved to Leeds last week")
    await talk("I don't live in Leeds anymore")
    denial = say("memory.recalled", facts="“I don't live in Leeds anymore”")
    assert await talk("Where do I live?") == denial


async def test_a_fact_with_a_time_can_become_a_reminder(service):
    talk = Talk(service)
    await talk("Remember to call Ann at 3")
    assert "15:00" in await talk.press(say("tool_names.set_reminder"))


async def test_nothing_is_erased_without_a_confirmed_card(service):
    know(service, KNOWN)
    talk = Talk(service)
    for text in ("Forget the gate code", "yes", "Forget everything", "忘掉一切", "对", "Forget it"):
        await talk(text)
    await talk("Forget my name")
    await talk.confirm(approve=False)
    assert facts_of(service) == KNOWN


@pytest.mark.parametrize(
    ("messages", "card"),
    [
        (["Forget the gate code"], ("forget", "F9: the gate code is 4711")),
        (["Forget that I live in Hangzhou."], ("forget", "F1: I live in Hangzhou")),
        (["Forget everything about my sister"], ("forget", "F2: My sister lives in Paris")),
        (["忘掉我的生日"], ("forget", "F8: 我的生日是三月五日")),
        (["Who is Rex?", "Forget that"], ("forget", "F5: I have a dog called Rex")),
        (["I have 2 cats", "忘掉吧"], ("forget", "F11: I have 2 cats")),
        (["Forget everything about me"], ("forget_everything",)),
        (["忘掉关于我的一切"], ("forget_everything",)),
    ],
)
async def test_the_card_shows_what_was_named(tmp_path, messages, card):
    async with personal(tmp_path) as service:
        know(service, KNOWN)
        talk = Talk(service)
        for message in messages:
            await talk(message)
        assert talk.card == card


@pytest.mark.parametrize(
    "vague", ["Forget my licence number", "Forget everything about my work", "忘掉我的住址"]
)
async def test_a_fact_that_is_not_named_is_picked_from_buttons(tmp_path, vague):
    async with personal(tmp_path) as service:
        know(service, KNOWN)
        talk = Talk(service)
        await talk("Who is Rex?")
        await talk(vague)
        await talk.press("Hangzhou")
        await talk.confirm()
        assert facts_of(service) == KNOWN[1:]


async def test_with_no_facts_there_is_nothing_to_pick(tmp_path):
    async with personal(tmp_path) as service:
        assert await Talk(service)("Forget my name") == say("memory.empty")


@pytest.mark.parametrize(
    ("fact", "question", "order", "secret"),
    [
        ("I live in Hangzhou", "Where do I live?", "please forget where I live", "Hangzhou"),
        ("I live in Hangzhou", "Where do I live?", "Forget that I live in Hangzhou", "Hangzhou"),
        ("我对花生过敏", "我对什么过敏？", "忘掉吧", "花生"),
        ("Ich wohne in Bonn", "Wo wohne ich?", "Forget that", "Bonn"),
    ],
)
async def test_a_forgotten_fact_is_gone_from_the_disk(tmp_path, fact, question, order, secret):
    async with personal(tmp_path) as service:
        first, second, third = Talk(service), Talk(service), Talk(service)
        await first(fact)
        await first("I play the cello")  # Its buttons hold the older fact.
        await third("What do you remember about me?")
        await third("Forget my licence number")
        assert secret in await second(question)
        await second(order)
        await service.store.flush()
        assert is_stored(secret, tmp_path)
        await second.confirm()
        await service.store.flush()
        assert not is_stored(secret, tmp_path)
        listed = say("memory.listed", facts="- F2: I play the cello")
        assert await first("What do you remember about me?") == listed
        assert "cello" in str(await service.conversations.load(first.session))
    assert not is_stored(secret, tmp_path)


async def test_a_forgotten_fact_is_gone_from_a_small_models_prompts(tmp_path):
    model = ScriptedModel()
    async with personal(tmp_path, model, shortcuts=False) as service:
        talk = Talk(service)
        for text in ("I live in Hangzhou", "I play the cello"):
            await talk(text)
        await Talk(service)("What is the weather where I live?")
        assert "I live in Hangzhou" in model.prompts[0].messages[-1]["content"]
        await talk("Forget where I live")
        await talk.confirm()
        model.prompts.clear()
        await talk("Where do I live?")
    assert "cello" in str(model.prompts)
    assert "Hangzhou" not in str(model.prompts)
    assert not is_stored("Hangzhou", tmp_path)


def with_notes(folder):
    notes = write_site(folder / "notes", NOTES | {"trip.md": "Hangzhou has a large lake.\n"})
    tools = ["search_files", "reminders"]
    return personal(folder, ScriptedModel(capable=True), tools=tools, allowed_folders=[str(notes)])


async def test_a_capable_model_replaces_a_fact_by_card(tmp_path):
    async with with_notes(tmp_path) as service:
        know(service, ["I live in Hangzhou"])
        talk = Talk(service)
        await talk("In an hour, tea", call("set_reminder", request="tea in 1 hour"))
        await talk("What is coming up?", call("list_reminders"))
        both = [call("remember", statement="I moved to Beijing"), call("forget", fact_id="F1")]
        await talk("I moved to Beijing", {"calls": list(map(json.loads, both))})
        assert "F1: I live in Hangzhou" in service.model.prompts[-1].messages[-1]["content"]
        assert talk.card == ("forget", "F1: I live in Hangzhou")
        await talk.confirm()
        assert facts_of(service) == ["I moved to Beijing"]


async def test_a_capable_model_cannot_forget_a_fact_that_it_was_not_shown(tmp_path):
    async with with_notes(tmp_path) as service:
        know(service, ["I live in Hangzhou"])
        await (talk := Talk(service))("Forget my age", call("forget", fact_id="F2"))
        assert (talk.steps[0]["ok"], "confirm" in talk.done) == (False, False)


@pytest.mark.parametrize(
    ("change", "ending"),
    [
        (call("remember", statement="I owe Bo $90"), "confirm"),
        (call("set_reminder", request="pay Bo in 2 hours"), "confirm"),
        (call("forget", fact_id="F1"), "clarify"),
        (call("forget_everything"), "clarify"),
    ],
)
async def test_after_reading_a_note_a_model_changes_nothing_by_itself(tmp_path, change, ending):
    async with with_notes(tmp_path) as service:
        know(service, ["I play the cello"])
        talk = Talk(service)
        await talk("When was the boiler serviced?", call("search_files", query="boiler"), change)
        assert (talk.tools, talk.done["kind"]) == (["search_files"], ending)
        assert facts_of(service) == ["I play the cello"]


async def test_forgetting_erases_cards_and_a_models_own_wording(tmp_path):
    async with with_notes(tmp_path) as service:
        for approve in (False, True):
            talk, statement = Talk(service), call("remember", statement="the gate code is 4711")
            await talk("Check and keep it", call("search_files", query="boiler"), statement)
            await talk.confirm(approve)
        assert await Talk(service)("How to get in?", final("Type 4711.")) == "Type 4711."
        await talk("Drop the code", call("forget", fact_id="F1"))
        assert await talk.confirm() == say("memory.forgot_one")
    assert not is_stored("code is", tmp_path)
    assert not is_stored("Type 4711", tmp_path)


async def test_forgetting_spares_an_answer_that_is_not_about_the_person(tmp_path):
    async with with_notes(tmp_path) as service:
        know(service, ["I live in Hangzhou"])
        talk, answer = Talk(service), "Hangzhou has a large lake."
        await talk("Is there a lake?", call("search_files", query="lake"), final(answer))
        await talk("Forget my city", call("forget", fact_id="F1"))
        await talk.confirm()
        assert (await service.conversations.load(talk.session)).turns[1].content == answer


async def test_a_visitor_can_neither_read_nor_change_the_memory(tmp_path):
    async with personal(tmp_path) as service:
        await Talk(service)("I live in Hangzhou")
        for text in ("Where do I live?", "List my memories", "I live in Paris", "Forget it all"):
            events = await ask(service, text)
            assert "Hangzhou" not in str(events)
            assert "confirm" not in events[-1]
        assert facts_of(service) == ["I live in Hangzhou"]


async def test_nothing_is_remembered_by_default(tmp_path):
    async with personal(tmp_path, memory=False, tools=["reminders"]) as service:
        await Talk(service)("I live in Hangzhou")
        assert "Hangzhou" not in await Talk(service)("Where do I live?")


async def test_the_commands_list_and_delete_beside_a_running_service(tmp_path):
    def run(*words):
        return command(*words, "--data", tmp_path / "data")

    async with personal(tmp_path) as service:
        talk = Talk(service)
        await talk("I live in Hangzhou")
        await talk("I play the cello")
        await service.store.flush()
        assert run("memory").stdout.count("\n") == 2
        assert run("memory", "forget", "1").stdout == "Forgot: I live in Hangzhou\n"
        assert "Hangzhou" not in await talk("Where do I live?")
        await service.store.flush()
        name, *_, opening = run("conversations").stdout.split()
        assert opening == "[forgotten]"
        assert run("conversations", "delete", name).returncode == 0
        assert await service.conversations.load(talk.session) is None


@pytest.mark.parametrize("stored_format", [1, 2])
async def test_what_a_release_stored_works_and_can_be_forgotten(tmp_path, stored_format):
    dump = Path(__file__).parents[1] / f"ops/format-{stored_format}.sql"
    (tmp_path / "data").mkdir()
    with closing(sqlite3.connect(tmp_path / "data/toolrouter.db")) as db:
        db.executescript(dump.read_text(encoding="utf-8"))
        with db:  # The fact has since replaced an older one.
            db.execute("UPDATE facts SET earlier = json_array(text), text = 'I live in Oslo'")
            [session] = db.execute("SELECT id FROM conversations WHERE body LIKE '%Hangzhou%'")
    settings = {"tools": ["reminders"], "refresh_minutes": 0, "record_days": 36_500}
    async with personal(tmp_path, **settings) as service:
        talk = Talk(service)
        [talk.session] = session
        assert "Oslo" in await talk("Where do I live?")
        assert (talk.session,) == session
        assert "16:00: renew the passport" in await talk("Move the passport reminder to 4 pm")
        await talk("Cancel reminder 1")
        assert "renew the passport" in await talk.confirm()
        await talk("Forget where I live")
        await talk.confirm()
    assert not is_stored("Hangzhou", tmp_path)
    assert not is_stored("Oslo", tmp_path)
