"""Every failure gives a sentence and leaves the field usable."""

import re

import pytest
from playwright.sync_api import expect

from tests.widget.stage import REF, answered, ask, delta, never, press, say, search, staged

META = 'data: {"type": "meta", "id": "a", "session": "s"}\r\n\r\n'
UNREACHABLE = say("unreachable")
CUT = say("cut")
# What a proxy in front of the service may send in its place.
REPLIES = [
    ({"status": 502, "body": "<h1>Bad gateway</h1>"}, UNREACHABLE),
    ({"body": "<h1>Sign in to this network</h1>"}, UNREACHABLE),
    ({"body": META + 'data: {"type": "delta", "text": "Five"}\n\ndata: {"ty'}, CUT),
    ({"body": META + "data: <html>\n\n"}, CUT),
    ({"body": META + ': ping\n\ndata: {"type": "error", "err": "It broke."}\n\n'}, "It broke."),
]


def expect_failure(page, sentence):
    expect(page.locator(".turn").last.locator(".warning")).to_have_text(sentence)
    expect(page.get_by_role("button", name=say("send"), exact=True)).to_be_visible()
    expect(page.get_by_role("textbox")).to_be_editable()
    expect(page.locator(".progress:visible")).to_have_count(0)


def test_broken_replies_and_recovery(visit, stage):
    page = visit(stage.site)
    for reply, sentence in REPLIES:
        page.route("**/agent/chat", lambda route, _, reply=reply: route.fulfill(**reply))
        answered(page)
        expect_failure(page, sentence)
    page.unroute("**/agent/chat")
    press(page, say("retry"))
    expect(page.locator(".answer").last).to_have_text("Five working days.")
    expect(page.locator(".turn")).to_have_count(len(REPLIES))


def test_a_service_that_dies_mid_answer_and_stays_dead(visit, tmp_path):
    with staged(tmp_path) as stage:
        stage.script = [search(), delta("Five [1](/refunds#cards)"), never()]
        page = visit(stage.site)
        turn = ask(page)
        expect(turn.locator(".answer")).to_contain_text("Five")
    expect_failure(page, CUT)
    expect(turn.locator(".source")).to_contain_text(REF["title"])
    ask(page)
    expect_failure(page, UNREACHABLE)


def test_a_chat_that_cannot_be_loaded_says_so_and_tries_again(visit, stage):
    page = visit(stage.site)
    page.route("**/widget/chat.js?*", lambda route: route.abort(), times=1)
    press(page, say("open"))
    expect(page.get_by_role("alert")).to_have_text(UNREACHABLE)
    press(page, say("open"))
    expect(page.get_by_role("textbox")).to_be_focused()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_silent_service_is_given_up_on(visit, stage):
    page = visit(stage.site, locale="en")  # A profile of its own, since the fake clock stays.
    page.clock.install()
    stage.script = [search(), never()]
    expect(ask(page).locator(".progress")).to_have_text(say("writing"))
    page.clock.fast_forward(76_000)
    expect_failure(page, CUT)


def test_a_reload_mid_answer_keeps_what_came(visit, stage):
    stage.script = [search(), delta("Five"), never()]
    page = visit(stage.site)
    expect(ask(page).locator(".answer")).to_have_text("Five")
    page.reload()
    expect_failure(page, CUT)
    expect(page.locator(".answer")).to_have_text("Five")


@pytest.mark.parametrize(
    ("settings", "lang", "key"),
    [
        ({"origins": []}, "en", "not_enabled"),
        ({"quota": "1/hour"}, "en", "quota"),
        ({"quota": "1/hour"}, "zh", "quota"),
    ],
)
def test_refusals(visit, tmp_path, settings, lang, key):
    sentence = re.compile(say(key, lang, when=r"(in )?\d+.+"))
    with staged(tmp_path, **settings) as stage:
        stage.options = {"lang": lang}
        page = visit(stage.site)
        answered(page)
        expect(answered(page).locator(".warning")).to_have_text(sentence)
        send = page.locator(".composer .primary:visible")
        expect(send).to_have_attribute("title", say("send", lang))


def test_a_question_that_is_too_long_comes_back_to_be_shortened(visit, stage):
    page = visit(stage.site)
    question = "x" * (stage.service.settings.question_chars + 1)
    ask(page, question)
    expect_failure(page, say("too_long"))
    expect(page.get_by_role("textbox")).to_have_value(question)
