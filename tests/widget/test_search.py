"""The search dialog, on a site with a strict policy."""

import pytest
from playwright.sync_api import expect

from tests.widget.axe import serious_findings
from tests.widget.stage import PHONE, press

HOSTILE = '"a" OR <img src=x onerror=alert(1)>*'


def options(page):
    return page.get_by_role("option")


def test_it_takes_no_shortcut_unasked(visit, stage):
    page = visit(stage.site)
    page.keyboard.press("Control+k")
    assert page.evaluate("keys").count("keydown") == 2
    assert len(page.requests) == 2


def test_keys_alone_find_a_section_or_ask(visit, stage):
    stage.options = {"search": ""}
    page = visit(stage.site)
    assert len(page.requests) == 2
    page.locator("#help").focus()
    page.keyboard.press("Control+k")
    expect(page.get_by_role("combobox")).to_be_focused()
    page.keyboard.type("refun")
    sections = page.get_by_role("group", name="Refunds").get_by_role("option")
    expect(sections.locator("b")).to_have_text(["Cards", "Vouchers"])
    expect(sections.locator("mark")).to_have_text(["Refun"])
    assert serious_findings(page) == []
    page.keyboard.press("Escape")
    expect(page.locator("#help")).to_be_focused()

    page.keyboard.press("Meta+k")
    expect(sections).to_have_count(2)
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url(f"{stage.site}/refunds#vouchers")
    assert stage.asked == []

    page.keyboard.press("Control+k")
    page.get_by_role("combobox").fill("How long do refunds take?")
    page.keyboard.press("Enter")
    expect(page.locator(".question")).to_have_text("How long do refunds take?")
    expect(page.get_by_role("textbox")).to_be_focused()


def test_by_ime_on_a_phone_from_the_sites_own_box(visit, stage):
    stage.lang, stage.options = "zh", {"search": "#own"}
    stage.content = '<form><input id="own" aria-label="Own"></form>'
    page = visit(stage.site, **PHONE, color_scheme="dark")
    page.locator("#own").tap()
    field = page.get_by_role("combobox", name="搜索本站")
    expect(field).to_be_focused()
    assert page.get_by_role("dialog").bounding_box()["width"] == 360
    devtools = page.context.new_cdp_session(page)
    composed = {"text": "tuikuan", "selectionStart": 7, "selectionEnd": 7}
    devtools.send("Input.imeSetComposition", composed)
    enter = {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13}
    devtools.send("Input.dispatchKeyEvent", enter)
    devtools.send("Input.insertText", {"text": "退款"})
    expect(options(page).locator("b")).to_have_text(["退款政策"])
    assert serious_findings(page) == []
    options(page).last.tap()
    page.wait_for_url(f"{stage.site}/zh/refunds*")
    assert stage.asked == []


def test_what_was_typed_in_the_sites_box_comes_along(visit, stage):
    stage.options, stage.content = {"search": "#own"}, '<input id="own">'
    page = visit(stage.site)
    page.locator("#own").fill("shipp")
    expect(options(page).locator("b")).to_have_text(["Shipping"])
    press(page, "Close")
    expect(page.locator("#own")).to_be_focused()


@pytest.mark.parametrize("late", [{"json": {"refs": [], "marks": []}}, {"status": 502}])
def test_a_late_reply_never_replaces_a_newer_one_and_markup_stays_text(visit, stage, late):
    page, held = visit(stage.site), []
    page.route("**/agent/suggest", lambda route: held.append(route))
    for text in ("old", HOSTILE):
        with page.expect_request("**/agent/suggest"):
            page.evaluate("toolrouter.search()")
            page.get_by_role("combobox").fill(text)
    page.wait_for_timeout(50)
    ref = {"title": HOSTILE, "heading": HOSTILE, "snippet": HOSTILE, "url": "/a"}
    refs = [ref, ref | {"url": "javascript:alert(1)"}]
    held[-1].fulfill(json={"refs": refs, "marks": [HOSTILE, "("]})
    expect(options(page)).to_have_text([f"Ask the assistant: {HOSTILE}", HOSTILE * 2])
    held[0].fulfill(**late)
    page.wait_for_timeout(50)
    expect(options(page)).to_have_count(2)
    assert page.locator(".root img").count() == 0


def test_when_search_fails_the_assistant_can_still_be_asked(visit, stage):
    page = visit(stage.site)
    page.route("**/agent/suggest", lambda route: route.abort())
    page.evaluate("toolrouter.search('refunds')")
    expect(page.get_by_role("status")).to_contain_text("Search is not available")
    options(page).click()
    expect(page.locator(".question")).to_have_text("refunds")
