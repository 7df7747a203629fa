"""A traffic spike on one model slot, and a model server that fails and recovers."""

import asyncio
from collections import Counter

import httpx
import pytest

from tests.admin.monitoring.test_monitoring import TOKEN, scrape
from tests.ops.parts import ANSWER, ModelServer, Visit, address, flags, nginx, until, variant
from tests.support import checked, health, make_service, serve_process, serving, settled
from toolrouter.admin.records import outages

pytestmark = pytest.mark.anyio


async def test_a_spike_on_one_slot(tmp_path):
    with ModelServer(held=True, lead=0) as model:
        line = flags(
            tmp_path, model_url=model.url, quota="15/hour", deadline=600, admin_token=TOKEN
        )
        with serve_process(*line) as (url, _), nginx(tmp_path, url) as public:
            settled(url)
            first = Visit(public, variant(100), address(100)).start()
            await until(lambda: model.busy)
            flood = [Visit(public, variant(200 + n), address(200)).start() for n in range(20)]
            await until(lambda: all(v.first("queue") or v.task.done() for v in flood))
            crowd = [Visit(public, variant(n), address(n)).start() for n in range(49)]

            # Everyone has something to read while the model has not finished one answer.
            await until(lambda: all(v.first("queue") or v.task.done() for v in crowd))
            assert all(visit.first("refs") for visit in crowd)
            assert sum("retry-after" in visit.head for visit in flood) == 5
            await until(lambda: sum(not visit.task.done() for visit in flood) == 1)
            await until(lambda: sum(not visit.task.done() for visit in crowd) == 31)
            async with httpx.AsyncClient() as client:
                assert (await client.get(public)).text == "the website"

            leaving = [visit for visit in crowd if not visit.task.done()][:5]
            for visit in leaving:
                visit.task.cancel()
            await until(lambda: scrape(url)[0]["queue_length"] == 27)
            first.task.cancel()
            await until(lambda: model.abandoned == 1)
            model.held = False

            staying = [await visit.task for visit in crowd if visit not in leaving]
            await asyncio.gather(*(visit.task for visit in flood))
            assert all(checked(visit.events)[-1]["refs"] for visit in staying)
            assert Counter(visit.kind for visit in staying) == {"written": 26, "quoted": 18}
            assert (model.most_busy, model.calls) == (1, 28)
            assert scrape(url)[0]["slots_busy"] == 0


async def test_a_visitor_who_does_not_read_holds_no_slot(tmp_path):
    with (
        ModelServer() as model,
        serving(make_service(tmp_path, model_url=model.url, answers="written")) as url,
    ):
        async with httpx.AsyncClient(timeout=60) as client:
            request = client.build_request("POST", f"{url}/agent/chat", json={"q": variant(0)})
            unread = await client.send(request, stream=True)
            await until(lambda: model.calls)
            assert (await Visit(url, variant(1)).run()).kind == "written"
            assert b'"written"' in await unread.aread()


async def test_answers_are_quoted_while_the_model_server_is_down(tmp_path):
    numbers = iter(range(1000))

    async def answer_kind():
        events = checked((await Visit(url, variant(next(numbers))).run()).events)
        assert events[-1]["refs"]
        assert "{" not in events[-1]["text"]
        return events[-1]["kind"]

    model = ModelServer(held=True)
    service = make_service(tmp_path, model_url=model.url, admin_token=TOKEN, answers="written")
    with model, serving(service) as url:
        interrupted = Visit(url, variant(next(numbers))).start()
        await until(lambda: interrupted.has("delta"))
        model.__exit__()
        done = checked((await interrupted.task).events)[-1]
        assert (done["incomplete"], done["refs"][0]["page"]) == (True, "refunds.md")

        assert [await answer_kind() for _ in range(3)] == ["quoted"] * 3  # Connections are refused.
        assert (health(url)["status"], health(url)["model"]) == ("degraded", "down")
        assert scrape(url)[0]["degraded"] == 1

        model.held, model.fault = False, lambda: "hang"
        with model:
            await until(lambda: health(url)["model"] == "ready")
            service.settings.deadline, calls = 1, model.calls
            while health(url)["model"] == "ready":
                assert await answer_kind() == "quoted"
                assert model.calls - calls <= 4  # Three failures, and perhaps a probe.
            service.settings.deadline = 60
            assert await answer_kind() == "quoted"

            model.fault = lambda: "garbage"
            await until(lambda: health(url)["model"] == "ready")
            service.settings.shortcuts = False
            assert await answer_kind() == "quoted"

            model.fault = lambda: None
            assert (await Visit(url, variant(next(numbers))).run()).events[-1]["text"] == ANSWER
            assert health(url)["status"] == "ok"

    # What the console lists: each outage, and the questions that it touched.
    refused, *later = reversed(outages.recent(service.store.db))
    assert refused.began < refused.ended
    assert refused.questions >= 3
    assert sum(outage.questions for outage in later) >= 1
