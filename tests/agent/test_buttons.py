"""Without a capable model: code acts when it is sure, and otherwise the visitor chooses."""

import json
from datetime import date
from typing import Literal

import pytest

from tests.agent.studio import Studio, card_of, chatting, day, say
from tests.support import ScriptedModel, call
from toolrouter import Tool, ToolError, Visitor, tool

pytestmark = pytest.mark.anyio


@pytest.fixture
def studio():
    return Studio()


@pytest.fixture
async def chat(tmp_path, studio):
    async with chatting(tmp_path, tools=studio.tools()) as chat:
        yield chat


def offered(done):
    return [(choice["tool"], choice["args"]) for choice in done.get("choices", ())]


def cancelling(id):
    return "cancel_booking", {"booking_id": id}


CARDS = {
    "by its identifier": (["Cancel booking b-12"], cancelling("B-12")),
    "by its identifier without the hyphen": (["Cancel booking b12"], cancelling("B-12")),
    "by its label": (["Cancel my raku booking"], cancelling("B-12")),
    "by its date": ([f"Cancel the booking on {day(4)}"], cancelling("B-11")),
    "by its number in the choices": (["Cancel a booking", "2"], cancelling("B-12")),
    "in reply to the choices": (["Cancel a booking", "the raku one"], cancelling("B-12")),
    "after a correction": (["Cancel my raku booking", "no, throwing"], cancelling("B-11")),
    "again after a question": (
        ["Cancel my raku booking", "What does a late cancellation cost?", "thanks", "yes"],
        cancelling("B-12"),
    ),
    "with a second item": (
        [f"Move my throwing booking to {day(2)} in the evening"],
        ("move_booking", {"booking_id": "B-11", "slot_id": "S-32"}),
    ),
    "with an address that is corrected": (
        ["Change my e-mail to a@exmaple.org", "oops, I meant a@example.org"],
        ("change_email", {"email": "a@example.org"}),
    ),
    "with an address that is asked for": (
        ["Change my e-mail address", "a@example.org"],
        ("change_email", {"email": "a@example.org"}),
    ),
}


@pytest.mark.parametrize(("messages", "card"), CARDS.values(), ids=CARDS)
async def test_a_clear_request_gets_its_card(chat, studio, messages, card):
    for message in messages:
        done = await chat.say(message)
    assert (card_of(done), studio.written) == (card, [])
    await chat.confirm(done["confirm"])
    assert studio.written == [card]


async def test_an_unnamed_item_is_picked_from_buttons_which_the_text_lists(chat):
    done = await chat.say("Cancel a booking")
    assert offered(done)[:2] == [cancelling("B-11"), cancelling("B-12")]
    assert f"\n\n1. Booking B-11: throwing on {day(4)} at 10:00.\n2. " in done["text"]
    assert card_of(await chat.press(done["choices"][1])) == cancelling("B-12")


async def test_a_new_day_does_not_pick_the_booking_that_is_on_it(chat):
    done = await chat.say(f"Move a booking to {day(4)}")
    assert (card_of(done), offered(done)[0][0]) == (None, "move_booking")


async def test_after_a_list_the_tools_that_act_on_its_items_are_offered(chat):
    done = await chat.say("List my bookings")
    assert {("cancel_booking", ()), ("move_booking", ())} <= {
        (t, tuple(a)) for t, a in offered(done)
    }


@pytest.mark.parametrize("message", ["no", "Don't cancel the raku booking after all"])
async def test_a_card_that_is_taken_back_does_not_return_by_itself(chat, studio, message):
    first = await chat.say("Cancel my raku booking")
    assert card_of(await chat.say(message)) is None
    assert ((await chat.confirm(first["confirm"]))["outcome"], studio.written) == ("refused", [])


async def test_a_question_about_cancelling_gets_the_page_and_a_button(chat):
    done = await chat.say("What does a late cancellation cost?")
    assert ("$8" in done["text"], ("cancel_booking", {}) in offered(done)) == (True, True)


async def test_a_site_with_tools_never_declines_without_offering_the_nearest(chat):
    done = await chat.say("Kto wygrał wczorajszy mecz?")
    assert (done["kind"], done["sure"], len(offered(done))) == ("declined", False, 5)


async def test_a_guest_gets_the_page_and_a_way_to_sign_in(tmp_path, studio):
    pages = {"help.md": "# Bookings\n\nThe desk keeps a list of bookings for a year.\n"}
    async with chatting(tmp_path, tools=studio.tools(), visitor=None, pages=pages) as chat:
        done = await chat.say("List my bookings")
    assert (done["sign_in"], "for a year" in done["text"]) == (True, True)


async def test_a_forged_choice_passes_the_guard_like_any_call(tmp_path, studio):
    forged = {"tool": "cancel_booking", "args": {"booking_id": "B-99"}}
    async with chatting(tmp_path, tools=studio.tools()) as chat:
        done = await chat.press(forged)
        assert (await chat.confirm(done["confirm"]))["outcome"] == "failed"
        chat.visitor = None
        assert (await chat.press(forged))["sign_in"] is True
    assert studio.written == []


async def test_a_form_is_validated_as_typed_values_are(chat):
    done = await chat.press({"tool": "change_email", "args": {"email": "not an email"}})
    assert (card_of(done), done["text"].startswith(say("ask.invalid"))) == (None, True)
    assert done["form"]["fields"][0]["value"] == "not an email"


async def test_of_hundreds_of_items_the_likeliest_ten_are_shown_and_a_word_narrows_them(
    chat, studio
):
    studio.bookings = {f"B-{n}": "glazing" if n < 790 else "raku" for n in range(500, 800)}
    studio.bookings["B-800"] = "raku for beginners"
    done = await chat.say("Cancel my raku booking")
    assert [args["booking_id"] for _, args in offered(done)[:10]] == [
        f"B-{n}" for n in range(790, 800)
    ]
    assert say("ask.narrow", count=291) in done["text"]
    assert card_of(await chat.say("beginners")) == cancelling("B-800")


LISTS = {
    "a sentence": ("Order 1042 (lamp) is packed.\nOrder 1043 (rug) is sent.", "1043"),
    "Chinese": ("订单 1042：台灯，共 120 元\n订单 1043：rug，共 300 元", "1043"),
    "JSON": (json.dumps({"orders": [{"id": 7, "what": "lamp"}, {"id": 8, "what": "rug"}]}), "8"),
    "Python's own": ([{"id": "I501", "for": "lamp"}, {"id": "I502", "for": "rug"}], "I502"),
    "a table": ("| #A17 | 2031-05-06 | lamp |\n| #A18 | 2031-05-07 | rug |", "A18"),
    "slugs": ("You have 2:\n- red-lamp: a lamp, $120\n- wool-mat: a rug, $300", "wool-mat"),
    "codes at the end": ("Lamp, 120 watts (ref QX7Z)\nRug, 300 cm (ref PL2M)", "PL2M"),
}


@pytest.mark.parametrize(("listing", "id"), LISTS.values(), ids=LISTS)
async def test_items_are_read_from_a_list_that_is(tmp_path, listing, id):
    @tool
    def purchases(visitor: Visitor):
        """Show what was bought."""
        return listing

    @tool(writes=True, lookups={"order_id": "purchases"})
    def send_back(order_id: str, visitor: Visitor):
        """Send something back."""

    async with chatting(tmp_path, tools=[purchases, send_back]) as chat:
        assert card_of(await chat.say("Send back the rug")) == ("send_back", {"order_id": id})


async def test_a_lookup_that_needs_an_argument_asks_for_that_and_never_for_the_identifier(tmp_path):
    @tool
    def free_tables(day: date):
        """List the free tables of a day."""
        return f"Table T1 by the window on {day}\nTable T2 in the garden on {day}"

    @tool(writes=True)
    def book_table(table_id: str, guests: int, seat: Literal["chair", "bench"] = "chair"):
        """Book a table."""

    async with chatting(tmp_path, tools=[free_tables, book_table]) as chat:
        done = await chat.say("Book a table for four")
        assert done["form"]["tool"] == "free_tables"
        done = await chat.press((await chat.say("tomorrow"))["choices"][1])
        assert card_of(done) == ("book_table", {"table_id": "T2", "guests": 4, "seat": "chair"})
        assert card_of(await chat.press(done["choices"][0]))[1]["seat"] == "bench"


async def test_a_brief_follow_up_repeats_the_lookup_with_its_new_value(chat):
    await chat.say("Find free glazing classes")
    await chat.say("and throwing?")
    assert [(step["tool"], step["args"]) for step in chat.steps] == [
        ("find_slots", {"craft": "throwing"})
    ]


async def test_a_guess_that_fails_falls_back_to_the_pages(tmp_path):
    pages = {"hours.md": "# Opening time\n\nWe open at nine.\n"}
    async with chatting(tmp_path, pages=pages, bundled=["current_time"]) as chat:
        assert "We open at nine." in (await chat.say("what time do you open?"))["text"]
        assert "Asia/Tokyo" in (await chat.say("What time is it in Tokyo?"))["text"]


@tool(writes=True, examples=["Put a teapot on my wish list"])
def add_wish(item: str, count: int):
    """Add an item to the wish list."""


FILLED = {
    "found in the message": ({"item": "blue jug", "count": 2}, "confirm"),
    "made up": ({"item": "teapot", "count": 2}, "clarify"),
}


@pytest.mark.parametrize(("args", "kind"), FILLED.values(), ids=FILLED)
async def test_a_small_model_may_fill_in_what_is(tmp_path, args, kind):
    async with chatting(tmp_path, ScriptedModel(), [add_wish]) as chat:
        done = await chat.say("Add 2 of the blue jug to my wish list", call("add_wish", **args))
    assert done["kind"] == kind


async def test_a_small_model_decides_among_reads_that_score_alike(tmp_path):
    tools = [Tool(name, "Tell the level.", {}, lambda name=name: name) for name in ("aa", "bb")]
    async with chatting(tmp_path, ScriptedModel(), tools, answers="quoted") as chat:
        await chat.say("Tell the level", call("bb"))
    assert [step["tool"] for step in chat.steps] == ["bb"]


async def test_the_refusal_of_a_tool_that_was_surely_meant_is_the_answer(tmp_path):
    @tool
    def order_status(number: str, visitor: Visitor):
        """Look up where an order is."""
        raise ToolError("You have no such order.")

    async with chatting(tmp_path, tools=[order_status]) as chat:
        assert (await chat.say("Where is order 9999?"))["text"] == "You have no such order."


TALK = {
    "hello": ("talk.greet", "en"),
    "Thanks a lot!": ("talk.thank", "en"),
    "再见": ("talk.goodbye", "zh"),
    "I want to talk to a human": ("talk.nobody", "en"),
    "转人工": ("talk.nobody", "zh"),
    "That didn't help": ("talk.sorry", "en"),
}


@pytest.mark.parametrize(("message", "sentence"), TALK.items(), ids=TALK)
async def test_small_talk_gets_its_sentence(chat, message, sentence):
    done = await chat.say(message)
    assert (done["text"], done["kind"], chat.steps) == (say(*sentence), "direct", [])


async def test_small_talk_does_not_break_a_follow_up(tmp_path):
    pages = {
        "refunds.md": "# Refunds\n\n## By card\n\nRefunds take five days.\n\n"
        "## By voucher\n\nRefunds by voucher are instant.\n",
        "paying.md": "# Paying\n\n## Voucher\n\nA voucher is sold at the desk. "
        "Any voucher lasts.\n",
    }
    async with chatting(tmp_path, pages=pages) as chat:
        for message in ("How long do refunds take?", "thanks", "and with a voucher?"):
            done = await chat.say(message)
    assert "instant" in done["text"]


async def test_a_list_with_no_items_leads_to_a_form_and_a_refusal_is_a_failure(tmp_path):
    @tool
    def my_tickets(visitor: Visitor):
        """List the visitor's tickets."""
        return "All is well with your account."

    @tool(writes=True)
    def refund_ticket(number: str, visitor: Visitor):
        """Refund a ticket."""
        raise ToolError("The card has expired.")

    async with chatting(tmp_path, tools=[my_tickets, refund_ticket]) as chat:
        assert (await chat.say("Refund my ticket"))["form"]["tool"] == "refund_ticket"
        done = await chat.confirm((await chat.say("77"))["confirm"])
    assert done["text"] == say("action.failed", reason="The card has expired.")


@tool(writes=True)
def book_table(people: int, time: str, phone: str = ""):
    """Book a table. / 预订餐桌。"""


VALUES = {
    "Book a table for twenty-two at 7pm": {"people": 22, "time": "19:00"},
    "预订 4 人桌，中午十二点半": {"people": 4, "time": "12:30"},
    "预订晚上七点半的两人桌": {"people": 2, "time": "19:30"},
}


@pytest.mark.parametrize(("message", "args"), VALUES.items(), ids=range(len(VALUES)))
async def test_numbers_times_and_contacts_are_read_by_their_grammar(tmp_path, message, args):
    async with chatting(tmp_path, tools=[book_table]) as chat:
        assert card_of(await chat.say(message)) == ("book_table", args)


async def test_a_request_that_reads_like_a_no_gets_its_tool_as_a_button(tmp_path):
    keep = Tool("keep_longer", "Keep something longer.", {}, lambda: "Kept.", writes=True)
    async with chatting(tmp_path, tools=[keep]) as chat:
        assert offered(await chat.say("Keep the books longer")) == [("keep_longer", {})]


@pytest.mark.parametrize("message", ["keep the throwing one though", "sorry, I meant throwing"])
async def test_another_item_among_other_words_gets_buttons_and_no_card(chat, message):
    await chat.say("Cancel my raku booking")
    done = await chat.say(message)
    assert (card_of(done), offered(done)[:2]) == (None, [cancelling("B-11"), cancelling("B-12")])


@tool(writes=True)
def order_clay(kilos: int, colours: list[str]):
    """Order clay."""


async def test_a_number_and_a_list_can_be_typed_when_they_are_asked_for(tmp_path, studio):
    async with chatting(tmp_path, tools=[order_clay, *studio.tools()]) as chat:
        for message in ("Order clay, or cancel a booking", "Order clay", "1", "red, white"):
            done = await chat.say(message)
    assert card_of(done) == ("order_clay", {"kilos": 1, "colours": ["red", "white"]})


async def test_an_empty_list_is_said_to_be_empty(chat, studio):
    studio.bookings = {}
    done = await chat.say("List my bookings")
    assert done["text"].startswith(say("tool.empty", action="List the member's bookings"))
