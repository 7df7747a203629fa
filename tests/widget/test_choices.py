"""Choices as buttons, signing in, and asking for a person."""

import threading

import pytest
from playwright.sync_api import expect

from tests.support import free_port
from tests.widget.axe import serious_findings
from tests.widget.stage import (
    PHONE,
    SECRET,
    answer,
    answered,
    ask,
    delta,
    done,
    mock_meta,
    named_button,
    never,
    press,
    say,
    search,
    staged,
)

CHOICES = [
    {"label": "<b>Bag</b>", "value": "1042"},
    {"label": "Cancel an order", "tool": "cancel_order", "args": {"number": "1043"}},
    {"label": "List your orders", "tool": "my_orders", "args": {}},
]
LABELS = [choice["label"] for choice in CHOICES]


def numbered(choices):
    lines = [f"{number}. {choice['label']}" for number, choice in enumerate(choices, 1)]
    return "\n\n" + "\n".join(lines)


def offering(text="Which?", kind="clarify", choices=CHOICES, **fields):
    return done(text + numbered(choices), kind, choices=choices, **fields)


@pytest.mark.parametrize(
    ("index", "sent"),
    [
        (0, {"q": "1042"}),
        (1, {"tool": "cancel_order", "args": {"number": "1043"}}),
        (2, {"tool": "my_orders", "args": {}}),
    ],
)
def test_a_choice_is_sent_by_keyboard_and_shown_as_the_visitors_turn(visit, stage, index, sent):
    stage.script = [offering()]
    page = visit(stage.site)
    expect(answered(page).locator(".answer")).to_have_text("Which?")
    assert page.evaluate("spoken.at(-1)").splitlines() == ["Which?", *LABELS]
    stage.script = answer("Packed.")
    for _ in CHOICES[index:]:
        page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".answer").last).to_have_text("Packed.")
    expect(page.locator(".question").last).to_have_text(LABELS[index])
    expect(page.get_by_role("textbox")).to_be_focused()
    assert stage.asked[1].body == sent | {"session": stage.asked[0].session, "page": page.url}
    # A value would now be read as a reply to another turn.
    expect(page.locator(".choices button")).to_have_text(LABELS[1:])


@pytest.mark.parametrize(
    "pieces",
    [
        ["Which?" + numbered(CHOICES)],
        ["Which?", numbered(CHOICES)],
        ["Which?\n\n", numbered(CHOICES).lstrip()],
        ["Which?\n\n1. Look.\n2. Pick." + numbered(CHOICES)],
    ],
)
def test_the_list_for_text_clients_is_never_shown(visit, stage, pieces):
    end = threading.Event()
    text = "".join(pieces)
    queued = {"type": "meta", "queue": 1}
    stage.script = [*map(delta, pieces), queued, end, done(text, "clarify", choices=CHOICES)]
    page = visit(stage.site)
    turn = ask(page)
    # The widget stores the turn at each `meta`, so by then it has read every delta.
    page.wait_for_function("() => JSON.stringify(sessionStorage).includes('queue')")
    page.evaluate("toolrouter.close().then(toolrouter.open)")
    shown = "Which?Look.Pick." if "Look" in text else "Which?"
    expect(turn.locator(".answer")).to_have_text(shown)
    end.set()
    expect(turn.locator(".choices button")).to_have_text(LABELS)
    expect(turn.locator(".answer")).to_have_text(shown)


def test_an_answers_own_numbered_list_is_shown(visit, stage):
    steps = "Steps:\n\n1. Look.\n2. Pick."
    page = visit(stage.site)
    for stage.script in (
        [delta(steps), done(steps)],
        [search(quote=steps), delta(steps), never()],
        [delta("Steps:\n\n1. Look."), delta("\n2. Pick."), never()],
    ):
        page.evaluate("toolrouter.reset()")
        expect(ask(page).locator(".answer li")).to_have_text(["Look.", "Pick."])


def test_ten_long_choices_fit_a_phone_beneath_a_quote(visit, stage):
    labels = [f"Order {number}: " + ("a long line, " * 15 + "x" * 60) for number in range(10)]
    choices = [{"label": label, "tool": "order_status", "args": {}} for label in labels]
    stage.script = [search(quote="Five days."), offering("Five days.", "quoted", choices)]
    page = visit(stage.site, **PHONE, reduced_motion="reduce")
    turn = answered(page)
    expect(turn.locator(".answer")).to_be_in_viewport()
    for button in turn.locator(".choices button").all():
        assert button.evaluate("button => button.scrollWidth <= button.clientWidth")
        box = button.bounding_box()
        assert box["x"] + box["width"] <= 360
    assert serious_findings(page) == []
    stage.script = answer("Packed.")
    named_button(turn, labels[-1]).tap()
    expect(page.locator(".answer").last).to_have_text("Packed.")
    expect(page.locator(".answer").last).to_be_in_viewport()


def test_a_guest_gets_the_sites_sign_in_link(visit, stage):
    stage.options = {"sign-in": "/login"}
    page = visit(stage.site)
    quoted = answer(
        "Five days.\n\nPlease sign in.", "quoted", search(quote="Five days."), sign_in=True
    )
    for stage.script in ([done("Please sign in.", "clarify", sign_in=True)], quoted):
        expect(answered(page).get_by_text("Please sign in.")).to_be_visible()
        expect(page.get_by_role("link", name=say("sign_in"))).to_have_count(1)
    page.get_by_role("link", name=say("sign_in")).click()
    page.wait_for_url(f"{stage.site}/login")


@pytest.mark.parametrize("tools", [[], [{"name": "handover", "examples": []}]])
def test_a_person_is_offered_once_where_the_answer_may_not_help(visit, stage, tools):
    handover = {"label": say("handover"), "tool": "handover", "args": {}}
    page = visit(stage.site)
    mock_meta(page, tools=tools)
    for stage.script, count in [
        (answer("Five days.", "quoted", handover=True), 1),
        (answer("Five days.", "quoted", sure=False), len(tools)),
        ([done("Nothing.", "declined")], len(tools)),
        (answer("Five days.", "quoted"), 0),
        ([offering("Nothing.", "declined", [handover], handover=True)], 1),
    ]:
        answered(page)
        expect(named_button(page, say("handover"))).to_have_count(count)


def test_a_decline_leads_to_a_person_in_any_language(visit, tmp_path):
    webhook = {"handover_url": f"http://127.0.0.1:{free_port()}", "handover_secret": SECRET}
    with staged(tmp_path, **webhook) as stage:
        stage.lang = "zh"
        page = visit(stage.site)
        expect(answered(page, "斑马冬眠吗？").locator(".source")).to_have_count(0)
        press(page, say("handover", "zh"))
        expect(page.get_by_label(say("question", "zh"))).to_be_focused()
        page.locator(".form input").fill("a@example.com")
        press(page, say("submit", "zh"))
        expect(page.locator(".card dd")).to_have_text("a@example.com")
        expect(page.locator(".answer").last).not_to_contain_text("Shall I")
