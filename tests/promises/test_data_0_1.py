"""A data folder that 0.1.0 wrote opens whole, wherever it lay.

`data-0.1.0.tar.xz` is what that release left after serving the tests' small site, with
`--exclude /staff --public-url https://example.com --memory on --tools reminders`. Never remake it.
"""

import csv
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from tests.cli.running import STAFF, run
from tests.support import PAGES, chat, running, settled, write_site
from toolrouter import create_app

TOKEN = "the-owners-token-of-some-length"
OWNER = {"Authorization": f"Bearer {TOKEN}"}
SESSION, REFUNDS = "45f1e155efcfa257ac9f1b020db649b9", "How long do refunds to a card take?"
SETTINGS = {"model": "none", "embedder": "none", "memory": True, "tools": ["reminders"]}
SETTINGS |= {"admin_token": TOKEN, "record_days": 36_500, "conversation_days": 36_500}


def unpack(data, site):
    """As it was left, with all that it holds still in the write-ahead log, but for the path."""
    with tarfile.open(Path(__file__).with_name("data-0.1.0.tar.xz")) as archive:
        archive.extractall("unpacked", filter="data")
    with closing(sqlite3.connect("unpacked/toolrouter.db")) as db:
        with db:
            for table in "pages", "refreshes":
                db.execute(f"UPDATE {table} SET source = ?", [str(site.resolve())])
        files = {file.name: file.read_bytes() for file in Path("unpacked").iterdir()}
    data.mkdir()
    for name, content in files.items():
        (data / name).write_bytes(content)


@pytest.mark.parametrize(
    ("site", "data", "settings"),
    [
        (".", ".toolrouter", {}),
        ("site", ".toolrouter", {"refresh_minutes": 0}),
        ("site", "../elsewhere", {"data": "../elsewhere"}),
    ],
    ids=["in the source", "beside it, and only read", "named"],
)
def test_it_opens_whole(tmp_path, monkeypatch, site, data, settings):
    unpack_to = tmp_path / "www" / data
    unpack(unpack_to, write_site(tmp_path / "www" / site, PAGES | STAFF))
    monkeypatch.chdir(tmp_path / "www")

    with running(create_app(**SETTINGS, **settings)) as url:
        settled(url)
        exported = httpx.get(f"{url}/admin/questions.csv", headers=OWNER).text
        *others, rated = csv.DictReader(exported.lstrip("\ufeff").splitlines())
        assert (len(others), others[-1]["kind"]) == (5, "declined")
        assert (rated["question"], rated["comment"]) == (REFUNDS, "Too slow. 太慢了。")

        meta, *_, done = chat(url, "How much does the team plan cost?", session=SESSION)
        assert (meta["session"], "$40" in done["text"]) == (SESSION, True)
        assert done["refs"][0]["url"].startswith("https://example.com/plans")
        assert "五个工作日" in chat(url, "银行卡退款要多久？")[-1]["text"]
        assert "7731" not in str(chat(url, "Which code opens the staff door?"))
        assert chat(url, "Do you sell gift cards?")[-1]["text"] == "Yes, from $10."
        assert "renew the passport" in chat(url, "List my reminders", OWNER)[-1]["text"]

    flags = ["--data", settings["data"]] if "data" in settings else []
    assert "I live in Hangzhou" in run("memory", *flags).stdout
    assert "I live in Hangzhou" in run("conversations", *flags).stdout
    indexed = run("index", "--embedder", "none", *flags).stdout
    assert indexed.startswith(f"{Path(site).resolve()}: 0 added")
    assert unpack_to.exists() == (site != ".")
