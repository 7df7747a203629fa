"""A tool's form, a paste of several lines, and a result shown as code."""

from playwright.sync_api import expect

from tests.widget.axe import serious_findings
from tests.widget.stage import answered, ask, ending, press

PASTE = '  {"a": "\\d+ ``` **b**",\n\t"c": <i>}\n'
FIELDS = [
    {"name": "text", "label": "Text", "type": "paste", "required": True},
    {"name": "indent", "label": "Indent", "type": "number", "required": True, "value": 2},
    {"name": "width", "label": "Width", "type": "choice", "required": True, "choices": [80, 100]},
    {"name": "sort", "label": "Sort", "type": "boolean", "required": False},
    {"name": "since", "label": "Since", "type": "date", "required": False},
]


def test_a_form_keeps_what_is_typed_and_sends_it_unchanged(visit, stage):
    stage.script = [ending("What?", "clarify", form={"tool": "format_json", "fields": FIELDS})]
    page = visit(stage.site)
    answered(page)
    assert serious_findings(page) == []
    press(page, "Continue")
    expect(page.get_by_label("Text")).to_be_focused()
    page.get_by_label("Text").fill(PASTE)
    page.get_by_label("Width").select_option("100")
    page.get_by_label("Sort (optional)").select_option("No")
    page.reload()
    refusal = {"status": 400, "json": {"err": "That is no JSON."}}
    page.route("**/agent/chat", lambda route: route.fulfill(**refusal))
    with page.expect_request("**/agent/chat") as sent:
        press(page, "Continue")
    body = sent.value.post_data_json
    assert (body["tool"], body["session"]) == ("format_json", stage.asked[0].session)
    assert body["args"] == {"text": PASTE, "indent": 2, "width": 100, "sort": False}
    expect(page.locator(".warning").last).to_have_text("That is no JSON.")
    expect(page.get_by_label("Text")).to_have_value(PASTE)


def test_a_paste_goes_and_its_result_is_copied_byte_for_byte(visit, stage):
    stage.script = [ending(f"````\n{PASTE}\n````", "quoted", code=PASTE)]
    page = visit(stage.site, permissions=["clipboard-read", "clipboard-write"])
    with page.expect_request("**/agent/chat") as sent:
        turn = ask(page, PASTE)
    assert sent.value.post_data_json["q"] == PASTE
    press(turn, "Copy code")
    expect(page.get_by_role("status")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == PASTE
    assert turn.locator("pre").text_content() == PASTE
