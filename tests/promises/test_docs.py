"""The manual says what the product does."""

import re
import subprocess
import sys
import tomllib
from dataclasses import fields
from pathlib import Path

import orjson
import pytest
from pydantic_core import PydanticUndefined

from tests.agent.studio import chatting
from tests.support import ScriptedModel, ask, call, make_service
from toolrouter.cli import COMMANDS
from toolrouter.cli.evaluation.suite import Case
from toolrouter.config import Settings
from toolrouter.language.catalogue import Catalogue
from toolrouter.models import Limits
from toolrouter.tools.loading import load_tools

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
    (code,) = [each for each in examples if each.startswith(f"# {name}\n")]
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
        shown = ", ".join(f"`{each}`" for each in (default if type(default) is list else [default]))
    return f"| `{name}` | {shown} | {' '.join(field.description.split())} |"


def test_every_setting_and_command_is_documented():
    lines = page("settings.md").splitlines()
    assert [row(name) for name in Settings.model_fields if row(name) not in lines] == []
    assert [name for name in COMMANDS if f"| `{name}" not in page("settings.md")] == []


def test_links_lead_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", PAGES[path], re.M)
        return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}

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


def test_example_data_is_valid():
    for name in ("start.md", "search.md", "sources.md"):
        assert [Settings(**tomllib.loads(each)) for each in blocks(page(name), "toml")]
    Path("en.toml").write_text(blocks(page("languages.md"), "toml")[0], encoding="utf-8")
    assert Catalogue(Path()).say("answer.declined", "en").endswith("call us.")
    cases = [Case(**orjson.loads(each)) for each in blocks(page("evaluating.md"), "json")]
    assert cases and not any(case.model_extra for case in cases)


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("file", "question", "decision", "found"),
    [
        (
            "hours.py",
            "When does the library open?",
            call("opening_hours", place="Library"),
            "10:00",
        ),
        ("rooms.py", "Is there a room for 9 people?", call("find_room", people="9"), "the hall"),
    ],
)
async def test_example_tools_answer(tmp_path, file, question, decision, found):
    async with make_service(tmp_path, ScriptedModel([decision]), tools=[saved(file)]) as service:
        events = await ask(service, question)
    assert found in events[1]["text"]


@pytest.mark.anyio
async def test_example_tools_need_no_model(tmp_path):
    files = [saved(name) for name in ("hours.py", "rooms.py", "wishes.py")]
    async with chatting(tmp_path, bundled=files) as chat:
        assert "19:00" in (await chat.say("When does the library close?"))["text"]
        assert "The attic fits." in (await chat.say("Is there a room for 4 people?"))["text"]
        form = (await chat.say("Add the blue teapot to my wish list"))["form"]
        done = await chat.press({"tool": form["tool"], "args": {"item": "blue teapot"}})
        assert done["confirm"]["summary"] == "Add blue teapot to your wish list."
        assert "now holds: blue teapot." in (await chat.confirm(done["confirm"]))["text"]


@pytest.mark.anyio
async def test_the_example_question_gives_its_events(tmp_path):
    text = page("http.md")
    shown = [orjson.loads(each) for each in re.findall("^data: (.*)", text, re.M)]
    model = ScriptedModel([call(shown[1]["tool"], **shown[1]["args"])])
    async with make_service(tmp_path, model, tools=Settings().tools) as service:
        events = await ask(service, orjson.loads(re.search("-d '(.*)'", text)[1])["q"])
    assert events[1:] == shown[1:]


def test_the_example_that_writes_hides_its_visitor():
    (tool,) = load_tools([saved("wishes.py")])
    assert (tool.writes, tool.needs_visitor, [*tool.parameters["properties"]]) == (1, 1, ["item"])


def test_the_contributors_example_passes():
    saved("words.py")
    test = Path(saved("test_words.py"))
    test.write_text(test.read_text().replace("toolrouter_tools.words", "words"))
    line = [sys.executable, "-m", "pytest", "-o", f"pythonpath='{ROOT}' .", "-p", "no:xdist"]
    ended = subprocess.run(line, capture_output=True, text=True)
    assert "1 passed" in ended.stdout, ended.stdout
