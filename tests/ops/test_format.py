"""A database that an earlier release wrote must go on opening.

Each `format-N.sql` is the dump of a run on the tests' small site. Never edit one: a change to the
tables needs a step in `migrations.py`, and each released format a dump of its own.
"""

import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import orjson
import pytest

from tests.admin.console.owner import console, text_of
from tests.agent.studio import Chat
from tests.ops.parts import ANSWER, REFUNDS
from tests.support import ask, make_service
from toolrouter import Visitor, tool
from toolrouter.admin.records.queries import find
from toolrouter.admin.records.related_rows import delete_related_rows
from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.search import Search
from toolrouter.storage.claims import _TABLE
from toolrouter.storage.store import FORMAT, Store

pytestmark = pytest.mark.anyio
RELEASED = (1, 2)
SETTINGS = {"sources": [], "refresh_minutes": 0, "memory": True, "tools": ["reminders"]}
SETTINGS |= {"record_days": 36_500, "conversation_days": 36_500}


def restore(folder, version, then=""):
    (file := folder / "data/toolrouter.db").parent.mkdir()
    dump = Path(__file__).with_name(f"format-{version}.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(file)) as db:
        db.executescript(dump + then)
    return file


@pytest.mark.parametrize("version", RELEASED)
async def test_a_stored_database_opens_whole(tmp_path, version):
    async def reply(text, **fields):
        return (await ask(service, text, **fields))[-1]["text"]

    restore(tmp_path, version)
    async with make_service(tmp_path, **SETTINGS) as service:
        assert service.store.db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        *_, declined, rated = find(service.store.db, detailed=True)
        assert (declined.question, declined.kind) == ("Who painted the moon?", "declined")
        assert (rated.question, rated.helpful, rated.comment) == (REFUNDS, 0, "Too slow. 太慢了。")
        assert ANSWER in str(rated.details)
        conversation = await service.conversations.load(rated.session)
        assert [turn.content for turn in conversation.turns] == [REFUNDS, ANSWER]

        assert "$40" in await reply("How much does the team plan cost?")
        assert "五个工作日" in await reply("银行卡退款要多久？")
        assert await reply("Do you sell gift cards?") == "Yes, from $10."
        assert "Hangzhou" in await reply("What do you remember about me?", owner=True)
        assert "renew the passport" in await reply("List my reminders", owner=True)

        await service.store.flush()
        assert len(find(service.store.db)) == 4 + 5


@tool(writes=True)
def cancel_order(number: str, visitor: Visitor):
    """Cancel an order."""
    return f"Order {number} is cancelled."


@pytest.mark.parametrize("version", RELEASED)
@pytest.mark.parametrize(("messages", "outcome"), [([], "done"), ([REFUNDS], "refused")])
async def test_a_card_that_was_open_is_still_confirmed_or_withdrawn(
    tmp_path, version, messages, outcome
):
    """Each `open-card-N.sql` has the rows that a release stored for Ann's card."""
    with closing(sqlite3.connect(restore(tmp_path, version))) as db, db:
        db.executescript(_TABLE + Path(__file__).with_name(f"open-card-{version}.sql").read_text())
        sql = "UPDATE actions SET written = ?1, body = json_set(body, '$.expires', ?1 + 600)"
        db.execute(sql, [time.time()])
        id, session = db.execute(
            "SELECT key, json_extract(body, '$.session') FROM actions"
        ).fetchone()
    async with make_service(tmp_path, None, [cancel_order], **SETTINGS) as service:
        chat = Chat(service, Visitor("ann"))
        chat.session = session
        for message in messages:
            await chat.say(message)
        assert (await chat.confirm({"id": id}))["outcome"] == outcome
        assert (await service.conversations.load(session)).turns[0].content == "Show my orders"


@pytest.mark.parametrize("version", RELEASED)
def test_a_stored_record_still_has_its_trace(tmp_path, version):
    restore(tmp_path, version)
    with console(tmp_path, **SETTINGS) as owner:
        records = find(owner.service.store.db)
        assert len(records) == 4
        for record in records:
            assert record.question in text_of(owner.get("/admin/trace", params={"id": record.id}))


@pytest.mark.parametrize("version", RELEASED)
def test_an_earlier_index_answers_at_each_step_of_being_embedded_again(tmp_path, version):
    restore(tmp_path, version)
    settings = Settings(data=tmp_path / "data")
    search = Search(Store(settings.data), settings)
    assert search.pending() == search.count() > 1
    search.reload_pins()
    search.load()
    while True:
        assert "$40" in search.answer("How much does the team plan cost?").text
        assert "五个工作日" in search.answer("银行卡退款要多久？").text
        assert "from $10" in search.answer("gift cards?").text
        if not search.embed_some():
            break
    assert search.pending() == 0
    assert search.answer("When is a package sent?").refs[0].page == "shipping.md"


@pytest.mark.parametrize("version", RELEASED)
def test_a_migrated_database_has_the_columns_of_a_new_one(tmp_path, version):
    def columns(folder):
        sql = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        return set(make_service(folder, **SETTINGS).store.db.execute(sql))

    restore(tmp_path, version)
    migrated, fresh = columns(tmp_path), columns(tmp_path / "fresh")
    tables = dict(fresh).keys()  # A feature that is off has none in the new file.
    assert {"pages", "records", "conversations", "pins", "facts"} <= tables
    assert {(table, column) for table, column in migrated ^ fresh if table in tables} == set()


def test_a_new_file_can_be_opened_by_several_at_once(tmp_path):
    together = threading.Barrier(4)

    def journal(folder):
        together.wait(timeout=60)
        return Store(folder).db.execute("PRAGMA journal_mode").fetchone()

    with ThreadPoolExecutor(4) as pool:
        for n in range(40):
            assert list(pool.map(journal, [tmp_path / str(n)] * 4)) == [("wal",)] * 4


def test_a_newer_format_is_refused_and_left_as_it_is(tmp_path):
    file = restore(tmp_path, RELEASED[-1], f"PRAGMA user_version = {FORMAT + 1};")
    before = file.read_bytes()
    with pytest.raises(ToolrouterError, match=rf"has format {FORMAT + 1}.*Upgrade toolrouter"):
        make_service(tmp_path)
    assert file.read_bytes() == before


def test_a_handover_of_format_1_is_deleted_with_its_conversation(tmp_path):
    with closing(sqlite3.connect(restore(tmp_path, 1))) as db, db:
        session, body = db.execute("SELECT id, body FROM conversations").fetchone()
        handover = orjson.dumps({"visitor": None, "conversation": orjson.loads(body)["turns"]})
        db.execute(
            "CREATE TABLE handovers (id TEXT PRIMARY KEY, body BLOB, due REAL, tries INTEGER)"
        )
        db.execute("INSERT INTO handovers VALUES ('a1', ?, 0, 0)", [handover])
    store = make_service(tmp_path, **SETTINGS).store
    delete_related_rows(store.db, ["another"])
    assert store.db["handovers"].count == 1
    delete_related_rows(store.db, [session])
    assert store.db["handovers"].count == 0


def test_a_backup_of_format_1_is_restored_without_the_log_of_a_crash(tmp_path):
    file = restore(tmp_path, 1, "PRAGMA journal_mode = WAL;")
    with closing(sqlite3.connect(file)) as live, closing(sqlite3.connect("backup.db")) as backup:
        live.backup(backup)  # As 0.1.0 made one.
    crash = (
        "import os, pathlib; from toolrouter.storage.store import Store; "
        "Store(pathlib.Path('data')).db.executescript('DELETE FROM records'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", crash], check=True)
    time.sleep(0.05)  # The file system's clock is coarse.
    shutil.copy("backup.db", file)
    assert Store(file.parent).db["records"].count == 4
