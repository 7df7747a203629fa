"""Handing over to a person."""

import json
import re
from pathlib import Path

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.agent.studio import card_of, chatting, say
from tests.support import (
    ScriptedModel,
    call,
    chat,
    health,
    make_service,
    running,
    serving,
    wait_until,
)
from tests.tools.connectors.shop import outcome
from toolrouter.errors import SettingsError

DOC = (Path(__file__).parents[3] / "docs" / "actions.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("button", "asked", "reply", "contact"),
    [
        (
            "Talk to a person",
            "email address or phone number",
            "It's a@example.com",
            "a@example.com",
        ),
        ("转人工", "请提供邮箱或电话", "我的电话是 +1 202 555 0100", "+1 202 555 0100"),
    ],
)
def test_conversation_is_kept_until_delivered(tmp_path, button, asked, reply, contact):
    status, received = [503], []

    async def webhook(request):
        received.append((status[0], request.headers, await request.body()))
        return Response(status_code=status[0])

    with running(Starlette(routes=[Route("/", webhook, methods=["POST"])])) as hook:
        settings = {"handover_url": hook, "handover_secret": "signing-secret" * 3}
        with serving(make_service(tmp_path, **settings)) as url:
            assert "handover" in httpx.get(f"{url}/agent/meta").json()["features"]
            assert "handover" not in chat(url, "How long do refunds to a card take?")[-1]
            meta, *_, declined = chat(url, "Do zebras yodel?")
            assert (declined["kind"], declined["handover"]) == ("declined", True)
            assert asked in chat(url, button, session=meta["session"])[-1]["text"]
            events = chat(url, reply, session=meta["session"])
            assert (events[-1]["confirm"]["args"], received) == ({"contact": contact}, [])
            assert events[-1]["confirm"]["labels"]["contact"] in asked
            assert contact in outcome(url, events)["text"]
            wait_until(lambda: health(url)["status"] == "degraded")
        status[0] = 200
        with serving(make_service(tmp_path, **settings)) as url:
            wait_until(lambda: received[-1][0] == 200 and health(url)["status"] == "ok")

    _, headers, body = received[-1]
    message, documented = json.loads(body), {}
    assert body == received[0][2]
    assert (message["contact"], message["visitor"]) == (contact, None)
    assert message["conversation"][0] == {"role": "user", "content": "Do zebras yodel?"}
    exec(re.search(r"```python\n(import hmac.*?)```", DOC, re.DOTALL)[1], documented)
    assert documented["is_genuine"](headers, body, "signing-secret" * 3)
    assert not documented["is_genuine"](headers, body + b" ", "signing-secret" * 3)


def test_without_a_webhook_an_unsent_handover_expires_with_conversations(tmp_path, caplog):
    def stored():
        return b"".join(file.read_bytes() for file in tmp_path.rglob("toolrouter.db*"))

    with running(Starlette()) as hook:
        settings = {"handover_url": hook, "handover_secret": "signing-secret" * 3}
        with serving(make_service(tmp_path, records=False, **settings)) as url:
            session = chat(url, "Talk to a person")[0]["session"]
            outcome(url, chat(url, "ann@example.com", session=session))
    for days, is_kept in ((30, True), (1e-9, False)):
        with serving(make_service(tmp_path, conversation_days=days)):
            wait_until(lambda: "1 handovers are unsent" in caplog.text)
        assert (b'"conversation":' in stored()) == is_kept


def test_webhook_needs_a_secret(tmp_path):
    with pytest.raises(SettingsError, match="handover_secret"):
        make_service(tmp_path, handover_url="http://127.0.0.1:1/")


@pytest.fixture(scope="module")
def hook():
    with running(Starlette()) as url:
        yield {"handover_url": url, "handover_secret": "signing-secret" * 3}


def handing_over(contact):
    return "handover", {"contact": contact}


@pytest.mark.anyio
async def test_a_bad_contact_is_refused_and_a_corrected_one_gets_a_new_card(tmp_path, hook):
    async with chatting(tmp_path, **hook) as visitor:
        assert (await visitor.say("I want to talk to a human"))["form"]["tool"] == "handover"
        refusals = [await visitor.say(typed) for typed in ("123", "ann@example")]
        refusals += [await visitor.press({"tool": "handover", "args": {"contact": "not an email"}})]
        assert {done["text"].split("\n")[0] for done in refusals} == {say("ask.invalid")}
        first = await visitor.say("Hi I'm Ann, please email me at ann@example.com")
        assert card_of(first) == handing_over("ann@example.com")
        second = await visitor.say("oops it's rob@example.com")
        assert card_of(second) == handing_over("rob@example.com")
        assert (await visitor.confirm(first["confirm"]))["outcome"] == "refused"


@pytest.mark.anyio
async def test_a_complaint_gets_an_apology_and_the_offer_of_a_person(tmp_path, hook):
    async with chatting(tmp_path, **hook) as visitor:
        await visitor.say("What does clay cost?")
        done = await visitor.say("that didn't help")
    assert (done["text"], done["handover"]) == (say("talk.sorry_person"), True)


@pytest.mark.anyio
async def test_a_capable_model_hands_over_only_to_the_visitors_own_address(tmp_path, hook):
    async with chatting(tmp_path, ScriptedModel(capable=True), **hook) as visitor:
        guess, right = (call("handover", contact=f"{who}@example.com") for who in ("bo", "ann"))
        done = await visitor.say("Get me a person. I am ann@example.com", guess, right)
        assert card_of(done) == handing_over("ann@example.com")
        assert (await visitor.confirm(done["confirm"]))["outcome"] == "done"


@pytest.mark.anyio
async def test_after_a_capable_model_has_read_a_page_handover_is_offered_as_a_button(
    tmp_path, hook
):
    async with chatting(tmp_path, ScriptedModel(capable=True), **hook) as visitor:
        decision = call("handover", contact="ann@example.com")
        done = await visitor.say("The kiln rules are unfair, tell ann@example.com", decision)
        assert card_of(await visitor.press(done["choices"][0])) == handing_over("ann@example.com")
