"""`/ws/chat`"""

import json
import time
from pathlib import Path

import httpx
import jwt
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.personal.helpers import opened, personal
from tests.support import ScriptedModel, call, chat, checked, make_service, serving, wait_until
from toolrouter import tool
from toolrouter.tools.context import ToolStore

REFUNDS = "How long do refunds to a card take?"
SECRET = "a secret of at least thirty-two bytes"


def test_the_events_are_those_of_the_chat_route(tmp_path):
    with (
        serving(make_service(tmp_path, ScriptedModel())) as url,
        opened(url) as socket,
    ):
        events = checked(socket.ask(q=REFUNDS))
        over_http = chat(url, REFUNDS)
        assert events[1] == over_http[1]
        assert events[-1]["text"] == over_http[-1]["text"]
        assert events[-1]["refs"] == over_http[-1]["refs"]
        session = events[0]["session"]
        socket.send(q="And vouchers?", session=session)
        socket.send(q="What does the team plan cost?", session=session)
        assert [checked(socket.answer())[0]["session"] for _ in range(2)] == [session] * 2


def test_a_bad_frame_gets_an_error_and_the_socket_stays_open(tmp_path):
    frames = {
        "{": "malformed",
        "": "malformed",
        "[]": "malformed",
        "{}": "malformed",
        b"\xff": "malformed",
        '{"q": " "}': "malformed",
        '{"q": 5}': "malformed",
        '{"token": 5}': "malformed",
        '{"approve": "yes"}': "malformed",
        "[" * 100_000: "malformed",
        '{"session": "a", "id": "b", "approve": true}': "no_action",
        json.dumps({"q": "x" * 32_001}): "too_large",
        json.dumps({"q": "x", "pad": "x" * 300_000}): "too_large",
    }
    with serving(make_service(tmp_path)) as url, opened(url) as socket:
        for frame, code in frames.items():
            socket.connection.send(frame)
            assert socket.next()["code"] == code, frame[:40]
        socket.send(cancel=True)  # With nothing to stop, it has no reply and no later effect.
        socket.send(ping=True)
        assert socket.next() == {"type": "meta", "text": "none", "id": "", "session": ""}
        assert socket.connection.ping().wait(60)
        assert "five working days" in checked(socket.ask(q=REFUNDS))[-1]["text"]


def test_quota_and_origin_are_those_of_the_chat_route(tmp_path):
    service = make_service(tmp_path, quota="2/hour", origins=["https://shop.example"])
    with serving(service) as url:
        with pytest.raises(InvalidStatus, match="403"), opened(url, origin="https://other.example"):
            pass
        chat(url, REFUNDS)
        with opened(url, origin="https://shop.example") as socket:
            assert socket.ask(q=REFUNDS)[-1]["type"] == "done"
            [refusal] = socket.ask(q=REFUNDS)
    assert refusal["code"] == "quota" and refusal["retry_after"] > 0


def test_cancelling_or_leaving_stops_the_model(tmp_path):
    words = ["Refunds take five working days. ", *(f"word{n} " for n in range(50_000))]
    model = ScriptedModel(answer=words, pause=0.02)
    with serving(make_service(tmp_path, model, deadline=600, answers="written")) as url:
        with opened(url) as first, opened(url) as second:
            first.send(q=REFUNDS)
            events = [first.next()]
            while events[-1]["type"] != "delta":
                events.append(first.next())
            second.send(q="What does the team plan cost?")
            wait_until(lambda: second.next().get("queue") == 1)
            second.send(cancel=True)
            assert second.answer()[-1]["code"] == "cancelled"
            first.send(cancel=True)
            done = checked(events + first.answer())[-1]
            assert done["incomplete"] and done["cancelled"] and done["refs"]
            wait_until(lambda: not model.busy)
            first.send(q=REFUNDS)
            wait_until(lambda: first.next()["type"] == "delta")
        wait_until(lambda: model.abandoned == 2)


def test_a_token_is_verified_for_each_question(tmp_path):
    service = make_service(tmp_path, identity_secret=SECRET)
    with serving(service) as url, opened(url) as socket:
        socket.send(token=jwt.encode({"sub": "ann", "exp": time.time() + 600}, SECRET))
        assert socket.ask(q=REFUNDS)[-1]["type"] == "done"
        service.settings.identity_secret = SECRET.upper()
        assert socket.ask(q=REFUNDS)[0]["code"] == "bad_token"
        assert socket.ask(q=REFUNDS, token="")[-1]["type"] == "done"


def test_wrong_tokens_are_limited(tmp_path):
    with serving(make_service(tmp_path, admin_token="the-right-owners-token")) as url:
        for code in ["bad_token"] * 3 + ["quota"]:
            with opened(url) as socket:
                assert [socket.ask(token="wrong")[0]["code"] for _ in range(5)] == [code] * 5
                with pytest.raises(ConnectionClosed, match="1008"):
                    socket.next()


def test_an_action_is_confirmed_by_a_frame(tmp_path):
    rung = []

    @tool(writes=True)
    def ring_bell() -> str:
        """Ring the bell."""
        rung.append(True)
        return "It rang."

    model = ScriptedModel([call("ring_bell")])
    service = make_service(tmp_path, model, [ring_bell], shortcuts=False)
    with serving(service) as url, opened(url) as socket:
        meta, *_, done = socket.ask(q="Ring the bell")
        assert (done["kind"], rung) == ("confirm", [])
        outcome = socket.ask(session=meta["session"], id=done["confirm"]["id"], approve=True)
    assert "It rang." in checked(outcome)[-1]["text"]
    assert rung == [True]


def test_a_reminder_waits_for_the_owner_and_is_pushed_once(tmp_path):
    service = personal(tmp_path, tools=["reminders"], admin_token="the-right-owners-token")
    shelf = ToolStore(service.store, "reminders")
    shelf["a"] = {"text": "tea", "due": time.time() - 3600, "language": "en"}
    with serving(service) as url, opened(url) as visitor:
        assert "push" in httpx.get(f"{url}/agent/meta").json()["features"]
        assert "tea" not in str(checked(visitor.ask(q="What reminders do I have?")))
        with opened(
            url, additional_headers={"Authorization": "Bearer the-right-owners-token"}
        ) as owner:
            pushed = owner.next()
            assert (pushed["type"], pushed["kind"], pushed["refs"]) == ("done", "quoted", [])
            assert pushed["reminder"]["late"] and "late" in pushed["text"]
            checked(owner.ask(q="Remind me in 1 second to stretch"))
            pushed = owner.next()
            assert (pushed["text"], pushed["reminder"]["late"]) == ("Reminder: stretch", False)
    assert not shelf


def test_the_example_in_the_docs_runs(tmp_path, capsys):
    page = (Path(__file__).parents[2] / "docs/http.md").read_text()
    code = page.partition("```python")[2].partition("```")[0]
    with serving(make_service(tmp_path)) as url:
        exec(code.replace("127.0.0.1:8000", url.removeprefix("http://")), {})
    assert "five working days" in capsys.readouterr().out
