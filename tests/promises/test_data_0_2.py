"""A data folder that 0.2.0 wrote opens whole.

`data-0.2.0.tar.xz` is what that release left when it was killed. It had served the tests' small
site with `--exclude /staff --public-url https://example.com`, and a second site behind a login.
Never remake it.
"""

import csv
import sqlite3
import tarfile
import time
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from tests.cli.running import STAFF, run
from tests.ingest.sites import Site, html
from tests.support import PAGES, chat, events_of, running, settled, write_site
from tests.tools.connectors.shop import SECRET, signed_in
from toolrouter import Context, Result, Visitor, create_app, tool

TOKEN = "the-owners-token-of-some-length"
OWNER = {"Authorization": f"Bearer {TOKEN}"}
SESSION, REFUNDS = "7644deca563af2953c3605c42a8ee777", "How long do refunds to a card take?"
OPEN_CARD = {
    "session": "7cd4be0906a65c7053458f23e0085063",
    "id": "70f78611a97bbd1ca6940ae965764b88",
}
STORED_FOLDER, STORED_SITE = "/tmp/www/site", "http://127.0.0.1:38205"


@tool(examples=["Add the blue teapot to my wish list"], writes=True, identifiers=[])
def add_wish(item: str, visitor: Visitor, context: Context) -> Result:
    """Add an item to the visitor's wish list."""
    context.store[visitor.id] = wishes = [*context.store.get(visitor.id, []), item]
    return Result(f"Your list now holds: {', '.join(wishes)}.", final=True)


def unpack(folder, address):
    """Into `.toolrouter`, as if it had been left just now, with its sources at these places."""
    with tarfile.open(Path(__file__).with_name("data-0.2.0.tar.xz")) as archive:
        archive.extractall("unpacked", filter="data")
    places = {"pages": "source page url", "refreshes": "source options", "page_edits": "source"}
    with closing(sqlite3.connect("unpacked/toolrouter.db")) as db:
        with db:
            for table, columns in places.items():
                for column in columns.split():
                    for change in (STORED_FOLDER, str(folder.resolve())), (STORED_SITE, address):
                        db.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", change)
            db.execute(
                "UPDATE actions SET written = ?1, body = json_replace(body, '$.expires', ?1 + 600)",
                [time.time()],
            )
        files = {file.name: file.read_bytes() for file in Path("unpacked").iterdir()}
    Path(".toolrouter").mkdir()
    for name, content in files.items():
        Path(".toolrouter", name).write_bytes(content)


@pytest.fixture
def stored(monkeypatch):
    monkeypatch.setenv("SITE_COOKIE", "session=a")
    with Site() as site:
        site.pages = {"/": html("Bonuses are paid every quarter.")}
        unpack(write_site(Path("site"), PAGES | STAFF), site.url)
        yield


@pytest.mark.parametrize("refresh_minutes", [0, 60])
def test_it_opens_whole(stored, refresh_minutes):
    settings = {"model": "none", "embedder": "none", "quota": "none", "memory": True}
    settings |= {"admin_token": TOKEN, "identity_secret": SECRET, "tools": ["reminders", add_wish]}
    settings |= {"record_days": 36_500, "conversation_days": 36_500}
    with running(create_app(**settings, refresh_minutes=refresh_minutes)) as url:
        settled(url)
        exported = httpx.get(f"{url}/admin/questions.csv", headers=OWNER).text
        *others, rated = csv.DictReader(exported.lstrip("\ufeff").splitlines())
        assert (len(others), others[-1]["kind"]) == (6, "declined")
        assert (rated["question"], rated["comment"]) == (REFUNDS, "Too slow. 太慢了。")

        meta, *_, done = chat(url, "How much does the team plan cost?", session=SESSION)
        assert (meta["session"], "$40" in done["text"]) == (SESSION, True)
        assert done["refs"][0]["url"].startswith("https://example.com/plans")
        assert "五个工作日" in chat(url, "银行卡退款要多久？")[-1]["text"]
        assert "$9" in chat(url, "What does a kayak cost?")[-1]["text"]
        assert chat(url, "Do you sell gift cards?")[-1]["text"] == "Yes, from $10."
        assert "renew the passport" in chat(url, "List my reminders", OWNER)[-1]["text"]

        # Excluded, withdrawn and private.
        assert "7731" not in str(chat(url, "Which code opens the staff door?"))
        assert "noon" not in str(chat(url, "When do parcels leave the warehouse?"))
        assert "quarter" not in str(chat(url, "When are bonuses paid?"))
        assert "quarter" in chat(url, "When are bonuses paid?", signed_in())[-1]["text"]

        verdict = {"json": OPEN_CARD | {"approve": True}, "headers": signed_in()}
        done = events_of(httpx.post(f"{url}/agent/confirm", **verdict))[-1]
        assert "Your list now holds: red mug, blue teapot." in done["text"]

    assert "I live in Hangzhou" in run("memory").stdout
    assert "I live in Hangzhou" in run("conversations").stdout
    indexed = run("index", "--embedder", "none")
    assert (indexed.returncode, indexed.stdout.count(": 0 added")) == (0, 2)
