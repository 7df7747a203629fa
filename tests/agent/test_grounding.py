"""Which of a capable model's sentences reach the visitor."""

import pytest

from tests.agent.studio import chatting
from tests.support import ScriptedModel, call, final
from toolrouter import tool

pytestmark = pytest.mark.anyio
FACTS = """The barn costs $60 a night and sleeps 4. The loft costs $85 a night.
Membership is $12 per month, with 20% off for students. Refunds take 5 to 10 business days.
Bags may weigh 20 kg. Check-in is from 15:00 to 21:30. Booking R-204 starts on 2031-05-06.
退款需要五个工作日，押金 200 元。
See https://inn.example/terms#refunds or write to desk@inn.example."""

TRUE = [
    "The barn is 60 dollars per night.",
    "Three nights in the barn come to $180.",
    "Together they cost $60 + $85 = $145.",
    "The loft is $25 dearer.",
    "Both for three nights cost ($60 + $85) × 3 = $435, or 435 × 0.8 = $348 for students.",
    "Nine nights in the barn are 9 × $60 = $540.",
    "They cost $60 and $85, so $72.50 on average.",
    "A year of membership is $144.",
    "Students pay $9.60 a month.",
    "Refunds can take up to ten working days, and never come in cash.",
    "You may check in from 3 pm until 9:30 pm.",
    "Your booking, R-204, starts on 6 May 2031.",
    "押金是200元，退款要5个工作日。",
    "您的预订从5月6日开始，下午3点起可以入住。",
    "Die Scheune kostet 60,00 $ pro Nacht.",
    "Bags may weigh 20,000 grams.",
    "1. Read [the terms](https://inn.example/terms).\n2. Write to desk@inn.example.",
    "## Overview\n\n| Room | Price |\n|---|---|\n| Barn | $60 |\n| Loft | $85 |",
    "Run this:\n```sh\ninn --port 8123\n```",
]
FALSE = [
    "The barn costs $65 a night.",
    "The barn costs £60 a night.",
    "Membership is $12 per year.",
    "Refunds take 5 to 10 weeks.",
    "Refunds take seventeen days.",
    "Bags may weigh 20 pounds.",
    "Three nights in the barn come to $190.",
    "Check-in ends at 22:45.",
    "Your booking is R-205.",
    "It starts on 19 May.",
    "It starts on 6 August.",
    "押金是200美元。",
    "See https://inn.example/refunds.",
    "See [the terms](/secret).",
    "Cancel [here]( //example.net).",
    "Cancel stays at example.net.",
    "The loft is EUR 85.",
    "Both for three nights cost ($60 + $85) × 3 = $445.",
    "Both for three nights cost ($60 + $103) × 3 = $489.",
    "The loft is 85 pesos.",
    "退款需要十七个工作日。",
    "Write to help@inn.example.",
]


@tool
def facts():
    """Give the facts."""
    return FACTS


@pytest.fixture(scope="module")
async def chat(tmp_path_factory):
    async with chatting(
        tmp_path_factory.mktemp("inn"), ScriptedModel(capable=True), [facts]
    ) as chat:
        yield chat


async def answer(chat, text):
    chat.session = ""
    return (await chat.say("What about three nights?", call("facts"), final(text)))["text"]


@pytest.mark.parametrize("text", TRUE)
async def test_a_true_sentence_passes_whole(chat, text):
    assert await answer(chat, text) == text


@pytest.mark.parametrize("text", FALSE)
async def test_a_false_sentence_gives_way_to_the_result(chat, text):
    assert await answer(chat, text) == FACTS


async def test_citations_are_linked_however_they_are_written_and_beside_code(tmp_path):
    code = "```sh\nkiln --slots [1]\n```"
    model = ScriptedModel(
        answer=list(f"Run this [1]:\n\n{code}\n\nIt costs $8.【1】"), capable=True
    )
    async with chatting(tmp_path, model) as chat:
        done = await chat.say("What does a late cancellation cost?")
    link = f"[1]({done['refs'][0]['url']})"
    assert done["text"] == f"Run this {link}:\n\n{code}\n\nIt costs $8. {link}"
