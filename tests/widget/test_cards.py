"""Confirmation cards, and no second try at what changed something."""

from playwright.sync_api import expect

from tests.widget.stage import (
    answer,
    answered,
    ask,
    done,
    named_button,
    never,
    press,
    say,
    search,
    step,
)


def card(id, **other_states):
    confirm = {"id": id, "tool": "cancel_order", "args": {}, "summary": f"Cancel order {id}."}
    return [done("Sure?", "confirm", confirm=confirm, cards=other_states | {id: "waiting"})]


def test_a_card_shows_its_sentence_and_every_argument_once(visit, stage):
    confirm = {
        "tool": "move_booking",
        "summary": "Move the booking.",
        "args": {"booking": "B501", "email": "a@example.com", "seats": [1, 2]},
        "labels": {"booking": "Booking", "email": "Email"},
        "details": {"booking": "B501: **Yoga**, Monday", "email": "a@example.com"},
    }
    text = "Go ahead? Move the booking.\n- Booking: B501: **Yoga**, Monday\n- Email: a@example.com"
    rows = ["Booking", "B501: **Yoga**, Monday", "Email", "a@example.com", "Seats", "[1,2]"]
    outcome = "This was done: Move the booking."
    page = visit(stage.site)
    for whole_text, paragraphs in [
        (text, ["Go ahead?"]),
        (f"{outcome}\n\n{text}\n\nOne more follows.", [outcome, "Go ahead?", "One more follows."]),
    ]:
        stage.script = [done(whole_text, "confirm", confirm=confirm | {"id": whole_text})]
        turn = answered(page)
        expect(turn.locator(".answer p")).to_have_text(paragraphs)
        expect(turn.locator(".card").locator("p, dt, dd")).to_have_text([confirm["summary"], *rows])
        assert page.evaluate("spoken.at(-1)").count("a@example.com") == 1


def test_a_message_withdraws_the_card_even_if_its_answer_is_stopped(visit, stage):
    stage.script = card("a")
    page = visit(stage.site)
    page.route("**/agent/cards", lambda route: route.fulfill(json={"cards": {"a": "refused"}}))
    answered(page)
    stage.script = [never()]
    ask(page, "No, the other one")
    expect(named_button(page, say("approve"))).to_be_disabled()
    press(page, say("stop"))
    expect(page.locator(".card small")).to_have_text(say("card_refused"))


def test_only_the_newest_card_has_buttons(visit, stage):
    page = visit(stage.site)
    for stage.script in (card("a"), card("b", a="refused"), card("b", a="refused")):
        turn = answered(page)
        expect(page.get_by_role("button", name=say("approve"))).to_have_count(1)
        expect(turn.get_by_role("button", name=say("approve"))).to_be_visible()
    expect(page.locator(".card p")).to_have_text(["Cancel order a.", "Cancel order b."])
    expect(page.locator(".card small")).to_have_text(say("card_refused"))


def test_a_card_takes_its_true_state_after_a_reload_or_on_coming_back(visit, stage):
    page = visit(stage.site)
    states = {}
    page.route("**/agent/cards", lambda route: route.fulfill(json={"cards": states}))
    stage.script = card("a")
    answered(page)
    states["a"] = "done"
    page.reload()
    expect(page.locator(".card small")).to_have_text(say("card_done"))
    stage.script = card("b", a="done")
    answered(page)
    states.clear()
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator(".card small")).to_have_text([say("card_done"), say("card_expired")])
    expect(page.get_by_role("button", name=say("approve"))).to_have_count(0)


def test_the_shops_card_is_settled_in_a_second_tab(visit, demo):
    page = visit(f"{demo}/shop")
    press(page, "Sign in · 登录")
    expect(page.locator("#account")).to_be_visible()
    answered(page, "Cancel my order").get_by_role("button", name="1042").click()
    expect(page.locator(".card").last).to_contain_text("Canvas bag")
    with page.expect_popup() as opened:
        page.evaluate("void open(location.href)")
    press(opened.value, say("approve"))
    expect(opened.value.get_by_text(say("card_done"))).to_be_visible()
    opened.value.close()
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.get_by_text(say("card_done"))).to_be_visible()


def test_what_may_have_changed_something_is_not_tried_again(visit, stage):
    page = visit(stage.site)
    remind = step("remind", text="Set.")
    for stage.script, offered in [
        (answer("Five days."), 1),
        (answer("Set.", "quoted", remind), 0),
        ([done("Forgotten.", "direct")], 0),
        ([search(), done("Noted.", "quoted", changed=True)], 0),
    ]:
        expect(answered(page).get_by_role("button", name=say("retry"))).to_have_count(offered)
    stage.script = [remind, never()]
    expect(ask(page).locator(".steps")).to_contain_text("Remind")
    press(page, say("stop"))
    expect(page.get_by_text(say("stopped")).first).to_be_visible()
    expect(page.get_by_role("button", name=say("retry"))).to_have_count(0)


def test_a_good_answer_stays_until_a_new_one_arrives(visit, stage):
    stage.script = answer("Five days.")
    page = visit(stage.site)
    answered(page, "How long?")
    page.route("**/agent/chat", lambda route: route.abort(), times=1)
    press(page, say("retry"))
    expect(page.locator(".warning:visible")).to_contain_text(say("unreachable"))
    expect(page.locator(".answer:visible")).to_have_text("Five days.")
    stage.script = answer("Six days.")
    press(page, say("retry"))
    expect(page.locator(".answer")).to_have_text(["Six days."])
    expect(page.locator(".question")).to_have_text("How long?")
