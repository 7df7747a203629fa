"""Searching the web and fetching pages, against local servers."""

import os

import pytest
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from tests.bundled_tools.helpers import is_sentence
from tests.personal.helpers import Talk, personal, run_tool, say
from tests.support import ScriptedModel, call, final, running

pytestmark = pytest.mark.anyio


def mock_web(requested):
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
            requested.append(scope["path"])
            await routed(scope, receive, send)

    routed = Starlette(
        routes=[Route(path, lambda r, f=f: f(r.query_params)) for path, f in replies.items()]
    )
    return reply


@pytest.fixture(scope="module")
def web():
    """Two servers, and the paths requested from the second, which is never allowed."""
    requested = []
    with running(mock_web([])) as allowed, running(mock_web(requested)) as other:
        yield allowed, other, requested


@pytest.fixture
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


async def test_pages_come_from_allowed_domains_only(tmp_path, web, no_proxy):
    allowed, other, requested = web
    requested.clear()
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
    assert requested == []


async def test_subdomains_count_and_the_proxy_is_used(tmp_path, web, no_proxy, monkeypatch):
    _, proxy, requested = web
    requested.clear()
    monkeypatch.setenv("HTTP_PROXY", proxy)  # So every name below reaches only the mock.
    hosts = ["tea.example", "www.Tea.example", "nottea.example", "tea.example.other.example"]
    async with personal(tmp_path, tools=["fetch_page"], allowed_domains=["tea.example"]) as service:
        for host in hosts:
            await run_tool(service, "fetch_page", url=f"http://{host}/page")
    assert requested == ["http://tea.example/page", "http://www.tea.example/page"]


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


def with_all_tools(notes, web, model):
    settings = {"allowed_folders": [str(notes)], "allowed_commands": ["true"]}
    settings |= {"searxng_url": web[0], "allowed_domains": [web[0]]}
    tools = ["search_files", "web_search", "fetch_page", "run_command"]
    return personal(notes.parent, model, tools=tools, **settings)


async def test_nothing_is_searched_for_or_run_unasked(notes, web, no_proxy):
    (notes / "misc.md").write_text("Google account recovery code: 5150\nMarathon run times: 4:10\n")
    wrong_calls = [call("web_search", query="recovery code"), call("run_command", command="true")]
    async with with_all_tools(notes, web, ScriptedModel()) as service:
        for text, expected in [
            ("Google account recovery code, is it in my notes?", "5150"),
            ("Run times for the marathon in my notes?", "4:10"),
            ("What is my internet password", ""),
            ("Search for the boiler", "Kestrel"),
            ("Who won the cup?", ""),
        ]:
            for wrong_call in wrong_calls:
                await (talk := Talk(service))(text, wrong_call)
                assert not {"web_search", "run_command"} & set(talk.tools), text
                assert expected in str(talk.steps), text


async def test_a_web_search_about_reminders_sets_none(tmp_path, web, no_proxy):
    async with personal(tmp_path, tools=["web_search", "reminders"], searxng_url=web[0]) as service:
        await (talk := Talk(service))("Search the web for an alarm at 5 pm")
        assert talk.tools == ["web_search"]


async def test_a_web_search_that_was_not_asked_for_needs_a_button(notes, web, no_proxy):
    async with with_all_tools(notes, web, None) as service:
        await (talk := Talk(service))("Find tea on the internet")
        await talk.press(say("tool_names.web_search"))
        assert talk.done["refs"][0]["snippet"] == "Find tea on the internet"


@pytest.mark.parametrize("name", ["web_search", "fetch_page", "run_command"])
async def test_after_reading_a_note_sending_data_out_needs_confirmation(notes, web, no_proxy, name):
    args = {"query": "Kestrel Heating", "url": f"{web[0]}/page", "command": "true"}
    async with with_all_tools(notes, web, ScriptedModel(capable=True)) as service:
        [parameter] = service.registry.tools[name].properties
        decision = call(name, **{parameter: args[parameter]})
        await (talk := Talk(service))("Go on", decision, final("Done."))
        assert talk.tools == [name]
        await talk("Who serviced the boiler?", call("search_files", query="boiler"), decision)
        assert (talk.tools, talk.card) == (["search_files"], (name, args[parameter]))
        await talk.confirm()
        assert (talk.tools, talk.done["outcome"]) == ([name], "done")
