"""Every example of docs/personal.md, with no model, a small one and a capable one."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta

import pytest

from tests.personal.helpers import NOTES, Talk, facts_of, laptop, say
from tests.support import ScriptedModel, call, command, final, model_server, running, write_site


@dataclass
class Example:
    message: str
    decision: str  # A capable model's. Whatever it says next is `expected`.
    expected: str
    button: str = ""  # Pressed when there is no capable model.
    has_card: bool = False


def examples(language):
    tomorrow = f"{datetime.now() + timedelta(1):%Y-%m-%d}"
    dentist = call("set_reminder", request=f"dentist {tomorrow} 09:30")
    move = call("move_reminder", number=2, request=f"{tomorrow} 16:00")
    tasks, forgot = call("search_files", query="TODO"), say("memory.forgot_one", language)
    cancel, forget = call("cancel_reminder", number=2), call("forget", fact_id="F1")
    forgot_all = say("memory.forgot", language, count=2)
    if language == "en":
        return [
            Example("What are the TODOs in my notes?", tasks, "renew the passport (home.md:3)"),
            Example("When was the boiler serviced?", call("search_files", query="boiler"), "March"),
            Example("I live in Hangzhou", call("remember", statement="I live in Hangzhou"), "Hang"),
            Example("Where do I live?", final("In Hangzhou."), "Hangzhou"),
            Example(
                "Remember that the gate code is 4711",
                call("remember", statement="the gate code is 4711"),
                say("memory.kept", facts="“the gate code is 4711”"),
            ),
            Example("I moved to Beijing", call("remember", statement="I moved to Beijing"), "Beij"),
            Example("What do you remember about me?", call("list_facts"), "F2: the gate code"),
            Example("Forget where I live", forget, forgot, has_card=True),
            Example("Forget everything", call("forget_everything"), forgot_all, has_card=True),
            Example(
                "Remind me to call Mum at 3",
                call("set_reminder", request="call Mum at 3"),
                ": call",
            ),
            Example("Remind me of the dentist tomorrow at 9:30 am", dentist, "09:30: "),
            Example("List my reminders", call("list_reminders"), "#2: "),
            Example("Move the dentist reminder to 4 pm", move, "16:00: "),
            Example("Cancel reminder 2", cancel, "dentist", has_card=True),
        ]
    meeting = call("set_reminder", request=f"{tomorrow} 15:00 开会")
    return [
        Example("我的笔记里有哪些待办？", tasks, "换滤芯 (家.md:1)"),
        Example("热水器保修到什么时候？", call("search_files", query="热水器保修"), "2027"),
        Example("我住在杭州", call("remember", statement="我住在杭州"), "“我住在杭州”"),
        Example("我对花生过敏", call("remember", statement="我对花生过敏"), "“我对花生过敏”"),
        Example("我对什么过敏？", final("你对花生过敏。"), "花生"),
        Example("记住门禁密码是4711", call("remember", statement="门禁密码是4711"), "“门禁密码是"),
        Example("你记得我什么？", call("list_facts"), "F2: 我对花生过敏"),
        Example("忘掉我住在哪里", forget, forgot, has_card=True),
        Example("忘掉一切", call("forget_everything"), forgot_all, has_card=True),
        Example("二十分钟后提醒我关火", call("set_reminder", request="二十分钟后关火"), "，关火"),
        Example("明天下午三点提醒我开会", meeting, "15:00，开会"),
        Example("我有哪些提醒？", call("list_reminders"), "#2: "),
        Example("把开会的提醒改到下午四点", move, "16:00，开会", button="开会"),
        Example("取消开会的提醒", cancel, "开会", has_card=True),
    ]


def settings(folder):
    tools = ["read_file", "search_files", "reminders", "calculator", "current_time"]
    return {"tools": tools, "allowed_folders": [str(write_site(folder / "notes", NOTES))]}


@pytest.mark.anyio
@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(
    ("kind", "embedder"),
    [("none", "none"), ("none", "auto"), ("small", "auto"), ("capable", "auto")],
    ids=["words", "none", "small", "capable"],
)
async def test_every_example_reaches_its_result(tmp_path, language, kind, embedder):
    # What the small model writes is not in the notes, so they are quoted in its place.
    model = None if kind == "none" else ScriptedModel(capable=kind == "capable")
    async with laptop(tmp_path, model, embedder=embedder, **settings(tmp_path)) as service:
        talk = Talk(service)
        for example in examples(language):
            script = [example.decision, final(example.expected)] if kind == "capable" else []
            if script and not json.loads(example.decision).get("tool", "").startswith("search"):
                script[1] = final("Done.")  # The tool's own words must stand in its place.
            reply = await talk(example.message, *script)
            if example.button and not script:
                reply = await talk.press(example.button)
            if example.has_card:
                reply = await talk.confirm()
            assert example.expected in reply, example.message
        assert facts_of(service) == []


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("kind", ["none", "small", "capable"])
def test_every_example_works_in_the_terminal(tmp_path, language, kind):
    cases = examples(language)

    def reply(body):
        last = body["messages"][-1]["content"]
        asked = [case for case in cases if last.startswith(case.message)]
        return asked[0].decision if asked and kind == "capable" else final("It is 99 or 98.")

    lines = []
    for case in cases:
        lines += [case.message, *(["1"] if case.button and kind != "capable" else [])]
        lines += [*(["y"] if case.has_card else []), "/help"]
    flags = ["--memory", "on", "--embedder", "none", "--allowed-folders", "notes"]
    for name in settings(tmp_path)["tools"]:
        flags += ["--tools", name]
    with running(model_server(reply)) as url:
        flags += ["--model", "none"] if kind == "none" else ["--model-url", f"{url}/v1"]
        flags += ["--model-key", "key-of-a-service"] if kind == "capable" else []
        ran = command("chat", *flags, input="\n".join(lines))
    *replies, _ = ran.stdout.split("/quit leaves.")
    for case, printed in zip(cases, replies, strict=True):
        answer = "\n".join(line for line in printed.splitlines() if not line.startswith("· "))
        assert case.expected in answer, (case.message, ran.stderr)


def test_in_the_terminal_a_message_corrects_a_card_and_enter_submits_a_filled_form():
    lines = ["I play the cello", "I live in Oslo", "Forget where I live", "Forget the cello", "y"]
    lines += ["Can you remember that Ana is my landlord?", say("tool_names.remember"), ""]
    flags = ["--memory", "on", "--embedder", "none", "--model", "none"]
    command("chat", *flags, input="\n".join(lines) + "\n")
    facts = [line.split("  ")[-1] for line in command("memory").stdout.splitlines()]
    assert facts == ["I live in Oslo", "Ana is my landlord"]
