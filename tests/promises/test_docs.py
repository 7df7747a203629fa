"""The manual says what the product does."""

import re
import shlex
import tomllib
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path

import httpx
import orjson
import pytest
from pydantic_core import PydanticUndefined

from tests.agent.studio import chatting
from tests.support import command, model_server, running, serve_process, settled, write_site
from toolrouter import __all__ as exported
from toolrouter.cli import COMMANDS
from toolrouter.cli.evaluation.suite import Case
from toolrouter.config import Settings
from toolrouter.language.catalogue import Catalogue
from toolrouter.models import Limits

ROOT = Path(__file__).parents[2]
PAGES = {
    path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


def page(name):
    return PAGES[ROOT / "docs" / name]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)


def saved(name):
    """Write the Python example that starts with `# name` to a file of that name."""
    examples = blocks("\n".join(PAGES.values()), "python")
    (code,) = [code for code in examples if code.startswith(f"# {name}\n")]
    Path(name).write_text(code, encoding="utf-8")
    return name


DEFAULTS_BY_MODEL = {"slots", "daily_tokens", *(field.name for field in fields(Limits))}


def row(name):
    field = Settings.model_fields[name]
    default = field.default
    if name in DEFAULTS_BY_MODEL:
        shown = "[by model](models.md#defaults-by-model)"
    elif default is None or default is PydanticUndefined or default in ([], {}, ""):
        shown = "none"
    elif isinstance(default, bool):
        shown = "`on`" if default else "`off`"
    else:
        shown = ", ".join(f"`{item}`" for item in (default if type(default) is list else [default]))
    return f"| `{name}` | {shown} | {' '.join(field.description.split())} |"


def test_every_setting_and_command_is_documented():
    lines = page("settings.md").splitlines()
    assert [row(name) for name in Settings.model_fields if row(name) not in lines] == []
    assert [name for name in COMMANDS if f"| `{name}" not in page("settings.md")] == []


def test_links_lead_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", PAGES[path], re.M)
        return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}

    broken = []
    for path, text in PAGES.items():
        prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", text)
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = (path.parent / file).resolve() if file else path
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{path.name}: {file}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert [path.name for path in ROOT.glob("docs/*.md") if f"docs/{path.name}" not in readme] == []


def test_what_earlier_manuals_showed_is_still_documented():
    manual = "\n".join(PAGES.values())
    for release in Path(__file__).parent.glob("manual-*.toml"):
        shown = tomllib.loads(release.read_text(encoding="utf-8"))
        fields = [field for event in shown["events"].values() for field in event]
        names = [*shown["names"], *shown["settings"], *shown["commands"], *fields, *exported]
        assert [name for name in names if not re.search(rf"[`@.]{name}\b", manual)] == []


def test_example_data_is_valid():
    for name in ("start.md", "sources.md"):
        assert [Settings(**tomllib.loads(text)) for text in blocks(page(name), "toml")]
    settings, catalogue = blocks(page("search.md"), "toml")
    assert Settings(**tomllib.loads(settings)).boost
    Path("en.toml").write_text(catalogue, encoding="utf-8")
    assert Catalogue(Path()).say("answer.declined", "en").endswith("call us.")
    (lines,) = blocks(page("evaluating.md"), "json")
    cases = [Case(**orjson.loads(line)) for line in lines.splitlines()]
    assert cases and not any(case.model_extra for case in cases)


def transcript(text, marker):
    """Each `$` command of the console example that holds `marker`, with the lines below it."""
    (example,) = [block for block in blocks(text, "console") if marker in block]
    return [step.splitlines() for step in re.split(r"(?m)^\$ ", example)[1:]]


@contextmanager
def hosted_model(reply_to):
    """A stand-in, and a function that gives a documented command's arguments for it.

    `reply_to` gets the last message of each prompt. Those messages gather in the list.
    """
    messages = []

    def reply(body):
        messages.append(body["messages"][-1]["content"])
        return orjson.dumps(reply_to(messages[-1])).decode()

    with running(model_server(reply)) as url:
        values = {"$URL": f"{url}/v1", "$MODEL": "scripted", "$KEY": "a-key-for-the-stand-in"}

        def arguments(line):
            words = shlex.split(line.partition("toolrouter ")[2].removesuffix("&"))
            return [*(values.get(word, word) for word in words), "--embedder", "none"]

        yield arguments, messages


def test_the_readme_shows_real_events():
    (serve,), (curl, *shown) = transcript(PAGES[ROOT / "README.md"], "curl")
    saved("stock.py")
    replies = [
        {"calls": [{"tool": "check_stock", "args": {"product": "teapot"}}]},
        {"final": "Yes, we have 4 teapots."},
    ]
    with (
        hosted_model(lambda _: replies.pop(0)) as (arguments, _),
        serve_process(*arguments(serve)[1:]) as (url, _),
    ):
        settled(url)
        response = httpx.post(f"{url}/agent/chat", content=re.search("-d '(.*)'", curl)[1])
    sent = "\n".join(line for line in response.text.splitlines() if line.startswith("data:"))
    ids = re.compile(r"[0-9a-f]{32}|\w+…")
    assert ids.sub("ID", sent) == ids.sub("ID", "\n".join(shown))


def test_a_hosted_model_finds_a_slot_and_books_it():
    ((line, question, *shown),) = transcript(page("tools.md"), "salon.py")
    saved("salon.py")
    shown.remove("Go ahead? [y/N] y")  # Only a terminal shows the prompts.

    def decide(message):
        if evening := re.search(r"Slot (\S+): .* 18:00", message):
            return {"tool": "book_slot", "args": {"slot_id": evening[1], "name": "Ann"}}
        return {"tool": "find_slots", "args": {"day": "2031-05-07"}}

    with hosted_model(decide) as (arguments, messages):
        environment = dict([line.split()[0].split("=")])
        typed = f"{question.removeprefix('> ')}\ny\n"
        printed = command(*arguments(line), env=environment, input=typed).stdout
    assert list(filter(None, printed.splitlines())) == shown
    assert len(messages) == 2
    assert re.search("time zone CES?T", messages[0])


def test_questions_are_paid_for_once():
    (index, summary), (ask, *answer) = transcript(page("search.md"), "--questions")
    site = write_site(Path("site"))

    def write_questions(message):
        passages = re.findall(r'(?s)<passage number="(\d+)">(.*?)</passage>', message)
        refund = ["How can I get my money back?"]
        return {number: refund if "five working" in text else [] for number, text in passages}

    with hosted_model(write_questions) as (arguments, messages):
        assert command("index", site, "--embedder", "none").returncode == 0
        assert "\n".join(answer) not in command(*arguments(ask)).stdout
        assert summary.partition(" for ")[0] in command(*arguments(index)).stdout
        assert "\n".join(answer) in command(*arguments(ask)).stdout
        write_site(site, {"plans.md": "# Plans\n\nThe team plan costs $45 a month.\n"})
        assert command(*arguments(index)).returncode == 0
    assert [message.count("<passage ") for message in messages] == [6, 1]


@pytest.mark.anyio
async def test_example_tools_need_no_model(tmp_path):
    files = [saved(name) for name in ("stock.py", "rooms.py", "salon.py")]
    async with chatting(tmp_path, bundled=files) as chat:

        async def reach(message, tool):
            """The tool's ending, with at most one button pressed."""
            done = await chat.say(message)
            buttons = [choice for choice in done.get("choices", []) if choice["tool"] == tool]
            has_started = any(step["tool"] == tool for step in chat.steps)
            return done if has_started else await chat.press(buttons[0])

        assert "4 teapots" in (await reach("Is the teapot in stock?", "check_stock"))["text"]
        assert "attic" in (await reach("Is there a room for 4 people?", "find_room"))["text"]
        free = await reach("Any free appointments on 2031-05-07?", "find_slots")
        *_, evening = (await chat.press(free["choices"][0]))["choices"]
        form = (await chat.press(evening))["form"]
        assert form["tool"] == "book_slot"
        card = (await chat.say("Ann"))["confirm"]
        assert card["args"] == {"slot_id": "S0507-18", "name": "Ann"}
        assert (await chat.confirm(card))["text"].startswith("You are booked, Ann.")
