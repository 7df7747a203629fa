"""What visitors really ask for reaches confirmation, with tools that have no examples at all."""

from contextlib import ExitStack

import pytest

from tests.actions.shop import SECRET, outcome, signed_in
from tests.support import PAGES, ScriptedModel, call, chat, final, make_service, serving, tools_of
from toolrouter import ToolError, Visitor, tool

ANN = signed_in()
HELP = {
    "cancel.md": "# Cancelling\n\nYou can cancel an order until it ships.\n",
    "plan.md": "# Subscription\n\nCancel a subscription under Billing.\n",
    "news.md": "# Newsletter\n\nThe newsletter goes out on Friday, to all who sign up.\n",
    "zh/cancel.md": "# 取消订单\n\n订单发货之前都可以取消。\n",
}


@tool
def order_status(number: str, visitor: Visitor):
    """Look up where an order is."""
    if number == "9999":
        raise ToolError("You have no such order.")
    return f"Order {number} is packed, and can still be cancelled. It holds a lamp."


@tool(writes=True)
def cancel_order(number: str, visitor: Visitor):
    """Cancel an order."""
    return f"Order {number} is cancelled."


@tool(writes=True)
def cancel_policy(policy_id: str):
    """Cancel an insurance policy."""


@tool(writes=True)
def subscribe(email: str):
    """Sign an address up for the newsletter."""


@tool(writes=True)
def add_to_cart(item: str, quantity: int):
    """Put an item in the cart."""


@tool(writes=True)
def book_table(people: int, time: str, phone: str = ""):
    """Book a table."""


@tool(writes=True)
def leave_message(text: str):
    """Leave a message for the staff."""


@tool(writes=True)
def refund_order(number: str, visitor: Visitor):
    """Refund an order."""


TOOLS = [
    order_status,
    cancel_order,
    refund_order,
    cancel_policy,
    subscribe,
    add_to_cart,
    book_table,
]


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """Gives the address, and the events of the last turn: words, then the model's decisions."""
    model, urls = ScriptedModel(answer="It is packed."), {}

    def talk(shortcuts, *turns):
        session = None
        for text, *model.replies in turns:
            model.prompts.clear()
            events = chat(urls[shortcuts], text, ANN, session=session)
            session = events[0]["session"]
        return urls[shortcuts], events

    talk.model = model
    with ExitStack() as stack:
        for mode in ("on", "off"):
            folder, tools = tmp_path_factory.mktemp(mode), [*TOOLS, leave_message]
            settings = {"shortcuts": mode, "identity_secret": SECRET}
            service = make_service(folder, model, tools, PAGES | HELP, **settings)
            urls[mode] = stack.enter_context(serving(service))
        yield talk


LOOK = ("Where is order 1042?", call("order_status", number="1042"))
CANCEL = ("cancel_order", {"number": "1042"})
EMAIL = ("subscribe", {"email": "ann@example.com"})
ASKED = [
    ([], "Is it possible to cancel order no.1042?", CANCEL),
    ([], "I ordered the wrong thing, so could you cancel 1042?", CANCEL),
    ([], "取消订单1042", CANCEL),
    ([], "能不能帮我把订单 1042 取消掉？", CANCEL),
    ([LOOK], "cancel it", CANCEL),
    ([LOOK], "Thanks. Please cancel that one", CANCEL),
    ([LOOK], "Can you cancel the lamp?", CANCEL),
    ([LOOK], "帮我取消它", CANCEL),
    ([LOOK], "取消这个订单吧", CANCEL),
    ([LOOK], "I no longer want this order", CANCEL),
    ([], "I don't want to keep order 1042", CANCEL),
    ([], "Cancel policy P-77", ("cancel_policy", {"policy_id": "P-77"})),
    ([], "Sign me up for the newsletter: ann@example.com", EMAIL),
    ([LOOK], "Also sign ann@example.com up for the newsletter", EMAIL),
    ([], "帮我订阅，邮箱是ann@example.com", EMAIL),
    ([], "Put two mugs in my cart", ("add_to_cart", {"item": "mug", "quantity": 2})),
    ([], "Put twenty-two mugs in my cart", ("add_to_cart", {"item": "mug", "quantity": 22})),
    ([], "把二十五个杯子加入购物车", ("add_to_cart", {"item": "杯子", "quantity": 25})),
    ([], "Add a mug to the cart", ("add_to_cart", {"item": "mug", "quantity": 1})),
    ([], "把三个杯子加入购物车", ("add_to_cart", {"item": "杯子", "quantity": 3})),
    ([], "Book a table for four at 7pm", ("book_table", {"people": 4, "time": "19:00"})),
    (
        [],
        "预订晚上七点半的两人桌，电话 202 555 0100",
        ("book_table", {"people": 2, "time": "19:30", "phone": "2025550100"}),
    ),
    ([], "预订 4 人桌，中午十二点半", ("book_table", {"people": 4, "time": "12:30"})),
    ([LOOK], "Get rid of that order", CANCEL),
    ([LOOK], "这单不要了", CANCEL),
    ([], "I don't need order 1042 any more", CANCEL),
    ([], "订单1042不想要了", CANCEL),
    ([], "Leave a message: when do you open?", ("leave_message", {"text": "When do you open?"})),
]


@pytest.mark.parametrize("shortcuts", ["on", "off"])
@pytest.mark.parametrize(("before", "text", "action"), ASKED, ids=range(len(ASKED)))
def test_request_reaches_confirmation(talk, shortcuts, before, text, action):
    _, events = talk(shortcuts, *before, (text, call(action[0], **action[1])))
    confirm = events[-1].get("confirm", {})
    assert (confirm.get("tool"), confirm.get("args")) == action, (text, events[-1]["text"])


@pytest.mark.parametrize(
    ("text", "quantity"), [("Add twenty-two mugs to the cart", 2), ("把二十个杯子加入购物车", 2)]
)
def test_part_of_a_number_in_words_is_a_guess(talk, text, quantity):
    turn = (text, call("add_to_cart", item="mug", quantity=quantity))
    assert talk("off", turn)[1][-1]["kind"] == "clarify"
    assert talk("off", turn, ("three",))[1][-1]["confirm"]["args"]["quantity"] == 3


@pytest.mark.parametrize(
    "text", ["How do I cancel an order?", "Cancel my subscription", "怎么取消订单？"]
)
def test_pages_answer_what_is_no_request(talk, text):
    assert tools_of(talk("on", (text,))[1]) == ["kb_search"]
    assert not any("cancel_order(" in each.messages[-1]["content"] for each in talk.model.prompts)


@pytest.mark.parametrize("text", ["Cancel it", "取消它"])
def test_evident_request_needs_no_model(talk, text):
    _, events = talk("on", LOOK, (text,))
    assert (events[-1]["confirm"]["args"], talk.model.prompts) == ({"number": "1042"}, [])


def test_cited_order_is_looked_up_and_not_searched_for(talk):
    _, events = talk("on", ("Would you kindly check how far order 1042 has got by now",))
    assert (tools_of(events), talk.model.prompts) == (["order_status"], [])


def test_english_tool_looks_up_an_order_cited_in_chinese(talk):
    assert tools_of(talk("on", ("订单1043到哪了",))[1]) == ["order_status"]


def test_failed_lookup_is_the_answer(talk):
    _, events = talk("on", ("Where is order 9999?", call("order_status", number="9999")))
    assert (tools_of(events), events[-1]["text"]) == (["order_status"], "You have no such order.")


@pytest.mark.parametrize("no", ["No", "Don't cancel it", "算了"])
def test_typed_refusal_is_final(talk, no):
    url, events = talk("off", ("Cancel order 1042", call(CANCEL[0], **CANCEL[1])))
    assert chat(url, no, ANN, session=events[0]["session"])[-1]["outcome"] == "refused"
    assert outcome(url, events, headers=ANN)["outcome"] == "refused"


@pytest.mark.parametrize(
    "text",
    [
        "Can you check if order 1042 is cancelled?",
        "帮我查一下订单1042有没有取消",
        "Refund status of order 1042",
        "查一下订单1042的退款进度",
    ],
)
def test_asking_after_a_write_is_a_lookup(talk, text):
    _, events = talk("on", (text, LOOK[1]))
    assert (tools_of(events), events[-1].get("confirm")) == (["order_status"], None)


@pytest.mark.parametrize(
    "reply", ["When I plug it in it sparks", "Has a crack in the lid", "怎么都开不了机"]
)
def test_free_text_may_open_like_a_question(talk, reply):
    _, events = talk("off", ("Leave a message", call("leave_message")), (reply,))
    assert events[-1]["confirm"]["args"] == {"text": reply}


@pytest.fixture
def answer(talk):
    """Gives the ending of a conversation in which the model writes the given text."""

    def answer(shortcuts, text, *turns):
        usual, talk.model.answer = talk.model.answer, text
        try:
            return talk(shortcuts, *turns)[1]
        finally:
            talk.model.answer = usual

    return answer


def searching(text, q="cancel an order"):
    return text, call("kb_search", q=q)


@pytest.mark.parametrize(
    ("shortcuts", "turns", "claim"),
    [
        ("on", [searching("Bin that order before it ships")], "Your order has been cancelled."),
        ("on", [searching("这单发货之前给我撤了", "取消订单")], "好的，已经帮您取消了。"),
        ("off", [LOOK, searching("Could you bin it?")], "Sure, I've cancelled it for you."),
        ("off", [searching("这单算了吧", "取消订单")], "订单取消成功。"),
        ("off", [searching("Nix my order")], "I nixed it, so you will not pay."),
        ("off", [searching("Halt my order")], "Your order has been halted."),
        ("off", [searching("这单给我撤了", "取消订单")], "撤好了"),
        ("off", [("Cancel order 1042", LOOK[1])], "Order 1042 is now cancelled."),
    ],
    ids=range(8),
)
def test_model_cannot_say_that_it_has_acted(answer, shortcuts, turns, claim):
    events = answer(shortcuts, claim, *turns)
    assert claim not in str(events)
    assert events[-1]["kind"] in ("quoted", "declined", "clarify")


@pytest.mark.parametrize("shortcuts", ["on", "off"])
@pytest.mark.parametrize(
    "text", ["Until when can one cancel an order?", "Did you cancel my order?"]
)
def test_model_words_nothing_about_a_deed(answer, shortcuts, text):
    claim = "Yes, I have cancelled it."
    assert claim not in str(answer(shortcuts, claim, searching(text)))
    assert claim not in str(answer(shortcuts, claim, (text, final(claim))))


def test_other_answers_are_still_written(answer):
    text = "Refunds to a card take five working days."
    done = answer("off", text, searching("How long does the money take?", "card refunds"))[-1]
    assert (done["kind"], done["text"]) == ("written", text)
