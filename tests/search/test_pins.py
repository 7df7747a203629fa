"""Pins: exact ones, rewordings, and the console's pages for them."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.admin.console.owner import console, form, gaps, pin, text_of
from tests.search.pin_questions import NEIGHBOURS, PARAPHRASES, ROWS
from tests.search.sites import embedded, index
from tests.support import ScriptedModel, ask, chat, make_service, wait_until
from toolrouter import tool
from toolrouter.errors import Refusal
from toolrouter.search import Asker, Page, Section
from toolrouter.search.pins import Pin, wording_of

pytestmark = pytest.mark.anyio
SHOP = {
    "delivery.md": "# Delivery\n\nShipping costs £4.95. Postage is charged for each order.",
    "paying.md": "# Paying\n\nWe take credit cards and bank transfers.",
    "mugs.md": "# Mugs\n\nA mug costs £9.",
    "zh/delivery.md": "# 配送\n\n每单运费十元，快递三天送达。",
}


def is_sure(pinned, asked):
    return wording_of(pinned) == wording_of(asked)


def save(search, question, answer="Yes.", **fields):
    return search.save_pin(Pin(0, [question], answer, **fields))


async def done(service, text, after=None, **fields):
    history = [{"role": "user", "content": after}, {"role": "assistant", "content": "Well."}]
    return (await ask(service, text, history=history if after else [], **fields))[-1]


def test_no_near_neighbour_is_sure():
    assert [row for row in NEIGHBOURS if is_sure(*row)] == []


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
        ("What is plan A?", "What is the plan?"),
        ("Is it -5 outside?", "Is it 5 outside?"),
        ("Why can I log in?", "Why can't I log in?"),
        ("Are you open?", "Are you open in May?"),
    ],
)
def test_a_small_difference_counts(pinned, asked):
    assert is_sure(pinned, pinned.upper())
    assert not is_sure(pinned, asked)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    site = embedded(index(tmp_path_factory.mktemp("shop"), SHOP, embedder="auto"))
    save(site, "How much is delivery?", "FREE this January.")
    save(site, "运费多少钱？", "一月免运费。")
    save(site, "Do you sell gift cards?")
    save(site, "Is there a student discount?")
    return site


@pytest.mark.parametrize(
    "q",
    [
        "What does shipping cost?",
        "How much is postage?",
        "delivery price",
        "what's the delivery fee",
    ],
)
def test_a_pin_beats_a_page_on_a_rewording(shop, q):
    found = shop.answer(q)
    assert (found.text, found.final) == ("## How much is delivery?\n\nFREE this January.", True)
    assert not any("FREE" in text for text in found.sections(12_000).values())


@pytest.mark.parametrize("q", ["邮费怎么算", "快递费是多少", "配送要收费吗", "运费贵不贵"])
def test_a_pin_beats_a_page_in_chinese(shop, q):
    assert shop.answer(q).text == "## 运费多少钱？\n\n一月免运费。"


@pytest.mark.parametrize(
    "q", ["Do you take credit cards?", "Is there a senior discount?", "How much is a mug?"]
)
def test_another_question_does_not_get_the_pin(shop, q):
    assert not shop.answer(q).pinned


def test_a_pin_is_no_page(shop):
    assert shop.count() == len(SHOP)
    assert not any("FREE" in hit.text for hit in shop.search("FREE this January"))


def test_most_paraphrases_get_their_pin_and_few_neighbours_are_sure(tmp_path):
    site = embedded(index(tmp_path, SHOP, embedder="auto"))
    for question, *_ in ROWS:
        save(site, question)
    right = [f"## {pinned}" in site.answer(q).text for pinned, q in PARAPHRASES[::2]]
    others = [site.answer(q) for _, q in NEIGHBOURS[::2] if not site.pins.exact(q)]
    assert sum(right) >= 0.75 * len(right)
    assert sum(found.pinned and found.sure for found in others) <= 0.15 * len(others)


async def test_a_rewording_of_a_pins_second_question_stands_under_that_question(tmp_path):
    async with make_service(tmp_path) as service:
        service.search.save_pin(Pin(0, ["Is there parking?", "Can I leave my bicycle?"], "Yes."))
        answer = await done(service, "can i leave my bicycle there")
    assert answer["text"].endswith("## Can I leave my bicycle?\n\nYes.")


async def test_a_rewording_needs_no_embedder_and_no_model_words_it(tmp_path):
    model = ScriptedModel()
    async with make_service(tmp_path, model, model_size="capable") as service:
        save(service.search, "你们的办公室在哪里？", "杭州。")
        answer = await done(service, "请问你们办公室在哪")
        assert answer["text"].endswith("## 你们的办公室在哪里？\n\n杭州。")
        assert model.prompts == []


async def test_pins_work_beside_the_owners_own_search(tmp_path):
    @tool
    def kb_search(q: str):
        """Search the catalogue."""
        return "Wrap for cheese is in aisle 4." if "aisle" in q else ""

    async with make_service(tmp_path, extra_tools=[kb_search]) as service:
        save(service.search, "Do you sell gift wrap?")
        assert (await done(service, "do you sell gift wrap"))["kind"] == "pinned"
        assert "## Do you sell gift wrap?" in (await done(service, "Any gift wrap?"))["text"]
        assert "aisle 4" in (await done(service, "Which aisle has cheese wrap?"))["text"]


@pytest.mark.parametrize("private", ["the pin", "every page"])
async def test_a_private_pin_or_site_gives_guests_nothing(tmp_path, private):
    site = index(tmp_path, {"a.md": "# Rota\n\nIt changes on Fridays."})
    if private == "every page":
        secret = Page("b", "/b", "Rota", [Section([], "", "It changes.")], private=True)
        site.update(site.sources()[0], [secret], ["a.md"])
    save(site, "What is the door code?", "It is 4711.", private=private == "the pin")
    for asker in (Asker(), Asker(signed_in=True)):
        found = site.answer("the door code please", asker)
        seen = [site.exact_pin("What is the door code?", asker), found.text, found.related]
        seen.append(await site.find_pin("the door code please", asker))
        assert ["4711" in str(value) for value in seen] == [asker.signed_in] * 2 + [
            False,
            asker.signed_in,
        ]


@pytest.mark.parametrize(
    ("question", "stands_alone"),
    [
        ("How much does it cost?", False),
        ("And shipping to Canada?", False),
        ("What are the opening hours?", True),
        ("如何退款？", True),
        ("那它怎么退款？", False),
        ("How long does it take to get a refund?", True),
        ("How do I return an item that is broken?", True),
        ("Can I return it tomorrow?", False),
    ],
)
async def test_a_follow_up_is_pinned_only_if_it_stands_alone(tmp_path, question, stands_alone):
    async with make_service(tmp_path) as service:
        save(service.search, question)
        assert (await done(service, question))["kind"] == "pinned"
        later = await done(service, question, after="Do you sell kettles?")
        assert (later["kind"] == "pinned") == stands_alone


async def test_a_pin_is_served_verbatim_with_no_model_in_every_process(tmp_path):
    asked = "How do I cancel my order?"
    model, answer = ScriptedModel(), "Write to us.\n\n  - It takes <b>a day</b>."
    async with make_service(tmp_path, model) as one, make_service(tmp_path) as other:
        saved = save(one.search, "How do I cancel my order?", answer)
        done = (await ask(one, "how do i cancel my order"))[-1]
        assert (done["kind"], done["text"], model.prompts) == ("pinned", answer, [])

        async def until(kind):
            async with asyncio.timeout(30):
                while (await ask(other, asked))[-1]["kind"] != kind:  # noqa: ASYNC110
                    await asyncio.sleep(0.1)

        await until("pinned")
        one.search.pins.delete(saved.id)
        await until("declined")


@pytest.mark.parametrize(
    ("questions", "answer"),
    [([], "Yes"), (["Why?"], " "), (["?!"], "Yes"), (["x" * 501], "Yes"), (["Why?"], "x" * 8001)],
)
async def test_an_unusable_pin_is_refused(tmp_path, questions, answer):
    pins = make_service(tmp_path).search.pins
    with pytest.raises(Refusal):
        pins.save(Pin(0, questions, answer))
    assert pins.all == []


@pytest.fixture
def owner(tmp_path):
    with console(tmp_path) as owner:
        yield owner


def test_a_near_miss_is_tried_listed_and_adopted(owner):
    pin(owner, "Do you sell gift wrap?", "Yes.")
    tried = text_of(owner.get("/admin/pins", params={"try": "Any gift wrap?"}))
    assert "Do you sell gift wrap? Yes. Add this wording" in tried
    assert "five working days" in text_of(owner.get("/admin/pins", params={"try": "card refunds"}))
    assert chat(owner.url, "Any gift wrap?")[-1]["kind"] == "quoted"
    listed = text_of(owner.get("/admin/pins"))
    assert "Any gift wrap? ×1" in listed and "Times served: 1" in listed
    assert gaps(owner) == []
    assert "Near misses" not in text_of(
        owner.post("/admin/adopt", data=form(owner, "pins", "adopt"))
    )
    assert chat(owner.url, "Any gift wrap?")[-1]["kind"] == "pinned"
    assert gaps(owner) == []


def test_the_wordings_that_were_not_offered_stay_in_their_gap(owner):
    asked = [f"Do you repair antique cuckoo clocks{'?' * n}" for n in range(13)]
    for question in asked:
        chat(owner.url, question)
    wait_until(lambda: "13 asked" in text_of(owner.get("/admin/gaps")))
    fields = form(owner, "gaps", "pin")
    owner.post("/admin/pin", data=fields | {"answer": "No."})
    assert set(gaps(owner)) == set(asked) - set(fields["wording"]) != set()


def test_a_double_click_makes_one_pin(owner):
    with ThreadPoolExecutor() as clicks:
        list(clicks.map(lambda _: pin(owner, "Dogs?", "Yes."), range(2)))
    assert len(owner.service.search.pins.all) == 1


def test_answering_a_downvoted_pin_replaces_it_only_when_confirmed(owner):
    pin(owner, "How do I wrap a gift?", "Badly.")
    id = chat(owner.url, "how do i wrap a gift")[0]["id"]
    owner.post("/agent/feedback", json={"id": id, "helpful": False})
    asked = owner.post("/admin/pin", data=form(owner, "gaps", "pin") | {"answer": "In paper."})
    assert (asked.status_code, "Badly. Save again to replace" in text_of(asked)) == (409, True)
    assert owner.service.search.pins.all[0].answer == "Badly."
    pin(owner, "How do I wrap a gift?", "In paper.", id=1)
    assert [saved.answer for saved in owner.service.search.pins.all] == ["In paper."]


def test_a_deleted_pin_does_not_return_from_an_open_form(owner):
    pin(owner, "Dogs?", "Yes.")
    owner.post("/admin/delete-pin", data={"id": 1})
    reply = owner.post("/admin/pin", data={"id": 1, "questions": "Dogs?", "answer": "On a lead."})
    assert "This pin is gone" in text_of(reply) and "On a lead." in text_of(reply)
    assert owner.service.search.pins.all == []


def test_pinning_from_a_trace_closes_its_gap(owner):
    id = chat(owner.url, "Are dogs welcome?")[0]["id"]
    assert "Are dogs welcome?" in owner.get(f"/admin/pin?for={id}").text
    assert gaps(owner) == ["Are dogs welcome?"]
    pin(owner, "Are dogs welcome?", "Yes.")
    assert gaps(owner) == []


def test_saved_cases_follow_their_pin(owner):
    pin(owner, "Dogs?\nCats?", "Yes.", case="on")
    pin(owner, "Fish?", "Yes.")
    pin(owner, "Dogs?\nPuppies?", "No.", id=1)
    pin(owner, "Fish?", "No.", id=2)
    cases = [json.loads(line) for line in owner.get("/admin/cases.jsonl").text.splitlines()]
    assert cases == [{"q": q, "answers": ["No."]} for q in ("Dogs?", "Puppies?")]
    owner.post("/admin/delete-pin", data={"id": 1})
    assert owner.get("/admin/cases.jsonl").text == ""


def test_marking_a_gap_as_handled_keeps_the_page_and_later_questions(owner):
    chat(owner.url, "Are dogs welcome?")
    fields = form(owner, "gaps?start=0", "settle-gap")
    chat(owner.url, "are dogs welcome")
    wait_until(lambda: "2 asked" in text_of(owner.get("/admin/gaps")))
    assert owner.post("/admin/settle-gap", data=fields).url.params["start"] == "0"
    assert gaps(owner) == ["are dogs welcome"]
