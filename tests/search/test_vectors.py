"""Searching with the real embedder and reranker, and scoring the small suites."""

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
from toolrouter.errors import ToolrouterError
from toolrouter.evaluate.suite import read_suite
from toolrouter.search import Asker
from toolrouter.search.encoders import Reranker
from toolrouter.search.meaning import PAIRS
from toolrouter_web import DEMO

SUITES = Path(__file__).parent / "suites"
ENGLISH = PAIRS["english"][0]
MUSEUM = (
    "# Museum\n\nThe founder of the museum is the subject of many books. "
    "Ada Quill established the museum in 1921."
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pages = PAGES | {"museum.md": MUSEUM}
    return embedded(index(tmp_path_factory.mktemp("vectors"), pages, embedder=ENGLISH))


@pytest.mark.parametrize(
    ("q", "page"),
    [("Can I get my money back?", "refunds.md"), ("When is a package sent?", "shipping.md")],
)
def test_a_paraphrase_finds_the_page(site, q, page):
    assert site.find(q).refs[0].page == page


@pytest.mark.anyio
async def test_a_crowd_is_answered_without_the_reranker(tmp_path, monkeypatch):
    read, score, crowd = [], Reranker.score, [f"Can I get my ${n} back?" for n in range(20, 80)]
    monkeypatch.setattr(Reranker, "score", lambda *given: read.append(given[1]) or score(*given))
    async with make_service(tmp_path, embedder=ENGLISH) as service:
        await ask(service, "When is a package sent?")
        answers = await asyncio.gather(*(ask(service, f"Refunds: {q}") for q in crowd))
        await ask(service, "Is there a free plan?")
    assert {events[-1]["refs"][0]["page"] for events in answers} == {"refunds.md"}
    assert sum("back" in q for q in read) < len(crowd)
    assert {"When is a package sent?", "Is there a free plan?"} <= {*read}


def test_an_english_embedder_has_no_vote_on_chinese(site):
    assert pages_for(site, "退款") == ["zh/refunds.md"]
    assert pages_for(site, "天气") == []


def test_the_reranker_prefers_the_text_that_answers(site):
    q = "In what year was the museum founded by its founder?"
    assert "1921" in site.find(q).text
    scores = site.reranker.score(
        "What is the capital of Peru?", ["Lima is Peru's capital.", "Tea."]
    )
    assert scores[0] > 0 > scores[1]


def test_the_reranker_gives_a_second_opinion_on_a_doubtful_match(site, tmp_path):
    alone = embedded(
        index(tmp_path, PAGES | {"museum.md": MUSEUM}, embedder=ENGLISH, reranker="none")
    )
    covered, other = (
        "What did Quill set up, and was it before the war?",
        "Which day is best for fishing?",
    )
    assert site.find(covered).strength > alone.find(covered).strength + 0.05
    assert site.find(other).strength < alone.find(other).strength - 0.05


def test_words_come_first_and_only_changed_passages_are_embedded(tmp_path):
    site = index(tmp_path, PAGES, embedder=ENGLISH, reranker="none")
    site.load()
    assert site.pending() == 6
    assert site.find("How long do refunds take?").refs[0].page == "refunds.md"
    assert embedded(site).pending() == 0
    assert pages_for(site, "When is a package sent?")[0] == "shipping.md"

    (tmp_path / "site" / "shipping.md").unlink()
    index(tmp_path, {"refunds.md": PAGES["refunds.md"] + "\n## Pets\n\nDogs are welcome.\n"})
    assert site.pending() == 1
    assert "shipping.md" not in pages_for(site, "When is a package sent?")
    assert embedded(site).search("puppy")[0].ref.heading == "Pets"


def test_the_runtime_keeps_no_telemetry(site, tmp_path):
    script = f"from toolrouter.search.encoders import Embedder; Embedder({site.embedder.name!r})"
    usual = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    env = usual | {"XDG_CACHE_HOME": str(tmp_path), "HF_HUB_CACHE": HF_HUB_CACHE}
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
    assert not (tmp_path / "Microsoft").exists()


def test_a_folder_without_a_model_is_named(tmp_path):
    site = index(tmp_path, PAGES, embedder=str(tmp_path))
    with pytest.raises(ToolrouterError, match=r"Cannot load the embedder .* holds none of"):
        site.load()
    assert pages_for(site, "voucher") == ["refunds.md"]


@pytest.mark.parametrize(
    ("name", "embedder", "answered", "declined"),
    [
        ("demo-en", ENGLISH, 0.9, 0.9),
        ("demo-en", "none", 0.78, 0.8),
        ("demo-zh", "none", 0.9, 0.85),
        ("five-en", ENGLISH, 0.9, 0.85),
        ("five-en", "none", 0.73, 0.9),
        ("five-zh", "none", 0.8, 0.9),
    ],
)
def test_small_sites_answer_what_they_cover(tmp_path, name, embedder, answered, declined):
    suite = read_suite(SUITES / name)
    sources = [str(suite.pages or DEMO)]
    site = index(tmp_path, sources=sources, embedder=embedder, reranker="none")
    if embedder != "none":
        embedded(site)
    found = [(case, site.find(case.q, Asker(case.history)).text) for case in suite.cases]
    assert fmean(bool(text) for case, text in found if case.pages) >= answered
    assert fmean(not text for case, text in found if case.decline) >= declined


def test_a_chance_word_or_another_questions_entry_is_never_sure(tmp_path):
    site = embedded(index(tmp_path, sources=[str(DEMO)], embedder=ENGLISH))
    for q in ("How do I reset my router?", "Where are you located?", "What does a Tesla cost?"):
        assert not site.find(q).sure
    assert site.find("How do I reset my password?").sure
    assert site.find("my mug arrived broken").refs[0].url.endswith("#damaged")
