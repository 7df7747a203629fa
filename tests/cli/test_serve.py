"""The server as a process: signals, logs, a full disk and a crash."""

import asyncio
import json
import os
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing
from itertools import count

import psutil
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosedError

from tests.ops.parts import ANSWER, REFUNDS, ModelServer, Visit, flags, until, variant
from tests.support import (
    ask,
    chat,
    checked,
    command,
    health,
    make_service,
    serve_process,
    settled,
    wait_until,
    write_site,
)

pytestmark = pytest.mark.anyio


def integrity(file):
    with closing(sqlite3.connect(file)) as db:
        return db.execute("PRAGMA integrity_check").fetchone()[0]


async def frames(socket):
    events = [json.loads(await socket.recv())]
    while events[-1]["type"] not in ("done", "error"):
        events.append(json.loads(await socket.recv()))
    return checked(events)


async def test_shutdown_waits_for_answers_in_progress(tmp_path):
    with ModelServer(held=True, lead=0) as model:
        line = flags(tmp_path, model_url=model.url, slots=2, log_format="json", deadline=600)
        with serve_process(*line, stderr=subprocess.PIPE) as (url, process):
            settled(url)
            async with connect(f"ws{url[4:]}/ws/chat") as socket:
                await socket.send(json.dumps({"q": variant(2)}))
                stream = Visit(url, REFUNDS).start()
                await until(lambda: model.busy == 2)
                process.terminate()
                await until(lambda: health(url) is None)
                await asyncio.sleep(0.7)  # Longer than the libraries take to cut a stream.
                model.held = False
                assert (await frames(socket))[-1]["text"] == ANSWER
            assert checked((await stream.task).events)[-1]["text"] == ANSWER
            assert await asyncio.to_thread(process.wait, 60) == 0
            log = process.stderr.read().decode()

    lines = [json.loads(line) for line in log.splitlines()]
    (logged,) = [line for line in lines if line.get("id") == stream.events[0]["id"]]
    assert (logged["kind"], logged["tools"], logged["calls"]) == ("written", ["kb_search"], 1)
    assert {line["level"] for line in lines} == {"info"}
    assert "card" not in log


async def test_a_second_ctrl_c_stops_at_once(tmp_path):
    with ModelServer(held=True, lead=0) as model:
        line = flags(tmp_path, model_url=model.url, deadline=600)
        with serve_process(*line, stderr=subprocess.PIPE) as (url, process):
            settled(url)
            stream = Visit(url, REFUNDS).start()
            await until(lambda: model.busy)
            process.send_signal(signal.SIGINT)
            await until(lambda: health(url) is None)
            process.send_signal(signal.SIGINT)
            await asyncio.gather(stream.task, return_exceptions=True)
            assert process.wait(60) == -signal.SIGINT
            assert b"Traceback" not in process.stderr.read()


async def test_limits_hold_and_a_full_log_pipe_blocks_nothing(tmp_path):
    line = flags(tmp_path, log_questions="on", trusted_proxies="none", quota="30/hour")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    with serve_process(*line, stderr=subprocess.PIPE) as (url, process):
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert psutil.Process(process.pid).rlimit(resource.RLIMIT_NOFILE)[0] >= 4096
        async with connect(f"ws{url[4:]}/ws/chat") as socket:
            # Only the header of an oversized frame, since a reset could lose the close code.
            socket.transport.write(b"\x81\xff" + (1_100_000).to_bytes(8) + b"mask")
            with pytest.raises(ConnectionClosedError, match="1009"):
                await socket.recv()
        long = f"{REFUNDS}\nforged line {'.' * 3900}"  # Thirty are more than a pipe holds.
        forged = ({"X-Forwarded-For": f"192.0.2.{n}"} for n in range(31))
        statuses = [(await Visit(url, long, headers=headers).run()).status for headers in forged]
        assert statuses == [200] * 30 + [429]
        process.terminate()
        assert process.wait(60) == 0
        log = process.stderr.read().decode()
    assert f"toolrouter is at {url}/" in log
    assert f'question="{REFUNDS}\\nforged line' in log


def test_a_full_disk_stops_no_answer_and_leaves_the_database_intact(tmp_path):
    line = flags(tmp_path, admin_token="t" * 20)
    with serve_process(*line, stderr=subprocess.PIPE) as (url, process):
        settled(url)
        limit = psutil.Process(process.pid).rlimit
        room = limit(resource.RLIMIT_FSIZE)
        size = os.path.getsize(tmp_path / "data/toolrouter.db-wal")
        limit(resource.RLIMIT_FSIZE, (size + 1000, room[1]))  # A write breaks off mid-page.
        for n in range(5):
            assert ANSWER in chat(url, variant(n))[-1]["text"]
        assert any(b"free space" in line for line in process.stderr)
        wait_until(lambda: health(url)["troubles"] == ["disk"])
        limit(resource.RLIMIT_FSIZE, room)
        session = chat(url, REFUNDS)[0]["session"]
        wait_until(lambda: health(url)["status"] == "ok")
    assert integrity(tmp_path / "data/toolrouter.db") == "ok"
    with closing(sqlite3.connect(tmp_path / "data/toolrouter.db")) as db:
        assert (session,) in db.execute("SELECT id FROM conversations").fetchall()


DIE_WHILE_INDEXING = """
import itertools, os, signal, sqlite3

def connect(*args, real=sqlite3.connect, pages=itertools.count(), **options):
    def watch(sql):
        if "INTO pages" in sql and next(pages) == 230:
            os.kill(os.getpid(), signal.SIGKILL)

    (db := real(*args, **options)).set_trace_callback(watch)
    return db

sqlite3.connect = connect
"""


async def test_indexing_that_was_killed_is_completed_at_the_next_start(tmp_path):
    notes = {f"note{n}.md": f"# Note {n}\n\nLocker {n} opens with key k{n}." for n in range(250)}
    site = write_site(tmp_path / "site", notes)
    (tmp_path / "sitecustomize.py").write_text(DIE_WHILE_INDEXING)
    killed = command("index", *flags(tmp_path, sources=site), env={"PYTHONPATH": str(tmp_path)})
    assert killed.returncode == -signal.SIGKILL
    assert integrity(tmp_path / "data/toolrouter.db") == "ok"

    service = make_service(tmp_path, sources=[str(site)])
    assert 0 < service.search.count() <= 230
    async with service:
        await service.status.ready(timeout=100)
        found = [service.search.search(f"k{n}", k=1)[0].ref.page for n in range(250)]
    assert found == list(notes)


async def test_a_backup_and_a_kill_under_load_leave_intact_databases(tmp_path):
    sessions = []

    async def keep_asking(url):
        for n in count():
            sessions.append((await Visit(url, variant(n)).run()).events[0]["session"])
            await asyncio.sleep(0.01)

    with serve_process(*flags(tmp_path), stderr=subprocess.DEVNULL) as (url, process):
        settled(url)
        load = asyncio.gather(*(keep_asking(url) for _ in range(2)), return_exceptions=True)
        await until(lambda: len(sessions) > 10)
        (restored := tmp_path / "restored").mkdir()
        line = "backup", restored / "toolrouter.db", "--data", tmp_path / "data"
        assert (await asyncio.to_thread(command, *line)).returncode == 0
        assert not load.done()
        process.kill()
        await load

    assert [(file.name, file.stat().st_mode & 0o777) for file in restored.iterdir()] == [
        ("toolrouter.db", 0o600)
    ]
    for data in (tmp_path / "data", restored):
        assert integrity(data / "toolrouter.db") == "ok"
        async with make_service(tmp_path, data=data) as service:
            events = await ask(service, REFUNDS, session=sessions[0])
        assert events[0]["session"] == sessions[0]
        assert ANSWER in events[-1]["text"]
