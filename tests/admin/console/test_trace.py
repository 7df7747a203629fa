"""The trace of one answer."""

import html
import re

from tests.admin.console.owner import CHINESE, console, pin, text_of
from tests.agent.studio import Studio
from tests.cli.running import run
from tests.support import ScriptedModel, call, chat, final
from tests.tools.connectors.shop import SECRET, signed_in

REFUNDS = "How long do refunds to a card take?"


def test_a_declines_trace_gives_its_reason_in_words(tmp_path):
    with console(tmp_path) as owner:
        id = chat(owner.url, "Do zebras hibernate?")[0]["id"]
        trace = owner.get("/admin/trace", params={"id": id})
    assert "No page has these words" in text_of(trace)
    assert not re.search('strength|score|class="facts"', unfolded(trace.text.split("<main")[1]))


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
    assert re.search(r"Nearest tools at \S+ m?s cancel_booking", english)
    assert re.search(r"Looked up, and not shown \S+ m?s kb_search", english)
    assert "已查询，未向访客显示" in chinese


def test_each_round_shows_all_that_is_new_to_the_model_and_the_tools_it_was_offered(tmp_path):
    both = {"calls": [{"tool": name, "args": {}} for name in ("my_bookings", "find_slots")]}
    model = ScriptedModel([both, final("Glazing.")], capable=True)
    settings = {"extra_tools": Studio().tools(), "identity_secret": SECRET, "native_tools": True}
    with console(tmp_path, model, **settings) as owner:
        model.native_tools = True
        id = chat(owner.url, "What is on?", signed_in())[0]["id"]
        trace = owner.get("/admin/trace", params={"id": id}).text
    first, second = re.split(r"Round \d", trace)[1:]
    assert "Find classes with free places." in first
    assert "What is on?" in unfolded(first)
    assert "Booking B-11" in unfolded(second) and "Slot S-31" in unfolded(second)
    assert "What is on?" not in unfolded(second)


def unfolded(page):
    return re.sub("(?s)<details>.*?</details>", "", page)


def test_the_answer_is_rendered_and_its_html_links_and_images_stay_text(tmp_path):
    unsafe = ["<b>b</b>", "[a](javascript:x)", "![i](https://a.example/i)", "<https://a.example>"]
    answer = "# Title\n\n**Bold**\n\n- `code`\n\n| a |\n| -: |\n| b |\n\n" + " ".join(unsafe)
    with console(tmp_path) as owner:
        pin(owner, "Dogs?", answer)
        trace = owner.get("/admin/trace", params={"id": chat(owner.url, "Dogs?")[0]["id"]})
    rendered = re.search('(?s)<div class="markdown">(.*?)</div>', trace.text)[1]
    tags = set(re.findall(r"<(\w[^>]*)>", rendered))
    table = {"table", "thead", "tbody", "tr", "th", "td"}
    assert tags == {'p class="title"', "p", "strong", "ul", "li", "code"} | table
    assert html.escape(" ".join(unsafe)) in rendered


def test_the_search_has_its_own_time_and_a_pin_that_lost_to_a_page_is_not_shown(tmp_path):
    with console(tmp_path, extra_tools=Studio().tools()) as owner:
        pin(owner, "Do you sell gift cards?", "Yes.")
        meta, *_, done = chat(owner.url, REFUNDS)
        trace = text_of(owner.get("/admin/trace", params={"id": meta["id"]}))
    assert "five working days" in done["text"]
    assert re.search(r"Tool kb_search \d\S* m?s", trace)
    assert "Pinned answer" not in trace
