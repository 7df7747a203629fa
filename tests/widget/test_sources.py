"""An answer is its text first, then the sources that it used, each named once."""

import threading

import pytest
from playwright.sync_api import expect

from tests.widget.axe import serious_findings
from tests.widget.stage import (
    PHONE,
    REF,
    answer,
    answered,
    ask,
    delta,
    done,
    named_button,
    never,
    press,
    ref,
    say,
    search,
    step,
)

BODY = """To get one within 15 days:

1. Open **My orders** and press `Refund`.
2. Wait 5 days.

| Paid by | Takes |
| --- | --- |
| Card | 5 days |

```sh
## shop refund **all** <b>
```"""
QUOTE = f"## Refunds › Cards\n\n{BODY}"
SHIPPING = ref("Shipping", "/shipping#free", "Free shipping")
UNUSED = [ref(f"Unused {number}", f"/unused-{number}") for number in range(6)]
FOUND = search([REF, SHIPPING, *UNUSED], quote=QUOTE)


def visible_lines(turn):
    return [line for line in turn.inner_text().splitlines() if line.strip()]


def test_each_section_is_named_once_and_the_question_is_not_echoed(visit, stage):
    question = "Can I pay by card?"
    quoted = say("quoted")
    post = ref("A post", "/post", "A post", date="2024-03-05")
    faq = ref("FAQ", "/faq#pay", question)
    install = ref("Manual", "/manual#install", "Install the long way")
    cases = [
        ("## Refunds › Cards\n\nFive.", [REF], ["Five.", f"{quoted} Refunds › Cards"]),
        ("Five.", [REF], ["Five.", f"{quoted} Refunds › Cards"]),
        ("## A post (2024-03-05)\n\nNew.", [post], ["New.", f"{quoted} A post · Mar 5, 2024"]),
        (f"## {question}\n\nYes.", [faq], ["Yes.", f"{quoted} FAQ"]),
        (
            "## Linux › Install the…\n\nRun it.\n\n### Then\n\nWait.",
            [install],
            ["Run it.", "Then", "Wait.", f"{quoted} Manual › Linux › Install the long way"],
        ),
        (
            "## Cards\n\nFive.\n\n## Free shipping\n\nAlways.",
            [REF, SHIPPING],
            ["Refunds › Cards", "Five.", "Shipping › Free shipping", "Always."],
        ),
    ]
    page = visit(stage.site)
    for quote, refs, lines in cases:
        found = search([*refs, *UNUSED], question, quote=quote)
        stage.script = answer(quote, "quoted", found, refs=refs)
        assert visible_lines(answered(page, question)) == [question, *lines]


def test_the_services_words_around_a_quote_stay_apart_from_it(visit, stage):
    quote = "## Cards\n\nFive."
    page = visit(stage.site)
    for text, lines in [
        (f"This may help:\n\n{quote}", ["This may help:", "Refunds › Cards", "Five."]),
        (f"{quote}\n\nWhich order?", ["Five.", f"{say('quoted')} Refunds › Cards", "Which order?"]),
    ]:
        stage.script = answer(text, "quoted", search(quote=quote))
        turn = answered(page)
        assert visible_lines(turn)[1:] == lines
        expect(turn.get_by_role("link")).to_have_attribute("href", stage.site + REF["url"])


def test_a_quote_keeps_its_structure_with_the_answer_marked(visit, stage):
    marks = ["Open **My orders** and press `Refund`", "5 days", "refund **all**", "(", "absent"]
    stage.script = answer(QUOTE, "quoted", search(quote=QUOTE, marks=marks))
    page = visit(stage.site)
    turn = answered(page)
    for _ in range(2):
        expect(turn.locator(".answer li")).to_have_count(2)
        expect(turn.locator("td")).to_have_text(["Card", "5 days"])
        expect(turn.locator("pre")).to_have_text("## shop refund **all** <b>")
        expect(named_button(turn, say("copy_code"))).to_be_visible()
        marked = "".join(turn.locator("mark").all_text_contents())
        assert marked == "Open My orders and press Refund" + "5 days" * 2 + "refund **all**"
        expect(turn.locator(".question")).to_be_in_viewport()
        assert serious_findings(page) == []
        page.reload()


def test_a_quote_shows_at_once_and_the_written_answer_replaces_it(visit, stage):
    start, end = threading.Event(), threading.Event()
    first = "Shipping is free [7](/shipping#free)."
    second = " Refunds take five days [2](/refunds#cards)[7](/shipping#free)."
    last = done(first + second, refs=[REF, SHIPPING])
    stage.script = [FOUND, start, delta(first), end, delta(second), last]
    page = visit(stage.site)
    turn = ask(page)
    expect(turn.locator(".answer")).to_contain_text("My orders")
    expect(turn.locator(".source")).to_have_text(["Refunds › Cards"])
    expect(turn.locator(".progress")).to_have_text(say("writing"))

    start.set()
    expect(turn.locator(".answer")).to_have_text("Shipping is free 1.")
    expect(turn.locator(".source")).to_have_text(["Shipping › Free shipping"])

    end.set()
    expect(turn.locator(".answer .citation")).to_have_text(["1", "2", "1"])
    expect(turn.locator(".sources > span")).to_have_text(["1Free shipping", "2Cards"])
    citation = turn.get_by_role("link", name="2: Refunds › Cards")
    expect(citation).to_have_attribute("href", stage.site + REF["url"])
    expect(turn).not_to_contain_text("My orders")
    assert serious_findings(page) == []


def test_a_long_answer_is_seen_from_its_start_by_one_who_scrolled_down_the_quote(visit, stage):
    start = threading.Event()
    found = search(quote="A line.\n\n" * 60)
    stage.script = [found, start, delta("The start.\n\n" + "More.\n\n" * 60), never()]
    page = visit(stage.site, **PHONE, reduced_motion="reduce")
    turn = ask(page)
    turn.locator(".answer p").last.click()
    expect(turn.locator(".question")).not_to_be_in_viewport()
    start.set()
    expect(turn.get_by_text("The start.")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("streamed", "sources"),
    [
        ("", ["Refunds › Cards"]),
        ("It is", []),
        ("It is free [2](/shipping#free).", ["Shipping › Free shipping"]),
    ],
)
def test_a_stop_or_a_reload_leaves_only_the_sources_of_what_is_shown(
    visit, stage, streamed, sources
):
    stage.script = [FOUND, delta(streamed), never()]
    page = visit(stage.site)
    for interrupt, reason in [(lambda: press(page, say("stop")), "stopped"), (page.reload, "cut")]:
        turn = ask(page)
        expect(turn.locator(".answer")).to_contain_text(streamed[:5] or "My orders")
        interrupt()
        expect(turn).not_to_have_attribute("data-kind", "pending")
        expect(turn.locator(".source")).to_have_text(sources)
        # A quote is a whole answer, so it needs no warning.
        expect(turn.locator(".warning")).to_have_text(say(reason) if streamed else "")


def test_a_source_that_is_followed_at_once_leaves_the_quote_as_the_answer(visit, stage):
    stage.script = [FOUND, never()]
    page = visit(stage.site)
    ask(page).locator(".source a").click()
    page.wait_for_url(stage.site + REF["url"])
    page.go_back()
    expect(page.locator(".answer")).to_contain_text("My orders")
    expect(page.locator(".warning")).to_have_text("")
    stage.script = answer("At once.")
    answered(page, "And vouchers?")
    assert stage.asked[1].body["session"] == stage.asked[0].session


def test_an_unsure_quote_says_so_from_the_start(visit, stage):
    stage.script = [search(quote="## Cards\n\nFive.", sure=False), never()]
    page = visit(stage.site)
    turn = ask(page)
    expect(turn.locator(".answer")).to_contain_text("Five.")
    press(page, say("stop"))
    assert visible_lines(turn)[1:] == [say("nearest"), "Refunds › Cards", "Five."]


def test_any_other_ending_takes_the_quotes_place(visit, stage):
    page = visit(stage.site)
    for ending in (
        [done("4", "declined")],
        [done("4", "direct")],
        answer("4", "quoted", step("sum", text="4")),
    ):
        stage.script = [FOUND, *ending]
        turn = answered(page)
        expect(turn.locator(".reply")).to_have_text("4")


def test_what_the_visitor_must_know_of_an_answer_is_shown_and_announced(visit, stage):
    page = visit(stage.site)
    for stage.script, part, key in [
        (answer("A."), ".sources", "source"),
        ([done("A.", "pinned")], ".sources", "pinned"),
        ([done("Which day?", "direct", unchanged=True)], ".unchanged", "unchanged"),
        (answer("A", incomplete=True), ".warning", "incomplete"),
        (answer("7.", grounded=False), ".warning", "ungrounded"),
    ]:
        turn = answered(page)
        expect(turn.locator(part)).to_contain_text(say(key))
        expect(turn.locator(":is(.sources, .unchanged):visible")).to_have_count(1)
        assert say(key) in page.evaluate("spoken.at(-1)")


def test_pages_that_a_tool_lists_are_linked_in_the_list(visit, stage):
    text = "- Shipping (2024-03-05)\n- Refunds are new"
    stage.script = answer(text, "quoted", step("latest_posts", text=text, refs=[SHIPPING, REF]))
    turn = answered(visit(stage.site))
    expect(turn.locator("li")).to_have_text(["Shipping (2024-03-05)", "Refunds are new"])
    expect(turn.get_by_role("link")).to_have_text(["Shipping", "Refunds › Cards"])


def test_a_step_is_one_line_that_opens(visit, stage):
    stage.script = [
        step("order_status", {"order_number": "7"}, "Call my_orders first.", ok=False),
        search(q="refund times"),
        *answer("Five days.", after=step("my_orders", {"open": True}, "Order 8\nOrder 9")),
    ]
    turn = answered(visit(stage.site))
    steps = turn.locator(".steps")
    failed = "Order status" + say("tool_failed")
    assert visible_lines(steps) == [failed, say("searched"), "Your orders"]
    for summary in steps.locator("summary").all():
        summary.press("Enter")
    values = ["7", "refund times", say("yes"), "Order 8\nOrder 9"]
    assert steps.locator("dd").all_inner_texts() == values


def test_steps_are_in_the_pages_language(visit, stage):
    stage.lang = "zh"
    stage.script = answer("好", "quoted", step("cancel_order", {"number": "1042"}))
    steps = answered(visit(stage.site)).locator(".steps")
    expect(steps.locator("summary, dt, dd")).to_have_text(["取消订单", "编号", "1042"])
