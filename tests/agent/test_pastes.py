"""An owner's tools: pastes, numbers, forms, named calls, and a search of their own."""

import asyncio
import base64
import json

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.agent.studio import say
from tests.agent.toolbox import write_toolbox
from tests.support import (
    ScriptedModel,
    ask,
    call,
    chat,
    events_of,
    health,
    make_service,
    serving,
    tools_of,
)
from toolrouter import Ref, Result, tool

JSON, INDENTED = '{"b": 2, "a": [1, "x"]}', '    if a:\n\tprint("b\\n")\n'


@tool(examples=["How many seats are free in row 12?"])
def free_seats(row: int) -> str:
    """Count the free seats of a row."""
    return f"Row {row} has 3."


@tool(personal=True)
def diary() -> str:
    """Read the diary."""


either_embedder = pytest.mark.parametrize("site", ["none", "auto"], indirect=True)


@pytest.fixture(scope="module")
def site(request, tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("tools"), ScriptedModel()
    settings = {
        "tools": [str(write_toolbox(folder))],
        "embedder": getattr(request, "param", "none"),
    }
    service = make_service(folder, model, [free_seats, diary], **settings)
    with serving(service) as url:
        yield url, model


def ran(events):
    return [(event["tool"], *event["args"].values()) for event in events if event["type"] == "tool"]


PASTES = {
    'Base64 encode: "hello"': ("base64_encode", '"hello"'),
    'Base64 encode "hello" please': ("base64_encode", "hello"),
    'Base64 encode "he said "no" twice"': ("base64_encode", 'he said "no" twice'),
    f"Base64 encode:\n{INDENTED}": ("base64_encode", INDENTED),
    "把「你好：世界」转成base64": ("base64_encode", "你好：世界"),
    "Hi: could you base64 this: a b": ("base64_encode", "a b"),
    f"Format {JSON} for me": ("format_json", JSON),
    f"Count the words in: {call('format_json')}": ("count_words", call("format_json")),
    "Count the words in: The team plan costs $40.": ("count_words", "The team plan costs $40."),
    "统计字数：" + "word " * 3000: ("count_words", "word " * 3000),
    'Base64 encode "no thanks"': ("base64_encode", "no thanks"),
    "Base64 encode: hello": ("base64_encode", "hello"),
    "Count the words:\n\n  one two": ("count_words", "  one two"),
    "Convert timestamp 1700000000": ("convert_timestamp", "1700000000"),
    r"Test the regex \d+ against add 123": ("test_regex", r"\d+", "add 123"),
    r'Does "a@b" match `\w+@\w+`': ("test_regex", r"\w+@\w+", "a@b"),
    "Quick one: what date is 1600000000?": ("convert_timestamp", "1600000000"),
    "Run the regex `b+` on the text below\nab: bb": ("test_regex", "b+", "ab: bb"),
    "测试正则\n表达式：a.c\n文本：abc": ("test_regex", "a.c", "abc"),
    "pattern = a+\ntext = baa\ndoes the regex match?": ("test_regex", "a+", "baa"),
    "Count the words:\n~~~\none two\n~~~": ("count_words", "one two"),
    "正则：[a-z]+\n文本：ab 12": ("test_regex", "[a-z]+", "ab 12"),
}


@pytest.mark.parametrize(("q", "expected"), PASTES.items(), ids=range(len(PASTES)))
def test_a_tool_gets_the_pasted_bytes_with_no_model(site, q, expected):
    url, model = site
    model.prompts.clear()
    assert (ran(chat(url, q)), model.prompts) == ([expected], [])


UNCLEAR = {
    "start": "Test the regex WARN \\d+ on this:\n```\nWARN 1\n```",
    "end": "Count the words:\n\nA long first paragraph.\n\nxoxo",
}


@pytest.mark.parametrize("q", UNCLEAR.values(), ids=UNCLEAR)
def test_a_paste_is_not_guessed_with_an_unclear(site, q):
    assert ran(chat(site[0], q)) == []


@settings(max_examples=40)
@given(st.text(st.sampled_from("`\"'\\:：{}[] \t\r\n") | st.characters(codec="utf-8"), min_size=1))
def test_any_text_in_a_fence_arrives_whole(site, text):
    fence = "`" * (text.count("`") + 3)
    done = chat(site[0], f"Base64 encode this:\n{fence}\n{text}\n{fence}")[-1]
    assert base64.b64decode(done["code"]).decode() == text


BROKEN = '[\n  {"a": 1}'
WHOLE = {
    "a broken structure": (f"Is this valid JSON? {BROKEN}", BROKEN),
    "one that is cut short": (
        'Format this JSON {"a": {"b": 1}, "c": "x',
        '{"a": {"b": 1}, "c": "x',
    ),
    "between a request and thanks": (f"Can you format this?\n{JSON}\nThanks!", JSON),
    "a bracket and a symbol": ("Base64 encode this: [a-z]+", "[a-z]+"),
    "before the request": ("one two\nthree\n\nCount the words above", "one two\nthree"),
}


@either_embedder
@pytest.mark.parametrize(("q", "paste"), WHOLE.values(), ids=WHOLE)
def test_a_paste_is_never_a_fragment(site, q, paste):
    assert [args for _, *args in ran(chat(site[0], q))] == [[paste]]


@either_embedder
@pytest.mark.parametrize("request_", ["", "Base64 decode: ", "URL encode: ", "Minify this JSON: "])
def test_an_unclear_tool_is_a_choice_with_the_paste_filled_in(site, request_):
    events = chat(site[0], request_ + JSON)
    assert [name for name, *_ in ran(events) if name != "kb_search"] == []
    offered = [(choice["tool"], choice["args"]) for choice in events[-1]["choices"]]
    assert ("format_json", {"text": JSON}) in offered


@either_embedder
def test_a_paste_alone_does_not_take_the_next_message(site):
    session = chat(site[0], JSON)[0]["session"]
    events = chat(site[0], "What does the team plan cost?", session=session)
    assert tools_of(events) == ["kb_search"]


@either_embedder
def test_a_paste_is_asked_for_in_the_visitors_language(site):
    text = chat(site[0], "转成 base64")[-1]["text"]
    assert text.startswith(say("ask.paste", "zh", label=say("argument_names.text", "zh")))


def test_a_result_or_a_refusal_is_the_answer_unchanged(site):
    long = list(range(1500))
    done = chat(site[0], f"Format this JSON: {long}")[-1]
    assert (done["code"], done["incomplete"]) == (json.dumps(long, indent=2), False)
    assert chat(site[0], "Format this JSON: refunds to a card")[-1]["text"].startswith(
        "Invalid JSON"
    )


@pytest.mark.parametrize(
    ("reply", "tools"), [(" How long do refunds take?\n", 1), ("never mind", 0)]
)
def test_a_missing_paste_is_the_next_message(site, reply, tools):
    meta, *_, done = chat(site[0], "Base64 encode this")
    assert [(f["name"], f["type"]) for f in done["form"]["fields"]] == [("text", "paste")]
    assert ran(chat(site[0], reply, session=meta["session"])) == [("base64_encode", reply)] * tools


def test_of_a_paste_that_no_tool_takes_a_part_is_searched(site):
    ((name, q),) = ran(chat(site[0], "What does this error mean: " + "refund declined " * 1500))
    assert (name, len(q)) == ("kb_search", 1000)


def test_the_only_number_needs_no_model(site):
    assert ran(chat(site[0], "Any seats free in row 170?")) == [("free_seats", 170)]


@pytest.mark.anyio
async def test_the_model_cannot_change_a_number(tmp_path):
    model = ScriptedModel([call("free_seats", row=17)])
    async with make_service(tmp_path, model, [free_seats], shortcuts=False) as service:
        assert ran(await ask(service, "Seats in row 170?")) == [("free_seats", 170)]


def test_a_request_may_name_its_call(site):
    def post(**body):
        return httpx.post(f"{site[0]}/agent/chat", json=body)

    assert events_of(post(tool="count_words", args={"text": ' "a" b '}))[1]["args"] == {
        "text": ' "a" b '
    }
    fields = events_of(post(tool="test_regex", args={"pattern": "a"}))[-1]["form"]["fields"]
    assert [field.get("value") for field in fields] == ["a", None]
    for body, words in (
        ({"tool": "diary"}, "no tool 'diary'"),
        ({"tool": "free_seats", "args": {"row": "x"}}, "row"),
        ({"tool": "free_seats", "args": {"aisle": 1}}, "`aisle`"),
        ({"q": "Hello", "sesion": "a"}, "`sesion`"),
    ):
        response = post(**body)
        assert (response.status_code, words in response.json()["err"]) == (400, True)


def test_an_owners_search_takes_the_place_of_ours(tmp_path):
    @tool
    async def kb_search(q: str) -> Result:
        if "slow" in q:
            await asyncio.sleep(60)
        return Result("Ours open at nine." * ("open" in q), [Ref("Hours", "/hours")])

    with serving(make_service(tmp_path, None, [kb_search], deadline=2)) as url:
        done = chat(url, "When do you open?")[-1]
        assert ("at nine" in done["text"], done["refs"][0]["url"]) == (True, "/hours")
        assert chat(url, "How long do refunds to a card take?")[-1]["kind"] == "declined"
        assert (health(url)["status"], health(url)["pages"]) == ("ok", 0)
        assert "could not look that up" in chat(url, "Why is delivery slow?")[-1]["text"]
        assert health(url)["status"] == "degraded"
        assert "of its own" in httpx.get(f"{url}/agent/search?q=open").json()["err"]


def test_a_paste_is_searched_only_if_no_tool_clearly_takes_it(tmp_path):
    queries = []

    @tool
    def kb_search(q: str) -> str:
        """Search the pages."""
        queries.append(q)
        return ""

    toolbox = [str(write_toolbox(tmp_path))]
    with serving(make_service(tmp_path, None, [kb_search], tools=toolbox)) as url:
        assert ran(chat(url, f"Format this JSON: {JSON}")) == [("format_json", JSON)]
        assert not any(JSON in q for q in queries)
        chat(url, f"Why was my webhook rejected? {JSON}")
        assert any(JSON in q for q in queries)
