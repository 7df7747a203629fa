"""Deleting a visitor, withdrawing a page, and forms and errors that the owner can act on."""

import html
import re
import tomllib

import pytest

from tests.admin.console.owner import TOKEN, client, console, stored, text_of
from tests.agent.studio import Studio
from tests.cli.running import run
from tests.support import PAGES, ScriptedModel, call, chat, final, wait_until
from tests.tools.connectors.shop import SECRET, signed_in
from toolrouter.admin.console.wording import in_chinese
from toolrouter_web import ROOT

CHINESE = {"Accept-Language": "zh-CN"}


def form_of(page):
    """The hidden fields of a page's main part."""
    pairs = re.findall(
        'type="hidden" name="(.*?)" value="(.*?)"', page.text.split("<main")[1], re.S
    )
    return {name: html.unescape(value) for name, value in pairs}


@pytest.mark.parametrize("records", ["off", "expired"])
def test_a_visitor_with_no_record_is_listed_previewed_and_deleted(tmp_path, records):
    with console(tmp_path, records=records != "off") as owner:
        chat(owner.url, "Do you sell quaggas?")
        owner.get("/admin/questions")
        owner.service.store.later(lambda db: db.execute("DELETE FROM records")).result()
        assert "quaggas" in text_of(owner.get("/admin/conversations"))

        for form in ("visitor", "delete-visitor"):
            nobody = owner.post(f"/admin/{form}", data={"who": "192.0.2.1"})
            assert (nobody.status_code, "no such visitor" in nobody.text) == (404, True)
        preview = owner.post("/admin/visitor", data={"who": "127.0.0.1"})
        assert "Conversations: 1. Records: 0." in text_of(preview)
        assert b"quaggas" in stored(owner.service)

        assert "Done" in text_of(owner.post("/admin/delete-visitor", data=form_of(preview)))
        assert b"quaggas" not in stored(owner.service)
        assert owner.post("/admin/visitor", data={"who": "127.0.0.1"}).status_code == 404


def test_a_form_outlasts_its_sign_in_and_waits_for_a_click(tmp_path):
    typed = {"questions": "Dogs?", "answer": 'Yes & "<b>欢迎</b>"\r\nAlways.'}
    with console(tmp_path) as owner, client(owner.url) as browser:
        page = browser.post("/admin/pin", data=typed | {"form_token": "ended"})
        for token in ("mistyped", TOKEN):
            assert "What you typed is kept" in page.text
            page = browser.post("/admin/sign-in", data=form_of(page) | {"token": token})
        assert "<b>欢迎</b>" in text_of(page)
        assert "Dogs?" not in owner.get("/admin/pins").text
        browser.post("/admin/pin", data=form_of(page)).raise_for_status()
        assert chat(owner.url, "Dogs?")[-1]["text"].split() == typed["answer"].split()


def test_a_folders_only_page_is_withdrawn_after_a_refresh_fails_in_chinese(tmp_path):
    with console(tmp_path, pages={"refunds.md": PAGES["refunds.md"]}) as owner:
        assert 'href="/refunds"' not in owner.get("/admin/sources").text
        (tmp_path / "site/refunds.md").unlink()
        watched = owner.post("/admin/sources").url
        wait_until(lambda: "refresh" not in owner.get(watched).headers)
        page = owner.get(watched, headers=CHINESE)
        assert "没有可读取的页面。请检查来源" in text_of(page)
        assert "之前的内容仍在使用" in text_of(page)
        assert re.search(r"\d\d:\d\d [A-Z+-]", text_of(page))
        assert chat(owner.url, "How long do refunds to a card take?")[-1]["refs"]

        assert "is withdrawn" in text_of(owner.post("/admin/withdraw", data=form_of(page)))
        assert chat(owner.url, "How long do refunds to a card take?")[-1]["kind"] == "declined"


def test_a_declines_trace_gives_its_reason_in_words(tmp_path):
    with console(tmp_path) as owner:
        id = chat(owner.url, "Do zebras hibernate?")[0]["id"]
        trace = owner.get("/admin/trace", params={"id": id})
    assert "No page has these words" in text_of(trace)
    in_sight = re.sub("<details>.*?</details>", "", trace.text.split("<main")[1], flags=re.S)
    assert not re.search("strength|score|<dt>", in_sight)


def test_a_trace_shows_every_round_of_a_capable_model_and_the_guards_reason(tmp_path):
    decisions = [call("cancel_booking", booking_id="B-99"), call("find_slots"), final("Glazing.")]
    model = ScriptedModel(decisions, capable=True)
    settings = {"extra_tools": Studio().tools(), "identity_secret": SECRET, "native_tools": True}
    with console(tmp_path, model, **settings) as owner:
        id = chat(owner.url, "What is on?", signed_in())[0]["id"]
        english = text_of(owner.get("/admin/trace", params={"id": id}))
        chinese = text_of(owner.get("/admin/trace", params={"id": id}, headers=CHINESE))
    printed = run("show-prompt", "--data", tmp_path / "data").stdout
    for text in english, chinese, printed:
        assert 'cancel_booking {"booking_id":"B-99"}' in text and "Slot S-33" in text
    assert "Call held back" in english and "cancel_booking booking_id: 'B-99' is neither" in english
    assert "None was held back." in english
    assert "调用被拦下" in chinese and "工具 Slot S-31" in chinese


def test_a_trace_shows_the_nearest_tools_and_what_was_looked_up_unseen(tmp_path):
    with console(tmp_path, extra_tools=Studio().tools(), identity_secret=SECRET) as owner:
        id = chat(owner.url, "Cancel my raku booking", signed_in())[0]["id"]
        english = text_of(owner.get("/admin/trace", params={"id": id}))
        chinese = text_of(owner.get("/admin/trace", params={"id": id}, headers=CHINESE))
    assert re.search(r"Route at \S+ m?s cancel_booking", english)
    assert re.search(r"Looked up, and not shown \S+ m?s kb_search", english)
    assert "已查询，未向访客显示" in chinese


def test_an_error_is_put_into_chinese_part_by_part():
    english = "No page could be read. For one, a{0}.pdf is larger than 5 MB; raise `max_page_mb`."
    assert (
        in_chinese(english) == "没有可读取的页面。例如，a{0}.pdf 超过 5 MB，请调高 `max_page_mb`。"
    )
    assert in_chinese("Something {else}.") == "Something {else}."


def test_every_translated_sentence_is_still_said():
    package = ROOT.parents[1] / "router" / "toolrouter"
    files = [*package.rglob("*.py"), *(ROOT / "console").glob("*.html")]
    said = re.sub(r'"\s+f?"', "", "".join(file.read_text(encoding="utf-8") for file in files))
    keys = tomllib.loads((ROOT / "console/zh.toml").read_text(encoding="utf-8"))
    stale = [key for key in keys if any(part.strip() not in said for part in key.split("{}"))]
    assert not stale, "Reword or remove these in web/toolrouter_web/console/zh.toml."
