"""What the visitor is quoted: the page's own units, under their heading."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.search.sites import index
from toolrouter.language.detection import count_tokens
from toolrouter.search import Asker, layout
from toolrouter.search.layout import plain

FILLER = " ".join(f"Hall {n} was painted in a quiet shade of green that year." for n in range(19))
STEPS = "\n".join(
    f"{n}. {step}, and take your time over it, since hurrying is how most of them get broken."
    for n, step in enumerate(
        ["Unplug the machine", "Open the flap", "Turn the cap", "Pull the filter out"] * 2, 1
    )
)
CODE = "```nginx\nserver {\n  listen 80;\n\n  proxy_buffering off;\n}\n```"
COLOURS = ["amber", "beige", "coral", "denim", "ebony", "fawn", "grey", "hazel", "ivory", "jade"]
STUFFS = ["oak", "pine", "steel", "glass", "brass", "cane", "slate", "teak", "wool", "linen"]
KINDS = ["stool", "desk", "lamp", "shelf", "bed", "rug", "chest", "bench", "mirror", "screen"]
THINGS = [*KINDS, *(f"mini{kind}" for kind in KINDS)]
NAMES = [f"{colour} {stuff} {thing}" for thing in THINGS for colour in COLOURS for stuff in STUFFS]
ROWS = "\n".join(f"| {name} | {n + 1000} euros |" for n, name in enumerate(NAMES))
CURATOR = "Ada Quill was the first curator. She retired in 1961."
SITE = {
    "museum.md": f"# Museum\n\n{FILLER} {CURATOR} {FILLER}",
    "filter.md": f"# Clean the filter\n\nFollow these steps:\n\n{STEPS}",
    "proxy.md": f"# Proxy\n\n{FILLER}\n\nPut this in the configuration:\n\n{CODE}\n",
    "fares.md": "# Fares\n\n| Ticket | Fare |\n|---|---|\n| Child | $2 |\n| Senior | $3 |\n",
    "stock.md": f"# Stock\n\n| Article | Price |\n|---|---|\n{ROWS}\n",
    "faq.md": "# FAQ\n\n## Can I bring a dog?\n\nYes, on a lead.\n\n## Is there wifi?\n\nNo.\n",
    "kettles.md": "# Kettles\n\n## Alder\n\nIt holds one litre.\n\n## Birch\n\nIt holds two.\n",
    "boil.md": '# Boiling\n\n=== "Mini"\n\n    Wait 4 s.\n\n=== "Maxi"\n\n    Wait 9 s.\n',
    "faults.md": "# Faults\n\n## ENOSPC\n\nYou see:\n\n```\nError: ENOSPC: watchers reached\n```"
    "\n\nTo mend it, run:\n\n```\nsysctl max_user_watches=9000\n```\n",
    "tokens.md": f"# Fair\n\n## What is a scrip?\n\nA paper coin.\n\n{FILLER}\n\n"
    "A torn scrip is void, and so is a wet scrip.\n",
    "bonds.md": "# Bonds\n\nWe hold $150. Cheques are refused for the bond.\n",
    "api.md": "# Sensors\n\nCall `getWaterHardness` after a rinse.\n",
    "endless.md": "# Log\n\n" + "and so on " * 20_000 + "the zebra sleeps " + "and so on " * 20_000,
    "dump.md": "# Dump\n\n```\n" + "x = 1\n" * 2500 + "walrus()\n" + "x = 1\n" * 2500 + "```\n",
    "zh/endless.md": "# 日志\n\n" + "如此等等" * 5000 + "斑马在睡觉" + "如此等等" * 5000,
    "zh/steps.md": "# 更换滤芯\n\n分三步：\n\n1. 关闭进水阀。\n2. 拧下旧滤芯。\n3. 装好。\n",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return index(tmp_path_factory.mktemp("quoting"), SITE)


@pytest.mark.parametrize(
    ("q", "parts"),
    [
        ("pull the filter out", [f"Follow these steps:\n\n{STEPS}"]),
        ("怎么更换滤芯？", ["1. 关闭进水阀。\n2. 拧下旧滤芯。\n3. 装好。"]),
        ("proxy_buffering", [f"Put this in the configuration:\n\n{CODE}"]),
        ("What is the senior fare?", ["| Ticket | Fare |", "| Child | $2 |", "| Senior | $3 |"]),
        ("Can I bring my dog?", ["Can I bring a dog?\n\nYes, on a lead."]),
        ("What is a scrip?", ["What is a scrip?\n\nA paper coin."]),
        ("Is a wet scrip void?", ["so is a wet scrip."]),
        ("hardness", ["getWaterHardness"]),
        ("How long does boiling take on the Maxi?", ["Maxi\n\nWait 9 s."]),
        ("Error: ENOSPC: watchers reached\n  at FSWatcher.start (fs.js:12)", ["max_user_watches"]),
        ("Who was the frist curater?", ["Ada Quill"]),
        ("Is there wifi and what is the senior fare?", ["wifi?\n\nNo.", "| Senior | $3 |"]),
    ],
)
def test_a_unit_stays_whole_for_the_visitor_and_the_model(site, q, parts):
    found = site.answer(q)
    for text in (found.text, found.quoted().text):
        assert [part for part in parts if part not in text] == []
    assert set(found.quoted().refs) <= set(found.refs)


def test_the_end_of_a_list_does_not_pass_for_the_list(tmp_path):
    items = "\n".join(f"- Number {n} was named after a river in the far north." for n in range(25))
    page = f"# Barges\n\nThe otter names vary.\n\n{items}\n- {'The last otter names one. ' * 12}"
    text = index(tmp_path, {"a.md": page}).answer("the last otter").quoted().text
    assert "\n\n…\n\n- " in text


def test_nothing_is_padding(site):
    assert site.answer("Is there wifi?").quoted().text == "## FAQ › Is there wifi?\n\nNo."


def test_the_words_that_answer_are_marked(site):
    assert site.answer("Who was the first curator?").marks == ["Ada Quill was the first curator."]
    assert site.answer("Is there a bond?").marks == []  # The heading says as much.


def test_one_row_of_a_long_table_comes_under_its_header(site):
    for number in range(7, len(NAMES), 100):
        quote = site.answer(f"How much is the {NAMES[number]}?").quoted().text
        assert f"| {NAMES[number]} | {number + 1000} euros |" in quote
        assert "| Article | Price |" in quote
        assert quote.count("euros") <= 3


@pytest.mark.parametrize("word", ["zebra", "斑马", "walrus"])
def test_an_endless_block_gives_a_bounded_answer(site, word):
    found = site.answer(word)
    assert word in found.quoted().text
    assert len(found.quoted().text) <= 1400
    assert found.quoted().text.count("```") in (0, 2)
    assert count_tokens("".join(found.sentences(150).values())) <= 160


def test_more_of_code_that_is_cut_short_is_offered_and_not_linked(site):
    found = site.answer("walrus")
    assert found.related[0].url == found.refs[0].url == "/dump"
    assert len(found.related[0].quote) > len(found.text)
    assert "/dump" not in found.text


def test_a_capable_model_reads_whole_sections_within_its_room(site):
    found = site.answer("first curator")
    [whole, *_] = found.sections(12_000).values()
    assert f"{FILLER} {CURATOR} {FILLER}" in whole
    [part] = found.sections(700).values()
    assert CURATOR in part and len(part) <= 700


def test_a_small_model_reads_chosen_sentences(site):
    [text] = site.answer("Who was the first curator?").sentences(12).values()
    assert text == "Museum\nAda Quill was the first curator."


def test_the_next_sections_come_with_their_words(site):
    found = site.answer("How many litres does a kettle hold?")
    assert (found.refs[0].heading, found.text.count("#")) == ("Alder", 2)
    assert [(ref.heading, ref.quote) for ref in found.related] == [("Birch", "It holds two.")]


def test_the_rest_of_a_list_is_one_tap_away(tmp_path):
    items = [f"- Barge {name} was built in the far north, by the river." for name in COLOURS * 2]
    site = index(tmp_path, {"a.md": "# Barges\n\n" + "\n".join(items) + "\n- Otter sank."})
    found = site.answer("otter")
    assert found.text.count("- Barge") < len(items)
    assert found.related[0].url == found.refs[0].url
    assert found.related[0].quote.count("- Barge") == len(items)


@pytest.mark.parametrize(
    "links",
    [
        "- [Cancel a lesson](/cancel)\n- [Move a lesson](move.md)",
        "1. [Cancel a lesson](https://a.example/cancel)\n2. [Move](https://a.example/move)",
        "### How do I cancel a lesson?\n\n### How do I move one?",
    ],
)
def test_a_list_of_links_or_of_questions_is_never_an_answer(tmp_path, links):
    page = f"# Help\n\nTo cancel, tell your teacher.\n\n## Related\n\n{links}\n"
    found = index(tmp_path, {"a.md": page}).answer("How do I cancel a lesson?")
    assert list(found.sections(12_000).values()) == ["## Help\n\nTo cancel, tell your teacher."]


def test_links_to_other_sites_are_facts(tmp_path):
    page = "# Fair\n\n## Sponsors\n\n- [Acme](https://a.example)\n- [Bolt](https://b.example)\n"
    assert "- Acme\n- Bolt" in index(tmp_path, {"a.md": page}).answer("sponsors").text


def test_a_post_shows_its_date_and_yields_to_an_undated_page(tmp_path):
    post = "---\ndate: 2019-05-01\n---\n# News\n\nA day pass costs $17. Our sauna has opened.\n"
    site = index(tmp_path, {"post.md": post, "prices.md": "# Prices\n\nA day pass costs $22.\n"})
    assert site.answer("What does a day pass cost?").quoted().text.endswith("$22.")
    assert site.answer("sauna").quoted().text.startswith("## News (2019-05-01)")


@pytest.mark.parametrize(
    ("first", "kept"),
    [("1 May 2019", False), ("2019 年 5 月 1 日", False), ("Shut 1 May 2019", True)],
)
def test_a_posts_date_is_shown_once(tmp_path, first, kept):
    post = f"---\ndate: 2019-05-01\n---\n# News\n\n{first}\n\nOur sauna has opened.\n"
    assert (first in index(tmp_path, {"post.md": post}).answer("sauna").quoted().text) == kept


def test_the_owner_steers_with_synonyms_and_boosts(tmp_path):
    pages = {f"{name}/a.md": f"# Plans\n\nA plan costs ${len(name)}.\n" for name in ("blog", "s")}
    for raised in ("blog", "s"):
        steering = {"boost": {f"/{raised}/*": 2}, "synonyms": [["plan", "subscription"]]}
        site = index(tmp_path, pages, **steering)
        assert site.answer("subscription").refs[0].page == f"{raised}/a.md"


def test_a_private_page_is_for_signed_in_visitors(tmp_path):
    site = index(tmp_path, {"index.md": "# Rota\n\nThe rota changes on Fridays.\n"})
    page = site.page("index.md")
    page.private = True
    site.update(site.sources()[0], [page])
    for q in ("rota", "What is this site about?"):
        assert "Fridays" in site.answer(q, Asker(signed_in=True)).text
        assert (site.answer(q).text, site.answer(q).related, site.search(q)) == ("", [], [])
    site.choose_suggestions()
    assert site.suggestions("en") == []


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from([*"a| \n`:.", "\n\n", "1. ", "- ", "```", "word " * 60, "字" * 99]))
)
def test_cutting_loses_no_word(parts):
    text = "".join(parts)
    pieces = layout.passages(text)
    kept = "".join(piece.text[piece.repeated :] for piece in pieces)
    assert (kept.count("o"), kept.count("字")) == (text.count("o"), text.count("字"))


def test_a_typo_is_not_taken_for_a_small_word(tmp_path):
    text = (
        "# Fees\n\n## Solo\n\nAsk them, it is $9.\n\n## Pair\n\nAsk them.\n\n## Team\n\nIt is $29."
    )
    found = index(tmp_path, {"fees.md": text}).answer("how mcuh is teem")
    assert (found.refs[0].heading, found.sure) == ("Team", True)


def test_a_gap_in_code_is_shown(tmp_path):
    code = "x = 1\n" * 200 + "walrus(a)\n" + "x = 1\n" * 400 + "walrus(b)\n" + "x = 1\n" * 200
    site = index(tmp_path, {"a.md": f"# A\n\n```\n{code}```\n"})
    quote = site.answer("How do I walrus?").quoted().text
    assert "walrus" in quote
    assert quote.endswith("```\n\n…") or "…\n\n```" in quote


def test_a_language_that_the_site_lacks_is_given_that_of_the_visitors_page(tmp_path):
    pages = {
        "en.md": "# Wifi\n\nThe wifi is in the hall.",
        "zh.md": "# 网络\n\n大厅里面设有 wifi。",
    }
    site = index(tmp_path, pages)
    for name in ("en", "zh"):
        found = site.answer("wifi", Asker(language="pl", page=f"/{name}"))
        assert (found.refs[0].page, found.related) == (f"{name}.md", [])


def test_long_runs_of_blanks_take_no_longer_than_words():
    """A pattern that began again at each blank would take hours here."""
    blanks = 1_000_000
    assert [each.text for each in layout.passages("a\n\n" + " " * blanks + "\n\nb")] == ["a\n\nb"]
    assert plain("a" + "\n" * blanks + "b") == "a b"
