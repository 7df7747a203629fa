"""What an answer looks like, whatever a page, a tool or the model put in it."""

from playwright.sync_api import expect

from tests.support import free_port
from tests.widget.stage import SECRET, answer, answered, press, staged
from toolrouter.events import Done, Ref, Result, Step

MARKDOWN = {
    "One\ntwo\n\nThree": "<p>One\ntwo</p><p>Three</p>",
    "**Bold**, *so* and `a*b`": "<p><strong>Bold</strong>, <em>so</em> and <code>a*b</code></p>",
    "请**务必**备份": "<p>请<strong>务必</strong>备份</p>",
    "2*3*4 and 2 * 3 * 4 and 9**9**9": "<p>2*3*4 and 2 * 3 * 4 and 9**9**9</p>",
    "snake_case_name [1] (2)": "<p>snake_case_name [1] (2)</p>",
    "## Title\nText": '<p class="heading">Title</p><p>Text</p>',
    "Do:\n- a\n- b\nDone": "<p>Do:</p><ul><li><p>a</p></li><li><p>b</p></li></ul><p>Done</p>",
    "3. a\n\n4. b": '<ol start="3"><li><p>a</p></li><li><p>b</p></li></ol>',
    "1. a\n   - b": '<ol start="1"><li><p>a</p><ul><li><p>b</p></li></ul></li></ol>',
    "-5 degrees\n1.5 metres": "<p>-5 degrees\n1.5 metres</p>",
    "| a | b |\n|---|:-:|\n| 1 \\| 2 | - |\n| - | - |": '<div class="table" tabindex="0"><table>'
    "<tr><th>a</th><th>b</th></tr><tr><td>1 | 2</td><td>-</td></tr>"
    "<tr><td>-</td><td>-</td></tr></table></div>",
}
HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def test_markdown(visit, stage):
    page = visit(stage.site)
    drawn = {}
    for text in MARKDOWN:
        stage.script = answer(text)
        drawn[text] = answered(page).locator(".answer").inner_html()
    assert drawn == MARKDOWN


def test_only_addresses_that_a_tool_gave_become_links(visit, stage):
    given = Result(
        "Track it at https://post.example/t?id=1, or read [this](/help). [x](javascript:alert(1))",
        [Ref("Go", "https://wiki.example/Go_(language)"), Ref("Script", " JavaScript:alert(1)")],
    )
    links = {
        "See https://post.example/t?id=1.": ["https://post.example/t?id=1"],
        "请看https://post.example/t?id=1了解详情。": ["https://post.example/t?id=1"],
        "(https://wiki.example/Go_(language))": ["https://wiki.example/Go_(language)"],
        "**[Go](https://wiki.example/Go_(language))**": ["https://wiki.example/Go_(language)"],
        "[Help](/help)": [f"{stage.site}/help"],
        "https://post.example/t?id=12 https://post.example.evil.example/t?id=1": [],
        "[a](https://invented.example) ![b](https://invented.example/b.png)": [],
        "[a](javascript:alert(1)) [b](data:text/html,x) [c](http://[)": [],
        "https://echoed.example": [],
    }
    failed = Step("nope", {}, Result("Bad argument https://echoed.example"), ok=False)
    page = visit(stage.site)
    found = {}
    for text in links:
        stage.script = [failed, *answer(text, step=Step("track", {}, given))]
        turn = answered(page)
        found[text] = turn.locator(".answer a").evaluate_all("all => all.map((a) => a.href)")
    assert found == links
    expect(turn.locator(".sources li")).to_have_text(["Go", "Script"])
    expect(turn.locator(".sources a")).to_have_attribute("rel", "noopener")


def test_hostile_markup_stays_text_also_after_a_reload(visit, stage):
    step = Step(
        HOSTILE, {HOSTILE: HOSTILE}, Result(HOSTILE, [Ref(HOSTILE, f'/"{HOSTILE}', HOSTILE)])
    )
    action = {"id": "1", "tool": HOSTILE, "args": {HOSTILE: [HOSTILE]}, "description": HOSTILE}
    text = f"{HOSTILE}\n\n- **{HOSTILE}**\n\n| {HOSTILE} |\n\n```html\n{HOSTILE}\n```"
    stage.script = answer(text, "confirm", step, confirm=action)
    page = visit(stage.site)
    turn = answered(page, HOSTILE)
    for _ in range(2):
        for part in (".question", ".steps", ".answer li", "th", "pre", ".sources b", "dt", "dd"):
            expect(turn.locator(part)).to_contain_text(HOSTILE)
        assert page.locator(".root :is(img, script, [onerror])").count() == 0
        page.reload()


def test_text_made_to_stall_a_parser_is_drawn(visit, stage):
    page = visit(stage.site)
    for text in ("[" * 20_000, "[a](" * 5000, "*a " * 5000, "- " * 5000 + "a", "| " * 200):
        stage.script = answer(text + "\n\nThe end.")
        expect(answered(page).locator(".answer > p").last).to_have_text("The end.")


def test_each_kind_of_answer_is_labelled(visit, stage):
    cases = [
        (answer("A."), "", ""),
        (answer("A.", "quoted"), "Quoted word for word", ""),
        (answer("4", "quoted", Step("sum", {}, Result("4"))), "Quoted from the tool", ""),
        ([Done("A.", "pinned")], "Answer from the site’s owner", ""),
        (answer("A", incomplete=True), "", "This answer is incomplete."),
        (
            answer("7.", grounded=False),
            "",
            "A number or link here is not in the sources. Please check it.",
        ),
    ]
    page = visit(stage.site)
    for stage.script, label, warning in cases:
        turn = answered(page)
        expect(turn.locator(".label")).to_have_text(label)
        expect(turn.locator(".warning")).to_have_text(warning)
        assert label in (spoken := page.evaluate("spoken.at(-1)")) and warning in spoken


def test_a_decline_offers_a_person_in_any_language(visit, tmp_path):
    hook = {"handover_url": f"http://127.0.0.1:{free_port()}", "handover_secret": SECRET}
    with staged(tmp_path, **hook) as stage:
        stage.lang = "zh"
        page = visit(stage.site)
        expect(answered(page, "斑马冬眠吗？").locator(".sources a")).to_have_count(0)
        press(page, "转人工")
        expect(page.get_by_label("你的问题")).to_be_focused()
        expect(page.get_by_role("button", name="转人工")).to_have_count(0)
        page.locator(".form input").fill("a@example.com")
        press(page, "继续")
        expect(page.locator(".action dd")).to_have_text("a@example.com")
        expect(page.locator(".answer").last).not_to_contain_text("Shall I")


def test_code_and_answers_are_copied_as_written(visit, stage):
    code = "if a < b:\n\n    - run(**c)"
    stage.script = answer(text := f"Run:\n```python\n{code}")
    page = visit(stage.site, permissions=["clipboard-read", "clipboard-write"])
    turn = answered(page)
    press(turn, "Copy code")
    expect(page.get_by_role("status")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == code
    # As on a site served over plain HTTP.
    page.evaluate("window.board = navigator.clipboard; delete Navigator.prototype.clipboard")
    press(turn, "Copy answer")
    assert page.evaluate("board.readText()") == text
