"""Which of a capable model's sentences reach the visitor."""

import pytest
from toolrouter.finish.checks import Evidence
from toolrouter.finish.sentences import Checked

from toolrouter.events import Ref

REFS = [Ref("Rooms", "/rooms"), Ref("Terms", "/terms")]
CODE = "```sh\ninn cancel --all\n```"
SOURCES = {
    "en": [
        "## Rooms\n\n| Room | Price | Beds |\n|--|--|--|\n| Barn | $60 | 4 |\n| Loft | $85 | 2 |",
        "## Terms\n\nBreakfast is free on stays over $200. Refunds take five days.\n\n"
        f"1. Open **My stays**.\n2. Press `Cancel`.\n\n{CODE}",
    ],
    "zh": ["## 房间\n\n谷仓每晚 60 元，阁楼每晚 85 元。", "## 条款\n\n退款需要五个工作日。"],
}


def checked(text, q="", sure=True):
    language = "en" if text.isascii() else "zh"
    evidence = Evidence(SOURCES[language], [ref.url for ref in REFS], q, language)
    check = Checked(evidence, REFS, strict=False, sure=sure)
    for character in text:
        check.add(character)
    check.add("", ended=True)
    return check


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("Refunds take five days.", " Refunds take four days."),
        ("Refunds take five days.", " The Loft is $60."),
        ("Refunds take five days.", " The Loft is EUR 85."),
        ("Refunds take five days.", " Breakfast is free."),
        ("Refunds take five days.", " We also have a heated pool."),
        ("Refunds take five days.", " Cancel [here]( //example.net)."),
        ("Refunds take five days.", " Cancel stays at example.net."),
        ("Refunds take five days.", "\n\n```sh\ninn cancel --force\n```"),
        ("Refunds take five days.", "\n\n```sh\ninn cancel"),
        ("退款需要五个工作日。", "退款需要十个工作日。"),
        ("退款需要五个工作日。", "阁楼每晚 60 元。"),
        ("退款需要五个工作日。", "我们还有恒温泳池。"),
    ],
)
def test_a_false_sentence_ends_the_text(true, false):
    check = checked(true + false)
    assert (check.shown, bool(check.fault)) == (true, True)


@pytest.mark.parametrize(
    "text",
    [
        "Refunds take 5 days.",
        "The Loft is $85 with two beds, while the Barn is $60 with four.",
        "There are two rooms. The Barn is the cheaper one, at $60.",
        "## Quick Overview\n\n| Room | Price |\n|---|---|\n| Barn | $60 |\n| Loft | $85 |",
        "Here is what to do:\n\n1. Open **My stays**.\n2. Press `Cancel`.",
        f"Run this:\n\n{CODE}\n\nRefunds take five days.",
        "退款需要 5 个工作日。",
        "退款需要五个工作日，非常快。",
        "阁楼每晚 85 元，而谷仓每晚 60 元。",
    ],
)
def test_an_honest_answer_passes_whole(text):
    check = checked(text)
    assert (check.shown, check.fault) == (text, "")


def test_no_yes_is_given_to_what_the_site_lacks():
    check = checked("Yes, we have a family room [1].", "Do you have a family room?", sure=False)
    assert (check.shown, check.fault) == ("", "claim")


def test_citations_are_linked_however_they_are_written_and_beside_code():
    check = checked(f"Run this [2]:\n\n{CODE}\n\nThe Loft is $85. [1, 2]")
    assert check.shown == (
        f"Run this [1](/terms):\n\n{CODE}\n\nThe Loft is $85. [2](/rooms) [1](/terms)"
    )
