"""The visitor's routes, on a real uvicorn."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from fastapi import FastAPI

from tests.support import (
    ScriptedModel,
    chat,
    events_of,
    health,
    make_service,
    model_server,
    running,
    serving,
    settled,
    wait_until,
    write_site,
)
from toolrouter import create_app

REFUNDS = "How long do refunds to a card take?"
FRIEND = "https://friend.example"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("http")
    settings = {"origins": [FRIEND + "/"], "tools": ["calculator"], "admin_token": "s" * 16}
    with serving(make_service(folder, ScriptedModel(), answers="written", **settings)) as address:
        yield address


def stream(stack, url, q):
    response = stack.enter_context(
        httpx.stream("POST", f"{url}/agent/chat", json={"q": q}, timeout=60)
    )
    return (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def first(events, condition):
    return next(event for event in events if condition(event))


def test_events_are_data_lines_with_ids_and_no_names(url):
    response = httpx.post(f"{url}/agent/chat", content=json.dumps({"q": REFUNDS}))
    frames = [frame.split("\n") for frame in response.text.strip().split("\n\n")]

    assert all([line.split(":")[0] for line in frame] == ["id", "data"] for frame in frames)
    assert "no-transform" in response.headers["cache-control"]
    done = events_of(response)[-1]
    assert (done["kind"], done["text"]) == ("written", "Five working days.")
    assert list(done["refs"][0]) == ["title", "url", "snippet", "page", "heading"]


def test_get_answers_but_a_reconnection_does_not(url):
    asked = {"url": f"{url}/agent/chat", "params": {"q": REFUNDS}}
    assert events_of(httpx.get(**asked))[-1]["kind"] == "written"
    assert httpx.get(**asked, headers={"Last-Event-ID": "4"}).status_code == 204


GOOD = json.dumps({"q": "hello"})
REFUSED = {
    "not JSON": ("q=1", {}, 400),
    "not an object": ("[]", {}, 400),
    "not UTF-8": (b'{"q": "\xff"}', {}, 400),
    "half a character": ('{"q": "\\ud800"}', {}, 400),
    "no q": ("{}", {}, 400),
    "blank q": ('{"q": " "}', {}, 400),
    "q not text": ('{"q": 5}', {}, 400),
    "a system turn": ('{"q": "a", "history": [{"role": "system", "content": "b"}]}', {}, 400),
    "long q": (json.dumps({"q": "a" * 32_001}), {}, 413),
    "large body": (json.dumps({"q": "a", "pad": "b" * 270_000}), {}, 413),
    "wrong token": (GOOD, {"Authorization": "Bearer guess"}, 401),
    "other origin": (GOOD, {"Origin": "https://other.example"}, 403),
    "sandboxed origin": (GOOD, {"Origin": "null"}, 403),
    "unnamed other site": (GOOD, {"Sec-Fetch-Site": "cross-site"}, 403),
}


@pytest.mark.parametrize(("body", "headers", "status"), REFUSED.values(), ids=REFUSED)
def test_refusals_are_an_error_event(url, body, headers, status):
    response = httpx.post(f"{url}/agent/chat", content=body, headers=headers)
    assert (response.status_code, list(response.json())) == (status, ["type", "err", "code"])
    assert response.json()["err"].endswith(".")


@pytest.mark.parametrize("method", ["OPTIONS", "POST"])
def test_listed_origins_and_the_same_origin_are_allowed(url, method):
    for origin in (FRIEND, url):
        response = httpx.request(
            method, f"{url}/agent/chat", content=GOOD, headers={"Origin": origin}
        )
        assert response.is_success
        assert response.headers["access-control-allow-origin"] == origin


def test_meta_and_health_describe_the_service(url):
    meta = httpx.get(f"{url}/agent/meta").json()
    assert [tool["name"] for tool in meta["tools"]] == ["kb_search", "calculator"]
    assert meta["tools"][1]["parameters"]["required"] == ["expression"]
    assert (meta["model"], meta["limits"]["deadline"]) == ("scripted", 60)
    wanted = {"status": "ok", "model": "ready", "pages": 5, "indexing": False}
    assert wanted.items() <= health(url).items()


@pytest.mark.parametrize(
    ("q", "page"),
    [("退款", "zh/refunds.md"), ("goroutine 调度", "zh/go.md"), ('"parcels" AND (', "shipping.md")],
)
def test_search_needs_no_model(url, q, page):
    got = httpx.get(f"{url}/agent/search", params={"q": q, "k": 1}).json()
    assert [ref["page"] for ref in got["refs"]] == [page]
    assert httpx.post(f"{url}/agent/search", json={"q": q, "k": 1}).json() == got


def test_a_spent_quota_gives_429_with_retry_after(tmp_path):
    with serving(make_service(tmp_path, quota="2/hour")) as url:
        responses = [httpx.post(f"{url}/agent/chat", content=GOOD) for _ in range(3)]
    assert [response.status_code for response in responses] == [200, 200, 429]
    assert 0 < int(responses[2].headers["retry-after"]) <= 3600


def test_a_session_outlives_a_restart_and_cannot_be_chosen(tmp_path):
    with serving(make_service(tmp_path)) as url:
        session = chat(url, REFUNDS, session="chosen")[0]["session"]
    model = ScriptedModel()
    with serving(make_service(tmp_path, model, shortcuts="off")) as url:
        assert chat(url, "And vouchers?", session=session)[0]["session"] == session != "chosen"
        chat(url, "And vouchers?", history=[{"role": "user", "content": "Given history"}])
    assert REFUNDS in model.prompts[0].messages[-1]["content"]
    assert "Given history" in model.prompts[1].messages[-1]["content"]


def test_a_disconnect_cancels_the_model_call_and_advances_the_queue(tmp_path):
    model = ScriptedModel(answer=[f" w{n}" for n in range(3000)], pause=0.02)
    service = make_service(tmp_path, model, queue=8, deadline=600, answers="written")
    with serving(service) as url, ExitStack() as rest:
        with ExitStack() as leaver:
            leaving = stream(leaver, url, REFUNDS)
            first(leaving, lambda event: event["type"] == "delta")
            second = stream(rest, url, "When do parcels leave?")
            assert first(second, lambda event: "queue" in event)["queue"] == 1
            third = stream(rest, url, "What does the team plan cost?")
            assert first(third, lambda event: "queue" in event)["queue"] == 2

        assert first(second, lambda event: event["type"] == "delta")
        assert first(third, lambda event: "queue" in event)["queue"] == 1
        assert (model.abandoned, model.most_busy) == (1, 1)


def test_a_full_queue_gives_a_quoted_answer_at_once(tmp_path):
    model = ScriptedModel(pause=600)
    service = make_service(tmp_path, model, queue=0, answers="written")
    with serving(service) as url, ExitStack() as holder:
        holding = stream(holder, url, "When do parcels leave?")
        first(holding, lambda event: event["type"] == "tool")
        wait_until(lambda: model.busy)
        assert chat(url, REFUNDS)[-1]["kind"] == "quoted"


def test_mounted_in_another_site_with_a_model_server(tmp_path):
    with running(model_server()) as model_url:
        site = FastAPI()
        settings = {"sources": [write_site(tmp_path / "site")], "embedder": "none"}
        site.mount("/help", create_app(model_url=f"{model_url}/v1", answers="written", **settings))
        with running(site) as url, ThreadPoolExecutor() as pool:
            settled(f"{url}/help")
            answers = list(pool.map(chat, [f"{url}/help"] * 3, [REFUNDS] * 3))
            refused = httpx.get(f"{url}/help/agent/meta", headers={"Origin": FRIEND})
    assert [events[-1]["text"] for events in answers] == ["Five working days."] * 3
    assert refused.status_code == 403
