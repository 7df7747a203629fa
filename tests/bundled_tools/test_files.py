"""Reading and searching the allowed folders."""

import pytest

from tests.bundled_tools.helpers import is_sentence
from tests.personal.helpers import Talk, personal, run_tool, say
from tests.support import ScriptedModel, ask, call

pytestmark = pytest.mark.anyio


def with_files(notes, model=None, **settings):
    tools = ["read_file", "search_files"]
    return personal(notes.parent, model, tools=tools, allowed_folders=[str(notes)], **settings)


async def test_a_file_that_cannot_be_read_is_refused_with_the_cause(notes):
    cases = {
        "../notes-private/diary.txt": "outside",
        "work/../todo.md": "outside",
        str(notes.parent / "notes-private/diary.txt"): "outside",
        str(notes.parent / "absent.txt"): "outside",
        "link.txt": "outside",
        "door/diary.txt": "outside",
        ".env": "outside",
        "photo.png": "not_text",
        "pipe": "not_text",
        "huge.log": "large",
        "absent.md": "absent",
        "x" * 500: "absent",
        "same.txt": "which",
    }
    async with with_files(notes) as service:
        for path, why in cases.items():
            step = await run_tool(service, "read_file", path=path)
            assert not step.ok and is_sentence(step.text, f"files.{why}"), path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
async def test_a_note_reads_the_same_however_it_was_saved(notes, encoding):
    (notes / "saved.txt").write_bytes("买牛奶和面包\r\n下午去银行\r\n".encode(encoding))
    async with with_files(notes) as service:
        step = await run_tool(service, "read_file", path="saved.txt")
    assert step.result.text == "买牛奶和面包\n下午去银行"


@pytest.mark.parametrize("question", ["What are the TODOs in my notes?", "我的笔记里有哪些待办？"])
async def test_todos_are_listed_with_their_files(notes, question):
    async with with_files(notes) as service:
        talk = Talk(service)
        assert (await talk(question)).splitlines() == [
            "- Renew passport (todo.md:3)",
            "- 待办：换滤芯 (家.md:4)",
            "- TODO: email the printer (work/plan.md:4)",
            "- book a room (work/plan.md:7)",
        ]
    assert [ref["page"] for ref in talk.done["refs"]] == ["todo.md", "家.md", "work/plan.md"]


async def test_plain_requests_for_files_need_no_model(notes):
    cases = {
        "Read plan.md": "9 May",
        "show me notes/work/PLAN.md.": "9 May",
        "打开家.md": "热水器",
        "When is the launch?": "9 May",
        "热水器保修到什么时候？": "2027",
        "Search my notes for passports": "Renew passport",
        "What files are in my folder?": "- work/plan.md",
        "What is on my shopping list?": "- rye bread (lists.txt:3, Shopping)",
        "Who serviced the boiler?": "Kestrel Heating",
        "Which TODOs are in plan.md?": "(work/plan.md:7)",
        "How do I change my email?": say("answer.declined"),
        "read ../notes-private/diary.txt": say("files.outside", name="../notes-private/diary.txt"),
        "Search my notes for secret": say("tool.empty", action=say("tool_names.search_files")),
    }
    async with with_files(notes) as service:
        for question, expected in cases.items():
            assert expected in await Talk(service)(question), question


async def test_the_notes_answer_a_question_and_its_follow_up_with_no_decision(notes):
    model = ScriptedModel(answer="Kestrel Heating.")
    async with with_files(notes, model) as service:
        talk = Talk(service)
        for text in ("Was the boiler serviced?", "Who did it?", "When was that?"):
            await talk(text)
            assert [step["tool"] for step in talk.steps] == ["search_files"]
            assert (talk.done["kind"], talk.done["refs"][0]["page"]) == ("written", "lists.txt")
    assert [prompt.purpose for prompt in model.prompts] == ["write"] * 3


async def test_the_model_writes_an_answer_from_a_file(notes):
    model = ScriptedModel(answer="The launch is on 9 May.")
    async with with_files(notes, model) as service:
        talk = Talk(service)
        await talk("Summarise plan.md")
    assert (talk.done["kind"], talk.done["refs"][0]["page"]) == ("written", "work/plan.md")
    assert [prompt.purpose for prompt in model.prompts] == ["write"]


async def test_a_visitor_gets_no_personal_tool_even_if_the_model_calls_it(notes):
    model = ScriptedModel([call("read_file", path="todo.md")])
    async with with_files(notes, model, shortcuts=False) as service:
        events = await ask(service, "Read todo.md")
    assert events[1]["ok"] is False
    assert "passport" not in str(events) + str(model.prompts)
