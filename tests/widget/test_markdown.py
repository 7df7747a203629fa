"""How text is rendered, whatever a page, a tool or the model put in it."""

from playwright.sync_api import expect

from tests.widget.stage import answer, answered, done, press, ref, say, step

MARKDOWN = {
    "One\ntwo\n\nThree": "<p>One\ntwo</p><p>Three</p>",
    "**Bold**, *so* and `a*b`": "<p><strong>Bold</strong>, <em>so</em> and <code>a*b</code></p>",
    "请**务必**备份": "<p>请<strong>务必</strong>备份</p>",
    "2*3*4 and 2 * 3 * 4 and 9**9**9": "<p>2*3*4 and 2 * 3 * 4 and 9**9**9</p>",
    "snake_case_name [1] (2)": "<p>snake_case_name [1] (2)</p>",
    "## Title\nText": '<p class="heading" data-heading="Title">Title</p><p>Text</p>',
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
    rendered = {}
    for text in MARKDOWN:
        stage.script = answer(text)
        rendered[text] = answered(page).locator(".answer").inner_html()
    assert rendered == MARKDOWN


def test_only_addresses_that_a_tool_gave_become_links(visit, stage):
    result = step(
        "track",
        text="See https://post.example/t?id=1, or read [this](/help). [x](javascript:alert(1))",
        refs=[ref("Wiki", "https://wiki.example/Go_(language)"), ref("Js", " JavaScript:alert(1)")],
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
    failed = step("nope", text="Bad argument https://echoed.example", ok=False)
    page = visit(stage.site)
    found = {}
    for text in links:
        stage.script = [failed, *answer(text, after=result)]
        turn = answered(page)
        found[text] = turn.locator(".answer a").evaluate_all("all => all.map((a) => a.href)")
    assert found == links
    expect(turn.locator(".source")).to_have_text(["Wiki", "Js"])
    expect(turn.locator(".sources a")).to_have_attribute("rel", "noopener")


def test_the_owners_own_links_work(visit, stage):
    stage.script = [done("See [our offer](/offer).", "pinned")]
    turn = answered(visit(stage.site))
    expect(turn.get_by_role("link")).to_have_attribute("href", f"{stage.site}/offer")


def test_hostile_markup_stays_text_also_after_a_reload(visit, stage):
    source = ref(HOSTILE, f'/"{HOSTILE}', HOSTILE, HOSTILE)
    field = {"name": "a", "label": HOSTILE, "type": "choice", "choices": [HOSTILE]}
    stage.script = answer(
        f"{HOSTILE}\n\n- **{HOSTILE}**\n\n| {HOSTILE} |\n\n```html\n{HOSTILE}\n```",
        "confirm",
        step(HOSTILE, {HOSTILE: HOSTILE}, HOSTILE, [source]),
        confirm={"id": "1", "tool": HOSTILE, "args": {HOSTILE: [HOSTILE]}, "description": HOSTILE},
        cards={"1": "refused"},
        related=[ref("A", "javascript:alert(1)", HOSTILE, f"{HOSTILE}.", quote=HOSTILE)],
        choices=[{"label": HOSTILE, "value": "a"}],
        form={"tool": HOSTILE, "fields": [field]},
    )
    parts = [".question", ".steps summary", ".steps dl", ".answer li", "th", "pre", ".source"]
    parts += [".card b", ".card dt", ".card dd", ".choices", ".form b", ".form small", "select"]
    parts += [".related b", ".related summary small", ".related .prose"]
    page = visit(stage.site)
    turn = answered(page, HOSTILE)
    for _ in range(2):
        for part in parts:
            expect(turn.locator(part)).to_contain_text(HOSTILE)
        assert page.locator(".root :is(img, script, [onerror], [href^=javascript])").count() == 0
        page.reload()


def test_text_made_to_stall_a_parser_is_rendered(visit, stage):
    page = visit(stage.site)
    for text in ("[" * 20_000, "[a](" * 5000, "*a " * 5000, "- " * 5000 + "a", "| " * 200):
        stage.script = answer(text + "\n\nThe end.")
        expect(answered(page).locator(".answer > p").last).to_have_text("The end.")


def test_code_and_answers_are_copied_as_written(visit, stage):
    code = "if a < b:\n\n    - run(**c)"
    text = f"Run:\n```python\n{code}"
    stage.script = answer(text)
    page = visit(stage.site, permissions=["clipboard-read", "clipboard-write"])
    turn = answered(page)
    press(turn, say("copy_code"))
    expect(page.get_by_role("status")).to_have_text(say("copied"))
    assert page.evaluate("navigator.clipboard.readText()") == code
    # As on a site served over plain HTTP.
    page.evaluate("window.board = navigator.clipboard; delete Navigator.prototype.clipboard")
    press(turn, say("copy"))
    assert page.evaluate("board.readText()") == text
