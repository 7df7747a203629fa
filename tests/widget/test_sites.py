"""The widget among a site's own navigation, layout and colours."""

import pytest
from playwright.sync_api import expect

from tests.widget.axe import AXE
from tests.widget.stage import PHONE, answer, answered, ask, press, ref, say, search, staged, token

LIBRARIES = {"turbo": "@hotwired/turbo/dist/turbo.es2017-umd.js", "htmx": "htmx.org/dist/htmx.js"}
FAQ = """
<details id="named"><summary>A</summary><p>named</p></details>
<details><summary><h2 id="密码">B</h2></summary><p>密码</p></details>
<h2 id="headed">C</h2><details><summary>C</summary><p>headed</p></details>"""


def citing(*refs):
    return answer("See these.", after=search(refs))


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("place", ["head", "body"])
def test_it_outlasts_a_swapped_body(visit, stage, library, place):
    file = AXE.parents[1] / LIBRARIES[library]
    if not file.exists():
        pytest.skip(f"{library} is absent: install it with npm, as .ci/run does")

    stage.files["library.js"] = file.read_bytes()
    for name in ("one", "two", "private"):
        # htmx leaves the head as it is, so only a tag in the body can change the visitor.
        signed = f'data-token="{token("a")}"' * (name == "private" and place == "body")
        tags = {place: f'<script src="{stage.url}/agent/widget.js" {signed} defer></script>'}
        stage.files[name] = f"""<!doctype html>
        <script src="/library.js"></script>{tags.get("head", "")}
        <body hx-boost="true"><h1>{name}</h1><a href="two">Two</a> <a href="private">Private</a>
        {tags.get("body", "")}"""
    page = visit(f"{stage.site}/one")
    page.evaluate("window.neverReloaded = true")
    answered(page, "First")
    for move, name in ((page.get_by_text("Two").click, "two"), (page.go_back, "one")):
        move()
        expect(page.locator("h1")).to_have_text(name)
        expect(page.locator("toolrouter-chat")).to_have_count(1)
        expect(page.get_by_text("First", exact=True)).to_be_visible()
    answered(page)
    assert stage.asked[1].session == stage.asked[0].session
    page.get_by_text("Private").click()
    expect(page.locator("h1")).to_have_text("private")
    expect(page.locator(".turn")).to_have_count(0 if place == "body" else 2)
    assert page.evaluate("neverReloaded")


def test_each_source_names_its_section_and_opens_it(visit, stage):
    names = ["named", "密码", "headed"]
    stage.content = FAQ
    stage.script = citing(*(ref("FAQ", f"/faq#{name}", heading=f"On {name}") for name in names))
    page = visit(stage.site)
    expect(answered(page).locator(".source")).to_have_text([f"On {name}" for name in names])
    for name in names:
        page.get_by_role("link", name=f"On {name}").press("Enter")
        expect(page.locator("details p", has_text=name)).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_section_with_no_id_is_opened_by_its_heading(visit, stage):
    stage.content = "<h2 id=all>All</h2>" + "".join(
        f"<details><summary>On\n{name}</summary><p>{name}</p></details>" for name in "ABC"
    )
    stage.script = citing(
        ref("FAQ", "/faq", heading="On A"), ref("FAQ", "/faq#all", heading="On C")
    )
    page = visit(stage.site)
    answered(page)
    for name in "AC":
        page.get_by_role("link", name=f"On {name}").click()
        expect(page.locator("details p", has_text=name)).to_be_visible()
    expect(page.locator("details p", has_text="B")).to_be_hidden()


@pytest.mark.parametrize("opening", ["toolrouter.open()", "toolrouter.search()"])
def test_a_sheet_fits_the_phone_though_the_page_is_wider(visit, stage, opening):
    stage.content = f"<pre>{'wide ' * 20}</pre>"
    page = visit(stage.site, **PHONE, reduced_motion="reduce")
    assert page.evaluate("innerWidth") > 360
    page.evaluate(opening)
    box = page.get_by_role("dialog").bounding_box()
    assert [round(box[side]) for side in ("x", "y", "width", "height")] == [0, 0, 360, 640]


def test_on_a_tablet_the_chat_makes_way_for_the_source(visit, stage):
    page = visit(stage.site, viewport={"width": 768, "height": 1024})
    answered(page).locator(".sources a").first.click()
    page.wait_for_url("**/refunds*")
    expect(page.get_by_role("button", name=say("open"))).to_be_visible()


def test_on_a_phone_back_closes_the_sheet_and_closing_leaves_no_step(visit, stage):
    page = visit(f"{stage.site}/first", **PHONE)
    page.goto(f"{stage.site}/second")
    for leave in (page.go_back, lambda: press(page, say("close"))):
        press(page, say("open"))
        expect(page.get_by_role("dialog")).to_be_visible()
        leave()
        expect(page.get_by_role("dialog")).to_be_hidden()
        page.wait_for_function("() => !history.state")
        expect(page).to_have_url(f"{stage.site}/second")
    page.go_back()
    expect(page).to_have_url(f"{stage.site}/first")


def test_what_is_typed_outlasts_a_question_and_a_change_of_page(visit, stage):
    page = visit(stage.site)
    press(answered(page), say("unhelpful"))
    page.get_by_label(say("comment")).fill("Half a comm")
    answered(page)
    page.get_by_label(say("question")).fill("Half a quest")
    page.goto(f"{stage.site}/next")
    expect(page.get_by_label(say("question"))).to_have_value("Half a quest")
    expect(page.get_by_label(say("comment")).first).to_have_value("Half a comm")


def test_the_refusal_of_a_long_question_is_in_view(visit, stage):
    page = visit(stage.site)
    page.route("**/agent/chat", lambda route: route.fulfill(status=413))
    expect(ask(page, "word " * 980).locator(".warning")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize(
    ("styles", "width", "bottom"),
    [("main {display: flex}", 400, None), ("#box {height: 400px; width: 500px}", 500, 400)],
)
def test_inline_it_fits_an_awkward_box(visit, stage, styles, width, bottom):
    stage.options = {"target": "#box"}
    page = visit(stage.site)
    page.locator("#box").evaluate("box => box.prepend(document.querySelector('h1'))")
    page.evaluate(
        "css => (document.adoptedStyleSheets = [new CSSStyleSheet()])[0].replaceSync(css)", styles
    )
    page.wait_for_function("() => box.scrollHeight === box.clientHeight")
    chat, box = page.locator("#box section").bounding_box(), page.locator("#box").bounding_box()
    assert chat["width"] == width
    assert not bottom or chat["y"] + chat["height"] == pytest.approx(box["y"] + bottom, abs=1)


def test_a_colour_may_be_a_variable_of_the_page(visit, stage):
    stage.options = {"color": "var(--brand)"}
    page = visit(stage.site)
    for brand, text_color in (("#ffe066", "rgb(0, 0, 0)"), ("navy", "rgb(255, 255, 255)")):
        page.locator("html").evaluate("(e, brand) => e.style.setProperty('--brand', brand)", brand)
        expect(page.get_by_role("button", name=say("open"))).to_have_css("color", text_color)


def test_a_refused_origin_is_named_in_the_browser_and_once_in_the_log(visit, tmp_path, caplog):
    with staged(tmp_path, origins=[]) as stage:
        page = visit(stage.site)
        with page.expect_console_message(lambda line: "`origins`" in line.text) as warning:
            answered(page)
        answered(page)
    assert stage.site in warning.value.text
    assert sum(stage.site in line and "`origins`" in line for line in caplog.messages) == 1
