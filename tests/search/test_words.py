"""Searching by words alone."""

import json
import re
import shlex
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.search.sites import index, pages_for
from tests.support import PAGES, command
from toolrouter.errors import ToolrouterError
from toolrouter.language.text import content_terms
from toolrouter.search import Asker, Page, Section
from toolrouter.storage.store import FORMAT, Store

SITE = PAGES | {
    "lx-204.md": "# Blocked pump\n\nThe display shows LX-204.\n",
    "lx-240.md": "# Uneven load\n\nThe display shows LX-240. It stops after 204 seconds.\n",
    "cafe.md": "# Café\n\nCrème brûlée is served from noon.\n",
    "oven.md": "# Oven\n\nThe oven has a warranty of two years.\n",
    "kettle.md": "# Kettle\n\nThe kettle has a warranty of one year.\n",
    "zh/oven.md": "# 烤箱\n\n烤箱的保修期是两年。\n",
    "zh/kettle.md": "# 水壶\n\n水壶的保修期是一年。\n",
    "zh/tea.md": "# 饮品\n\n本店供应红茶，也供应乌\n龙。\n",
    "pulse.md": "# Pulse\n\nPulse is an uptime monitor, and Pulse is free.\n",
    "zh/pulse.md": "# 监控工具\n\n我们开发的 Pulse 用来监控网站。\n",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("words")


@pytest.fixture(scope="module")
def site(folder):
    return index(folder, SITE)


@pytest.mark.parametrize(
    ("q", "page"),
    [
        ("refunded", "refunds.md"),
        ("When's my parcel leaving?", "shipping.md"),
        ("退款", "zh/refunds.md"),
        ("goroutine 调度", "zh/go.md"),
        ("ＧＯＲＯＵＴＩＮＥ", "zh/go.md"),
        ("茶", "zh/tea.md"),
        ("乌龙", "zh/tea.md"),
        ("LX-204", "lx-204.md"),
        ("lx204", "lx-204.md"),
        ("What does LX-240 mean?", "lx-240.md"),
        ("creme brulee", "cafe.md"),
        ("What is Pulse?", "pulse.md"),
        ("Pulse 是什么？", "zh/pulse.md"),
    ],
)
def test_finds_and_quotes_the_page(site, q, page):
    assert pages_for(site, q)[0] == page
    assert site.answer(q).quoted().refs[0].page == page


def test_a_quote_keeps_to_one_language(site):
    assert [ref.page for ref in site.answer("Pulse 是什么？").refs] == ["zh/pulse.md"]
    assert [ref.page for ref in site.answer("What is Pulse?").refs] == ["pulse.md"]


def test_a_ref_opens_its_section(site):
    ref = site.search("voucher")[0].ref
    assert (ref.title, ref.url, ref.page) == ("Refunds", "/refunds#vouchers", "refunds.md")
    assert ref.snippet == "A voucher is reissued at once, and never paid out in cash."


def test_each_pages_best_comes_before_any_pages_second(site):
    assert pages_for(site, "cards voucher parcels") == ["refunds.md", "shipping.md", "refunds.md"]
    assert pages_for(site, "refunds", k=0) == []


@pytest.mark.parametrize(
    ("earlier", "q", "page"),
    [
        (["Tell me about the oven"], "How long is its warranty?", "oven.md"),
        (["Tell me about the kettle"], "How long is its warranty?", "kettle.md"),
        (["介绍一下烤箱"], "它的保修期多久？", "zh/oven.md"),
        (["介绍一下水壶"], "它的保修期多久？", "zh/kettle.md"),
        (["When do parcels leave?"], "How often?", "shipping.md"),
        (["When do parcels leave?", "Why?"], "Tell me more", "shipping.md"),
        (["When do parcels leave?"], "Can you tell me more?", "shipping.md"),
        (["介绍一下烤箱"], "详细说说", "zh/oven.md"),
        (["How long is the oven's warranty?"], "And the kettle?", "kettle.md"),
        (["How long is the oven's warranty?"], "How long do refunds take?", "refunds.md"),
    ],
)
def test_a_follow_up_keeps_its_subject_until_that_changes(site, earlier, q, page):
    history = [{"role": "user", "content": text} for text in earlier]
    assert site.answer(q, Asker(history)).refs[0].page == page


@pytest.mark.parametrize("q", ["Where are you?", "What do you do?", "你们是谁？"])
def test_a_question_about_the_owner_is_not_the_question_before(tmp_path, q):
    pages = {
        "refunds.md": "# Refunds\n\nRefunds take five days.",
        "about.md": f"# About\n\n## {q}\n\nPotters in Leeds.",
    }
    history = [{"role": "user", "content": "How long do refunds take?"}]
    assert index(tmp_path, pages).search(q, Asker(history))[0].ref.page == "about.md"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Do you ship to the US?", ["ship", "us"]),
        ("Do you ship to us?", ["ship"]),
        ("DO YOU SHIP TO US?", ["ship"]),
        ("May I ship in May?", ["may", "ship", "may"]),
        ("May I ship?", ["ship"]),
        ("IT部门", ["it", "部门"]),
    ],
)
def test_capitals_make_a_name_of_a_stop_word(text, kept):
    assert content_terms(text) == kept


@pytest.mark.parametrize("q", ["账号可以更改吗", "请问怎么修改账户"])
def test_a_chance_match_is_declined(tmp_path, q):
    site = index(tmp_path, PAGES)
    assert site.search(q)
    assert not site.answer(q).text


def test_one_word_in_common_is_never_sure(tmp_path):
    assert not index(tmp_path, PAGES).answer("Which team won the World Cup?").sure


def test_an_earlier_turn_does_not_answer_an_unrelated_question(site):
    history = [{"role": "user", "content": "How long is the oven's warranty?"}]
    assert not site.answer("Who wrote Hamlet?", Asker(history)).text


@settings(max_examples=80)
@given(st.text(st.one_of(st.characters(), st.sampled_from('"*():^-+ 退款茶')), max_size=40))
@example('refunds" OR NEAR(a b) AND headings: *')
@example("\ud800 \x00 refunds")
@example("退" * 4000)
@example("1a" * 2000)
@example(" ".join(f"w{n}" for n in range(800)))
def test_any_question_is_safe(site, q):
    history = [{"role": "user", "content": q}, {"role": "assistant", "content": q}]
    assert {*pages_for(site, q)} <= SITE.keys()
    assert 0 <= site.answer(q, Asker(history)).strength <= 1
    assert "refunds.md" in [hit.ref.page for hit in site.search("refunds", Asker(history))]


def test_a_change_by_another_writer_shows_at_once(tmp_path):
    reader = index(tmp_path, {"a.md": "# Price\n\nA ticket costs $5.\n"})
    assert "$5" in reader.answer("ticket").text
    writer = index(tmp_path, {"a.md": "# Price\n\nA ticket costs $70.\n"})
    assert reader.answer("ticket").quoted().text == "## Price\n\nA ticket costs $70."
    writer.update(writer.sources()[0], [], ["a.md"])
    assert (reader.search("ticket"), reader.answer("ticket").text) == ([], "")


def test_a_failed_update_changes_nothing(tmp_path):
    site = index(tmp_path, {"a.md": "A ticket costs $5."})
    unstorable = Page("b.md", "/b", "B", [Section([], object(), "Bees.")])
    with pytest.raises(sqlite3.Error):
        site.update(site.sources()[0], [unstorable], ["a.md"])
    assert pages_for(site, "ticket") == ["a.md"]


def test_a_file_of_a_later_format_is_refused(tmp_path):
    Store(tmp_path).db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    with pytest.raises(ToolrouterError, match="Upgrade toolrouter"):
        Store(tmp_path)


def test_words_alone_import_no_model_library(site, folder):
    script = f"""
import sys
from pathlib import Path
from toolrouter.config import Settings
from toolrouter.search import Search
from toolrouter.storage.store import Store
site = Search(Store(Path({str(folder / "data")!r})), Settings(embedder="none"))
site.load()
assert site.answer("refunds").text
heavy = {{"toolrouter.search.vectors", "onnx", "onnxruntime", "tokenizers", "huggingface_hub"}}
print(*heavy & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


def test_the_search_command_prints_what_the_manual_shows(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "search.md").read_text(encoding="utf-8")
    line, shown = manual.split("```console\n$ ")[1].split("```")[0].split("\n", 1)
    index(tmp_path, demo=True)
    flags = ("--data", tmp_path / "data", "--embedder", "none")
    printed = command(*shlex.split(line)[1:], *flags).stdout
    assert re.fullmatch(re.escape(shown).replace("\\ …", ".*"), printed)
    facts = json.loads(command("search", "zebra", "--json", *flags).stdout)
    assert facts == {"refs": [], "text": "", "strength": 0}


def test_the_search_command_says_what_to_do_without_an_index(tmp_path):
    done = command("search", "refunds", "--data", tmp_path / "absent")
    assert (done.returncode, "toolrouter index SOURCE" in done.stderr) == (1, True)
    assert not (tmp_path / "absent").exists()
