"""The script as it is served, the page at `/`, and the demo site."""

import gzip
import json
import re
import shlex
from pathlib import Path
from urllib.parse import urljoin

import httpx
import pytest
from playwright.sync_api import expect

from tests.support import (
    chat,
    events_of,
    free_port,
    make_service,
    serving,
    write_site,
)
from tests.widget.axe import serious_findings
from tests.widget.stage import ADMIN, PHONE, answer, answered, done, press, say, staged, token
from toolrouter_web import DEMO

DOCS = (Path(__file__).parents[2] / "docs" / "widget.md").read_text(encoding="utf-8")


def test_the_script_is_small_cached_and_loads_anywhere(stage):
    address = f"{stage.url}/agent/widget.js"
    elsewhere = {"Origin": "https://other.example", "Sec-Fetch-Site": "cross-site"}
    with httpx.stream("GET", address, headers=elsewhere | {"Accept-Encoding": "gzip"}) as response:
        packed = b"".join(response.iter_raw())
    assert len(packed) <= 15_000
    assert response.headers["Access-Control-Allow-Origin"] == "*"
    assert "max-age" in response.headers["Cache-Control"]
    plain = httpx.get(address, headers={"Accept-Encoding": "identity"})
    assert plain.content == gzip.decompress(packed)
    assert plain.headers["Content-Type"] == "text/javascript; charset=utf-8"
    again = httpx.get(address, headers={"If-None-Match": response.headers["ETag"]})
    assert (again.status_code, again.content) == (304, b"")


def test_only_the_pages_language_is_loaded_and_the_owner_may_add_one(visit, tmp_path):
    words = {
        "en.toml": '[widget]\nsend = "Go"',
        "ar.toml": '[widget]\nopen = "افتح"\nsend = "أرسل"',
    }
    with staged(tmp_path, languages=write_site(tmp_path / "words", words)) as stage:
        for stage.lang, launcher, send, direction in [
            ("en_GB", "Open the assistant", "Go", "ltr"),
            ("zh-SG", "打开助手", "发送", "ltr"),
            ("zh-TW", "開啟助理", "送出", "ltr"),
            ("ar-EG", "افتح", "أرسل", "rtl"),
            ("he", "Open the assistant", "Go", "rtl"),
            ("not a tag", "Open the assistant", "Go", "ltr"),
        ]:
            page = visit(stage.site)
            with page.expect_response("**/widget/chat.js?*") as part:
                press(page, launcher)
            assert [
                word for word in ("Go", "发送", "送出", "أرسل") if f'"{word}"' in part.value.text()
            ] == [send]
            button = page.get_by_role("button", name=send, exact=True).bounding_box()
            leftwards = button["x"] < page.get_by_role("textbox").bounding_box()["x"]
            assert leftwards == (direction == "rtl")
            page.keyboard.press("Escape")


def test_the_snippet_has_the_address_and_the_host_stays_text(demo):
    assert f'src="{demo}/agent/widget.js"' in re.sub("<[^>]*>", "", httpx.get(f"{demo}/").text)
    page = httpx.get(f"{demo}/", headers={"Host": '"><img/src=x>$lang'}).text
    assert "<img" not in page
    assert "img/src=x" in page


def test_the_page_works_behind_a_proxy_that_strips_its_prefix(visit, stage):
    public = f"{stage.site}/assistant"

    def forward(route):
        route.fulfill(response=route.fetch(url=route.request.url.replace(public, stage.url)))

    page = visit(stage.site)
    page.route(f"{public}/**", forward)
    page.goto(f"{public}/")
    expect(page.locator(".snippet code").first).to_contain_text(f'"{public}/agent/widget.js"')
    expect(answered(page).locator(".answer")).to_have_text("Five working days.")


def test_every_link_and_source_of_the_demo_opens(demo):
    with httpx.Client() as client:
        pages = {}
        queue = [f"{demo}/"]
        while queue:
            url = queue.pop()
            if url in pages or url.startswith(("mailto:", "tel:")):
                continue
            assert url.startswith(demo)
            response = client.get(url).raise_for_status()
            pages[url] = response.text
            if "html" in response.headers["Content-Type"]:
                links = re.findall(r'<[^>]* (?:href|src)="([^"?#]+)', response.text)
                queue += [urljoin(url, link) for link in links]
        assert len(pages) > len(list(DEMO.rglob("*.html")))
        for q in ("refund", "goroutine", "Pulse", "password", "退款", "密码", "备份", "监控"):
            refs = client.get(f"{demo}/agent/search", params={"q": q}).json()["refs"]
            assert refs
            for ref in refs:
                path, _, anchor = ref["url"].partition("#")
                assert not anchor or f'id="{anchor}"' in pages[demo + path]


@pytest.mark.parametrize(
    ("path", "question", "source"),
    [
        ("/", "How long do refunds take?", "/refunds#cards"),
        ("/zh/", "退款多久到账", "/zh/refunds#cards"),
    ],
)
def test_the_demo_answers_and_its_sources_open(visit, demo, path, question, source):
    page = visit(demo + path)
    expect(page.locator(".snippet code").first).to_contain_text(f'"{demo}/agent/widget.js"')
    turn = answered(page, question)
    assert serious_findings(page) == []
    turn.locator(".source a").first.click()
    page.wait_for_url(demo + source)
    expect(page.locator(":target")).to_be_visible()
    expect(page.locator(".question")).to_have_text(question)


def test_the_demos_tag_leads_to_its_pages_from_another_origin(visit, stage, demo):
    page = visit(f"{demo}/")
    tag = page.locator(".snippet code").first.text_content()
    stage.files["pasted"] = f"<!doctype html>{tag.replace(f'{demo}/agent', f'{stage.url}/agent')}"
    stage.script = answer("Five days.")
    page.goto(f"{stage.site}/pasted")
    expect(answered(page).locator(".source a")).to_have_attribute("href", f"{demo}/refunds#cards")


@pytest.mark.parametrize(
    ("path", "language"), [("/", "en"), ("/zh/contact", "zh"), ("/?chat", "en")]
)
def test_the_demo_suggests_a_page_a_tool_a_paste_and_an_action(visit, demo, path, language):
    page = visit(demo + path)
    page.evaluate("toolrouter.open()")
    suggestions = page.locator(".suggestions button")
    expect(suggestions).to_have_count(4)
    on_a_page, for_a_tool, with_a_paste, an_action = suggestions.all_text_contents()
    turn = answered(page, on_a_page)
    expect(turn.locator(".answer")).to_contain_text("PayPal")
    assert httpx.get(turn.locator(".source a").get_attribute("href")).status_code == 200
    expect(answered(page, for_a_tool).locator(".answer")).to_contain_text("36")
    pasted = re.split(": |：", with_a_paste)[1]
    expect(answered(page, with_a_paste).locator(".answer pre")).to_contain_text(pasted)
    answered(page, an_action).get_by_role("link", name=say("sign_in", language)).click()
    expect(page.locator("tbody tr")).to_have_count(3)
    expect(page).to_have_url(f"{demo}/shop")
    press(page, an_action)  # The chat is open again, in the same language.
    page.locator(".choices button", has_text="1042").click()
    page.locator(".card button").first.click()
    expect(page.locator("tr[data-status=cancelled]")).to_contain_text("1042")


def test_without_the_demo_the_page_is_a_chat(visit, stage, demo):
    assert httpx.get(f"{stage.url}/pricing").status_code == 404
    assert 'id="chat"' in httpx.get(f"{demo}/?chat").text
    page = visit(stage.url, **PHONE, locale="zh-CN")
    expect(page.get_by_role("textbox", name=say("question", "zh"))).to_be_in_viewport(ratio=1)
    expect(answered(page).locator(".answer")).to_have_text("Five working days.")
    assert serious_findings(page) == []


def test_each_way_in_is_copied_with_the_address(visit, stage):
    page = visit(stage.url, permissions=["clipboard-read", "clipboard-write"])
    expect(page.locator(".snippet")).to_contain_text(f"not on {stage.url} are refused")
    page.get_by_text("Other ways in").click()
    copied = []
    for button in page.locator(".copyable button").all():
        button.click()
        expect(button).to_have_text("Copied")
        copied.append(page.evaluate("navigator.clipboard.readText()"))
    assert copied[0] == f'<script src="{stage.url}/agent/widget.js" defer></script>'
    assert copied[1] == copied[0].replace("defer", "data-search defer")
    assert json.loads(copied[2])["mcpServers"]["site"]["url"] == f"{stage.url}/agent/mcp"
    *_, address, _, body = shlex.split(copied[3])
    assert events_of(httpx.post(address, content=body))[-1]["type"] == "done"


def test_a_demo_shopper_is_known_on_every_page_and_leaves_nothing_behind(visit, demo):
    page = visit(f"{demo}/shop")
    press(page, "Sign in · 登录")
    expect(page.locator("tbody tr")).not_to_have_count(0)
    for path in ("/shipping", "/"):
        page.goto(demo + path)
        with page.expect_request("**/agent/chat") as asked:
            answered(page, "Show my orders")
        assert "authorization" in asked.value.headers
    page.goto(f"{demo}/shop")
    press(page, "Sign out · 退出")
    expect(page.locator(".turn")).to_have_count(0)
    assert "Show my orders" not in page.evaluate("JSON.stringify(sessionStorage)")
    page.route("**/shop/api/orders", lambda route: route.abort())
    press(page, "Sign in · 登录")
    expect(page.locator("#account")).to_be_visible()
    expect(page.locator("tbody tr")).to_have_count(0)


def test_the_private_chat_asks_to_sign_in_and_then_has_its_own_words(visit, tmp_path):
    with serving(make_service(tmp_path, sources=[], tools=["reminders"], admin_token=ADMIN)) as url:
        page = visit(url)
        expect(page.get_by_text("To sign in")).to_be_visible()
        expect(page.get_by_role("textbox")).to_be_hidden()
        page.goto(f"{url}/#token={ADMIN}")
        expect(page.get_by_role("heading", name="Your assistant")).to_be_visible()
        expect(page.locator(".suggestions")).to_contain_text("Remind me")
        expect(page.locator("#sign-in:visible, .snippet")).to_have_count(0)


def test_the_owner_signs_in_by_link_and_gets_reminders_across_a_restart(visit, tmp_path):
    port = free_port()

    def laptop(admin_token):
        return serving(make_service(tmp_path, tools=["reminders"], admin_token=admin_token), port)

    with laptop(ADMIN) as url:
        page = visit(f"{url}/#token={ADMIN}")
        expect(page).to_have_url(f"{url}/")
        with page.expect_websocket():
            page.reload()
        with page.expect_request("**/agent/chat") as asked:
            answered(page)
        assert asked.value.headers["authorization"] == f"Bearer {ADMIN}"
    with laptop(ADMIN):
        chat(
            url,
            "Remind me in 1 second to water the <b>fern</b>",
            {"Authorization": f"Bearer {ADMIN}"},
        )
        notice = page.locator(".turn").last
        expect(notice.locator(".answer")).to_have_text(
            re.compile("Reminder.*: water the <b>fern</b>")
        )
        expect(notice.locator(".label")).to_contain_text(re.compile(r"\d:\d\d"))
    with laptop("another-long-owners-token"):
        expect(answered(page)).to_contain_text(say("changed"))
        assert page.evaluate("localStorage.length") == 0


def test_every_attribute_and_method_is_documented(visit, stage):
    record_attributes = """
    window.attributesRead = new Set();
    const {get} = Object.getOwnPropertyDescriptor(HTMLElement.prototype, "dataset");
    Object.defineProperty(HTMLScriptElement.prototype, "dataset", {get() {
      const record = (dataset, name) => attributesRead.add(name) && dataset[name];
      return new Proxy(get.call(this), {get: record});
    }});"""
    stage.script = [done("Please sign in.", "clarify", sign_in=True)]
    page = visit(stage.site, record_attributes)
    answered(page)
    names_read = page.evaluate("[...attributesRead]")
    attributes = {re.sub("([A-Z])", r"-\1", name).lower() for name in names_read}
    assert attributes == set(re.findall(r"\| `data-([\w-]+)`", DOCS))
    methods = page.evaluate("Object.keys(toolrouter)")
    assert set(methods) == set(re.findall(r"\| `toolrouter\.(\w+)", DOCS))


def test_the_documented_scripts_run(visit, stage):
    opening, signing_in = re.findall(r"```js\n(.*?)```", DOCS, re.S)
    page = visit(stage.url)
    page.route("**/assistant-token", lambda route: route.fulfill(body=token("a")))
    page.evaluate("document.querySelector('h1').id = 'help'")
    page.evaluate(f"() => {{ {opening}\n{signing_in} }}")
    page.locator("#help").click()
    expect(page.locator(".answer")).to_have_text("Five working days.")
    assert stage.asked[0].visitor == "a"
