"""The search dialog, on a site with a strict policy."""

import pytest
from playwright.sync_api import expect

from tests.widget.axe import serious_findings
from tests.widget.stage import PHONE, answered, press, say, staged

HOSTILE = '"a" OR <img src=x onerror=alert(1)>*'


def options(page):
    return page.get_by_role("option")


def test_without_data_search_the_shortcut_is_left_to_the_page(visit, stage):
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
    field = page.get_by_role("combobox", name=say("search", "zh"))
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
    press(page, say("close"))
    expect(page.locator("#own")).to_be_focused()
    page.keyboard.type("refund")
    expect(page.get_by_role("combobox")).to_have_value("refund")


@pytest.mark.parametrize(("lang", "sent"), [("en-GB", "en"), ("zh-TW", "zh-Hant"), ("pl", "pl")])
def test_the_pages_language_is_sent(visit, stage, lang, sent):
    stage.lang = lang
    page = visit(stage.site)
    with page.expect_request("**/agent/suggest") as request:
        page.evaluate("toolrouter.search('vacum')")
    assert request.value.post_data_json == {"q": "vacum", "language": sent}


def test_on_a_phone_back_closes_it_and_no_way_out_leaves_an_empty_step(visit, stage):
    page = visit(f"{stage.site}/first", **PHONE)
    page.goto(f"{stage.site}/second")

    def ask_and_go_back():
        options(page).first.tap()
        expect(page.locator(".answer")).to_be_visible()
        page.go_back()

    def follow_and_go_back():
        options(page).last.tap()
        page.wait_for_url("**/shipping")
        page.go_back()

    def close():
        press(page, say("close"))

    def escape():
        page.keyboard.press("Escape")

    for leave in (page.go_back, close, escape, ask_and_go_back, follow_and_go_back):
        page.evaluate("toolrouter.search('parcels')")
        expect(options(page)).to_have_count(2)
        leave()
        expect(page.get_by_role("dialog")).to_have_count(0)
        page.wait_for_function("() => !history.state")
        expect(page).to_have_url(f"{stage.site}/second")
    page.go_back()
    expect(page).to_have_url(f"{stage.site}/first")


@pytest.mark.parametrize(("width", "stays_open"), [(1024, False), (1280, True)])
def test_an_open_chat_makes_way_for_the_chosen_section(visit, stage, width, stays_open):
    page = visit(stage.site, viewport={"width": width, "height": 768})
    answered(page)
    page.evaluate("toolrouter.search('parcels')")
    expect(options(page)).to_have_count(2)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.wait_for_url("**/shipping")
    page.evaluate("toolrouter.setToken(null)")  # It resolves once the chat has been restored.
    expect(page.get_by_role("dialog")).to_be_visible(visible=stays_open)


def test_on_a_refused_origin_it_says_so_and_offers_no_assistant(visit, tmp_path):
    with staged(tmp_path, origins=[]) as stage:
        page = visit(stage.site)
        page.evaluate("toolrouter.search('refunds')")
        expect(page.get_by_role("status")).to_have_text(say("not_enabled"))
        expect(options(page)).to_have_count(0)


@pytest.mark.parametrize("late", [{"json": {"refs": [], "marks": []}}, {"status": 502}])
def test_a_late_reply_never_replaces_a_newer_one_and_markup_stays_text(visit, stage, late):
    page = visit(stage.site)
    held = []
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
    expect(page.get_by_role("status")).to_contain_text(say("search_failed"))
    options(page).click()
    expect(page.locator(".question")).to_have_text("refunds")
