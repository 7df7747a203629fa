"""A program that follows a release's manual goes on working, bar the changelog's steps."""

import json
import time
import tomllib
from pathlib import Path

import httpx
import jwt
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from websockets.sync.client import connect

import toolrouter
import toolrouter.testing
from tests.cli.running import run
from tests.support import call as decision
from tests.support import chat, events_of, model_server, running, settled, write_site

TEXTS = {
    release: Path(__file__).with_name(f"manual-{release}.toml").read_text(encoding="utf-8")
    for release in ("0.1.0", "0.2.0")
}
MANUALS = {release: tomllib.loads(text) for release, text in TEXTS.items()}
SHOWN, ADDED = MANUALS.values()
SETTINGS = SHOWN["settings"] | ADDED["settings"]
COMMANDS = [line for manual in MANUALS.values() for line in manual["commands"].items()]
TOKEN, SECRET = SHOWN["settings"]["admin_token"], SHOWN["settings"]["identity_secret"]
OWNER = {"Authorization": f"Bearer {TOKEN}"}
REFUNDS = "How long do refunds to a card take?"
TOOLS = '''
from toolrouter import Context, Ref, Result, Tool, ToolError, Visitor, tool


@tool(examples=["Add the blue teapot to my wish list"], writes=True, identifiers=[], store="wishes")
def add_wish(item: str, visitor: Visitor, context: Context) -> Result:
    """Add an item to the visitor's wish list."""
    context.store[visitor.id] = wishes = [*context.store.get(visitor.id, []), item]
    return Result(f"{visitor.claims['sub']} wishes for: {', '.join(wishes)}.", final=True)


@tool(name="look", description="Look.", timeout=60, max_chars=500, cacheable=False, personal=False)
def anything(context: Context) -> Result:
    found = [context.question, context.language, context.pages(1), context.search("refunds", 1)]
    return Result(f"{len(found)} {context.setting('rounds')}", [Ref("Visiting", "/visit")])


async def fail(people):
    raise ToolError("No room fits.")


NUMBER = {"type": "object", "properties": {"people": {"type": "integer"}}, "required": ["people"]}
TOOLS = [Tool(name="room", description="Find a room.", parameters=NUMBER, run=fail, examples=[])]
'''


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    (folder / "own.py").write_text(TOOLS)
    return {
        "sources": [write_site(folder / "site")],
        "data": folder / "data",
        "tools": [folder / "own.py", *SHOWN["settings"]["tools"]],
        "embedder": "none",
        "admin_token": TOKEN,
        "identity_secret": SECRET,
    }


@pytest.fixture(scope="module")
def url(settings):
    with running(toolrouter.create_app(model="none", **settings)) as url:
        settled(url)
        yield url


def check(event):
    for manual in MANUALS.values():
        assert event.keys() >= set(manual["events"].get(event["type"], ()))
        assert all(ref.keys() >= set(manual["ref"]) for ref in event.get("refs", ()))


def test_the_names_import():
    assert [name for name in SHOWN["names"] + ADDED["names"] if not hasattr(toolrouter, name)] == []


@pytest.mark.parametrize(("command", "arguments"), COMMANDS)
def test_a_command_takes_its_flags_and_every_setting(command, arguments):
    flags = [
        part
        for name, value in SETTINGS.items()
        for each in (value if isinstance(value, list) else [value])
        for part in (f"--{name.replace('_', '-')}", each)
    ]
    # Settings are read once the whole line is understood, and this file ends the run there.
    ended = run(command, *arguments.split(), *flags, "--config", "absent.toml")
    assert (ended.returncode, ended.stderr[:23]) == (2, "Cannot read absent.toml")


@pytest.mark.parametrize("way", ["file", "environment"])
@pytest.mark.parametrize("release", MANUALS)
def test_every_setting_takes_its_value(way, release, monkeypatch):
    if way == "file":
        text = TEXTS[release].partition("[settings]")[2]
        Path("toolrouter.toml").write_text(text.replace("[tables]", "").replace("tables.", ""))
    else:
        for name, value in MANUALS[release]["settings"].items():
            text = ",".join(value) if isinstance(value, list) else str(value)
            monkeypatch.setenv(f"TOOLROUTER_{name.upper()}", text)
    ended = run("extract", write_site(Path("site")) / "plans.md")
    assert (ended.returncode, ended.stderr, "$40" in ended.stdout) == (0, "", True)


def test_every_way_of_asking_gives_the_events(url):
    first = chat(url, REFUNDS)
    history = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hello."}]
    with connect(f"ws{url[4:]}/ws/chat") as socket:
        socket.send(json.dumps({"q": REFUNDS, "token": TOKEN}))
        frames = [json.loads(socket.recv(120))]
        while frames[-1]["type"] not in ("done", "error"):
            frames.append(json.loads(socket.recv(120)))
    carried_on = chat(url, REFUNDS, session=first[0]["session"])
    fetched = events_of(httpx.get(f"{url}/agent/chat", params={"q": REFUNDS}))

    assert carried_on[0]["session"] == first[0]["session"]
    for events in (
        first,
        frames,
        carried_on,
        fetched,
        chat(url, REFUNDS, history=history, large=True),
    ):
        assert {event["type"] for event in events} == {"meta", "tool", "delta", "done"}
        assert (events[-1]["kind"], events[-1]["refs"][0]["url"]) == ("quoted", "/refunds#cards")
        for event in events:
            check(event)


def test_the_other_routes_answer(url):
    with httpx.Client(base_url=url, follow_redirects=True) as client:
        meta = client.get("/agent/meta").json()
        assert meta.keys() >= set(SHOWN["meta"])
        assert all(tool.keys() >= set(SHOWN["meta_tool"]) for tool in meta["tools"])
        assert client.get("/agent/health").json().keys() >= set(SHOWN["health"])
        asked = {"q": "refunds", "k": 1}
        for found in (
            client.get("/agent/search", params=asked),
            client.post("/agent/search", json=asked),
        ):
            assert [ref["page"] for ref in found.json()["refs"]] == ["refunds.md"]
        rating = {"id": chat(url, REFUNDS)[0]["id"], "helpful": True, "comment": "Thanks"}
        assert client.post("/agent/feedback", json=rating).is_success
        assert client.get("/agent/chat?q=hi", headers={"Last-Event-ID": "1"}).status_code == 204
        blank = client.post("/agent/chat", json={"q": " "})
        assert (blank.status_code, blank.json()["code"]) == (400, "malformed")
        check(blank.json())
        for path in (
            "/",
            "/agent/widget.js",
            "/agent/pulse",
            "/agent/openapi.json",
            "/admin",
            "/metrics",
        ):
            assert client.get(path, headers=OWNER).status_code == 200, path
        assert client.get("/metrics").status_code == 401


@pytest.mark.parametrize(
    ("tool", "args", "text"),
    [
        ("calculator", {"expression": "6*7"}, "42"),
        ("convert_units", {"value": 2, "from_unit": "km", "to_unit": "m"}, "000"),
        ("current_time", {"zone": "Asia/Tokyo"}, "Tokyo"),
        ("kb_search", {"q": "team plan"}, "$40"),
        ("look", {}, "4 2"),
        ("room", {"people": 9}, "No room fits."),
    ],
)
def test_tools_run(url, tool, args, text):
    ran = httpx.post(f"{url}/debug/tool/run", json={"tool": tool, "args": args}, headers=OWNER)
    assert text in ran.json()["text"]
    assert "refs" in ran.json()


def test_a_signed_in_visitor_confirms_an_action(settings):
    token = jwt.encode({"sub": "visitor-1", "exp": time.time() + 600}, SECRET)
    visitor = {"Authorization": f"Bearer {token}"}
    with (
        running(model_server([decision("add_wish", item="blue teapot")])) as model,
        running(toolrouter.create_app(model_url=f"{model}/v1", **settings)) as url,
    ):
        settled(url)
        meta, *_, done = chat(url, "Add the blue teapot to my wish list", visitor)
        assert (done["kind"], done["confirm"].keys() >= {"id", "tool", "args"}) == ("confirm", True)
        body = {"session": meta["session"], "id": done["confirm"]["id"], "approve": True}
        events = events_of(httpx.post(f"{url}/agent/confirm", json=body, headers=visitor))
    assert "visitor-1 wishes for: blue teapot." in events[-1]["text"]


def test_pages_are_put_and_suggested(url):
    page = {"url": "/kayaks", "title": "Kayaks", "date": "2024-03-05", "markdown": "A kayak is $9."}
    with httpx.Client(base_url=url, headers=OWNER) as client:
        assert client.put("/admin/pages", json=page).json() == {"url": "/kayaks", "indexed": True}
        assert client.get("/agent/suggest?q=kaya").json().keys() >= {"refs", "marks"}
        assert "$9" in chat(url, "Summarise this page", page="/kayaks")[-1]["text"]
        assert client.delete("/admin/pages?url=/kayaks").json() == {"removed": True}


def test_a_form_names_its_tool_and_the_card_has_a_state(url):
    token = jwt.encode({"sub": "visitor-2", "exp": time.time() + 600}, SECRET)
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}) as client:
        call = {"tool": "add_wish", "args": {"item": "red mug"}}
        meta, *_, done = events_of(client.post("/agent/chat", json=call))
        cards = client.post("/agent/cards", json={"session": meta["session"]})
    assert (done["kind"], done["confirm"]["id"] in cards.text) == ("confirm", True)


@pytest.mark.anyio
async def test_an_assistant_answers_in_python(tmp_path):
    def shout(text: toolrouter.Verbatim) -> str:
        """Put a text in capitals."""
        return text.upper()

    def find_room(people: int) -> toolrouter.Result:
        """Find a meeting room for so many people."""
        return toolrouter.Result("Only the hall fits.", final=True)

    model = toolrouter.testing.ScriptedModel([{"tool": "find_room", "args": {"people": 9}}])
    settings = {"tools": [find_room, shout], "model": model, "embedder": "none", "data": tmp_path}
    async with toolrouter.Assistant(**settings) as assistant:
        events = [event async for event in assistant.ask("Find a meeting room for 9 people")]
        assert (events[-1].type, events[-1].text) == ("done", "Only the hall fits.")
        await assistant.put("/kayaks", title="Kayaks", markdown="A kayak costs $9 an hour.")
        asking = assistant.ask("What does a kayak cost?", visitor=toolrouter.Visitor("ann"))
        assert [ref.url for ref in [event async for event in asking][-1].refs] == ["/kayaks"]
        assert await assistant.remove("/kayaks")
    assert toolrouter.decode("退款需要五个工作日到账。".encode("gbk")) == "退款需要五个工作日到账。"


def test_a_mounted_application_knows_its_sites_visitors(tmp_path):
    def my_account(visitor: toolrouter.Visitor) -> str:
        """Say which account is signed in."""
        return f"You are signed in as {visitor.id}."

    settings = {"tools": [my_account], "model": "none", "embedder": "none", "data": tmp_path}
    helper = toolrouter.create_app(identify=lambda request: toolrouter.Visitor("ann"), **settings)
    with running(Starlette(routes=[Mount("/help", helper)])) as url:
        reply = httpx.post(f"{url}/help/agent/chat", json={"tool": "my_account", "args": {}})
    assert events_of(reply)[-1]["text"] == "You are signed in as ann."
    assert isinstance(helper.state.assistant, toolrouter.Assistant)
