"""What is stored is private, what is deleted is gone, and a backup restores all of it."""

import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.admin.console.owner import console, stored, text_of
from tests.cli.running import output_of
from tests.ingest.sites import Index
from tests.ops.parts import REFUNDS, flags, program
from tests.support import (
    chat,
    command,
    make_service,
    running,
    serve_process,
    settled,
    wait_until,
    write_site,
)
from tests.tools.connectors.shop import SECRET, outcome, signed_in
from toolrouter import Context, Visitor, tool


def modes(folder):
    files = [folder, *folder.glob("toolrouter.db*"), *folder.glob("records.key")]
    return {file.name: file.stat().st_mode & 0o777 for file in files}


@pytest.mark.parametrize("earlier", [False, True], ids=["new", "left open before"])
def test_only_its_owner_reads_the_data_and_git_does_not_see_it(tmp_path, earlier):
    data = tmp_path / "data"
    if earlier:
        data.mkdir(0o755)
        (data / "toolrouter.db").touch(0o644)
    subprocess.run([program("git"), "init", "-q"], check=True)
    with console(tmp_path) as owner:
        chat(owner.url, REFUNDS)
        wait_until((data / "records.key").exists)
        files = ("toolrouter.db", "toolrouter.db-wal", "toolrouter.db-shm", "records.key")
        assert modes(data) == {"data": 0o700} | dict.fromkeys(files, 0o600)
    assert subprocess.check_output(["git", "status", "--porcelain"], text=True) == "?? site/\n"


def test_other_files_in_the_data_folder_stay_visible_to_git(tmp_path):
    (data := tmp_path / "data").mkdir()
    data.chmod(0o755)
    (data / "prices.csv").touch()
    subprocess.run([program("git"), "init", "-q"], check=True)
    with console(tmp_path):
        assert (modes(data)["data"], modes(data)["toolrouter.db"]) == (0o755, 0o600)
    seen = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard", "data"])
    assert seen.split() == [b"data/.gitignore", b"data/prices.csv"]


@tool(writes=True, examples=["Add a wish", "Add the wish 123"])
def add_wish(number: str, visitor: Visitor, context: Context) -> str:
    """Add a wish."""
    context.store[visitor.id] = context.store[f"latest wish {number}"] = number
    context.store["total"] = context.store.get("total", 0) + 1
    return f"Wish {number} is number {context.store['total']}."


@pytest.mark.parametrize("who", ["ann", "127.0.0.1"], ids=["signed in", "a guest"])
def test_a_deleted_visitors_handover_actions_and_tool_values_go_too(tmp_path, who):
    up, delivered = [], []

    async def webhook(request):
        delivered.extend([await request.body()] * len(up))
        return Response(status_code=200 if up else 503)

    def act(headers, *messages):
        session = None
        for message in messages:
            events = chat(owner.url, message, headers, **{"session": session} if session else {})
            session = events[0]["session"]
        return outcome(owner.url, events, headers=headers)["text"]

    with running(Starlette(routes=[Route("/", webhook, methods=["POST"])])) as hook:
        settings = {"handover_url": hook, "handover_secret": SECRET, "identity_secret": SECRET}
        with console(tmp_path, extra_tools=[add_wish], **settings) as owner:
            theirs, others = signed_in(who) if who == "ann" else None, signed_in("bo")
            act(theirs, "Talk to a person", "quagga@example.com")
            if theirs:
                act(theirs, "Add the wish 70707070")
            act(others, "Add the wish 60606060")
            act(others, "Talk to a person", "okapi@example.com")
            assert b"quagga" in stored(owner.service)

            owner.post("/admin/delete-visitor", data={"who": who}).raise_for_status()
            left = stored(owner.service)
            assert b"quagga" not in left and b"70707070" not in left
            assert b"60606060" in left
            up.append(True)
            wait_until(lambda: delivered)
            assert [b"okapi" in body for body in delivered] == [True]
            assert act(others, "Add the wish 5").endswith(f"number {3 if theirs else 2}.")


def test_deleting_all_conversations_keeps_those_of_visitors(tmp_path):
    with console(tmp_path) as owner:
        chat(owner.url, REFUNDS)
        chat(owner.url, REFUNDS, dict(owner.headers))
    _, text = output_of("conversations", "delete", "all", "--data", "data")
    assert "Deleted 1 of 1 conversations of your own. Visitors' conversations stay (1)" in text


def test_expired_text_leaves_the_wal_and_shutdown_empties_it(tmp_path):
    data = tmp_path / "data"

    def everything():
        return b"".join(file.read_bytes() for file in data.glob("toolrouter.db*"))

    with serve_process(*flags(tmp_path, record_days=1 / 86_400)) as (url, _):
        # Only the record holds a comment.
        rating = {"id": chat(url, REFUNDS)[0]["id"], "helpful": False, "comment": "quagga"}
        httpx.post(f"{url}/agent/feedback", json=rating).raise_for_status()
        wait_until(lambda: b"quagga" not in everything(), 20)
        chat(url, REFUNDS)
    assert sum(log.stat().st_size for log in data.glob("*-wal")) == 0


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_a_backup_copied_over_the_database_opens_as_it_was(tmp_path, stop):
    file = tmp_path / "data" / "toolrouter.db"
    with serve_process(*flags(tmp_path)) as (url, process):
        settled(url)
        chat(url, REFUNDS)
        wait_until((tmp_path / "data" / "records.key").exists)
        assert command("backup", "copy.db", "--data", "data").returncode == 0
        for n in range(15):
            chat(url, f"Is a quagga insured? {'zebra ' * 40 * n}")
        getattr(process, stop)()
        process.wait(60)
    shutil.copyfile("copy.db", file)
    assert command("index", *flags(tmp_path)).returncode == 0  # It reads the file before `Store`.
    with console(tmp_path) as owner:
        listed = text_of(owner.get("/admin/questions"))
    assert REFUNDS in listed
    assert "quagga" not in listed
    with closing(sqlite3.connect(file)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_backup_into_a_new_folder_holds_all_that_a_restore_needs(tmp_path):
    with console(tmp_path) as owner:
        chat(owner.url, REFUNDS)
    (tmp_path / "data/suite").mkdir()
    (tmp_path / "data/suite/cases.jsonl").write_text(case := '{"q": "Refunds?"}\n')
    assert output_of("backup", f"copies{os.sep}", "--data", "data")[0] == 0
    (copy,) = (tmp_path / "copies").iterdir()
    shutil.rmtree("data")
    os.mkdir("data")
    shutil.copyfile(copy, "data/toolrouter.db")
    with console(tmp_path) as owner:
        assert (tmp_path / "data/records.key").read_bytes() not in stored(owner.service)
        assert REFUNDS in text_of(owner.get("/admin/questions"))
        owner.post("/admin/delete-visitor", data={"who": "127.0.0.1"})
        assert REFUNDS not in text_of(owner.get("/admin/questions"))
    assert (tmp_path / "data/suite/cases.jsonl").read_text() == case


def test_a_backup_is_not_put_where_it_could_be_downloaded(tmp_path):
    command("index", *flags(tmp_path))
    status, text = output_of("backup", f"site/copies{os.sep}", "--data", "data")
    assert status == 2 and "lies in a source" in text
    assert not (tmp_path / "site/copies").exists()


@pytest.mark.parametrize("change", ["removed", "edited", "its source is removed"])
def test_removed_text_is_erased_from_the_database_file(tmp_path, change):
    site = write_site(tmp_path / "site", {"a.md": "Open daily.", "b.md": "The code is zyxwvq."})
    index = Index(tmp_path / "data")
    index.refresh(site)
    if change == "removed":
        (site / "b.md").unlink()
    elif change == "edited":
        (site / "b.md").write_text("Ask for the code.")
    else:
        site = write_site(tmp_path / "other", {"a.md": "Open daily."})
    index.refresh_all(site)
    index.store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert b"zyxwvq" not in index.store.path.read_bytes()


def test_actions_expire_though_no_tool_writes_any_more(tmp_path):
    store = make_service(tmp_path, extra_tools=[add_wish]).store
    with store.db.conn as db:
        db.execute("INSERT INTO actions VALUES ('old', 0, '{}'), ('new', ?, '{}')", [time.time()])
    with console(tmp_path):
        wait_until(lambda: store.db.execute("SELECT key FROM actions").fetchall() == [("new",)])
