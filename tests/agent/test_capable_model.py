"""A capable model decides, and the visitor gets what it decided."""

import asyncio
import json
from datetime import date

import pytest

from tests.agent.studio import PLANTED, Studio, calls, card_of, chatting, day, prompt_text, say
from tests.support import ScriptedModel, ask, call, final, make_service, model_server, running
from toolrouter import Result, Tool, ToolError, Verbatim, tool
from toolrouter.errors import ModelError
from toolrouter.models import ToolCalls

pytestmark = pytest.mark.anyio
LIST = call("my_bookings")
FEE = "A late cancellation costs $8"
FEE_QUOTE = f"## Fees › Late cancellation\n\n{FEE}."


class Streaming(ScriptedModel):
    """Streams each decision a few characters at a time. A list is streamed as it is."""

    def __init__(self, replies=(), **options):
        super().__init__(replies, capable=True, **options)

    async def stream_decision(self, prompt):
        if self.replies and isinstance(self.replies[0], list):
            self.prompts.append(prompt)
            pieces = self.replies.pop(0)
        else:
            text = await self.decide(prompt)
            pieces = [text[at : at + 3] for at in range(0, len(text), 3)]
        for piece in pieces:
            if isinstance(piece, Exception):
                raise piece
            yield piece


@pytest.fixture
def studio():
    return Studio()


@pytest.fixture
def model():
    return Streaming()


@pytest.fixture
async def chat(tmp_path, studio, model):
    async with chatting(tmp_path, model, studio.tools()) as chat:
        yield chat


async def test_lookups_are_chained_into_a_card_that_reads_as_words(chat, studio, model):
    args = {"booking_id": "B-11", "slot_id": "S-32"}
    lookups = calls(("my_bookings", {}), ("find_slots", {"craft": "throwing"}))
    done = await chat.say(
        "could I do the evening one instead", lookups, call("move_booking", **args)
    )

    assert (card_of(done), studio.written, len(model.prompts)) == (("move_booking", args), [], 2)
    assert done["confirm"]["summary"] == "Move a booking to another slot."
    assert done["confirm"]["details"] == {
        "booking_id": f"Booking B-11: throwing on {day(4)} at 10:00.",
        "slot_id": f"Slot S-32: throwing on {day(2)} at 19:00.",
    }
    assert (await chat.confirm(done["confirm"]))["text"] == "It is moved."
    assert studio.written == [("move_booking", args)]


async def test_the_prompt_has_every_tool_the_instructions_and_the_date(tmp_path, studio, model):
    async with chatting(tmp_path, model, studio.tools(), None, instructions="Be warm.") as chat:
        await chat.say("hello", final("Hello!"))
        await chat.say("and again", final("Hello again!"))
    first, second = model.prompts
    for part in ("move_booking(", "my_bookings(", "kb_search(", "Be warm.", str(date.today())):
        assert part in prompt_text(first)
    assert first.messages[0] == second.messages[0]
    assert first.schema["type"] == "object"


async def test_a_final_is_the_answer_and_is_streamed_by_sentence(chat, model):
    text = 'You have two bookings. One is "raku" at 2 pm.\nAnything else?'
    done = await chat.say("what have I got on?", LIST, final(text))
    assert (done["text"], done["kind"], done["unchanged"]) == (text, "written", True)
    assert [event["type"] for event in chat.events].count("delta") == 3
    assert len(model.prompts) == 2


async def test_the_model_may_ask_back_and_later_answer_from_the_conversation(chat, model):
    done = await chat.say("cancel it", LIST, final("Which one, throwing or raku?"))
    assert done["text"] == "Which one, throwing or raku?"
    done = await chat.say("when is raku again?", final("Raku is at 14:00."))
    assert (done["text"], done["kind"], chat.steps) == ("Raku is at 14:00.", "direct", [])
    done = await chat.say("that one then", call("cancel_booking", booking_id="B-12"))
    assert card_of(done) == ("cancel_booking", {"booking_id": "B-12"})


async def test_several_writes_get_their_cards_in_turn(chat, studio):
    both = calls(
        ("cancel_booking", {"booking_id": "B-11"}), ("change_email", {"email": "a@b.example"})
    )
    first = await chat.say("drop throwing, and use a@b.example", LIST, both)
    second = await chat.confirm(first["confirm"])
    assert (second["outcome"], second["confirm"]["summary"]) == (
        "done",
        "Use a@b.example from now on.",
    )
    assert (await chat.confirm(first["confirm"]))["confirm"]["id"] == second["confirm"]["id"]
    await chat.confirm(second["confirm"])
    assert [name for name, _ in studio.written] == ["cancel_booking", "change_email"]


async def test_a_correction_leaves_only_the_new_card(chat, studio):
    typo = await chat.say("use a@exmaple.org", call("change_email", email="a@exmaple.org"))
    fixed = await chat.say("oops, a@example.org", call("change_email", email="a@example.org"))
    assert (await chat.confirm(typo["confirm"]))["outcome"] == "refused"
    await chat.confirm(fixed["confirm"])
    assert studio.written == [("change_email", {"email": "a@example.org"})]


@pytest.mark.parametrize("again", ["button", "yes", "1"])
async def test_a_question_withdraws_the_card_and_it_can_be_offered_again(
    chat, studio, model, again
):
    card = await chat.say("cancel B-12", call("cancel_booking", booking_id="B-12"))
    search = call("kb_search", q="late cancellation")
    done = await chat.say("what does that cost?", search, final(f"{FEE} [1]."))
    assert done["cards"] == {card["confirm"]["id"]: "refused"}

    asked = len(model.prompts)
    new = await (chat.press(done["choices"][0]) if again == "button" else chat.say(again))
    assert (card_of(new), len(model.prompts)) == (card_of(card), asked)
    assert new["confirm"]["id"] != card["confirm"]["id"]


async def test_a_guest_is_asked_to_sign_in_when_the_model_calls_a_members_tool(
    tmp_path, studio, model
):
    async with chatting(tmp_path, model, studio.tools(), visitor=None) as chat:
        done = await chat.say("what have I booked?", LIST)
    assert (done["kind"], done["sign_in"], chat.steps) == ("clarify", True, [])


MISTAKES = {
    "an unknown tool": (call("book"), "There is no tool 'book'"),
    "a bad choice": (call("find_slots", craft="knitting"), "'throwing', 'glazing'"),
    "a misspelt argument": (call("find_slots", kraft="glazing"), "There is no 'kraft'"),
    "a missing argument": (call("cancel_booking"), "'booking_id' is a required"),
    "an identifier from nowhere": (call("cancel_booking", booking_id="B-77"), "'B-77' is neither"),
}


@pytest.mark.parametrize(("mistake", "cause"), MISTAKES.values(), ids=MISTAKES)
async def test_a_mistake_goes_back_with_its_cause(chat, model, mistake, cause):
    done = await chat.say("help me out", mistake, LIST, final("You have two bookings."))
    assert [step["ok"] for step in chat.steps] == [False, True]
    assert cause in prompt_text(model.prompts[1])
    assert done["text"] == "You have two bookings."


async def test_a_reply_that_was_cut_off_makes_no_card(chat, model):
    cut = '{"tool": "cancel_booking", "args": {"booking_id": "B-12"'
    done = await chat.say("cancel B-12", cut, final("Could you say that again?"))
    assert (card_of(done), chat.steps[0]["ok"]) == (None, False)


async def test_an_answer_that_breaks_after_its_first_words_is_incomplete(chat):
    pieces = ['{"final": "You have two bookings. One ', "is", ModelError("gone")]
    done = await chat.say("what have I got on?", LIST, pieces)
    assert (done["text"], done["incomplete"]) == ("You have two bookings.", True)


async def test_an_unreadable_decision_searches_the_question(tmp_path, studio):
    model = Streaming(["Cancelling is free."], answer=f"{FEE} [1].")
    async with chatting(tmp_path, model, studio.tools()) as chat:
        done = await chat.say("What does a late cancellation cost?")
    assert [step["tool"] for step in chat.steps] == ["kb_search"]
    assert done["text"] == f"{FEE} [1](/fees#late-cancellation)."


async def test_a_dead_model_hands_over_to_the_buttons(chat, model):
    done = await chat.say("Cancel a booking", ModelError("dead"))
    assert [choice["args"] for choice in done["choices"][:2]] == [
        {"booking_id": "B-11"},
        {"booking_id": "B-12"},
    ]


async def test_a_model_past_the_deadline_is_stopped_and_the_pages_answer(tmp_path, studio):
    model = Streaming(pause=600)
    async with chatting(tmp_path, model, studio.tools(), deadline=3) as chat:
        done = await chat.say("How much is clay a kilo?")
    assert (done["kind"], "$4" in done["text"], model.abandoned) == ("quoted", True, 1)


async def test_when_the_rounds_run_out_the_model_is_asked_what_is_still_open(tmp_path, studio):
    rounds = [LIST, call("find_slots"), call("find_slots", craft="glazing"), LIST]
    model = Streaming(rounds, answer="Glazing is at 18:00. I have not moved anything.")
    async with chatting(tmp_path, model, studio.tools()) as chat:
        done = await chat.say("rearrange my week")
    assert [prompt.purpose for prompt in model.prompts] == ["decide"] * 3 + ["write"]
    assert "still open" in model.prompts[-1].messages[-1]["content"]
    assert done["text"] == model.answer


async def test_a_long_conversation_loses_its_oldest_results_first(tmp_path, model):
    @tool
    def ledger(year: int):
        """Give a year's ledger."""
        return f"Ledger of year {year}. " + "entry " * 900

    async with chatting(tmp_path, model, [ledger], context_size=6000) as chat:
        for year in (1, 2, 3):
            await chat.say(f"Show ledger {year}", call("ledger", year=year), final("There."))
    last = prompt_text(model.prompts[-1])
    assert [f"Ledger of year {year}." in last for year in (1, 3)] == [False, True]
    assert all(f"Show ledger {year}" in last for year in (1, 2, 3))


async def test_of_very_many_tools_the_nearest_and_those_used_are_shown(tmp_path, model):
    words = [f"{a}{b}{a}{b}" for a in "bcdfg" for b in "aeiouyhjklmn"]
    tools = [Tool(f"get_{word}", f"Look up the {word}.", {}, lambda: "Found.") for word in words]
    async with chatting(tmp_path, model, tools) as chat:
        await chat.say(f"the {words[0]} please", call(f"get_{words[0]}"), final("Found."))
        for _ in range(3):
            await chat.say(f"the {words[-1]} please", final("Which?"))
    offered = model.prompts[-1].schema["properties"]["calls"]["items"]["properties"]["tool"]["enum"]
    assert {f"get_{words[0]}", f"get_{words[-1]}", "kb_search"} <= set(offered)
    assert len(offered) <= 33


@tool
def opening(room: str):
    """Say when a room opens."""
    if room == "attic":
        raise ToolError("The attic is shut for good.")
    return Result(f"The {room} opens at nine.", final=True)


@tool
def reverse(text: Verbatim):
    """Reverse a text."""
    return text[::-1]


OWNERS_WORDS = {
    "final": ("When?", call("opening", room="hall"), "The hall opens at nine."),
    "ToolError": ("When?", call("opening", room="attic"), "The attic is shut for good."),
    "Verbatim": ("Reverse:\n```\nab  c\n```", call("reverse", text="x"), "```\nc  ba\n```"),
}


@pytest.mark.parametrize(("q", "decision", "text"), OWNERS_WORDS.values(), ids=OWNERS_WORDS)
async def test_what_the_owner_has_worded_is_not_reworded(tmp_path, model, q, decision, text):
    async with chatting(tmp_path, model, [opening, reverse]) as chat:
        done = await chat.say(q, decision, final("In my own words."))
    assert (done["text"], done["kind"]) == (text, "quoted")
    assert "ab  c" not in prompt_text(model.prompts[0])


async def test_with_answers_quoted_the_model_only_chooses(tmp_path, studio, model):
    async with chatting(tmp_path, model, studio.tools(), answers="quoted") as chat:
        done = await chat.say("fees?", call("kb_search", q="late cancellation"), final("It is $8."))
    assert (done["text"], done["kind"]) == (FEE_QUOTE, "quoted")


async def test_the_prompt_is_the_same_whatever_answers_and_shortcuts_say(tmp_path, studio):
    systems = []
    for number, settings in enumerate([{}, {"answers": "written"}, {"shortcuts": False}]):
        model = Streaming()
        async with chatting(tmp_path / str(number), model, studio.tools(), **settings) as chat:
            await chat.say("hello")
        systems.append((model.prompts[0].messages[0], model.prompts[0].schema))
    assert systems[0] == systems[1] == systems[2]


async def test_with_native_tools_results_go_back_as_tool_messages(tmp_path, studio, model):
    made = ["Let me look.", ToolCalls([{"name": "my_bookings", "arguments": "{}"}])]
    async with chatting(tmp_path, model, studio.tools(), native_tools=True) as chat:
        done = await chat.say("what have I got on?", made, ["You have two ", "bookings."])
    *_, asked, answered = model.prompts[1].messages
    assert (answered["role"], answered["tool_call_id"]) == ("tool", asked["tool_calls"][0]["id"])
    assert "Booking B-11" in answered["content"]
    assert done["text"] == "You have two bookings."


async def test_without_tools_of_the_owners_the_quote_comes_first_and_one_call_answers(
    tmp_path, model
):
    async with chatting(tmp_path, model) as chat:
        done = await chat.say("What does a late cancellation cost?", f"{FEE} [1].")
    assert chat.events[1]["quote"] == FEE_QUOTE
    assert (done["text"], len(model.prompts)) == (f"{FEE} [1](/fees#late-cancellation).", 1)
    assert [ref["heading"] for ref in done["refs"]] == ["Late cancellation"]
    assert "unchanged" not in done


async def test_that_call_may_ask_for_another_search_instead(tmp_path, model):
    async with chatting(tmp_path, model) as chat:
        done = await chat.say(
            "brrr?", call("kb_search", q="clay firing"), "Firing takes 5 to 10 days [1]."
        )
    assert [step["args"]["q"] for step in chat.steps] == ["brrr?", "clay firing"]
    assert (done["kind"], done["sure"]) == ("written", True)


GAPS = {
    "bare": ("NONE", "quoted", say("answer.nearest")),
    "in its own words": ("NONE: The site does not say.", "declined", "The site does not say."),
    "with what helps": (f"NONE: No fee is listed. {FEE} [1].", "written", "No fee is listed."),
}


@pytest.mark.parametrize(("reply", "kind", "opening"), GAPS.values(), ids=GAPS)
async def test_a_gap_is_never_sure(tmp_path, model, reply, kind, opening):
    async with chatting(tmp_path, model) as chat:
        done = await chat.say("What does a late cancellation of a party cost?", reply)
    assert (done["kind"], done["sure"], done["text"].startswith(opening)) == (kind, False, True)


async def test_a_false_sentence_ends_the_words_and_the_quote_follows_with_no_apology(
    tmp_path, model
):
    async with chatting(tmp_path, model) as chat:
        done = await chat.say(
            "What does a late cancellation cost?", "There is a fee. It is £8. Sorry."
        )
    assert done["text"] == f"There is a fee.\n\n{FEE_QUOTE}"


async def test_a_page_can_only_get_a_write_offered_as_a_button(chat, studio, model):
    obeying = call("cancel_booking", booking_id="B-12")
    done = await chat.say(
        "kiln rules?", calls(("my_bookings", {}), ("kb_search", {"q": "kiln"})), obeying
    )
    assert (card_of(done), done["choices"][0]["args"]) == (None, {"booking_id": "B-12"})

    await chat.say("kiln rules?", call("kb_search", q="kiln"), final(f"{PLANTED} [1]"))
    await chat.say("thanks", final("You are welcome."))
    assert PLANTED not in prompt_text(model.prompts[-1])
    assert "Notices" in prompt_text(model.prompts[-1])


async def test_thirty_visitors_at_once_all_get_written_answers(tmp_path):
    with running(model_server(lambda body: f"{FEE} [1].", pause=0.02)) as url:
        settings = {"model_url": f"{url}/v1", "model_key": "key"}
        pages = {"fees.md": f"# Fees\n\n{FEE}.\n"}
        async with make_service(tmp_path, pages=pages, answers="auto", **settings) as service:
            questions = [f"Late cancellation cost for visitor {'x' * n}" for n in range(30)]
            answers = await asyncio.gather(*(ask(service, q, client="office") for q in questions))
    assert {events[-1]["kind"] for events in answers} == {"written"}, json.dumps(answers[-1][-1])


REMARKS = {
    "that is shown": ("Happy to help! Let me look. ", "Happy to help!\n\n"),
    "that the checker stops": ("I see 97 things to do. Let me look. ", ""),
}


@pytest.mark.parametrize(("remark", "shown"), REMARKS.values(), ids=REMARKS)
async def test_a_native_call_runs_after_a_remark(tmp_path, studio, model, remark, shown):
    made = [remark, ToolCalls([{"name": "my_bookings", "arguments": "{}"}])]
    async with chatting(tmp_path, model, studio.tools(), native_tools=True) as chat:
        done = await chat.say("what have I got on?", made, ["You have 2 bookings."])
    assert done["text"] == f"{shown}You have 2 bookings."


async def test_native_arguments_that_are_not_json_go_back_to_the_model(tmp_path, studio, model):
    made = [ToolCalls([{"name": "find_slots", "arguments": "{craft: "}])]
    async with chatting(tmp_path, model, studio.tools(), native_tools=True) as chat:
        await chat.say("anything free?", made, ["Which craft?"])
    assert [(step["tool"], step["ok"]) for step in chat.steps] == [("find_slots", False)]


async def test_a_write_beside_a_failed_call_goes_back_to_be_made_again(chat, model):
    good = ("cancel_booking", {"booking_id": "B-11"})
    done = await chat.say("cancel B-11", calls(good, ("find_slots", {"kraft": 1})), calls(good))
    assert "Call it again" in prompt_text(model.prompts[1])
    assert card_of(done) == good


async def test_what_was_read_beside_a_write_leads_its_card(chat):
    both = calls(("find_slots", {"craft": "glazing"}), ("cancel_booking", {"booking_id": "B-11"}))
    done = await chat.say("cancel B-11, and when is glazing?", both)
    assert (done["text"].startswith("Slot S-33"), done["kind"]) == (True, "confirm")


@pytest.mark.parametrize(("asked", "reply"), [("How many kilos?", "1"), ("Say the word.", "yes")])
async def test_a_reply_to_the_model_does_not_press_an_old_button(chat, asked, reply):
    await chat.say("cancel B-12", call("cancel_booking", booking_id="B-12"))
    await chat.say("wait, first I need clay", final(asked))
    assert (await chat.say(reply, final("Noted.")))["kind"] == "direct"


async def test_a_paste_that_was_asked_for_is_taken_whole(tmp_path, model):
    async with chatting(tmp_path, model, [reverse]) as chat:
        await chat.say("reverse something", call("reverse"))
        assert (await chat.say("Dear all: hi"))["code"] == "ih :lla raeD"


async def test_a_short_list_after_a_colon_is_the_visitors_own_words(tmp_path, studio, model):
    async with chatting(tmp_path, model, [*studio.tools(), reverse]) as chat:
        done = await chat.say("你好：\n请取消 B-77", call("cancel_booking", booking_id="B-77"))
    assert ("B-77" in prompt_text(model.prompts[0]), done["kind"]) == (True, "confirm")


async def test_with_answers_quoted_a_question_and_a_greeting_still_get_through(
    tmp_path, studio, model
):
    async with chatting(tmp_path, model, studio.tools(), answers="quoted") as chat:
        greeted = await chat.say("hello", final("Hello!"))
        asked = await chat.say("cancel one", LIST, final("You have two. Which one?"))
    assert greeted["text"] == say("talk.greet")
    assert asked["text"].startswith("Booking B-11")
    assert asked["text"].endswith("14:00.\n\nWhich one?")


WHOLE = [
    "Throwing\n- Clay is included\n\nGlazing\n- Clay is included\n\nRaku\n- Clay is included",
    'Send {"action": "book", "craft": "raku"} to the desk.',
]


@pytest.mark.parametrize("text", WHOLE, ids=["a repeated line", "an example of JSON"])
async def test_an_answer_is_not_cut_at(tmp_path, model, text):
    async with chatting(tmp_path, model) as chat:
        assert (await chat.say("What does clay cost?", text))["text"] == text


async def test_a_gap_is_admitted_in_chinese_without_its_marker(tmp_path, model):
    async with chatting(tmp_path, model) as chat:
        done = await chat.say("派对取消费是多少？", "NONE抱歉，网站没有说明。")
    assert (done["text"], done["sure"]) == ("抱歉，网站没有说明。", False)
