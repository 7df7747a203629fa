"""One live card, choices as buttons, and no second try at what changed something."""

import threading

from playwright.sync_api import expect

from tests.widget.stage import SEARCH, answer, answered, ask, ending, press
from toolrouter.events import Result, Step


def card(id, **cards):
    action = {"id": id, "tool": "cancel_order", "args": {}, "summary": f"Order {id} is packed."}
    return [ending("Sure?", "confirm", confirm=action, cards=cards | {id: "waiting"})]


def test_only_the_newest_card_has_buttons(visit, stage):
    page = visit(stage.site)
    for stage.script in (card("a"), card("b", a="refused"), card("b", a="refused")):
        turn = answered(page)
        expect(page.get_by_role("button", name="Confirm")).to_have_count(1)
        expect(turn.get_by_role("button", name="Confirm")).to_be_visible()
    expect(page.locator(".action p")).to_have_text(["Order a is packed.", "Order b is packed."])
    expect(page.locator(".action small")).to_have_text("This was withdrawn. Nothing was done.")


def test_a_card_takes_its_true_state_after_a_reload_or_on_coming_back(visit, stage):
    page, states = visit(stage.site), {}
    page.route("**/agent/cards", lambda route: route.fulfill(json={"cards": states}))
    stage.script = card("a")
    answered(page)
    states["a"] = "done"
    page.reload()
    expect(page.locator(".action small")).to_have_text("You confirmed this, and it is done.")
    stage.script = card("b", a="done")
    answered(page)
    states.clear()
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator(".action small")).to_have_text(
        ["You confirmed this, and it is done.", "This waited too long. Nothing was done."]
    )
    expect(page.get_by_role("button", name="Confirm")).to_have_count(0)


def test_the_shops_card_is_settled_in_a_second_tab(visit, demo):
    page = visit(f"{demo}/shop")
    press(page, "Sign in · 登录")
    expect(page.locator("#account")).to_be_visible()
    answered(page, "Cancel my order").get_by_role("button", name="1042").click()
    expect(page.locator(".action").last).to_contain_text("Canvas bag")
    with page.expect_popup() as opened:
        page.evaluate("void open(location.href)")
    press(opened.value, "Confirm")
    expect(opened.value.get_by_text("and it is done")).to_be_visible()
    opened.value.close()
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.get_by_text("and it is done")).to_be_visible()


def test_a_choice_is_a_button_that_sends_its_value(visit, stage):
    choices = [{"label": "<b>Bag</b>", "value": "1042"}, {"label": "Mug", "value": "1043"}]
    stage.script = [ending("Which?\n\n- <b>Bag</b>\n- Mug", "clarify", choices=choices)]
    page = visit(stage.site)
    expect(answered(page).locator(".answer")).to_have_text("Which?")
    stage.script = answer("Packed.")
    press(page, "<b>Bag</b>")
    expect(page.locator(".answer").last).to_have_text("Packed.")
    expect(page.locator(".question").last).to_have_text("<b>Bag</b>")
    expect(page.get_by_role("button", name="Mug")).to_have_count(0)
    assert (stage.asked[1].text, stage.asked[1].session) == ("1042", stage.asked[0].session)


def test_what_may_have_changed_something_is_not_tried_again(visit, stage):
    page = visit(stage.site)
    remind = Step("remind", {}, Result("Set."))
    for stage.script, offered in [
        (answer("Five days."), 1),
        (answer("Set.", "quoted", remind), 0),
        ([ending("Forgotten.", "direct")], 0),
        ([SEARCH, ending("Noted.", "quoted", changed=True)], 0),
    ]:
        expect(answered(page).get_by_role("button", name="Try again")).to_have_count(offered)
    stage.script = [remind, threading.Event(), ending("", "quoted")]
    expect(ask(page).locator(".steps")).to_contain_text("Remind")
    press(page, "Stop")
    expect(page.get_by_text("You stopped this answer.").first).to_be_visible()
    expect(page.get_by_role("button", name="Try again")).to_have_count(0)


def test_a_good_answer_stays_until_a_new_one_arrives(visit, stage):
    stage.script = answer("Five days.")
    page = visit(stage.site)
    answered(page, "How long?")
    page.route("**/agent/chat", lambda route: route.abort(), times=1)
    press(page, "Try again")
    expect(page.locator(".warning:visible")).to_contain_text("cannot be reached")
    expect(page.locator(".answer:visible")).to_have_text("Five days.")
    stage.script = answer("Six days.")
    press(page, "Try again")
    expect(page.locator(".answer")).to_have_text(["Six days."])
    expect(page.locator(".question")).to_have_text("How long?")
