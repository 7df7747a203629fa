"""The demo's shipped questions, its paste tool, and the advice on its home page."""

import html
import re
import shlex

import httpx
import pytest

from tests.support import ask, chat, events_of, free_port, serve_process, settled
from toolrouter.assembly import assemble
from toolrouter.config import load
from toolrouter.ingest.demo import shipped_questions
from toolrouter.language.catalogue import Catalogue
from toolrouter.language.text import has_unspaced_script
from toolrouter.search import passages

pytestmark = pytest.mark.anyio
QUICK = ("--model", "none", "--embedder", "none")


def demo_in(folder):
    return assemble(load(data=folder, demo=True, model="none", embedder="none", quota="none"))


async def indexed_passages(service):
    await service.status.ready(timeout=120)
    db = service.search.store.db.conn
    return passages.read(db, [key for (key,) in db.execute("SELECT id FROM passages")])


@pytest.fixture(scope="module")
async def service(tmp_path_factory):
    async with demo_in(tmp_path_factory.mktemp("data")) as service:
        yield service


async def test_every_passage_has_questions_in_its_language(service):
    indexed = await indexed_passages(service)
    assert [passage.ref.url for passage in indexed if len(passage.questions) < 4] == []
    assert shipped_questions().keys() == {passage.ref.url for passage in indexed}
    for url, questions in shipped_questions().items():
        assert {has_unspaced_script(text) for text in questions} == {url.startswith("/zh/")}, url


async def test_a_second_start_stores_no_question_twice(tmp_path):
    counts = []
    for _ in range(2):
        async with demo_in(tmp_path) as service:
            counts.append([len(passage.questions) for passage in await indexed_passages(service)])
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    ("q", "url"), [("any vacancies?", "/about#jobs"), ("可以报销吗", "/zh/orders#invoices")]
)
async def test_a_word_that_only_the_questions_have_finds_its_section(service, q, url):
    assert (await ask(service, q))[-1]["refs"][0]["url"] == url


@pytest.mark.parametrize(
    ("text", "shown", "verdict", "count"),
    [
        ("Tea, *then*  <code>!", "Tea, *then*  <code>!", "fits", 20),
        ("Happy birthday, dear Jo", "Happy birthday, dear", "too_long", 23),
        ("Hi 👩‍💻", "Hi 👩‍💻", "fits", 4),
    ],
)
async def test_an_engraving_is_shown_as_far_as_it_fits(service, text, shown, verdict, count):
    done = (await ask(service, f"Preview this engraving: {text}"))[-1]
    said = Catalogue().say(f"shop.{verdict}", "en", count=count, most=20)
    assert done["code"] == f"{shown}\n\n{said}"


def test_the_home_pages_advice_keeps_the_demo_and_its_shop(tmp_path):
    with serve_process(*QUICK, cwd=tmp_path) as (url, _):
        advice = html.unescape(re.sub("<[^>]*>", "", httpx.get(url).text))
    flags = shlex.split(re.search(r"such as (--origins .*)\.\n", advice)[1])
    with serve_process(*QUICK, *flags, cwd=tmp_path) as (url, _):
        settled(url)
        for origin in (flags[1], url):
            assert chat(url, "How long do refunds take?", {"Origin": origin})[-1]["refs"]
        assert httpx.post(f"{url}/shop/api/sign-in").json()["token"]
        body = shlex.split(re.search(r"curl .*'", advice)[0])[-1]
        done = events_of(httpx.post(f"{url}/agent/chat", content=body))[-1]
        assert "Small Server" in done["text"]


def test_a_handover_is_added_to_the_demo(tmp_path):
    inbox = f"http://127.0.0.1:{free_port()}/inbox"
    flags = ("--handover-url", inbox, "--handover-secret", "a-long-secret-" * 3)
    with serve_process(*QUICK, *flags, cwd=tmp_path) as (url, _):
        assert httpx.get(f"{url}/shop").status_code == 200
        assert httpx.post(f"{url}/shop/api/sign-in").json()["token"]
        assert "handover" in httpx.get(f"{url}/agent/meta").json()["features"]
