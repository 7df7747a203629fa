"""The answer that a visitor gets from the pages, and what a model may add to it."""

import json

import httpx
import pytest

from tests.agent.studio import say
from tests.support import ScriptedModel, ask, call, make_service, serving, tools_of, wait_until

pytestmark = pytest.mark.anyio
FOOTER = "<footer><address>Call 020 7946 0000, or visit 4 Mill Lane.</address></footer>"
DESCRIPTION = "A pottery that sells mugs and teaches throwing."


def page(title, body, head=""):
    return f"<html><head><title>{title}</title>{head}</head><main>{body}</main>{FOOTER}</html>"


SITE = {
    "index.html": page(
        "Kiln",
        "<h1>Kiln</h1><p>Welcome in.</p>",
        f'<meta name=description content="{DESCRIPTION}"><link rel=alternate href=zh.md>',
    ),
    "terms.html": page(
        "Terms",
        "<h1>Terms</h1><h2 id=post>Postage</h2><p>Postage is free on orders over $60.</p>"
        "<h2 id=back>Refunds</h2><p>Refunds take five days. "
        "Vouchers are never paid out in cash.</p>"
        "<h2 id=club>Do you have a membership?</h2><p>A membership for one adult is $30.</p>",
    ),
    "zh.md": "# 条款\n\n## 运费\n\n运费十元。\n\n## 退款\n\n退款需要五天。\n\n"
    "## 窑炉\n\n窑炉每周二点火。\n",
}
POSTAGE = "## Terms › Postage\n\nPostage is free on orders over $60."
REFUNDS = "## Terms › Refunds\n\nRefunds take five days. Vouchers are never paid out in cash."


async def answer(folder, q, model=None, fields=(), pages=SITE, **settings):
    async with make_service(
        folder, model, pages=pages, **{"answers": "auto"} | settings
    ) as service:
        return await ask(service, q, **dict(fields))


async def test_the_quote_comes_with_the_search_and_a_small_model_leaves_it_alone(tmp_path):
    model = ScriptedModel(answer="Postage is free.")
    _, search, _, done = await answer(tmp_path, "Is postage free?", model)
    assert (search["quote"], search["sure"]) == (POSTAGE, True)
    assert (done["text"], done["kind"], done["sure"]) == (POSTAGE, "quoted", True)
    assert [(ref["url"], ref["heading"]) for ref in done["refs"]] == [
        ("/terms.html#post", "Postage")
    ]
    assert model.prompts == []


@pytest.mark.parametrize(
    ("q", "fields", "parts"),
    [
        ("Is postage free and how long do refunds take?", {}, ["$60", "five days"]),
        ("退款要多久？运费多少？", {}, ["五天", "十元"]),
        ("運費是多少？", {}, ["十元"]),
        ("how lnog do refnuds take", {}, ["five days"]),
        ("whats your phone number", {}, ["020 7946 0000"]),
        ("What is this site about?", {}, [DESCRIPTION]),
        ("Summarise this page", {"page": "/terms.html?x=1"}, ["Postage", "Refunds", "membership"]),
    ],
)
async def test_questions_as_people_type_them(tmp_path, q, fields, parts):
    done = (await answer(tmp_path, q, fields=fields))[-1]
    assert [part for part in parts if part not in done["text"]] == []
    assert done["text"].count("020 7946") <= 1


@pytest.mark.parametrize("address", ["/absent", "http://[/x", ""])
async def test_a_page_that_is_not_indexed_is_ignored(tmp_path, address):
    done = (await answer(tmp_path, "Summarise this page", fields={"page": address}))[-1]
    assert not done["sure"]


async def test_a_part_that_the_site_lacks_leaves_the_other_answered(tmp_path):
    done = (await answer(tmp_path, "Is postage free? Who wrote Hamlet?"))[-1]
    assert done["text"] == POSTAGE


async def test_the_right_subject_without_the_fact_is_only_the_nearest(tmp_path):
    done = (await answer(tmp_path, "Is there a discounted family membership?", embedder="auto"))[-1]
    assert done["text"].startswith(say("answer.nearest"))
    assert (done["sure"], "one adult" in done["text"]) == (False, True)
    assert done["refs"][0]["url"] not in [ref["url"] for ref in done["related"]]


@pytest.mark.parametrize(
    ("q", "text"),
    [
        ("How do I reset my router?", "I found nothing"),
        ("今天天气怎么样", "没有找到"),
        ("Wer hat das Spiel gewonnen?", "nichts gefunden"),
        ("Kto wygrał wczorajszy mecz piłkarski?", "I found nothing"),
        ("🙂", "I found nothing"),
    ],
)
async def test_another_subject_is_declined_in_the_visitors_language(tmp_path, q, text):
    done = (await answer(tmp_path, q))[-1]
    assert (done["kind"], done["sure"], done["refs"]) == ("declined", False, [])
    assert text in done["text"]


async def test_two_words_keep_the_language_of_the_conversation(tmp_path):
    history = [{"role": "user", "content": "今天天气怎么样"}]
    assert (
        "没有找到" in (await answer(tmp_path, "tesla 3", fields={"history": history}))[-1]["text"]
    )


@pytest.mark.parametrize(
    "written",
    [
        "Refunds take 3 days [1].",
        "Refunds take five days, so call 555-0100.",
        "Refunds take five days, see https://example.com/back.",
        "Refunds take ten days [1].",
        "Refunds take five days, see example.net/back [1].",
    ],
)
async def test_a_sentence_that_the_source_does_not_bear_out_is_never_sent(tmp_path, written):
    model = ScriptedModel(answer=written)
    done = (await answer(tmp_path, "How long do refunds take?", model, model_size="capable"))[-1]
    assert (done["text"], done["kind"], len(model.prompts)) == (REFUNDS, "quoted", 1)


async def test_what_passed_before_a_false_sentence_is_followed_by_the_quote(tmp_path):
    model = ScriptedModel(answer="Refunds take five days. They cost $9. Vouchers are fine.")
    done = (await answer(tmp_path, "How long do refunds take?", model, model_size="capable"))[-1]
    assert done["text"] == f"Refunds take five days.\n\n{REFUNDS}"


async def test_a_models_refusal_is_never_cited(tmp_path):
    model = ScriptedModel(answer="NONE")
    done = (await answer(tmp_path, "How long do refunds take?", model, model_size="capable"))[-1]
    assert (done["kind"], done["sure"], done["text"].endswith(REFUNDS)) == ("quoted", False, True)
    model = ScriptedModel(answer="I don't know.")
    done = (await answer(tmp_path, "How long do refunds take?", model, answers="written"))[-1]
    assert (done["refs"], done["sure"]) == ([], False)


async def test_a_capable_model_combines_sections_and_its_citations_link_to_refs(tmp_path):
    model = ScriptedModel(answer="Refunds take five days [2]. Postage is free over $60.[1] [7]")
    model.capable = True
    q = "Is postage free and how long do refunds take?"
    events = await answer(tmp_path, q, model, instructions="Be warm.")
    assert events[-1]["text"] == (
        "Refunds take five days [1](/terms.html#back). "
        "Postage is free over $60. [2](/terms.html#post)"
    )
    assert [ref["heading"] for ref in events[-1]["refs"]] == ["Refunds", "Postage"]
    assert [event["type"] for event in events].count("delta") == 2
    assert "Be warm." in model.prompts[-1].messages[0]["content"]


async def test_answers_quoted_keeps_any_model_from_wording(tmp_path):
    model = ScriptedModel()
    done = (await answer(tmp_path, "refunds", model, model_size="capable", answers="quoted"))[-1]
    assert done["text"] == REFUNDS


@pytest.mark.parametrize(
    ("written", "kept"), [("退款需要五天。", True), ("退款需要 9 天。", False)]
)
async def test_a_small_model_puts_a_foreign_page_in_the_visitors_language(tmp_path, written, kept):
    pages = {"terms.html": SITE["terms.html"]}
    model = ScriptedModel(answer=written)
    done = (await answer(tmp_path, "refunds 要几天？", model, pages=pages, embedder="auto"))[-1]
    assert done["text"] == (f"{written}\n\n" if kept else "") + REFUNDS


async def test_suggested_questions_are_the_sites_own_and_have_sure_answers(tmp_path):
    async with make_service(tmp_path, pages=SITE) as service:
        await service.status.ready()
        service.search.choose_suggestions()
        suggested = service.search.suggestions("en")
        assert suggested[0] == "Do you have a membership?"
        assert all([(await ask(service, q))[-1]["sure"] for q in suggested])


def test_no_request_makes_the_service_choose_suggestions(tmp_path, monkeypatch):
    def suggested(language):
        return httpx.get(f"{url}/agent/meta?language={language}").json()["suggestions"]

    service = make_service(tmp_path, pages=SITE)
    with serving(service) as url:
        ready = wait_until(lambda: suggested("en"))
        monkeypatch.setattr(service.search, "answers", None)  # Any search would now fail.
        assert (suggested("xx"), suggested("en-GB")) == (ready, ready)
        assert "Do you have a membership?" not in suggested("zh")


async def test_a_capable_model_searches_again_and_keeps_to_the_rounds(tmp_path):
    model = ScriptedModel([call("kb_search", q=q) for q in ("refunds", "postage", "vouchers")])
    model.answer = "Refunds take five days [1]."
    events = await answer(tmp_path, "When is my money returned?", model, model_size="capable")
    assert tools_of(events) == ["kb_search"] * len(tools_of(events))
    assert events[-1]["text"] == "Refunds take five days [1](/terms.html#back)."
    assert 0 < [prompt.purpose for prompt in model.prompts].count("decide") <= 3


async def test_an_unsure_answer_is_not_reused(tmp_path):
    settings = {"answers": "auto", "model_size": "capable", "pages": SITE}
    async with make_service(tmp_path, ScriptedModel(answer="NONE"), **settings) as service:
        for _ in range(2):
            done = (await ask(service, "How long do refunds take?"))[-1]
            assert (done["sure"], "cached" in done) == (False, False)


async def test_facts_that_only_the_front_page_has_are_kept(tmp_path):
    data = json.dumps({"@type": "Store", "openingHours": "Mo-Fr 09:00-17:30"})
    home = page("Kiln", "<p>Welcome in.</p>", f"<script type=application/ld+json>{data}</script>")
    pages = SITE | {"index.html": home, "a.html": page("Clay", "<p>We dig our own clay.</p>")}
    done = (await answer(tmp_path, "What are your opening hours?", pages=pages))[-1]
    assert ("17:30" in done["text"], done["refs"][0]["page"]) == (True, "index.html")
