"""A paid model stops at the day's tokens, across restarts and processes."""

from datetime import datetime, timedelta

import pytest

from tests.models.scripted import DONE, SSE, Script, delta, event, prompt, until, written
from tests.ops.parts import ANSWER, REFUNDS, redis
from tests.support import ask, free_port, make_service
from toolrouter.models import budget

pytestmark = pytest.mark.anyio
USAGE = {"prompt_tokens": 550, "completion_tokens": 50}
REPLY = [SSE, delta("Yes.", "stop"), event({"choices": [], "usage": USAGE}), DONE]


async def test_answers_are_quoted_from_the_cap_until_the_next_day(tmp_path, monkeypatch, caplog):
    class Tomorrow(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=1)

    async with Script(REPLY) as server:
        settings = {"model_url": [server.url], "daily_tokens": 1000, "shortcuts": False}
        async with make_service(tmp_path, **settings) as service:
            await service.status.ready()
            assert [await written(service.model, prompt()) for _ in range(2)] == ["Yes."] * 2
            assert service.budget.spent_today == 1200
            assert (service.model.state, "`daily_tokens`" in caplog.text) == ("down", True)
        async with make_service(tmp_path, **settings) as service:
            done = (await ask(service, REFUNDS))[-1]
            assert (done["kind"], ANSWER in done["text"], len(server.bodies)) == ("quoted", True, 2)
            assert service.budget.spent_today == 1200
            monkeypatch.setattr(budget, "datetime", Tomorrow)
            await until(lambda: service.model.state == "ready", 20)


async def test_processes_share_the_days_tokens(tmp_path):
    with redis(port := free_port()):
        async with Script(REPLY) as server:
            shared = {"model_url": [server.url], "daily_tokens": 1000}
            shared["redis_url"] = f"redis://127.0.0.1:{port}"
            one, two = (make_service(tmp_path / name, **shared) for name in "ab")
            async with one, two:
                for service in (one, two):
                    await service.status.ready()
                    await written(service.model)
                await until(lambda: one.model.state == two.model.state == "down", 20)
