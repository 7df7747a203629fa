"""Searching with the real embedders, and scoring the small suites."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from tests.search.sites import embedded, index, pages_for
from tests.support import PAGES, ask, make_service
from toolrouter.cli.evaluation.suite import read_suite
from toolrouter.search import Asker
from toolrouter.search.download import model_folder
from toolrouter.search.encoders import Reranker
from toolrouter.search.loader import ENGLISH, load_embedder
from toolrouter_web import DEMO

SUITES = Path(__file__).parent / "suites"
MUSEUM = (
    "# Museum\n\nThe founder of the museum is the subject of many books. "
    "Ada Quill established the museum in 1921."
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pages = PAGES | {"museum.md": MUSEUM}
    return embedded(index(tmp_path_factory.mktemp("vectors"), pages, embedder="auto"))


@pytest.mark.parametrize(
    ("q", "page"),
    [("Can I get my money back?", "refunds.md"), ("When is a package sent?", "shipping.md")],
)
def test_a_paraphrase_finds_the_page(site, q, page):
    assert site.answer(q).refs[0].page == page


@pytest.mark.anyio
async def test_a_crowd_gets_the_answers_that_each_would_get_alone(tmp_path):
    crowd = [
        f"{q} It was ${n}." for n in range(10) for q in ("Money back?", "Gift wrap?", "Plans?")
    ]
    async with make_service(tmp_path, embedder="auto") as service:
        await service.status.ready(timeout=120)
        alone = [await service.search.find(q) for q in crowd]
        searches = [service.search.find(q, Asker(client=q)) for q in crowd]
        assert await asyncio.gather(*searches) == alone


@pytest.mark.anyio
async def test_one_visitors_many_searches_do_not_go_before_anothers(tmp_path):
    site, ended = index(tmp_path, PAGES), []

    async def search(client):
        await site.find("refunds " * 100, Asker(client=client))
        ended.append(client)

    await asyncio.gather(*(search(f"2001:db8::{n}") for n in range(40)), search("192.0.2.1"))
    assert ended.index("192.0.2.1") < 20


@pytest.mark.anyio
async def test_a_search_that_fails_says_so(tmp_path):
    async with make_service(tmp_path) as service:
        await service.status.ready()
        service.store.db.execute("DROP TABLE passage_questions")
        done = (await ask(service, "How long do refunds take?"))[-1]
    assert done["text"] == service.answers.catalogue.say("tool.broke", "en")


def test_an_english_embedder_has_no_vote_on_chinese(tmp_path):
    site = embedded(index(tmp_path, PAGES, embedder=ENGLISH))
    assert pages_for(site, "退款") == ["zh/refunds.md"]
    assert pages_for(site, "天气") == []


def test_a_reranker_reads_only_passages_that_score_alike(tmp_path, monkeypatch):
    read, score = [], Reranker.score
    monkeypatch.setattr(Reranker, "score", lambda *given: read.append(given[2]) or score(*given))
    twins = {f"{n}.md": f"# Opening\n\nThe museum opened in 192{n}." for n in range(6)}
    site = embedded(index(tmp_path, PAGES | twins, embedder="auto", reranker="auto"))
    assert "five working days" in site.answer("How long do refunds to a card take?").text
    assert read == []
    assert "The museum opened" in site.answer("When did the museum open?").text
    assert len(read) == 4
    texts = ("Lima is Peru's capital.", "Tea.")
    right, wrong = (site.loader.reranker.score("What is the capital of Peru?", t) for t in texts)
    assert right > 0 > wrong


def test_words_come_first_and_only_changed_passages_are_embedded(tmp_path):
    site = index(tmp_path, PAGES, embedder=ENGLISH)
    site.load()
    assert site.pending() == 6
    assert site.answer("How long do refunds take?").refs[0].page == "refunds.md"
    assert embedded(site).pending() == 0
    assert pages_for(site, "When is a package sent?")[0] == "shipping.md"

    (tmp_path / "site" / "shipping.md").unlink()
    index(tmp_path, {"refunds.md": PAGES["refunds.md"] + "\n## Pets\n\nDogs are welcome.\n"})
    assert site.pending() == 1
    assert "shipping.md" not in pages_for(site, "When is a package sent?")
    assert embedded(site).search("puppy")[0].ref.heading == "Pets"


def test_the_runtime_keeps_no_telemetry(tmp_path):
    load_embedder(ENGLISH)
    script = (
        f"from toolrouter.search.encoders import Embedder; Embedder({str(model_folder(ENGLISH))!r})"
    )
    usual = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    env = usual | {"XDG_CACHE_HOME": str(tmp_path), "HF_HUB_CACHE": HF_HUB_CACHE}
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
    assert not (tmp_path / "Microsoft").exists()


@pytest.mark.parametrize(
    ("name", "embedder", "answered", "declined"),
    [
        ("demo-en", "auto", 0.95, 0.75),
        ("demo-zh", "auto", 0.95, 0.75),
        ("demo-en", "none", 0.78, 0.75),
        ("demo-zh", "none", 0.9, 0.75),
        ("five-en", ENGLISH, 0.9, 0.85),
        ("five-en", "none", 0.73, 0.9),
        ("five-zh", "none", 0.8, 0.5),
    ],
)
def test_small_sites_answer_what_they_cover(tmp_path, demo, name, embedder, answered, declined):
    suite = read_suite(SUITES / name)
    site = demo
    if embedder != "auto":
        site = index(tmp_path, sources=[str(suite.pages or DEMO)], embedder=embedder)
        site.load()
        site.embed_all()
    found = [(case, site.answer(case.q, Asker(case.history)).text) for case in suite.cases]
    assert fmean(bool(text) for case, text in found if case.pages) >= answered
    assert fmean(not text for case, text in found if case.decline) >= declined


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return embedded(index(tmp_path_factory.mktemp("demo"), sources=[str(DEMO)], embedder="auto"))


@pytest.mark.parametrize(
    ("q", "anchor"),
    [("How do I reset my password?", "password"), ("my mug showed up broken", "damaged")],
)
def test_everyday_words_find_the_section_within_one_tap(demo, q, anchor):
    found = demo.answer(q)
    assert any(ref.url.endswith(anchor) for ref in found.refs + found.related)


def test_another_subject_is_never_sure_and_a_decline_offers_nothing(demo):
    for q in ("How do I reset my router?", "What does a Tesla cost?"):
        assert not demo.answer(q).sure
    found = demo.answer("What is the weather in Paris?")
    assert (found.text, found.related) == ("", [])
    assert found.sections(12_000)  # A capable model may know better.


@pytest.mark.parametrize(
    ("q", "fact"),
    [
        ("how do I ring you", "555 0100"),
        ("whats ur email", "hello@kiln.example"),
        ("what is this place?", "A pottery studio"),
    ],
)
def test_contact_details_and_the_description_are_found_in_loose_words(tmp_path, q, fact):
    footer = (
        "<footer>Phone: 020 555 0100 <a href='mailto:hello@kiln.example'>hello@kiln.example</a>"
    )
    head = "<title>Kiln</title><meta name=description content='A pottery studio in Leeds.'>"
    pages = {
        "index.html": f"{head}<main><h1>Kiln</h1><p>Throw, glaze, fire.</p></main>{footer}",
        "fees.html": f"<main><h1>Fees</h1><p>A class costs £20, with clay.</p></main>{footer}",
    }
    assert fact in embedded(index(tmp_path, pages, embedder="auto")).answer(q).text
