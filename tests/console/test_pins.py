import asyncio

import pytest

from tests.console.questions import BY_MEANING, BY_WORDS, FREER, FREER_NEIGHBOURS, NEIGHBOURS
from tests.support import ScriptedModel, ask, make_service
from toolrouter.errors import Refusal
from toolrouter.knowledge.encoders import Embedder, Reranker
from toolrouter.knowledge.meaning import PAIRS
from toolrouter.pins.matching import Matcher, Pin


@pytest.fixture(scope="module")
def embedder():
    return Embedder(PAIRS["english"][0])


def served(pinned, asked, embedder=None, follow_up=False):
    return bool(Matcher([Pin(1, [pinned], "Yes.")]).match(asked, embedder, follow_up))


def test_words_alone_serve_a_rewording():
    assert [row for row in BY_WORDS if not served(*row)] == []


def test_how_many_days_asks_how_long():
    assert served("How long does shipping take?", "How many days does shipping take?")
    assert served("退款多久到账", "退款多少天到账")


def test_the_embedder_serves_paraphrases_that_words_do_not(embedder):
    gained = [row for row in BY_MEANING if served(*row, embedder) and not served(*row)]
    assert len(gained) >= 4


def test_no_near_neighbour_is_served(embedder):
    assert [row for row in NEIGHBOURS if served(*row) or served(*row, embedder)] == []


def test_a_pins_answer_tells_doubtful_paraphrases_from_neighbours(embedder):
    reranker = Reranker(PAIRS["english"][1])

    def gets(pinned, asked, answer, reranker=reranker):
        return bool(Matcher([Pin(1, [pinned], answer)]).match(asked, embedder, False, reranker))

    assert sum(gets(*row) and not gets(*row, None) for row in FREER) >= 3
    assert [row for row in FREER_NEIGHBOURS if gets(*row)] == []
    assert [row for row in NEIGHBOURS if gets(*row, "Yes.")] == []


@pytest.mark.parametrize(
    ("pinned", "asked"),
    [
        ("What is 3+4?", "What is 3*4?"),
        ("Is version 1.5 supported?", "Is version 15 supported?"),
        ("Do you support C++?", "Do you support C#?"),
        ("Is vitamin A included?", "Is vitamin D included?"),
        ("Do you sell honey?", "???"),
        ("有蜂蜜吗", "有蜜蜂吗"),
        ("How do I log in?", "How do I log out?"),
        ("Can I pay with a card?", "Can I pay without a card?"),
        ("How do I turn on alerts?", "How do I turn off alerts?"),
        ("What is your phone number?", "What is my phone number?"),
        ("Can I call you?", "Can you call me?"),
        ("Do you sell honey?", "Can I sell honey?"),
        ("你们的地址是什么", "我的地址是什么"),
        ("Do you ship?", "Do you ship to the US?"),
        ("Do you ship to the US?", "Do you ship from the US?"),
        ("Are you open?", "Are you open in May?"),
    ],
)
def test_a_small_difference_counts(pinned, asked, embedder):
    assert served(pinned, pinned.upper(), embedder)
    assert not served(pinned, asked, embedder)


@pytest.mark.parametrize(
    ("question", "stands_alone"),
    [
        ("How much does it cost?", False),
        ("And shipping to Canada?", False),
        ("What are the opening hours?", True),
        ("如何退款？", True),
        ("那它怎么退款？", False),
        ("How long does it take to get a refund?", True),
        ("Is there a student discount?", True),
        ("What are your opening hours?", True),
        ("How do I return an item that is broken?", True),
        ("Can I change my order if it has shipped?", True),
        ("Can I return it after shipping?", False),
        ("有其他颜色的杯子吗？", True),
        ("怎么取消订单？", True),
    ],
)
def test_a_follow_up_is_served_only_if_it_stands_alone(question, stands_alone):
    assert served(question, question)
    assert served(question, question, follow_up=True) == stands_alone


@pytest.mark.parametrize(
    ("pinned", "asked"), [("What are the fees?", "What is the price?"), ("价格是多少", "多少钱？")]
)
def test_a_terse_follow_up_needs_the_exact_wording(pinned, asked):
    assert served(pinned, asked)
    assert not served(pinned, asked, follow_up=True)


@pytest.mark.parametrize(
    ("pinned", "asked"),
    [
        ("Do you offer gift wrap?", "Can I get gift wrap?"),
        ("How do I contact you?", "Can you tell me how I can contact you?"),
        ("你们支持货到付款吗", "我可以货到付款吗"),
    ],
)
def test_a_person_who_is_only_a_way_of_asking_does_not_count(pinned, asked):
    assert served(pinned, asked)


def test_a_question_between_two_pins_gets_neither(embedder):
    asked = "How do I water a cactus indoors during the dormant season?"
    first = Pin(1, ["How do I water a cactus during the dormant season?"], "A")
    rival = Pin(2, ["How do I water a dormant cactus indoors?"], "B")
    assert Matcher([first]).match(asked, embedder, False)
    assert not Matcher([first, rival]).match(asked, embedder, False)


@pytest.mark.anyio
async def test_a_pin_is_served_verbatim_with_no_model_in_every_process(tmp_path):
    model, answer = ScriptedModel(), "Write to us.\n\n  - It takes <b>a day</b>."
    async with make_service(tmp_path, model) as one, make_service(tmp_path) as other:
        pins = one.pins
        await pins.save(["How do I cancel my order?"], answer)
        done = (await ask(one, "how can I cancel an order"))[-1]
        assert (done["kind"], done["text"], model.prompts) == ("pinned", answer, [])

        async def until(kind):
            async with asyncio.timeout(30):
                while (await ask(other, "Cancel my order"))[-1]["kind"] != kind:  # noqa: ASYNC110
                    await asyncio.sleep(0.1)

        await until("pinned")
        await pins.delete(pins.all[0].id)
        await until("declined")


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("questions", "answer"),
    [([], "Yes"), (["Why?"], " "), (["?!"], "Yes"), (["x" * 501], "Yes"), (["Why?"], "x" * 8001)],
)
async def test_an_unusable_pin_is_refused(tmp_path, questions, answer):
    pins = make_service(tmp_path).pins
    with pytest.raises(Refusal):
        await pins.save(questions, answer)
    assert pins.all == []
