"""The site's own words come first, and what follows them never moves them."""

import threading

import pytest
from playwright.sync_api import expect

from tests.widget.axe import serious_findings
from tests.widget.stage import PHONE, REF, answer, answered, ask, finding, press, telling
from toolrouter.events import Delta, Done, Ref, Result, Step

QUOTE = """## Refunds (2024-03-05)

To get one within 15 days:

1. Open **My orders** and press `Refund`.
2. Wait 5 days.

| Paid by | Takes |
| --- | --- |
| Card | 5 days |

```sh
shop refund **all** <b>
```"""
LEAD = "Refunds to a card take five days, counted from the day on which the parcel comes back."


def top(locator):
    return locator.bounding_box()["y"]


def begin_to_read(page, turn):
    """Where the quote is, once it has been there long enough to be read."""
    expect(turn.locator("blockquote")).to_be_visible()
    page.wait_for_timeout(350)
    return top(turn.locator("blockquote"))


@pytest.mark.parametrize(
    "device", [{}, PHONE | {"reduced_motion": "reduce"}], ids=["desk", "phone"]
)
@pytest.mark.parametrize("quote", ["## Cards\n\nFive days.", QUOTE], ids=["short", "long"])
def test_the_lead_goes_above_a_quote_that_stays_where_it_is(visit, stage, device, quote):
    page = visit(stage.site, **device)
    for lead in (LEAD, ""):
        text, checked = f"{lead}\n\n{quote}".strip(), threading.Event()
        found = finding(quote, refs=[REF, Ref("Unused", "/unused")])
        stage.script = [found, checked, Delta(text), Done(text, "written", [REF])]
        turn = ask(page)
        before = begin_to_read(page, turn)
        checked.set()
        expect(turn.get_by_role("button", name="Copy answer")).to_be_visible()
        assert top(turn.locator("blockquote")) == pytest.approx(before, abs=1)
        expect(turn.locator(".answer")).to_have_text(lead)
        if lead:
            expect(turn.locator(".answer")).to_be_in_viewport(ratio=1)
            assert top(turn.locator(".answer")) < before


def test_a_quote_is_drawn_in_its_own_units_with_the_answer_marked(visit, stage):
    marks = ["Open **My orders** and press `Refund`", "5 days", "refund **all**", "(", "absent"]
    stage.script = answer(f"{QUOTE}\n\nThe page has more.", "quoted", finding(QUOTE, marks))
    page = visit(stage.site)
    turn = answered(page)
    for _ in range(2):
        expect(turn.locator(".heading")).to_have_text("Refunds Mar 5, 2024")
        expect(turn.locator("blockquote li")).to_have_count(2)
        expect(turn.locator("td")).to_have_text(["Card", "5 days"])
        expect(turn.locator("pre")).to_have_text("shop refund **all** <b>")
        expect(turn.get_by_role("button", name="Copy code")).to_be_visible()
        marked = "".join(turn.locator("mark").all_text_contents())
        assert marked == "Open My orders and press Refund" + "5 days" * 2 + "refund **all**"
        expect(turn.locator(".rest")).to_have_text("The page has more.")
        expect(turn.locator(".question")).to_be_in_viewport()
        page.reload()
    expect(turn).to_be_visible()
    assert serious_findings(page) == []


def test_a_streamed_answer_stays_where_it_is_and_folds_the_quote(visit, stage):
    start, more = threading.Event(), threading.Event()
    rest = " It is so." * 60
    done = Done("Five days." + rest, "written", [REF])
    stage.script = [finding(QUOTE), start, Delta("Five days."), more, Delta(rest), done]
    page = visit(stage.site)
    turn = ask(page)
    before = begin_to_read(page, turn)
    start.set()
    expect(turn.locator(".answer")).to_have_text("Five days.")
    assert begin_to_read(page, turn) == pytest.approx(before, abs=1)
    before = top(turn.locator(".answer"))
    more.set()
    expect(turn.locator("blockquote")).to_be_hidden()
    assert top(turn.locator(".answer")) == pytest.approx(before, abs=1)
    assert "My orders" not in page.evaluate("spoken.at(-1)")
    turn.get_by_text("From this site").click()
    expect(turn.locator("blockquote")).to_be_visible()


def test_a_stream_that_starts_with_a_long_piece_is_seen_from_its_start(visit, stage):
    start = threading.Event()
    stage.script = [finding(QUOTE), start, Delta(LEAD * 5), threading.Event(), Done("", "written")]
    page = visit(stage.site)
    begin_to_read(page, turn := ask(page))
    start.set()
    expect(turn.locator(".answer")).to_be_in_viewport(ratio=1)


def test_a_decline_or_a_tools_result_takes_the_quotes_place(visit, stage):
    page = visit(stage.site)
    for ending in ([Done("4", "declined")], answer("4", "quoted", Step("sum", {}, Result("4")))):
        stage.script = [finding(QUOTE), *ending]
        turn = answered(page)
        expect(turn.locator(".answer")).to_have_text("4")
        expect(turn.locator("blockquote")).to_have_count(0)


@pytest.mark.parametrize("tools", [[], [{"name": "handover", "examples": []}]])
def test_without_a_sure_answer_it_offers_pages_and_a_person(visit, stage, tools):
    related = [REF, Ref("News", "/news#a", heading="New prices", date="2022-01-09")]
    text = f"The nearest:\n\n{QUOTE}"
    page = visit(stage.site)
    telling(page, tools=tools)
    stage.script = answer(text, "quoted", finding(QUOTE, sure=False), sure=False, related=related)
    stage.script.insert(1, judged := threading.Event())
    turn = ask(page)
    expect(turn.locator(".caption")).to_have_text("The nearest on this site")
    judged.set()
    expect(turn.locator(".related a")).to_have_text(["New pricesJan 9, 2022 · News"])
    expect(turn.get_by_role("button", name="Talk to a person")).to_have_count(len(tools))
    stage.script = [Done("Nothing.", "declined", related=related)]
    expect(answered(page).locator(".related a")).to_have_count(2)
    expect(turn.get_by_role("button", name="Talk to a person")).to_have_count(len(tools))
    stage.script = answer(QUOTE, "quoted", finding(QUOTE))
    expect(answered(page).get_by_role("button", name="Talk to a person")).to_have_count(0)


def test_a_source_followed_at_once_leaves_the_quote_as_the_answer(visit, stage):
    stage.script = [finding(QUOTE), threading.Event(), Done("", "written")]
    page = visit(stage.site)
    ask(page).locator(".sources a").click()
    page.wait_for_url(stage.site + REF.url)
    page.go_back()
    expect(page.locator("blockquote")).to_contain_text("My orders")
    expect(page.locator(".warning")).to_have_text("")
    stage.script = answer("At once.")
    answered(page, "And vouchers?")
    assert stage.asked[1].history[0]["content"] == stage.asked[0].text


@pytest.mark.parametrize(("options", "sent"), [({}, "{}/docs/a?b"), ({"site": "/docs"}, "/a?b")])
def test_the_page_is_sent(visit, stage, options, sent):
    stage.options = options
    answered(visit(f"{stage.site}/docs/a?b#c"))
    assert stage.asked[0].page == sent.format(stage.site)


def test_the_sites_questions_are_suggested_before_any_tools(visit, stage):
    stage.lang = "zh-CN"
    tools = [{"name": "calculator", "examples": ["What is 1+1?", "1+1 等于几？"]}]
    for given, shown in ((["运费多少？"], ["运费多少？"]), ([], ["1+1 等于几？"])):
        page = visit(stage.site)
        telling(page, suggestions=given, tools=tools)
        with page.expect_request("**/agent/meta?language=zh"):
            press(page, "打开助手")
        expect(page.locator(".suggestions button")).to_have_text(shown)
        press(page, "关闭")
