"""Signed-in visitors, the actions that they confirm, and their feedback."""

import json

import pytest
from playwright.sync_api import expect

from tests.support import ScriptedModel, call
from tests.widget.stage import answered, ask, mock_meta, press, say, staged, token
from toolrouter import Visitor, tool


def get_token_script(*tokens):
    """A script by which the page hands out these tokens in turn, and then the last one again."""
    return f"""
    window.calls = [];
    const tokens = {json.dumps(tokens)};
    window.toolrouter = {{getToken: async ({{refused}}) => {{
      calls.push(refused);
      return tokens[calls.length - 1] ?? tokens.at(-1);
    }}}};"""


def test_a_conversation_is_shown_only_to_its_visitor(visit, stage):
    stage.options = {"token": token("visitor-ä")}
    page = visit(stage.site)
    answered(page, "First question")
    assert stage.asked[0].visitor == "visitor-ä"

    for stage.options in ({"token": token("other")}, {}):
        page.reload()
        expect(page.locator(".suggestions")).to_be_visible()
        expect(page.locator(".turn")).to_have_count(0)
    page.evaluate("token => toolrouter.setToken(token)", token("visitor-ä", 60))
    expect(page.locator(".question")).to_have_text(["First question"])
    page.evaluate("token => document.scripts[0].dataset.token = token", token(7))
    expect(page.locator(".turn")).to_have_count(0)
    answered(page)
    assert stage.asked[1].visitor == 7
    assert "session" not in stage.asked[1].body
    page.evaluate("toolrouter.setToken(null)")
    expect(page.locator(".root")).not_to_contain_text("Five working days")


def test_an_expired_token_is_renewed_before_it_is_sent(visit, stage):
    stage.options = {"token": token("a", -5)}
    page = visit(stage.site, get_token_script(token("a")))
    answered(page)
    answered(page)
    assert [request.visitor for request in stage.asked] == ["a", "a"]
    assert page.evaluate("calls") == [False]


def test_a_refused_token_is_renewed_once(visit, stage):
    bad = token("a", secret="another secret, as long as the real one")
    stage.options = {"token": bad}
    page = visit(stage.site, get_token_script(bad, token("a")))
    turn = answered(page)
    expect(turn.locator(".warning")).to_have_text(say("expired"))
    press(turn, say("retry"))
    expect(turn.locator(".answer")).to_have_text("Five working days.")
    assert page.evaluate("calls") == [True, True]


def test_a_question_is_not_sent_again_as_somebody_else(visit, stage):
    stage.options = {"token": token("a", secret="another secret, as long as the real one")}
    page = visit(stage.site, get_token_script(token("b")))
    answered(page)
    assert stage.asked == []
    expect(page.locator(".turn")).to_have_text([say("changed")])


@pytest.fixture
def shop(visit, tmp_path):
    """A page on which a visitor is asked to confirm, and the orders cancelled so far."""
    cancelled = []

    @tool(writes=True, examples=["Cancel order 1042"])
    def cancel_order(number: str, visitor: Visitor) -> str:
        """Cancel an order."""
        cancelled.append((visitor.id, number))
        return f"Order {number} is cancelled."

    model = ScriptedModel([call("cancel_order", number="1042")])
    with staged(tmp_path, model, extra_tools=[cancel_order]) as stage:
        stage.options = {"token": token("a")}
        page = visit(stage.site)
        card = ask(page, "Cancel order 1042").locator(".card")
        expect(card.locator("dt, dd")).to_have_text(["number", "1042"])
        assert cancelled == []
        yield page, cancelled


def test_an_action_runs_once_across_double_clicks_and_reloads(shop):
    page, cancelled = shop
    page.reload()
    page.get_by_role("button", name=say("approve")).evaluate(
        "button => [button.click(), button.click()]"
    )
    expect(page.locator(".answer").last).to_contain_text("Order 1042 is cancelled.")
    page.reload()
    expect(page.get_by_text(say("card_done"))).to_be_visible()
    expect(page.locator(".turn button")).to_have_count(0)
    assert cancelled == [("a", "1042")]
    posted = [request.url for request in page.requests if request.method == "POST"]
    assert sum(url.endswith("/confirm") for url in posted) == 1


def test_a_lost_outcome_is_not_called_a_failure_and_can_be_fetched_again(shop):
    page, cancelled = shop
    page.route("**/confirm", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, say("approve"))
    expect(page.locator(".warning").last).to_contain_text(say("unknown"))
    press(page, say("retry"))
    expect(page.locator(".answer").last).to_contain_text("Order 1042 is cancelled.")
    assert cancelled == [("a", "1042")]


def test_a_declined_action_does_not_run(shop):
    page, cancelled = shop
    press(page, say("refuse"))
    expect(page.get_by_text(say("card_declined"))).to_be_visible()
    expect(page.locator(".answer:visible")).to_have_count(2)
    assert cancelled == []


def test_feedback_with_a_comment(visit, stage):
    page = visit(stage.site)
    turn = answered(page)
    page.route("**/feedback", lambda route: route.abort(), times=1)
    press(turn, say("unhelpful"))
    expect(turn).to_contain_text(say("unsent"))
    press(turn, say("unhelpful"))
    comment = "<b>Wrong</b> 不对"
    turn.get_by_role("textbox").fill(comment)
    with page.expect_response("**/feedback") as sent:
        page.keyboard.press("Enter")
    assert sent.value.ok
    body = {"id": stage.asked[0].id, "helpful": False, "comment": comment}
    assert sent.value.request.post_data_json == body
    expect(turn.get_by_role("textbox")).to_be_hidden()
    page.reload()
    expect(turn.get_by_role("button", pressed=True)).to_have_accessible_name(say("unhelpful"))


def test_no_rating_is_asked_for_where_none_is_kept(visit, stage):
    page = visit(stage.site)
    mock_meta(page, suggestions=["Plans?"])
    press(page, say("open"))
    press(page, "Plans?")
    expect(page.get_by_role("button", name=say("copy"))).to_be_visible()
    expect(page.get_by_role("button", name=say("helpful"))).to_have_count(0)
