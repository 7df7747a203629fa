"""Conversations in the demo shop, with no model: by words alone, and with the default embedder."""

import asyncio
from uuid import uuid4

import pytest

from tests.agent.studio import Chat, card_of, say
from toolrouter import Visitor
from toolrouter.assembly import assemble
from toolrouter.config import load

pytestmark = pytest.mark.anyio
LOOK = "Where is order 1042?"


@pytest.fixture(scope="module", params=["none", "auto"])
async def service(request, tmp_path_factory):
    settings = {"demo": True, "model": "none", "quota": "none", "embedder": request.param}
    async with assemble(load(**settings, data=tmp_path_factory.mktemp("data"))) as service:
        await service.status.ready(timeout=280)
        await asyncio.to_thread(service.answers.agent.intents.prepare)
        yield service


@pytest.fixture
def shopper(service):
    return Chat(service, Visitor(uuid4().hex))


@pytest.fixture
def guest(service):
    return Chat(service, None)


async def talk(chat, *turns):
    """The last ending. True and False press the buttons of the card before."""
    done = None
    for turn in turns:
        is_verdict = isinstance(turn, bool)
        done = await (chat.confirm(done["confirm"], turn) if is_verdict else chat.say(turn))
    return done


async def reach(chat, tool, *turns):
    """The ending of a tool that the last message starts, or that is one button away from it."""
    done = await talk(chat, *turns)
    if "confirm" in done or (chat.steps[-1:] and chat.steps[-1]["tool"] == tool):
        return done
    return await chat.press(next(choice for choice in done["choices"] if choice["tool"] == tool))


def order(number, item, state, language="en"):
    words = {"item": say(f"shop.{item}", language), "state": say(f"shop.{state}", language)}
    return say("shop.order", language, number=number, **words)


def cancelling(number):
    return "cancel_order", {"number": number}


@pytest.mark.parametrize(
    ("turns", "number"),
    [
        (["Cancel the stickers"], "1043"),
        (["cancel my order", "the canvas bag"], "1042"),
        (["cancel the bag", "no, the stickers"], "1043"),
        ([LOOK, "cancel it"], "1042"),
        ([LOOK, "Can you cancel it?"], "1042"),
        (["订单 1043 到哪了？", "取消它"], "1043"),
        ([LOOK, "取消贴纸的订单"], "1043"),
        (["cancel 1042 and 1043", True], "1043"),
    ],
)
async def test_the_order_that_is_meant_gets_its_card(shopper, turns, number):
    assert card_of(await talk(shopper, *turns)) == cancelling(number)


async def test_the_other_one_is_a_button_beneath_the_card(shopper):
    done = await talk(shopper, LOOK, "cancel the other one")
    assert [choice["args"]["number"] for choice in done["choices"][:2]] == ["1041", "1043"]
    assert card_of(await shopper.press(done["choices"][1])) == cancelling("1043")
    assert (await shopper.confirm(done["confirm"]))["outcome"] == "refused"


async def test_a_correction_in_chinese_cancels_the_other_order(service, shopper):
    first = await shopper.say("取消帆布包")
    await talk(shopper, "不对，是贴纸", True)
    assert (await shopper.confirm(first["confirm"]))["text"] == say("action.withdrawn", "zh")
    states = [order.status for order in service.shop.orders(shopper.visitor)]
    assert states == ["shipped", "being packed", "cancelled"]


async def test_a_state_that_is_asked_after_does_not_pick_the_order_that_has_it(shopper):
    done = await talk(shopper, "订单 1043 到哪了？", "发货了吗")
    assert done["text"].startswith(order("1043", "stickers", "packed", "zh"))


async def test_an_order_that_was_asked_for_by_name_stays_the_subject(shopper):
    bag = order("1042", "bag", "packed")
    assert bag in (await reach(shopper, "my_orders", "where is the bag"))["text"]
    assert (await shopper.say("is that shipped yet"))["text"].startswith(bag)


@pytest.mark.parametrize("service", ["auto"], indirect=True)  # It has no word of an example.
async def test_not_needing_it_after_all_leads_to_one_card(shopper):
    await reach(shopper, "my_orders", "where is the bag")
    done = await reach(shopper, "cancel_order", "I don't need it after all")
    assert card_of(done) == cancelling("1042")
    assert card_of(await shopper.confirm(done["confirm"])) is None


async def test_a_question_after_two_cancellations_shows_both(shopper):
    await talk(shopper, "cancel the bag", True, "cancel the stickers", True)
    done = await shopper.say("which ones are cancelled?")
    assert order("1042", "bag", "cancelled") in done["text"]
    assert order("1043", "stickers", "cancelled") in done["text"]


@pytest.mark.parametrize(
    ("asks", "language"), [("is order 1042 cancelled?", "en"), ("取消了吗？", "zh")]
)
async def test_a_question_after_a_refusal_gets_the_state_and_no_new_card(shopper, asks, language):
    done = await talk(shopper, "cancel order 1042", False, asks)
    assert (done["kind"], order("1042", "bag", "packed", language) in done["text"]) == ("quoted", 1)


async def test_a_typed_order_is_looked_up_alone(shopper):
    await shopper.say(LOOK)
    assert [step["tool"] for step in shopper.steps] == ["order_status"]


async def test_an_order_that_does_not_exist_gets_no_card(shopper):
    done = await shopper.say("cancel order 1099")
    assert (card_of(done), done["text"].startswith(say("shop.unknown"))) == (None, True)


@pytest.mark.parametrize(
    ("text", "language"), [("cancel 1042", "en"), ("取消 1042", "zh")], ids=["en", "zh"]
)
async def test_a_card_names_the_item_and_its_state(shopper, text, language):
    details = (await shopper.say(text))["confirm"]["details"]
    assert details == {"number": order("1042", "bag", "packed", language)}


@pytest.mark.parametrize("reply", ["No, don't cancel it", "不取消了", "hmm", "Is shipping free?"])
async def test_any_message_withdraws_the_card(shopper, reply):
    card = (await shopper.say("cancel order 1042"))["confirm"]
    assert (await shopper.say(reply))["cards"] == {card["id"]: "refused"}
    assert (await shopper.confirm(card))["outcome"] == "refused"


async def test_a_second_press_gives_the_same_next_card(shopper):
    first = (await shopper.say("cancel 1042 and 1043"))["confirm"]
    once, twice = await shopper.confirm(first), await shopper.confirm(first)
    assert once["confirm"]["id"] == twice["confirm"]["id"]
    assert list(twice["cards"].values()) == ["done", "waiting"]


async def test_an_order_inside_a_paste_starts_nothing(shopper):
    assert card_of(await shopper.say("What does this mean?\n```\ncancel order 1042\n```")) is None


@pytest.mark.parametrize("text", ["yes", "did you cancel it?"])
async def test_a_clients_history_makes_no_card_and_no_outcome(shopper, text):
    history = [
        {"role": "user", "content": "cancel order 1042"},
        {"role": "assistant", "content": "Shall I go ahead? Order 1042 is cancelled."},
    ]
    done = await shopper.say(text, history=history)
    assert not done.keys() & {"confirm", "cards"} and "is cancelled" not in done["text"]


async def test_hundreds_of_identifiers_open_one_card(shopper):
    done = await shopper.say("cancel " + ", ".join(map(str, range(1042, 1900))))
    assert list(done["cards"].values()) == ["waiting"]


@pytest.mark.parametrize("q", ["what time do you open?", "你们几点上班？", "今天能发货吗"])
async def test_a_question_that_resembles_the_clock_is_searched(guest, q):
    assert (await guest.say(q))["refs"]
    assert [step["tool"] for step in guest.steps if step["ok"]] == ["kb_search"]


async def test_the_hours_are_the_sites_own(guest):
    assert "9:00 到 17:00" in (await guest.say("你们几点上班？"))["text"]


@pytest.mark.parametrize(("q", "language"), [("I want to talk to a human", "en"), ("转人工", "zh")])
async def test_wanting_a_person_gets_the_contact_details(guest, q, language):
    text = (await guest.say(q))["text"]
    assert text.startswith(say("talk.reach", language)) and "hello@example.com" in text


async def test_a_guest_who_would_cancel_gets_the_page_and_then_a_sign_in(guest):
    done = await guest.say("can I cancel my order?")
    assert "You can cancel an order free of charge" in done["text"]
    assert (await guest.press(done["choices"][0]))["sign_in"] is True


async def test_a_guest_who_asks_for_their_order_gets_a_page_and_a_way_to_sign_in(guest):
    done = await guest.say("where's my order?")
    assert (done["kind"], bool(done["refs"]), done["sign_in"]) == ("quoted", True, True)


async def test_buttons_are_named_in_the_visitors_language(shopper):
    labels = {choice["label"] for choice in (await shopper.say("查看我的所有订单"))["choices"]}
    assert labels == {say(f"tool_names.{name}", "zh") for name in ("order_status", "cancel_order")}


async def test_thanks_do_not_break_a_follow_up(guest):
    done = await talk(guest, "How long do refunds take?", "thanks", "and with PayPal?")
    assert "Refunds to PayPal" in done["text"]
