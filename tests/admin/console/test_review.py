"""The weekly review: what failed, why, and the button that fixes it."""

import html
import json
import re
import shlex

import pytest

from tests.admin.console.owner import console, downvote, form, gaps, pin, stored, text_of
from tests.ops.test_format import SETTINGS, restore
from tests.support import ScriptedModel, call, chat, command, wait_until
from toolrouter import ToolError, tool

REFUNDS = "How long do refunds to a card take?"


@tool
def stock(item: str) -> str:
    """Say whether an item is in stock."""
    if item == "kayak":
        raise ConnectionError
    if item == "zebra":
        raise ToolError("We have no such item.")
    return "Three are left."


def review(owner):
    """The only gap's cause, and the label of its main button."""
    page = wait_until(lambda: re.search("(?s)<article.*</article>", owner.get("/admin/gaps").text))
    why = re.search(r"(?s)Why</dt>.*?<p>(.*?)</p>", page[0])[1]
    without_forms = re.sub(r'(?s)action="\./pin".*?</form>', "", page[0])
    (button,) = re.findall(r'class="[^"]*primary"[^>]*>([^<]*)', without_forms)
    return " ".join(html.unescape(why).split()), button


@pytest.mark.parametrize(
    ("question", "replies", "why", "button"),
    [
        ("Any zebras?", None, "No page has these words", "Write the answer"),
        (REFUNDS, None, "The section that was quoted", "Choose a section"),
        ("Dogs?", None, "your pinned answer", "Edit pin"),
        (REFUNDS, [call("kb_search", q=REFUNDS)], "the model's answer", "Write the answer"),
        ("Any kayak?", [call("stock", item="kayak")], "The tool stock failed", "Try the tool"),
        ("Any zebra?", [call("stock", item="zebra")], "from the tool stock", "Try the tool"),
        ("Any paddle?", [call("stock", item="paddle")], "from the tool stock", "Try the tool"),
    ],
)
def test_a_gap_and_its_trace_give_the_cause_and_one_fix(tmp_path, question, replies, why, button):
    model = replies and ScriptedModel(replies, capable=True)
    with console(tmp_path, model, extra_tools=[stock] if replies else []) as owner:
        pin(owner, "Dogs?", "No.")
        id = downvote(owner, question)
        cause, fix = review(owner)
        trace = text_of(owner.get("/admin/trace", params={"id": id}))
    assert (why in cause, fix) == (True, button)
    assert f"Why {cause} Fix {button}" in trace


@pytest.mark.parametrize("version", [1, 2])
def test_the_gaps_of_an_earlier_release_have_causes(tmp_path, version):
    restore(tmp_path, version)
    with console(tmp_path, **SETTINGS) as owner:
        wait_until(lambda: owner.get("/admin/gaps").raise_for_status().text.count("<article") == 2)
        assert "was rated not helpful" in text_of(owner.get("/admin/gaps"))


def test_the_button_of_a_failed_tool_brings_its_arguments(tmp_path):
    model = ScriptedModel([call("stock", item="kayak")], capable=True)
    with console(tmp_path, model, extra_tools=[stock]) as owner:
        trace = owner.get("/admin/trace", params={"id": downvote(owner, "Any kayak?")})
        link = html.unescape(re.search(r'href="\./(tools\?[^"]*)"', trace.text)[1])
        assert 'name="arg.item" value="kayak"' in owner.get(f"/admin/{link}").text


def test_one_click_on_an_unsure_section_closes_the_gap_with_its_rewordings(tmp_path):
    wordings = ["Can my voucher be swapped for money?", "can my voucher be swapped for money"]
    with console(tmp_path) as owner:
        assert [chat(owner.url, wording)[-1]["sure"] for wording in wordings] == [False, False]
        wait_until(lambda: "2 asked" in text_of(owner.get("/admin/gaps")))
        assert "Gaps to close: 1" in text_of(owner.get("/admin"))
        cause, fix = review(owner)
        assert ("was not sure" in cause, fix) == (True, "Use this section")

        owner.post("/admin/use-section", data=form(owner, "gaps", "use-section"))
        assert gaps(owner) == []
        assert "There is nothing to review" in text_of(owner.get("/admin"))
        assert [chat(owner.url, wording)[-1]["sure"] for wording in wordings] == [True, True]


def test_the_section_that_visitors_opened_is_the_suggested_fix(tmp_path):
    question = "Refunds to a card or a voucher?"
    with console(tmp_path) as owner:
        meta, *_, done = chat(owner.url, question)
        opened = done["related"][0]
        feedback = {"id": meta["id"], "opened": opened["url"], "helpful": False}
        owner.post("/agent/feedback", json=feedback)
        cause, fix = review(owner)
        assert ("Visitors opened" in cause, fix) == (True, "Use this section")
        assert "Sections that visitors opened: 1" in text_of(owner.get("/admin"))
        owner.post("/admin/use-section", data=form(owner, "gaps", "use-section"))
        assert chat(owner.url, question)[-1]["refs"][0]["url"] == opened["url"]


def test_a_tried_question_gets_a_visitors_answer_and_leaves_no_trace(tmp_path):
    model = ScriptedModel([call("stock", item="paddle")], "We have three.", capable=True)
    with console(tmp_path, model, extra_tools=[stock]) as owner:
        tried = text_of(owner.get("/admin/pins", params={"try": "Any quagga paddles?"}))
        assert "and no pin Written We have three." in tried
        assert "quagga" not in text_of(owner.get("/admin/questions"))
        assert b"quagga" not in stored(owner.service)


def test_a_private_pin_is_tried_only_on_request(tmp_path):
    with console(tmp_path) as owner:
        pin(owner, "Door code?", "It is 4711.", private="on")
        guest = owner.get("/admin/pins", params={"try": "Door code?"})
        member = owner.get("/admin/pins", params={"try": "Door code?", "signed_in": "on"})
    assert "and no pin Declined" in text_of(guest)
    assert "this pinned answer Pinned It is 4711." in text_of(member)


def test_the_overview_shows_the_tokens_used_against_the_daily_limit(tmp_path):
    with console(tmp_path, ScriptedModel(), daily_tokens=10_000) as owner:
        owner.service.model.spend(2500)
        wait_until(lambda: "Tokens today 2,500 of 10,000 (25%)" in text_of(owner.get("/admin")))


def test_the_command_on_cases_replays_them_on_the_owners_site(tmp_path):
    with console(tmp_path) as owner:
        id = chat(owner.url, "When do parcels leave?")[0]["id"]
        owner.post("/admin/cases", data={"id": id, "pages": "shipping.md", "answers": "at noon"})
        pin(owner, "Dogs?", "On a lead.", case="on")
        shown = re.search('<pre class="card">(.*?)</pre>', owner.get("/admin/cases").text)[1]
        (elsewhere := tmp_path / "elsewhere").mkdir()
        replay = command(*shlex.split(html.unescape(shown))[1:], "--json", cwd=elsewhere)
    figures = json.loads(replay.stdout)
    assert (figures["right"], figures["misses"]) == (1, [])
