import asyncio
import os
import signal
from contextlib import ExitStack, asynccontextmanager

import pytest
from redis import Redis

from tests.admin.console.owner import console
from tests.agent.test_queue import Asker, leave
from tests.ops.parts import ANSWER, REFUNDS, ModelServer, Visit, flags, redis, until, variant
from tests.support import (
    ScriptedModel,
    ask,
    call,
    chat,
    checked,
    command,
    free_port,
    health,
    make_service,
    serve_process,
    serving,
    settled,
)
from tests.test_quota import allowed
from tests.tools.connectors.shop import decide, outcome
from toolrouter import tool
from toolrouter.cluster import connection, gate
from toolrouter.cluster.connection import RedisUnavailable
from toolrouter.errors import SettingsError

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def long_timeouts(monkeypatch):
    """A slow machine must not be mistaken for a frozen Redis or a dead process."""
    monkeypatch.setattr(connection, "TIMEOUT", 120)
    monkeypatch.setattr(gate, "LEASE", 120)


@tool(writes=True)
def subscribe() -> str:
    """Subscribe to the newsletter."""
    return "Subscribed."


@asynccontextmanager
async def two_services(folder, port, **settings):
    settings |= {"redis_url": f"redis://127.0.0.1:{port}/0", "extra_tools": [subscribe]}
    one, two = (make_service(folder / name, **settings) for name in ("one", "two"))
    async with one, two:
        yield one, two


def claims_of(service):
    return service.answers.agent.confirmations._claims


@pytest.fixture
def port():
    with redis(port := free_port()):
        yield port


async def test_a_conversation_moves_between_processes_and_is_deleted_for_all(tmp_path, port):
    async with two_services(tmp_path, port) as (one, two):
        session = (await ask(one, REFUNDS))[0]["session"]
        assert (await ask(two, "And vouchers?", session=session))[0]["session"] == session
        assert len((await one.conversations.load(session)).turns) == 4
        assert await two.conversations.delete(session)
        assert await one.conversations.load(session) is None


async def test_only_one_process_claims_an_action(tmp_path, port):
    async with two_services(tmp_path, port) as services:
        stores = [claims_of(service) for service in services] * 5
        won = await asyncio.gather(*(store.claim("k", {"by": n}) for n, store in enumerate(stores)))
        assert won.count(True) == 1
        assert [await store.read("k") for store in stores] == [{"by": won.index(True)}] * 10
        assert await stores[0].read("other") is None


def test_an_action_is_confirmed_on_any_process_once_and_never_without_redis(tmp_path):
    runs = []

    @tool(writes=True)
    def ring_bell() -> str:
        """Ring the bell."""
        runs.append(1)
        return "It rang."

    with redis(port := free_port()) as server, ExitStack() as stack:
        model = ScriptedModel([call("ring_bell")] * 3)
        shared = {"redis_url": f"redis://127.0.0.1:{port}", "shortcuts": False}
        services = [make_service(tmp_path / name, model, [ring_bell], **shared) for name in "ab"]
        one, two = (stack.enter_context(serving(service)) for service in services)
        first, second = chat(one, "Ring the bell"), chat(one, "Ring the bell")
        for url in (two, one):
            assert outcome(url, first)["text"] == "It rang."
        server.kill()
        server.wait()
        assert [decide(url, second).status_code for url in (one, two)] == [503, 503]
        assert chat(one, "Ring the bell")[-1]["kind"] == "declined"
        assert health(one)["status"] == "degraded"
    assert runs == [1]


def test_eviction_never_reruns_an_action_and_deletion_leaves_no_key(tmp_path, port):
    runs = []

    @tool(writes=True, examples=["Ring the bell"])
    def ring_bell() -> str:
        """Ring the bell."""
        runs.append(1)
        return "The quagga bell rang."

    settings = {"redis_url": f"redis://127.0.0.1:{port}", "extra_tools": [ring_bell]}
    with console(tmp_path, **settings) as owner, Redis(port=port, host="127.0.0.1") as server:
        outcome(owner.url, events := chat(owner.url, "Ring the bell"))
        for key in server.keys(f"*{events[-1]['confirm']['id']}*"):
            kept = server.dump(key)
            server.delete(key)
            decide(owner.url, events)
            server.restore(key, 0, kept, replace=True)
        assert runs == [1]
        owner.post("/admin/delete-conversation", data={"session": events[0]["session"]})
        assert server.keys(f"*{events[-1]['confirm']['id']}*") == []


async def test_order_and_the_queue_hold_across_processes(tmp_path, port):
    async with two_services(tmp_path, port, queue=2) as (one, two):
        askers = []
        for service, client in ((one, "a"), (two, "a"), (one, "a"), (two, "b"), (one, "c")):
            askers.append(asker := Asker(service.gate, client))
            await until(lambda asker=asker: asker.places or asker.state != "waiting")
        await until(lambda: askers[2].state == askers[4].state == "quoted")
        askers[0].finish.set()
        await until(lambda: askers[1].state == "served" and askers[3].places[-1] == 1)
        await leave(two.gate, askers)


async def test_without_redis_limits_are_local_and_writes_refused_until_it_is_back(tmp_path):
    with redis(port := free_port()) as server:
        async with two_services(tmp_path, port, quota="3/hour") as (one, two):
            session = (await ask(one, REFUNDS))[0]["session"]
            await one.quota.spend("a")
            holder = Asker(one.gate, "a")
            await until(lambda: holder.state == "served")
            server.kill()
            server.wait()
            await until(lambda: one.status.troubles == two.status.troubles == {"redis"})

            assert await allowed(one.quota, "a") == 2
            assert (await ask(one, "And vouchers?", session=session))[0]["session"] == session
            with pytest.raises(RedisUnavailable):
                await claims_of(one).claim("k", {})
            behind, elsewhere = Asker(one.gate, "b"), Asker(two.gate, "c")
            await until(lambda: behind.places == [1] and elsewhere.state == "served")
            await leave(two.gate, [elsewhere, behind])

            with redis(port):
                await until(lambda: not one.status.troubles and not two.status.troubles)
                await one.gate.report()
                later = Asker(two.gate, "d")
                await until(lambda: later.places == [1])  # The emptied Redis knows the holder.
                assert await claims_of(two).claim("k", {})
                await leave(one.gate, [holder, later])


async def test_questions_are_answered_while_redis_is_frozen(tmp_path, monkeypatch):
    with redis(port := free_port()) as server:
        async with two_services(tmp_path, port) as (one, _):
            server.send_signal(signal.SIGSTOP)
            await asyncio.to_thread(os.waitpid, server.pid, os.WUNTRACED)
            monkeypatch.setattr(connection, "TIMEOUT", 0.5)
            try:
                assert ANSWER in (await ask(one, REFUNDS))[-1]["text"]
                assert one.status.troubles == {"redis"}
            finally:
                server.send_signal(signal.SIGCONT)
            await until(lambda: not one.status.troubles)


async def test_slots_and_quota_hold_across_three_processes_when_one_is_killed(tmp_path, port):
    long_timeout = "from toolrouter.cluster import connection; connection.TIMEOUT = 120"
    (tmp_path / "sitecustomize.py").write_text(long_timeout)
    with ModelServer(held=True, lead=0) as model, ExitStack() as stack:
        shared = {"redis_url": f"redis://127.0.0.1:{port}", "quota": "5/hour", "deadline": 600}
        shared["answers"] = "written"
        arguments = [flags(tmp_path / name, model_url=model.url, **shared) for name in "abc"]
        servers = [serve_process(*args, env={"PYTHONPATH": str(tmp_path)}) for args in arguments]
        started = (asyncio.to_thread(stack.enter_context, server) for server in servers)
        (doomed, process), (second, _), (third, _) = await asyncio.gather(*started)
        for url in (doomed, second, third):
            settled(url)

        holder = Visit(doomed, variant(0)).start()
        await until(lambda: model.busy)
        waiting = [Visit(url, variant(n)).start() for n, url in enumerate([second, third] * 2)]
        await until(lambda: all(visit.first("queue") for visit in waiting))
        assert sorted(visit.events[-1]["queue"] for visit in waiting) == [1, 2, 3, 4]
        process.kill()
        await asyncio.gather(holder.task, until(lambda: model.abandoned), return_exceptions=True)
        model.held, model.pause = False, 0.01

        for visit in waiting:
            assert checked((await visit.task).events)[-1]["kind"] == "written"
        assert model.most_busy == 1
        assert [(await Visit(url, REFUNDS).run()).status for url in (second, third)] == [429, 429]
        assert (await Visit(third, REFUNDS, source="127.0.0.2").run()).status == 200


def test_a_wrong_address_is_a_settings_error(tmp_path):
    with pytest.raises(SettingsError, match="redis://"):
        make_service(tmp_path, redis_url="127.0.0.1:6379")


def test_without_the_extra_it_says_what_to_install(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['redis'] = None")
    line = flags(tmp_path, redis_url=f"redis://127.0.0.1:{free_port()}")
    result = command("ask", REFUNDS, *line, env={"PYTHONPATH": str(tmp_path)})
    assert result.returncode == 2
    assert "`redis` extra" in result.stderr
