"""A tool's form, a paste of several lines, and a result shown as code."""

import pytest
from playwright.sync_api import expect

from tests.widget.axe import serious_findings
from tests.widget.stage import answer, answered, ask, done, press, say

PASTE = '  {"a": "\\d+ ``` **b**",\n\t"c": <i>}\n'
FIELDS = [
    {"name": "text", "label": "Text", "type": "paste", "required": True},
    {"name": "indent", "label": "Indent", "type": "number", "required": True, "value": 2},
    {"name": "width", "label": "Width", "type": "choice", "required": True, "choices": [80, 100]},
    {"name": "sort", "label": "Sort", "type": "boolean", "required": False},
    {"name": "since", "label": "Since", "type": "date", "required": False},
]


def test_a_form_keeps_what_is_typed_and_sends_it_unchanged(visit, stage):
    stage.script = [done("What?", "clarify", form={"tool": "format_json", "fields": FIELDS})]
    page = visit(stage.site)
    answered(page)
    assert serious_findings(page) == []
    press(page, say("submit"))
    expect(page.get_by_label("Text")).to_be_focused()
    page.get_by_label("Text").fill(PASTE)
    page.get_by_label("Width").select_option("100")
    page.get_by_label("Sort (optional)").select_option(say("no"))
    page.reload()
    refusal = {"status": 400, "json": {"err": "That is no JSON."}}
    page.route("**/agent/chat", lambda route: route.fulfill(**refusal))
    with page.expect_request("**/agent/chat") as sent:
        press(page, say("submit"))
    body = sent.value.post_data_json
    assert (body["tool"], body["session"]) == ("format_json", stage.asked[0].session)
    assert body["args"] == {"text": PASTE, "indent": 2, "width": 100, "sort": False}
    expect(page.locator(".warning").last).to_have_text("That is no JSON.")
    expect(page.get_by_label("Text")).to_have_value(PASTE)


@pytest.mark.parametrize(
    ("kind", "value"), [("verbatim", " a\tb "), ("verbatim", "a\r\nb\r\n"), ("text", "\na\n b")]
)
def test_a_prefilled_form_beside_a_quote_keeps_every_byte(visit, stage, kind, value):
    field = {"name": "text", "label": "Text", "type": kind, "required": True, "value": value}
    stage.script = answer("Five days.", "quoted", form={"tool": "count_words", "fields": [field]})
    page = visit(stage.site)
    turn = answered(page)
    expect(turn.locator(".answer")).to_have_text("Five days.")
    expect(turn.locator("form b")).to_have_text("Count words")
    expect(turn.locator("form textarea")).to_have_value(value.replace("\r", ""))
    with page.expect_request("**/agent/chat") as sent:
        press(page, say("submit"))
    assert sent.value.post_data_json["args"] == {"text": value}


def test_a_paste_goes_and_its_result_is_copied_byte_for_byte(visit, stage):
    stage.script = [done(f"````\n{PASTE}\n````", "quoted", code=PASTE)]
    page = visit(stage.site, permissions=["clipboard-read", "clipboard-write"])
    with page.expect_request("**/agent/chat") as sent:
        turn = ask(page, PASTE)
    assert sent.value.post_data_json["q"] == PASTE
    press(turn, say("copy_code"))
    expect(page.get_by_role("status")).to_have_text(say("copied"))
    assert page.evaluate("navigator.clipboard.readText()") == PASTE
    assert turn.locator("pre").text_content() == PASTE
