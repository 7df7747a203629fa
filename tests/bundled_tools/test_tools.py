import os
import re
import shlex
import sys

import pytest
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from tests.personal.helpers import Talk, personal, run_tool, say
from tests.support import ScriptedModel, ask, call, final, make_service, running, write_site
from toolrouter.errors import SettingsError
from toolrouter.language.catalogue import PLACEHOLDER

pytestmark = pytest.mark.anyio

NOTES = {
    "todo.md": "# Things\n\n- [ ] Renew passport\n- [x] Pay rent\n",
    "work/plan.md": "# Plan\n\nThe launch is on 9 May.\nTODO: email the printer\n\n"
    "## To do\n- book a room\n",
    "家.md": "# 家务\n\n热水器保修到2027年。\n待办：换滤芯\n",
    "lists.txt": "Shopping:\n- milk\n- rye bread\n\nWinter:\n"
    "After a long wait and two calls, the boiler was finally serviced by\nKestrel Heating.\n",
    ".env": "KEY=secret",
    "a/same.txt": "one",
    "b/same.txt": "two",
}


def is_sentence(text, key, language="en"):
    """Whether the text is that sentence of the catalogue, with any values."""
    fixed_parts = PLACEHOLDER.split(say(key, language))[::2]
    return bool(re.fullmatch(".*".join(map(re.escape, fixed_parts)), text, re.DOTALL))


@pytest.fixture
def notes(tmp_path):
    folder = write_site(tmp_path / "notes", NOTES)
    write_site(tmp_path / "notes-private", {"diary.txt": "TODO: secret"})
    (folder / "link.txt").symlink_to(tmp_path / "notes-private/diary.txt")
    (folder / "door").symlink_to(tmp_path / "notes-private")
    (folder / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    (folder / "huge.log").write_text("x" * (2**20 + 1))
    os.mkfifo(folder / "pipe")
    return folder


def with_files(notes, model=None, **settings):
    tools = ["read_file", "search_files"]
    return personal(notes.parent, model, tools=tools, allowed_folders=[str(notes)], **settings)


async def test_what_may_not_be_read_says_why(notes):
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
        "Search my notes for secret": say("answer.declined"),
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


async def test_the_model_words_an_answer_from_a_file(notes):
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


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"tools": ["read_file"]}, "--allowed-folders"),
        ({"tools": ["run_command"]}, "--allowed-commands"),
        ({"tools": ["web_search"]}, "--searxng-url"),
        ({"tools": ["fetch_page"]}, "--allowed-domains"),
        ({"tools": ["read_file"], "allowed_folders": ["absent"]}, "not a folder"),
        ({"tools": ["run_command"], "allowed_commands": ["*"]}, "allows too much"),
        ({"tools": ["run_command"], "allowed_commands": ["ls 'a"]}, "open quote"),
    ],
)
def test_a_tool_without_its_setting_stops_the_start(tmp_path, settings, why):
    with pytest.raises(SettingsError, match=why):
        personal(tmp_path, **settings)


def test_a_token_is_made_only_for_personal_use_and_kept_private(tmp_path):
    assert make_service(tmp_path).settings.admin_token is None
    assert personal(tmp_path, admin_token="m" * 16).made_token is None
    first, second = (personal(tmp_path).made_token for _ in range(2))
    assert first == second and len(first) >= 32
    for name in ("admin_token", "toolrouter.db"):
        assert (tmp_path / "data" / name).stat().st_mode & 0o777 == 0o600


def python(code):
    return shlex.join([sys.executable, "-Sc", code])


async def test_only_whole_allowed_commands_run(notes):
    allowed = ["echo hello", "wc -l *", "no-such-program"]
    refused = [
        "echo",
        "echo hello again",
        "echo hello; echo more",
        "wc -c todo.md",
        "wc -l --help",
        "wc -l ../notes-private/diary.txt",
        "wc -l link.txt",
        "wc -l .env",
        f"wc -l {notes.parent}/notes-private/diary.txt",
        "wc -l '$(echo todo.md)'",
        "wc -l 'open",
    ]
    settings = {"allowed_commands": allowed, "allowed_folders": [str(notes)]}
    async with personal(notes.parent, tools=["run_command"], **settings) as service:
        for line in refused:
            step = await run_tool(service, "run_command", command=line)
            assert not step.ok and is_sentence(step.text, "commands.not_allowed"), line
        assert await Talk(service)("Run `echo  hello`") == "```\nhello\n```"
        assert "4 todo.md" in await Talk(service)("运行 wc -l todo.md")
        assert is_sentence(await Talk(service)("run wc -l absent.md"), "commands.failed")
        assert is_sentence(await Talk(service)("no-such-program"), "commands.unstarted")


async def test_the_model_picks_a_command_from_the_list(tmp_path):
    model, allowed = ScriptedModel([call("run_command", command="echo 9G")]), ["echo 9G", "true"]
    async with personal(
        tmp_path, model, tools=["run_command"], allowed_commands=allowed
    ) as service:
        assert "9G" in await Talk(service)("How much disk space is left on this computer?")
    assert f"'enum': {allowed}" in str(model.prompts[0].schema)


@pytest.mark.parametrize(
    ("code", "seconds", "ok", "expected"),
    [
        (
            "import time; time.sleep(60)",
            0.2,
            False,
            say("commands.stopped", seconds=0.2).partition("}")[2],
        ),
        ("while True: print('spam')", 60, True, say("commands.cut")),
        ("import os; print(os.getenv('TOOLROUTER_MODEL_KEY', 'unset'))", 60, True, "unset"),
    ],
)
async def test_a_command_is_kept_within_bounds(tmp_path, monkeypatch, code, seconds, ok, expected):
    monkeypatch.setenv("TOOLROUTER_MODEL_KEY", "secret")
    settings = {"allowed_commands": [python(code)], "command_timeout": seconds}
    async with personal(tmp_path, tools=["run_command"], **settings) as service:
        step = await run_tool(service, "run_command", command=python(code))
    assert step.ok == ok and expected in step.result.text[-60:]
    assert len(step.result.text) < 4200


def mock_web(seen):
    page = "<meta charset=gbk><title>茶</title><nav>Menu</nav>"
    page += "<p>龙井 is <b>green</b>.<script>x()</script>"

    def search(query):
        results = [{"url": "javascript:x()"}] + [
            {"url": f"https://tea.example/{n}", "title": f"Tea {n}", "content": query["q"]}
            for n in range(9)
        ]
        return JSONResponse({"results": results if query["format"] == "json" else []})

    replies = {
        "/page": lambda q: HTMLResponse(page.encode("gbk"), headers={"content-type": "text/html"}),
        "/go": lambda q: RedirectResponse(q["to"]),
        "/loop": lambda q: RedirectResponse("/loop"),
        "/image": lambda q: Response(b"x", media_type="image/png"),
        "/huge": lambda q: HTMLResponse("x" * 3_000_000),
        "/search": search,
        "/locked/search": lambda q: HTMLResponse("Forbidden", 403),
        "/limited/search": lambda q: HTMLResponse("Too Many Requests", 429),
        "/alone/search": lambda q: JSONResponse(
            {"results": [], "unresponsive_engines": [["a", "b"]]}
        ),
    }

    async def reply(scope, receive, send):
        if scope["type"] == "http":
            seen.append(scope["path"])
            await routed(scope, receive, send)

    routed = Starlette(
        routes=[Route(path, lambda r, f=f: f(r.query_params)) for path, f in replies.items()]
    )
    return reply


@pytest.fixture(scope="module")
def web():
    """Two servers, and the paths asked of the second, which is never allowed."""
    seen = []
    with running(mock_web([])) as allowed, running(mock_web(seen)) as other:
        yield allowed, other, seen


@pytest.fixture
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


async def test_pages_come_from_allowed_domains_only(tmp_path, web, no_proxy):
    allowed, other, seen = web
    seen.clear()
    cases = {
        f"{other}/page": "not_allowed",
        f"{allowed}/go?to={other}/page": "not_allowed",
        f"{allowed}/go?to=/go?to={other}/page": "not_allowed",
        f"{allowed}@{other.removeprefix('http://')}/page": "not_allowed",
        f"file://{tmp_path}/page": "not_allowed",
        f"{allowed}/loop": "redirects",
        f"{allowed}/image": "not_text",
        f"{allowed}/huge": "large",
        f"{allowed}/absent": "status",
    }
    async with personal(tmp_path, tools=["fetch_page"], allowed_domains=[allowed]) as service:
        for url, why in cases.items():
            step = await run_tool(service, "fetch_page", url=url)
            assert not step.ok and is_sentence(step.text, f"web.{why}"), url
        talk = Talk(service)
        assert await talk(f"What does {allowed}/go?to=/page say?") == "龙井 is green."
    assert (talk.done["refs"][0]["title"], talk.done["refs"][0]["url"]) == ("茶", f"{allowed}/page")
    assert seen == []


async def test_subdomains_count_and_the_proxy_is_used(tmp_path, web, no_proxy, monkeypatch):
    _, proxy, seen = web
    seen.clear()
    monkeypatch.setenv("HTTP_PROXY", proxy)  # So every name below reaches only the mock.
    hosts = ["tea.example", "www.Tea.example", "nottea.example", "tea.example.other.example"]
    async with personal(tmp_path, tools=["fetch_page"], allowed_domains=["tea.example"]) as service:
        for host in hosts:
            await run_tool(service, "fetch_page", url=f"http://{host}/page")
    assert seen == ["http://tea.example/page", "http://www.tea.example/page"]


async def test_web_search_gives_five_results_or_the_remedy(tmp_path, web, no_proxy):
    async with personal(tmp_path, tools=["web_search"], searxng_url=web[0]) as service:
        talk = Talk(service)
        await talk("Search the web for green tea")
        assert talk.done["refs"][0]["snippet"] == "green tea"
        assert [ref["title"] for ref in talk.done["refs"]] == [f"Tea {n}" for n in range(5)]
        service.settings.searxng_url += "/locked"
        assert await talk("上网搜一下绿茶") == say("web.no_json", "zh", status=403)
        for path, remedy in (("limited", "searxng.limited"), ("alone", "searxng.unresponsive")):
            service.settings.searxng_url = f"{web[0]}/{path}"
            assert await talk("Search the web for green tea") == say(remedy)


def with_everything(notes, web, model):
    settings = {"allowed_folders": [str(notes)], "allowed_commands": ["true"]}
    settings |= {"searxng_url": web[0], "allowed_domains": [web[0]]}
    tools = ["search_files", "web_search", "fetch_page", "run_command"]
    return personal(notes.parent, model, tools=tools, **settings)


async def test_nothing_is_searched_for_or_run_unasked(notes, web, no_proxy):
    (notes / "misc.md").write_text("Google account recovery code: 5150\nMarathon run times: 4:10\n")
    slips = [call("web_search", query="recovery code"), call("run_command", command="true")]
    async with with_everything(notes, web, ScriptedModel()) as service:
        for text, expected in [
            ("Google account recovery code, is it in my notes?", "5150"),
            ("Run times for the marathon in my notes?", "4:10"),
            ("What is my internet password", ""),
            ("Search for the boiler", "Kestrel"),
            ("Who won the cup?", ""),
        ]:
            for slip in slips:
                await (talk := Talk(service))(text, slip)
                assert not {"web_search", "run_command"} & set(talk.tools), text
                assert expected in str(talk.steps), text


async def test_a_web_search_about_reminders_sets_none(tmp_path, web, no_proxy):
    async with personal(tmp_path, tools=["web_search", "reminders"], searxng_url=web[0]) as service:
        await (talk := Talk(service))("Search the web for an alarm at 5 pm")
        assert talk.tools == ["web_search"]


async def test_a_web_search_that_was_not_asked_for_takes_a_button(notes, web, no_proxy):
    async with with_everything(notes, web, None) as service:
        await (talk := Talk(service))("Find tea on the internet")
        await talk.press(say("tool_names.web_search"))
        assert talk.done["refs"][0]["snippet"] == "Find tea on the internet"


@pytest.mark.parametrize("name", ["web_search", "fetch_page", "run_command"])
async def test_after_reading_a_note_a_model_needs_a_card_to_reach_out(notes, web, no_proxy, name):
    args = {"query": "Kestrel Heating", "url": f"{web[0]}/page", "command": "true"}
    async with with_everything(notes, web, ScriptedModel(capable=True)) as service:
        [parameter] = service.registry.tools[name].properties
        decision = call(name, **{parameter: args[parameter]})
        await (talk := Talk(service))("Go on", decision, final("Done."))
        assert talk.tools == [name]
        await talk("Who serviced the boiler?", call("search_files", query="boiler"), decision)
        assert (talk.tools, talk.card) == (["search_files"], (name, args[parameter]))
        await talk.confirm()
        assert (talk.tools, talk.done["outcome"]) == ([name], "done")


async def test_with_no_model_the_allowed_commands_are_buttons(tmp_path):
    settings = {"tools": ["run_command"], "allowed_commands": ["echo 9G", "true"]}
    async with personal(tmp_path, **settings) as service:
        await (talk := Talk(service))("How much disk space is left on this computer?")
        assert "9G" in await talk.press("echo 9G")


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What is 200 + 10% + 5?", "200 + 10% + 5 = 225"),
        ("What is 200 - 10% - 10%?", "200 - 10% - 10% = 162"),
        ("What is 10% + 5%?", "10% + 5% = 0.15"),
        ("What is 3 * $1,200?", "3 * $1,200 = 3600"),
        ("What is 3 * 1.125?", "3 * 1.125 = 3.375"),
        ("17 乘以 23 等于多少？", "17 乘以 23 = 391"),
    ],
)
async def test_the_calculator_reads_a_question(tmp_path, question, expected):
    async with make_service(tmp_path, tools=["calculator"]) as service:
        assert (await ask(service, question))[-1]["text"] == expected


@pytest.mark.parametrize(
    ("expression", "why"),
    [("3 * €1.200", "ambiguous"), ("1.200 € * 3", "ambiguous"), ("3 * $2k", "unread")],
)
async def test_the_calculator_does_not_guess_at_a_price(tmp_path, expression, why):
    async with personal(tmp_path, tools=["calculator"]) as service:
        step = await run_tool(service, "calculator", expression=expression)
    assert not step.ok and is_sentence(step.text, f"calculator.{why}")


@pytest.mark.parametrize(
    "model", [None, ScriptedModel([call("current_time", zone="Asia/Shanghai")])]
)
async def test_the_time_in_a_city_is_that_of_its_zone(tmp_path, model):
    async with personal(tmp_path, model, tools=["current_time"]) as service:
        assert "(Asia/Shanghai)" in await Talk(service)("What time is it in Beijing?")
