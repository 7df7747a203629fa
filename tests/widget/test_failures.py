"""Every failure gives a sentence and leaves the field usable."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.widget.stage import REF, SEARCH, answered, ask, press, staged
from toolrouter.events import Delta, Done

META = 'data: {"type": "meta", "id": "a", "session": "s"}\r\n\r\n'
UNREACHABLE = "The assistant cannot be reached from this page. Please try again later."
CUT = "The answer was cut off before it finished."
# What a proxy in front of the service may send in its place.
REPLIES = [
    ({"status": 502, "body": "<h1>Bad gateway</h1>"}, UNREACHABLE),
    ({"body": "<h1>Sign in to this network</h1>"}, UNREACHABLE),
    ({"body": META + 'data: {"type": "delta", "text": "Five"}\n\ndata: {"ty'}, CUT),
    ({"body": META + "data: <html>\n\n"}, CUT),
    ({"body": META + ': ping\n\ndata: {"type": "error", "err": "It broke."}\n\n'}, "It broke."),
]


def fails_with(page, sentence):
    expect(page.locator(".turn").last.locator(".warning")).to_have_text(sentence)
    expect(page.get_by_role("button", name="Send", exact=True)).to_be_visible()
    expect(page.get_by_role("textbox")).to_be_editable()
    expect(page.locator(".progress:visible")).to_have_count(0)


def test_broken_replies_and_recovery(visit, stage):
    page = visit(stage.site)
    for reply, sentence in REPLIES:
        page.route("**/agent/chat", lambda route, _, reply=reply: route.fulfill(**reply))
        answered(page)
        fails_with(page, sentence)
    page.unroute("**/agent/chat")
    press(page, "Try again")
    expect(page.locator(".answer").last).to_have_text("Five working days.")
    expect(page.locator(".turn")).to_have_count(len(REPLIES))


def test_a_service_that_dies_mid_answer_and_stays_dead(visit, tmp_path):
    with staged(tmp_path) as stage:
        stage.script = [SEARCH, Delta("Five"), threading.Event(), Done("Five", "written")]
        page = visit(stage.site)
        turn = ask(page)
        expect(turn.locator(".answer")).to_have_text("Five")
    fails_with(page, CUT)
    expect(turn.get_by_role("link")).to_contain_text(REF.title)
    ask(page)
    fails_with(page, UNREACHABLE)


def test_a_chat_that_cannot_be_loaded_says_so_and_tries_again(visit, stage):
    page = visit(stage.site)
    page.route("**/widget/chat.js?*", lambda route: route.abort(), times=1)
    press(page, "Open the assistant")
    expect(page.get_by_role("alert")).to_have_text(UNREACHABLE)
    press(page, "Open the assistant")
    expect(page.get_by_role("textbox")).to_be_focused()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_silent_service_is_given_up_on(visit, stage):
    page = visit(stage.site, locale="en")  # A profile of its own, since its clock stays false.
    page.clock.install()
    stage.script = [SEARCH, threading.Event(), Done("", "written")]
    expect(ask(page).get_by_role("link")).to_be_visible()
    page.clock.fast_forward(76_000)
    fails_with(page, CUT)


def test_a_reload_mid_answer_keeps_what_came(visit, stage):
    stage.script = [SEARCH, Delta("Five"), threading.Event(), Done("Five", "written")]
    page = visit(stage.site)
    expect(ask(page).locator(".answer")).to_have_text("Five")
    page.reload()
    fails_with(page, CUT)
    expect(page.locator(".answer")).to_have_text("Five")


@pytest.mark.parametrize(
    ("settings", "lang", "sentence"),
    [
        ({"origins": []}, "en", "The assistant is not enabled for this site."),
        ({"quota": "1/hour"}, "en", r"You have reached the question limit. Try again in \d+ \w+\."),
        ({"quota": "1/hour"}, "zh", r"提问次数已达上限，请\d+\S+后再试。"),
    ],
)
def test_refusals(visit, tmp_path, settings, lang, sentence):
    with staged(tmp_path, **settings) as stage:
        stage.options = {"lang": lang}
        page = visit(stage.site)
        answered(page)
        expect(answered(page).locator(".warning")).to_have_text(re.compile(sentence))
        expect(page.locator(".composer .primary:visible")).to_have_attribute(
            "title", re.compile("Send|发送")
        )


def test_a_question_that_is_too_long_comes_back_to_be_shortened(visit, stage):
    page = visit(stage.site)
    ask(page, question := "x" * (stage.service.settings.question_chars + 1))
    fails_with(page, "That question is too long. Please shorten it.")
    expect(page.get_by_role("textbox")).to_have_value(question)
