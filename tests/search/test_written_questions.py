"""A capable model writes questions for each passage."""

import asyncio
import json
import re

import pytest

from tests.admin.console.owner import console, text_of
from tests.search.sites import embedded, index
from tests.support import command, model_server, running, wait_until, write_site
from toolrouter.config import Settings
from toolrouter.errors import ModelError
from toolrouter.models import Model
from toolrouter.search import Asker, Page, Section, writer
from toolrouter.search.suggest import Suggester

pytestmark = pytest.mark.anyio
SITE = {f"{n}.md": f"# Hall {n}\n\nIt was painted in 19{n:02}." for n in range(7)}
SITE["terms.md"] = "# Terms\n\nNotice of termination is due ten days before renewal."
QUESTION = "How do I stop paying every month, zebra?"


class Writer(Model):
    """Each of its `faults` spoils one call: it is raised, or is the reply. None spoils nothing."""

    def __init__(self, *faults):
        super().__init__()
        self.name, self.state, self.capable = "writer", "ready", True
        self.faults, self.read = list(faults), []

    async def decide(self, prompt):
        prompt.usage.read = 100
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, Exception):
            raise fault
        found = re.findall(r'(?s)number="(\d+)">(.*?)</passage>', prompt.messages[-1]["content"])
        self.read += [text for _, text in found]
        lists = {n: [QUESTION if "Notice" in text else "Which colour?"] for n, text in found}
        return fault or f"```json\n{json.dumps(lists)}\n```"


async def write(site, model, **settings):
    writing = writer.QuestionWriter(site, model, Settings(**settings))
    await writing.write_all()
    return writer.progress(site).written, writing.problem


async def test_questions_are_searched_by_words_and_meaning_and_never_shown(tmp_path):
    site = index(tmp_path, SITE, embedder="auto")
    assert await write(site, Writer()) == (8, "")
    assert writer.progress(site).tokens == 200
    by_words = site.answer("stop paying")
    by_meaning = embedded(site).answer("I want no more monthly charges")
    for found in (by_words, by_meaning):
        assert found.refs[0].page == "terms.md"
        assert "zebra" not in repr(found)
    assert Suggester(site).suggest("zebra", signed_in=False) == ([], [])


async def test_only_a_changed_passage_is_written_again(tmp_path):
    site, model = index(tmp_path, SITE), Writer()
    await write(site, model)
    model.read.clear()
    index(tmp_path, {"terms.md": SITE["terms.md"] + "\n\n## Fees\n\nThere are none."})
    assert await write(site, model) == (9, "")
    assert [text.strip() for text in model.read] == ["Terms › Fees\nThere are none."]
    assert site.search("zebra")[0].ref.heading == "Terms"

    index(tmp_path, {"terms.md": "# Terms\n\nThere are none."})
    assert site.search("zebra") == []
    assert "zebra" not in str(site.store.db.execute("SELECT * FROM written_questions").fetchall())


@pytest.mark.parametrize(
    "fault", [ModelError("It is down."), "I cannot.", '{"1": "Why?", "2": [1]}', "[[" * 5000]
)
async def test_after_a_failure_what_was_written_stays_and_the_rest_follows(tmp_path, fault):
    site, model = index(tmp_path, SITE), Writer(None, fault)
    written, problem = await write(site, model)
    assert (written, bool(problem)) == (6, True)
    assert "ten days" in site.answer("termination").text
    assert await write(site, model) == (8, "")


async def test_half_of_the_days_tokens_are_left_for_visitors(tmp_path):
    written, problem = await write(index(tmp_path, SITE), Writer(), daily_tokens=200)
    assert (written, "daily_tokens" in problem) == (6, True)


async def test_a_small_model_is_not_asked(tmp_path):
    model = Writer()
    model.capable = False
    written, problem = await write(index(tmp_path, SITE), model)
    assert (written, "counts as small" in problem, model.read) == (0, True, [])


async def test_a_call_gives_way_to_a_visitor(tmp_path):
    site, busy, began = index(tmp_path, SITE), [], asyncio.Event()

    class Slow(Writer):
        async def decide(self, prompt):
            if not began.is_set():
                began.set()
                await asyncio.sleep(3600)
            assert not busy
            return await super().decide(prompt)

    writing = writer.QuestionWriter(site, Slow(), Settings(), lambda: bool(busy))
    task = asyncio.create_task(writing.write_all())
    await began.wait()
    busy.append("a visitor")
    await asyncio.sleep(1)
    busy.clear()
    await task
    assert writer.progress(site).written == 8


async def test_a_private_pages_questions_stay_private(tmp_path):
    site = index(tmp_path, {"a.md": SITE["0.md"]}, embedder="auto")
    site.update("put", [Page("t", "/t", "T", [Section([], "", "Notice is due.")], private=True)])
    await write(site, Writer())
    embedded(site)
    assert site.answer(QUESTION, Asker(signed_in=True)).refs[0].page == "t"
    assert "Notice" not in repr(site.answer(QUESTION))


async def test_a_private_fact_cannot_slip_into_a_public_passages_questions(tmp_path):
    class Mixer(Writer):
        async def decide(self, prompt):
            texts = re.findall(r"(?s)>\n(.*?)</passage>", prompt.messages[-1]["content"])
            return json.dumps({n + 1: [" ".join(texts)] for n in range(len(texts))})

    site = index(tmp_path, {"a.md": SITE["0.md"]})
    site.update("put", [Page("t", "/t", "T", [Section([], "", "Code zebra.")], private=True)])
    assert await write(site, Mixer()) == (2, "")
    assert site.search("zebra", Asker(signed_in=True))
    assert site.search("zebra") == []


async def test_a_passage_on_two_pages_is_no_failure(tmp_path):
    site = index(tmp_path, {"a/hall.md": SITE["0.md"], "b/hall.md": SITE["0.md"]})
    assert await write(site, Writer()) == (2, "")


def test_the_service_writes_in_the_background_and_the_console_shows_how_far(tmp_path):
    with console(tmp_path, Writer(), pages=SITE, questions=True) as owner:
        wait_until(lambda: "8 of 8 passages have them" in text_of(owner.get("/admin/sources")))
        assert "Tokens spent: 200" in text_of(owner.get("/admin/sources"))


def test_an_owner_pays_once_with_index_and_searches_with_no_model(tmp_path):
    site = write_site(tmp_path / "site", {"terms.md": SITE["terms.md"]})
    reply, usual = json.dumps({"1": [QUESTION]}), ("--data", "data", "--embedder", "none")
    with running(model_server([reply], answer=reply)) as url:
        model = ("--model-url", f"{url}/v1", "--model", "scripted", "--model-size", "capable")
        done = command("index", site, "--questions", "on", *model, *usual)
    assert "1 of 1 passages have questions" in done.stdout, done.stderr
    assert "ten days" in command("search", "stop paying", *usual).stdout
