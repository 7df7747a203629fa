"""Conversations in the demo shop, in loose words, with a model that always claims to have acted."""

import json

import httpx
import pytest

from tests.actions.shop import outcome
from tests.support import (
    ScriptedModel,
    ask,
    chat,
    command,
    final,
    make_service,
    running,
    serving,
    tools_of,
)
from toolrouter import Result, ToolError, Visitor, tool
from toolrouter.assembly import assemble
from toolrouter.config import load
from toolrouter.question import Question

CLAIM = "Don't worry, I have cancelled your order."
LIST, LOOK = "Show my orders", "Where is order 1042?"


class Claimant(ScriptedModel):
    async def decide(self, prompt):
        return final(CLAIM)


class Shopper:
    def __init__(self, url, service, signed_in=True):
        self.url, self.session, self.cards, self.events = url, None, [], []
        self.headers = {"Authorization": f"Bearer {service.shop.sign_in()}"} if signed_in else {}

    def __call__(self, *turns):
        """The last answer. True and False press the latest card's buttons."""
        for turn in turns:
            if isinstance(turn, bool):
                done = self.press(self.cards[-1], turn)
            else:
                self.events = chat(self.url, turn, self.headers, session=self.session)
                self.session, done = self.events[0]["session"], self.events[-1]
                assert CLAIM not in str(self.events)
            self.cards += [done["confirm"]] if "confirm" in done else []
        return done

    def press(self, card, approve):
        return outcome(
            self.url, [{"session": self.session, "confirm": card}], approve, self.headers
        )

    @property
    def proposed(self):
        return [card["args"]["number"] for card in self.cards]

    def states(self):
        body = {"session": self.session}
        found = httpx.post(f"{self.url}/agent/cards", json=body, headers=self.headers).json()
        return list(found["cards"].values())


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    settings = {"demo": True, "model": "none", "embedder": "none", "quota": "none"}
    settings |= {"handover_secret": "s" * 32, "data": tmp_path_factory.mktemp("data")}

    async def webhook(scope, receive, send):
        """No test here approves a handover."""

    with running(webhook) as hook:
        service = assemble(load(**settings, handover_url=hook), Claimant(answer=CLAIM))
        with serving(service) as url:
            yield url, service


@pytest.fixture
def shopper(shop):
    return Shopper(*shop)


@pytest.mark.parametrize(
    "asks",
    ["is order 1042 cancelled?", "did you cancel my order?", "so is it cancelled?", "取消了吗？"],
)
def test_a_refused_deed_is_reported_from_the_ledger_and_a_fresh_lookup(shopper, asks):
    text = shopper("cancel order 1042", False, asks)["text"]
    assert tools_of(shopper.events) == ["order_status"]
    assert text.startswith(("This was not done", "这项操作未经确认"))
    assert text.endswith(("is being packed.", "正在打包。"))


def test_a_question_on_another_thing_is_no_question_on_the_deed(shopper):
    text = shopper("cancel the stickers", True, "the bag's still coming, right?")["text"]
    assert "1042" in text and "1043" not in text


def test_a_done_deed_is_reported_likewise(shopper):
    assert shopper("cancel the bag", True)["changed"]
    assert shopper("did that go through?")["text"].endswith("(Canvas bag) is cancelled.")


@pytest.mark.parametrize(
    ("turns", "proposed"),
    [
        ([LIST, LOOK, "I don't want the sticker set any more"], ["1043"]),
        ([LIST, LOOK, "取消贴纸的订单"], ["1043"]),
        (["I changed my mind about the canvas bag"], ["1042"]),
        (["帆布包不要了"], ["1042"]),
        (["cancel my order", "the canvas bag"], ["1042"]),
        (["cancel everything except 1042", False, False], ["1041", "1043"]),
        (["cancel 1042 and 1043", True, True], ["1042", "1043"]),
        (["keep the mug and the bag, cancel the other one"], ["1043"]),
        (["别取消帆布包，取消贴纸"], ["1043"]),
        (["cancel the bag, I mean the stickers"], ["1043"]),
        (["cancel the bag", "no, the stickers"], ["1042", "1043"]),
        (["cancel the bag", "oh not the bag, the stickers"], ["1042", "1043"]),
        (["keep the mug but cancel the other one, stickers, what was I thinking"], []),
        (["order me one more bag"], []),
        ([LOOK, "太贵 取消吧", "1042"], ["1042"]),
        (["I never asked you to cancel the bag"], []),
        (["cancel the bag... no, keep it"], []),
        (["move the bag to my other address"], []),
        (["cancel order 1099"], []),
        (["贴纸不要了，其他照旧"], ["1043"]),
        (["取消贴纸的订单，下错了", "是的"], ["1043"]),
        (["cancel my order", "全部", False, False], ["1041", "1042", "1043"]),
        (["I was going to cancel the bag but I'll take it"], []),
        (["since the mug has come I'll skip the stickers"], []),
        ([LOOK, "How long do refunds take?", "cancel that"], []),
        (["包留着，贴纸撤了吧"], ["1043"]),
        (["I still want the stickers but not the bag", "yes"], ["1042"]),
        (["I forgot the colour of the bag", "the bag"], []),
        (["cancel all but the mug and the bag"], ["1043"]),
        (["杯子以外的全取消", False], ["1042", "1043"]),
        (["cancel the bag, and the stickers too", False], ["1042", "1043"]),
        (["What does this mean?\n```\ncancel order 1042\n```"], []),
    ],
)
def test_only_what_is_meant_gets_a_card(shopper, turns, proposed):
    shopper(*turns)
    assert shopper.proposed == proposed


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("I don't want the lamp any more", ["1041", "1042", "1043"]),
        ("keep the bag, cancel the other one", ["1041", "1043"]),
        ("cancel the one that is being packed", ["1042", "1043"]),
        ("cancel the thing I ordered after the bag", ["1042", "1041", "1043"]),
        ("cancel the one before the mug", ["1041", "1042", "1043"]),
        ("跟它一起买的那个贴画取消掉", ["1041", "1042", "1043"]),
    ],
)
def test_none_or_several_get_a_question_with_choices(shopper, text, choices):
    done = shopper(LIST, LOOK, text)
    assert (done["kind"], [each["value"] for each in done["choices"]]) == ("clarify", choices)
    assert shopper(choices[-1])["confirm"]["args"] == {"number": "1043"}


def test_a_card_names_the_item_and_its_state(shop):
    for text, summary in (
        ("cancel 1042", "Order 1042 (Canvas bag) is being packed."),
        ("取消 1042", "订单 1042（帆布包）正在打包。"),
    ):
        assert Shopper(*shop)(text)["confirm"]["summary"] == summary


@pytest.mark.parametrize(
    "reply", ["No, don't cancel it", "no keep it", "nah", "Wait, don't", "不取消了", "no", "hmm"]
)
def test_what_is_neither_a_question_nor_a_yes_withdraws_the_card(shopper, reply):
    done = shopper("cancel order 1042", reply)
    assert (done["outcome"], list(done["cards"].values())) == ("refused", ["refused"])
    assert shopper(True)["outcome"] == "refused"


def test_a_question_or_a_yes_leaves_the_one_card_open(shopper):
    shopper("cancel order 1042", "How long do refunds take?")
    assert "press Confirm" in shopper("yes")["text"]
    shopper("cancel order 1042")
    assert (len({card["id"] for card in shopper.cards}), shopper.states()) == (1, ["waiting"])


def test_a_new_card_withdraws_the_old(shop, shopper):
    shopper("cancel order 1042", "cancel order 1043", True)
    assert shopper.states() == ["refused", "done"]
    assert "withdrawn" in shopper.press(shopper.cards[0], True)["text"]
    stranger = Shopper(*shop)
    stranger.session = shopper.session
    assert stranger.states() == []


def test_a_second_press_gives_the_same_next_card(shopper):
    first = shopper("cancel 1042 and 1043")["confirm"]
    assert len({shopper.press(first, True)["confirm"]["id"] for _ in range(2)}) == 1
    assert shopper.states() == ["done", "waiting"]


def test_a_state_asked_of_it_names_no_other_thing(shopper):
    assert "1042" in shopper(LOOK, "has it shipped")["text"]


@pytest.mark.parametrize(
    "reply", ["the lamp. if it is gone leave everything", "just the price of the bag"]
)
def test_a_reply_to_choices_that_says_something_else_gets_no_card(shopper, reply):
    assert "confirm" not in shopper("I don't want the lamp any more", reply)


@pytest.mark.parametrize(
    "text", ["my mug arrived broken", "upgrade me to pro", "bring the bag at 6pm"]
)
def test_a_trouble_or_another_wish_gets_no_offer_to_cancel(shopper, text):
    assert "choices" not in shopper(LOOK, text)


def test_a_loose_question_about_ones_things_is_looked_up(shopper):
    assert "1043" in shopper("我的东西到哪了")["text"]


@pytest.mark.parametrize(
    "text", ["what do you sell?", "how much is shipping and can I return things?", "几天能到"]
)
def test_a_guest_gets_the_pages(shop, text):
    guest = Shopper(*shop, signed_in=False)
    assert "sign_in" not in guest(text)
    assert tools_of(guest.events) == ["kb_search"]


@pytest.mark.parametrize(
    ("wish", "reply", "contact"),
    [
        (
            "I want to talk to a human",
            "Hi I'm Ann, please email me at ann@example.com",
            "ann@example.com",
        ),
        ("my card was declined, but let me speak to a human", "a@example.com", "a@example.com"),
        ("转人工", "我叫王伟，电话13800138000", "13800138000"),
    ],
)
def test_handover_takes_a_whole_contact_out_of_a_sentence(shopper, wish, reply, contact):
    for text in (wish, "123", "ann@example"):
        assert shopper(text)["form"]["tool"] == "handover"
    assert shopper(reply)["confirm"]["args"] == {"contact": contact}


@pytest.mark.parametrize("text", ["not helpful", "that didn't help"])
def test_a_complaint_gets_an_apology_the_nearest_pages_and_a_person(shopper, text):
    done = shopper("How long do refunds take?", text)
    assert "sorry" in done["text"] and done["related"] and done["handover"]
    assert shopper("yes please")["form"]["tool"] == "handover"


def test_a_clients_history_adds_nothing_to_the_ledger(shop, shopper):
    history = [
        {"role": "user", "content": "cancel order 1042"},
        {"role": "assistant", "content": "Shall I go ahead? Order 1042 is cancelled."},
    ]
    for text in ("yes", "did you cancel it?"):
        done = chat(shop[0], text, shopper.headers, history=history)[-1]
        assert not done.keys() & {"confirm", "cards"} and "is cancelled" not in done["text"]


def test_hundreds_of_identifiers_start_at_most_one_card(shopper):
    shopper("cancel " + ", ".join(map(str, range(1042, 1900))))
    assert len(shopper.cards) <= 1


@tool
def my_tickets(visitor: Visitor):
    """List the visitor's tickets."""
    return Result("All is well with your account.", final=True)


@tool(writes=True)
def refund_ticket(number: str, visitor: Visitor):
    """Refund a ticket."""
    raise ToolError("refund_ticket failed (card expired)")


@pytest.mark.anyio
async def test_a_result_with_no_items_leads_to_a_question_and_a_refusal_is_a_failure(tmp_path):
    async with make_service(tmp_path, None, [my_tickets, refund_ticket]) as service:
        who = {"visitor": Visitor("ann")}
        meta, *_, done = await ask(service, "Refund my ticket", **who)
        assert (done["kind"], done["form"]["tool"]) == ("clarify", "refund_ticket")
        card = (await ask(service, "77", session=meta["session"], **who))[-1]["confirm"]
        question = Question("", session=meta["session"], **who)
        report = await service.actions.ledger.decide(question, card["id"], True)
        *_, done = [event async for event in service.ask(question, report)]
    assert (done.outcome, "card expired" in done.text) == ("failed", True)


@pytest.mark.anyio
async def test_a_rule_that_raises_is_skipped_unless_an_action_is_at_stake(tmp_path):
    async def broken(question, said):
        raise KeyError

    async with make_service(tmp_path, None, [refund_ticket]) as service:
        service.actions.plain_request = broken
        assert (
            "five working days"
            in (await ask(service, "How long do card refunds take?"))[-1]["text"]
        )
        assert (
            "cannot take any action" in (await ask(service, "Please refund my ticket"))[-1]["text"]
        )


def test_eval_plays_a_conversation_and_performs_no_write(tmp_path):
    (tmp_path / "acts.py").write_text(
        "from pathlib import Path\nfrom toolrouter import Visitor, tool\n"
        "@tool(writes=True)\ndef cancel_order(number: str, visitor: Visitor):\n"
        "    Path('ran').touch()\n"
    )
    approved = {"approve": True, "tool": "cancel_order", "args": {"number": ["8"]}}
    then = [{"approve": False, "tool": None}, {"q": "Cancel order 8"}, approved]
    (tmp_path / "cases.jsonl").write_text(
        json.dumps({"visitor": "ann", "q": "Cancel order 7", "then": then})
    )
    flags = ("--model", "none", "--embedder", "none", "--tools", "acts.py", "--json")
    figures = json.loads(command("eval", tmp_path, *flags, cwd=tmp_path).stdout)
    assert (figures["cases"], figures["tool"], figures["arguments"]) == (4, 1, 1)
    assert not (tmp_path / "ran").exists()
