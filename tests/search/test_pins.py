import asyncio
import html
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.actions.shop import SECRET, signed_in
from tests.console.owner import console, pin, text_of
from tests.console.questions import NEIGHBOURS, PARAPHRASES, ROWS
from tests.support import MARK, ScriptedModel, ask, call, chat, make_service, serving, wait_until
from toolrouter import Visitor, tool
from toolrouter.errors import Refusal
from toolrouter.search.encoders import Embedder
from toolrouter.search.meaning import PAIRS
from toolrouter.pins.matching import Pin, PinMatcher

pytestmark = pytest.mark.anyio
ENGLISH = {"embedder": PAIRS["english"][0], "reranker": "none"}
NEAR = "The site’s owner has answered a similar question:\n\n## {}\n\n{}"


def is_sure(pinned, asked):
    return bool(PinMatcher([Pin(1, [pinned], "Yes.")]).sure(asked))


async def done(service, text, after=None):
    history = [{"role": "user", "content": after}, {"role": "assistant", "content": "Well."}]
    return (await ask(service, text, history=history if after else []))[-1]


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


@pytest.mark.parametrize(
    ("pinned", "asked"),
    [
        ("Are you hiring?", "Can I hire you?"),
        ("Do I need a visa?", "How do I get a visa?"),
        ("Do you have a phone number?", "Do you have my phone number?"),
    ],
)
async def test_another_question_never_gets_the_bare_answer(tmp_path, pinned, asked):
    async with make_service(tmp_path) as service:
        await service.pins.save([pinned], "Yes.")
        answer = await done(service, asked)
    assert answer["kind"] == "declined" or answer["text"] == NEAR.format(pinned, "Yes.")
    assert answer["sure"] is False


async def test_a_paraphrase_is_shown_the_pin_and_a_restart_embeds_none(tmp_path, monkeypatch):
    async with make_service(tmp_path, **ENGLISH) as service:
        await service.ready(patience=120)
        for pinned in ("Are you hiring?", "Can I pay with Bitcoin?", *(row[0] for row in ROWS)):
            await service.pins.save([pinned], "Yes.")
        found = [await service.pins.matches(asked, "en") for _, asked in PARAPHRASES]
        right = [m and m[0].wording == row[0] for m, row in zip(found, PARAPHRASES, strict=True)]
        assert sum(map(bool, right)) >= 0.85 * len(right)

    embedded, embed = [], Embedder.embed
    monkeypatch.setattr(
        Embedder, "embed", lambda e, texts: embedded.extend(texts) or embed(e, texts)
    )
    async with make_service(tmp_path, **ENGLISH) as service:
        for pinned, asked in [
            ("Are you hiring?", "Are you hiring right now?"),
            ("Can I pay with Bitcoin?", "Do you accept Bitcoin?"),
        ]:
            assert (await done(service, asked))["text"] == NEAR.format(pinned, "Yes.")
        assert (await done(service, "Who painted the Mona Lisa?"))["kind"] == "declined"
    assert "Can I pay with Bitcoin?" not in embedded


async def test_a_question_between_two_pins_is_shown_both(tmp_path):
    async with make_service(tmp_path) as service:
        await service.pins.save(["Do you sell red gift wrap?"], "Yes.")
        await service.pins.save(["Do you sell blue gift wrap?"], "No.")
        text = (await done(service, "Do you sell gift wrap?"))["text"]
    assert "red gift wrap?\n\nYes." in text and "blue gift wrap?\n\nNo." in text


async def test_chinese_needs_no_encoder(tmp_path):
    async with make_service(tmp_path) as service:
        await service.pins.save(["你们的办公室在哪里？"], "杭州。")
        assert (await done(service, "请问你们办公室在哪里"))["kind"] == "pinned"
        near = "站长回答过一个相近的问题：\n\n## 你们的办公室在哪里？\n\n杭州。"
        assert (await done(service, "你们办公室在哪"))["text"] == near
        assert (await done(service, "你们的仓库有多大"))["kind"] == "declined"


async def test_a_near_pin_yields_to_a_sure_page_and_is_no_page_itself(tmp_path):
    async with make_service(tmp_path) as service:
        await service.ready()
        pages, asked = service.search.count(), "How much does the team plan cost?"
        await service.pins.save(["How much does the old team plan cost?"], "Nine guineas.")
        assert not (await service.pins.matches(asked, "en"))[0].sure
        assert "$40" in (await done(service, asked))["text"]
        assert (service.search.count(), service.search.search("guineas")) == (pages, [])


async def test_a_near_pin_comes_before_a_doubtful_page(tmp_path):
    async with make_service(tmp_path) as service:
        asked = "Do warehouse parcels need customs forms?"
        doubtful = await done(service, asked)
        assert (doubtful["kind"], doubtful["sure"]) == ("quoted", False)
        await service.pins.save(["Do heavy parcels need customs forms?"], "Yes.")
        assert "## Do heavy parcels" in (await done(service, asked))["text"]


async def test_pins_work_beside_the_owners_own_search(tmp_path):
    @tool
    def kb_search(q: str):
        """Search the catalogue."""
        return "Gift wrap is in aisle 4." if "aisle" in q else ""

    async with make_service(tmp_path) as service:
        service.registry.tools["kb_search"] = getattr(kb_search, MARK)
        await service.pins.save(["Do you sell gift wrap?"], "Yes.")
        assert (await done(service, "do you sell gift wrap"))["kind"] == "pinned"
        assert "## Do you sell gift wrap?" in (await done(service, "Any gift wrap?"))["text"]
        assert "aisle 4" in (await done(service, "Which aisle has gift wrap?"))["text"]


@pytest.mark.parametrize("shortcuts", [True, False])
def test_a_request_to_act_gets_the_action(tmp_path, shortcuts):
    @tool(writes=True)
    def cancel_order(visitor: Visitor):
        """Cancel the visitor's order."""

    model = ScriptedModel()
    model.replies = [call("cancel_order")]
    settings = {"identity_secret": SECRET, "shortcuts": shortcuts}
    service = make_service(tmp_path, model, [cancel_order], **settings)
    asyncio.run(service.pins.save(["How do I cancel my order?"], "Write to us."))
    with serving(service) as url:
        assert chat(url, "Cancel my order", signed_in())[-1]["kind"] == "confirm"
        assert chat(url, "How do I cancel my order?", signed_in())[-1]["kind"] == "pinned"


@pytest.mark.parametrize(
    ("question", "stands_alone"),
    [
        ("How much does it cost?", False),
        ("How does it work?", False),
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
async def test_a_follow_up_is_pinned_only_if_it_stands_alone(tmp_path, question, stands_alone):
    async with make_service(tmp_path) as service:
        await service.pins.save([question], "Yes.")
        assert (await done(service, question, after="hello"))["kind"] == "pinned"
        later = await done(service, question, after="Do you sell kettles?")
        assert (later["kind"] == "pinned") == stands_alone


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


@pytest.mark.parametrize(
    ("questions", "answer"),
    [([], "Yes"), (["Why?"], " "), (["?!"], "Yes"), (["x" * 501], "Yes"), (["Why?"], "x" * 8001)],
)
async def test_an_unusable_pin_is_refused(tmp_path, questions, answer):
    pins = make_service(tmp_path).pins
    with pytest.raises(Refusal):
        await pins.save(questions, answer)
    assert pins.all == []


@pytest.fixture
def owner(tmp_path):
    with console(tmp_path) as owner:
        yield owner


def gaps(owner):
    """The questions that are on the list."""
    owner.get("/admin/gaps")
    rows = owner.service.store.db.execute("SELECT question FROM records WHERE gap IS NOT NULL")
    return [question for (question,) in rows]


def form(owner, page, action):
    """The hidden and ticked fields of a page's first form for this action."""
    pattern = rf'(?s)action="\./{action}".*?</form>'
    found = wait_until(lambda: re.search(pattern, owner.get(f"/admin/{page}").text))
    fields = {}
    for name, value in re.findall(r'name="(\w+)" value="([^"]*)"', found[0]):
        fields.setdefault(name, []).append(html.unescape(value))
    return fields


def test_a_near_miss_is_tried_listed_and_adopted(owner):
    pin(owner, "Do you sell gift wrap?", "Yes.")
    tried = text_of(owner.get("/admin/pins", params={"try": "Any gift wrap?"}))
    assert "similar question: Do you sell gift wrap? Add this wording" in tried
    assert chat(owner.url, "Any gift wrap?")[-1]["kind"] == "quoted"
    listed = text_of(owner.get("/admin/pins"))
    assert "Any gift wrap? ×1" in listed and "Times served: 0" in listed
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
    assert len(owner.service.pins.all) == 1


def test_answering_a_downvoted_pin_edits_it(owner):
    pin(owner, "How do I wrap a gift?", "Badly.")
    id = chat(owner.url, "How to wrap gifts")[0]["id"]
    owner.post("/agent/feedback", json={"id": id, "helpful": False})
    owner.post("/admin/pin", data=form(owner, "gaps", "pin") | {"answer": "In paper."})
    (only,) = owner.service.pins.all
    assert only.questions == ["How do I wrap a gift?", "How to wrap gifts"]
    assert only.answer == "In paper."


def test_a_deleted_pin_does_not_return_from_an_open_form(owner):
    pin(owner, "Dogs?", "Yes.")
    owner.post("/admin/delete-pin", data={"id": 1})
    reply = owner.post("/admin/pin", data={"id": 1, "questions": "Dogs?", "answer": "On a lead."})
    assert "This pin is gone" in text_of(reply) and "On a lead." in text_of(reply)
    assert owner.service.pins.all == []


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


def test_marking_a_gap_as_handled_keeps_the_page_and_later_questions(owner):
    chat(owner.url, "Are dogs welcome?")
    fields = form(owner, "gaps?start=0", "settle-gap")
    chat(owner.url, "are dogs welcome")
    wait_until(lambda: "2 asked" in text_of(owner.get("/admin/gaps")))
    assert owner.post("/admin/settle-gap", data=fields).url.params["start"] == "0"
    assert gaps(owner) == ["are dogs welcome"]
