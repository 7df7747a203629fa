"""What the model reads and the visitor is quoted."""

import pytest

from tests.knowledge.sites import index
from toolrouter.language import count_tokens

FILLER = " ".join(f"Hall {n} was painted in a quiet shade of green that year." for n in range(9))
STEPS = [
    "1. Unplug the machine from the wall socket and wait until the drum has stopped turning.",
    "2. Open the flap at the bottom right, and put a shallow bowl and an old towel under it.",
    "3. Turn the cap anticlockwise, let the water run out slowly, and then pull the filter out.",
    "4. Rinse it under a running tap, screw it back in until it clicks, and close the flap.",
]
CODE = "```\nserver {\n  listen 80;\n\n  proxy_buffering off;\n}\n```"
ROWS = "\n".join(f"| Size {n} | {n * 7} euros |" for n in range(100, 400))
CURATOR = "Ada Quill was the first curator. She retired in 1961."
BULB = "Sometimes the bulb flickers. A loose wire is to blame."
SITE = {
    "museum.md": f"# Museum\n\n{FILLER} {CURATOR} {FILLER}",
    "filter.md": "# Clean the filter\n\nFollow these steps:\n\n" + "\n".join(STEPS),
    "proxy.md": f"# Proxy\n\nPut this in the configuration:\n\n{CODE}\n",
    "fares.md": "# Fares\n\n| Ticket | Fare |\n|---|---|\n| Child | $2 |\n| Senior | $3 |\n",
    "rugs.md": f"# Rugs\n\n| Rug | Price |\n|---|---|\n{ROWS}\n",
    "faq.md": "# FAQ\n\n## Can I bring a dog?\n\nYes. Keep it on a lead.\n\n## Wifi?\n\nNo.\n",
    "lamp.md": f"# Lamp\n\n{FILLER} {BULB} {FILLER}",
    "endless.md": "# Log\n\n" + "and so on " * 20_000 + "the zebra sleeps " + "and so on " * 20_000,
    "zh/endless.md": "# 日志\n\n" + "如此等等" * 5000 + "斑马在睡觉" + "如此等等" * 5000,
    "zh/steps.md": "# 更换滤芯\n\n分三步：\n\n1. 关闭进水阀。\n2. 拧下旧滤芯。\n3. 装好。\n",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return index(tmp_path_factory.mktemp("sentences"), SITE)


def test_the_model_reads_the_heading_and_the_sentence_not_the_page(site):
    text = site.find("Who was the first curator?").text
    assert text.startswith("Museum\nAda Quill was the first curator.")
    assert "Hall" not in text


def test_a_sentence_that_refers_back_brings_the_one_before(site):
    assert CURATOR in site.find("retired").text


def test_a_quote_goes_on_to_the_next_sentence(site):
    quote = site.find("Why does the bulb flicker?").quoted().text
    assert quote == BULB


@pytest.mark.parametrize(
    ("q", "parts"),
    [
        ("How do I clean the filter?", ["\n".join(STEPS)]),
        ("怎么更换滤芯？", ["1. 关闭进水阀。\n2. 拧下旧滤芯。\n3. 装好。"]),
        ("proxy_buffering", ["Put this in the configuration:", CODE]),
        ("What is the senior fare?", ["| Ticket | Fare |", "| Child | $2 |", "| Senior | $3 |"]),
        (
            "What is the price of a rug in size 321?",
            ["| Rug | Price |", "| Size 321 | 2247 euros |"],
        ),
        ("Can I bring my dog?", ["Yes. Keep it on a lead."]),
    ],
)
def test_steps_tables_code_and_faq_answers_stay_whole(site, q, parts):
    found = site.find(q, budget=60)
    for text in (found.text, found.quoted().text):
        assert [part for part in parts if part not in text] == []


@pytest.mark.parametrize("budget", [20, 90, 225])
@pytest.mark.parametrize(
    ("q", "word"),
    [("zebra", "zebra"), ("斑马", "斑马"), ("first curator " * 285, "curator"), ("rug price", "|")],
    ids=["endless", "endless-zh", "long question", "long table"],
)
def test_stays_within_the_budget(site, q, word, budget):
    found = site.find(q, budget=budget)
    assert word in found.text
    assert count_tokens(found.text) <= budget
    assert word in found.quoted().text
    assert len(found.quoted().text) <= 900


def test_a_sentence_on_two_pages_is_quoted_once(site):
    assert site.find("Hall 7").quoted().text.count("Hall 7") == 1


def test_a_quote_cites_only_refs_that_the_result_carries(site):
    found = site.find("first curator, bulb flickers", budget=12)
    assert "bulb" not in found.text or "curator" not in found.text
    assert {ref.page for ref in found.quoted().refs} == {"museum.md", "lamp.md"}
    assert set(found.quoted().refs) <= set(found.refs)
