"""Deadlines, health checks and shutdown with a locked or damaged database, or slow clients."""

import os
import socket
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx

from tests.ops.parts import ANSWER, REFUNDS, flags
from tests.support import chat, health, make_service, serve_process, serving, settled, wait_until
from tests.tools.connectors.shop import SECRET, signed_in
from toolrouter import Visitor, tool


def test_a_locked_database_blocks_no_question(tmp_path, caplog):
    cancelled = []

    @tool(writes=True, examples=["Cancel order 5120", "Cancel my order"])
    def cancel_order(number: str, visitor: Visitor) -> str:
        """Cancel an order."""
        cancelled.append(number)

    service = make_service(tmp_path, None, [cancel_order], identity_secret=SECRET, deadline=2)
    with serving(service) as url, closing(sqlite3.connect(service.store.path)) as other:
        other.execute("BEGIN IMMEDIATE")  # It is held until every question below has ended.
        with ThreadPoolExecutor(12) as pool:
            shoppers = [
                pool.submit(chat, url, f"Cancel order 104{n}", signed_in(f"n{n}"))
                for n in range(12)
            ]
            assert ANSWER in chat(url, REFUNDS)[-1]["text"]
        for shopper in shoppers:
            assert "nothing was done" in shopper.result()[-1]["text"]
        wait_until(lambda: health(url)["troubles"] == ["locked"], 30)
        other.rollback()
        wait_until(lambda: health(url)["status"] == "ok", 30)
    assert cancelled == []
    assert "is locked" in caplog.text


def test_damage_inside_the_database_is_named_with_its_remedy(tmp_path, caplog):
    with (
        serving(service := make_service(tmp_path)),
        closing(sqlite3.connect(service.store.path)) as db,
    ):
        (page,) = db.execute(
            "SELECT rootpage FROM sqlite_schema WHERE name = 'passages'"
        ).fetchone()
    os.mkdir("damaged")
    whole = bytearray(service.store.path.read_bytes())
    whole[(page - 1) * 4096 : page * 4096] = b"x" * 4096
    (tmp_path / "damaged/toolrouter.db").write_bytes(whole)
    with serving(make_service(tmp_path, data="damaged")) as url:
        wait_until(lambda: "damaged" in health(url)["troubles"], 30)
    assert "restore a backup" in caplog.text


HALF_SENT = [
    b"",
    b"POST /agent/chat HTTP/1.1\r\nHost: a",
    b'POST /agent/chat HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n{"q":',
    b"POST /admin/sign-in HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\ntoken=",
]


def test_half_sent_requests_time_out_and_do_not_block_shutdown(tmp_path):
    def half_send():
        for start in HALF_SENT:
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), 30))
            connection.sendall(start)
            yield connection

    line = flags(tmp_path, deadline=3, admin_token="t" * 20)
    with serve_process(*line, stderr=subprocess.PIPE) as (url, process), ExitStack() as stack:
        settled(url)
        port = httpx.URL(url).port
        assert [client.recv(1) for client in list(half_send())] == [b""] * len(HALF_SENT)
        list(half_send())
        chat(url, REFUNDS)
        process.terminate()
        assert process.wait(30) == 0
        log = process.stderr.read().decode()
    for word in ("Traceback", "Cancel", "fallback"):
        assert word not in log


def test_a_locked_database_does_not_block_shutdown(tmp_path):
    with (
        serve_process(*flags(tmp_path), stderr=subprocess.PIPE) as (url, process),
        closing(sqlite3.connect(tmp_path / "data/toolrouter.db")) as other,
    ):
        settled(url)
        other.execute("BEGIN IMMEDIATE")
        chat(url, REFUNDS)
        process.terminate()
        assert process.wait(40) == 0  # One write alone would wait for a minute.
        assert b"is locked" in process.stderr.read()
