"""An approved write runs once, and is reported as it went."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from websockets.sync.client import connect

from tests.support import (
    ScriptedModel,
    call,
    chat,
    events_of,
    make_service,
    serve_process,
    serving,
    wait_until,
    write_site,
)
from tests.tools.connectors.shop import SECRET, decide, outcome, signed_in
from toolrouter import ToolError, Visitor, tool

ANN = signed_in()


class Shop:
    """Order 1 cancels; 2 is refused, 3 crashes, 4 hangs, and 5 waits for `release`."""

    def __init__(self, folder, **settings):
        self.runs, self.release = [], threading.Event()

        @tool(writes=True, timeout=settings.pop("timeout", 60))
        async def cancel_order(number: str, visitor: Visitor):
            """Cancel an order."""
            self.runs.append((visitor.id, number))
            if number in "23":
                raise ToolError("It has shipped.") if number == "2" else OSError("db-password")
            while number == "4" or (number == "5" and not self.release.is_set()):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            return f"Order {number} is cancelled."

        self.model = ScriptedModel()
        self.service = make_service(
            folder, self.model, [cancel_order], identity_secret=SECRET, shortcuts=False, **settings
        )

    def propose(self, url, number):
        self.model.replies = [call("cancel_order", number=number)]
        return chat(url, f"Cancel order {number}", ANN)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    with serving(shop.service) as url:
        yield shop, url


@pytest.fixture
def shop(served):
    served[0].runs.clear()
    served[0].release.clear()
    return served[0]


@pytest.fixture
def url(served):
    return served[1]


def test_twenty_approvals_run_it_once(shop, url):
    events = shop.propose(url, "1")
    assert shop.runs == []
    with ThreadPoolExecutor(20) as pool:
        endings = list(pool.map(lambda _: outcome(url, events, headers=ANN), range(20)))
    assert shop.runs == [("ann", "1")]
    assert {(e["outcome"], e["text"]) for e in endings} == {("done", "Order 1 is cancelled.")}
    assert outcome(url, events, False, ANN)["outcome"] == "done"  # It is too late to refuse.


def test_refusal_is_final(shop, url):
    events = shop.propose(url, "1")
    assert [outcome(url, events, v, ANN)["outcome"] for v in (False, True)] == ["refused"] * 2
    assert shop.runs == []


def test_only_its_visitor_decides(shop, url):
    events = shop.propose(url, "1")
    other = chat(url, "Hello", ANN)[0]["session"]
    refusals = [
        decide(url, events, headers=signed_in("bo")),
        decide(url, events, False),
        decide(url, events, headers=ANN, session=other),
        decide(url, events, headers=ANN, id="unknown"),
    ]
    assert {(each.status_code, each.json()["code"]) for each in refusals} == {(404, "no_action")}
    assert decide(url, events, "yes", ANN).status_code == 400
    assert shop.runs == []
    assert outcome(url, events, headers=ANN)["outcome"] == "done"


@pytest.mark.parametrize(
    ("number", "state", "words"),
    [("2", "failed", "did not go through. It has shipped."), ("3", "unknown", "could not find")],
)
def test_failure_is_reported_and_never_retried(shop, url, number, state, words):
    events = shop.propose(url, number)
    for _ in range(2):
        response = decide(url, events, headers=ANN)
        _, step, *_, done = events_of(response)
        assert (step["ok"], done["outcome"]) == (False, state)
        assert words in done["text"]
        assert "db-password" not in response.text
    assert len(shop.runs) == 1


def test_timeout_is_unknown(tmp_path):
    shop = Shop(tmp_path, timeout=0.05)
    with serving(shop.service) as url:
        assert outcome(url, shop.propose(url, "4"), headers=ANN)["outcome"] == "unknown"


def test_leaving_does_not_stop_the_write(shop, url):
    events = shop.propose(url, "5")
    body = {"session": events[0]["session"], "id": events[-1]["confirm"]["id"], "approve": True}
    with httpx.stream("POST", f"{url}/agent/confirm", json=body, headers=ANN, timeout=60):
        wait_until(lambda: shop.runs)
    time.sleep(0.1)
    shop.release.set()
    assert outcome(url, events, headers=ANN)["outcome"] == "done"
    assert len(shop.runs) == 1


def test_approval_over_the_socket_is_an_answer_that_shutdown_awaits(shop, url):
    events, under_way = shop.propose(url, "5"), shop.service.status.under_way
    body = {"session": events[0]["session"], "id": events[-1]["confirm"]["id"], "approve": True}
    with connect(f"ws{url[4:]}/ws/chat", additional_headers=ANN, proxy=None) as socket:
        socket.send(json.dumps(body))
        try:
            wait_until(lambda: shop.runs and under_way)
        finally:
            shop.release.set()
        wait_until(lambda: not under_way)


def test_old_action_is_dropped_with_no_later_one(tmp_path):
    first, second = Shop(tmp_path), Shop(tmp_path)
    with serving(first.service) as url:
        old, new = (first.propose(url, "1") for _ in range(2))
    with first.service.store.db.conn as conn:
        conn.execute("UPDATE actions SET written = 0 WHERE key = ?", [old[-1]["confirm"]["id"]])
    with serving(second.service) as url:
        wait_until(lambda: decide(url, old, False, ANN).status_code == 404)
        assert outcome(url, new, headers=ANN)["outcome"] == "done"


def test_expired_action_does_not_run(tmp_path):
    shop = Shop(tmp_path, confirm_seconds=0.001)
    with serving(shop.service) as url:
        events = shop.propose(url, "1")
        time.sleep(0.01)
        assert (outcome(url, events, headers=ANN)["outcome"], shop.runs) == ("expired", [])


def test_action_outlives_restarts(tmp_path):
    first, second, third = (Shop(tmp_path) for _ in range(3))
    with serving(first.service) as url:
        events = first.propose(url, "1")
    for shop in (second, third):
        with serving(shop.service) as url:
            assert outcome(url, events, headers=ANN)["outcome"] == "done"
    assert (len(second.runs), third.runs) == (1, [])


def test_crash_in_a_write_is_unknown(tmp_path):
    (tmp_path / "crash.py").write_text(
        "import os\nfrom toolrouter import tool\n"
        "@tool(writes=True, timeout=0.5, examples=['Close my account'])\n"
        "async def close_account():\n    os._exit(1)\n"
    )
    flags = ("--model", "none", "--embedder", "none", "--tools", "crash.py")
    with serve_process(
        write_site(tmp_path / "site"), *flags, "--data", tmp_path / "data"
    ) as served:
        events = chat(served[0], "Close my account")
        with pytest.raises(httpx.TransportError):
            decide(served[0], events)
    shop = Shop(tmp_path)
    with serving(shop.service) as url:
        assert outcome(url, events)["outcome"] == "unknown"


def test_nothing_runs_while_the_store_is_away(tmp_path):
    class Away:
        async def claim(self, *_):
            raise ConnectionError

        read = claim

    shop = Shop(tmp_path)
    with serving(shop.service) as url:
        events = shop.propose(url, "1")
        shop.service.answers.agent.confirmations._claims = Away()
        response = decide(url, events, headers=ANN)
        assert (response.status_code, shop.runs) == (503, [])
        assert shop.propose(url, "1")[-1]["text"] == response.json()["err"]


def test_route_answers_with_no_tool_that_acts(tmp_path):
    with serving(make_service(tmp_path)) as url:
        response = decide(url, [{"session": "a", "confirm": {"id": "b"}}])
    assert (response.status_code, response.json()["code"]) == (404, "no_action")
