"""A visitor on a phone, at a keyboard or with a screen reader, on a site with a strict policy."""

import threading

import pytest
from playwright.sync_api import expect

from tests.support import wait_until
from tests.widget.axe import serious_findings
from tests.widget.stage import (
    PHONE,
    Writer,
    answer,
    answered,
    ask,
    delta,
    done,
    mock_meta,
    never,
    press,
    say,
    search,
    staged,
    step,
)

RICH = "Steps:\n\n1. Run `a`.\n2. Open [it](/refunds#cards).\n\n```\nb\n```\n\n| c | d |\n| 1 | 2 |"


def test_a_chinese_visitor_on_a_phone_asks_follows_a_source_and_returns(visit, tmp_path):
    reply = "银行卡退款需要五个工作日到账。"
    with staged(tmp_path, Writer(answer=list(reply), pause=0.01)) as stage:
        stage.lang = "zh-CN"
        page = visit(stage.site, **PHONE)
        assert [request.url for request in page.requests[1:]] == [f"{stage.url}/agent/widget.js"]
        page.get_by_role("button", name=say("open", "zh")).tap()
        page.wait_for_function(
            "() => !document.querySelector('toolrouter-chat').shadowRoot.getAnimations().length"
        )
        assert page.get_by_role("dialog").bounding_box() == {
            "x": 0,
            "y": 0,
            "width": 360,
            "height": 640,
        }

        field = page.get_by_role("textbox", name=say("question", "zh"))
        field.tap()
        devtools = page.context.new_cdp_session(page)
        devtools.send(
            "Input.imeSetComposition", {"text": "tuikuan", "selectionStart": 7, "selectionEnd": 7}
        )
        devtools.send(
            "Input.dispatchKeyEvent",
            {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13},
        )
        devtools.send("Input.insertText", {"text": "银行卡退款多久到账"})
        # Safari's Enter comes after the composition has ended.
        field.dispatch_event("keydown", {"key": "Enter", "keyCode": 229, "isComposing": False})
        expect(field).to_have_value("银行卡退款多久到账")
        assert page.locator(".turn").count() == 0
        assert field.evaluate("field => parseFloat(getComputedStyle(field).fontSize)") >= 16

        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name=say("copy", "zh"))).to_be_visible()
        expect(page.locator(".answer")).to_have_text(reply)
        progress, result = page.evaluate("spoken")
        assert progress == say("working", "zh")
        assert result.startswith(reply)

        page.get_by_role("link", name="退款政策").tap()
        page.wait_for_url(f"{stage.site}/zh/refunds**")
        expect(page.get_by_role("button", name=say("open", "zh"))).to_be_visible()
        page.go_back()
        page.get_by_role("button", name=say("open", "zh")).tap()
        expect(page.locator(".answer")).to_have_text(reply)
        assert page.evaluate("spoken") == []
        answered(page, "那代金券呢？")
        assert stage.asked[1].session == stage.asked[0].session
        assert all(request.url.startswith((stage.site, stage.url)) for request in page.requests)


def test_the_field_stays_above_a_keyboard_that_shrinks_only_the_visual_viewport(visit, stage):
    page = visit(stage.site, **PHONE, reduced_motion="reduce")
    press(page, say("open"))
    # Headless Chromium has no keyboard, so this reports one as iOS does.
    page.evaluate("""() => {
      Object.defineProperties(visualViewport, {height: {value: 300}, offsetTop: {value: 40}});
      visualViewport.dispatchEvent(new Event("resize"));
    }""")
    box = page.get_by_role("textbox").bounding_box()
    assert 40 < box["y"] < box["y"] + box["height"] <= 340
    assert page.get_by_role("dialog").evaluate("e => getComputedStyle(e).animationName") == "none"


def test_keys_alone_work_it_and_stay_out_of_the_page(visit, stage):
    stage.script = answer("Five days.")
    page = visit(stage.site)
    launcher = page.get_by_role("button", name=say("open"))
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("textbox")).to_be_focused()
    page.evaluate("keys.length = 0")
    page.keyboard.type("a/")
    for key in ("Shift+Enter", "b", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name=say("retry"))).to_be_visible()
    assert stage.asked[0].body["q"] == "a/\nb"

    expect(page.get_by_role("button", name=say("unhelpful"))).to_be_visible()
    for key in ("Shift+Tab", "Shift+Tab", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    wait_until(lambda: page.evaluate("spoken.length") == 4)
    expect(page.get_by_role("textbox")).to_be_focused()
    expect(page.locator(".turn")).to_have_count(1)
    page.get_by_role("textbox").dispatch_event("keydown", {"key": "Escape", "isComposing": True})
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(launcher).to_be_focused()
    assert page.evaluate("keys") == []

    page.locator("#help").focus()
    page.evaluate("toolrouter.open()")
    page.keyboard.press("Escape")
    expect(page.locator("#help")).to_be_focused()


def test_a_slow_answer_shows_its_quote_and_place_first_and_can_be_stopped(visit, stage):
    turn_comes = threading.Event()
    stage.script = [
        search(q="refunds", quote="Five days."),
        {"type": "meta", "queue": 3},
        turn_comes,
        delta("Refunds take"),
        never(),
    ]
    page = visit(stage.site)
    turn = ask(page)
    expect(turn.locator(".progress")).to_have_text(say("queue", place=3))
    expect(turn.locator(".answer")).to_have_text("Five days.")
    ask(page, "Too soon")
    expect(page.get_by_role("textbox")).to_have_value("Too soon")
    turn.locator("summary").focus()
    turn_comes.set()
    expect(turn.locator(".answer")).to_have_text("Refunds take")
    expect(turn.locator("summary")).to_be_focused()

    press(page, say("stop"))
    expect(turn.locator(".warning")).to_have_text(say("stopped"))
    expect(page.get_by_role("textbox")).to_be_focused()
    wait_until(lambda: stage.disconnects == 1)
    assert len(stage.asked) == 1


@pytest.mark.parametrize(("scheme", "device"), [("light", {}), ("dark", PHONE)])
def test_axe_finds_nothing_serious(visit, stage, scheme, device):
    action = {"id": "1", "tool": "cancel_order", "args": {"number": "7"}, "summary": "Cancel"}
    action["labels"] = {"number": "订单号"}
    stage.options = {"color": "gold"} if scheme == "light" else {}
    page = visit(stage.site, color_scheme=scheme, reduced_motion="reduce", **device)
    assert serious_findings(page) == []
    for stage.script in (
        answer(RICH, "quoted", incomplete=True),
        [step("my_orders", text="Order 7"), done("Sure?", "confirm", confirm=action)],
    ):
        answered(page)
        assert serious_findings(page) == []
    expect(page.locator(".card").locator("b, dt")).to_have_text(["Cancel", "订单号"])
    background = page.get_by_role("dialog").evaluate("e => getComputedStyle(e).backgroundColor")
    assert (background == "rgb(255, 255, 255)") == (scheme == "light")


def test_attributes_style_it_and_the_pages_styles_stay_out(visit, stage):
    stage.loud_styles, stage.tag_count = True, 2
    stage.options = {
        "title": "<b>Help desk</b>",
        "greeting": "Good day.",
        "color": "#ffd700",
        "side": "left",
        "lang": "zh",
        "theme": "dark",
        "suggestions": "Refunds? | Plans?|",
    }
    page = visit(stage.site)
    launcher = page.get_by_role("button", name=say("open", "zh"))
    expect(launcher).to_have_css("background-color", "rgb(255, 215, 0)")
    expect(launcher).to_have_css("color", "rgb(0, 0, 0)")
    assert launcher.bounding_box()["x"] == 20
    launcher.click()
    expect(page.get_by_role("dialog", name="<b>Help desk</b>")).to_have_css("color-scheme", "dark")
    plain = {"font-style": "normal", "text-transform": "none", "word-spacing": "0px"}
    for name, value in plain.items():
        expect(page.get_by_text("Good day.")).to_have_css(name, value)
    expect(page.locator("h1")).to_have_css("text-transform", "uppercase")
    expect(page.locator(".suggestions button")).to_have_text(["Refunds?", "Plans?"])
    press(page, "Plans?", click_count=2)
    expect(page.locator(".question")).to_have_text(["Plans?"])


@pytest.mark.parametrize(("styled", "height"), [(True, 400), (False, 520)])
def test_inline_it_fills_its_box_and_does_not_grow(visit, stage, styled, height):
    stage.options, stage.loud_styles = {"target": "#box"}, styled
    stage.script = answer("A line.\n\n" * 60)
    page = visit(stage.site)
    expect(page.get_by_role("textbox")).to_be_visible()
    expect(page.get_by_role("textbox")).not_to_be_focused()
    answered(page)
    assert page.locator("#box section").bounding_box()["height"] == height
    expect(page.locator(".question")).to_be_in_viewport()


def test_a_new_conversation_forgets_the_old(visit, stage):
    page = visit(stage.site)
    answered(page)
    page.reload()
    expect(page.locator(".answer")).to_have_text("Five working days.")
    press(page, say("reset"))
    page.reload()
    expect(page.locator(".suggestions")).to_be_visible()
    answered(page)
    assert stage.asked[0].session != stage.asked[1].session


def test_it_works_with_storage_blocked(visit, stage):
    block = "Object.defineProperty(window, 'sessionStorage', {get() { throw new Error('no'); }});"
    page = visit(stage.site, block)
    answered(page)
    answered(page)
    expect(page.locator(".answer")).to_have_count(2)
    assert stage.asked[0].session == stage.asked[1].session


@pytest.mark.parametrize(("options", "sent"), [({}, "{}/docs/a?b"), ({"site": "/docs"}, "/a?b")])
def test_the_page_is_sent(visit, stage, options, sent):
    stage.options = options
    answered(visit(f"{stage.site}/docs/a?b#c"))
    assert stage.asked[0].body["page"] == sent.format(stage.site)


def test_the_sites_questions_are_suggested_before_any_tools(visit, stage):
    stage.lang = "zh-CN"
    tools = [{"name": "calculator", "examples": ["What is 1+1?", "1+1 等于几？"]}]
    for given, shown in ((["运费多少？"], ["运费多少？"]), ([], ["1+1 等于几？"])):
        page = visit(stage.site)
        mock_meta(page, suggestions=given, tools=tools)
        with page.expect_request("**/agent/meta?language=zh"):
            press(page, say("open", "zh"))
        expect(page.locator(".suggestions button")).to_have_text(shown)
        press(page, say("close", "zh"))
